"""Measures of how closely an image matches a reference."""

from typing import Any

import numpy as np
import pandas as pd
from skimage.metrics import structural_similarity

from skneuro._base.cells import is_image, is_path
from skneuro._base.images import load_image, read_voxels

_SSIM_WINDOW = 7


def psnr(reference: Any, image: Any, *, mask: Any = None, data_range: float | None = None) -> float:
    """Return the peak signal-to-noise ratio in dB: 10 log10(range^2 / mean squared error).

    Parameters
    ----------
    reference, image : path, image or array
        The truth and its estimate, on one grid. Voxels that are NaN in either are left out.
    mask : path, image or array, default=None
        Measure only where this is not zero.
    data_range : float, default=None
        By default, the whole reference's maximum minus its minimum.

    Returns
    -------
    float
        Infinite for equal images.

    Examples
    --------
    >>> import numpy as np
    >>> from skneuro.metrics import psnr
    >>> round(psnr(np.eye(8), np.eye(8) + 0.1), 1)
    20.0
    """
    truth, estimate, inside = _compared(reference, image, mask)
    errors = np.subtract(truth, estimate, out=np.zeros_like(truth), where=inside)
    mean_square = np.square(errors, out=errors).sum() / np.count_nonzero(inside)
    with np.errstate(divide="ignore"):
        return float(10 * np.log10(_range(truth, data_range) ** 2 / mean_square))


def ssim(reference: Any, image: Any, *, mask: Any = None, data_range: float | None = None) -> float:
    """Return the mean structural similarity, in windows 7 voxels wide.

    Windows are cubes in a volume, and squares in a slice or a slab of under 7 slices.

    Parameters
    ----------
    reference, image : path, image or array
        The truth and its estimate, on one grid. Voxels that are NaN in either are left out.
    mask : path, image or array, default=None
        Average only the windows whose centre is not zero here.
    data_range : float, default=None
        By default, the whole reference's maximum minus its minimum.

    Returns
    -------
    float
        1 for equal images.

    Examples
    --------
    >>> import numpy as np
    >>> from skneuro.metrics import ssim
    >>> round(ssim(np.eye(8), np.eye(8) / 2), 2)
    0.64
    """
    truth, estimate, inside = _compared(reference, image, mask)
    data_range = _range(truth, data_range)
    thin = [axis for axis, size in enumerate(truth.shape) if size < _SSIM_WINDOW]
    if truth.ndim - len(thin) < 2:
        raise ValueError(
            f"SSIM needs two axes of at least {_SSIM_WINDOW} voxels, and the images have shape "
            f"{truth.shape}. Use psnr."
        )
    known = np.isfinite(truth) & np.isfinite(estimate)
    _, similarity = structural_similarity(
        np.where(known, truth, 0),
        np.where(known, estimate, 0),
        win_size=_SSIM_WINDOW,
        data_range=data_range,
        channel_axis=thin[0] if thin else None,
        full=True,
    )
    # As scikit-image does, count only the windows that lie within the image.
    edge = _SSIM_WINDOW // 2
    whole = tuple(slice(None) if axis in thin else slice(edge, -edge) for axis in range(truth.ndim))
    return float(similarity[whole][inside[whole]].mean())


def dice(reference: Any, labels: Any) -> float:
    """Return the Dice overlap of two masks, or its mean over the labels of two label images.

    Parameters
    ----------
    reference, labels : path, image or array
        Masks or label images on one grid. Zero and NaN are background.

    Returns
    -------
    float
        2 |A and B| / (|A| + |B|), and 1 if both are empty.

    Examples
    --------
    >>> import numpy as np
    >>> from skneuro.metrics import dice
    >>> dice(np.array([[1, 1], [0, 0]]), np.array([[1, 0], [1, 0]]))
    0.5
    """
    first, second = (np.nan_to_num(v).ravel("F") for v in _on_one_grid([reference, labels]))
    sizes, other_sizes = (pd.Series(v[v != 0], dtype=float).value_counts() for v in (first, second))
    if any((counts.index % 1).any() for counts in (sizes, other_sizes)):
        raise ValueError("Dice needs masks or labels, and got intensities. Threshold them first.")
    if len(sizes) == len(other_sizes) == 1:  # one mask may be coded 1 and the other 255
        overlap = np.count_nonzero(np.logical_and(first, second))
        return float(2 * overlap / (sizes.item() + other_sizes.item()))
    totals = sizes.add(other_sizes, fill_value=0)
    shared = pd.Series(first[(first == second) & (first != 0)], dtype=float).value_counts()
    return float((2 * shared / totals).sum() / len(totals)) if len(totals) else 1.0


def _on_one_grid(cells: list[Any], dtype: Any = None) -> list[np.ndarray]:
    images = [load_image(cell, ndim=(2, 3)) for cell in cells]
    arrays = [read_voxels(image, dtype) for image in images]
    shapes = [np.atleast_3d(array).shape for array in arrays]
    affines = [
        image.affine
        for cell, image in zip(cells, images, strict=True)
        if is_image(cell) or is_path(cell)
    ]
    if len(set(shapes)) > 1 or not all(np.allclose(a, affines[0], atol=1e-3) for a in affines):
        raise ValueError(
            f"The images lie on different grids (shapes {[array.shape for array in arrays]}). "
            "Put them on one with nilearn.image.resample_to_img."
        )
    return [np.atleast_3d(array) for array in arrays]


def _compared(reference: Any, image: Any, mask: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return both images, and the voxels that count."""
    cells = [reference, image] if mask is None else [reference, image, mask]
    truth, estimate, *masks = _on_one_grid(cells, np.float64)
    inside = np.isfinite(truth) & np.isfinite(estimate)
    for voxels in masks:
        inside &= np.nan_to_num(voxels) != 0
    if not inside.any():
        raise ValueError("No voxel is left to compare: all are NaN or outside the mask.")
    return truth, estimate, inside


def _range(truth: np.ndarray, data_range: float | None) -> float:
    if data_range is None:
        finite = np.isfinite(truth)
        data_range = float(np.ptp(truth if finite.all() else truth[finite]))
    if not data_range > 0:
        raise ValueError("The reference has no range of intensities. Pass a positive data_range.")
    return data_range
