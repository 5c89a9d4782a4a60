"""The generator and the discriminator, on standardised (batch, channels, rows, columns) slices."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ._cross_modal_block import CrossModalBlock

WINDOW = 4  # input voxels along a side of one cross-modal graph
_DETAIL_GAIN = 3.0  # brings fine detail to about the spread of the intensities
_FINE_WIDTH = 8
_FINE_HINTS = 4


def bicubic(low: Tensor, scale: int) -> Tensor:
    """Interpolate onto the grid that splits each voxel into ``scale`` x ``scale``."""
    return F.interpolate(low, scale_factor=scale, mode="bicubic")


def with_block_means(image: Tensor, means: Tensor | float, scale: int) -> Tensor:
    """Return the nearest image whose ``scale`` x ``scale`` blocks have the given means."""
    return image + F.interpolate(means - F.avg_pool2d(image, scale), scale_factor=scale)


class Generator(nn.Module):
    """Bicubic interpolation plus learned detail, whose block means are exactly the input.

    Most of the work is done on the input's grid, where a guide's blocks are
    channels and a convolution costs ``scale ** 2`` times less.
    """

    def __init__(self, scale: int, n_guides: int, n_filters: int, n_blocks: int) -> None:
        super().__init__()
        self.scale = scale
        # The reach in input voxels: a window, the blocks, and the layers around them.
        self.halo = WINDOW + n_blocks + 4
        self.encoder = _conv(1, n_filters)
        self.guidance = _Guidance(scale, 2 * n_guides, n_filters) if n_guides else None
        self.blocks = nn.Sequential(*(_GatedBlock(n_filters) for _ in range(n_blocks)))
        self.detail = _conv(n_filters, scale**2)
        self.hints = _conv(n_filters, _FINE_HINTS * scale**2, size=1)
        self.refiner = nn.Sequential(
            _conv(1 + _FINE_HINTS + 2 * n_guides, _FINE_WIDTH),
            nn.ReLU(inplace=True),
            _conv(_FINE_WIDTH, _FINE_WIDTH),
            nn.ReLU(inplace=True),
            _conv(_FINE_WIDTH, 1),
        )
        nn.init.zeros_(self.detail.weight)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, low: Tensor, guides: Tensor) -> Tensor:
        """Sharpen ``low``, whose sides are multiples of ``WINDOW``."""
        features = F.relu(_channels_last(self.encoder(low)))
        if self.guidance is not None:
            # Masked-out voxels get a channel, since they look like dark fluid.
            guides = torch.cat([guides, (guides == 0).to(guides.dtype)], 1)
            features = self.guidance(features, guides)
        features = self.blocks(features)
        draft = bicubic(low, self.scale) + F.pixel_shuffle(self.detail(features), self.scale)
        hints = F.pixel_shuffle(self.hints(features), self.scale)
        sharp = draft + self.refiner(_side_by_side(hints, draft, guides))
        return with_block_means(sharp, low, self.scale)


class Discriminator(nn.Module):
    """Score each patch of an image as real or generated, given the interpolated input."""

    def __init__(self, width: int = 16) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            [
                nn.Conv2d(2, width, 4, stride=2, padding=1),
                nn.Conv2d(width, 2 * width, 4, stride=2, padding=1),
                _conv(2 * width, 2 * width),
            ]
        )
        self.verdict = _conv(2 * width, 1, size=1)

    def forward(self, image: Tensor, smooth: Tensor) -> tuple[Tensor, list[Tensor]]:
        """Return the logits, and each layer's features for the perceptual loss."""
        hidden = _side_by_side(_DETAIL_GAIN * (image - smooth), smooth)
        features = []
        for layer in self.layers:
            hidden = F.leaky_relu(layer(hidden), 0.2)
            features.append(hidden)
        return self.verdict(hidden), features


class _Guidance(nn.Module):
    """Encode the guides, and mix them in through one cross-modal graph for each window."""

    def __init__(self, scale: int, n_channels: int, width: int) -> None:
        super().__init__()
        self.scale = scale
        self.encoder = _conv(n_channels * (1 + scale**2), width)
        self.block = CrossModalBlock(width, n_layers=1, sinkhorn_iter=3)
        self.merge = nn.Linear(4 * width, width)

    def forward(self, features: Tensor, guides: Tensor) -> Tensor:
        detail = F.pixel_unshuffle(with_block_means(guides, 0, self.scale), self.scale)
        blocks = _side_by_side(F.avg_pool2d(guides, self.scale), _DETAIL_GAIN * detail)
        own, other = _to_windows(features), _to_windows(F.relu(self.encoder(blocks)))
        merged = self.merge(torch.cat([own, other, *self.block(own, other)], -1))
        return _from_windows(merged, features.shape)


class _GatedBlock(nn.Module):
    """A residual block whose product lets one modality switch the other's detail on or off."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.value = _conv(width, width)
        self.gate = _conv(width, width)
        self.out = _conv(width, width, size=1)

    def forward(self, features: Tensor) -> Tensor:
        gate = 2 * (2 * self.gate(features)).sigmoid() - 1  # tanh, in a third of its time
        return features + self.out(self.value(features) * gate)


def _conv(n_in: int, n_out: int, size: int = 3) -> nn.Conv2d:
    return nn.Conv2d(n_in, n_out, size, padding=size // 2)


def _channels_last(images: Tensor) -> Tensor:
    return images.contiguous(memory_format=torch.channels_last)


def _side_by_side(*images: Tensor) -> Tensor:
    """Concatenate channels straight into the layout that convolutions are fastest on."""
    return torch.cat([image.permute(0, 2, 3, 1) for image in images], -1).permute(0, 3, 1, 2)


def _to_windows(features: Tensor) -> Tensor:
    """Turn (batch, width, rows, columns) into (windows, nodes, width)."""
    _, width, _, columns = features.shape
    tiled = features.permute(0, 2, 3, 1).reshape(-1, WINDOW, columns // WINDOW, WINDOW, width)
    return tiled.transpose(1, 2).reshape(-1, WINDOW**2, width)


def _from_windows(nodes: Tensor, shape: torch.Size) -> Tensor:
    batch, width, rows, columns = shape
    tiled = nodes.reshape(-1, columns // WINDOW, WINDOW, WINDOW, width).transpose(1, 2)
    return tiled.reshape(batch, rows, columns, width).permute(0, 3, 1, 2)
