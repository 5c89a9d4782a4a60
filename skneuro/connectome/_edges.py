"""The order and names of edges, and the way between edges and matrices."""

import functools
from collections.abc import Iterable
from typing import Any

import numpy as np


@functools.lru_cache(maxsize=8)
def edge_mask(n_regions: int, directed: bool = False) -> np.ndarray:
    """Mark the upper triangle, or everything off the diagonal. Edges run through it by row."""
    mask = ~np.eye(n_regions, dtype=bool)
    return mask if directed else np.triu(mask)


@functools.lru_cache(maxsize=8)
def edge_places(n_regions: int, directed: bool = False) -> np.ndarray:
    """Return each edge's position in the flattened matrix."""
    return np.flatnonzero(edge_mask(n_regions, directed))


def edge_names(regions: Iterable[Any], directed: bool = False) -> np.ndarray:
    """Name each edge ``A--B``, or ``A->B`` from source A to target B.

    Parameters
    ----------
    regions : sequence
        The regions' names.
    directed : bool, default=False
        Whether each pair has an edge in both directions.

    Returns
    -------
    ndarray of str

    Examples
    --------
    >>> from skneuro.connectome import edge_names
    >>> edge_names("abc").tolist()
    ['a--b', 'a--c', 'b--c']
    """
    names = np.array([str(region) for region in regions], dtype=object)
    sources, targets = np.divmod(edge_places(len(names), directed), len(names))
    return (names + ("->" if directed else "--"))[sources] + names[targets]


def edges_to_matrices(edges: Any, n_regions: int, directed: bool = False) -> np.ndarray:
    """Lay edges out as matrices with a zero diagonal.

    Parameters
    ----------
    edges : array-like of shape (..., n_edges)
        Any values by edge: connectomes, weights or frequencies.
    n_regions : int
        The number of regions.
    directed : bool, default=False
        Whether each pair has an edge in both directions. A row is then a source.

    Returns
    -------
    ndarray of shape (..., n_regions, n_regions)

    Examples
    --------
    >>> from skneuro.connectome import edges_to_matrices
    >>> edges_to_matrices([1, 2, 3], 3)
    array([[0., 1., 2.],
           [1., 0., 3.],
           [2., 3., 0.]])
    """
    edges = np.asarray(edges, dtype=float)
    mask = edge_mask(n_regions, directed)
    if edges.shape[-1] != np.count_nonzero(mask):
        raise ValueError(
            f"{n_regions} regions have {np.count_nonzero(mask)} edges, but got {edges.shape[-1]}. "
            "Undo any selection first, with the selector's inverse_transform."
        )
    matrices = np.zeros((*edges.shape[:-1], n_regions, n_regions))
    for index in np.ndindex(edges.shape[:-1]):
        matrices[index][mask] = edges[index]
        if not directed:
            matrices[index].T[mask] = edges[index]
    return matrices
