"""Graph layers that equal torch-geometric's, reordered for speed and for new subjects.

Each layer holds ``n_networks`` independent copies along its first axis, so an
ensemble trains in one pass. An input without that axis is shared by the copies.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ._messages import Messages, Population


class Projection(nn.Module):
    """``n_terms`` linear maps of one input, for each network.

    ``neighborly`` marks the terms that only add what neighbours say to a
    node's own path. The weights are undefined until ``initialize``.
    """

    def __init__(self, n_networks: int, n_in: int, n_out: int, neighborly: Sequence[bool]) -> None:
        super().__init__()
        self.neighborly = list(neighborly)
        self.weight = nn.Parameter(torch.empty(len(neighborly), n_networks, n_out, n_in))

    def initialize(self, gain: float = 1, neighbor_gain: float = 1) -> None:
        """Draw Glorot's weights, counting all terms' inputs in the fan."""
        n_terms, _, n_out, n_in = self.weight.shape
        bound = gain * (6 / (n_terms * n_in + n_out)) ** 0.5
        with torch.no_grad():
            self.weight.uniform_(-bound, bound).mul_(self.by_term(neighbor_gain))

    def by_term(self, neighbor_factor: float) -> Tensor:
        """Return 1 for a node's own terms and the factor for the others, shaped to broadcast."""
        factors = [neighbor_factor if neighborly else 1 for neighborly in self.neighborly]
        return self.weight.new_tensor(factors).view(-1, 1, 1, 1)

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        """Return one (n_networks, n_nodes, n_out) tensor for each term."""
        if x.ndim == 3:
            return tuple(x @ weight.mT for weight in self.weight)
        # One wide product reads a shared input once.
        terms = (x @ self.weight.flatten(0, 2).T).unflatten(1, self.weight.shape[:3])
        return terms.permute(1, 2, 0, 3).contiguous().unbind()


class _Layer(nn.Module):
    def __init__(
        self, n_networks: int, n_in: int, n_out: int, neighborly: Sequence[bool] = (False,)
    ) -> None:
        super().__init__()
        self.project = Projection(n_networks, n_in, n_out, neighborly)
        self.bias = nn.Parameter(torch.zeros(n_networks, 1, n_out))


class Dense(_Layer):
    """A linear layer."""

    def forward(self, x: Tensor) -> Tensor:
        return self.project(x)[0] + self.bias


class KipfConv(_Layer):
    """``GCNConv``, plus a linear map of the node's own state if ``root_weight``."""

    def __init__(self, n_networks: int, n_in: int, n_out: int, root_weight: bool) -> None:
        super().__init__(n_networks, n_in, n_out, [False, True] if root_weight else [False])

    def forward(self, x: Tensor, graph: Messages) -> Tensor:
        *own, shared = self.project(x)
        return sum(own, graph.propagate(shared, self_loops=True) + self.bias)


class ChebyshevConv(_Layer):
    """``ChebConv`` with ``n_terms`` terms: sum_k T_k(L) X W_k, where L = -D^-1/2 A D^-1/2."""

    def __init__(self, n_networks: int, n_in: int, n_out: int, n_terms: int) -> None:
        super().__init__(n_networks, n_in, n_out, [k > 0 for k in range(n_terms)])

    def forward(self, x: Tensor, graph: Messages) -> Tensor:
        # Clenshaw's recurrence sums the series from the projected terms, so only
        # n_out columns ever cross the graph.
        *terms, current = self.project(x)
        previous = None
        for k, term in reversed(list(enumerate(terms))):
            term = term.sub(graph.propagate(current, self_loops=False), alpha=2 if k else 1)
            previous, current = current, term if previous is None else term - previous
        return current + self.bias


class AttentionConv(_Layer):
    """``GATConv`` with one head. It reads which edges exist, not their weights."""

    def __init__(self, n_networks: int, n_in: int, n_out: int) -> None:
        super().__init__(n_networks, n_in, n_out, [True])
        self.score = Projection(n_networks, n_out, 2, [False])

    def forward(self, x: Tensor, graph: Messages) -> Tensor:
        (x,) = self.project(x)
        source, target = self.score(x)[0].split(1, -1)
        return graph.attend(source, target, x) + self.bias


class PopulationNorm(nn.Module):
    """Batch normalisation by the statistics of the nodes that a network trains on.

    The batch is the whole population, so the last step's statistics are kept
    as they are, with no running average to lag behind the weights.
    """

    mean: Tensor
    variance: Tensor

    def __init__(self, n_networks: int, n_units: int) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.ones(n_networks, 1, n_units))
        self.bias = nn.Parameter(torch.zeros(n_networks, 1, n_units))
        self.register_buffer("mean", torch.zeros(n_networks, 1, n_units))
        self.register_buffer("variance", torch.ones(n_networks, 1, n_units))

    def forward(self, x: Tensor, graph: Messages) -> Tensor:
        if self.training and isinstance(graph, Population):
            average = (graph.present / graph.present.sum(1, keepdim=True)).mT
            mean = average @ x
            centred = x - mean
            variance = average @ centred.square()
            self.mean, self.variance = mean.detach(), variance.detach()
        else:
            centred, variance = x - self.mean, self.variance
        return self.bias.addcmul(centred, self.gain * (variance + 1e-5).rsqrt())
