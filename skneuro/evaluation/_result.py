"""What ``evaluate`` returns."""

import os
import textwrap
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from skneuro._base.messages import quote
from skneuro._base.splits import Split

from ._calibration import calibration_scores, reliability
from ._cohort import Cohort
from ._comparisons import compare_models
from ._findings import Finding
from ._fitting import Predictions
from ._folds import Folds
from ._permutation import permutation_table
from ._scoring import METRICS, Scoring, must_pool, score_table


@dataclass(repr=False, eq=False)
class Evaluation:
    """The result of :func:`skneuro.evaluate`: tables for a paper, and the fitted models.

    Attributes
    ----------
    models : dict
        The unfitted models, by name.
    confidence : float
        The level of every interval.
    confound_scores : DataFrame
        The scores and intervals that each confound, and all together, reach with no imaging.
    permutation_scores : DataFrame
        Each model's AUC under each permutation of the labels.
    provenance : dict
        The seed of the folds, and the versions of the libraries.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.svm import SVC
    >>> from skneuro import evaluate
    >>> result = evaluate({"svm": SVC()}, *make_classification(random_state=0), cv=5)
    >>> result.fold_scores.loc["svm", "n_test"].tolist()
    [20, 20, 20, 20, 20]
    """

    models: dict[str, Any]
    confidence: float
    confound_scores: pd.DataFrame
    permutation_scores: pd.DataFrame
    provenance: dict[str, Any]
    _cohort: Cohort
    _folds: Folds
    _results: dict[str, Predictions]
    _findings: dict[str, Finding]

    @property
    def classes(self) -> np.ndarray:
        """The classes, sorted."""
        return self._cohort.classes

    @property
    def pos_label(self) -> Any:
        """The patients' class, or ``None`` if the metrics are averaged over the classes."""
        positive = self._cohort.positive
        return None if positive is None else self.classes.tolist()[positive]

    @property
    def splits(self) -> list[Split]:
        """The positions of the training and test subjects of each fold."""
        return self._folds.splits

    @property
    def estimators(self) -> dict[str, list[Any]]:
        """For each model, its fitted copy from each fold."""
        return {name: result.estimators for name, result in self._results.items()}

    @cached_property
    def pooled(self) -> bool:
        """Whether ``scores`` pools the folds, because some fold lacks a class."""
        return must_pool(self._cohort, self._folds)

    @cached_property
    def scores(self) -> pd.DataFrame:
        """One row per model and one column per metric: the mean over folds, unless ``pooled``."""
        return self._means(self.pooled)

    @cached_property
    def pooled_scores(self) -> pd.DataFrame:
        """As ``scores``, from the predictions of all folds taken together."""
        return self._means(pooled=True)

    @cached_property
    def intervals(self) -> pd.DataFrame:
        """``scores`` with their confidence intervals, in columns such as ``auc_low``."""
        return score_table(self._scorings(self.pooled), self.confidence).rename_axis("model")

    @cached_property
    def fold_scores(self) -> pd.DataFrame:
        """The metrics, ``n_test`` and ``fit_time`` in seconds, by model and fold."""
        sizes = np.bincount(self._folds.numbers)
        tables = {
            name: pd.DataFrame(scoring.by_part).assign(
                n_test=sizes, fit_time=self._results[name].fit_times
            )
            for name, scoring in self._scorings(pooled=False).items()
        }
        return pd.concat(tables, names=["model", "fold"])

    @cached_property
    def site_scores(self) -> pd.DataFrame:
        """``n_subjects``, and the pooled metrics with their intervals, by model and site."""
        if self._cohort.sites is None:
            return pd.DataFrame()
        rows = self._folds.rows
        tested = self._cohort.sites[rows]
        scorings = {
            (name, site): Scoring.of(result, self._cohort, self._folds, True, tested == site)
            for name, result in self._results.items()
            for site in np.unique(tested).tolist()
        }
        table = score_table(scorings, self.confidence).rename_axis(["model", "site"])
        table.insert(0, "n_subjects", [len(set(rows[tested == site])) for _, site in scorings])
        return table

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """Every out-of-fold prediction, indexed by subject, in the order of ``X``.

        The columns are ``model``, ``fold``, ``site``, ``y_true``, ``y_pred``, and the
        positive class's ``score`` and ``probability``. Without a positive class there
        are ``score_<class>`` and ``probability_<class>`` instead.
        """
        cohort, rows = self._cohort, self._folds.rows
        suffixes = {code: f"_{label}" for code, label in enumerate(self.classes)}
        suffixes = suffixes if cohort.positive is None else {cohort.positive: ""}
        tables = []
        for name, result in self._results.items():
            columns = {"model": name, "fold": self._folds.numbers}
            if cohort.sites is not None:
                columns["site"] = cohort.sites[rows]
            columns |= {"y_true": cohort.labels[rows], "y_pred": self.classes[result.predicted]}
            for kind, values in (("score", result.scores), ("probability", result.probabilities)):
                if values is not None:
                    columns |= {kind + end: values[:, code] for code, end in suffixes.items()}
            table = pd.DataFrame(columns, index=cohort.subjects[rows])
            tables.append(table.iloc[np.argsort(rows, kind="stable")])
        return pd.concat(tables)

    @cached_property
    def calibration(self) -> pd.DataFrame:
        """``brier``, ``log_loss`` and ``calibration_error`` of the models with probabilities."""
        rows = {name: calibration_scores(*inputs) for name, inputs in self._forecasts().items()}
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("model")

    @cached_property
    def calibration_curves(self) -> pd.DataFrame:
        """The ``predicted`` and ``observed`` frequencies and their ``n``, by model and bin."""
        curves = {name: reliability(*inputs) for name, inputs in self._forecasts().items()}
        return pd.concat(curves, names=["model", "bin"]) if curves else pd.DataFrame()

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        """The corrected t test and DeLong's test of each pair of models."""
        return compare_models(self._scorings(pooled=False), self._cohort, self._folds)

    @cached_property
    def parameters(self) -> pd.DataFrame:
        """What searches and self-tuning estimators chose, by model and fold."""
        tables = {name: pd.DataFrame(result.parameters) for name, result in self._results.items()}
        return pd.concat(tables, names=["model", "fold"])

    @property
    def checks(self) -> pd.DataFrame:
        """Each check's ``status`` (passed, warning or not run) and ``detail``."""
        return pd.DataFrame(self._findings.values(), pd.Index(self._findings, name="check"))

    @property
    def permutation_test(self) -> pd.DataFrame:
        """Each model's ``auc``, its mean and best on shuffled labels, and the ``pvalue``."""
        if self.permutation_scores.empty:
            return pd.DataFrame()
        return permutation_table(self.scores["auc"], self.permutation_scores)

    @property
    def description(self) -> str:
        """The cohort, the folds and the positive class, in words."""
        cohort = self._cohort
        counts = zip(self.classes.tolist(), np.bincount(cohort.codes), strict=True)
        classes = ", ".join(f"{count:,} of class {quote(label)}" for label, count in counts)
        n_rows, n_people = len(cohort.codes), cohort.people.max() + 1
        size = (
            f"{n_rows:,} subjects"
            if n_people == n_rows
            else f"{n_rows:,} rows in {n_people:,} groups"
        )
        n_sites = 0 if cohort.sites is None else len(set(cohort.sites))
        sites = f" from {n_sites} sites" if n_sites > 1 else ""
        summary = "pooled over folds" if self.pooled else "means over folds"
        positive = f"The positive class is {quote(self.pos_label)}"
        if cohort.positive is None:
            positive = "Each class is set against the rest, and the classes are averaged"
        return (
            f"{size}{sites} ({classes}); {self._folds.description}. {positive}. "
            f"Scores are {summary}, with {100 * self.confidence:g} % confidence intervals."
        )

    def to_html(
        self,
        path: str | os.PathLike[str],
        *,
        title: str = "Evaluation report",
        note: str = "",
        coords: Any = None,
    ) -> Path:
        """Write the tables, figures, checks, pipelines, versions and seeds as one page.

        The page loads nothing and runs no script.

        Parameters
        ----------
        path : path
            The file to write. Its folder is created.
        title : str, default="Evaluation report"
            The heading.
        note : str, default=""
            Plain text to show below it.
        coords : array-like of shape (n_regions, 3), or a label image, default=None
            Where the regions lie in MNI space, to draw connections on a glass brain.

        Returns
        -------
        Path
            The file.
        """
        from ._report import write_report  # matplotlib is slow to import

        return write_report(self, Path(path).expanduser(), title, note, coords)

    def __repr__(self) -> str:
        # Metrics run down the page, so that a few models fit a terminal.
        lines = [
            textwrap.fill(self.description, 88),
            "",
            with_intervals(self.intervals).T.to_string(),
        ]
        if not self.confound_scores.empty:
            best: Any = self.confound_scores["auc"].idxmax()
            auc = with_intervals(self.confound_scores)["auc"].loc[best]
            lines += ["", f"Best AUC with no imaging ({best}): {auc}"]
        statuses = self.checks["status"].value_counts()
        lines += ["", "Checks: " + ", ".join(f"{n} {status}" for status, n in statuses.items())]
        lines += [
            textwrap.fill(f"Warning: {detail}", 88, subsequent_indent="  ")
            for status, detail in self._findings.values()
            if status == "warning"
        ]
        return "\n".join(lines)

    def _scorings(self, pooled: bool) -> dict[str, Scoring]:
        return {
            name: Scoring.of(result, self._cohort, self._folds, pooled)
            for name, result in self._results.items()
        }

    def _means(self, pooled: bool) -> pd.DataFrame:
        rows = {name: scoring.means() for name, scoring in self._scorings(pooled).items()}
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("model")

    def _forecasts(self) -> dict[str, tuple[np.ndarray, np.ndarray, int | None]]:
        truth = self._cohort.codes[self._folds.rows]
        return {
            name: (truth, result.probabilities, self._cohort.positive)
            for name, result in self._results.items()
            if result.probabilities is not None
        }


def with_intervals(table: pd.DataFrame) -> pd.DataFrame:
    """Write each metric as ``0.750 [0.70, 0.80]``."""
    columns = {
        metric: [
            "n/a" if np.isnan(score) else f"{score:.3f} [{low:.2f}, {high:.2f}]"
            for score, low, high in table[[metric, f"{metric}_low", f"{metric}_high"]].to_numpy()
        ]
        for metric in METRICS
    }
    return pd.DataFrame(columns, index=table.index)
