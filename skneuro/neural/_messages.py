"""How nodes hear from their neighbours: among the training subjects, or as new ones.

Layers reach the graph only through `Messages`. One pass over the training
population records all that its nodes send. A new subject runs the same layers
and is handed those recordings in the same order, so it needs no other new
subject and no training node is computed again.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable

import torch
from torch import Tensor
from torch.nn.functional import leaky_relu

from ._adjacency import ATTENTION_SLOPE, Adjacency, SparseAdjacency

# An attention score whose softmax weight is exactly zero.
_SILENT = -1e30


class Messages(ABC):
    """One forward pass's view of a graph.

    The masks have the shape (n_networks, n_nodes, 1) and hold 0 or 1.
    """

    adjacency: Adjacency
    degree: Tensor
    sends: Tensor
    receives: Tensor

    @abstractmethod
    def exchange(self, message: Tensor) -> Tensor:
        """Take what this pass's nodes would send; return what the senders did send."""

    def propagate(self, x: Tensor, *, self_loops: bool) -> Tensor:
        """Multiply by D^-1/2 A D^-1/2, where A gains the identity if ``self_loops``."""
        degree = self.degree + 1 if self_loops else self.degree
        scale = torch.where(degree > 0, degree.rsqrt(), 0)
        heard = self.adjacency @ self.exchange(x * (scale * self.sends))
        heard = heard * (scale * self.receives)
        return heard.addcmul(x, 1 / degree) if self_loops else heard

    def attend(self, source: Tensor, target: Tensor, x: Tensor) -> Tensor:
        """Average ``x`` with weights softmax_j(LeakyReLU(target_i + source_j))."""
        own = leaky_relu(source + target, ATTENTION_SLOPE)
        source = self.exchange(source.masked_fill(self.sends == 0, _SILENT))
        target = target.masked_fill(self.receives == 0, _SILENT)
        self.scores = source[..., 0], target[..., 0], own[..., 0]
        return self.adjacency.attend(*self.scores, self.exchange(x), x)


class Population(Messages):
    """The training graph.

    A node that receives but does not send is a query, which is how held-out
    subjects attach. One that does neither has lost all its edges.
    ``present`` marks the nodes that are not held out.
    """

    def __init__(
        self,
        adjacency: Adjacency,
        sends: Tensor,
        receives: Tensor,
        present: Tensor,
        record: bool = False,
    ) -> None:
        self.adjacency = adjacency
        self.sends, self.receives, self.present = sends, receives, present
        self.degree = receives * (adjacency @ sends)
        self.record = record
        self.recording: list[Tensor] = []

    def exchange(self, message: Tensor) -> Tensor:
        if self.record:
            self.recording.append(message)
        return message


class Queries(Messages):
    """New subjects, which hear a population's recording along their affinities."""

    adjacency: SparseAdjacency

    def __init__(
        self, adjacency: SparseAdjacency, recording: Iterable[Tensor], n_senders: int
    ) -> None:
        self.adjacency = adjacency
        self.sends = self.receives = adjacency.weights.new_ones(1, adjacency.n_rows, 1)
        self.degree = adjacency @ adjacency.weights.new_ones(1, n_senders, 1)
        self.recording = iter(recording)

    def exchange(self, message: Tensor) -> Tensor:
        return next(self.recording)
