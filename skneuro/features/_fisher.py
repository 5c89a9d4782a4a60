"""Selection of columns by Fisher score."""

from collections.abc import Iterable, Iterator
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skneuro._base.estimator import Estimator
from skneuro._base.sklearn_private import Interval, fit_context
from skneuro._base.validation import AllowsNanMixin, encode_labels, validate_numbers

from ._fisher_score import class_sums, fisher_score, is_significant, p_values

DEFAULT_ALPHA = 0.05


class FisherSelector(AllowsNanMixin, SelectorMixin, Estimator):
    """Keep the columns that best separate the classes, by Fisher score.

    The score is ``sum_c n_c (mean_c - mean)^2 / sum_c n_c var_c``. It is proportional to
    the ANOVA's F, so with two classes ``alpha`` gives selection by t test. NaN is left
    out of the score and passed on. Constant and all-missing columns are never kept.

    Parameters
    ----------
    k : int, default=None
        Keep the best k columns, or all if there are fewer.
    alpha : float, default=None
        Keep the columns with an uncorrected p below it, and at least the best one.
        With ``k`` too, keep at most k of those. With neither, it is 0.05.

    Attributes
    ----------
    scores_, pvalues_ : ndarray of shape (n_features,)
        NaN where the score is undefined.
    support_ : ndarray of bool
        Which columns are kept.

    Examples
    --------
    >>> from skneuro import FisherSelector
    >>> X = [[0.1, 5, 3], [0.2, 5, 1], [0.9, 5, 2], [1.0, 5, 3]]
    >>> FisherSelector(k=1).fit(X, [0, 0, 1, 1]).get_support()
    array([ True, False, False])
    """

    _parameter_constraints = {
        "k": [None, Interval(Integral, 1, None, closed="left")],
        "alpha": [None, Interval(Real, 0, 1, closed="right")],
    }

    def __init__(self, k: int | None = None, alpha: float | None = None) -> None:
        self.k = k
        self.alpha = alpha

    @fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: Any, y: Any) -> Self:
        """Score the columns on the training subjects."""
        values = validate_numbers(self, X, reset=True)
        classes, codes = encode_labels(y, values)
        sums = class_sums(values, codes, len(classes), _origin(values))
        self.scores_ = fisher_score(sums)
        self.pvalues_ = p_values(self.scores_, sums[0])
        self.support_ = self._choose(self.scores_, sums[0])
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return the kept columns."""
        check_is_fitted(self)
        return validate_numbers(self, X, reset=False)[:, self.support_]

    def _supports_by_split(
        self, X: np.ndarray, codes: np.ndarray, training_rows: Iterable[np.ndarray]
    ) -> Iterator[np.ndarray]:
        """Yield what a refit on each set of rows would keep, by subtracting the other rows."""
        n_classes, origin = codes.max() + 1, _origin(X)
        everyone = class_sums(X, codes, n_classes, origin)
        rounding = 1e-13 * everyone[2].sum(axis=0)
        for rows in training_rows:
            others = np.delete(np.arange(len(X)), rows)
            sums = everyone - class_sums(X[others], codes[others], n_classes, origin)
            yield self._choose(fisher_score(sums, rounding), sums[0])

    def _choose(self, scores: np.ndarray, counts: np.ndarray) -> np.ndarray:
        support = ~np.isnan(scores)
        alpha = DEFAULT_ALPHA if self.k is None and self.alpha is None else self.alpha
        if alpha is not None and support.any():
            support = is_significant(scores, counts, alpha)
            if not support.any():
                support[np.nanargmax(scores)] = True
        if self.k is not None:
            candidates = np.flatnonzero(support)
            support[candidates[np.argsort(-scores[candidates], kind="stable")[self.k :]]] = False
        return support

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _origin(X: np.ndarray) -> np.ndarray:
    """Return one observed value from each column, so that a constant column sums to exactly 0."""
    origin = X[0].astype(np.float64)
    gaps = np.isnan(origin)
    origin[gaps] = np.nan_to_num(np.fmax.reduce(X[:, gaps]))
    return origin
