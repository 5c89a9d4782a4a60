"""The validated arguments that describe the subjects of an evaluation."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import indexable

from skneuro._base.cells import as_table
from skneuro._base.messages import quote, shortlist
from skneuro._base.validation import encode_labels
from skneuro.metrics._classification import positive_class

SITE_COLUMNS = {"site", "site_id"}
_ID_COLUMNS = {"subject", "subject_id", "sub_id", "participant_id"}


@dataclass(frozen=True)
class Cohort:
    """Who the subjects are. It holds none of their scans."""

    subjects: pd.Index
    classes: np.ndarray
    codes: np.ndarray  # each subject's position in ``classes``
    positive: int | None  # the patients' position in ``classes``, or None to average
    sites: np.ndarray | None
    groups: np.ndarray | None  # as given, for splitters
    people: np.ndarray  # a number for each independent unit

    @property
    def labels(self) -> np.ndarray:
        """Each subject's class."""
        return self.classes[self.codes]


def describe_cohort(
    X: Any, y: Any, groups: Any, site: Any, pos_label: Any
) -> tuple[Any, pd.DataFrame, Cohort]:
    """Return ``X`` ready to be sliced, ``X`` as a table for the checks, and its subjects."""
    table = _as_table(X)
    if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        y = y.iloc[:, 0]
    classes, codes = encode_labels(y, table)
    if isinstance(X, pd.DataFrame | pd.Series):
        check_order("y", y, table.index)
    elif isinstance(y, pd.Series):
        table = table.set_axis(y.index)

    if site is None:
        site = next(iter(columns_named(table, SITE_COLUMNS)), None)
    sites = _per_subject("site", site, table)
    if sites is not None:
        sites = np.where(pd.isna(sites), "unknown", sites.astype(str))
    groups = _per_subject("groups", groups, table)
    if groups is not None and pd.isna(groups).any():
        raise ValueError(
            f"Subjects {shortlist(map(quote, table.index[pd.isna(groups)]))} have no group. "
            "Give each a group, of their own if need be."
        )
    # Groups that are merely the sites hold many independent people.
    are_people = groups is not None and not (
        sites is not None and np.array_equal(pd.factorize(groups)[0], pd.factorize(sites)[0])
    )
    people = pd.factorize(groups)[0] if are_people else np.arange(len(table))
    positive = positive_class(classes, pos_label)
    return (
        indexable(X)[0],
        table,
        Cohort(table.index, classes, codes, positive, sites, groups, people),
    )


def columns_named(table: pd.DataFrame, names: Collection[str]) -> list[Any]:
    """Return the columns that have one of these names, in any case."""
    return [column for column in table.columns.tolist() if str(column).lower() in names]


def identities(table: pd.DataFrame) -> dict[str, np.ndarray]:
    """Return the columns and index levels that say who a subject is."""
    found = {f"column {quote(name)}": table[name] for name in columns_named(table, _ID_COLUMNS)}
    index = table.index
    if index.nlevels > 1:
        levels = [str(name) for name in index.names if str(name).lower() in _ID_COLUMNS]
        found |= {f"index level {quote(name)}": index.get_level_values(name) for name in levels}
    elif index.name is not None or index.dtype.kind not in "iu":  # else row numbers, after concat
        found["the index"] = index
    return {source: np.asarray(ids) for source, ids in found.items() if pd.notna(ids).any()}


def check_order(name: str, values: Any, subjects: pd.Index) -> None:
    """Refuse values that carry the subjects' IDs in another order."""
    if not isinstance(values, pd.Series | pd.DataFrame) or values.index.equals(subjects):
        return
    # Rows numbered from 0 on either side say nothing of who is who.
    numbered = pd.RangeIndex(len(subjects))
    if not (subjects.equals(numbered) or values.index.equals(numbered)) and (
        values.index.isin(subjects).all()
    ):
        raise ValueError(
            f"X and {name} list the same subjects in different orders. Pass {name}.loc[X.index]."
        )


def _as_table(X: Any) -> pd.DataFrame:
    if sparse.issparse(X):
        return pd.DataFrame(index=range(X.shape[0]))
    if isinstance(X, np.ndarray) and X.ndim <= 2 and X.dtype.kind not in "OUS":
        return pd.DataFrame(X, copy=False)
    return as_table(X)


def _per_subject(name: str, values: Any, table: pd.DataFrame) -> np.ndarray | None:
    if values is None:
        return None
    if isinstance(values, str):
        if values in table.columns:
            return table[values].to_numpy()
        if values in table.index.names:
            return table.index.get_level_values(values).to_numpy()
        raise ValueError(
            f"{name}={quote(values)} is not a column of X, which has "
            f"{shortlist(map(quote, table.columns))}. Name one, or pass a value for each subject."
        )
    if np.shape(values) != (len(table),):
        raise ValueError(
            f"{name} has shape {np.shape(values)}. Give one value for each of the "
            f"{len(table)} subjects."
        )
    check_order(name, values, table.index)
    return np.asarray(values)
