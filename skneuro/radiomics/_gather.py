"""One pass over the image, which sorts its voxels and their bands by region."""

from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
from nibabel.affines import apply_affine

from skneuro._base.compiled import kernel
from skneuro._base.volumes import Volume

from ._wavelet import filter_voxels, with_margins

_SLAB_VOXELS = 2**19
# A voxel midway between two labels takes the later, whatever the rounding or their axis order.
_TIE_BREAK = 1e-4


class Slab(NamedTuple):
    """The labelled voxels of a few planes. Region r has columns ``starts[r]:starts[r + 1]``."""

    starts: np.ndarray
    voxels: np.ndarray  # (3, n) indices into the image
    values: np.ndarray  # (bands, n): the original image, then any wavelet bands


def label_corners(image: Volume, labels: Volume) -> np.ndarray:
    """Give the eight outer corners of the labels, as indices into the image."""
    corners = list(product(*[(-0.5, size - 0.5) for size in labels.voxels.shape]))
    return apply_affine(np.linalg.solve(image.affine, labels.affine), corners)


def slab_boxes(image: Volume, labels: Volume, n_jobs: int) -> list[tuple[slice, ...]]:
    """Split the part of the image that the labels cover into equal shares of work."""
    corners = label_corners(image, labels)
    start = np.floor(corners.min(axis=0)).clip(0, image.voxels.shape).astype(int)
    stop = np.ceil(corners.max(axis=0) + 1).clip(0, image.voxels.shape).astype(int)
    n_slabs = n_jobs * int(np.ceil(np.prod(stop - start) / _SLAB_VOXELS / n_jobs))
    cuts = np.unique(np.linspace(start[0], stop[0], n_slabs + 1).astype(int))
    return [(slice(*planes), *map(slice, start[1:], stop[1:])) for planes in pairwise(cuts)]


def gather_slab(
    image: Volume,
    labels: Volume,
    regions: np.ndarray,
    banks: tuple[np.ndarray, ...] | None,
    box: tuple[slice, ...],
) -> Slab:
    """Collect the voxels of a box whose nearest label is in the sorted `regions`.

    Voxels that are not finite belong to no region, and are 0 to the filters.
    """
    margins = banks or (np.ones((1, 1)),) * 3
    block = with_margins(image.voxels, box, margins)
    before = [(bank.shape[1] - 1) // 2 for bank in margins]
    shape = [span.stop - span.start for span in box]
    corner = np.array([span.start for span in box])

    to_labels = np.linalg.solve(labels.affine, image.crop(box).affine)
    to_labels[:, 3] += _TIE_BREAK * to_labels[:, :3].sum(axis=1)
    slots = np.empty(shape, np.int32)
    _nearest_regions(labels.voxels, np.ascontiguousarray(to_labels), regions, slots)
    if image.voxels.dtype.kind == "f" and not (finite := np.isfinite(block)).all():
        slots[~finite[tuple(map(slice, before, np.add(before, shape)))]] = -1
        block[~finite] = 0

    starts, voxels = _sort_by_region(slots, len(regions), corner)
    n_wavelets = np.prod([len(bank) for bank in banks]) if banks else 0
    values = np.empty((1 + n_wavelets, starts[-1]))
    _copy_voxels(block, voxels, before - corner, values[0])
    if banks:
        filter_voxels(block, banks, slots, values[1:])
    return Slab(starts, voxels, values)


def join_region(
    slabs: list[Slab], region: int, bands: slice | np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Give one region's (3, n) voxels and (bands, n) values. It must have some."""
    parts = [(slab, slice(*slab.starts[region : region + 2])) for slab in slabs]
    parts = [(slab, part) for slab, part in parts if part.stop > part.start]
    return (
        np.concatenate([slab.voxels[:, part] for slab, part in parts], axis=1),
        np.concatenate([slab.values[bands, part] for slab, part in parts], axis=1),
    )


@kernel()
def _position(ordered: np.ndarray, value: int) -> int:
    """Find a value by bisection, or give -1."""
    low, high = 0, len(ordered) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if ordered[middle] < value else (low, middle)
    return low if ordered[low] == value else -1


@kernel()
def _nearest_regions(
    labels: np.ndarray, to_labels: np.ndarray, regions: np.ndarray, out: np.ndarray
) -> None:
    """Write the position in `regions` of each voxel's nearest label, or -1."""
    size_x, size_y, size_z = labels.shape
    step_x, step_y, step_z = to_labels[0, 2], to_labels[1, 2], to_labels[2, 2]
    last_label, last_region = 0, -1
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            # The added half turns truncation into rounding.
            row_x = to_labels[0, 0] * i + to_labels[0, 1] * j + to_labels[0, 3] + 0.5
            row_y = to_labels[1, 0] * i + to_labels[1, 1] * j + to_labels[1, 3] + 0.5
            row_z = to_labels[2, 0] * i + to_labels[2, 1] * j + to_labels[2, 3] + 0.5
            for k in range(out.shape[2]):
                x, y, z = row_x + step_x * k, row_y + step_y * k, row_z + step_z * k
                label = 0
                if 0 <= x < size_x and 0 <= y < size_y and 0 <= z < size_z:
                    label = labels[np.uint32(x), np.uint32(y), np.uint32(z)]
                if label != last_label:
                    last_label, last_region = label, _position(regions, label)
                out[i, j, k] = last_region


@kernel()
def _sort_by_region(
    slots: np.ndarray, n_regions: int, corner: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Replace each voxel's region by its place in a counting sort."""
    starts = np.zeros(n_regions + 2, np.intp)
    for region in slots.reshape(-1):
        if region >= 0:
            starts[region + 2] += 1
    for region in range(n_regions):
        starts[region + 2] += starts[region + 1]
    voxels = np.empty((3, starts[-1]), np.int32)
    for i in range(slots.shape[0]):
        for j in range(slots.shape[1]):
            for k in range(slots.shape[2]):
                region = slots[i, j, k]
                if region >= 0:
                    slot = slots[i, j, k] = starts[region + 1]
                    starts[region + 1] += 1
                    voxels[0, slot] = corner[0] + i
                    voxels[1, slot] = corner[1] + j
                    voxels[2, slot] = corner[2] + k
    return starts[:-1], voxels


@kernel()
def _copy_voxels(block: np.ndarray, voxels: np.ndarray, shift: np.ndarray, out: np.ndarray) -> None:
    for v in range(len(out)):
        out[v] = block[voxels[0, v] + shift[0], voxels[1, v] + shift[1], voxels[2, v] + shift[2]]
