"""Fit the graph that a user gives a classifier, and check what it returns."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import check_array

from skneuro.graph import NeighborsGraph


def seeded_graph(graph: Any, seed: int) -> Any:
    """Return an unfitted copy of the ``graph`` parameter, or ``None`` for no edges."""
    if graph == "empty":
        return None
    graph = NeighborsGraph() if graph is None else clone(graph)
    params = graph.get_params()
    if any(k.rpartition("__")[2] == "mode" and v == "distance" for k, v in params.items()):
        raise ValueError(
            "graph gives distances, where affinities are needed. "
            "Set its mode='connectivity', or use NeighborsGraph."
        )
    unseeded = [k for k, v in params.items() if k.endswith("random_state") and v is None]
    return graph.set_params(**dict.fromkeys(unseeded, seed))


def fit_adjacency(graph: Any, X: Any, y: np.ndarray | None) -> sparse.csr_matrix:
    """Fit the graph, and return its affinities made symmetric and without self-loops."""
    if graph is not None:
        graph.fit(X, y)
    affinities = query_affinities(graph, X, len(X)).astype(np.float32)
    # The mean, unlike the union, gives training nodes the same mean degree as queries.
    adjacency = (affinities + affinities.T) / 2
    adjacency -= sparse.diags(adjacency.diagonal())
    adjacency.eliminate_zeros()
    return adjacency.tocsr()


def query_affinities(graph: Any, X: Any, n_train: int) -> sparse.csr_matrix:
    """Return the affinities of ``X`` with the training subjects."""
    shape = len(X), n_train
    if graph is None:
        return sparse.csr_matrix(shape)
    affinities = check_array(graph.transform(X), accept_sparse="csr", input_name="graph's output")
    if affinities.shape != shape:
        raise ValueError(
            f"graph gave a matrix of shape {affinities.shape}, where {shape} is needed. "
            "Use a transformer that gives one column of affinities for each training subject."
        )
    matrix = sparse.csr_matrix(affinities, dtype=np.float64, copy=True)
    if (matrix.data < 0).any():
        raise ValueError(
            "graph gave negative weights, and affinities must not be negative. "
            "Clip them at zero, or use NeighborsGraph."
        )
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix
