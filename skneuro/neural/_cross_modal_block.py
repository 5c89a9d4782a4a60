"""The cross-modal graph block: match two modalities' nodes, then pass messages between them."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_LARGEST_SCORE = 1e30  # differences of two such scores are still finite in float32


def sinkhorn(scores: Tensor, n_iter: int) -> Tensor:
    """Scale each square matrix ``exp(scores)`` so that its rows and columns sum to 1.

    Sinkhorn's iteration runs in the log domain. It converges slowly on peaked
    scores, so what remains is closed by the rounding step of Altschuler, Weed
    and Rigollet (2017), and the sums hold for any input and any ``n_iter``.
    """
    log_plan = scores.clamp(-_LARGEST_SCORE, _LARGEST_SCORE)
    for _ in range(n_iter):
        log_plan = log_plan.log_softmax(-1).log_softmax(-2)
    plan = log_plan.exp()
    plan = plan * plan.sum(-1, keepdim=True).clamp(min=1).reciprocal()
    row_gaps = F.relu(1 - plan.sum(-1, keepdim=True))
    column_gaps = F.relu(1 - plan.sum(-2, keepdim=True))
    shares = column_gaps / column_gaps.sum(-1, keepdim=True).clamp(min=1e-6)
    return plan.addcmul(row_gaps, shares)


class CrossModalBlock(nn.Module):
    """Mutual propagation between two sets of nodes, each of shape (graphs, nodes, width).

    Each stream starts as ``[h, Phi' h]``, and each layer replaces it by
    ``sigma(Phi' h_other W)``. Graphs never mix.
    """

    def __init__(self, width: int, n_layers: int, sinkhorn_iter: int) -> None:
        super().__init__()
        self.sinkhorn_iter = sinkhorn_iter
        inputs = [2 * width] + [width] * (n_layers - 1)
        self.into_first = nn.ModuleList(nn.Linear(size, width) for size in inputs)
        self.into_second = nn.ModuleList(nn.Linear(size, width) for size in inputs)

    def correspondence(self, first: Tensor, second: Tensor) -> Tensor:
        """Return Phi, the doubly stochastic form of ``(h1 h2' + h2 h1') / 2``."""
        # As in attention, 1 / sqrt(width) keeps wide encodings from saturating the match.
        half = (first / (2 * first.shape[-1] ** 0.5)) @ second.mT
        return sinkhorn(half + half.mT, self.sinkhorn_iter)

    def forward(self, first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
        mixing = self.correspondence(first, second).mT
        both = torch.cat([first, second], -1)
        mixed_first, mixed_second = (mixing @ both).chunk(2, -1)
        first, second = torch.cat([first, mixed_first], -1), torch.cat([second, mixed_second], -1)
        for into_first, into_second in zip(self.into_first, self.into_second, strict=True):
            both = torch.cat([into_first(second), into_second(first)], -1)
            first, second = F.leaky_relu(mixing @ both).chunk(2, -1)
        return first, second
