"""Subjects in batches, shuffled each epoch and loaded ahead of need."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from math import ceil

import numpy as np
import torch

from ._training import Batch


@dataclass(frozen=True)
class Batches:
    """An iterable of batches of nearly equal size, none of one subject alone.

    Attributes
    ----------
    load : callable
        ``load(rows)`` gives those subjects' batch.
    rows : ndarray of int
        The subjects to go through.
    batch_size : int
    shuffle : bool, default=False
        Draw a new order from torch's generator for each pass.
    prefetch : bool, default=False
        Load the next batch on a thread while this one is in use. ``load``
        must then not draw from torch's generator.
    pin_memory : bool, default=False
        Page-lock the batches, so that they reach a GPU while it computes.
    """

    load: Callable[[np.ndarray], Batch]
    rows: np.ndarray
    batch_size: int
    shuffle: bool = False
    prefetch: bool = False
    pin_memory: bool = False

    def __len__(self) -> int:
        n_batches = ceil(len(self.rows) / self.batch_size)
        if self.batch_size > 1:
            # Batch normalisation cannot train on one subject.
            n_batches = min(n_batches, len(self.rows) // 2)
        return max(n_batches, 1)

    def __iter__(self) -> Iterator[Batch]:
        rows = self.rows[torch.randperm(len(self.rows)).numpy()] if self.shuffle else self.rows
        parts = np.array_split(rows, len(self))
        if not self.prefetch:
            yield from map(self._load, parts)
            return
        with ThreadPoolExecutor(1) as pool:
            ahead = pool.submit(self._load, parts[0])
            for part in parts[1:]:
                batch = ahead.result()
                ahead = pool.submit(self._load, part)
                yield batch
            yield ahead.result()

    def _load(self, rows: np.ndarray) -> Batch:
        batch = self.load(rows)
        return [tensor.pin_memory() for tensor in batch] if self.pin_memory else batch
