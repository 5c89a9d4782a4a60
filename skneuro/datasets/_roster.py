"""Keep account of who is left out of a cohort, and why."""

import warnings
from collections.abc import Iterable
from typing import Any

import pandas as pd

from skneuro._base.messages import quote, shortlist

from ._columns import find_slip

ON_MISSING = {"drop", "nan", "raise"}


class Roster:
    """The reasons for which subjects lack something. ``on_missing`` decides their fate."""

    def __init__(self, on_missing: str) -> None:
        self.on_missing = on_missing
        self._dropped: dict[str, list[Any]] = {}
        self._kept: dict[str, list[Any]] = {}
        self._strangers: dict[str, list[Any]] = {}

    def lack(self, subjects: Iterable[Any], reason: str, *, essential: bool = False) -> None:
        """Note rows that lack something. Without an essential thing, a row cannot be kept."""
        fate = self._kept if self.on_missing == "nan" and not essential else self._dropped
        fate.setdefault(reason, []).extend(subjects)

    def ignore(self, subjects: Iterable[Any], reason: str) -> None:
        """Note subjects that were found somewhere, but have no row."""
        self._strangers.setdefault(reason, []).extend(subjects)

    def settle(self, X: pd.DataFrame) -> pd.DataFrame:
        """Return the rows that stay, with one warning and ``attrs["left_out"]`` for the others."""
        dropped = {subject for subjects in self._dropped.values() for subject in subjects}
        if dropped and self.on_missing == "raise":
            raise ValueError(
                f"The cohort is incomplete.\n{_describe(self._dropped)}\nComplete it, or pass "
                "on_missing='drop'."
            )
        kept = X[~X.index.isin(dropped)].copy()
        reasons = self._dropped | self._strangers
        if not len(kept):
            raise ValueError(
                f"No subject is left.\n{_describe(reasons)}\nCheck the names of the files, and "
                "that the IDs are in the right column."
            )
        left_out: dict[str, str] = {}
        for reason, subjects in reasons.items():
            for subject in map(str, subjects):
                left_out[subject] = (
                    f"{left_out[subject]}; {reason}" if subject in left_out else reason
                )
        kept.attrs["left_out"] = left_out
        parts = {
            f"{len(kept):,} rows are kept. Left out (see X.attrs['left_out']):": reasons,
            "Kept with missing values:": self._kept,
        }
        report = [f"{title}\n{text}" for title, part in parts.items() if (text := _describe(part))]
        if report:
            warnings.warn("\n".join(report), stacklevel=4)
        return kept


def split_target(X: pd.DataFrame, target: str) -> tuple[pd.DataFrame, pd.Series]:
    """Take the labels out of ``X``, refusing those that differ only by a slip of the keyboard."""
    y = X.pop(target).infer_objects()
    if y.dtype.kind == "f" and (y % 1 == 0).all():
        y = y.astype(int)  # they were floats only while some were missing
    if slip := find_slip(y.unique()):
        raise ValueError(
            f"Column '{target}' has both '{slip[0]}' and '{slip[1]}' (subject "
            f"{quote(y.index[y == slip[1]][0])}), which would be two classes. Spell them alike."
        )
    return X, y


def _describe(subjects_by_reason: dict[str, list[Any]]) -> str:
    return "\n".join(
        f"- {reason} ({len(subjects):,}): {shortlist(map(quote, subjects))}"
        for reason, subjects in subjects_by_reason.items()
        if subjects
    )
