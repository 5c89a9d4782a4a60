"""Measures of a diagnostic test."""

from typing import Any

import numpy as np
from sklearn.utils import check_consistent_length, column_or_1d
from sklearn.utils.multiclass import unique_labels

from skneuro._base.messages import quote, shortlist

CONTROL_LABELS = {"cn", "control", "controls", "ctrl", "hc", "healthy", "nc", "normal", "td", "tdc"}


def sensitivity(y_true: Any, y_pred: Any, *, pos_label: Any = None) -> float:
    """Return the share of patients who are called patients: TP / (TP + FN).

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_subjects,)
        The true and the predicted classes.
    pos_label : label, default=None
        The patients' class, set against all others. Of two classes it is by default
        the later in sorted order, unless that is a word for controls, such as
        ``"control"`` or ``"HC"``. More classes are averaged, each against the rest.

    Returns
    -------
    float
        NaN if ``y_true`` holds no patient.

    Examples
    --------
    >>> from skneuro.metrics import sensitivity
    >>> sensitivity(["AD", "AD", "CN"], ["AD", "CN", "CN"])
    0.5
    """
    return _measure("sensitivity", y_true, y_pred, pos_label)


def specificity(y_true: Any, y_pred: Any, *, pos_label: Any = None) -> float:
    """Return the share of controls who are called controls: TN / (TN + FP).

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_subjects,)
        The true and the predicted classes.
    pos_label : label, default=None
        The patients' class, as in :func:`sensitivity`.

    Returns
    -------
    float
        NaN if ``y_true`` holds no control.

    Examples
    --------
    >>> from skneuro.metrics import specificity
    >>> specificity([0, 0, 0, 0, 1], [0, 0, 0, 1, 1])
    0.75
    """
    return _measure("specificity", y_true, y_pred, pos_label)


def positive_class(classes: np.ndarray, pos_label: Any) -> int | None:
    """Return the position of the patients' class, or ``None`` to average over the classes."""
    if pos_label is None:
        return int(str(classes[1]).lower() not in CONTROL_LABELS) if len(classes) == 2 else None
    if pos_label not in classes.tolist():
        raise ValueError(
            f"pos_label={quote(pos_label)} is not a class. "
            f"Choose among {shortlist(map(quote, classes.tolist()))}."
        )
    return classes.tolist().index(pos_label)


def confusion_measures(counts: np.ndarray, positive: int | None) -> dict[str, np.ndarray]:
    """Measure confusion matrices of shape (..., true class, predicted class).

    A measure of a class without subjects is NaN. Precision is 0 for a class that
    is never predicted, as in scikit-learn.
    """
    hits = np.diagonal(counts, axis1=-2, axis2=-1)
    members, calls = counts.sum(axis=-1), counts.sum(axis=-2)
    total = members.sum(axis=-1, keepdims=True)
    with np.errstate(invalid="ignore"):
        recall = hits / members
        by_class = {
            "sensitivity": recall,
            "specificity": 1 - (calls - hits) / (total - members),
            "precision": np.nan_to_num(hits / calls),
            "f1": 2 * hits / (members + calls),
        }
    overall = {
        "accuracy": hits.sum(axis=-1) / total[..., 0],
        "balanced_accuracy": recall.mean(axis=-1),
    }
    return overall | {
        name: values.mean(axis=-1) if positive is None else values[..., positive]
        for name, values in by_class.items()
    }


def _measure(name: str, y_true: Any, y_pred: Any, pos_label: Any) -> float:
    classes = unique_labels(y_true, y_pred)
    if len(classes) == 1:  # a fold of one class, all called right
        if pos_label is None and classes[0] not in (0, 1):
            raise ValueError(f"Only the class {quote(classes.item())} occurs. Pass pos_label.")
        all_patients = classes[0] == (1 if pos_label is None else pos_label)
        return 1.0 if all_patients == (name == "sensitivity") else np.nan
    check_consistent_length(y_true, y_pred)
    counts = np.zeros((len(classes), len(classes)))
    np.add.at(counts, tuple(classes.searchsorted(column_or_1d(y)) for y in (y_true, y_pred)), 1)
    return float(confusion_measures(counts, positive_class(classes, pos_label))[name])
