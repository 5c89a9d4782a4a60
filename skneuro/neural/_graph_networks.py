"""The two population networks, as torch modules."""

from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor, nn

from ._graph_layers import (
    AttentionConv,
    ChebyshevConv,
    Dense,
    KipfConv,
    PopulationNorm,
    Projection,
)
from ._messages import Messages


class GraphNetwork(nn.Module):
    """Maps (n_nodes, n_features) inputs to (n_networks, n_nodes, n_classes) logits."""

    def __init__(self, n_networks: int) -> None:
        super().__init__()
        self.n_networks = n_networks

    def entries(self) -> list[Projection]:
        """Return the projection through which each input enters."""
        raise NotImplementedError

    def drop(self, x: Tensor, rate: float) -> Tensor:
        """Apply dropout; uniform draws are several times cheaper than torch's Bernoulli ones."""
        if not self.training or rate == 0:
            return x
        return x * torch.rand_like(x).ge_(rate).div_(1 - rate)


class KipfNetwork(GraphNetwork):
    """Graph convolutions, each with ReLU and dropout, under a linear classifier."""

    def __init__(
        self,
        n_networks: int,
        n_features: int,
        n_classes: int,
        hidden_units: Sequence[int],
        dropouts: Sequence[float],
        root_weight: bool,
    ) -> None:
        super().__init__(n_networks)
        self.dropouts = dropouts
        self.layers = nn.ModuleList(
            KipfConv(n_networks, n_in, n_out, root_weight)
            for n_in, n_out in zip([n_features, *hidden_units], hidden_units, strict=False)
        )
        self.output = Dense(n_networks, hidden_units[-1], n_classes)

    def entries(self) -> list[Projection]:
        return [cast(KipfConv, self.layers[0]).project]

    def forward(self, inputs: Sequence[Tensor], graph: Messages) -> Tensor:
        (x,) = inputs
        for layer, rate in zip(self.layers, self.dropouts, strict=True):
            x = self.drop(layer(x, graph).relu(), rate)
        return self.output(x)


class _Branch(nn.Module):
    def __init__(self, n_networks: int, n_in: int, n_units: int, n_terms: Sequence[int]) -> None:
        super().__init__()
        self.first = ChebyshevConv(n_networks, n_in, n_units, n_terms[0])
        self.second = ChebyshevConv(n_networks, n_units, n_units, n_terms[1])

    def forward(self, x: Tensor, graph: Messages) -> Tensor:
        x = self.first(x, graph).relu()
        return x + self.second(x, graph).relu()


class MultiBranchNetwork(GraphNetwork):
    """One Chebyshev branch for each input, joined by attention over the graph."""

    def __init__(
        self,
        n_networks: int,
        n_features: Sequence[int],
        n_classes: int,
        hidden_units: int,
        n_terms: Sequence[int],
        dropout: float,
        attention: bool,
    ) -> None:
        super().__init__(n_networks)
        width = hidden_units * len(n_features)
        self.dropout = dropout
        self.branches = nn.ModuleList(
            _Branch(n_networks, n_in, hidden_units, n_terms) for n_in in n_features
        )
        self.norm = PopulationNorm(n_networks, width)
        self.attention = AttentionConv(n_networks, width, width) if attention else None
        self.output = ChebyshevConv(n_networks, width, n_classes, 2)

    def entries(self) -> list[Projection]:
        return [cast(_Branch, branch).first.project for branch in self.branches]

    def forward(self, inputs: Sequence[Tensor], graph: Messages) -> Tensor:
        pairs = zip(self.branches, inputs, strict=True)
        x = torch.cat([branch(x, graph) for branch, x in pairs], -1)
        x = self.drop(self.norm(x, graph), self.dropout)
        if self.attention is not None:
            x = x + self.attention(x, graph)
        return self.output(x, graph)
