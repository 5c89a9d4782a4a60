"""Links between subjects who share a site, a sex, an age or any other phenotype."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted

from skneuro._base.messages import quote, shortlist
from skneuro._base.scaling import column_moments
from skneuro._base.sklearn_private import Interval, fit_context
from skneuro._base.validation import as_numbers, check_columns
from skneuro._base.views import SEPARATOR, resolve_views

from ._affinities import Graph, check_cohort_size, stack_blocks


class PhenotypeGraph(Graph):
    """Link subjects by the number of phenotypes on which they agree.

    On a column of sites, this is weight 1 within each site. With ``features`` it is
    the graph of Parisot et al. (2018): the count is multiplied by
    ``exp(-d**2 / (2 * bandwidth_**2))``, where d is the correlation distance.
    A missing or unseen value agrees with nobody.

    Parameters
    ----------
    tolerance : float or dict, default=0
        Numbers agree when they differ by no more than this; text must be equal.
        A dict such as ``{"age": 2}`` sets it by column, so that a site or sex
        coded as a number still has to be equal.
    features : str, list or slice, optional
        A view's name, or columns, that hold imaging features and not phenotypes.

    Attributes
    ----------
    phenotypes_ : ndarray of shape (n_train, n_phenotypes)
        The training subjects' numbers, or positions in ``categories_``.
    categories_ : list
        For each phenotype, the texts seen in ``fit``, or None if it is numeric.
    tolerances_ : ndarray of shape (n_phenotypes,)
    subjects_ : ndarray of shape (n_train, n_features)
        With ``features``: the training rows, centred and of unit length.
    bandwidth_ : float
        With ``features``: the mean correlation distance between training subjects.

    Examples
    --------
    >>> import pandas as pd
    >>> from skneuro import PhenotypeGraph
    >>> X = pd.DataFrame({"site": ["NYU", "NYU", "Yale"], "age": [10, 30, 11]})
    >>> PhenotypeGraph(tolerance={"age": 2}).fit_transform(X).toarray()
    array([[2., 1., 1.],
           [1., 2., 0.],
           [1., 0., 2.]])
    """

    _parameter_constraints = {
        "tolerance": [Interval(Real, 0, None, closed="left"), Mapping],
        "features": [None, str, "array-like", slice],
    }

    def __init__(self, tolerance: float | Mapping[Any, float] = 0, features: Any = None) -> None:
        self.tolerance = tolerance
        self.features = features

    @fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: Any, y: Any = None) -> Self:
        """Remember the training subjects: a table, or one column as a Series or a list of text."""
        table = self._validate(X, reset=True)
        check_cohort_size(len(table))
        self.feature_columns_ = self._find_features(table)
        phenotypes = self._phenotypes(table)
        if phenotypes.empty:
            raise ValueError("features names every column. Add a phenotype, such as the site.")
        self.categories_ = [
            None if pd.api.types.is_numeric_dtype(column) else sorted(set(_text(column).dropna()))
            for _, column in phenotypes.items()
        ]
        self.tolerances_ = self._resolve_tolerances(phenotypes.columns)
        self.phenotypes_ = self._encode(phenotypes)
        if len(self.feature_columns_):
            features = as_numbers(table.iloc[:, self.feature_columns_])
            self.mean_ = column_moments(features)[0]
            self.subjects_ = self._unit_rows(features)
            # The mean of all correlations is the squared length of the mean unit row.
            self.bandwidth_ = max(1 - float(np.square(self.subjects_.mean(axis=0)).sum()), 1e-6)
        return self

    def transform(self, X: Any) -> sparse.csr_matrix:
        """Return the affinities, of shape (n_queries, n_train)."""
        check_is_fitted(self)
        table = self._validate(X, reset=False)
        phenotypes = self._encode(self._phenotypes(table))
        features = None
        if len(self.feature_columns_):
            features = as_numbers(table.iloc[:, self.feature_columns_])

        def affinities(rows: slice) -> np.ndarray:
            columns = zip(phenotypes[rows].T, self.phenotypes_.T, self.tolerances_, strict=True)
            agreements = np.zeros((rows.stop - rows.start, len(self.phenotypes_)), np.float32)
            for new, known, tolerance in columns:
                new = new[:, None]
                agreements += (known >= new - tolerance) & (known <= new + tolerance)
            if features is None:
                return agreements
            distance = 1 - self._unit_rows(features[rows]) @ self.subjects_.T
            return agreements * np.exp(-0.5 * np.square(distance / self.bandwidth_))

        return stack_blocks(affinities, len(table), len(self.phenotypes_))

    def _validate(self, X: Any, *, reset: bool) -> pd.DataFrame:
        if isinstance(X, pd.Series):
            X = X.to_frame()
        if not isinstance(X, pd.DataFrame):
            # As objects, numbers beside text stay numbers.
            X = np.array(X, dtype=object) if isinstance(X, list | tuple) else X
            if getattr(X, "ndim", None) == 1 and X.dtype.kind in "OU":
                X = X[:, None]
            X = pd.DataFrame(check_array(X, dtype=None, ensure_all_finite=False, estimator=self))
        if X.empty:
            raise ValueError("PhenotypeGraph got no subjects. Give X at least one row and column.")
        check_columns(self, X, reset=reset)
        return X

    def _find_features(self, table: pd.DataFrame) -> np.ndarray:
        if self.features is None:
            return np.array([], dtype=int)
        if isinstance(self.features, str) and self.features in (views := resolve_views(table)):
            return views[self.features]
        return resolve_views(table, {"features": self.features})["features"]

    def _phenotypes(self, table: pd.DataFrame) -> pd.DataFrame:
        columns = np.delete(np.arange(table.shape[1]), self.feature_columns_)
        return table.iloc[:, columns].apply(_unboxed)

    def _resolve_tolerances(self, columns: pd.Index) -> np.ndarray:
        numeric = np.array([categories is None for categories in self.categories_])
        if not isinstance(self.tolerance, Mapping):
            return numeric * float(self.tolerance)
        tolerances = np.zeros(len(columns))
        for name, tolerance in self.tolerance.items():
            named = [c == name or str(c).endswith(f"{SEPARATOR}{name}") for c in columns] & numeric
            if not named.any() or not tolerance >= 0:
                raise ValueError(
                    f"tolerance gives {tolerance} for {quote(name)}. Give non-negative values for "
                    f"the numeric phenotypes only: {shortlist(map(quote, columns[numeric]))}."
                )
            tolerances[named] = tolerance
        return tolerances

    def _encode(self, phenotypes: pd.DataFrame) -> np.ndarray:
        encoded = []
        for (_, column), categories in zip(phenotypes.items(), self.categories_, strict=True):
            if categories is None:
                encoded.append(as_numbers(column.to_frame())[:, 0])
            else:
                codes = pd.Index(categories).get_indexer(_text(column))
                encoded.append(np.where(codes < 0, np.nan, codes))
        return np.column_stack(encoded).astype(float)

    def _unit_rows(self, features: np.ndarray) -> np.ndarray:
        features = np.where(np.isnan(features), self.mean_, features)
        return normalize(features - features.mean(axis=1, keepdims=True), copy=False)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        return tags


def _unboxed(column: pd.Series) -> pd.Series:
    """Let a column of Python objects or categories that are all numbers count as numeric."""
    return column.astype(object).where(column.notna(), np.nan).infer_objects()


def _text(column: pd.Series) -> pd.Series:
    text = column.astype("string").str.strip()
    return text.mask(text == "")
