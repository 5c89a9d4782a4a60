"""Train the CNN, with two guards against a small cohort: mixup and averaged weights."""

import copy
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from skneuro._base.splits import own_random_state

from ._batches import Batches
from ._cnn_network import VolumeNetwork
from ._state import Weights, export_weights, seeded
from ._stopping import stopping_split
from ._training import Batch, History, Objective, Validation, train
from ._volume_store import VolumeSource

if TYPE_CHECKING:
    from ._cnn import BrainSummaryCNN

_AVERAGED_STEPS = 30


def train_network(
    volumes: VolumeSource,
    codes: np.ndarray,
    groups: np.ndarray | None,
    class_weight: np.ndarray,
    *,
    settings: "BrainSummaryCNN",
) -> tuple[History, Weights]:
    """Build a network and train it. Return its losses, and the weights that are kept."""
    random_state = own_random_state(settings.random_state)
    split = stopping_split(settings, codes, groups, random_state)
    targets = torch.tensor(np.diag(class_weight)[codes] / class_weight[codes].mean()).float()

    def batches(rows: np.ndarray, shuffle: bool) -> Batches:
        return volumes.batches(targets, rows, settings.batch_size, shuffle)

    with seeded(random_state, volumes.device):
        sizes = settings.n_filters, settings.n_blocks, settings.dense_units, settings.dropout
        network = VolumeNetwork(volumes.n_channels, len(class_weight), *sizes)
        task = VolumeTask(network, settings.mixup, settings.average_weights).to(volumes.device)
        history = train(
            task,
            [task.objective(settings.learning_rate, settings.weight_decay)],
            batches(split[0] if split else np.arange(len(codes)), shuffle=True),
            split and Validation(task.held_out_loss, batches(split[1], False), settings.patience),
            max_epochs=settings.max_epochs,
            device=volumes.device,
            mixed_precision=True,
            verbose=settings.verbose,
            description=type(settings).__name__,
        )
    return history, export_weights(task.kept)


class VolumeTask(nn.Module):
    """A network in training, and the one that is ``kept``: itself, or its moving average.

    A batch is volumes, and targets that hold each subject's weight in its class's column.
    """

    def __init__(self, network: nn.Module, mixup: float, average_weights: bool) -> None:
        super().__init__()
        self.network = network
        self.kept = copy.deepcopy(network) if average_weights else network
        self.mixup = mixup
        self.n_steps = 0

    def objective(self, learning_rate: float, weight_decay: float) -> Objective:
        """Return the training loss with its optimiser."""
        optimizer = torch.optim.AdamW(
            self.network.parameters(), learning_rate, weight_decay=weight_decay, fused=True
        )
        if self.kept is not self.network:
            optimizer.register_step_post_hook(self._average)
        return Objective(self._training_loss, optimizer)

    def held_out_loss(self, batch: Batch) -> Tensor:
        """Return the kept network's loss on subjects as they are."""
        return cross_entropy(self.kept(batch[0]), batch[1])

    def _training_loss(self, batch: Batch, epoch: int) -> Tensor:
        volumes, targets = batch
        if self.mixup:
            # In place and by subject, since a batch is hundreds of megabytes.
            for row, share in enumerate((self.mixup * torch.rand(len(volumes) - 1)).tolist()):
                volumes[row].lerp_(volumes[row + 1], share)
                targets[row].lerp_(targets[row + 1], share)
        return cross_entropy(self.network(volumes), targets)

    def _average(self, *_: Any) -> None:
        self.n_steps += 1
        # Early on the window is a third of the steps, to forget the random start.
        window = min(_AVERAGED_STEPS, max(self.n_steps / 3, 1))
        kept, latest = (
            [value for value in module.state_dict().values() if value.is_floating_point()]
            for module in (self.kept, self.network)
        )
        torch._foreach_lerp_(kept, latest, 1 / window)
