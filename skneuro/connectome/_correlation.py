"""Standardised series, and their full, shrunk and partial correlations."""

import numpy as np
from scipy.linalg import lapack

MIN_VOLUMES = 3
MIN_SHRINKAGE = 1e-10  # keeps a singular correlation matrix invertible


def standardise(series: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Z-score the uncensored frames; return them, and a mask of which frames they are.

    A region that is constant or wholly missing becomes zeros.
    """
    kept = np.ones(len(series), dtype=bool)
    if not np.isfinite(series.sum()):
        series, kept = _drop_censored(series)
    if len(series) < MIN_VOLUMES:
        raise ValueError(
            f"the series has {len(series)} usable volumes, and needs at least {MIN_VOLUMES}. "
            "Drop this subject, or censor fewer frames."
        )
    scores = series - series[0]  # exactly zero where constant, which the mean alone would not give
    scores -= scores.mean(axis=0)
    deviation = np.sqrt(np.einsum("ij,ij->j", scores, scores) / len(scores))
    scores *= 1 / np.where(deviation > 0, deviation, np.inf)
    return scores, kept


def correlation(scores: np.ndarray) -> np.ndarray:
    """Return Pearson's correlations of z-scores. A constant region's row is all zeros."""
    matrix = scores.T @ scores
    matrix *= 1 / len(scores)
    return matrix


def shrunk_correlation(scores: np.ndarray, shrinkage: float | str) -> np.ndarray:
    """Return (1 - s) R + s I, for a fixed s or for Ledoit and Wolf's estimate."""
    if isinstance(shrinkage, str):
        from sklearn.covariance import ledoit_wolf_shrinkage

        shrinkage = ledoit_wolf_shrinkage(scores[:, scores.any(axis=0)], assume_centered=True)
    matrix = correlation(scores)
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
