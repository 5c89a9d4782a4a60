"""The 3-D convolutional network, as a torch module."""

from itertools import pairwise
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool3d

from ._pooling import RectifyAndPool
from ._state import Weights
from ._winograd import WinogradConvolution

# Below these sizes Winograd's transforms cost more than they save.
_WINOGRAD_MIN_CHANNELS = 16
_WINOGRAD_MIN_SLICE = 256

_MOMENTUM = 0.2


class ConvolutionBlock(nn.Module):
    """A padded 3x3x3 convolution, ReLU, batch normalisation, and max pooling that rounds up."""

    def __init__(self, n_in: int, n_out: int) -> None:
        super().__init__()
        self.convolution = nn.Conv3d(n_in, n_out, 3, padding=1)
        self.norm = nn.BatchNorm3d(n_out)
        self.n_steps = 0

    def forward(self, x: Tensor) -> Tensor:
        if self.training:
            # A small cohort takes too few steps to forget the statistics' starting values.
            self.n_steps += 1
            self.norm.momentum = max(_MOMENTUM, 1 / self.n_steps)
        return self.fused(x) if x.device.type == "cpu" else self.layered(x)

    def layered(self, x: Tensor) -> Tensor:
        """Run torch's own layers, which cuDNN serves well."""
        return max_pool3d(self.norm(self.convolution(x).relu_()), 2, ceil_mode=True)

    def fused(self, x: Tensor) -> Tensor:
        """Compute the same on a CPU, in fewer multiplications and passes over memory."""
        convolution, norm = self.convolution, self.norm
        if x.shape[1] >= _WINOGRAD_MIN_CHANNELS and x[0, 0, 0].numel() >= _WINOGRAD_MIN_SLICE:
            x = WinogradConvolution.apply(x, convolution.weight, convolution.bias)
        else:
            x = convolution(x)
        pooled, moments = RectifyAndPool.apply(x, torch.where(norm.weight < 0, -1.0, 1.0))
        mean, variance = norm.running_mean, norm.running_var
        assert mean is not None and variance is not None and norm.momentum is not None
        if self.training:
            running_mean, running_variance = mean, variance
            mean, variance = moments[0].float(), (moments[1] - moments[0] ** 2).float()
            count = x[:, 0].numel()
            running_mean.lerp_(mean.detach(), norm.momentum)
            running_variance.lerp_(variance.detach() * count / max(count - 1, 1), norm.momentum)
        gain = norm.weight * (variance + norm.eps).rsqrt()
        return torch.addcmul(norm.bias - gain * mean, pooled.movedim(1, -1), gain).movedim(-1, 1)


class VolumeNetwork(nn.Module):
    """Maps (n_subjects, x, y, z, n_channels) volumes of any size to logits."""

    def __init__(
        self,
        n_channels: int,
        n_classes: int,
        n_filters: int,
        n_blocks: int,
        dense_units: int,
        dropout: float,
    ) -> None:
        super().__init__()
        widths = [n_channels, n_filters, *(n_filters * 2**block for block in range(n_blocks))]
        self.blocks = nn.Sequential(*(ConvolutionBlock(*pair) for pair in pairwise(widths)))
        self.dense = nn.Linear(widths[-1], dense_units)
        self.dropout = nn.Dropout(dropout)
        self.output = nn.Linear(dense_units, n_classes)
        self.to(memory_format=torch.channels_last_3d)  # type: ignore[call-overload]

    @classmethod
    def shaped_like(cls, weights: Weights) -> Self:
        """Build a network, for prediction, that exported weights fit."""
        n_filters, n_channels = weights["blocks.0.convolution.weight"].shape[:2]
        n_classes, dense_units = weights["output.weight"].shape
        n_blocks = sum(name.endswith("convolution.weight") for name in weights) - 1
        return cls(n_channels, n_classes, n_filters, n_blocks, dense_units, dropout=0)

    def features(self, volumes: Tensor) -> Tensor:
        """Return the dense layer."""
        return self.dense(self.blocks(volumes.movedim(-1, 1)).mean((2, 3, 4))).relu()

    def forward(self, volumes: Tensor) -> Tensor:
        return self.output(self.dropout(self.features(volumes)))
