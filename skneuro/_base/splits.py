"""Splits that estimators make within their training subjects."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold, check_cv
from sklearn.utils import check_consistent_length, check_random_state, column_or_1d

from .messages import quote, shortlist

Split = tuple[np.ndarray, np.ndarray]


def own_random_state(random_state: Any) -> np.random.RandomState:
    """Return a generator for ``random_state``. ``None`` gets a fresh one, not the global one."""
    return np.random.RandomState() if random_state is None else check_random_state(random_state)


def inner_splits(
    cv: Any, y: np.ndarray, groups: Any = None, random_state: Any = None
) -> list[Split]:
    """Return the splits of ``cv`` whose training side has every class.

    A number of folds is stratified, keeps each group on one side, and shrinks
    to fit the smallest class. The list is empty when no split is possible.
    """
    if groups is not None:
        check_consistent_length(y, groups)
        groups = group_codes(groups)
    classes = np.unique(y)
    if isinstance(cv, Integral):
        people = np.arange(len(y)) if groups is None else groups
        n_folds = min(int(cv), *(len(np.unique(people[y == label])) for label in classes))
        if n_folds < 2:
            return []
        random_state = own_random_state(random_state)
        if groups is None:
            cv = StratifiedKFold(n_folds, shuffle=True, random_state=random_state)
        else:
            # Shuffled here, since in scikit-learn 1.6 shuffle=True undoes the stratification.
            groups = np.argsort(random_state.permutation(groups.max() + 1))[groups]
            cv = StratifiedGroupKFold(n_folds)
    splitter = check_cv(cv)
    takes_groups = hasattr(splitter, "get_metadata_routing") and bool(
        splitter.get_metadata_routing().consumes("split", ["groups"])
    )
    splits = splitter.split(np.empty((len(y), 0)), y, groups if takes_groups else None)
    rows = np.arange(len(y))
    splits = ((_take(rows, train), _take(rows, test)) for train, test in splits)
    if groups is not None:
        # A splitter that ignores groups would train on the test person's other scans.
        splits = ((train[~np.isin(groups[train], groups[test])], test) for train, test in splits)
    return [
        (train, test)
        for train, test in splits
        if len(test) and len(np.unique(y[train])) == len(classes)
    ]


def holdout_split(
    y: np.ndarray, fraction: float, groups: Any = None, random_state: Any = None
) -> Split | None:
    """Hold out about ``fraction`` of each class, by group. ``None`` if a class is too small."""
    splits = inner_splits(max(2, round(1 / fraction)), y, groups, random_state)
    return splits[0] if splits else None


def group_codes(groups: Any) -> np.ndarray:
    """Give each group a number, so that no ID is kept."""
    values = column_or_1d(np.asarray(groups))
    if (unknown := pd.isna(values)).any():
        subjects = groups.index[unknown] if isinstance(groups, pd.Series) else unknown.nonzero()[0]
        raise ValueError(
            f"Subjects {shortlist(map(quote, subjects))} have no value in groups. Give each its "
            "person's ID."
        )
    return pd.factorize(values, sort=True)[0]


def _take(rows: np.ndarray, side: Any) -> np.ndarray:
    """Return one side of a split as positions, though it may be given as a mask."""
    return rows[np.asarray(side)] if len(side) else rows[:0]
