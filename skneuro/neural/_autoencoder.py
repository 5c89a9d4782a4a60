"""What the two autoencoders share."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from sklearn.utils import gen_batches
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn
from torch.func import functional_call

from skneuro._base.estimator import Estimator
from skneuro._base.limits import check_limit
from skneuro._base.scaling import SCALINGS, apply_scaling, fit_scaling
from skneuro._base.sklearn_private import StrOptions
from skneuro._base.splits import Split
from skneuro._base.validation import AllowsNanMixin, validate_numbers

from ._batches import Batches
from ._parameters import COUNT, TRAINING_CONSTRAINTS
from ._span import IsotropicAdam, Span
from ._state import as_double, resolve_device, seeded
from ._training import Batch, History, Objective, Validation, train

MAX_VALUES = 2**31  # subjects x features
MAX_WEIGHTS = 2**28  # in the encoder
_MIN_STEPS_PER_EPOCH = 8


class Autoencoder(AllowsNanMixin, Estimator):
    """Scaling, the held-out split and minibatch training."""

    scaling: str
    learning_rate: float
    weight_decay: float
    batch_size: int
    early_stopping: bool
    validation_fraction: float
    patience: int
    device: str
    verbose: int
    weights_: dict[str, np.ndarray]

    __metadata_request__fit = {"groups": True}
    _parameter_constraints: dict[str, Any] = TRAINING_CONSTRAINTS | {
        "scaling": [StrOptions(SCALINGS)],
        "batch_size": [COUNT],
    }

    def _fit_span(self, X: np.ndarray, units: Sequence[int]) -> Span:
        check_limit(X.size, MAX_VALUES, "values in X", "Select features first.")
        n_weights = sum(n_in * n_out for n_in, n_out in pairwise([X.shape[1], *units]))
        check_limit(n_weights, MAX_WEIGHTS, "weights", "Use fewer features or units.")
        self.scaling_ = fit_scaling(X, self.scaling)
        return Span(apply_scaling(X, self.scaling_, np.float32))

    def _train(
        self,
        module: nn.Module,
        data: Batch,
        split: Split | None,
        max_epochs: int,
        loss: Callable[[Batch], Tensor],
        validation_loss: Callable[[Batch], Tensor] | None = None,
    ) -> History:
        def load(rows: np.ndarray) -> Batch:
            return [tensor[rows] for tensor in data]

        rows, validation = np.arange(len(data[0])), None
        if split is not None:
            rows = split[0]
            held_out = Batches(load, split[1], 1024)
            validation = Validation(validation_loss or loss, held_out, self.patience)
        # A small cohort in one batch would get too few steps to learn anything.
        batch_size = min(self.batch_size, max(len(rows) // _MIN_STEPS_PER_EPOCH, 8))
        optimizer = IsotropicAdam(module.parameters(), self.learning_rate, self.weight_decay)
        return train(
            module,
            [Objective(lambda batch, epoch: loss(batch), optimizer)],
            Batches(load, rows, batch_size, shuffle=True),
            validation,
            max_epochs=max_epochs,
            device=resolve_device(self.device),
            verbose=self.verbose,
            description=type(self).__name__,
        )

    def _apply(self, build: Callable[[int], nn.Module], X: Any) -> np.ndarray:
        """Run the fitted weights in a module, which ``build`` makes for a number of inputs."""
        check_is_fitted(self, "weights_")
        X = validate_numbers(self, X, reset=False)
        with seeded(0):
            module = build(1)  # its own weights go unused, and wide ones are slow to draw
        weights = {name: as_double(values) for name, values in self.weights_.items()}
        blocks = (apply_scaling(X[rows], self.scaling_) for rows in gen_batches(len(X), 1024))
        return np.vstack([functional_call(module, weights, torch.from_numpy(x)) for x in blocks])
