"""Centred series, and their full, shrunk and partial correlations."""

import numpy as np
from scipy.linalg import lapack

MIN_VOLUMES = 3
MIN_SHRINKAGE = 1e-10  # keeps a singular correlation matrix invertible


def centre(series: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Centre the uncensored frames; return them, which frames they are, and which regions vary.

    A region that is constant or wholly missing becomes zeros.
    """
    kept, mean = np.ones(len(series), dtype=bool), column_means(series)
    if not np.isfinite(mean).all():
        series, kept = _drop_censored(series)
        mean = column_means(series)
    if len(series) < MIN_VOLUMES:
        raise ValueError(
            f"the series has {len(series)} usable volumes, and needs at least {MIN_VOLUMES}. "
            "Drop this subject, or censor fewer frames."
        )
    # A few frames settle most regions, without a pass over all of them.
    varies = (series[1 :: len(series) // 3] != series[0]).any(axis=0)
    if not varies.all():
        varies[~varies] = np.ptp(series[:, ~varies], axis=0) > 0
        mean[~varies] = series[0, ~varies]  # rounding in the mean would leave them not quite zero
    return series - mean, kept, varies


def column_means(matrix: np.ndarray) -> np.ndarray:
    """Return ``matrix.mean(axis=0)``, three times as fast."""
    return np.ones(len(matrix)).dot(matrix) / max(len(matrix), 1)


def correlation(centred: np.ndarray) -> np.ndarray:
    """Return Pearson's correlations of centred series. A constant region's row is all zeros."""
    matrix = centred.T @ centred
    energy = matrix.diagonal()
    scale = (energy + (energy == 0)) ** -0.5
    matrix *= scale
    matrix *= scale[:, None]
    return matrix


def shrunk_correlation(centred: np.ndarray, shrinkage: float | str) -> np.ndarray:
    """Return (1 - s) R + s I, for a fixed s or for Ledoit and Wolf's estimate."""
    if isinstance(shrinkage, str):
        from sklearn.covariance import ledoit_wolf_shrinkage

        varying = centred[:, centred.any(axis=0)]
        shrinkage = ledoit_wolf_shrinkage(varying / varying.std(axis=0), assume_centered=True)
    matrix = correlation(centred)
    matrix *= 1 - max(float(shrinkage), MIN_SHRINKAGE)
    np.fill_diagonal(matrix, 1)
    return matrix


def partial_correlation(matrix: np.ndarray) -> np.ndarray:
    """Return -P_ij / sqrt(P_ii P_jj), with P the inverse of a positive definite matrix."""
    upper, _ = lapack.dpotri(lapack.dpotrf(matrix)[0])
    precision = upper + np.triu(upper, 1).T
    scale = np.diag(precision) ** -0.5
    return -precision * scale * scale[:, None]


def _drop_censored(series: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    varies = np.fmax.reduce(series) > np.fmin.reduce(series)
    kept = ~np.isnan(series[:, varies]).all(axis=1)
    series = np.where(varies, series, 0)
    bad = np.argwhere(~np.isfinite(series) & kept[:, None])
    if len(bad):
        volume, region = bad[0]
        raise ValueError(
            f"volume {volume} of region {region} (counting from 0) is {series[volume, region]}. "
            "To censor a frame or a region, set all of it to NaN."
        )
    return series[kept], kept
