"""Paired tests of two classifiers."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.utils import check_array, check_consistent_length, column_or_1d

from skneuro._base.validation import encode_labels

from ._classification import positive_class


class Comparison(NamedTuple):
    """A two-sided test of ``difference``, the first score minus the second."""

    statistic: float
    pvalue: float
    difference: float
    standard_error: float


def delong_test(
    y: Any, scores_a: Any, scores_b: Any, *, pos_label: Any = None, groups: Any = None
) -> Comparison:
    """Test whether two classifiers have the same AUC on the same subjects.

    This is the z test of DeLong et al. (1988), from mid-ranks in O(n log n).

    Parameters
    ----------
    y : array-like of shape (n_subjects,)
        The true classes, of which there are two.
    scores_a, scores_b : array-like of shape (n_subjects,)
        Probabilities or decision values, higher for the positive class.
    pos_label : label, default=None
        The positive class. By default it is the later one in sorted order.
    groups : array-like of shape (n_subjects,), default=None
        The person behind each row, if some have several. The variance is then
        taken between people (Obuchowski 1997).

    Returns
    -------
    Comparison
        A named tuple of ``statistic``, ``pvalue``, ``difference`` and
        ``standard_error``. Scores that rank the subjects alike give p = 1.

    Examples
    --------
    >>> from skneuro.metrics import delong_test
    >>> result = delong_test([0, 0, 0, 1, 1, 1], [1, 2, 3, 4, 5, 6], [1, 5, 3, 2, 4, 6])
    >>> round(result.difference, 2), round(result.pvalue, 2)
    (0.33, 0.22)
    """
    first, second = _paired(scores_a, scores_b)
    classes, codes = encode_labels(y, first)
    if len(classes) != 2:
        raise ValueError(
            f"DeLong's test needs two classes, and y has {len(classes)}. "
            "Test one class against the rest, or use corrected_ttest."
        )
    is_positive = codes == (1 if pos_label is None else positive_class(classes, pos_label))
    people = np.arange(len(codes)) if groups is None else pd.factorize(column_or_1d(groups))[0]
    check_consistent_length(codes, people)

    gaps = placements(is_positive, first) - placements(is_positive, second)
    difference = gaps[is_positive].mean()
    shares = np.zeros(len(codes))
    for side in (is_positive, ~is_positive):
        n_people = len(np.unique(people[side]))
        if n_people < 2:
            raise ValueError("DeLong's test needs at least two subjects in each class.")
        shares[side] = (gaps[side] - difference) / side.sum() * np.sqrt(n_people / (n_people - 1))
    return two_sided(difference, float(np.sum(np.bincount(people, shares) ** 2)), np.inf)


def corrected_ttest(scores_a: Any, scores_b: Any, n_train: float, n_test: float) -> Comparison:
    """Test whether two models score the same over the same folds.

    Folds share training subjects, so a plain paired t test finds differences that
    are not there. Nadeau and Bengio (2003) take the variance of the mean difference
    to be ``(1 / n_folds + n_test / n_train)`` times the variance between folds.

    Parameters
    ----------
    scores_a, scores_b : array-like of shape (n_folds,)
        Each model's score in each fold, of all repeats.
    n_train, n_test : float
        The mean number of training and test subjects in a fold.

    Returns
    -------
    Comparison
        A named tuple of ``statistic``, ``pvalue``, ``difference`` and
        ``standard_error``. Identical scores give p = 1.

    Examples
    --------
    >>> from skneuro.metrics import corrected_ttest
    >>> result = corrected_ttest([0.8, 0.7, 0.9, 0.8], [0.7, 0.7, 0.7, 0.6], 75, 25)
    >>> round(result.pvalue, 2)
    0.19
    """
    gaps = np.subtract(*_paired(scores_a, scores_b))
    if not (n_train > 0 and n_test > 0):
        raise ValueError(f"n_train and n_test must be positive, not {n_train} and {n_test}.")
    variance = gaps.var(ddof=1) * (1 / len(gaps) + n_test / n_train)
    return two_sided(gaps.mean(), variance, len(gaps) - 1)


def placements(is_positive: np.ndarray, scores: np.ndarray, parts: Any = 0) -> np.ndarray:
    """Return the share of the other class that each subject is rightly ordered against.

    Ties count half, and the mean over either class is the AUC. With ``parts``,
    such as fold numbers, a subject is only set against those of its own part.
    """
    n = len(scores)
    floors = np.broadcast_to(np.multiply(parts, n, dtype=np.int64), n)
    keys = floors + np.unique(scores, return_inverse=True)[1]
    shares = np.empty(n)
    for side in (is_positive, ~is_positive):
        find = np.sort(keys[~side]).searchsorted
        start, stop = find(floors[side]), find(floors[side] + n)
        below = (find(keys[side], "left") + find(keys[side], "right")) / 2
        with np.errstate(invalid="ignore"):
            shares[side] = (below - start) / (stop - start)
    return np.where(is_positive, shares, 1 - shares)


def _paired(*both: Any) -> list[np.ndarray]:
    check_consistent_length(*both)
    return [
        column_or_1d(
            check_array(scores, dtype=float, ensure_2d=False, ensure_min_samples=2, input_name=name)
        )
        for name, scores in zip(("scores_a", "scores_b"), both, strict=True)
    ]


def two_sided(difference: float, variance: float, degrees_of_freedom: float) -> Comparison:
    """Run a t test, or with infinite degrees of freedom a z test."""
    error = np.sqrt(variance)
    with np.errstate(divide="ignore"):
        statistic = difference / error if abs(difference) > 1e-14 else 0.0
    pvalue = 2 * stats.t.sf(abs(statistic), degrees_of_freedom)
    return Comparison(float(statistic), float(pvalue), float(difference), float(error))
