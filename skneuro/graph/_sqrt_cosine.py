"""The sqrt-cosine similarity of non-negative features."""

from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skneuro._base.blocks import row_blocks
from skneuro._base.messages import quote, shortlist
from skneuro._base.scaling import column_moments
from skneuro._base.sklearn_private import Interval, fit_context
from skneuro._base.validation import validate_numbers

from ._affinities import Graph, check_cohort_size, comparable, stack_blocks, strongest


def root_shares(X: np.ndarray) -> np.ndarray:
    """Return sqrt(x / sum(x)) for each row, whose dot products are the similarities."""
    total = X.sum(axis=1, keepdims=True)
    return np.sqrt(X / np.where(total > 0, total, 1))


def connecting_threshold(roots: np.ndarray) -> float:
    """Return the highest threshold at which every subject keeps a link to another."""
    best = np.empty(len(roots))
    for rows in row_blocks(len(roots), len(roots)):
        similarity = roots[rows] @ roots.T
        np.fill_diagonal(similarity[:, rows], 0)
        best[rows] = similarity.max(axis=1)
    # No threshold links a subject that resembles nobody, so it must not lower the bar.
    return float(best.min(where=best > 0, initial=1))


class SqrtCosineGraph(Graph):
    """Link subjects whose non-negative features are alike by sqrt-cosine.

    The affinity is ``sum(sqrt(x * y)) / sqrt(sum(x) * sum(y))``. A subject with no
    similarity up to the threshold keeps its nearest neighbour, and a row of zeros
    has no links. Missing values take the training mean.

    Parameters
    ----------
    threshold : float, optional
        The least similarity that makes a link. By default, and unless
        ``n_neighbors`` is given, it is the highest that isolates no training subject.
    n_neighbors : int, optional
        The most links for each subject. One outlier can make the default graph
        nearly complete; this keeps it sparse. A training subject counts itself.

    Attributes
    ----------
    threshold_ : float
    subjects_ : ndarray of shape (n_train, n_features)
        The training subjects, as ``sqrt(x / sum(x))``.
    mean_ : ndarray of shape (n_features,)

    Examples
    --------
    >>> from skneuro import SqrtCosineGraph
    >>> graph = SqrtCosineGraph().fit([[4, 1, 0], [1, 4, 0], [0, 1, 4], [0, 0, 1]])
    >>> round(graph.threshold_, 2)
    0.8
    >>> graph.transform([[1, 1, 0]]).toarray().round(2)
    array([[0.95, 0.95, 0.  , 0.  ]])
    """

    _parameter_constraints = {
        "threshold": [None, Interval(Real, 0, 1, closed="both")],
        "n_neighbors": [None, Interval(Integral, 1, None, closed="left")],
    }

    def __init__(self, threshold: float | None = None, n_neighbors: int | None = None) -> None:
        self.threshold = threshold
        self.n_neighbors = n_neighbors

    @fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: Any, y: Any = None) -> Self:
        """Remember the training subjects, of shape (n_train, n_features)."""
        X = self._validate(X, reset=True)
        check_cohort_size(len(X))
        self.mean_ = column_moments(X)[0]
        self.subjects_ = self._roots(X)
        if self.threshold is None and self.n_neighbors is None:
            self.threshold_ = connecting_threshold(self.subjects_)
        else:
            self.threshold_ = float(self.threshold or 0)
        return self

    def transform(self, X: Any) -> sparse.csr_matrix:
        """Return the affinities, of shape (n_queries, n_train)."""
        check_is_fitted(self)
        X = self._validate(X, reset=False)

        def affinities(rows: slice) -> np.ndarray:
            similarity = np.minimum(self._roots(X[rows]) @ self.subjects_.T, 1)
            rounded = comparable(similarity)
            keep = rounded >= np.float32(self.threshold_)
            if self.n_neighbors is not None:
                keep &= strongest(rounded, self.n_neighbors)
            keep[np.arange(len(keep)), rounded.argmax(axis=1)] = True
            return similarity * keep

        return stack_blocks(affinities, len(X), len(self.subjects_))

    def _roots(self, X: np.ndarray) -> np.ndarray:
        return root_shares(np.where(np.isnan(X), self.mean_, X))

    def _validate(self, X: Any, *, reset: bool) -> np.ndarray:
        values = validate_numbers(self, X, reset=reset)
        negative = np.flatnonzero((values < 0).any(axis=1))
        if len(negative):
            subjects = X.index[negative] if isinstance(X, pd.DataFrame) else negative
            raise ValueError(
                f"Negative values in data of subjects {shortlist(map(quote, subjects))}: "
                "sqrt-cosine needs non-negative features. Put StackedAutoencoder or "
                "MinMaxScaler(clip=True) in front, or use NeighborsGraph."
            )
        return values

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags
