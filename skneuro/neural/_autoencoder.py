"""Autoencoders: one that compresses features, and one that also classifies."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import torch
from scipy.special import softmax
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, gen_batches
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, mse_loss

from skneuro._base.estimator import Estimator
from skneuro._base.limits import check_limit
from skneuro._base.scaling import SCALINGS, apply_scaling, fit_scaling
from skneuro._base.sklearn_private import Interval, StrOptions, fit_context
from skneuro._base.splits import Split, holdout_split, own_random_state
from skneuro._base.validation import validate_numbers

from ._autoencoder_networks import DiagNet, StackedDecoder, StackedEncoder
from ._batches import Batches
from ._classifier import (
    CLASSIFIER_CONSTRAINTS,
    COUNT,
    TRAINING_CONSTRAINTS,
    NetworkClassifierMixin,
    positive_integers,
)
from ._span import IsotropicAdam, Span
from ._state import export_weights, resolve_device, restore, seeded
from ._training import Batch, History, Objective, Validation, train

MAX_VALUES = 2**31  # subjects x features
MAX_WEIGHTS = 2**28  # in the encoder
_MIN_STEPS_PER_EPOCH = 8


class _Autoencoder(Estimator):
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

    def _holdout(self, labels: np.ndarray, groups: Any, random_state: Any) -> Split | None:
        if not self.early_stopping:
            return None
        return holdout_split(labels, self.validation_fraction, groups, random_state)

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

    def _apply(self, build: Callable[[], nn.Module], X: Any) -> np.ndarray:
        check_is_fitted(self, "weights_")
        X = validate_numbers(self, X, reset=False)
        # In double precision, the size of the batch leaves no visible trace.
        module = restore(build, self.weights_).double()
        blocks = (apply_scaling(X[rows], self.scaling_) for rows in gen_batches(len(X), 1024))
        return np.vstack([module(torch.from_numpy(block)).numpy() for block in blocks])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class StackedAutoencoder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _Autoencoder):
    """Compress features to non-negative codes.

    Each level first learns to restore the level below it. The whole stack then
    trains end to end on the squared error. Missing values take the training mean.

    Parameters
    ----------
    n_components : int or "auto", default=150
        The width of the code. ``"auto"`` is 150, or less to leave five subjects
        and one feature for each unit.
    hidden_units : int or tuple of int, optional
        The levels before the code. By default three, narrowing geometrically from
        the input's width or four times the code's, whichever is less.
    pretrain_epochs : int, default=10
        Epochs for each level on its own.
    scaling : {"standard", "shared", "auto"}, default="standard"
        One scale for each column, or one for all. ``"auto"`` shares a scale unless
        the columns' units differ.
    learning_rate : float, default=0.001
    weight_decay : float, default=0
    batch_size : int, default=64
        The most subjects in a batch. Small cohorts get smaller batches.
    max_epochs : int, default=100
        Epochs end to end.
    early_stopping : bool, default=True
        Keep the epoch that restores the held-out subjects best.
    validation_fraction : float, default=0.1
    patience : int, default=10
        Epochs without improvement before training stops.
    device : str, default="auto"
        Where to train. ``transform`` runs on the CPU.
    random_state : int or RandomState, optional
    verbose : int, default=0
        Show progress bars.

    Attributes
    ----------
    widths_ : list of int
        From the input to the code.
    weights_ : dict of str to ndarray
        The encoder's.
    history_ : dict of str to ndarray
        ``train_loss``, and with early stopping ``valid_loss``, for each epoch end to end.

    Examples
    --------
    >>> from sklearn.datasets import make_low_rank_matrix
    >>> from skneuro import StackedAutoencoder
    >>> X = make_low_rank_matrix(40, 20, effective_rank=3, random_state=0)
    >>> codes = StackedAutoencoder(3, max_epochs=5, random_state=0).fit_transform(X)
    >>> codes.shape, bool(codes.min() >= 0)
    ((40, 3), True)
    """

    _parameter_constraints = _Autoencoder._parameter_constraints | {
        "n_components": [COUNT, StrOptions({"auto"})],
        "hidden_units": [None, COUNT, tuple, list],
        "pretrain_epochs": [Interval(Integral, 0, None, closed="left")],
    }

    def __init__(
        self,
        n_components: int | str = 150,
        *,
        hidden_units: int | Sequence[int] | None = None,
        pretrain_epochs: int = 10,
        scaling: str = "standard",
        learning_rate: float = 0.001,
        weight_decay: float = 0,
        batch_size: int = 64,
        max_epochs: int = 100,
        early_stopping: bool = True,
        validation_fraction: float = 0.1,
        patience: int = 10,
        device: str = "auto",
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.n_components = n_components
        self.hidden_units = hidden_units
        self.pretrain_epochs = pretrain_epochs
        self.scaling = scaling
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.batch_size = batch_size
        self.max_epochs = max_epochs
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.patience = patience
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    @fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Learn the codes. ``y`` is ignored; early stopping holds out whole ``groups``."""
        X = validate_numbers(self, X, reset=True)
        self.widths_ = self._choose_widths(*X.shape)
        span = self._fit_span(X, self.widths_[1:])
        random_state = own_random_state(self.random_state)
        split = self._holdout(np.zeros(len(X), dtype=int), groups, random_state)
        widths = [span.coordinates.shape[1], *self.widths_[1:]]
        with seeded(random_state, resolve_device(self.device)):
            encoder, decoder = StackedEncoder(widths), StackedDecoder(widths)
            both = nn.ModuleList([encoder, decoder])

            def error(batch: Batch, start: int = 0, stop: int | None = None) -> Tensor:
                return mse_loss(decoder(encoder(batch[0], start, stop), start, stop), batch[0])

            below = span.coordinates
            for level in range(len(encoder.levels) if self.pretrain_epochs else 0):
                level_error = partial(error, start=level, stop=level + 1)
                self._train(both, [below], split, self.pretrain_epochs, level_error)
                below = encoder.cpu()(below, level, level + 1).detach()
            self.history_ = self._train(both, [span.coordinates], split, self.max_epochs, error)
        self.weights_ = export_weights(encoder)
        self.weights_["levels.0.weight"] = span.lift(self.weights_["levels.0.weight"])
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return the codes, of shape (n_subjects, n_components)."""
        return self._apply(lambda: StackedEncoder(self.widths_), X)

    def _choose_widths(self, n_subjects: int, n_features: int) -> list[int]:
        if self.n_components == "auto":
            code = min(150, n_features, max(2, n_subjects // 5))
        else:
            code = int(self.n_components)
        if self.hidden_units is not None:
            return [n_features, *positive_integers(self.hidden_units, "hidden_units"), code]
        # A tiny code still needs room above it to be learned through.
        levels = np.geomspace(max(min(n_features, 4 * code), 32), max(code, 16), 5)
        return [n_features, *map(round, levels[1:-1].tolist()), code]

    @property
    def _n_features_out(self) -> int:
        return self.widths_[-1]


class AutoencoderClassifier(NetworkClassifierMixin, _Autoencoder):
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
        _Autoencoder._parameter_constraints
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
        split = self._holdout(labels, groups, random_state)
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

        def build() -> DiagNet:
            n_components, n_features = self.weights_["encoder.weight"].shape
            return DiagNet(n_features, n_components, len(self.classes_))

        return softmax(self._apply(build, X), axis=1)
