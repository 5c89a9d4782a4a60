"""What the graphs share: building a sparse matrix a few rows at a time."""

from collections.abc import Callable
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.base import TransformerMixin

from skneuro._base.blocks import row_blocks
from skneuro._base.estimator import Estimator
from skneuro._base.limits import check_limit
from skneuro._base.validation import AllowsNanMixin

MAX_SUBJECTS = 100_000
MAX_EDGES = 50_000_000


class Graph(AllowsNanMixin, TransformerMixin, Estimator):
    """A transformer whose output is a sparse (n_queries, n_train) matrix of affinities."""

    def set_output(self, *, transform: str | None = None) -> Self:
        """Do nothing: a graph stays sparse inside a pipeline that asks for tables."""
        return self


def check_cohort_size(n_subjects: int) -> None:
    """Refuse a cohort whose pairs are too many to compare."""
    check_limit(n_subjects, MAX_SUBJECTS, "subjects in a graph", "Fit on a sample of the cohort.")


def check_edge_count(n_edges: int) -> None:
    """Refuse a graph that is too dense to hold."""
    remedy = "Use a sparser graph: n_neighbors, a higher threshold or finer phenotypes."
    check_limit(n_edges, MAX_EDGES, "edges", remedy)


def stack_blocks(
    affinities: Callable[[slice], np.ndarray], n_rows: int, n_train: int
) -> sparse.csr_matrix:
    """Gather the non-zero entries of ``affinities(rows)`` over all blocks of rows."""
    blocks, n_edges = [], 0
    for rows in row_blocks(n_rows, n_train):
        blocks.append(_compress(affinities(rows)))
        n_edges += blocks[-1].nnz
        check_edge_count(n_edges)
    return sparse.vstack(blocks, format="csr")


def _compress(block: np.ndarray) -> sparse.csr_matrix:
    """Do what ``csr_matrix(block)`` does, several times as fast."""
    n_rows, width = block.shape
    places = np.flatnonzero(block != 0)
    starts = places.searchsorted(width * np.arange(n_rows + 1))
    return sparse.csr_matrix((block.take(places), places % width, starts), block.shape, np.float64)


def comparable(affinities: np.ndarray) -> np.ndarray:
    """Round away the last bits, which depend on how many rows a product had.

    Otherwise a tie could fall one way for a subject alone and another in a batch.
    """
    return affinities.astype(np.float32)


def strongest(affinities: np.ndarray, k: int) -> np.ndarray:
    """Mark the ``k`` greatest entries of each row. Ties go to the earlier column."""
    values = comparable(affinities)
    k = min(k, values.shape[1])
    cut = np.partition(values, -k, axis=1)[:, [-k]]
    keep = values >= cut
    surplus = keep.sum(axis=1) - k
    for row in np.flatnonzero(surplus):
        keep[row, np.flatnonzero(values[row] == cut[row])[-surplus[row] :]] = False
    return keep
