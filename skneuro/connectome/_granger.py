"""Pairwise Granger causality, for all pairs at once."""

import numpy as np

from skneuro._base.limits import check_limit

from ._correlation import column_means

MAX_LAGGED_REGIONS = 15_000  # regions x order: every pair of them is held at once
NEGLIGIBLE = 1e-10  # a share of variance below which a regressor adds nothing


def granger(centred: np.ndarray, kept: np.ndarray, order: int) -> np.ndarray:
    """Return F[i, j] = ln(RSS of j on its own past / RSS of j on the past of j and i).

    ``centred`` holds the frames marked in ``kept``; no lag spans a gap. With Q_j an
    orthonormal basis of j's past, r_j its unit residual, b = Q_i' r_j and
    M = Q_i' Q_j, the past of i explains the share b' (I - M M')^-1 b of r_j.
    """
    n_regions = centred.shape[1]
    remedy = "Lower the order, or use a coarser atlas."
    check_limit(n_regions * order, MAX_LAGGED_REGIONS, "regions times lags", remedy)
    pasts, residual = _orthonormal_lags(centred, kept, order)
    basis = np.hstack(pasts) if order > 1 else pasts[0]
    overlap = (basis.T @ basis).reshape(order, n_regions, order, n_regions)
    novelty = np.eye(order)[:, :, None, None] - np.einsum("aicj,bicj->abij", overlap, overlap)
    gain = (basis.T @ residual).reshape(order, n_regions, n_regions)

    # Gaussian elimination, on every pair's small system at once.
    explained = np.zeros((n_regions, n_regions))
    for lag in range(order):
        pivot = np.where(novelty[lag, lag] > NEGLIGIBLE, novelty[lag, lag], np.inf)
        explained += gain[lag] ** 2 / pivot
        rest = slice(lag + 1, None)
        factor = novelty[rest, lag] / pivot
        gain[rest] -= factor * gain[lag]
        novelty[rest, rest] -= factor[:, None] * novelty[lag, rest]
    return -np.log1p(-np.minimum(explained, 1 - NEGLIGIBLE))


def _orthonormal_lags(
    centred: np.ndarray, kept: np.ndarray, order: int
) -> tuple[list[np.ndarray], np.ndarray]:
    """Run Gram-Schmidt within each region: the intercept, each lag, and then the present."""
    times = np.flatnonzero(kept)
    rows = order + np.flatnonzero(times[order:] - times[:-order] == order)
    if len(rows) <= 2 * order + 1:
        raise ValueError(
            f"only {len(rows)} volumes have an uncensored past, too few for Granger causality of "
            f"order {order}. Lower the order, or drop this subject."
        )
    columns: list[np.ndarray] = []
    negligible = NEGLIGIBLE * np.einsum("ij,ij->j", centred, centred)
    for lag in [*range(1, order + 1), 0]:
        column = centred.take(rows - lag, axis=0)
        column -= column_means(column)
        for earlier in columns:
            column -= earlier * np.einsum("ij,ij->j", earlier, column)
        energy = np.einsum("ij,ij->j", column, column)
        column *= np.where(energy > negligible, energy, np.inf) ** -0.5
        columns.append(column)
    return columns[:-1], columns[-1]
