"""Stack each subject's images as the channels of one volume, on a grid that all share."""

import itertools
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from nibabel.affines import apply_affine, from_matvec
from scipy import ndimage

from skneuro._base.images import load_image, read_voxels
from skneuro._base.subject_map import blame, warn_subject

from ._antialias import antialias_sigmas

Shape = tuple[int, ...]

# Shares of an image's non-zero voxels that may lie outside the grid.
_WARN_OUTSIDE = 0.05
_REFUSE_OUTSIDE = 0.5
_MAX_SAMPLED_VOXELS = 5000


class Layout(NamedTuple):
    """The channels of a volume, and its grid."""

    widths: list[int]  # the channels that each column fills
    shape: Shape
    affine: np.ndarray


def survey(table: pd.DataFrame) -> tuple[list[int], list[tuple[Shape, np.ndarray]]]:
    """Read every header: give each column's channel count, and the first column's grids."""
    widths: list[int] = []
    grids = []
    for subject, cells in zip(table.index, table.to_numpy(object), strict=True):
        images = []
        for column, cell in enumerate(cells):
            with blame(subject, cell):
                images.append(_open(cell, widths[column] if widths else None))
        widths = [_width(image) for image in images]
        grids.append((images[0].shape[:3], images[0].affine))
    return widths, grids


def common_grid(
    grids: list[tuple[Shape, np.ndarray]], voxel_size: float | None, recenter: bool
) -> tuple[Shape, np.ndarray]:
    """Return the shape and affine of a grid that covers all of ``grids``.

    It is their own if they agree and no ``voxel_size`` is asked for. Otherwise its
    axes are RAS, and its voxels are ``voxel_size`` or the median of theirs.
    """
    shape, affine = grids[0]
    agree = all(s == shape and np.allclose(a, affine, atol=1e-3) for s, a in grids)
    if agree and voxel_size is None and not recenter:
        return tuple(map(int, shape)), np.array(affine)
    corners = np.array(
        [apply_affine(a, list(itertools.product(*[(-0.5, n - 0.5) for n in s]))) for s, a in grids]
    )
    if recenter:
        corners -= corners.mean(axis=1, keepdims=True)
    low, high = corners.min(axis=(0, 1)), corners.max(axis=(0, 1))
    steps = np.full(3, voxel_size or np.nan, float)
    if voxel_size is None:
        steps = np.median([np.linalg.norm(a[:3, :3], axis=1) for _, a in grids], axis=0)
    counts = np.maximum(np.ceil((high - low) / steps - 1e-3), 1)
    origin = (low + high - steps * (counts - 1)) / 2
    return tuple(map(int, counts)), from_matvec(np.diag(steps), origin)


def stack_channels(cells: Any, layout: Layout, recenter: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return a subject's (x, y, z, n_channels) volume, and its affine in the subject's space.

    With ``recenter``, the grid moves to the centre of the first image's non-zero voxels.
    """
    widths, shape, affine = layout
    volume = np.empty((*shape, sum(widths)), np.float32)
    targets = np.split(volume, np.cumsum(widths)[:-1], axis=-1)
    for column, (cell, target) in enumerate(zip(cells, targets, strict=True)):
        image = _open(cell, widths[column])
        voxels = read_voxels(image, np.float32).reshape(*image.shape[:3], -1, order="F")
        if not np.isfinite(voxels).all():
            voxels = np.nan_to_num(voxels, nan=0, posinf=0, neginf=0)
        if recenter and column == 0 and voxels.any():
            centre = apply_affine(image.affine, ndimage.center_of_mass(voxels.any(axis=-1)))
            affine = from_matvec(affine[:3, :3], affine[:3, 3] + centre)
        _resample(voxels, np.linalg.solve(image.affine, affine), target)
    if not volume.any():
        raise ValueError("every voxel is zero or NaN. Check the files, or drop this subject.")
    return volume, affine


def _open(cell: Any, width: int | None) -> Any:
    image = load_image(cell, ndim=(3, 4))
    if width is not None and _width(image) != width:
        raise ValueError(
            f"an image holds {_width(image)} volume(s), where its column holds {width} for other "
            "subjects. Each volume is a channel, so pass raw BOLD runs through BrainSummaries."
        )
    return image


def _width(image: Any) -> int:
    return int(np.prod(image.shape[3:]))


def _resample(voxels: np.ndarray, to_source: np.ndarray, target: np.ndarray) -> None:
    """Fill ``target`` by linear interpolation, after a blur where its voxels are larger."""
    # Rounding in a header must not blur an image whose voxels lie on the grid.
    if np.allclose(to_source, to_source.round(), atol=1e-4):
        to_source = to_source.round()
    if voxels.shape == target.shape and np.array_equal(to_source, np.eye(4)):
        target[...] = voxels
        return
    _check_overlap(voxels, np.linalg.inv(to_source), target.shape[:3])
    sigmas = antialias_sigmas(to_source)
    for channel in range(target.shape[-1]):
        blurred = ndimage.gaussian_filter(voxels[..., channel], sigmas, mode="nearest")
        target[..., channel] = ndimage.affine_transform(
            blurred, to_source, output_shape=target.shape[:3], order=1, mode="grid-constant"
        )


def _check_overlap(voxels: np.ndarray, to_target: np.ndarray, shape: Shape) -> None:
    filled = np.flatnonzero(voxels.any(axis=-1))
    if not len(filled):
        return
    sample = filled[:: len(filled) // _MAX_SAMPLED_VOXELS + 1]
    points = apply_affine(to_target, np.column_stack(np.unravel_index(sample, voxels.shape[:3])))
    outside = ((points < -0.5) | (points > np.array(shape) - 0.5)).any(axis=1).mean()
    remedy = "Bring the images to one space, or pass recenter=True for scans in native space."
    if outside > _REFUSE_OUTSIDE:
        raise ValueError(f"{outside:.0%} of an image lies outside the network's grid. {remedy}")
    if outside > _WARN_OUTSIDE:
        warn_subject(f"part of an image lies outside the network's grid, and is cut off. {remedy}")
