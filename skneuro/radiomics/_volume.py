"""The image on the grid where features are computed: reoriented and resampled."""

import math
from typing import Any

import numpy as np
from nibabel import orientations
from nibabel.affines import voxel_sizes
from scipy.interpolate import make_interp_spline

from skneuro._base.limits import MAX_VOXELS, check_limit
from skneuro._base.volumes import Volume, cell_scaling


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
    for axis in sorted(np.flatnonzero(steps != 1).tolist(), key=lambda axis: -steps[axis]):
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
