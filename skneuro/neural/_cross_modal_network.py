"""The network that classifies two connectomes through the cross-modal block."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ._cross_modal_block import CrossModalBlock

_SINKHORN_ITER = 3
# Random weights on thousands of edges are noise that a small cohort never trains away.
_INITIAL_GAIN = 0.1


def edges_by_region(n_edges: int, n_regions: int) -> np.ndarray:
    """Return the columns of each region's edges, in the layout of ``Connectome``."""
    if n_edges == n_regions * (n_regions - 1) or n_regions == 1:
        return np.arange(n_edges).reshape(n_regions, -1)
    columns = np.zeros((n_regions, n_regions), int)
    columns[np.triu_indices(n_regions, 1)] = np.arange(n_edges)
    return (columns + columns.T)[~np.eye(n_regions, dtype=bool)].reshape(n_regions, -1)


class CrossModalNetwork(nn.Module):
    """Encode each view's regions, propagate between the views, and read out three predictions."""

    def __init__(
        self,
        n_edges: list[int],
        n_regions: int,
        n_classes: int,
        node_units: int,
        hidden_units: int,
        n_layers: int,
        dropout: float,
    ) -> None:
        super().__init__()
        self.encoders = nn.ModuleList(_RegionEncoder(n, n_regions, node_units) for n in n_edges)
        self.block = CrossModalBlock(node_units, n_layers, _SINKHORN_ITER)
        size = n_regions * node_units
        self.joint, self.first, self.second = (
            _readout(n_inputs, hidden_units, n_classes, dropout)
            for n_inputs in (4 * size, size, size)
        )

    def encode(self, *views: Tensor) -> list[Tensor]:
        """Return each view's nodes, of shape (subjects, regions, node_units)."""
        return [encoder(view) for encoder, view in zip(self.encoders, views, strict=True)]

    def correspondence(self, *views: Tensor) -> Tensor:
        """Return each subject's Phi."""
        return self.block.correspondence(*map(_unit_spread, self.encode(*views)))

    def forward(self, *views: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the log-probabilities of the joint readout, and of each view's own."""
        first, second = self.encode(*views)
        streams = self.block(_unit_spread(first), _unit_spread(second))
        # Phi averages over regions, so their own encodings also go to the readout.
        joint = torch.cat([first, second, *(_INITIAL_GAIN * stream for stream in streams)], -1)
        return self.joint(joint), self.first(first), self.second(second)


def cross_distillation(joint: Tensor, first: Tensor, second: Tensor) -> Tensor:
    """Return KL(m || f) + KL(m || s) + KL(s || f) for each subject, from log-probabilities."""
    pairs = (joint, first), (joint, second), (second, first)
    divergences = [F.kl_div(q, p, reduction="none", log_target=True) for p, q in pairs]
    return torch.stack(divergences).sum((0, 2))


class _RegionEncoder(nn.Module):
    """Map each region's edges to a node, with weights of its own: regions are not alike."""

    columns: Tensor

    def __init__(self, n_edges: int, n_regions: int, units: int) -> None:
        super().__init__()
        columns = torch.from_numpy(edges_by_region(n_edges, n_regions))
        self.register_buffer("columns", columns, persistent=False)
        spread = _INITIAL_GAIN / columns.shape[1] ** 0.5
        self.weight = nn.Parameter(spread * torch.randn(*columns.shape, units))

    def forward(self, edges: Tensor) -> Tensor:
        # With subjects last, the gather copies whole rows.
        by_region = edges.T.contiguous()[self.columns]
        return (self.weight.mT @ by_region).permute(2, 0, 1).contiguous()


def _unit_spread(nodes: Tensor) -> Tensor:
    """Rescale each subject's nodes: faint ones would all match equally well."""
    return F.rms_norm(nodes, nodes.shape[1:], eps=1e-6)


def _readout(n_inputs: int, units: int, n_classes: int, dropout: float) -> nn.Sequential:
    return nn.Sequential(
        nn.Flatten(),
        nn.Linear(n_inputs, units),
        nn.LeakyReLU(),
        nn.Dropout(dropout),
        nn.Linear(units, units),
        nn.LeakyReLU(),
        nn.Dropout(dropout),
        nn.Linear(units, n_classes),
        nn.LogSoftmax(-1),
    )
