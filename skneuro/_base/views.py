"""Views: named groups of columns."""

import warnings
from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.utils import check_array

from .cells import as_slice
from .messages import quote
from .sklearn_private import get_column_indices
from .validation import check_columns

SEPARATOR = "__"
UNNAMED_VIEW = "features"


def make_views(**views: tuple[Any, Any]) -> ColumnTransformer:
    """Build the step that turns a cohort table into named views.

    Parameters
    ----------
    **views : (transformer, columns)
        For each view, a transformer or ``"passthrough"``, and the column or
        columns that it reads.

    Returns
    -------
    ColumnTransformer
        It gives a DataFrame with columns named ``view__feature``, from which
        multi-view estimators read their views.

    Examples
    --------
    >>> import pandas as pd
    >>> from skneuro import make_views
    >>> X = pd.DataFrame({"age": [21, 34], "icv": [1.4, 1.6], "site": ["A", "B"]})
    >>> views = make_views(person=("passthrough", ["age", "icv"]), scanner=("passthrough", "site"))
    >>> list(views.fit_transform(X))
    ['person__age', 'person__icv', 'scanner__site']
    """
    if not views:
        raise ValueError("make_views needs at least one view: name=(transformer, columns).")
    steps = []
    for name, view in views.items():
        if not isinstance(view, tuple | list) or len(view) != 2:
            raise ValueError(f"View '{name}' must be a pair (transformer, columns), not {view!r}.")
        transformer, columns = view
        if isinstance(columns, pd.Index):  # scikit-learn 1.6 fails on pandas' text dtype
            columns = columns.tolist()
        is_one = isinstance(columns, str | Integral)
        steps.append((name, transformer, [columns] if is_one else columns))
    # The names are scikit-learn's own, written in a third of the time.
    prefixed = f"{{}}{SEPARATOR}{{}}".format
    return ColumnTransformer(steps, verbose_feature_names_out=prefixed).set_output(
        transform="pandas"
    )


def resolve_views(X: Any, views: Mapping[str, Any] | None = None) -> dict[str, np.ndarray]:
    """Return the column positions of each view, from ``views`` or else from the names' prefixes."""
    if views is not None:
        if not views:
            raise ValueError("views is empty. Give {name: columns}, or None to go by the names.")
        return {name: _positions(X, name, columns) for name, columns in views.items()}
    if not isinstance(X, pd.DataFrame):
        return {UNNAMED_VIEW: np.arange(X.shape[1])}
    parts = (str(column).partition(SEPARATOR) for column in X.columns.tolist())
    prefixes = [prefix if found else UNNAMED_VIEW for prefix, found, _ in parts]
    codes, names = pd.factorize(np.array(prefixes, dtype=object))
    by_view = np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1])
    return dict(zip(names, by_view, strict=False))


def split_views(
    estimator: Any, X: Any, *, reset: bool, combines: bool = False
) -> dict[str, pd.DataFrame | np.ndarray]:
    """Check the columns of ``X`` against ``fit``, and return one block for each view.

    With ``reset``, the estimator's ``views`` parameter is resolved into ``views_``.
    Blocks keep their dtypes, since a view may hold text: see ``as_numbers``.
    ``combines`` marks estimators that exist to combine several views.
    """
    if not isinstance(X, pd.DataFrame):
        X = check_array(X, dtype=None, ensure_all_finite=False, estimator=estimator, input_name="X")
    check_columns(estimator, X, reset=reset)
    if reset:
        estimator.views_ = resolve_views(X, estimator.views)
        if combines and estimator.views is None and list(estimator.views_) == [UNNAMED_VIEW]:
            warnings.warn(
                f"{type(estimator).__name__} found no view names, so it treats all columns as one "
                "view. Put make_views in front of it, with set_output(transform='pandas') on any "
                "step between the two, or pass views={name: columns}.",
                stacklevel=5,
            )
    columns = X.iloc if isinstance(X, pd.DataFrame) else X
    return {name: columns[:, as_slice(where)] for name, where in estimator.views_.items()}


def _positions(X: Any, name: str, columns: Any) -> np.ndarray:
    if isinstance(columns, range):
        columns = list(columns)
    elif isinstance(columns, slice) and not isinstance(X, pd.DataFrame):
        columns = np.arange(X.shape[1])[columns]
    try:
        positions = np.array(get_column_indices(X, columns), dtype=int)
    except (ValueError, KeyError) as error:
        raise ValueError(f"View {quote(name)} names columns that X lacks: {error}") from error
    if not len(positions):
        raise ValueError(f"View {quote(name)} has no columns. Give it some, or remove it.")
    if len(np.unique(positions)) < len(positions):
        raise ValueError(f"View {quote(name)} names a column twice. Name each once.")
    return positions
