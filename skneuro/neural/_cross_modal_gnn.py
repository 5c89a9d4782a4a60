"""Classify subjects from two connectomes that learn from each other."""

import math
import warnings
from collections.abc import Iterator, Mapping
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import torch
from scipy.special import softmax
from sklearn.utils import gen_batches
from sklearn.utils.validation import check_is_fitted
from torch import Tensor
from torch.nn.functional import nll_loss

from skneuro._base.estimator import Estimator
from skneuro._base.limits import check_limit
from skneuro._base.messages import quote, shortlist
from skneuro._base.scaling import apply_scaling, fit_scaling
from skneuro._base.sklearn_private import Interval, fit_context
from skneuro._base.splits import own_random_state
from skneuro._base.validation import AllowsNanMixin, as_numbers
from skneuro._base.views import split_views

from ._batches import Batches
from ._classifier import NetworkClassifierMixin
from ._cross_modal_network import CrossModalNetwork, cross_distillation
from ._parameters import CLASSIFIER_CONSTRAINTS, COUNT, RATE
from ._state import export_weights, resolve_device, restore, seeded
from ._stopping import stopping_split
from ._training import Batch, Objective, Validation, train

MAX_REGIONS = 1100
_MIN_BATCHES = 8
_PREDICTION_BATCH = 16


