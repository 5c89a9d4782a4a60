"""Tables that hold covariates beside the features to be adjusted for them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import TransformerMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted

from skneuro._base.cells import as_slice
from skneuro._base.estimator import Estimator
from skneuro._base.limits import check_limit
from skneuro._base.messages import quote, shortlist
from skneuro._base.sklearn_private import check_feature_names_in, fit_context
from skneuro._base.validation import AllowsNanMixin, as_numbers, check_columns
from skneuro._base.views import SEPARATOR

COLUMNS_CONSTRAINT = [str, Integral, "array-like"]
MAX_TERMS = 1000

Table = pd.DataFrame | np.ndarray


class Adjuster(AllowsNanMixin, TransformerMixin, Estimator, ABC):
    """A transformer that reads some columns as covariates, and returns the others adjusted."""

    @fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: Any, y: Any = None) -> Self:
        """Estimate the effects on each feature.

        Parameters
        ----------
        X : DataFrame or array of shape (n_subjects, n_columns)
            The features, and the columns that the parameters name.
        y : array-like of shape (n_subjects,), default=None
            Used only to refuse a covariate that is the target.

        Returns
        -------
        self
        """
        self._fit(self._check_table(X, reset=True), y)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Adjust the features, of each subject on its own.

        Parameters
        ----------
        X : DataFrame or array of shape (n_subjects, n_columns)
            The same columns as in ``fit``.

        Returns
        -------
        ndarray of shape (n_subjects, n_features_out)
            The features alone.
        """
        X = self._check_table(X, reset=False)
        return self._adjust(X, self._features(X), self._design(X))

    @fit_context(prefer_skip_nested_validation=True)
    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """Fit and transform, reading the table once."""
        X = self._check_table(X, reset=True)
        return self._adjust(X, *self._fit(X, y))

    @abstractmethod
    def _fit(self, X: Table, y: Any) -> tuple[np.ndarray, np.ndarray]:
        """Learn the effects, and return the features and the design."""

    @abstractmethod
    def _adjust(self, X: Table, features: np.ndarray, design: np.ndarray) -> np.ndarray:
        """Return the adjusted features."""

    def _check_table(self, X: Any, *, reset: bool) -> Table:
        if not reset:
            check_is_fitted(self)
        if not isinstance(X, pd.DataFrame):
            # As objects, so that a list with a site's name in it does not become all text.
            dtype = object if isinstance(X, list | tuple) else None
            X = check_array(X, dtype=dtype, ensure_all_finite=False, estimator=self)
        check_columns(self, X, reset=reset)
        return X

    def _fit_columns(self, X: Table, y: Any, covariates: list[int], others: list[int]) -> None:
        self.feature_columns_ = np.delete(np.arange(X.shape[1]), covariates + others)
        if not len(self.feature_columns_):
            raise ValueError(
                f"{type(self).__name__} has nothing to adjust: X has {X.shape[1]} feature(s), all "
                "named as covariates. Pass the features in the same table."
            )
        self.covariates_: list[dict[str, Any]] = []
        for position in covariates:
            column = get_column(X, position)
            _refuse_target(column, y)
            self.covariates_.append({"column": position} | _fit_encoding(column))
        n_terms = sum(len(covariate["mean"]) for covariate in self.covariates_)
        check_limit(n_terms, MAX_TERMS, "covariates and categories", "Name fewer columns.")

    def _design(self, X: Table) -> np.ndarray:
        """Return the standardised covariates. Missing values and new categories are average."""
        terms = [np.empty((len(X), 0))]
        for covariate in self.covariates_:
            values = _encode(get_column(X, covariate["column"]), covariate["categories"])
            terms.append(np.nan_to_num((values - covariate["mean"]) / covariate["scale"]))
        return np.hstack(terms)

    def _features(self, X: Table) -> np.ndarray:
        columns = as_slice(self.feature_columns_)
        features = X.iloc[:, columns] if isinstance(X, pd.DataFrame) else X[:, columns]
        return as_numbers(features, estimator=self)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the adjusted columns, as they came in.

        Parameters
        ----------
        input_features : array-like of str, default=None
            The names of the input columns, if ``fit`` saw none.

        Returns
        -------
        ndarray of str
            The input names, without the site and the covariates.
        """
        check_is_fitted(self)
        return check_feature_names_in(self, input_features)[self.feature_columns_]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def find_columns(X: Table, wanted: Any, parameter: str) -> list[int]:
    """Return the positions of columns given by position, name, name within a view, or view."""
    if wanted is None:
        return []
    wanted = [wanted] if isinstance(wanted, str | Integral) else list(wanted)
    are_names = all(isinstance(name, str | Integral) for name in wanted)
    if not are_names or (len(wanted) == len(X) and len(set(wanted)) < len(wanted)):
        raise ValueError(
            f"{parameter} must name columns, but seems to hold their values. Put the values in "
            "X, so that each fold takes its own rows, and give the names here."
        )
    found = [position for name in wanted for position in _find(X, name, parameter)]
    return list(dict.fromkeys(found))


def get_column(X: Table, position: int) -> pd.Series:
    """Return one column, with the dtype that its values have."""
    if isinstance(X, pd.DataFrame):
        column = X.iloc[:, position]
    else:
        column = pd.Series(X[:, position], name=position)
    if column.dtype == object and not all(map(pd.api.types.is_scalar, column)):
        raise TypeError(
            f"Column {quote(column.name)} cannot be a site or a covariate: each cell of that "
            "argument must be a string or a number."
        )
    return column.infer_objects()


def category_codes(column: pd.Series, categories: Iterable[Any]) -> np.ndarray:
    """Return each cell's position among the categories, or -1."""
    positions = {category: position for position, category in enumerate(categories)}
    codes, values = pd.factorize(np.asarray(column))  # a missing cell has the code -1
    return np.array([*(positions.get(value, -1) for value in values.tolist()), -1])[codes]


