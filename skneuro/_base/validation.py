"""Validate numbers and labels, quickly even for tables of 50,000 columns."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_array, check_consistent_length, column_or_1d, get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from .limits import MAX_CLASSES, check_limit
from .messages import quote, shortlist


class AllowsNanMixin:
    """Marks an estimator whose features may be missing."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.allow_nan = True
        return tags


def as_numbers(X: Any, *, allow_nan: bool = True, **checks: Any) -> np.ndarray:
    """Return a 2-D float array. ``checks`` go to :func:`sklearn.utils.check_array`."""
    values = _table_values(X) if isinstance(X, pd.DataFrame) else X
    checks.setdefault("dtype", [np.float64, np.float32])
    finite = "allow-nan" if allow_nan else True
    try:
        return check_array(values, ensure_all_finite=finite, input_name="X", **checks)
    except ValueError as error:
        if isinstance(X, pd.DataFrame) and values.dtype.kind == "f" and np.isinf(values).any():
            row, column = np.argwhere(np.isinf(values))[0]
            raise ValueError(
                f"Subject {quote(X.index[row])}: column {quote(X.columns[column])} holds "
                "infinity. Correct it, or mark it as missing with NaN."
            ) from error
        raise


def validate_numbers(estimator: BaseEstimator, X: Any, *, reset: bool, **checks: Any) -> np.ndarray:
    """Do what ``validate_data`` does, without its pass over every column's dtype.

    NaN is accepted if the estimator's ``allow_nan`` tag says so.
    """
    allow_nan = get_tags(estimator).input_tags.allow_nan
    values = as_numbers(X, allow_nan=allow_nan, estimator=estimator, **checks)
    check_columns(estimator, X if hasattr(X, "columns") else values, reset=reset)
    return values


def check_columns(estimator: BaseEstimator, X: Any, *, reset: bool) -> None:
    """Record the names and number of the columns, or compare them with those of ``fit``."""
    if isinstance(X, pd.DataFrame) and X.columns.inferred_type == "string" and X.columns.is_unique:
        # scikit-learn walks the names one by one, so it is kept for the unusual cases.
        names = X.columns.to_numpy(dtype=object)
        if reset:
            estimator.feature_names_in_, estimator.n_features_in_ = names, len(names)
        if np.array_equal(names, getattr(estimator, "feature_names_in_", [])):
            return
    validate_data(estimator, X, reset=reset, skip_check_array=True)


def encode_labels(y: Any, X: Any, *, min_classes: int = 2) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted classes, and for each row of ``X`` its position among them."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    labels = column_or_1d(y, warn=True)
    check_consistent_length(X, labels)
    unlabelled = pd.isna(labels)
    if unlabelled.any():
        subjects = y.index[unlabelled] if isinstance(y, pd.Series) else np.flatnonzero(unlabelled)
        raise ValueError(
            f"Input y contains NaN: subjects {shortlist(map(quote, subjects))} have no label. "
            "Drop them from X and y."
        )
    check_classification_targets(labels)
    classes, codes = np.unique(labels, return_inverse=True)
    check_limit(len(classes), MAX_CLASSES, "classes", "y must hold diagnoses, not IDs or scores.")
    if len(classes) < min_classes:
        raise ValueError(
            f"y holds {len(classes)} class only. Give subjects of at least {min_classes} classes."
        )
    return classes, codes


def _table_values(table: pd.DataFrame) -> np.ndarray:
    values = table.to_numpy()
    if values.dtype != object:
        return values
    try:
        return np.where(pd.isna(values), np.nan, values).astype(float)
    except (TypeError, ValueError) as error:
        columns = table.select_dtypes(exclude=["number", "bool"]).columns
        raise ValueError(
            f"Columns {shortlist(map(quote, columns))} do not hold numbers ({error}). Encode text "
            "with OneHotEncoder, and pass scans through an extractor such as Connectome."
        ) from error
