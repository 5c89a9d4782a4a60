"""The features of one subject, from its image and labels."""

from collections.abc import Callable
from typing import Any

import joblib
import numpy as np
from nibabel.affines import voxel_sizes

from .._base.subject_map import warn_subject
from ._bins import grey_levels
from ._columns import OWN_CLASSES, SHAPE_CLASSES, all_bands, region_columns
from ._firstorder import firstorder_features
from ._gather import Slab, gather_slab, join_region, label_corners, slab_boxes
from ._glcm import glcm_features
from ._labels import label_values, patch_grid, place_labels, read_labels
from ._pyradiomics import borrowed_features
from ._volume import (
    Volume,
    arrange_axes,
    count_axes,
    has_affine,
    intensity_moments,
    read_volume,
    resample,
)
from ._wavelet import band_gains, filter_banks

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
    regions: np.ndarray,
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
) -> np.ndarray:
    """Give (regions, columns of a region), with NaN for what is undefined."""
    image, labels = _read(image_cell, labels_cell, atlas, grid, ndim, reorient)
    moments = intensity_moments(image.voxels, normalize) if normalize else None
    if voxel_size is not None:
        image = resample(image, voxel_size)
    banks = None if bands == ["original"] else filter_banks(wavelet, ndim)
    rows = [all_bands(ndim).index(band) for band in bands]
    order = np.argsort(regions)
    spacing, voxel_volume = voxel_sizes(image.affine), np.prod(voxel_sizes(image.affine))
    out = np.full((len(regions), len(region_columns(bands, features))), np.nan)

    def describe(region: int) -> None:
        voxels, values = join_region(slabs, region, rows)
        if moments:
            # The filters are linear, so normalising their output spares a copy of the image.
            values -= moments[0] * band_gains(wavelet, ndim)[rows, None]
            values *= normalize_scale / moments[1]
        levels = grey_levels(values, bin_width, bin_count)
        blocks = []
        for feature_class, names in features.items():
            if feature_class == "firstorder":
                block = firstorder_features(values, levels, voxel_volume)
            elif feature_class == "glcm":
                block = glcm_features(voxels, levels, with_mcc="MCC" in names)
            else:
                block = borrowed_features(
                    feature_class,
                    names,
                    voxels[-ndim:],
                    values[:1] if feature_class in SHAPE_CLASSES.values() else values,
                    spacing[-ndim:],
                    **({"binWidth": bin_width} if bin_width else {"binCount": bin_count}),
                )
            blocks.append(block[:, picks.get(feature_class, slice(None))].ravel())
        out[order[region]] = np.concatenate(blocks)

    picks = {
        feature_class: np.array([known.index(name) for name in features[feature_class]])
        for feature_class, known in OWN_CLASSES.items()
        if feature_class in features
    }
    slabs = _in_threads(
        lambda box: gather_slab(image, labels, regions[order], banks, box),
        slab_boxes(image, labels, n_jobs),
        n_jobs,
    )
    sizes = sum((np.diff(slab.starts) for slab in slabs), np.zeros(len(regions), int))
    if grid is None or not sizes.any():
        _check_overlap(image, labels, regions, slabs, sizes.sum())
    _in_threads(describe, np.argsort(-sizes)[: np.count_nonzero(sizes)], n_jobs)
    if np.isnan(out).any():
        warn_subject(
            "some regions are absent, or too small for some features, which are NaN. "
            "Impute them, or leave those regions out of labels."
        )
    return out


def _in_threads(function: Callable[[Any], Any], items: Any, n_jobs: int) -> list[Any]:
    return joblib.Parallel(n_jobs, require="sharedmem")(map(joblib.delayed(function), items))


def _read(
    image_cell: Any,
    labels_cell: Any,
    atlas: dict[str, Any] | None,
    grid: int | None,
    ndim: int,
    reorient: bool,
) -> tuple[Volume, Volume]:
    image = read_volume(image_cell)
    if count_axes(image.voxels.shape) != ndim:
        raise ValueError(
            f"the image has shape {image.voxels.shape}, but the extractor was fitted on "
            f"{ndim}-D images. Give slices and volumes an extractor each."
        )
    if grid is not None:
        image = arrange_axes(image, reorient)
        return image, patch_grid(image, grid)
    image, labels = place_labels(atlas or read_labels(labels_cell), image, has_affine(image_cell))
    return arrange_axes(image, reorient), labels


def _check_overlap(
    image: Volume, labels: Volume, regions: np.ndarray, slabs: list[Slab], n_voxels: int
) -> None:
    """Refuse labels that mostly miss the image, or mostly lie on its empty background."""
    if not n_voxels:
        if not np.isin(regions, label_values(labels.voxels)).any():
            raise ValueError(
                "the label image has none of the regions. Check `labels`; for 'destrieux', "
                "the file is FreeSurfer's aparc.a2009s+aseg.mgz."
            )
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
