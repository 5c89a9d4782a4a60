"""Dual regression: from group networks to one subject's own maps of them."""

import numpy as np
from scipy import special

from skneuro._base.subject_map import warn_subject

from ._chunks import by_rows
from ._correlation import to_unit


def dual_regression(series: np.ndarray, networks: np.ndarray, n_jobs: int = 1) -> np.ndarray:
    """Return (voxels, k) z statistics, given (voxels, time) series and (voxels, k) networks."""
    present = np.ptp(networks, axis=0) > 0
    if not present.any():
        raise ValueError(
            "no network map varies within the mask. The scan and network_maps may be in different "
            "spaces: register one to the other, or leave 'dual_regression' out of summaries."
        )
    if not present.all():
        warn_subject("some network maps lie outside the mask, and their dual regression is 0.")
    spatial = to_unit(networks[:, present].T)
    centred = series - series.mean(axis=1, keepdims=True, dtype=np.float64)
    courses = to_unit(np.linalg.pinv(spatial @ spatial.T, hermitian=True) @ (spatial @ centred))

    degrees_of_freedom = series.shape[1] - 1 - np.linalg.matrix_rank(courses)
    if degrees_of_freedom < 1:
        raise ValueError(
            f"{series.shape[1]} volumes are too few to regress on {present.sum()} networks. Leave "
            "'dual_regression' out of summaries, or give fewer network_maps."
        )
    inverse = np.linalg.pinv(courses)

    def z_statistics(rows: slice) -> np.ndarray:
        betas = centred[rows] @ inverse
        residuals = centred[rows] - betas @ courses
        # The floor keeps a perfect fit finite.
        unexplained = np.vecdot(residuals, residuals) + 1e-20 * np.vecdot(betas, betas)
        variances = np.outer(unexplained / degrees_of_freedom, np.sum(inverse**2, axis=0))
        return t_to_z(betas / np.sqrt(np.where(variances > 0, variances, 1)), degrees_of_freedom)

    maps = np.zeros(networks.shape)
    maps[:, present] = by_rows(z_statistics, series.shape, n_jobs)
    return maps


def t_to_z(t: np.ndarray, degrees_of_freedom: int) -> np.ndarray:
    """Return the z statistics that have the same p-values."""
    size = -special.ndtri(special.stdtr(degrees_of_freedom, -np.abs(t)))
    # Where p underflows, Wallace's (1959) approximation takes over.
    far = np.isinf(size)
    size[far] = np.sqrt((degrees_of_freedom - 0.5) * np.log1p(t[far] ** 2 / degrees_of_freedom))
    return np.copysign(size, t)
