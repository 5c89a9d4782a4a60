"""An autoencoder that compresses features."""

from collections.abc import Sequence
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from skneuro._base.sklearn_private import Interval, StrOptions, fit_context
from skneuro._base.splits import own_random_state
from skneuro._base.validation import validate_numbers

from ._autoencoder import Autoencoder
from ._autoencoder_networks import StackedDecoder, StackedEncoder
from ._parameters import COUNT, positive_integers
from ._state import export_weights, resolve_device, seeded
from ._stopping import stopping_split
from ._training import Batch


class StackedAutoencoder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Autoencoder):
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

    _parameter_constraints = Autoencoder._parameter_constraints | {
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
        split = stopping_split(self, np.zeros(len(X), dtype=int), groups, random_state)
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
        return self._apply(lambda n_inputs: StackedEncoder([n_inputs, *self.widths_[1:]]), X)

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
