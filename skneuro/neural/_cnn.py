"""A 3-D convolutional network on columns of images."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from numbers import Integral, Real
from typing import Any, Self

import joblib
import numpy as np
import pandas as pd
import torch
from nibabel.affines import voxel_sizes
from scipy.special import softmax
from sklearn.base import ClassNamePrefixFeaturesOutMixin
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from skneuro._base.cells import object_column
from skneuro._base.extractor import Extractor, validate_table
from skneuro._base.images import image_from_array
from skneuro._base.limits import check_limit
from skneuro._base.messages import quote, shortlist
from skneuro._base.sklearn_private import Interval
from skneuro._base.subject_map import find_present
from skneuro._base.validation import encode_labels

from ._classifier import NetworkClassifierMixin
from ._cnn_maps import integrated_gradients, occlusion
from ._cnn_network import VolumeNetwork
from ._cnn_training import train_network
from ._parameters import CLASSIFIER_CONSTRAINTS, COUNT, RATE
from ._state import device_at_hand, resolve_device, restore
from ._stopping import stopping_groups
from ._volume_store import Record, VolumeSource, VolumeStore
from ._volumes import Layout, common_grid, stack_channels, survey

MAX_CHANNELS = 512
MAX_FILTERS = 2048
MAX_BATCH_VALUES = 2**32

_LEARNED = ["n_channels_", "affine_", "mean_", "scale_", "history_", "weights_"]


class BrainSummaryCNN(ClassNamePrefixFeaturesOutMixin, NetworkClassifierMixin, Extractor):
    """Classify brain maps with a 3-D CNN, or turn them into its dense layer.

    Each column of ``X`` holds 3-D or 4-D images, and each volume is one channel.
    Images are resampled, in world coordinates, to a grid that covers the first
    column's. The training subjects' mean volume is subtracted, and each channel is
    divided by its standard deviation. NaN voxels count as zero.

    The network is ``1 + n_blocks`` blocks of 3x3x3 convolution, ReLU, batch
    normalisation and 2x2x2 max pooling, then global average pooling, the dense
    layer, dropout and softmax. ``fit`` reads each file once, into a temporary file
    under ``TMPDIR``, and streams batches from there.

    Parameters
    ----------
    n_filters : int, default=32
        The filters of the first two blocks. Each later block doubles them, up to 2,048.
    n_blocks : int, default=4
        The blocks after the first.
    dense_units : int, default=1024
        The width of the dense layer, which ``transform`` returns.
    dropout : float, default=0.5
    voxel_size : float, default=None
        The grid's voxel size in mm. By default it is the first column's.
    recenter : bool, default=False
        Centre the grid on each subject's brain: the non-zero voxels of the first
        column. Use it for skull-stripped scans in native space.
    learning_rate : float, default=3e-3
        AdamW's step size.
    weight_decay : float, default=0.01
    mixup : float, default=0.5
        Each training volume and its label are blended with another's, whose share is
        drawn between 0 and this. It keeps the network from memorising subjects.
    average_weights : bool, default=True
        Validate and keep a moving average of the weights over about 30 steps, which
        is steadier than the last step's.
    batch_size : int, default=8
        Memory grows with it, and not with the cohort. A batch's input and first
        layer may hold up to 2**32 values.
    max_epochs : int, default=50
    early_stopping : bool, default=True
        Keep the epoch with the least loss on held-out training subjects. It turns
        off when a class is too small to split.
    validation_fraction : float, default=0.2
    patience : int, default=10
        Epochs without improvement after which training stops.
    class_weight : dict or "balanced", default=None
    device : str, default="auto"
        A torch device; ``"auto"`` is a CUDA GPU if there is one. GPUs train in mixed
        precision. A fitted model predicts on the CPU where its device is absent.
    on_missing : {"raise", "nan"}, default="raise"
        With ``"nan"``, subjects who lack an image are left out of training. They get
        NaN features, and the classes' shares in training as probabilities.
    memory : path or joblib.Memory, default=None
        Where to cache fitted networks and their outputs, by the content of the images.
        A repeated fit comes from the cache even if ``random_state`` is None.
    n_jobs : int, default=None
        Threads that read subjects. Training uses torch's own threads.
    verbose : int, default=0
        Show progress bars.
    random_state : int or RandomState, default=None

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    class_prior_ : ndarray of shape (n_classes,)
    n_channels_ : list of int
        The volumes in each column, at most 512 in all.
    affine_ : ndarray of shape (4, 4)
        The grid's affine.
    mean_ : ndarray of shape (x, y, z, n_channels)
    scale_ : ndarray of shape (n_channels,)
    weights_ : dict of str to ndarray
    history_ : dict of str to ndarray
        ``"train_loss"`` by epoch, and ``"valid_loss"`` with early stopping.

    Examples
    --------
    >>> from skneuro import BrainSummaryCNN
    >>> from skneuro.datasets import make_cohort
    >>> X, y = make_cohort(12, images="t1", voxel_size=20, random_state=0)
    >>> cnn = BrainSummaryCNN(n_filters=4, max_epochs=2, random_state=0).fit(X[["t1"]], y)
    >>> cnn.transform(X[["t1"]]).shape
    (12, 1024)
    >>> cnn.saliency_maps(X[["t1"]].head(1)).iloc[0].shape
    (19, 22, 19)
    """

    __metadata_request__fit = {"groups": True}

    _parameter_constraints: dict[str, Any] = {
        **Extractor._parameter_constraints,
        **CLASSIFIER_CONSTRAINTS,
        "n_filters": [COUNT],
        "n_blocks": [Interval(Integral, 0, 12, closed="both")],
        "dense_units": [Interval(Integral, 1, 2**16, closed="both")],
        "dropout": [RATE],
        "voxel_size": [None, Interval(Real, 0, None, closed="neither")],
        "recenter": ["boolean"],
        "mixup": [Interval(Real, 0, 0.5, closed="both")],
        "average_weights": ["boolean"],
        "batch_size": [COUNT],
    }

    def __init__(
        self,
        n_filters: int = 32,
        *,
        n_blocks: int = 4,
        dense_units: int = 1024,
        dropout: float = 0.5,
        voxel_size: float | None = None,
        recenter: bool = False,
        learning_rate: float = 3e-3,
        weight_decay: float = 0.01,
        mixup: float = 0.5,
        average_weights: bool = True,
        batch_size: int = 8,
        max_epochs: int = 50,
        early_stopping: bool = True,
        validation_fraction: float = 0.2,
        patience: int = 10,
        class_weight: Any = None,
        device: str = "auto",
        on_missing: str = "raise",
        memory: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        self.n_filters = n_filters
        self.n_blocks = n_blocks
        self.dense_units = dense_units
        self.dropout = dropout
        self.voxel_size = voxel_size
        self.recenter = recenter
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.mixup = mixup
        self.average_weights = average_weights
        self.batch_size = batch_size
        self.max_epochs = max_epochs
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.patience = patience
        self.class_weight = class_weight
        self.device = device
        self.on_missing = on_missing
        self.memory = memory
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Train the network.

        Parameters
        ----------
        X : DataFrame of shape (n_subjects, n_columns)
            Paths, nibabel images or arrays.
        y : array-like of shape (n_subjects,)
        groups : array-like of shape (n_subjects,), default=None
            People with several scans, who stay on one side of the validation split.
        """
        self._fit(X, y, groups, embed=False)
        return self

    def fit_transform(self, X: Any, y: Any = None, groups: Any = None) -> np.ndarray:
        """Train the network and return the dense layer, reading each file once."""
        return self._fit(X, y, groups, embed=True)

    def transform(self, X: Any) -> np.ndarray:
        """Return the dense layer, of shape (n_subjects, dense_units)."""
        return self._dense_layer(self._validate(X))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each class, of shape (n_subjects, n_classes)."""
        features = self._dense_layer(self._validate(X)).astype(np.float64)
        logits = features @ self.weights_["output.weight"].T + self.weights_["output.bias"]
        return np.where(np.isnan(logits), self.class_prior_, softmax(logits, axis=1))

    def saliency_maps(
        self, X: Any, target: Any = None, *, per_channel: bool = False, n_steps: int = 8
    ) -> pd.Series:
        """Map what each voxel adds to the evidence for a class, by integrated gradients.

        A subject's map sums to about the difference between its log-odds and those
        of the training subjects' mean volume.

        Parameters
        ----------
        X : DataFrame of shape (n_subjects, n_columns)
        target : label, default=None
            The class. By default it is the last of ``classes_``.
        per_channel : bool, default=False
            Give 4-D images with one volume for each channel, and not their sum.
        n_steps : int, default=8
            The points at which the gradient is taken, from the mean volume to the subject's.

        Returns
        -------
        Series of Nifti1Image
            On the network's grid, in each subject's space.
        """
        check_scalar(n_steps, "n_steps", Integral, min_val=1, max_val=1000)

        def explain(network: VolumeNetwork, volume: Tensor, position: int) -> Tensor:
            shares = integrated_gradients(network, volume, position, n_steps)
            return shares if per_channel else shares.sum(dim=-1)

        return self._maps(explain, X, target)

    def occlusion_maps(self, X: Any, target: Any = None, *, box_size: float = 24.0) -> pd.Series:
        """Map how far the log-odds of a class fall when a box is replaced by the mean volume.

        Each box costs one pass through the network.

        Parameters
        ----------
        X : DataFrame of shape (n_subjects, n_columns)
        target : label, default=None
            The class. By default it is the last of ``classes_``.
        box_size : float, default=24.0
            The side of a box in mm.

        Returns
        -------
        Series of Nifti1Image
            On the network's grid, in each subject's space.
        """
        check_is_fitted(self)
        check_scalar(box_size, "box_size", Real, min_val=0, include_boundaries="neither")
        sides = np.maximum(np.round(box_size / voxel_sizes(self.affine_)), 1).astype(int)
        return self._maps(partial(occlusion, sides=sides), X, target)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "weights_")

    @property
    def _n_features_out(self) -> int:
        return len(self.weights_["dense.bias"])

    def _validate(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self)
        return validate_table(self, X, reset=False)

    def _fit(self, X: Any, y: Any, groups: Any, *, embed: bool) -> Any:
        self._validate_params()
        device = resolve_device(self.device)
        table = validate_table(self, X, reset=True)
        classes, codes = encode_labels(y, table)
        present = find_present(table, self.on_missing)
        codes, class_weight = self._encode_target(classes[codes[present]], present)
        self.class_prior_ = np.bincount(codes) / len(codes)
        groups = stopping_groups(self, groups, table.index, present)

        with VolumeStore() as store:
            records: list[Record | None] = []

            def learn() -> dict[str, Any]:
                layout = self._choose_layout(table.iloc[present])
                records.extend(
                    self._each_volume(lambda volume, _: store.add(volume), table, layout)
                )
                kept = [record for record in records if record]
                self.n_channels_, _, self.affine_ = layout
                self.mean_, self.scale_ = store.moments(kept)
                volumes = VolumeSource(store, kept, self.mean_, self.scale_, device)
                self.history_, self.weights_ = train_network(
                    volumes, codes, groups, class_weight, settings=self
                )
                return {name: getattr(self, name) for name in _LEARNED}

            scans = table.iloc[present].to_numpy(object)
            inputs = [self._settings(), scans, codes, groups, class_weight]
            self.__dict__.update(self._cached("cnn_fit", inputs, learn))
            if not embed:
                return None
            stored = (
                record and store.load([record], self.mean_, self.scale_)[0] for record in records
            )
            return self._dense_layer(table, stored if records else None)

    def _choose_layout(self, table: pd.DataFrame) -> Layout:
        widths, grids = survey(table)
        shape, affine = common_grid(grids, self.voxel_size, self.recenter)
        check_limit(
            sum(widths), MAX_CHANNELS, "channels", "Pass raw BOLD runs through BrainSummaries."
        )
        check_limit(
            self.n_filters * 2 ** max(self.n_blocks - 1, 0),
            MAX_FILTERS,
            "filters in the last block",
            "Lower n_filters or n_blocks.",
        )
        check_limit(
            min(self.batch_size, len(table)) * math.prod(shape) * (sum(widths) + self.n_filters),
            MAX_BATCH_VALUES,
            f"values in a batch on a grid of {shape}",
            "Set a coarser voxel_size, or lower batch_size.",
        )
        return Layout(widths, shape, affine)

    def _each_volume(
        self, function: Callable[[np.ndarray, np.ndarray], Any], table: pd.DataFrame, layout: Layout
    ) -> list[Any]:
        """Return ``function(volume, affine)`` for each subject, or None if it lacks a scan."""

        def read(*cells: Any) -> Any:
            return function(*stack_channels(cells, layout, self.recenter))

        # The store and the network belong to this process, whatever backend is in force.
        with joblib.parallel_config("threading"):
            return list(self._map(read, table, memory=None))

    def _each_standardised(
        self, function: Callable[[np.ndarray, np.ndarray], Any], table: pd.DataFrame
    ) -> list[Any]:
        def standardise(volume: np.ndarray, affine: np.ndarray) -> Any:
            volume -= self.mean_
            volume /= self.scale_
            return function(volume, affine)

        layout = Layout(self.n_channels_, self.mean_.shape[:3], self.affine_)
        return self._each_volume(standardise, table, layout)

    def _network(self) -> tuple[VolumeNetwork, torch.device]:
        device = device_at_hand(self.device)
        network = restore(partial(VolumeNetwork.shaped_like, self.weights_), self.weights_)
        return network.to(device), device

    def _dense_layer(self, table: pd.DataFrame, stored: Iterable[Any] | None = None) -> np.ndarray:
        """Embed the subjects, from their ``stored`` volumes if those are at hand."""
        find_present(table, self.on_missing)

        def compute() -> np.ndarray:
            network, device = self._network()

            def embed(volume: np.ndarray, _: Any = None) -> np.ndarray:
                features = network.features(torch.from_numpy(volume).to(device)[None])[0]
                if not features.isfinite().all():
                    raise ValueError("its values overflow the network. Check the images' units.")
                return features.cpu().numpy()

            if stored is None:
                rows = self._each_standardised(embed, table)
            else:
                rows = [None if volume is None else embed(volume) for volume in stored]
            missing = np.full(self._n_features_out, np.nan, np.float32)
            return np.array([missing if row is None else row for row in rows])

        model = [self.weights_, self.mean_, self.scale_, self.affine_, self.recenter]
        return self._cached("cnn_features", [model, table.to_numpy(object)], compute)

    def _maps(self, explain: Callable[..., Tensor], X: Any, target: Any) -> pd.Series:
        table = self._validate(X)
        classes = self.classes_.tolist()
        if target is not None and target not in classes:
            raise ValueError(
                f"target={target!r} is not a class. Choose from {shortlist(map(quote, classes))}."
            )
        position = len(classes) - 1 if target is None else classes.index(target)
        network, device = self._network()

        def draw(volume: np.ndarray, affine: np.ndarray) -> Any:
            values = explain(network, torch.from_numpy(volume).to(device), position)
            return image_from_array(values.cpu().numpy(), affine)

        return pd.Series(object_column(self._each_standardised(draw, table)), index=table.index)
