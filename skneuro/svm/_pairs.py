"""Pairs of classes. Decisions have one column for each, positive for the pair's second class."""

from itertools import combinations

import numpy as np

from skneuro._base.sklearn_private import ovr_decision_function


def pair_signs(n_classes: int) -> np.ndarray:
    """Return (pairs, classes): -1 for a pair's first class, 1 for its second, 0 for the others."""
    return np.array([second - first for first, second in combinations(np.eye(n_classes), 2)])


def n_classes_of(decisions: np.ndarray) -> int:
    """Return the k that has as many pairs as there are columns."""
    return int(np.ceil(np.sqrt(2 * decisions.shape[-1] + 1)))


def class_votes(decisions: np.ndarray) -> np.ndarray:
    """Return each class's votes, with ties broken by margin as in scikit-learn's SVC."""
    return ovr_decision_function(decisions > 0, decisions, n_classes_of(decisions))
