"""The one way in which every network of the package is trained."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from tqdm.auto import tqdm

Batch = Sequence[Tensor]
History = dict[str, np.ndarray]


@dataclass(frozen=True)
class Objective:
    """A loss, and the optimiser that takes one step on it for each batch.

    Attributes
    ----------
    loss : callable
        ``loss(batch, epoch)`` gives the batch's mean loss, or None to skip
        the step. Epochs count from 0.
    optimizer : torch.optim.Optimizer
    scheduler : torch.optim.lr_scheduler.LRScheduler, optional
        Advanced after each step.
    max_gradient_norm : float, optional
    name : str
        The loss's key in the history.
    """

    loss: Callable[[Batch, int], Tensor | None]
    optimizer: torch.optim.Optimizer
    scheduler: torch.optim.lr_scheduler.LRScheduler | None = None
    max_gradient_norm: float | None = None
    name: str = "train_loss"

    def descend(self, loss: Tensor) -> None:
        """Take one step, on this optimiser's parameters alone."""
        parameters = [
            parameter
            for group in self.optimizer.param_groups
            for parameter in group["params"]
            if parameter.requires_grad
        ]
        loss.backward(inputs=parameters)
        if self.max_gradient_norm is not None:
            nn.utils.clip_grad_norm_(parameters, self.max_gradient_norm)
        self.optimizer.step()
        self.optimizer.zero_grad()
        if self.scheduler is not None:
            self.scheduler.step()


@dataclass(frozen=True)
class Validation:
    """Held-out batches whose loss stops the training and picks the epoch kept.

    Attributes
    ----------
    loss : callable
        ``loss(batch)`` gives the batch's mean loss. It runs in eval mode.
    batches : iterable of batches
    patience : int
        Epochs without improvement after which training stops.
    """

    loss: Callable[[Batch], Tensor]
    batches: Iterable[Batch]
    patience: int


def train(
    module: nn.Module,
    objectives: Sequence[Objective],
    batches: Iterable[Batch],
    validation: Validation | None = None,
    *,
    max_epochs: int,
    device: torch.device,
    mixed_precision: bool = False,
    verbose: int = 0,
    description: str = "Training",
) -> History:
    """Train a module in place, and leave it on ``device`` in eval mode.

    Parameters
    ----------
    module : torch.nn.Module
        Everything that the losses call.
    objectives : sequence of Objective
        Each takes its step on every batch, in this order.
    batches : iterable of batches
        Iterated once an epoch. A batch is a sequence of tensors, and reaches
        the losses on ``device``. The first tensor's length weighs the batch.
    validation : Validation, optional
        Without it, training runs for ``max_epochs``.
    max_epochs : int
    device : torch.device
    mixed_precision : bool, default=False
        Compute the losses in bfloat16 on GPUs that have it.
    verbose : int, default=0
        Show a progress bar.
    description : str
        The bar's label.

    Returns
    -------
    dict of str to ndarray of shape (n_epochs,)
        Each objective's mean loss by name (NaN in an epoch that skipped it),
        and ``"valid_loss"`` if there is validation.
    """
    from ._loop import Loop  # skorch takes two seconds to import, and prediction does without

    names = [objective.name for objective in objectives]
    if validation is not None:
        names.append("valid_loss")
    with tqdm(total=max_epochs, desc=description, unit="epoch", disable=not verbose) as bar:
        net = Loop(module, objectives, validation, mixed_precision, max_epochs, device, bar)
        net.run(batches)
    module.eval()
    return {name: np.array([row.get(name, np.nan) for row in net.history]) for name in names}
