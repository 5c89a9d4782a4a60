"""Find columns that predict the label too well to be anything but the label."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import special
from sklearn.compose import ColumnTransformer

from skneuro._base.messages import quote, shortlist
from skneuro.inspection._steps import chain
from skneuro.metrics._comparison import placements

from ._cohort import Cohort
from ._findings import Finding
from ._fitting import is_search

# The AUC at which a column is suspect. Which subjects were given a test at all is rarely a
# biomarker, so less is tolerated there.
_VALUES_AUC, _BLANKS_AUC = 0.95, 0.8
_FALSE_ALARM_RATE = 0.01
_N_PROBE_PAIRS = 64
_SUBJECTS_PER_CATEGORY = 5


def check_giveaway_columns(
    table: pd.DataFrame, cohort: Cohort, models: Mapping[str, Any]
) -> Finding:
    """Warn of a column that a model reads and that separates the classes on its own."""
    numbers = table.select_dtypes(["number", "bool"])
    values = numbers.to_numpy(float, na_value=np.nan)
    suspects: dict[Any, str] = {}
    for code in [1] if len(cohort.classes) == 2 else range(len(cohort.classes)):
        is_member = cohort.codes == code
        columns: list[tuple[Any, np.ndarray]] = [
            (numbers.columns[i], values[:, i]) for i in _promising(values, is_member)
        ]
        for name, cells in table.select_dtypes(exclude=["number", "bool"]).items():
            columns.append((name, _class_shares(cells, is_member)))
        for name, column in columns:
            if reason := _reason(column, is_member, table.shape[1] * len(cohort.classes)):
                suspects[name] = f"{quote(name)} ({reason})"

    read = [suspects[name] for name in _read_by(models.values(), suspects, table)]
    if read:
        return Finding(
            "warning",
            f"These columns separate the classes on their own: {shortlist(read)}. If they follow "
            "from the diagnosis, as symptom scales and medication do, drop them.",
        )
    if suspects:
        return Finding("passed", f"No model reads {shortlist(suspects.values())}.")
    if not table.shape[1]:
        return Finding("not run", "X is sparse.")
    return Finding("passed", "No single column separates the classes.")


def _promising(values: np.ndarray, is_member: np.ndarray) -> np.ndarray:
    """Rule out most columns of a wide table from a few pairs of subjects, before any sorting."""
    if values.shape[1] <= _N_PROBE_PAIRS:
        return np.arange(values.shape[1])
    rng = np.random.default_rng(0)
    members, others = (
        values[np.resize(rng.permutation(np.flatnonzero(side)), _N_PROBE_PAIRS)]
        for side in (is_member, ~is_member)
    )
    ordered = (members > others).sum(axis=0) - (members < others).sum(axis=0)
    blanks = np.isnan(members).sum(axis=0) - np.isnan(others).sum(axis=0)
    n_complete = (~np.isnan(members + others)).sum(axis=0)
    return np.flatnonzero((abs(ordered) > 0.6 * n_complete) | (abs(blanks) > _N_PROBE_PAIRS / 3))


def _class_shares(cells: pd.Series, is_member: np.ndarray) -> np.ndarray:
    """Replace each category by its share of the class. Scans and IDs only count as present."""
    shares = np.zeros(len(cells))
    if all(map(pd.api.types.is_scalar, cells)):
        codes, categories = pd.factorize(cells, use_na_sentinel=False)
        if len(categories) <= max(2, len(cells) / _SUBJECTS_PER_CATEGORY):
            shares = (np.bincount(codes, is_member) / np.bincount(codes))[codes]
    return np.where(cells.isna(), np.nan, shares)


def _reason(column: np.ndarray, is_member: np.ndarray, n_tries: int) -> str | None:
    blank = np.isnan(column)
    if auc := _suspect_auc(column[~blank], is_member[~blank], _VALUES_AUC, n_tries):
        return f"AUC {auc:.2f}"
    if auc := _suspect_auc(blank, is_member, _BLANKS_AUC, n_tries):
        return f"AUC {auc:.2f} from which cells are empty"
    return None


def _suspect_auc(
    column: np.ndarray, is_member: np.ndarray, threshold: float, n_tries: int
) -> float | None:
    """Return the AUC if it passes the threshold, and chance among so many columns could not."""
    if is_member.all() or not is_member.any() or column.min() == column.max():
        return None
    auc = 0.5 + abs(placements(is_member, column)[is_member].mean() - 0.5)
    if auc < threshold:
        return None
    ranks = pd.Series(column).rank()
    z = abs(np.corrcoef(ranks, is_member)[0, 1]) * np.sqrt(len(column) - 1)  # Mann-Whitney
    return auc if 2 * special.ndtr(-z) * n_tries < _FALSE_ALARM_RATE else None


def _read_by(models: Iterable[Any], columns: Iterable[Any], table: pd.DataFrame) -> list[Any]:
    """Return those of the columns that some model may read."""
    named: set[str] = set()
    for model in models:
        first = chain(model.estimator if is_search(model) else model)[0]
        if not isinstance(first, ColumnTransformer) or first.remainder != "drop":
            return list(columns)
        for _, transformer, selection in first.transformers:
            names = np.atleast_1d(selection(table) if callable(selection) else selection)
            if not all(isinstance(name, str) for name in names):
                return list(columns)
            named.update([] if transformer == "drop" else names)
    return [column for column in columns if column in named]
