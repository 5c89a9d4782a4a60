"""The one training loop, on skorch, behind every network of the package."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from math import isfinite
from typing import Any

import numpy as np
import torch
from skorch import NeuralNet
from skorch.callbacks import Callback, EarlyStopping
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
    names = [objective.name for objective in objectives]
    if validation is not None:
        names.append("valid_loss")
    with tqdm(total=max_epochs, desc=description, unit="epoch", disable=not verbose) as bar:
        net = _Net(module, objectives, validation, mixed_precision, max_epochs, device, bar)
        net.run(batches)
    module.eval()
    # The last step comes after the last loss, so no loss vouches for it.
    if not all(parameter.isfinite().all() for parameter in module.parameters()):
        raise _diverged("a weight", len(net.history))
    return {name: np.array([row.get(name, np.nan) for row in net.history]) for name in names}


def _diverged(what: str, epoch: int) -> ValueError:
    return ValueError(
        f"Training diverged: {what} is not finite in epoch {epoch}. "
        "Lower learning_rate, or look for extreme values in the input."
    )


class _Progress(Callback):
    def __init__(self, bar: tqdm) -> None:
        self.bar = bar

    def on_epoch_end(self, net: NeuralNet, **kwargs: Any) -> None:
        losses = {key: value for key, value in net.history[-1].items() if isinstance(value, float)}
        self.bar.set_postfix(losses, refresh=False)
        self.bar.update()


class _Net(NeuralNet):
    """skorch's loop, on ready-made batches and any number of objectives."""

    def __init__(
        self,
        module: nn.Module,
        objectives: Sequence[Objective],
        validation: Validation | None,
        mixed_precision: bool,
        max_epochs: int,
        device: torch.device,
        bar: tqdm,
    ) -> None:
        self.objectives = objectives
        self.validation = validation
        self.bfloat16 = (
            mixed_precision
            and device.type == "cuda"
            and torch.cuda.is_bf16_supported(including_emulation=False)
        )
        callbacks = [_Progress(bar)]
        self.stopper = None
        if validation is not None:
            self.stopper = EarlyStopping(patience=validation.patience, load_best=True)
            callbacks.append(self.stopper)
        super().__init__(
            module,
            criterion=nn.Identity,
            max_epochs=max_epochs,
            train_split=None,
            callbacks=callbacks,
            device=device,
            verbose=0,
        )

    def run(self, batches: Iterable[Batch]) -> None:
        # skorch's own fit would turn Ctrl-C into a half-trained model.
        self.initialize()
        self.notify("on_train_begin")
        try:
            self.fit_loop(batches)
        except KeyboardInterrupt:
            if self.stopper is None or self.stopper.misses_ < self.stopper.patience:
                raise
        self.notify("on_train_end")

    def get_default_callbacks(self) -> list[Callback]:
        return []

    def initialize_optimizer(self) -> "_Net":
        return self

    def get_split_datasets(self, X: Iterable[Batch], y: None = None) -> tuple[Any, Any]:
        return X, None if self.validation is None else self.validation.batches

    def get_iterator(self, dataset: Iterable[Batch], training: bool = False) -> Iterable[Batch]:
        return dataset

    def autocast(self) -> torch.autocast:
        return torch.autocast("cuda" if self.bfloat16 else "cpu", torch.bfloat16, self.bfloat16)

    def train_step(self, batch: Batch) -> dict[str, Tensor]:
        losses = {}
        for objective in self.objectives:
            with self.autocast():
                loss = objective.loss(batch, len(self.history) - 1)
            if loss is not None:
                objective.descend(loss)
                losses[objective.name] = loss.detach()
        return losses

    def validation_step(self, batch: Batch) -> dict[str, Tensor]:
        assert self.validation is not None
        with torch.no_grad(), self.autocast():
            return {"valid_loss": self.validation.loss(batch)}

    def run_single_epoch(
        self,
        iterator: Iterable[Batch] | None,
        training: bool,
        prefix: str,
        step_fn: Callable[[Batch], dict[str, Tensor]],
    ) -> None:
        if iterator is None:
            return
        self.module_.train(training)
        # Losses stay on the device until the epoch ends, so a GPU is never waited for.
        records: dict[str, list[tuple[Tensor, int]]] = {}
        for batch in iterator:
            batch = [tensor.to(self.device, non_blocking=tensor.is_pinned()) for tensor in batch]
            for name, loss in step_fn(batch).items():
                records.setdefault(name, []).append((loss, len(batch[0])))
        for name, record in records.items():
            losses, sizes = zip(*record, strict=True)
            mean = float(np.average(torch.stack(losses).tolist(), weights=sizes))
            if not isfinite(mean):
                raise _diverged(name, len(self.history))
            self.history.record(name, mean)
