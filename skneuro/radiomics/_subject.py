"""The features of one subject, from its image and labels."""

import operator
from functools import partial
from typing import Any

import numpy as np
from nibabel.affines import voxel_sizes

from skneuro._base.cells import as_slice
from skneuro._base.labels import (
    check_region_count,
    label_values,
    read_labels,
)
from skneuro._base.threads import in_threads
from skneuro._base.volumes import Volume, has_affine, read_volume

from ._features import all_bands, region_features
from ._gather import Slab, gather_slab, join_region, label_corners, slab_boxes
from ._labels import patch_grid, place_labels
from ._volume import arrange_axes, count_axes, intensity_moments, resample
from ._wavelet import band_gains, filter_banks

NO_REGIONS = (
    "the label image has none of the regions. Check that it comes from the right atlas, and "
    "check `labels`: 'destrieux' needs FreeSurfer's aparc.a2009s+aseg.mgz."
)
_SPACES = (
    "They may be in different spaces: register the image to the atlas, or pass the "
    "subject's own labels."
)


def subject_labels(labels_cell: Any) -> np.ndarray:
    """List the labels in one subject's label image."""
    return label_values(read_labels(labels_cell)["voxels"])


def radiomic_features(
    image_cell: Any,
    labels_cell: Any = None,
    *,
    atlas: dict[str, Any] | None,
    grid: int | None,
    regions: list[int] | None,
    ndim: int,
    bands: list[str],
    features: dict[str, list[str]],
    wavelet: str,
    bin_width: float | None,
    bin_count: int,
    normalize: str | None,
    normalize_scale: float,
    voxel_size: Any,
    reorient: bool,
    n_jobs: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Give the labels that have voxels, and a row of features for each.

    Without `regions`, every label of the subject is described.
    """
    image, labels = _read(image_cell, labels_cell, atlas, grid, reorient, n_jobs)
    if count_axes(image.voxels.shape) != ndim:
        raise ValueError(
            f"the image is {5 - ndim}-D, but the extractor was fitted on {ndim}-D images. "
            "Give slices and volumes an extractor each."
        )
    wanted = label_values(labels.voxels) if regions is None else np.sort(regions)
    check_region_count(len(wanted))
    moments = intensity_moments(image.voxels, normalize) if normalize else None
    if voxel_size is not None:
        image = resample(image, voxel_size)

    banks = None if bands == ["original"] else filter_banks(wavelet, ndim)
    gather = partial(gather_slab, image, labels, wanted, banks)
    slabs = in_threads(gather, slab_boxes(image, labels, n_jobs), n_jobs)
    sizes = sum((np.diff(slab.starts) for slab in slabs), np.zeros(len(wanted), int))
    if grid is None or not sizes.any():
        _check_overlap(image, labels, wanted, slabs, sizes.sum())

    rows = as_slice(np.array([all_bands(ndim).index(band) for band in bands]))
    gains = band_gains(wavelet, ndim)[rows, None]
    spacing = voxel_sizes(image.affine)

    def describe(region: int) -> np.ndarray:
        voxels, values = join_region(slabs, region, rows)
        if moments:
            # The filters are linear, so normalising their output spares a copy of the image.
            mean, deviation = moments
            values = (values - mean * gains) * (normalize_scale / deviation)
        return region_features(voxels, values, features, spacing, ndim, bin_width, bin_count)

    largest_first = np.argsort(-sizes)[: np.count_nonzero(sizes)]
    return wanted[largest_first], np.array(in_threads(describe, largest_first, n_jobs))


def _read(
    image_cell: Any,
    labels_cell: Any,
    atlas: dict[str, Any] | None,
    grid: int | None,
    reorient: bool,
    n_jobs: int,
) -> tuple[Volume, Volume]:
    if grid is not None:
        image = arrange_axes(read_volume(image_cell), reorient)
        return image, patch_grid(image, grid)
    readers = [lambda: read_volume(image_cell), lambda: atlas or read_labels(labels_cell)]
    image, stored_labels = in_threads(operator.call, readers, n_jobs)
    image, labels = place_labels(stored_labels, image, has_affine(image_cell))
    return arrange_axes(image, reorient), labels


def _check_overlap(
    image: Volume, labels: Volume, regions: np.ndarray, slabs: list[Slab], n_voxels: int
) -> None:
    """Refuse labels that mostly miss the image, or mostly lie on its empty background."""
    if not n_voxels:
        if not np.isin(regions, label_values(labels.voxels)).any():
            raise ValueError(NO_REGIONS)
        raise ValueError(f"no region has a voxel in the image. {_SPACES}")

    corners = label_corners(image, labels)
    sticks_out = (corners < -1).any() or (corners > image.voxels.shape).any()
    if sticks_out and count_axes(image.voxels.shape) == 3:
        voxel_ratio = abs(np.linalg.det(labels.affine) / np.linalg.det(image.affine))
        if n_voxels < 0.5 * voxel_ratio * np.isin(labels.voxels, regions).sum():
            raise ValueError(
                f"most of the labels lie outside the image. {_SPACES} For a scan of part of "
                "the brain, list the regions that it covers in `labels`."
            )

    # Interpolation and scaled integers leave a background that is only nearly zero.
    sample = np.abs(image.voxels[::8, ::8, ::8], dtype=np.float64)
    nearly_zero = 1e-3 * np.nan_to_num(sample, posinf=0).mean()
    n_empty = sum(np.count_nonzero(np.abs(slab.values[0]) <= nearly_zero) for slab in slabs)
    if n_empty > 0.5 * n_voxels:
        raise ValueError(
            f"{n_empty / n_voxels:.0%} of the labelled voxels lie outside the brain, where the "
            f"image is empty. {_SPACES}"
        )
