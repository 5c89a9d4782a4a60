"""Scores of out-of-fold predictions, and their confidence intervals."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from skneuro.metrics._classification import confusion_measures
from skneuro.metrics._comparison import placements

from ._cohort import Cohort
from ._fitting import Predictions
from ._folds import Folds

METRICS = ["accuracy", "balanced_accuracy", "sensitivity", "specificity", "precision", "f1", "auc"]
_STEP = 1e-4  # of one subject, for derivatives


def must_pool(cohort: Cohort, folds: Folds) -> bool:
    """Tell whether some fold lacks a class, and so has no AUC of its own."""
    n_classes = len(cohort.classes)
    cells = np.unique(folds.numbers * n_classes + cohort.codes[folds.rows])
    return len(cells) < len(folds.splits) * n_classes


@dataclass
class Scoring:
    """Measures predictions within parts, such as folds, and averages over the parts."""

    n_classes: int
    positive: int | None
    truth: np.ndarray
    predicted: np.ndarray
    scores: np.ndarray
    parts: np.ndarray
    people: np.ndarray
    inflation: float  # of the variance, for the dependence between folds

    @classmethod
    def of(
        cls,
        predictions: Predictions,
        cohort: Cohort,
        folds: Folds,
        pooled: bool,
        keep: Any = slice(None),
    ) -> "Scoring":
        """Measure the predictions that ``keep`` selects, fold by fold or pooled."""
        rows, numbers = folds.rows[keep], folds.numbers[keep]
        # Subject i helps to predict j, and j to predict i, so their errors are correlated. Such
        # pairs can add as much variance again as independent errors have.
        share_in_pairs = len(np.unique(rows)) / len(cohort.codes) if np.ptp(numbers) else 0
        return cls(
            len(cohort.classes),
            cohort.positive,
            cohort.codes[rows],
            predictions.predicted[keep],
            predictions.scores[keep],
            np.zeros_like(numbers) if pooled else numbers,
            np.unique(cohort.people[rows], return_inverse=True)[1],
            1 + share_in_pairs,
        )

    def __post_init__(self) -> None:
        self.counts = np.zeros((self.parts.max() + 1, self.n_classes, self.n_classes))
        np.add.at(self.counts, (self.parts, self.truth, self.predicted), 1)
        self.placements = {
            code: placements(self.truth == code, self.scores[:, code], self.parts)
            for code in (range(self.n_classes) if self.positive is None else [self.positive])
        }
        with np.errstate(invalid="ignore"):
            aucs = [
                np.bincount(self.parts, shares * (self.truth == code)) / self.counts[:, code].sum(1)
                for code, shares in self.placements.items()
            ]
        self.by_part = confusion_measures(self.counts, self.positive) | {"auc": np.mean(aucs, 0)}

    def means(self) -> dict[str, float]:
        """Return each metric's mean over the parts."""
        return {metric: self.by_part[metric].mean() for metric in METRICS}

    def intervals(self, confidence: float) -> dict[tuple[str, str], float]:
        """Return Wilson intervals, for as many subjects as would give the variance found."""
        n_people = self.people.max() + 1
        members = np.bincount(self.truth, 1 / np.bincount(self.people)[self.people], self.n_classes)
        patients = members.min() if self.positive is None else members[self.positive]
        # The sizes to go by when nothing varies, as with a perfect score.
        sizes = {"accuracy": n_people, "sensitivity": patients, "specificity": n_people - patients}
        quantile = special.stdtrit(max(n_people - 1, 1), (1 + confidence) / 2)
        influences, bounds = self._influences(), {}
        for metric, mean in self.means().items():
            variance = np.sum(np.bincount(self.people, influences[metric]) ** 2)
            size = sizes.get(metric, members.min())
            if variance > 1e-14 and 0 < mean < 1:
                size = mean * (1 - mean) / variance
            bounds[metric, "low"], bounds[metric, "high"] = _wilson(
                mean, size / self.inflation, quantile
            )
        return bounds

    def _influences(self) -> dict[str, np.ndarray]:
        """Return how far each prediction moves each metric from its expected value."""
        n_parts, n_classes = len(self.counts), self.n_classes
        # Small folds count as much as large ones, so their subjects count for more.
        weights = len(self.parts) / n_parts / np.bincount(self.parts)[self.parts]
        total = self.counts.sum(axis=0)
        nudges = _STEP * np.eye(n_classes**2).reshape(-1, n_classes, n_classes)
        before = confusion_measures(total, self.positive)
        after = confusion_measures(total + nudges, self.positive)
        cells = self.truth * n_classes + self.predicted
        influences = {
            metric: weights * (after[metric] - before[metric])[cells] / _STEP for metric in before
        }
        influences["auc"] = np.zeros(len(cells))
        for code, shares in self.placements.items():
            is_member = self.truth == code
            if is_member.any():
                sides = 2 * self.parts + is_member
                side_sizes = np.bincount(sides)[sides] * n_parts * len(self.placements)
                influences["auc"] += (shares - shares[is_member].mean()) / side_sizes
        return influences


def score_table(scorings: dict[Any, Scoring], confidence: float) -> pd.DataFrame:
    """Return one row for each scoring, with columns such as ``auc``, ``auc_low``, ``auc_high``."""
    rows = [
        scoring.means() | {"_".join(key): end for key, end in scoring.intervals(confidence).items()}
        for scoring in scorings.values()
    ]
    return pd.DataFrame(rows, index=pd.Index(list(scorings)))


def _wilson(share: float, size: float, quantile: float) -> tuple[float, float]:
    if np.isnan(share) or not size > 0:
        return np.nan, np.nan
    pull = quantile**2 / size
    centre = share + pull / 2
    reach = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    low, high = (centre - reach) / (1 + pull), (centre + reach) / (1 + pull)
    return float(np.clip(low, 0, share)), float(np.clip(high, share, 1))
