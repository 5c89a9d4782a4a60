"""Networks of regions, and their hubs."""

import math
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from skneuro._base.messages import quote, shortlist
from skneuro._base.validation import encode_labels

from ._tracing import ends


def connection_matrix(
    connections: pd.DataFrame, values: str = "frequency", *, view: str | None = None
) -> pd.DataFrame:
    """Lay a table of edges out as a square matrix, with 0 for the edges that it lacks.

    Parameters
    ----------
    connections : DataFrame
        From :func:`consensus_connections` or :func:`edge_importance`.
    values : str, default="frequency"
        The column that fills the matrix.
    view : str, default=None
        The view to show. By default views are summed, if they have the same regions.

    Returns
    -------
    DataFrame
        Regions by regions. The row of a directed edge is its source.

    Examples
    --------
    >>> import pandas as pd
    >>> from skneuro.inspection import connection_matrix
    >>> edge = {"view": "pearson", "source": "A", "target": "B", "directed": False}
    >>> connection_matrix(pd.DataFrame([edge | {"frequency": 0.9}]))
         A    B
    A  0.0  0.9
    B  0.9  0.0
    """
    known = connections.attrs.get("regions", {})
    present = list(connections["view"].unique()) or list(known)
    if view is not None and view not in [*present, *known]:
        raise ValueError(f"There is no view {quote(view)}: only {shortlist(map(quote, present))}.")
    views = present if view is None else [view]
    edges = connections[connections["view"].isin(views)]
    atlases = {tuple(known.get(name) or ends(edges)) for name in views}
    if len(atlases) > 1:
        raise ValueError(f"Views {shortlist(map(quote, views))} differ in regions. Pass view.")

    regions = pd.Index(atlases.pop() if atlases else [])
    sources, targets = (regions.get_indexer(pd.Index(edges[end])) for end in ("source", "target"))
    weights, both_ways = edges[values].to_numpy(float), ~edges["directed"].to_numpy(bool)
    matrix = np.zeros((len(regions), len(regions)))
    np.add.at(matrix, (sources, targets), weights)
    np.add.at(matrix, (targets[both_ways], sources[both_ways]), weights[both_ways])
    return pd.DataFrame(matrix, regions, regions)


def group_networks(connectome: Any, X: Any, y: Any) -> dict[Any, pd.DataFrame]:
    """Return the mean network of each diagnostic group.

    These describe the whole cohort. Features chosen by looking at them have seen
    the test subjects.

    Parameters
    ----------
    connectome : Connectome
        A copy of it is fitted to ``X``.
    X : Series, DataFrame or list
        One column of series.
    y : array-like of shape (n_subjects,)
        The groups.

    Returns
    -------
    dict of DataFrame
        For each group, a matrix of regions by regions.

    Examples
    --------
    >>> from skneuro import Connectome
    >>> from skneuro.datasets import make_cohort
    >>> from skneuro.inspection import group_networks
    >>> X, y = make_cohort(10, n_regions=5, random_state=0)
    >>> group_networks(Connectome(), X["series"], y)[1].shape
    (5, 5)
    """
    classes, codes = encode_labels(y, X, min_classes=1)
    connectome = clone(connectome)
    edges = np.asarray(connectome.fit_transform(X))
    means = np.stack([np.nanmean(edges[codes == code], axis=0) for code in range(len(classes))])
    regions = [str(region) for region in connectome.regions_]
    return {
        label: pd.DataFrame(matrix, regions, regions)
        for label, matrix in zip(classes.tolist(), connectome.inverse_transform(means), strict=True)
    }


def hubs(network: Any, fraction: float = 0.05, *, view: str | None = None) -> pd.DataFrame:
    """Return the regions of highest degree.

    Parameters
    ----------
    network : DataFrame or array
        A table from :func:`consensus_connections`, where a region's degree is its
        number of edges. Or a square matrix, as from :func:`group_networks`, where it is
        the sum of their absolute weights. Directed edges count at both ends.
    fraction : float, default=0.05
        The share of all regions to return, rounded up. Regions that tie with the
        last one are returned too, and regions without an edge never are.
    view : str, default=None
        For a table, the view to count in, as in :func:`connection_matrix`.

    Returns
    -------
    DataFrame
        Indexed by region, with its ``degree``, the highest first.

    Examples
    --------
    >>> from skneuro.inspection import hubs
    >>> hubs([[0, 1, 1], [1, 0, 0], [1, 0, 0]])["degree"].to_dict()
    {0: 2.0}
    """
    if not 0 < fraction <= 1:
        raise ValueError(f"fraction is a share of regions, above 0 and up to 1, not {fraction}.")
    network = pd.DataFrame(network) if not isinstance(network, pd.DataFrame) else network
    if {"source", "target"} <= set(network.columns):
        # Undirected edges stand twice in the matrix, so each place holds half of one.
        counts = network.assign(count=np.where(network["directed"], 1, 0.5))
        matrix, share = connection_matrix(counts, "count", view=view), 1.0
    elif network.shape[0] == network.shape[1]:
        matrix, share = network, 0.5 if np.allclose(network, network.T, equal_nan=True) else 1.0
    else:
        raise ValueError(f"network must be square or a table of edges, not {network.shape}.")
    weights = np.nan_to_num(np.abs(matrix.to_numpy(float)))
    np.fill_diagonal(weights, 0)
    degrees = pd.Series(share * (weights + weights.T).sum(axis=1), matrix.index, name="degree")
    n_hubs = math.ceil(round(fraction * len(degrees), 9))
    return degrees[degrees > 0].nlargest(n_hubs, keep="all").rename_axis("region").to_frame()
