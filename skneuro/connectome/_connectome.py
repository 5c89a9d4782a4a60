"""The estimator that turns a column of series into edges."""

from collections.abc import Iterator
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from skneuro._base.cells import describe, object_column
from skneuro._base.extractor import Extractor, validate_table
from skneuro._base.limits import MAX_OUTPUT_VALUES, check_limit
from skneuro._base.remembered import remembered
from skneuro._base.sklearn_private import (
    Interval,
    StrOptions,
    check_feature_names_in,
    fit_context,
    threadpool_controller,
)
from skneuro._base.subject_map import warn_subject

from ._correlation import centre
from ._edges import edge_names, edge_places, edges_to_matrices
from ._kinds import KINDS
from ._regions import disagreement, name_regions
from ._series import read_series
from ._tangent import geometric_mean, inverse_sqrt, tangent

TANGENT_BYTES_KEPT = 2**29


class Connectome(Extractor):
    """Turn each subject's regional time series into the edges of a connectome.

    ``X`` is one column of (time, regions) arrays, or of paths to ``.1D``, ``.txt``,
    ``.csv``, ``.tsv`` or ``.npy`` files. Series are z-scored. Rows of NaN are censored
    frames, and a constant or missing region has zero on all its edges.

    Parameters
    ----------
    kind : {"pearson", "partial", "tangent", "sparse", "granger"}, default="pearson"
        Correlation; partial correlation; the matrix logarithm of the correlations
        relative to the training subjects' mean; the symmetrised weights of a lasso
        of each region on the others; or pairwise Granger causality, which is directed.
    fisher_z : bool, default=False
        Whether to take the arctanh of Pearson and partial correlations.
    shrinkage : float or "ledoit_wolf", default=0.5
        The s in (1 - s) R + s I, from which partial and tangent start. From 0.25 up,
        tangents are computed in single precision, which is good to about 1e-6.
    reference : {"arithmetic", "geometric"}, default="arithmetic"
        The mean at which the tangent space touches. Geometric, with Ledoit-Wolf
        shrinkage, is nilearn's form and takes about ten times as long.
    penalty_ratio : float, default=0.05
        Each lasso's penalty, as a share of the least one that zeroes all its weights.
    penalty : float, default=None
        One absolute lambda in ``||x - Xw||^2 + lambda ||w||_1``, in place of the ratio.
    order : int, default=1
        The number of lags for Granger causality.
    region_names : sequence, default=None
        Names for the regions. By default the series' header, or else their positions.
    on_missing : {"raise", "nan"}, default="raise"
        Whether a subject with no series is an error, or gets a row of NaN.
    memory : path or joblib.Memory, default=None
        Where to cache each subject's result, keyed on its content. With it, a process also
        keeps up to 512 MB of tangents, for the next candidate of a search.
    n_jobs : int, default=None
        The number of subjects to work on at once.
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    regions_ : ndarray of str
        The regions' names.
    reference_ : ndarray of shape (n_regions, n_regions)
        The training subjects' mean, for ``kind="tangent"``.

    Examples
    --------
    >>> from skneuro import Connectome
    >>> from skneuro.datasets import make_cohort
    >>> X, y = make_cohort(8, n_regions=5, random_state=0)
    >>> connectome = Connectome(kind="tangent")
    >>> edges = connectome.fit_transform(X["series"])
    >>> edges.shape, connectome.get_feature_names_out()[0]
    ((8, 10), '0--1')
    >>> connectome.inverse_transform(edges).shape
    (8, 5, 5)
    """

    _parameter_constraints = Extractor._parameter_constraints | {
        "kind": [StrOptions(set(KINDS))],
        "fisher_z": ["boolean"],
        "shrinkage": [Interval(Real, 0, 1, closed="left"), StrOptions({"ledoit_wolf"})],
        "reference": [StrOptions({"arithmetic", "geometric"})],
        "penalty_ratio": [Interval(Real, 0, 1, closed="right")],
        "penalty": [None, Interval(Real, 0, None, closed="neither")],
        "order": [Interval(Integral, 1, 20, closed="both")],
        "region_names": [None, "array-like"],
    }

    def __init__(
        self,
        kind: str = "pearson",
        *,
        fisher_z: bool = False,
        shrinkage: float | str = 0.5,
        reference: str = "arithmetic",
        penalty_ratio: float = 0.05,
        penalty: float | None = None,
        order: int = 1,
        region_names: Any = None,
        on_missing: str = "raise",
        memory: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.kind = kind
        self.fisher_z = fisher_z
        self.shrinkage = shrinkage
        self.reference = reference
        self.penalty_ratio = penalty_ratio
        self.penalty = penalty
        self.order = order
        self.region_names = region_names
        self.on_missing = on_missing
        self.memory = memory
        self.n_jobs = n_jobs
        self.verbose = verbose

    @fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the regions and, for the tangent kind, the reference."""
        table = validate_table(self, X, reset=True, max_columns=1)
        if self.kind == "tangent":
            self._fit_reference(self._extract(table, reset=True)[0])
        else:
            for _ in self._with_regions_checked(table, self._map(_regions, table), reset=True):
                pass
        return self

    @fit_context(prefer_skip_nested_validation=True)
    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """Fit, and return the edges, reading each series once."""
        table = validate_table(self, X, reset=True, max_columns=1)
        edges, varies = self._extract(table, reset=True)
        if self.kind == "tangent":
            self._fit_reference(edges)
        return self._project(edges, varies)

    def transform(self, X: Any) -> np.ndarray:
        """Return one row of edges for each subject.

        Edges follow ``np.triu_indices(n_regions, 1)``. Granger's are all the entries off
        the diagonal, row by row, where a row is a source.
        """
        check_is_fitted(self)
        table = validate_table(self, X, reset=False, max_columns=1)
        return self._project(*self._extract(table, reset=False))

    def inverse_transform(self, X: Any) -> np.ndarray:
        """Lay out edges, or any values by edge, as matrices with a zero diagonal."""
        check_is_fitted(self)
        return edges_to_matrices(X, len(self.regions_), KINDS[self.kind].directed)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name each edge ``A--B``, or ``A->B`` for Granger causality from A to B."""
        check_is_fitted(self)
        if hasattr(self, "feature_names_in_"):
            check_feature_names_in(self, input_features)
        return edge_names(self.regions_, KINDS[self.kind].directed)

    def _extract(self, table: pd.DataFrame, reset: bool) -> tuple[np.ndarray, dict[int, Any]]:
        """Return the edges and, by row of a subject with a series, which of its regions vary."""
        kind = KINDS[self.kind]
        params = {name: getattr(self, name) for name in ("kind", *kind.parameters)}
        results = self._map(_subject_edges, table, params)
        edges, varies = None, {}
        for row, result in self._with_regions_checked(table, results, reset):
            if edges is None:
                edges = self._allocate(len(table))
            edges[row], varies[row] = result["edges"], result["varies"]
        if edges is None:
            edges = self._allocate(len(table))
        edges[[row for row in range(len(table)) if row not in varies]] = np.nan
        return edges, varies

    def _allocate(self, n_subjects: int) -> np.ndarray:
        n_edges = len(edge_places(len(self.regions_), KINDS[self.kind].directed))
        remedy = "Use a coarser atlas, or transform the cohort in parts."
        check_limit(n_subjects * n_edges, MAX_OUTPUT_VALUES, "edge values", remedy)
        return np.empty((n_subjects, n_edges))

    def _with_regions_checked(
        self, table: pd.DataFrame, results: Iterator[Any], reset: bool
    ) -> Iterator[tuple[int, dict[str, Any]]]:
        """Yield the rows that have a series. With ``reset``, the first one sets the regions."""
        source = "the training subjects"
        header = None if reset else self._fitted_header()
        for row, result in enumerate(results):
            if result is None:
                continue
            if reset:
                self.regions_ = name_regions(self.region_names, result)
                source, reset = f"subject {describe(table.index[row], table.iat[row, 0])}", False
            header = header or result["names"]
            if problem := disagreement(result, self.regions_, header, source):
                subject = describe(table.index[row], table.iat[row, 0])
                raise ValueError(f"Subject {subject}: {problem}")
            yield row, result
        if reset:
            raise ValueError("No subject has a series. Check the column's name and its paths.")

    def _fitted_header(self) -> list[str] | None:
        """Return the regions' names if they came from the training subjects' header."""
        names = self.regions_.tolist()
        are_positions = names == list(map(str, range(len(names))))
        return names if self.region_names is None and not are_positions else None

    def _fit_reference(self, correlations: np.ndarray) -> None:
        n_regions = len(self.regions_)
        present = ~np.isnan(correlations[:, 0])
        mean = correlations.mean(axis=0, where=present[:, None])
        self.reference_ = _with_unit_diagonal(mean, n_regions)
        if self.reference == "geometric":
            rows = np.flatnonzero(present)
            nearly_singular = not isinstance(self.shrinkage, str) and self.shrinkage < 0.01
            self.reference_ = geometric_mean(
                lambda: (_with_unit_diagonal(correlations[row], n_regions) for row in rows),
                start=self.reference_,
                precision=np.float64 if nearly_singular else np.float32,
            )

    def _project(self, edges: np.ndarray, varies: dict[int, Any]) -> np.ndarray:
        """Replace shrunk correlations by their tangents, in place. Other kinds are finished."""
        if self.kind != "tangent":
            return edges
        table = pd.DataFrame(
            {
                "edges": object_column(edges[row] for row in varies),
                "varies": object_column(varies.values()),
            }
        )
        well_conditioned = not isinstance(self.shrinkage, str) and self.shrinkage >= 0.25
        project = _tangent_edges if self.memory is None else _remembered_tangent_edges
        # Threads gain nothing at these sizes, and would make the rounding depend on n_jobs.
        with threadpool_controller().limit(limits=1, user_api="blas"):
            whitening = _whitening(self.reference_).astype(
                np.float32 if well_conditioned else float
            )
            tangents = self._map(project, table, {"whitening": whitening}, memory=None)
            for row, values in zip(varies, tangents, strict=True):
                edges[row] = values
        return edges


def _regions(cell: Any) -> dict[str, Any]:
    series, names = read_series(cell)
    return {"shape": series.shape, "names": names}


def _subject_edges(cell: Any, kind: str, **parameters: Any) -> dict[str, Any]:
    series, names = read_series(cell)
    centred, kept, varies = centre(series)
    if not varies.any():
        raise ValueError("every region is constant. Check the mask and atlas, or drop the subject.")
    if not varies.all():
        warn_subject("some regions are constant or missing, and have zero on their edges.")
    matrix = KINDS[kind].matrix(centred, kept, **parameters)
    edges = matrix.take(edge_places(len(matrix), KINDS[kind].directed))
    return {"shape": series.shape, "names": names, "edges": edges, "varies": varies}


def _tangent_edges(edges: np.ndarray, varies: np.ndarray, whitening: np.ndarray) -> np.ndarray:
    matrix = tangent(_with_unit_diagonal(edges, len(varies)), whitening)
    matrix[~varies] = matrix[:, ~varies] = 0
    return matrix.take(edge_places(len(varies)))


# The candidates of a search share each fold's tangents. On disk, every fold of every run would
# leave a copy of the cohort behind.
@remembered(TANGENT_BYTES_KEPT)
def _remembered_tangent_edges(
    edges: np.ndarray, varies: np.ndarray, whitening: np.ndarray
) -> np.ndarray:
    return _tangent_edges(edges, varies, whitening)


@remembered(2**25)
def _whitening(reference: np.ndarray) -> np.ndarray:
    return inverse_sqrt(reference)


def _with_unit_diagonal(edges: np.ndarray, n_regions: int) -> np.ndarray:
    matrix = edges_to_matrices(edges, n_regions)
    np.fill_diagonal(matrix, 1)
    return matrix
