"""A padded 3x3x3 convolution in half the multiplications, for large volumes on a CPU.

Winograd's F(4, 3) along the first axis gives four output slices from six 2-D
convolutions in place of twelve. Working slab by slab keeps all that in the cache.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import conv2d
from torch.nn.grad import conv2d_weight

# The three transforms, for the interpolation points 0, 1, -1, 2, -2 and infinity.
_INPUT = torch.tensor(
    [
        [4.0, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ]
)
_KERNEL = (
    torch.tensor([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
)
_OUTPUT = torch.tensor(
    [[1.0, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]
)
_BIAS_POINT = 1  # it reaches every output slice with weight 1


class WinogradConvolution(torch.autograd.Function):
    """``conv3d(x, weight, bias, padding=1)`` for float32 on the CPU."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return _convolve(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        x, weight = ctx.saved_tensors
        for_x = for_weight = for_bias = None
        if ctx.needs_input_grad[0]:
            for_x = _convolve(gradient, weight.transpose(0, 1).flip(2, 3, 4))
        if any(ctx.needs_input_grad[1:]):
            for_weight, for_bias = _parameter_gradients(x, gradient)
        return for_x, for_weight, for_bias


def _convolve(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    kernels = torch.einsum("pk,oikhw->pohwi", _KERNEL, weight).contiguous().movedim(-1, 2)
    # NumPy asks for huge pages, which spares most of a large array's page faults.
    shape = (len(x), *x.shape[2:], len(weight))
    output = torch.from_numpy(np.empty(shape, np.float32))
    for slab, planes in _slabs(x):
        products = [
            conv2d(plane, kernel, bias if point == _BIAS_POINT else None, padding=1).movedim(1, -1)
            for point, (plane, kernel) in enumerate(zip(planes, kernels, strict=True))
        ]
        for subject, target in enumerate(output[:, slab].flatten(2)):
            stacked = torch.stack([product[subject] for product in products])
            torch.mm(_OUTPUT[: len(target)], stacked.flatten(1), out=target)
    return output.movedim(-1, 1)


def _parameter_gradients(x: Tensor, gradient: Tensor) -> tuple[Tensor, Tensor]:
    kernels = x.new_zeros(6, gradient.shape[1], x.shape[1], 3, 3)
    bias = x.new_zeros(gradient.shape[1])
    for slab, planes in _slabs(x):
        part = gradient[:, :, slab]
        products = _mix(_OUTPUT[: part.shape[2]].T, part)
        bias += products[_BIAS_POINT].sum((0, 2, 3))
        for kernel, plane, product in zip(kernels, planes, products, strict=True):
            kernel += conv2d_weight(plane, kernel.shape, product, padding=1)
    return torch.einsum("pk,poihw->oikhw", _KERNEL, kernels), bias


def _slabs(x: Tensor) -> Iterator[tuple[slice, Tensor]]:
    """Yield each run of four output slices, and its six transformed input planes."""
    for start in range(0, x.shape[2], 4):
        skipped = int(start == 0)  # the padding needs no slice
        window = x[:, :, start - 1 + skipped : start + 5]
        transform = _INPUT[:, skipped : skipped + window.shape[2]]
        yield slice(start, start + 4), _mix(transform, window)


def _mix(matrix: Tensor, x: Tensor) -> Tensor:
    """Combine the slices of ``x`` into a channels-last 2-D batch for each row of ``matrix``."""
    x = x.movedim(1, -1)
    mixed = x.new_empty(len(matrix), len(x), *x.shape[2:])
    for subject, slices in enumerate(x):
        torch.mm(matrix, slices.flatten(1), out=mixed[:, subject].flatten(1))
    return mixed.movedim(-1, 2)
