"""The outer folds, which all models share."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import LeaveOneGroupOut, PredefinedSplit, check_cv

from skneuro._base.messages import quote, shortlist
from skneuro._base.splits import Split, inner_splits

from ._cohort import Cohort

LEAVE_ONE_SITE_OUT = "leave-one-site-out"


@dataclass(frozen=True)
class Folds:
    """Splits, and the layout of their out-of-fold predictions: test sets end to end."""

    splits: list[Split]
    description: str

    @cached_property
    def rows(self) -> np.ndarray:
        """The subject of each prediction."""
        return np.concatenate([test for _, test in self.splits])

    @cached_property
    def numbers(self) -> np.ndarray:
        """The fold of each prediction."""
        return np.repeat(np.arange(len(self.splits)), [len(test) for _, test in self.splits])


@dataclass(frozen=True)
class Splitting:
    """A recipe for folds, which a permutation test follows anew for each set of labels."""

    cv: Any
    n_repeats: int
    stratify_site: bool
    seed: int

    def folds(self, X: Any, cohort: Cohort) -> Folds:
        """Split the cohort, and refuse folds that cannot be scored."""
        if isinstance(self.cv, Integral):
            folds = self._stratified(cohort)
        elif self.n_repeats > 1 or self.stratify_site:
            raise ValueError("n_repeats and stratify_site need cv to be a number of folds.")
        elif isinstance(self.cv, str):
            sites = _sites(cohort, f"cv={quote(self.cv)}")
            folds = Folds(list(LeaveOneGroupOut().split(sites, groups=sites)), self.cv)
        else:
            folds = self._from_splitter(X, cohort)
        _check_classes(folds, cohort)
        return folds

    def _stratified(self, cohort: Cohort) -> Folds:
        splits: list[Split] = []
        for seed in range(self.seed, self.seed + self.n_repeats):
            if self.stratify_site:
                splits += _deal(cohort, self.cv, np.random.default_rng(seed))
            else:
                splits += inner_splits(self.cv, cohort.codes, cohort.groups, seed)
        if not splits:
            raise ValueError(
                "A class has only one subject or group, so it cannot be both learned and tested. "
                "Drop that class, or merge it with another."
            )
        count = f"{self.n_repeats} x " * (self.n_repeats > 1) + str(len(splits) // self.n_repeats)
        strata = "class and site" if self.stratify_site else "class"
        whole = "" if cohort.groups is None else ", groups kept whole"
        return Folds(splits, f"{count} folds, stratified by {strata}{whole}")

    def _from_splitter(self, X: Any, cohort: Cohort) -> Folds:
        splitter = check_cv(self.cv)
        routing = getattr(splitter, "get_metadata_routing", None)
        takes_groups = routing is None or routing().consumes("split", ["groups"])
        positions = np.arange(len(cohort.codes))  # indexing them resolves masks and lists
        splits = [
            (positions[train], positions[test])
            for train, test in splitter.split(
                X, cohort.labels, cohort.groups if takes_groups else None
            )
            if len(test)
        ]
        if not splits:
            raise ValueError("cv gave no splits. If it is a generator, it may be used up.")
        source = f" from {type(self.cv).__name__}" if hasattr(self.cv, "split") else ", as given"
        return Folds(splits, f"{len(splits)} fold{'s' * (len(splits) > 1)}{source}")


def _sites(cohort: Cohort, purpose: str) -> np.ndarray:
    if cohort.sites is None or len(set(cohort.sites)) < 2:
        raise ValueError(
            f"{purpose} needs two sites or more. Pass site: a column's name, or values."
        )
    return cohort.sites


def _deal(cohort: Cohort, n_folds: int, rng: np.random.Generator) -> list[Split]:
    """Sort people by class and site, and deal them out to the folds like cards."""
    sites = pd.factorize(_sites(cohort, "stratify_site"))[0]
    people = cohort.people if cohort.groups is None else pd.factorize(cohort.groups)[0]
    first = np.unique(people, return_index=True)[1]
    order = np.lexsort((rng.random(len(first)), sites[first], cohort.codes[first]))
    return list(PredefinedSplit((np.argsort(order) % n_folds)[people]).split())


def _check_classes(folds: Folds, cohort: Cohort) -> None:
    def absent(rows: np.ndarray) -> str:
        counts = np.bincount(cohort.codes[rows], minlength=len(cohort.classes))
        return shortlist(map(quote, cohort.classes[counts == 0].tolist()))

    for number, (train, _) in enumerate(folds.splits):
        if classes := absent(train):
            raise ValueError(
                f"Fold {number} has no training subject of class {classes}. "
                "Stratify the folds, or drop that class."
            )
    if classes := absent(folds.rows):
        raise ValueError(f"No fold tests a subject of class {classes}. Stratify the folds.")
