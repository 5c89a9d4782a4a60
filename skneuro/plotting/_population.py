"""The figure of a population graph."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from scipy import sparse
from sklearn.base import clone
from sklearn.manifold import TSNE
from sklearn.preprocessing import minmax_scale, normalize

from skneuro._base.limits import check_limit
from skneuro._base.splits import own_random_state

from ._display import Display, colours, literal

MAX_SUBJECTS = 20_000
_MAX_LINES = 5000
_PERPLEXITY = 30


@dataclass(eq=False)
class PopulationGraphDisplay(Display):
    """Subjects as points, near their neighbours in the graph, coloured by label or site.

    Parameters
    ----------
    affinities : sparse matrix of shape (n_subjects, n_subjects)
        The graph. At most 5,000 edges are drawn, the strongest.
    positions : ndarray of shape (n_subjects, 2)
        Where each subject lies.
    color_by : array-like of shape (n_subjects,)
        Each subject's category.

    Examples
    --------
    >>> import pandas as pd
    >>> from skneuro import PhenotypeGraph
    >>> from skneuro.plotting import PopulationGraphDisplay
    >>> X = pd.DataFrame({"site": list("AAABBB")})
    >>> PopulationGraphDisplay.from_estimator(PhenotypeGraph(), X, X["site"]).positions.shape
    (6, 2)
    """

    affinities: Any
    positions: np.ndarray
    color_by: Any

    @classmethod
    def from_estimator(
        cls, graph: Any, X: Any, color_by: Any, *, random_state: Any = 0, ax: Axes | None = None
    ) -> Self:
        """Draw the graph that a copy of a transformer such as ``NeighborsGraph`` builds on X."""
        affinities = clone(graph).fit_transform(X)
        return cls.from_affinities(affinities, color_by, random_state=random_state, ax=ax)

    @classmethod
    def from_affinities(
        cls, affinities: Any, color_by: Any, *, random_state: Any = 0, ax: Axes | None = None
    ) -> Self:
        """Lay out at most 20,000 subjects by t-SNE of their neighbourhoods, and draw them."""
        graph, n = sparse.csr_array(affinities, dtype=float), len(color_by)
        if graph.shape != (n, n):
            raise ValueError(
                f"The graph has shape {graph.shape} and color_by has {n} values. Give the graph "
                "of a cohort with itself, and one value for each subject."
            )
        check_limit(n, MAX_SUBJECTS, "subjects", "Draw a sample of them.")
        graph = graph.maximum(graph.T)
        return cls(graph, _layout(graph, random_state), color_by).plot(ax)

    @property
    def figsize(self) -> tuple[float, float]:
        """The size in inches that leaves room for the legend."""
        return 6.4, 4.8

    def _draw(self, ax: Axes) -> None:
        edges = sparse.triu(self.affinities, k=1, format="coo")
        # Shuffled first, so that equal weights are sampled from the whole graph.
        order = np.random.default_rng(0).permutation(edges.nnz)
        drawn = order[np.argsort(-edges.data[order], kind="stable")[:_MAX_LINES]]
        segments = self.positions[np.column_stack([edges.row[drawn], edges.col[drawn]])]
        ax.add_collection(LineCollection(list(segments), colors="0.8", linewidths=0.4, zorder=0))
        codes, names = pd.factorize(pd.Series(self.color_by), sort=True, use_na_sentinel=False)
        for code, (name, colour) in enumerate(zip(names, colours(len(names)), strict=True)):
            x, y = self.positions[codes == code].T
            ax.scatter(
                x, y, s=min(20, 9000 / len(codes)), color=colour, linewidths=0, label=literal(name)
            )
        ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, fontsize="small")
        ax.set_axis_off()


def _layout(graph: Any, random_state: Any) -> np.ndarray:
    """Embed a random vector that has diffused from each subject, so that neighbours lie close."""
    n = graph.shape[0]
    rng = own_random_state(random_state)
    walk = graph + sparse.eye_array(n) * max(graph.max(), 1e-12)
    noise = rng.standard_normal((n, 32))
    signal = noise
    for _ in range(3):
        signal = walk @ signal / walk.sum(axis=1)[:, None]
    signal = normalize(signal - signal.mean(axis=0)) + 0.02 * noise  # a clique would be one point
    perplexity = min(_PERPLEXITY, max(n - 1, 1) / 3)
    embedding = TSNE(perplexity=perplexity, max_iter=500, random_state=rng)
    return _spread(embedding.fit_transform(signal), rng)


def _spread(points: np.ndarray, rng: np.random.RandomState) -> np.ndarray:
    """Move each point to the nearest free cell of a grid, so that none hides another."""
    side = int(np.sqrt(1000 + 4 * len(points)))
    cells = np.indices((side, side), float).reshape(2, -1).T
    cells[:, 0] += cells[:, 1] % 2 / 2
    wanted = minmax_scale(points, (0.1 * side, 0.9 * side)) @ [1, 1j]
    free, chosen = cells @ [1, 1j], np.empty(len(points), int)
    # In the order of the rows, a cohort sorted by diagnosis would show rings that mean nothing.
    for row in rng.permutation(len(points)):
        chosen[row] = abs(free - wanted[row]).argmin()
        free[chosen[row]] = np.inf
    return cells[chosen]
