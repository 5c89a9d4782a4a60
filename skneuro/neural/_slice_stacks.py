"""Scans as stacks of slices, and the grids that super-resolution moves them between."""

from dataclasses import dataclass
from functools import reduce
from typing import Any, Self

import numpy as np
from scipy import ndimage

from skneuro._base.images import image_from_array, load_image, read_voxels
from skneuro._base.volumes import cell_scaling, has_affine

from ._antialias import antialias_sigmas

TISSUE_LEVEL = 0.1  # in standardised units
_MAX_ASPECT_MISMATCH = 1.1


@dataclass(frozen=True)
class Grid:
    """A voxel grid, of two or three axes."""

    shape: tuple[int, ...]
    affine: np.ndarray

    def finer(self, scale: int) -> "Grid":
        """Split each voxel into ``scale`` x ``scale``, keeping the field of view."""
        return self._zoomed(tuple(size * scale for size in self.shape[:2]), 1 / scale)

    def coarser(self, scale: int) -> "Grid":
        """Join blocks of ``scale`` x ``scale`` voxels; the last ones may overhang."""
        return self._zoomed(tuple(-(-size // scale) for size in self.shape[:2]), scale)

    def _zoomed(self, plane: tuple[int, ...], step: float) -> "Grid":
        return Grid(plane + self.shape[2:], self.affine @ cell_scaling([step, step, 1]))


@dataclass(frozen=True)
class Stack:
    """A scan's voxels with reversed axes, (slices, rows, columns), as NIfTI stores them."""

    slices: np.ndarray
    grid: Grid

    @classmethod
    def read(cls, image: Any) -> Self:
        """Read one of the images that ``open_scans`` gives."""
        grid = Grid(tuple(map(int, image.shape)), image.affine)
        return cls(np.atleast_3d(read_voxels(image, np.float32)).T, grid)

    def to_image(self) -> Any:
        """Return a nibabel image, 2-D if the scan was."""
        return image_from_array(self.slices.T.reshape(self.grid.shape), self.grid.affine)

    def degraded(self, scale: int) -> "Stack":
        """Return the in-plane block means."""
        return Stack(block_means(self.slices, scale), self.grid.coarser(scale))

    def on(self, grid: Grid) -> np.ndarray:
        """Return the slices on another grid, with NaN where this scan does not reach."""
        shape = (*grid.shape, 1)[:3]
        to_own = np.linalg.solve(self.grid.affine, grid.affine)
        # Rounding in a header must not blur a scan whose voxels lie on the grid.
        if np.allclose(to_own, to_own.round(), atol=1e-3):
            to_own = to_own.round()
        voxels = self.slices.T
        if np.array_equal(to_own, np.eye(4)):
            gaps = [(0, max(new - old, 0)) for new, old in zip(shape, voxels.shape, strict=True)]
            voxels = voxels[: shape[0], : shape[1], : shape[2]]
            return np.pad(voxels.T, gaps[::-1], constant_values=np.nan)
        spreads = antialias_sigmas(to_own)
        voxels = ndimage.gaussian_filter(np.nan_to_num(voxels), spreads, mode="nearest")
        moved = ndimage.affine_transform(voxels, to_own, 0, shape, order=1, mode="nearest")
        reached = ndimage.affine_transform(
            np.isfinite(self.slices.T), to_own, 0, shape, order=0, mode="grid-constant"
        )
        return np.where(reached, moved, np.float32(np.nan)).T


def open_scans(cell: Any, *other_cells: Any) -> list[Any]:
    """Open a subject's images, all in the first one's space.

    An array or a picture has no place in the world, so it is taken to show the
    same field of view as the image beside it.
    """
    first = load_image(cell, ndim=(2, 3))
    images = [first]
    for other_cell in other_cells:
        other = load_image(other_cell, ndim=(2, 3))
        unplaced = all(np.array_equal(image.affine, np.eye(4)) for image in (first, other))
        if unplaced or not (has_affine(cell) and has_affine(other_cell)):
            affine = first.affine @ cell_scaling(_voxel_ratios(first.shape, other.shape))
            other = image_from_array(read_voxels(other), affine)
        images.append(other)
    return images


def block_means(slices: np.ndarray, scale: int) -> np.ndarray:
    """Average blocks of the last two axes, repeating the edge to fill the last blocks."""
    gaps = [(0, 0)] * (slices.ndim - 2) + [(0, -size % scale) for size in slices.shape[-2:]]
    slices = np.pad(slices, gaps, mode="edge")
    # Adding strided views is several times faster than a mean over short axes.
    rows = reduce(np.add, (slices[..., start::scale, :] for start in range(scale)))
    return reduce(np.add, (rows[..., start::scale] for start in range(scale))) / scale**2


def intensity_range(slices: np.ndarray) -> tuple[float, float]:
    """Return the background's level, and how far typical tissue lies above it.

    Neither moves with a lesion or a few extreme voxels, as a maximum would.
    """
    values = slices[np.isfinite(slices)]
    if not values.size:
        return 0.0, 0.0
    floor, ceiling = np.quantile(values, [0.01, 0.9999], method="lower")
    heights = np.minimum(values, ceiling) - floor
    tissue = heights[heights > heights.mean(dtype=np.float64)]
    if not tissue.size:  # a speck in an empty image, or a constant one
        return float(floor), float(values.max() - floor)
    return float(floor), float(tissue.mean(dtype=np.float64))


def standardised(slices: np.ndarray, floor: float, span: float) -> np.ndarray:
    """Return a copy with background at 0 and tissue near 1. NaN becomes background."""
    scaled = (slices - np.float32(floor)) / np.float32(span or 1)
    scaled[~np.isfinite(scaled)] = 0
    return scaled


def aligned(image: Any, grid: Grid, tissue: np.ndarray, scale: int) -> np.ndarray:
    """Read a guide or target onto ``grid``, whose blocks hold the ``tissue`` that it must cover."""
    slices = Stack.read(image).on(grid)
    reached = np.isfinite(block_means(slices, scale))
    if reached[tissue].sum() < tissue.sum() / 2:
        raise ValueError(
            "a guide or target covers less than half of the image, so they seem to lie in "
            "different spaces. Register them first."
        )
    return slices


def read_guides(images: list[Any], grid: Grid, tissue: np.ndarray, scale: int) -> np.ndarray:
    """Return the standardised guides on ``grid``, as (slices, guides, rows, columns)."""
    guides = np.empty((len(tissue), len(images), *grid.shape[1::-1]), np.float32)
    for channel, image in enumerate(images):
        slices = aligned(image, grid, tissue, scale)
        floor, span = intensity_range(block_means(slices, scale))
        if tissue.any() and not span:
            raise ValueError("a guide is blank where the image lies. Check the file and its space.")
        guides[:, channel] = standardised(slices, floor, span)
    return guides


def _voxel_ratios(shape: tuple[int, ...], other: tuple[int, ...]) -> np.ndarray:
    """Return the size of the other array's voxels, if both fill one field of view."""
    ratios = np.divide((*shape, 1)[:3], (*other, 1)[:3])
    same_kind = (shape[2:] > (1,)) == (other[2:] > (1,))
    if not same_kind or ratios[:2].max() > _MAX_ASPECT_MISMATCH * ratios[:2].min():
        raise ValueError(
            "arrays and pictures must show one field of view, but a guide or target of shape "
            f"{other} does not stretch evenly to {shape}. Crop or transpose it, or give images "
            "with affines."
        )
    return ratios
