"""Train on wide features at the cost of narrow ones.

The gradient of a first layer's weights is a combination of the subjects' rows. With
more features than subjects, training can therefore run on the subjects' coordinates
in their own span, provided that the optimiser does not care about the basis.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
from scipy.linalg import cholesky, solve_triangular
from torch import Tensor

# Relative to each subject's squared length, and well above float32's rounding in it.
_RIDGE = 1e-3


class Span:
    """Coordinates for the rows of ``X``, at most one for each subject.

    Attributes
    ----------
    coordinates : Tensor of shape (n_subjects, min(n_subjects, n_features))
        Their inner products are those of ``X``, scaled to keep its mean square.
    """

    def __init__(self, X: np.ndarray, reduce: bool = True) -> None:
        self.X, self.factor = X, None
        n_subjects, n_features = X.shape
        if reduce and n_features > n_subjects:
            self.gain = (n_subjects / n_features) ** 0.5
            gram = (X @ X.T).astype(np.float64)
            np.fill_diagonal(gram, gram.diagonal() * (1 + _RIDGE) + _RIDGE)
            self.factor = cholesky(gram, lower=True, overwrite_a=True).astype(np.float32)
            X = self.gain * self.factor
        self.coordinates = torch.from_numpy(np.ascontiguousarray(X))

    def lift(self, weight: np.ndarray) -> np.ndarray:
        """Turn weights on the coordinates, along the last axis, into weights on the features."""
        if self.factor is None:
            return weight
        rows = self.gain * weight.reshape(-1, weight.shape[-1])
        dual = solve_triangular(self.factor, rows.T, lower=True, trans="T")
        return (dual.T @ self.X).reshape(*weight.shape[:-1], -1)


class IsotropicAdam(torch.optim.Optimizer):
    """Adam with one second moment for a whole tensor, so rotating the input changes nothing.

    Plain Adam takes an equal step along every axis, which magnifies the axes of noise.
    A parameter group may set ``axis``, along which its tensors hold independent
    networks, and ``pace``, a factor or tensor of factors on the step.
    """

    betas = 0.9, 0.999

    def __init__(self, params: Iterable[Any], lr: float, weight_decay: float) -> None:
        defaults = {"lr": lr, "weight_decay": weight_decay, "axis": None, "pace": 1.0}
        super().__init__(params, defaults)

    @torch.no_grad()
    def step(self, closure: Callable[[], float] | None = None) -> None:  # type: ignore[override]
        """Take one step."""
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is not None:
                    self._update(parameter, parameter.grad, group)

    def _update(self, parameter: Tensor, gradient: Tensor, group: dict[str, Any]) -> None:
        if group["weight_decay"]:
            gradient.add_(parameter, alpha=group["weight_decay"])
        shared = [axis for axis in range(gradient.ndim) if axis != group["axis"]]
        power = gradient.square().mean(shared, keepdim=True)
        state = self.state[parameter]
        if not state:
            state.update(step=0, mean=torch.zeros_like(gradient), power=torch.zeros_like(power))
        state["step"] += 1
        first, second = (1 - beta ** state["step"] for beta in self.betas)
        state["mean"].lerp_(gradient, 1 - self.betas[0])
        state["power"].lerp_(power, 1 - self.betas[1])
        size = group["pace"] / ((state["power"] / second).sqrt() + 1e-8)
        parameter.addcmul_(state["mean"], size, value=-group["lr"] / first)
