"""skorch's loop, on ready-made batches and any number of objectives."""

from collections.abc import Callable, Iterable, Sequence
from math import isfinite
from typing import Any, Self

import numpy as np
import torch
from skorch import NeuralNet
from skorch.callbacks import Callback, EarlyStopping
from torch import Tensor, nn
from tqdm.auto import tqdm

from ._training import Batch, Objective, Validation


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


class Loop(NeuralNet):
    """One run of training. ``history`` holds its losses."""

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
        """Train until the last epoch, or until early stopping."""
        # skorch's own fit would turn Ctrl-C into a half-trained model.
        self.initialize()
        self.notify("on_train_begin")
        try:
            self.fit_loop(batches)
        except KeyboardInterrupt:
            if self.stopper is None or self.stopper.misses_ < self.stopper.patience:
                raise
        self.notify("on_train_end")
        # The last step comes after the last loss, so no loss vouches for it.
        if not all(parameter.isfinite().all() for parameter in self.module_.parameters()):
            raise _diverged("a weight", len(self.history))

    def get_default_callbacks(self) -> list[Callback]:
        return []

    def initialize_optimizer(self) -> Self:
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