def _find(X: Table, name: Any, parameter: str) -> list[int]:
    if isinstance(name, Integral):
        if not -X.shape[1] <= int(name) < X.shape[1]:
            raise ValueError(f"{parameter} names column {name}, but X has {X.shape[1]} feature(s).")
        return [int(name) % X.shape[1]]
    if not isinstance(X, pd.DataFrame):
        raise ValueError(
            f"{parameter} names the column {quote(name)}, but X is an array without names. Give "
            "its position, or put make_views in front, which keeps names."
        )
    if name in X.columns and X.columns.is_unique:
        return X.columns.get_indexer(pd.Index([name])).tolist()
    columns = list(map(str, X.columns.tolist()))
    suffix, prefix = f"{SEPARATOR}{name}", f"{name}{SEPARATOR}"
    found = [i for i, column in enumerate(columns) if column == name]
    found = found or [i for i, column in enumerate(columns) if column.endswith(suffix)]
    if len(found) > 1:
        candidates = shortlist(quote(columns[i]) for i in found)
        raise ValueError(f"{parameter}={quote(name)} may mean {candidates}. Give the full name.")
    found = found or [i for i, column in enumerate(columns) if column.startswith(prefix)]
    if not found:
        raise ValueError(
            f"{parameter} names the column {quote(name)}, which X lacks. Pass it along with the "
            f"features, as in make_views(..., covariates=('passthrough', [{quote(name)}]))."
        )
    return found


def _fit_encoding(column: pd.Series) -> dict[str, Any]:
    categories = None
    if not pd.api.types.is_numeric_dtype(column):
        categories = sorted(column.dropna().unique().tolist(), key=str)
        if len(categories) > max(10, len(column) / 2):
            raise ValueError(
                f"Covariate {quote(column.name)} is text with {len(categories)} different values "
                f"({shortlist(map(quote, categories), 3)}). If they are numbers, convert them."
            )
        check_limit(len(categories), MAX_TERMS, "categories", f"Merge those of {column.name}.")
    values = _encode(column, categories)
    values = values[~np.isnan(values).any(axis=1)]
    if not len(values):
        raise ValueError(f"Covariate {quote(column.name)} is empty. Fill it in, or leave it out.")
    scale = np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), np.inf)
    return {"categories": categories, "mean": values.mean(axis=0), "scale": scale}


def _encode(column: pd.Series, categories: list[Any] | None) -> np.ndarray:
    if categories is None:
        return as_numbers(column.to_frame(), dtype=np.float64)
    codes = category_codes(column, categories)[:, None]
    return np.where(codes < 0, np.nan, codes == np.arange(len(categories)))


def _refuse_target(column: pd.Series, y: Any) -> None:
    """Raise if the column is ``y`` under another coding."""
    if y is None or np.shape(np.asarray(y)) != column.shape:
        return
    cells, labels = column.to_numpy(), np.asarray(y)
    codes = np.array([pd.factorize(cells)[0], pd.factorize(labels)[0]])
    known = (codes >= 0).all(axis=0)
    n_values, n_classes = (len(np.unique(row)) for row in codes[:, known])
    n_pairs = len(np.unique(codes[0, known] * len(labels) + codes[1, known]))
    # With few subjects to a class, any column might line up with the labels by chance.
    recodes = n_values == n_classes == n_pairs <= known.sum() / 5
    copies = known.sum() >= 10 and cells[known].tolist() == labels[known].tolist()
    if n_pairs > 1 and (recodes or copies):
        raise ValueError(
            f"Covariate {quote(column.name)} is the target. Adjusting for it would write each "
            "test subject's label into its features. Leave it out."
        )
