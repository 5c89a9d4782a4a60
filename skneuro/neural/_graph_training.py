"""Train an ensemble on a population graph, freeze it, and query it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from sklearn.utils import gen_batches
from torch import Tensor
from torch.func import functional_call

from skneuro._base.splits import Split

from ._adjacency import SparseAdjacency, fastest_adjacency
from ._graph_layers import Projection
from ._graph_networks import GraphNetwork
from ._messages import Population, Queries
from ._span import IsotropicAdam
from ._state import Weights, as_double
from ._training import Batch, Objective

# Never below 1: behind a supervised step, held-out subjects look easier than new ones.
_TEMPERATURES = 2 ** np.linspace(0, 6, 25)
_QUERY_BATCH = 1024


class NodeTask:
    """The losses of an ensemble whose networks each hold out their own subjects.

    The first ``len(labels)`` nodes are labelled. Network m holds out the test
    side of split m, and the splits repeat if there are too few.
    """

    def __init__(
        self,
        network: GraphNetwork,
        matrix: sparse.csr_matrix,
        labels: np.ndarray,
        class_weights: np.ndarray,
        splits: Sequence[Split],
        node_dropout: float,
    ) -> None:
        like = next(network.parameters())
        self.network, self.node_dropout = network, node_dropout
        self.adjacency = fastest_adjacency(matrix, like)
        self.labels = like.new_tensor(labels, dtype=torch.int64)
        self.log_prior = like.new_tensor(log_prior(labels, class_weights))

        held_out = np.zeros((network.n_networks, matrix.shape[0]), dtype=bool)
        for index, row in enumerate(held_out if splits else ()):
            row[splits[index % len(splits)][1]] = True
        self.present = like.new_tensor(~held_out[..., None])
        self.held_out = like.new_tensor(held_out, dtype=torch.bool).nonzero(as_tuple=True)
        self.subject_weights = like.new_tensor(class_weights[labels])
        shares = self.present[:, : len(labels), 0] * self.subject_weights
        self.shares = shares / shares.sum(1, keepdim=True)
        self.with_queries = Population(
            self.adjacency, self.present, torch.ones_like(self.present), self.present
        )

    def training_loss(self, inputs: Batch, epoch: int) -> Tensor:
        """Return the networks' mean cross-entropy, with the edges of some nodes dropped."""
        linked = self.present * (torch.rand_like(self.present) >= self.node_dropout)
        logits = self.network(inputs, Population(self.adjacency, linked, linked, self.present))
        losses = self._cross_entropy(logits[:, : len(self.labels)], self.labels)
        return (losses * self.shares).sum(1).mean()

    def validation_loss(self, inputs: Batch) -> Tensor:
        """Return the held-out cross-entropy at its best temperature.

        Plain cross-entropy turns upward as soon as a network grows overconfident,
        which on wide features is long before it stops learning to rank subjects.
        """
        return self._held_out_losses(inputs).min()

    def temperature(self, inputs: Batch) -> float:
        """Return the divisor of the logits that suits the held-out subjects best."""
        with torch.no_grad():
            return float(_TEMPERATURES[int(self._held_out_losses(inputs).argmin())])

    def _held_out_losses(self, inputs: Batch) -> Tensor:
        logits = self.network(inputs, self.with_queries)[self.held_out]
        nodes = self.held_out[1]
        cooled = logits / logits.new_tensor(_TEMPERATURES).view(-1, 1, 1)
        weights = self.subject_weights[nodes]
        return self._cross_entropy(cooled, self.labels[nodes]) @ (weights / weights.sum())

    def _cross_entropy(self, logits: Tensor, labels: Tensor) -> Tensor:
        # With the classes ahead of the subjects, the softmax is vectorised over subjects.
        logits = (logits + self.log_prior).mT.contiguous()
        return torch.nn.functional.cross_entropy(
            logits, labels.expand(len(logits), -1), reduction="none"
        )

    def record(self, inputs: Batch) -> list[np.ndarray]:
        """Return all that the nodes send when everyone is in the graph."""
        everyone = torch.ones_like(self.present)
        population = Population(self.adjacency, everyone, everyone, everyone, record=True)
        with torch.no_grad():
            self.network(inputs, population)
        return [message.cpu().contiguous().numpy() for message in population.recording]


