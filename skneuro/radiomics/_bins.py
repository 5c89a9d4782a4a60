"""Grey levels: the bin of each voxel, per region and band."""

import numpy as np

from skneuro._base.compiled import kernel

MAX_LEVELS = 1024


def grey_levels(values: np.ndarray, bin_width: float | None, bin_count: int) -> np.ndarray:
    """Bin each row of (bands, voxels), from 0: by width if one is given, else by count."""
    lowest, highest = values.min(axis=1), values.max(axis=1)
    if bin_width is None:
        return _levels_by_count(values, lowest, highest, int(bin_count))
    needed = np.max(np.floor(highest / bin_width) - np.floor(lowest / bin_width)) + 1
    if not needed <= MAX_LEVELS:
        raise ValueError(
            f"bin_width={bin_width:g} needs {needed:,.0f} grey levels for intensities that "
            f"span {np.max(highest - lowest):g}, and the limit is {MAX_LEVELS:,}. Use "
            "bin_count, wider bins, or normalize."
        )
    return _levels_by_width(values, lowest, float(bin_width))


@kernel(error_model="numpy")
def _levels_by_width(values: np.ndarray, lowest: np.ndarray, width: float) -> np.ndarray:
    levels = np.empty(values.shape, np.uint16)
    for band in range(len(values)):
        first = np.floor(lowest[band] / width)
        for v in range(values.shape[1]):
            levels[band, v] = np.int32(np.floor(values[band, v] / width) - first)
    return levels


@kernel(error_model="numpy")
def _levels_by_count(
    values: np.ndarray, lowest: np.ndarray, highest: np.ndarray, count: int
) -> np.ndarray:
    levels = np.empty(values.shape, np.uint16)
    for band in range(len(values)):
        step = (highest[band] - lowest[band]) / count
        low = lowest[band]
        for v in range(values.shape[1]):
            value = values[band, v]
            level = np.floor((value - low) / step)
            # Whole-number intensities fall on the edges, so round as np.linspace does.
            level += (value >= (level + 1) * step + low) - (value < level * step + low)
            # pyradiomics centres its bins on a flat region.
            levels[band, v] = np.int32(min(level, count - 1.0) if step > 0 else count // 2)
    return levels
