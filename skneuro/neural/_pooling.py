"""ReLU, batch normalisation and max pooling in one pass over a convolution's output.

Batch normalisation is monotonic within a channel, so pooling can come first: all
that the full-size activations must supply is their mean and variance. On a CPU,
torch's three layers spend as long moving those activations as it takes to convolve.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from skneuro._base.compiled import kernel
from skneuro._base.threads import in_threads

_MIN_VALUES_FOR_THREADS = 2**21


class RectifyAndPool(torch.autograd.Function):
    """Give ReLU(x) pooled by 2, and the mean of ReLU(x) and of its square in each channel.

    A channel whose ``sign`` is -1 keeps the least value of each window. ``x`` is
    a float32 batch on the CPU, which the backward pass overwrites with its gradient.
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor, sign: Tensor) -> tuple[Tensor, Tensor]:
        values = _channels_last(x)
        n_subjects, *grid, n_channels = values.shape
        shape = (n_subjects, *((side + 1) // 2 for side in grid), n_channels)
        pooled, ctx.corners = np.empty(shape, values.dtype), np.empty(shape, np.uint8)
        sums = np.zeros((n_subjects, 2, n_channels))
        signs = np.tile(sign.numpy(), (n_subjects, 1))
        _each_subject(_pool, values, signs, pooled, ctx.corners, sums)
        ctx.save_for_backward(x)
        moments = sums.sum(axis=0) * n_channels / values.size
        return torch.from_numpy(pooled).movedim(-1, 1), torch.from_numpy(moments)

    @staticmethod
    def backward(ctx: Any, pooled_gradient: Tensor, moments_gradient: Tensor) -> Any:
        (x,) = ctx.saved_tensors
        values = _channels_last(x)
        slopes = moments_gradient.numpy() * [[1], [2]] * values.shape[-1] / values.size
        slopes = np.tile(slopes.astype(values.dtype), (len(values), 1, 1))
        _each_subject(_unpool, values, slopes, _channels_last(pooled_gradient), ctx.corners)
        torch.autograd.graph.increment_version(x)  # a second backward pass is now an error
        return torch.from_numpy(values).movedim(-1, 1), None


def _channels_last(x: Tensor) -> np.ndarray:
    return x.detach().movedim(1, -1).contiguous().numpy()


def _each_subject(function: Callable[..., None], *arrays: np.ndarray) -> None:
    is_large = arrays[0].size >= _MIN_VALUES_FOR_THREADS
    n_threads = min(torch.get_num_threads(), len(arrays[0])) if is_large else 1
    in_threads(lambda subject: function(*subject), zip(*arrays, strict=True), n_threads)


@kernel()
def _pool(
    x: np.ndarray, sign: np.ndarray, pooled: np.ndarray, corners: np.ndarray, sums: np.ndarray
) -> None:
    depth, height, width, n_channels = x.shape
    zero = x.dtype.type(0)
    best = np.empty(n_channels, x.dtype)
    best_corner = np.empty(n_channels, np.int32)
    for i, j, k in np.ndindex(pooled.shape[:3]):
        best[:] = -np.inf
        for corner in range(8):
            a, b, c = 2 * i + (corner >> 2), 2 * j + (corner >> 1 & 1), 2 * k + (corner & 1)
            if a < depth and b < height and c < width:
                for channel in range(n_channels):
                    value = zero if x[a, b, c, channel] < zero else x[a, b, c, channel]
                    sums[0, channel] += value
                    sums[1, channel] += np.float64(value) * value
                    value *= sign[channel]
                    wins = value > best[channel]
                    best_corner[channel] = corner if wins else best_corner[channel]
                    best[channel] = value if wins else best[channel]
        for channel in range(n_channels):
            pooled[i, j, k, channel] = best[channel] * sign[channel]
            corners[i, j, k, channel] = best_corner[channel]


@kernel()
def _unpool(x: np.ndarray, slopes: np.ndarray, gradient: np.ndarray, corners: np.ndarray) -> None:
    zero = x.dtype.type(0)
    for a, b, c in np.ndindex(x.shape[:3]):
        i, j, k = a >> 1, b >> 1, c >> 1
        corner = np.uint8((a & 1) << 2 | (b & 1) << 1 | c & 1)
        for channel in range(x.shape[3]):
            value, passed = x[a, b, c, channel], gradient[i, j, k, channel]
            total = slopes[0, channel] + slopes[1, channel] * value
            total += passed if corners[i, j, k, channel] == corner else zero
            x[a, b, c, channel] = total if value > zero else zero