def log_prior(labels: np.ndarray, class_weights: np.ndarray) -> np.ndarray:
    """Return the logits of the weighted class shares, to which a network's output is added."""
    shares = np.bincount(labels) * class_weights
    return np.log(shares / shares.sum())


def adam_objective(
    task: NodeTask, learning_rate: float, weight_decay: float, neighbor_pace: float
) -> Objective:
    """Start from nearly no use of the graph, and learn that use slowly.

    A graph or features learned with the labels flatter the training subjects.
    At a slower pace, the neighbours explain only what a node's own features leave.
    """
    network = task.network
    groups = []
    for projection in _projections(network):
        gain, pace = 1.0, projection.by_term(neighbor_pace)
        if projection in network.entries():
            # On wide input, random weights are noise that training never removes,
            # and a step of fixed size moves a unit by the root of the width.
            gain, pace = 0.03, pace * min(1, 3 / projection.weight.shape[-1] ** 0.5)
        projection.initialize(gain, neighbor_gain=0.1)
        groups.append({"params": [projection.weight], "axis": 1, "pace": pace})
    groups.append({"params": [p for p in network.parameters() if p.ndim == 3], "axis": 0})
    # The loss is the networks' mean, so each one's gradient is that much smaller.
    optimizer = IsotropicAdam(groups, learning_rate, weight_decay / network.n_networks)
    return Objective(task.training_loss, optimizer)


def sgd_objective(task: NodeTask, learning_rate: float, weight_decay: float) -> Objective:
    """Follow the multi-branch paper: Nesterov's SGD, a triangular rate and clipped gradients."""
    for projection in _projections(task.network):
        projection.initialize()
    n = task.network.n_networks  # the loss is their mean
    optimizer = torch.optim.SGD(
        task.network.parameters(), momentum=0.8, nesterov=True, weight_decay=weight_decay / n
    )
    # The paper's base rate is above its "maximum", so the cycle starts by falling.
    scheduler = torch.optim.lr_scheduler.CyclicLR(
        optimizer, learning_rate * n, 1e-4 * learning_rate * n, 500, 300, cycle_momentum=False
    )
    return Objective(task.training_loss, optimizer, scheduler, max_gradient_norm=2 / n**0.5)


def _projections(network: GraphNetwork) -> list[Projection]:
    return [module for module in network.modules() if isinstance(module, Projection)]


@dataclass(frozen=True)
class FrozenPopulation:
    """A trained ensemble, and the messages that its training nodes send."""

    network: GraphNetwork
    weights: Weights
    messages: list[np.ndarray]

    def logits(self, inputs: Sequence[np.ndarray], affinities: sparse.csr_matrix) -> np.ndarray:
        """Return the networks' mean output for each query."""
        return np.vstack([logits.mean(0) for logits, _ in self._query(inputs, affinities)])

    def attention(
        self, inputs: Sequence[np.ndarray], affinities: sparse.csr_matrix
    ) -> sparse.csr_matrix:
        """Return the networks' mean attention on each edge of ``affinities``."""
        attention = affinities.copy()
        attention.data = np.concatenate(
            [
                queries.adjacency.attention(*queries.scores)[0].mean(0)
                for _, queries in self._query(inputs, affinities)
            ]
        )
        return attention

    def _query(
        self, inputs: Sequence[np.ndarray], affinities: sparse.csr_matrix
    ) -> Iterator[tuple[Tensor, Queries]]:
        weights = {name: as_double(value) for name, value in self.weights.items()}
        for rows in gen_batches(affinities.shape[0], _QUERY_BATCH):
            part = affinities[rows]
            # Only the neighbours' messages are read. Node 0 keeps the list from being empty.
            senders = np.union1d(part.indices, [0])
            local = (part.data, np.searchsorted(senders, part.indices), part.indptr)
            part = sparse.csr_matrix(local, shape=(part.shape[0], len(senders)))
            features = [as_double(x[rows]) for x in inputs]
            heard = (as_double(message[:, senders]) for message in self.messages)
            queries = Queries(SparseAdjacency(part, features[0]), heard, len(senders))
            yield functional_call(self.network.eval(), weights, (features, queries)), queries
