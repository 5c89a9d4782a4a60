"""An autoencoder that also classifies."""

from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor
from torch.nn.functional import cross_entropy, mse_loss

from skneuro._base.sklearn_private import Interval, fit_context
from skneuro._base.splits import own_random_state
from skneuro._base.validation import validate_numbers

from ._autoencoder import Autoencoder
from ._autoencoder_networks import DiagNet
from ._classifier import NetworkClassifierMixin
from ._parameters import CLASSIFIER_CONSTRAINTS, COUNT
from ._state import export_weights, resolve_device, seeded
from ._stopping import stopping_split
from ._training import Batch


class AutoencoderClassifier(NetworkClassifierMixin, Autoencoder):
    """An autoencoder trained jointly with a one-layer classifier on its code (ASD-DiagNet).

    The loss is the cross-entropy plus the squared error of restoring the input
    through the encoder's transposed weights. Missing values take the training mean.

    Parameters
    ----------
    n_components : int, default=128
        The width of the code.
    reconstruction_weight : float, default=1
        The weight of the mean squared error in the loss.
    scaling : {"auto", "shared", "standard"}, default="auto"
        One scale for all columns, or one for each. ``"auto"`` shares a scale unless
        the columns' units differ.
    learning_rate : float, default=0.001
    weight_decay : float, default=0.001
    batch_size : int, default=64
        The most subjects in a batch. Small cohorts get smaller batches.
    max_epochs : int, default=50
    early_stopping : bool, default=True
        Keep the epoch with the least held-out cross-entropy. Turn it off behind
        SMOTE, whose synthetic subjects must not validate.
    validation_fraction : float, default=0.1
    patience : int, default=10
        Epochs without improvement before training stops.
    class_weight : dict or "balanced", optional
    device : str, default="auto"
        Where to train. Prediction runs on the CPU.
    random_state : int or RandomState, optional
    verbose : int, default=0
        Show a progress bar.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    weights_ : dict of str to ndarray
    history_ : dict of str to ndarray
        ``train_loss``, and with early stopping ``valid_loss``, for each epoch.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from skneuro import AutoencoderClassifier
    >>> X, y = make_blobs(60, centers=[[0, 0], [9, 9]], random_state=0)
    >>> AutoencoderClassifier(max_epochs=10, random_state=0).fit(X, y).predict([[1, 0], [8, 9]])
    array([0, 1])
    """

    _parameter_constraints = (
        Autoencoder._parameter_constraints
        | CLASSIFIER_CONSTRAINTS
        | {
            "n_components": [COUNT],
            "reconstruction_weight": [Interval(Real, 0, None, closed="left")],
        }
    )

    def __init__(
        self,
        n_components: int = 128,
        *,
        reconstruction_weight: float = 1,
        scaling: str = "auto",
        learning_rate: float = 0.001,
        weight_decay: float = 0.001,
        batch_size: int = 64,
        max_epochs: int = 50,
        early_stopping: bool = True,
        validation_fraction: float = 0.1,
        patience: int = 10,
        class_weight: Any = None,
        device: str = "auto",
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.n_components = n_components
        self.reconstruction_weight = reconstruction_weight
        self.scaling = scaling
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.batch_size = batch_size
        self.max_epochs = max_epochs
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.patience = patience
        self.class_weight = class_weight
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    @fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Train. Early stopping holds out whole ``groups``."""
        X = validate_numbers(self, X, reset=True)
        labels, class_weights = self._encode_target(y, X)
        span = self._fit_span(X, [self.n_components])
        random_state = own_random_state(self.random_state)
        split = stopping_split(self, labels, groups, random_state)
        weights = class_weights[labels] / class_weights[labels].mean()
        data = [span.coordinates, torch.tensor(labels), torch.tensor(weights, dtype=torch.float32)]
        with seeded(random_state, resolve_device(self.device)):
            network = DiagNet(span.coordinates.shape[1], self.n_components, len(self.classes_))

            def loss(batch: Batch, reconstruct: bool = True) -> Tensor:
                x, label, weight = batch
                code = network.encode(x)
                error = cross_entropy(network.classifier(code), label, reduction="none")
                total = (weight * error).mean()
                if reconstruct:
                    total = total + self.reconstruction_weight * mse_loss(network.decode(code), x)
                return total

            self.history_ = self._train(
                network, data, split, self.max_epochs, loss, partial(loss, reconstruct=False)
            )
        self.weights_ = export_weights(network)
        self.weights_["encoder.weight"] = span.lift(self.weights_["encoder.weight"])
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probabilities, of shape (n_subjects, n_classes)."""

        def build(n_inputs: int) -> DiagNet:
            return DiagNet(n_inputs, len(self.weights_["encoder.bias"]), len(self.classes_))

        return softmax(self._apply(build, X), axis=1)
