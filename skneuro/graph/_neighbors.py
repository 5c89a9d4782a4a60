"""Gaussian weights on each subject's nearest neighbours."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import row_norms
from sklearn.utils.validation import check_is_fitted

from skneuro._base.blocks import row_blocks
from skneuro._base.scaling import SCALINGS, apply_scaling, fit_scaling
from skneuro._base.sklearn_private import Interval, StrOptions, fit_context
from skneuro._base.validation import validate_numbers

from ._affinities import (
    Graph,
    check_cohort_size,
    check_edge_count,
    stack_blocks,
    strongest,
)

_BANDWIDTH_SAMPLE = 1000


class NeighborsGraph(Graph):
    """Link each subject to its nearest training subjects, with Gaussian weights.

    The affinity at Euclidean distance d is ``exp(-d**2 / (2 * bandwidth_**2))``.
    Missing values take the training mean.

    Parameters
    ----------
    n_neighbors : int, default=10
        Links for each subject. A training subject is its own nearest neighbour.
    scaling : {"auto", "shared", "standard"}, default="auto"
        One scale for all columns, or one for each. ``"auto"`` shares a scale
        unless the columns' units differ.

    Attributes
    ----------
    subjects_ : ndarray of shape (n_train, n_features)
        The scaled training subjects.
    bandwidth_ : float
        The median distance from a training subject to the last of its neighbours.
    scaling_ : dict
        Each column's ``mean`` and ``scale``.

    Examples
    --------
    >>> from skneuro import NeighborsGraph
    >>> graph = NeighborsGraph(n_neighbors=2).fit([[0.0], [1.0], [2.0], [9.0]])
    >>> graph.transform([[0.0]]).toarray().round(2)
    array([[1.  , 0.61, 0.  , 0.  ]])
    """

    _parameter_constraints = {
        "n_neighbors": [Interval(Integral, 1, None, closed="left")],
        "scaling": [StrOptions(SCALINGS)],
    }

    def __init__(self, n_neighbors: int = 10, *, scaling: str = "auto") -> None:
        self.n_neighbors = n_neighbors
        self.scaling = scaling

    @fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: Any, y: Any = None) -> Self:
        """Remember the training subjects, of shape (n_train, n_features)."""
        X = validate_numbers(self, X, reset=True)
        check_cohort_size(len(X))
        check_edge_count(len(X) * min(self.n_neighbors, len(X)))
        self.scaling_ = fit_scaling(X, self.scaling)
        self.subjects_ = apply_scaling(X, self.scaling_)
        self.squared_norms_ = row_norms(self.subjects_, squared=True)

        sample = self.subjects_[:: -(-len(X) // _BANDWIDTH_SAMPLE)]
        last = min(max(self.n_neighbors, 2), len(X)) - 1
        reach = np.concatenate(
            [
                np.partition(self._squared_distances(sample[rows]), last)[:, last].copy()
                for rows in row_blocks(len(sample), len(X))
            ]
        )
        # Duplicated subjects are at distance zero, up to rounding.
        reach = reach[reach > 1e-12 * X.shape[1]]
        self.bandwidth_ = float(np.median(np.sqrt(reach))) if len(reach) else 1.0
        return self

    def transform(self, X: Any) -> sparse.csr_matrix:
        """Return the affinities, of shape (n_queries, n_train)."""
        check_is_fitted(self)
        X = validate_numbers(self, X, reset=False)

        def affinities(rows: slice) -> np.ndarray:
            exponent = self._squared_distances(apply_scaling(X[rows], self.scaling_))
            exponent /= -2 * self.bandwidth_**2
            # The offset makes distances that are zero but for rounding tie.
            keep = strongest(exponent - 1, self.n_neighbors)
            return np.exp(exponent, out=np.zeros_like(exponent), where=keep)

        return stack_blocks(affinities, len(X), len(self.subjects_))

    def _squared_distances(self, scaled: np.ndarray) -> np.ndarray:
        squared = scaled @ self.subjects_.T
        squared *= -2
        squared += self.squared_norms_
        squared += row_norms(scaled, squared=True)[:, None]
        return np.maximum(squared, 0, out=squared)
