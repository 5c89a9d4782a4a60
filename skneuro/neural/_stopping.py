"""Which training subjects early stopping holds out."""

from typing import Any, Protocol

import numpy as np
import pandas as pd
from sklearn.utils import check_consistent_length

from skneuro._base.splits import Split, group_codes, holdout_split


class Settings(Protocol):
    """The parameters of an estimator that can stop early."""

    early_stopping: bool
    validation_fraction: float


def stopping_split(
    settings: Settings, y: np.ndarray, groups: Any, random_state: Any
) -> Split | None:
    """Return the rows to train on and to hold out, or ``None`` to train on everyone."""
    if not settings.early_stopping:
        return None
    return holdout_split(y, settings.validation_fraction, groups, random_state)


def stopping_groups(
    settings: Settings, groups: Any, subjects: pd.Index, rows: list[int]
) -> np.ndarray | None:
    """Return the groups of these rows as numbers, or ``None`` if they have no effect."""
    check_consistent_length(subjects, groups)
    if groups is None or not settings.early_stopping:
        return None
    return group_codes(pd.Series(np.ravel(groups), subjects).iloc[rows])
