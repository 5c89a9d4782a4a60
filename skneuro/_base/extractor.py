"""The base of the estimators whose cells are scans."""

from collections.abc import Callable, Iterator, Mapping
from numbers import Integral
from typing import Any

import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from .cache import MEMORY_CONSTRAINT, cache_folder, cached
from .cells import as_table
from .estimator import Estimator
from .fingerprint import fingerprint
from .messages import quote, shortlist
from .sklearn_private import StrOptions
from .subject_map import map_subjects
from .validation import check_columns


def validate_table(
    estimator: BaseEstimator, X: Any, *, reset: bool, max_columns: int | None = None
) -> pd.DataFrame:
    """Return ``X`` as a table of cells, and record or compare its columns."""
    table = as_table(X)
    name = type(estimator).__name__
    if table.empty:
        raise ValueError(f"{name} got no subjects. Give X at least one row and one column.")
    if max_columns is not None and table.shape[1] > max_columns:
        raise ValueError(
            f"{name} reads at most {max_columns} column(s), but got {table.shape[1]}: "
            f"{shortlist(map(quote, table.columns))}. Select its columns with make_views."
        )
    # A plain list may follow a named column, and the reverse: only their number can be compared.
    named = isinstance(table.columns[0], str)
    if reset or named == hasattr(estimator, "feature_names_in_"):
        check_columns(estimator, table, reset=reset)
    elif table.shape[1] != estimator.n_features_in_:
        raise ValueError(
            f"X has {table.shape[1]} column(s), but {name} was fitted on "
            f"{estimator.n_features_in_}. Pass the same columns as in fit."
        )
    return table


class ReadsScansMixin:
    """Marks an estimator whose cells are arrays, paths or images, and not numbers."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.two_d_array = False
        tags.input_tags.string = True
        return tags


class Extractor(ReadsScansMixin, TransformerMixin, Estimator):
    """A transformer that treats each subject's scans on their own."""

    memory: Any
    n_jobs: int | None
    verbose: int
    on_missing: str

    _parameter_constraints: dict[str, Any] = {
        "memory": MEMORY_CONSTRAINT,
        "n_jobs": [None, Integral],
        "verbose": ["verbose"],
        "on_missing": [StrOptions({"raise", "nan"})],
    }

    def _map(
        self,
        function: Callable[..., Any],
        table: pd.DataFrame,
        params: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> Iterator[Any]:
        """Call :func:`map_subjects` with this estimator's cache, jobs and progress bar."""
        settings = {name: getattr(self, name) for name in Extractor._parameter_constraints}
        options = settings | {"title": type(self).__name__} | options
        return map_subjects(function, table, params, **options)

    def _cached(self, name: str, inputs: list[Any], compute: Callable[[], Any]) -> Any:
        """Return a result for the whole cohort, kept under the content of ``inputs``."""
        folder = cache_folder(self.memory, name)
        return cached(folder, fingerprint(inputs) if folder else "", compute)

    def _settings(self, *without_effect: str) -> dict[str, Any]:
        """Return the parameters that a result depends on."""
        ignored = {*Extractor._parameter_constraints, *without_effect}
        return {name: value for name, value in self.get_params().items() if name not in ignored}
