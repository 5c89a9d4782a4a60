"""Figures of an evaluation's scores."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from sklearn.metrics import ConfusionMatrixDisplay, confusion_matrix, roc_curve

from skneuro._base.messages import quote
from skneuro.inspection._steps import pick

from ._display import GUIDE, Display, colours, literal, unit_square

_FALSE_POSITIVE_RATES = np.linspace(0, 1, 1001)


@dataclass(eq=False)
class RocCurvesDisplay(Display):
    """The ROC curves of several models.

    Parameters
    ----------
    curves : DataFrame
        True positive rates, with one column per model, indexed by false positive rate.
    aucs : Series
        Each model's AUC, for the legend.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.svm import SVC
    >>> from skneuro import evaluate
    >>> from skneuro.plotting import RocCurvesDisplay
    >>> result = evaluate(SVC(), *make_classification(flip_y=0.3, random_state=0), cv=3)
    >>> list(RocCurvesDisplay.from_evaluation(result).curves)
    ['SVC']
    """

    curves: pd.DataFrame
    aucs: pd.Series

    @classmethod
    def from_evaluation(cls, result: Any, *, ax: Axes | None = None) -> Self:
        """Draw the curves, averaged over folds and classes as the evaluation's AUC is."""
        columns = {label: f"score_{label}" for label in result.classes}
        columns = columns if result.pos_label is None else {result.pos_label: "score"}
        curves = {}
        for name, rows in result.predictions.groupby("model", sort=False):
            parts = [rows] if result.pooled else [part for _, part in rows.groupby("fold")]
            each = [
                _roc(part["y_true"] == label, part[column])
                for part in parts
                for label, column in columns.items()
            ]
            curves[name] = np.mean(each, axis=0)
        return cls(pd.DataFrame(curves, _FALSE_POSITIVE_RATES), result.scores["auc"]).plot(ax)

    def _draw(self, ax: Axes) -> None:
        for name, colour in zip(self.curves.columns, colours(self.curves.shape[1]), strict=True):
            label = f"{literal(name)} (AUC {self.aucs[name]:.2f})"
            ax.plot([0, *self.curves.index], [0, *self.curves[name]], color=colour, label=label)
        unit_square(ax, "1 - specificity", "Sensitivity")
        ax.legend(loc="lower right", frameon=False, fontsize="small")


@dataclass(eq=False)
class CalibrationCurvesDisplay(Display):
    """Observed frequency against predicted probability, for several models.

    Parameters
    ----------
    curves : DataFrame
        As ``Evaluation.calibration_curves``.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from skneuro import evaluate
    >>> from skneuro.plotting import CalibrationCurvesDisplay
    >>> result = evaluate(GaussianNB(), *make_classification(flip_y=0.3, random_state=0), cv=3)
    >>> CalibrationCurvesDisplay.from_evaluation(result).ax_.get_xlabel()
    'Predicted probability'
    """

    curves: pd.DataFrame

    @classmethod
    def from_evaluation(cls, result: Any, *, ax: Axes | None = None) -> Self:
        """Draw the curve of each model that gives probabilities."""
        if result.calibration_curves.empty:
            raise ValueError("No model has predict_proba. For an SVM, pass probability=True.")
        # Models without probabilities keep their place, so that colours agree across figures.
        curves = result.calibration_curves.reset_index("bin").reindex(
            columns=["predicted", "observed"]
        )
        blank = pd.DataFrame(np.nan, result.scores.index.difference(curves.index), curves.columns)
        return cls(pd.concat([curves, blank]).loc[result.scores.index]).plot(ax)

    def _draw(self, ax: Axes) -> None:
        models = self.curves.groupby(level=0, sort=False)
        for (name, bins), colour in zip(models, colours(len(models)), strict=True):
            if bins["predicted"].notna().any():
                ax.plot(
                    bins["predicted"], bins["observed"], ".-", color=colour, label=literal(name)
                )
        unit_square(ax, "Predicted probability", "Observed frequency")
        ax.legend(loc="upper left", frameon=False, fontsize="small")


