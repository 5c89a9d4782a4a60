"""The image on the grid where features are computed: read, reoriented and resampled."""

import math
from typing import Any, NamedTuple

import numpy as np
from nibabel import orientations
from nibabel.affines import voxel_sizes
from scipy.interpolate import make_interp_spline

from .._base.cells import cell_path, is_path
from .._base.images import PICTURE_SUFFIXES, load_image, read_voxels
from .._base.limits import MAX_VOXELS, check_limit


class Volume(NamedTuple):
    """Three axes of voxels, and the affine from their indices to millimetres."""

    voxels: np.ndarray
    affine: np.ndarray

    def transpose(self, *axes: int) -> "Volume":
        """Reorder the axes, leaving every voxel where it is in the world."""
        return Volume(self.voxels.transpose(axes), self.affine[:, [*axes, 3]])

    def crop(self, box: tuple[slice, ...]) -> "Volume":
        """Keep a box of voxels, leaving them where they are in the world."""
        affine = self.affine.copy()
        affine[:, 3] = self.affine @ [*(span.start for span in box), 1]
        return Volume(self.voxels[box], affine)


def read_volume(cell: Any) -> Volume:
    """Read a volume or a slice."""
    image = load_image(cell, ndim=(2, 3))
    affine = np.eye(4) if image.affine is None else np.array(image.affine, dtype=np.float64)
    if not (np.isfinite(affine).all() and np.linalg.det(affine)):
        raise ValueError("the header gives no usable position for the voxels. Repair its affine.")
    voxels = np.atleast_3d(read_voxels(image))
    if voxels.dtype.kind not in "iuf":
        raise ValueError("the voxels are colours or complex numbers. Save one real value for each.")
    return Volume(voxels, affine)


def has_affine(cell: Any) -> bool:
    """Tell whether the cell says where it lies; arrays and pictures do not."""
    path = cell_path(cell) if is_path(cell) else None
    return not (isinstance(cell, np.ndarray) or (path and path.suffix.lower() in PICTURE_SUFFIXES))


def count_axes(shape: tuple[int, ...]) -> int:
    """Give 2 for a slice, along whichever axis it is one voxel thick, and 3 for a volume."""
    return 3 if len(shape) == 3 and min(shape) > 1 else 2


def arrange_axes(volume: Volume, reorient: bool) -> Volume:
    """Turn the axes towards RAS if asked, and put a slice's thin axis first. Nothing is copied."""
    if reorient:
        turn = orientations.io_orientation(volume.affine)
        volume = Volume(
            orientations.apply_orientation(volume.voxels, turn),
            volume.affine @ orientations.inv_ornt_aff(turn, volume.voxels.shape),
        )
    return volume.transpose(*np.argsort(np.array(volume.voxels.shape) > 1, kind="stable"))


def intensity_moments(voxels: np.ndarray, over: str) -> tuple[float, float]:
    """Give the mean and sample SD of the whole ``"image"``, or of its ``"nonzero"`` voxels."""
    flat = voxels.ravel(order="K")
    sample = flat[np.isfinite(flat) & ((flat != 0) | (over == "image"))]
    if not len(sample) or sample.min() == sample.max():
        raise ValueError("the image is constant, so it cannot be normalised. Check the scan.")
    return sample.mean(dtype=np.float64), sample.std(dtype=np.float64, ddof=1)


def resample(volume: Volume, voxel_size: Any) -> Volume:
    """Interpolate by cubic splines onto voxels of a new size, from the same outer corner.

    `voxel_size` is one size, or one for each axis that is more than a voxel long.
    """
    shape = np.array(volume.voxels.shape)
    long_axes = np.flatnonzero(shape > 1)
    if np.size(voxel_size) not in (1, len(long_axes)):
        raise ValueError(
            f"voxel_size has {np.size(voxel_size)} sizes for {len(long_axes)} axes. "
            "Give one size, or one for each axis."
        )
    steps = np.ones(3)
    steps[long_axes] = voxel_size / voxel_sizes(volume.affine)[long_axes]
    steps[np.isclose(steps, 1)] = 1
    if (steps == 1).all():
        return volume
    new_shape = np.ceil(shape / steps - 0.5).clip(2 if len(long_axes) == 3 else 1)
    n_voxels = math.prod(map(int, new_shape))
    check_limit(n_voxels, MAX_VOXELS, "resampled voxels", "Use a larger voxel_size.")

    lost = ~np.isfinite(volume.voxels)
    voxels = np.where(lost, 0, volume.voxels)
    # Shrinking axes go first, so that no stage is larger than the input or the output.
    for axis in sorted(np.flatnonzero(steps != 1), key=lambda axis: -steps[axis]):
        centres = (np.arange(new_shape[axis]) + 0.5) * steps[axis] - 0.5
        voxels = _interpolate(voxels, centres, axis)
        lost = lost.take(np.floor(centres + 0.5).astype(int), axis, mode="clip")
    voxels[lost] = np.nan
    return Volume(voxels, volume.affine @ cell_scaling(steps))


def _interpolate(voxels: np.ndarray, positions: np.ndarray, axis: int) -> np.ndarray:
    size = voxels.shape[axis]
    if voxels.size > 8 * size**2:  # So many lines are quicker as one matrix product.
        weights = _interpolate(np.eye(size), positions, axis=0)
        return np.moveaxis(np.tensordot(weights, voxels, (1, axis)), 0, axis)
    # Zero end slopes and reflected positions make the mirror boundary that ITK uses.
    spline = make_interp_spline(np.arange(size), voxels, axis=axis, bc_type="clamped")
    return spline(size - 1 - np.abs(size - 1 - np.abs(positions)))


def cell_scaling(steps: np.ndarray) -> np.ndarray:
    """Map indices of voxels `steps` times as large to the old ones, from the same corner."""
    scaling = np.diag([*steps, 1.0])
    scaling[:3, 3] = (steps - 1) / 2
    return scaling
