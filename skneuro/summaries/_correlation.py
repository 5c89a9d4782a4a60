"""Series whose dot products are their correlations."""

from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from skneuro._base.compiled import kernel

from ._chunks import by_rows

# A single-precision correlation this near a threshold is computed again in double precision, so
# that no count depends on rounding, and with it on the order of the axes or on the processor.
ROUNDING_MARGIN = 1e-5


class UnitSeries:
    """The (voxels, time) series, centred and of unit length."""

    def __init__(self, series: np.ndarray, n_jobs: int = 1) -> None:
        self.exact = by_rows(lambda rows: to_unit(series[rows]), series.shape, n_jobs)

    @cached_property
    def fast(self) -> np.ndarray:
        """The same in single precision, without the dimensions that filtering has emptied."""
        series, negligible = self.exact, ROUNDING_MARGIN / 10
        n_voxels, n_volumes = series.shape
        if n_voxels > 20 * n_volumes:
            energies, axes = np.linalg.eigh(series.T @ series)
            n_empty = np.searchsorted(np.cumsum(energies), negligible * n_voxels / 10)
            if n_empty > n_volumes // 10:
                reduced = series @ axes[:, n_empty:]
                # No correlation moves by more than the largest energy that a voxel has lost.
                if np.vecdot(reduced, reduced).min() > 1 - negligible:
                    series = reduced
        return series.astype(np.float32)


def to_unit(series: np.ndarray) -> np.ndarray:
    """Centre each row and scale it to unit length. A constant row becomes zero."""
    centred = series - series.mean(axis=1, keepdims=True, dtype=np.float64)
    lengths = np.sqrt(np.vecdot(centred, centred))[:, None]
    centred /= np.where(lengths > 0, lengths, 1)
    return centred


def critical_correlation(n_volumes: int, p_value: float = 0.001) -> float:
    """Return the correlation that has this two-tailed p-value."""
    t = stdtrit(n_volumes - 2, 1 - p_value / 2)
    return float(t / np.sqrt(n_volumes - 2 + t**2))


@kernel()
def has_doubt(correlations: np.ndarray, threshold: float) -> bool:
    """Tell whether rounding could have put any of these on the wrong side of the threshold."""
    doubt = False
    for j in range(len(correlations)):
        doubt |= abs(correlations[j] - np.float32(threshold)) < np.float32(ROUNDING_MARGIN)
    return doubt


@kernel()
def exceeds(rounded: float, threshold: float, exact: np.ndarray, first: int, second: int) -> bool:
    """Tell whether two voxels' correlation, about ``rounded``, is above the threshold."""
    if abs(rounded - threshold) > ROUNDING_MARGIN:
        return rounded > threshold
    r = 0.0
    for t in range(exact.shape[1]):
        r += exact[first, t] * exact[second, t]
    return r > threshold
