"""The autoencoders, as torch modules."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import elu, linear, softplus


def _entry(n_in: int, n_out: int) -> nn.Linear:
    layer = nn.Linear(n_in, n_out)
    # Random weights on wide input are noise that training never removes.
    layer.weight.data *= 0.1
    return layer


class StackedEncoder(nn.Module):
    """Dense levels from the input to a positive code."""

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        first, *rest = pairwise(widths)
        self.levels = nn.ModuleList([_entry(*first), *(nn.Linear(*pair) for pair in rest)])

    def forward(self, x: Tensor, start: int = 0, stop: int | None = None) -> Tensor:
        for level in self.levels[start:stop]:
            # Unlike ReLU, softplus leaves no dead code and no subject all zeros.
            x = softplus(level(x)) if level is self.levels[-1] else elu(level(x))
        return x


class StackedDecoder(nn.Module):
    """The encoder's levels in reverse, ending in a linear one."""

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.levels = nn.ModuleList(nn.Linear(narrow, wide) for wide, narrow in pairwise(widths))

    def forward(self, x: Tensor, start: int = 0, stop: int | None = None) -> Tensor:
        for level in reversed(self.levels[start:stop]):
            x = level(x) if level is self.levels[0] else elu(level(x))
        return x


class DiagNet(nn.Module):
    """A one-level autoencoder with tied weights, whose code feeds a linear classifier."""

    def __init__(self, n_features: int, n_components: int, n_classes: int) -> None:
        super().__init__()
        self.encoder = _entry(n_features, n_components)
        self.classifier = nn.Linear(n_components, n_classes)

    def encode(self, x: Tensor) -> Tensor:
        return torch.tanh(self.encoder(x))

    def decode(self, code: Tensor) -> Tensor:
        return linear(code, self.encoder.weight.T)

    def forward(self, x: Tensor) -> Tensor:
        return self.classifier(self.encode(x))
