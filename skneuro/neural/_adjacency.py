"""Sums and attention over a graph's edges, in the form that suits the graph.

Row i of an adjacency matrix lists the nodes that node i hears from. Node states
have the shape (n_networks, n_nodes, n_units).
"""

import numpy as np
import torch
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from torch import Tensor
from torch.nn.functional import embedding_bag, leaky_relu

ATTENTION_SLOPE = 0.2

# Dense products win once the components are this full and, on average, this large.
_MIN_BLOCK_DENSITY = 0.25
_MIN_EDGES_PER_BLOCK = 500


class SparseAdjacency:
    """Any graph, rectangular ones too, at a cost proportional to its edges."""

    def __init__(self, matrix: sparse.csr_matrix, like: Tensor) -> None:
        self.n_rows = matrix.shape[0]
        self.weights = like.new_tensor(matrix.data)
        self.starts = like.new_tensor(matrix.indptr[:-1], dtype=torch.int64)
        self.columns = like.new_tensor(matrix.indices, dtype=torch.int64)
        self.rows = like.new_tensor(matrix.tocoo().row, dtype=torch.int64)

    def _weighted_sum(self, x: Tensor, weights: Tensor) -> Tensor:
        # A CSR product that, unlike torch.sparse's, has a sparse gradient in the weights.
        return embedding_bag(self.columns, x, self.starts, mode="sum", per_sample_weights=weights)

    def __matmul__(self, x: Tensor) -> Tensor:
        total = self._weighted_sum(x.transpose(0, 1).flatten(1), self.weights)
        return total.unflatten(1, (len(x), -1)).transpose(0, 1)

    def attention(self, source: Tensor, target: Tensor, own: Tensor) -> tuple[Tensor, Tensor]:
        """Return the softmax weight of each edge, and of each node's self-loop."""
        rows = self.rows.expand(len(own), -1)
        scores = source.index_select(1, self.columns) + target.index_select(1, self.rows)
        scores = leaky_relu(scores, ATTENTION_SLOPE)
        peak = own.detach().scatter_reduce(1, rows, scores.detach(), "amax")
        edges, loops = (scores - peak.gather(1, rows)).exp(), (own - peak).exp()
        total = loops.scatter_add(1, rows, edges)
        return edges / total.gather(1, rows), loops / total

    def attend(
        self, source: Tensor, target: Tensor, own: Tensor, sent: Tensor, x: Tensor
    ) -> Tensor:
        """Average what the neighbours ``sent`` and a node's own ``x``, by attention."""
        edges, loops = self.attention(source, target, own)
        heard = torch.stack([self._weighted_sum(*pair) for pair in zip(sent, edges, strict=True)])
        return heard + loops[..., None] * x


class BlockAdjacency:
    """A square graph held as one dense block for each connected component."""

    def __init__(self, matrix: sparse.csr_matrix, component: np.ndarray, like: Tensor) -> None:
        order = np.argsort(component, kind="stable")
        self.sizes = np.bincount(component).tolist()
        self.order = like.new_tensor(order, dtype=torch.int64)
        self.inverse = self.order.argsort()
        members = np.split(order, np.cumsum(self.sizes[:-1], dtype=int))
        self.blocks = [like.new_tensor(matrix[rows][:, rows].toarray()) for rows in members]

    def _split(self, x: Tensor) -> tuple[Tensor, ...]:
        return x.index_select(1, self.order).split(self.sizes, 1)

    def _join(self, parts: list[Tensor]) -> Tensor:
        return torch.cat(parts, 1).index_select(1, self.inverse)

    def __matmul__(self, x: Tensor) -> Tensor:
        pairs = zip(self.blocks, self._split(x), strict=True)
        return self._join([block.expand(len(x), -1, -1) @ part for block, part in pairs])

    def attend(
        self, source: Tensor, target: Tensor, own: Tensor, sent: Tensor, x: Tensor
    ) -> Tensor:
        """Average ``x`` over each node and its neighbours, by attention."""
        parts = zip(self.blocks, *map(self._split, (source, target, own, x)), strict=True)
        return self._join([_attend_in_block(*part) for part in parts])


def _attend_in_block(
    block: Tensor, source: Tensor, target: Tensor, own: Tensor, x: Tensor
) -> Tensor:
    scores = leaky_relu(target[:, :, None] + source[:, None, :], ATTENTION_SLOPE)
    scores = torch.where(block > 0, scores, -torch.inf)
    scores.diagonal(dim1=1, dim2=2).copy_(own)
    return scores.softmax(-1) @ x


class CliqueAdjacency(BlockAdjacency):
    """Cliques of weight 1, such as sites: a node hears its clique's total less itself."""

    def __init__(self, matrix: sparse.csr_matrix, component: np.ndarray, like: Tensor) -> None:
        super().__init__(matrix, component, like)
        self.membership = like.new_tensor(np.arange(len(self.sizes))[:, None] == component)

    def __matmul__(self, x: Tensor) -> Tensor:
        membership = self.membership.expand(len(x), -1, -1)
        return torch.baddbmm(x, membership.mT, membership @ x, beta=-1)


Adjacency = SparseAdjacency | BlockAdjacency


def fastest_adjacency(matrix: sparse.csr_matrix, like: Tensor) -> Adjacency:
    """Hold a square graph without self-loops with the dtype and device of ``like``."""
    n_components, component = connected_components(matrix, directed=False)
    area = np.square(np.bincount(component)).sum()
    if matrix.nnz < max(_MIN_BLOCK_DENSITY * area, _MIN_EDGES_PER_BLOCK * n_components):
        return SparseAdjacency(matrix, like)
    if matrix.nnz == area - matrix.shape[0] and (matrix.data == 1).all():
        return CliqueAdjacency(matrix, component, like)
    return BlockAdjacency(matrix, component, like)