@dataclass(eq=False)
class ConfusionDisplay(Display):
    """The confusion matrix of a model's out-of-fold predictions.

    Parameters
    ----------
    counts : DataFrame
        True classes in rows, and predicted classes in columns.

    Examples
    --------
    >>> import pandas as pd
    >>> from skneuro.plotting import ConfusionDisplay
    >>> ConfusionDisplay(pd.DataFrame([[8, 2], [1, 9]])).plot().ax_.get_ylabel()
    'True class'
    """

    counts: pd.DataFrame

    @classmethod
    def from_evaluation(
        cls, result: Any, model: str | None = None, *, ax: Axes | None = None
    ) -> Self:
        """Count one model's predictions, over all folds and repeats."""
        rows = pick(dict(iter(result.predictions.groupby("model", sort=False))), model)
        counts = confusion_matrix(rows["y_true"], rows["y_pred"], labels=result.classes)
        return cls(pd.DataFrame(counts, result.classes, result.classes)).plot(ax)

    @property
    def figsize(self) -> tuple[float, float]:
        """The size in inches that suits the number of classes."""
        side = 1.8 + 0.4 * len(self.counts)
        return side, side

    def _draw(self, ax: Axes) -> None:
        labels = list(map(literal, self.counts.index))
        matrix = ConfusionMatrixDisplay(self.counts.to_numpy(), display_labels=labels)
        matrix.plot(ax=ax, cmap="Blues", colorbar=False, values_format="d")
        ax.set(xlabel="Predicted class", ylabel="True class")


@dataclass(eq=False)
class SiteScoresDisplay(Display):
    """A forest plot: each site's score and interval, with a dashed line at the overall score.

    Parameters
    ----------
    site_scores : DataFrame
        As ``Evaluation.site_scores``.
    overall : Series
        Each model's score on the whole cohort.
    metric : str, default="auc"
        The score to draw.

    Examples
    --------
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from skneuro import evaluate
    >>> from skneuro.datasets import make_cohort
    >>> from skneuro.plotting import SiteScoresDisplay
    >>> X, y = make_cohort(30, n_regions=2, random_state=0)
    >>> result = evaluate(GaussianNB(), X[["age"]], y, cv=3, site=X["site"])
    >>> SiteScoresDisplay.from_evaluation(result).ax_.get_yticklabels()[0].get_text()
    'site-1 (10)'
    """

    site_scores: pd.DataFrame
    overall: pd.Series
    metric: str = "auc"

    @classmethod
    def from_evaluation(cls, result: Any, metric: str = "auc", *, ax: Axes | None = None) -> Self:
        """Draw all the models. A site that lacks a class has no AUC, and is left blank."""
        if result.site_scores.empty:
            raise ValueError("The evaluation has no sites. Pass site to evaluate.")
        if metric not in result.scores:
            raise ValueError(f"metric={quote(metric)} is not among {list(result.scores)}.")
        return cls(result.site_scores, result.scores[metric], metric).plot(ax)

    @property
    def figsize(self) -> tuple[float, float]:
        """The size in inches that suits the number of sites and models."""
        n_sites = len(self.site_scores) / len(self.overall)
        return 5.5, min(1.4 + n_sites * (0.14 + 0.1 * len(self.overall)), 40)

    def _draw(self, ax: Axes) -> None:
        n_models = len(self.overall)
        for position, (name, colour) in enumerate(
            zip(self.overall.index, colours(n_models), strict=True)
        ):
            sites = self.site_scores.loc[name]
            heights = np.arange(len(sites)) + 0.8 * ((position + 0.5) / n_models - 0.5)
            ends = sites[f"{self.metric}_low"], sites[f"{self.metric}_high"]
            ax.hlines(heights, *ends, color=colour, linewidth=1.2)
            ax.plot(
                sites[self.metric], heights, "s", markersize=4, color=colour, label=literal(name)
            )
            ax.axvline(self.overall[name], color=colour, linestyle="--", linewidth=0.7, zorder=0)
        if self.metric == "auc":
            ax.axvline(0.5, **GUIDE)
        labels = [f"{literal(site)} ({size})" for site, size in sites["n_subjects"].items()]
        ax.set_yticks(range(len(labels)), labels)
        title = "AUC" if self.metric == "auc" else self.metric.replace("_", " ").capitalize()
        ax.set(xlabel=title, ylabel="Site (subjects)", ylim=(len(labels) - 0.5, -0.5))
        ax.spines[["top", "right"]].set_visible(False)
        ax.legend(
            loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False, fontsize="small"
        )


def _roc(is_positive: pd.Series, scores: pd.Series) -> np.ndarray:
    false_rates, true_rates, _ = roc_curve(is_positive, scores.rank())  # ranks are never infinite
    return np.interp(_FALSE_POSITIVE_RATES, false_rates, true_rates)
