"""Where in a volume the network finds its evidence for a class."""

import itertools

import numpy as np
import torch
from torch import Tensor, nn

_VALUES_PER_BATCH = 2**23


def log_odds(network: nn.Module, volumes: Tensor, target: int) -> Tensor:
    """Return each volume's log-odds of class ``target`` against all the others."""
    logits = network(volumes)
    others = torch.cat([logits[:, :target], logits[:, target + 1 :]], dim=1)
    return logits[:, target] - others.logsumexp(dim=1)


def integrated_gradients(network: nn.Module, volume: Tensor, target: int, n_steps: int) -> Tensor:
    """Share out, by voxel and channel, how far the log-odds lie from those of a zero volume."""
    fractions = (torch.arange(n_steps, device=volume.device) + 0.5) / n_steps
    total = torch.zeros_like(volume)
    with torch.enable_grad():
        for part in fractions.split(_batch_size(volume)):
            path = (part.view(-1, 1, 1, 1, 1) * volume).requires_grad_()
            total += torch.autograd.grad(log_odds(network, path, target).sum(), path)[0].sum(0)
    return total * volume / n_steps


def occlusion(network: nn.Module, volume: Tensor, target: int, sides: np.ndarray) -> Tensor:
    """Give each box of ``sides`` voxels the fall in the log-odds when it is set to zero."""
    spans = [
        [slice(start, start + side) for start in range(0, length, side)]
        for length, side in zip(volume.shape[:3], sides, strict=True)
    ]
    boxes = [box for box in itertools.product(*spans) if volume[box].any()]
    whole = log_odds(network, volume[None], target)
    falls = volume.new_zeros(volume.shape[:3])
    size = _batch_size(volume)
    for start in range(0, len(boxes), size):
        part = boxes[start : start + size]
        hidden = volume.repeat(len(part), 1, 1, 1, 1)
        for copy, box in zip(hidden, part, strict=True):
            copy[box] = 0
        for box, fall in zip(part, whole - log_odds(network, hidden, target), strict=True):
            falls[box] = fall
    return falls


def _batch_size(volume: Tensor) -> int:
    return max(1, _VALUES_PER_BATCH // (volume[..., 0].numel() * max(volume.shape[3], 32)))
