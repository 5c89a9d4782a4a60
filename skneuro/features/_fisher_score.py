"""The Fisher score, from sums that can be taken apart again for each split."""

import numpy as np
from scipy import special

from skneuro._base.blocks import column_blocks


def class_sums(X: np.ndarray, codes: np.ndarray, n_classes: int, origin: np.ndarray) -> np.ndarray:
    """Return the count, sum and sum of squares of ``X - origin``: (3, classes, columns).

    NaN is left out. An origin near the data keeps the squares from swamping the variance.
    """
    members = np.eye(n_classes)[codes].T
    sums = np.empty((3, n_classes, X.shape[1]))
    for columns in column_blocks(*X.shape):
        block = X[:, columns] - origin[columns]
        missing = np.isnan(block)
        sums[0, :, columns] = members.sum(axis=1, keepdims=True)
        if missing.any():
            block[missing] = 0
            sums[0, :, columns] -= members @ missing
        sums[1, :, columns] = members @ block
        sums[2, :, columns] = members @ np.square(block, out=block)
    return sums


def fisher_score(sums: np.ndarray, noise: np.ndarray | float = 0) -> np.ndarray:
    """Return sum_c n_c (mean_c - mean)^2 / sum_c n_c var_c, or NaN where it is undefined.

    A column whose total sum of squares is within ``noise`` of zero counts as constant.
    """
    counts, totals, squares = sums
    of_means = (totals**2 / np.maximum(counts, 1)).sum(axis=0)
    between = np.maximum(of_means - totals.sum(axis=0) ** 2 / np.maximum(counts.sum(axis=0), 1), 0)
    within = np.maximum(squares.sum(axis=0) - of_means, 0)
    defined = between + within > np.maximum(noise, 1e-13 * squares.sum(axis=0))
    between_df, within_df = degrees_of_freedom(counts)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(defined & (between_df > 0) & (within_df > 0), between / within, np.nan)


def degrees_of_freedom(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's degrees of freedom between and within the classes."""
    n_classes = (counts > 0).sum(axis=0)
    return n_classes - 1, counts.sum(axis=0) - n_classes


def p_values(scores: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return the p of the one-way ANOVA, whose F is proportional to the score."""
    between_df, within_df = degrees_of_freedom(counts)
    return special.betainc(within_df / 2, between_df / 2, 1 / (1 + scores))


def is_significant(scores: np.ndarray, counts: np.ndarray, alpha: float) -> np.ndarray:
    """Tell where p < alpha, by one critical score unless columns have different counts."""
    if (counts != counts[:, :1]).any():
        return p_values(scores, counts) < alpha
    between_df, within_df = degrees_of_freedom(counts[:, 0])
    return scores > 1 / special.betaincinv(within_df / 2, between_df / 2, alpha) - 1
