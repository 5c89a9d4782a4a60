"""The kinds of connectome: for each, one subject's series to a matrix."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ._correlation import correlation, partial_correlation, shrunk_correlation
from ._granger import granger


class Kind(NamedTuple):
    """``matrix(centred, kept, **parameters)`` takes what ``centre`` returns."""

    matrix: Callable[..., np.ndarray]
    parameters: tuple[str, ...]
    directed: bool = False


def _pearson(centred: np.ndarray, kept: np.ndarray, fisher_z: bool) -> np.ndarray:
    return _bounded(correlation(centred), fisher_z)


def _partial(
    centred: np.ndarray, kept: np.ndarray, shrinkage: float | str, fisher_z: bool
) -> np.ndarray:
    return _bounded(partial_correlation(shrunk_correlation(centred, shrinkage)), fisher_z)


def _before_tangent(centred: np.ndarray, kept: np.ndarray, shrinkage: float | str) -> np.ndarray:
    """Stop short of the projection, which depends on the training subjects."""
    return shrunk_correlation(centred, shrinkage)


def _sparse(
    centred: np.ndarray, kept: np.ndarray, penalty_ratio: float, penalty: float | None
) -> np.ndarray:
    from ._sparse import lasso_weights  # numba is slow to import

    gram = correlation(centred)
    if penalty is None:
        penalties = penalty_ratio * np.abs(gram - np.diag(np.diag(gram))).max(axis=1)
    else:
        penalties = np.full(len(gram), penalty / (2 * len(centred)))
    weights = lasso_weights(gram, penalties)
    return (weights + weights.T) / 2


def _bounded(correlations: np.ndarray, fisher_z: bool) -> np.ndarray:
    bound = 1 - 1e-15 if fisher_z else 1
    correlations.clip(-bound, bound, out=correlations)
    return np.arctanh(correlations) if fisher_z else correlations


KINDS = {
    "pearson": Kind(_pearson, ("fisher_z",)),
    "partial": Kind(_partial, ("shrinkage", "fisher_z")),
    "tangent": Kind(_before_tangent, ("shrinkage",)),
    "sparse": Kind(_sparse, ("penalty_ratio", "penalty")),
    "granger": Kind(granger, ("order",), directed=True),
}