class CrossModalGNNClassifier(AllowsNanMixin, NetworkClassifierMixin, Estimator):
    """Classify two connectomes of the same regions, by matching and mixing their nodes.

    Each region's edges are encoded to a node, h1 in one view and h2 in the other.
    Sinkhorn's method makes ``(h1 h2' + h2 h1') / 2`` doubly stochastic, and each layer
    updates one view's nodes from the other's through that correspondence. A joint
    readout m predicts; one readout for each view, f and s, helps to train it. In
    epoch t of T, the loss is ``CE(m) + a t / T [KL(m||f) + KL(m||s) + KL(s||f)]``.

    ``X`` holds two views of edges as ``Connectome`` gives them, symmetric or
    directed, on 1,100 regions at most. Missing values take the training mean.

    Parameters
    ----------
    views : dict, optional
        ``{name: columns}``. By default, views come from the ``view__`` prefixes.
    node_units : int, default=8
        The width of a region's encoding, 256 at most.
    hidden_units : int, default=32
        The width of the readouts, 1,024 at most.
    n_layers : int, default=2
        The layers of mutual propagation, 16 at most.
    distillation_weight : float, default=0.5
        The weight ``a`` that cross-distillation reaches at ``max_epochs``.
    dropout : float, default=0.25
    learning_rate : float, default=0.001
        AdamW's step size.
    weight_decay : float, default=0.01
    batch_size : int, default=32
        The most subjects in a batch. Small cohorts get smaller batches.
    max_epochs : int, default=15
    early_stopping : bool, default=True
        Keep the epoch with the least held-out cross-entropy. It turns off when a
        class is too small to split.
    validation_fraction : float, default=0.1
    patience : int, default=5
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
    views_ : dict of str to ndarray
        Each view's columns.
    n_regions_ : int
    correspondence_ : ndarray of shape (n_regions, n_regions)
        The training subjects' mean correspondence. Its rows and columns sum to 1.
    scalings_ : list of dict
        Each view's ``mean`` and ``scale``.
    weights_ : dict of str to ndarray
    history_ : dict of str to ndarray
        ``train_loss``, and with early stopping ``valid_loss``, for each epoch.

    Examples
    --------
    >>> from skneuro import Connectome, CrossModalGNNClassifier, make_views
    >>> from skneuro.datasets import make_cohort
    >>> X, y = make_cohort(30, n_regions=8, random_state=0)
    >>> kinds = {kind: (Connectome(kind), "series") for kind in ("pearson", "tangent")}
    >>> edges = make_views(**kinds).fit_transform(X)
    >>> model = CrossModalGNNClassifier(max_epochs=2, random_state=0).fit(edges, y)
    >>> model.correspondence(edges).shape
    (30, 8, 8)
    """

    __metadata_request__fit = {"groups": True}

    _parameter_constraints: dict[str, Any] = CLASSIFIER_CONSTRAINTS | {
        "views": [None, Mapping],
        "node_units": [Interval(Integral, 1, 256, closed="both")],
        "hidden_units": [Interval(Integral, 1, 1024, closed="both")],
        "n_layers": [Interval(Integral, 1, 16, closed="both")],
        "distillation_weight": [Interval(Real, 0, None, closed="left")],
        "dropout": [RATE],
        "batch_size": [COUNT],
    }

    def __init__(
        self,
        *,
        views: Mapping[str, Any] | None = None,
        node_units: int = 8,
        hidden_units: int = 32,
        n_layers: int = 2,
        distillation_weight: float = 0.5,
        dropout: float = 0.25,
        learning_rate: float = 0.001,
        weight_decay: float = 0.01,
        batch_size: int = 32,
        max_epochs: int = 15,
        early_stopping: bool = True,
        validation_fraction: float = 0.1,
        patience: int = 5,
        class_weight: Any = None,
        device: str = "auto",
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.views = views
        self.node_units = node_units
        self.hidden_units = hidden_units
        self.n_layers = n_layers
        self.distillation_weight = distillation_weight
        self.dropout = dropout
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
        device = resolve_device(self.device)
        pair = self._pair(X, reset=True)
        codes, class_weights = self._encode_target(y, pair[0])
        self.n_regions_ = _count_regions(*(view.shape[1] for view in pair))
        check_limit(self.n_regions_, MAX_REGIONS, "regions", "Use a coarser atlas.")
        self.scalings_ = [fit_scaling(view) for view in pair]
        views = self._scaled(pair)

        random_state = own_random_state(self.random_state)
        split = stopping_split(self, codes, groups, random_state)
        training = split[0] if split else np.arange(len(codes))
        weights = class_weights[codes] / class_weights[codes].mean()
        data = [torch.from_numpy(codes), torch.from_numpy(weights).float(), *views]

        def batches(rows: np.ndarray, shuffle: bool) -> Batches:
            size = min(self.batch_size, max(2, len(training) // _MIN_BATCHES))
            return Batches(lambda some: [tensor[some] for tensor in data], rows, size, shuffle)

        def loss(batch: Batch, epoch: int = -1) -> Tensor:
            label, weight, *edges = batch
            readouts = network(*edges)
            pace = self.distillation_weight * (epoch + 1) / self.max_epochs
            error = nll_loss(readouts[0], label, reduction="none")
            return (weight * (error + pace * cross_distillation(*readouts))).mean()

        with seeded(random_state, device):
            network = self._build(self.node_units, self.hidden_units, self.n_layers).to(device)
            optimizer = torch.optim.AdamW(
                network.parameters(), self.learning_rate, weight_decay=self.weight_decay, fused=True
            )
            self.history_ = train(
                network,
                [Objective(loss, optimizer)],
                batches(training, shuffle=True),
                split and Validation(loss, batches(split[1], shuffle=False), self.patience),
                max_epochs=self.max_epochs,
                device=device,
                verbose=self.verbose,
                description=type(self).__name__,
            )
        self.weights_ = export_weights(network)
        network = self._network()
        total = sum(network.correspondence(*part).double().sum(0) for part in _in_batches(views))
        self.correspondence_ = np.asarray(total) / len(codes)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the joint readout's probabilities, of shape (n_subjects, n_classes)."""
        network = self._network()
        views = self._scaled(self._pair(X, reset=False))
        logits = torch.cat([network(*part)[0] for part in _in_batches(views)])
        if not logits.isfinite().all():
            raise ValueError("The edges overflow the network. Give them in the units of fit.")
        return softmax(logits.double().numpy(), axis=1)

    def correspondence(self, X: Any) -> np.ndarray:
        """Return each subject's correspondence, of shape (n_subjects, n_regions, n_regions).

        Entry ``[i, j]`` is the share of region i's node that region j of the other view
        receives. Rows and columns sum to 1.
        """
        network = self._network()
        views = self._scaled(self._pair(X, reset=False))
        return torch.cat([network.correspondence(*part) for part in _in_batches(views)]).numpy()

    def _pair(self, X: Any, *, reset: bool) -> list[np.ndarray]:
        """Return the two views. A lone one is paired with itself."""
        views = split_views(self, X, reset=reset, combines=True)
        if len(views) > 2:
            raise ValueError(
                f"CrossModalGNNClassifier takes two views, and got {len(views)}: "
                f"{shortlist(map(quote, views))}. Choose two with views={{name: columns}}."
            )
        blocks = [as_numbers(view, estimator=self) for view in views.values()]
        return [blocks[0], blocks[-1]]

    def _scaled(self, pair: list[np.ndarray]) -> list[Tensor]:
        return [
            torch.from_numpy(apply_scaling(view, scaling, np.float32))
            for view, scaling in zip(pair, self.scalings_, strict=True)
        ]

    def _build(self, node_units: int, hidden_units: int, n_layers: int) -> CrossModalNetwork:
        n_edges = [len(scaling["mean"]) for scaling in self.scalings_]
        sizes = node_units, hidden_units, n_layers
        return CrossModalNetwork(n_edges, self.n_regions_, len(self.classes_), *sizes, self.dropout)

    def _network(self) -> CrossModalNetwork:
        check_is_fitted(self, "weights_")
        node_units = self.weights_["encoders.0.weight"].shape[-1]
        hidden_units = len(self.weights_["joint.1.bias"])
        n_layers = sum(name.startswith("block.into_first") for name in self.weights_) // 2
        return restore(lambda: self._build(node_units, hidden_units, n_layers), self.weights_)


def _in_batches(views: list[Tensor]) -> Iterator[list[Tensor]]:
    for rows in gen_batches(len(views[0]), _PREDICTION_BATCH):
        yield [view[rows] for view in views]


def _count_regions(*n_edges: int) -> int:
    """Return the number of regions that gives both views' numbers of edges."""
    first, second = map(_possible_regions, n_edges)
    if first & second:
        return max(first & second)
    if first and second:
        raise ValueError(
            f"The views hold {n_edges[0]:,} and {n_edges[1]:,} edges, which are connectomes of "
            f"{max(first)} and {max(second)} regions. Compute both from one atlas."
        )
    warnings.warn(
        f"Views of {n_edges[0]:,} and {n_edges[1]:,} columns are not whole connectomes, so each "
        "is a single node, with no regions to match. Pass Connectome's output as it is.",
        stacklevel=4,
    )
    return 1


def _possible_regions(n_edges: int) -> set[int]:
    """Solve n (n - 1) = ordered pairs, for a symmetric and for a directed connectome."""
    roots = {pairs: math.isqrt(pairs) + 1 for pairs in (2 * n_edges, n_edges)}
    return {n for pairs, n in roots.items() if n * (n - 1) == pairs}
