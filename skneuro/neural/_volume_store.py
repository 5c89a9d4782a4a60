"""Hold a cohort's volumes on disk, uncompressed, and serve them in standardised batches."""

import contextlib
import math
import tempfile
import threading
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from skneuro._base.compiled import kernel

from ._batches import Batches
from ._training import Batch

Record = tuple[int, int]  # where a volume starts in the file, and how many voxels it keeps


class VolumeStore:
    """Volumes of one (x, y, z, n_channels) shape, in one temporary file.

    The file has no name, so the system frees it however the process ends. Only
    voxels that are non-zero in some channel are kept: a quarter of a masked
    brain's. It is read and not mapped, so the process does not grow with it.
    """

    def __enter__(self) -> Self:
        self._lock = threading.Lock()
        self._file = tempfile.TemporaryFile(prefix="skneuro-")
        return self

    def __exit__(self, *exception: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk fails again, and would hide the remedy
            self._file.close()

    def add(self, volume: np.ndarray) -> Record:
        """Write a volume, and return its record."""
        self.shape, self._n_voxels = volume.shape, math.prod(volume.shape[:3])
        voxels = volume.reshape(self._n_voxels, -1)
        kept = np.flatnonzero(voxels.any(axis=1)).astype(np.int32)
        values = voxels[kept]
        try:
            with self._lock:
                start = self._file.seek(0, 2)
                self._file.writelines([kept.data, values.data])
                self._file.flush()
        except OSError as error:
            raise OSError(
                f"its volume could not be written to {tempfile.gettempdir()} ({error}). "
                "Point TMPDIR at a larger disk, or set a coarser voxel_size."
            ) from error
        return start, len(kept)

    def moments(self, records: list[Record]) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean volume, and each channel's SD about it. A constant's SD is infinite."""
        total, squares = np.zeros((2, self._n_voxels, self.shape[3]))
        for record in records:
            _accumulate(*self._read(record), total, squares)
        mean, mean_square = total / len(records), squares / len(records)
        # Over the voxels that a channel fills, so that empty margins do not shrink its SD.
        n_filled = np.maximum(np.count_nonzero(mean_square, axis=0), 1)
        variance = (mean_square - mean**2).sum(axis=0) / n_filled
        variance[variance <= 1e-13 * mean_square.sum(axis=0) / n_filled] = np.inf
        return mean.astype(np.float32).reshape(self.shape), np.sqrt(variance).astype(np.float32)

    def load(self, records: list[Record], mean: np.ndarray, scale: np.ndarray) -> np.ndarray:
        """Return ``(volume - mean) / scale`` for each record, stacked."""
        batch = np.empty((len(records), self._n_voxels, self.shape[3]), np.float32)
        for record, voxels in zip(records, batch, strict=True):
            _expand(*self._read(record), mean.reshape(voxels.shape), scale, voxels)
        return batch.reshape(-1, *self.shape)

    def _read(self, record: Record) -> tuple[np.ndarray, np.ndarray]:
        start, n_kept = record
        kept, values = np.empty(n_kept, np.int32), np.empty((n_kept, self.shape[3]), np.float32)
        with self._lock:
            self._file.seek(start)
            self._file.readinto(kept.data)
            self._file.readinto(values.data)
        return kept, values


class VolumeSource:
    """Serves standardised volumes from disk, or from a GPU that has room for them all."""

    def __init__(
        self,
        store: VolumeStore,
        records: list[Record],
        mean: np.ndarray,
        scale: np.ndarray,
        device: torch.device,
    ) -> None:
        def read(rows: Iterable[int]) -> Tensor:
            return torch.from_numpy(store.load([records[row] for row in rows], mean, scale))

        self.device, self.n_channels, self._read = device, len(scale), read
        self._streams = 2 * len(records) * mean.size > _spare_bytes(device)
        if not self._streams:
            # No disk keeps up with a GPU, and half precision is as fine as its arithmetic.
            held = torch.empty(len(records), *mean.shape, dtype=torch.half, device=device)
            for row, volume in enumerate(held):
                volume.copy_(read([row])[0])
            self._read = lambda rows: torch.stack([held[row] for row in rows]).float()

    def batches(self, targets: Tensor, rows: np.ndarray, size: int, shuffle: bool) -> Batches:
        """Return the (volumes, targets) of these rows, which are read ahead of need."""

        def load(rows: np.ndarray) -> Batch:
            return self._read(rows), targets[rows]

        pins = self._streams and self.device.type == "cuda"
        return Batches(load, rows, size, shuffle, prefetch=self._streams, pin_memory=pins)


def _spare_bytes(device: torch.device) -> int:
    return torch.cuda.mem_get_info(device)[0] // 3 if device.type == "cuda" else 0


@kernel()
def _accumulate(
    kept: np.ndarray, values: np.ndarray, total: np.ndarray, squares: np.ndarray
) -> None:
    for row, voxel in enumerate(kept):
        for channel in range(values.shape[1]):
            value = np.float64(values[row, channel])
            total[voxel, channel] += value
            squares[voxel, channel] += value * value


@kernel(error_model="numpy")
def _expand(
    kept: np.ndarray, values: np.ndarray, mean: np.ndarray, scale: np.ndarray, voxels: np.ndarray
) -> None:
    row = 0
    for voxel in range(len(voxels)):
        if row < len(kept) and kept[row] == voxel:
            for channel in range(len(scale)):
                centred = values[row, channel] - mean[voxel, channel]
                voxels[voxel, channel] = centred / scale[channel]
            row += 1
        else:
            for channel in range(len(scale)):
                voxels[voxel, channel] = -mean[voxel, channel] / scale[channel]
