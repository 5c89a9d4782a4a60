"""Kipf's graph convolutional network on a population of subjects."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from skneuro._base.limits import check_limit

from ._graph_classifier import MAX_DEPTH, MAX_UNITS, GraphClassifier
from ._graph_networks import KipfNetwork
from ._parameters import COUNT, RATE, positive_integers


class PopulationGCNClassifier(GraphClassifier):
    """Classify subjects from their own features and their neighbours'.

    Each layer is ``GCNConv(x) + Linear(x)``, then ReLU and dropout. A new subject
    hears from the training subjects and sends nothing, so its prediction does not
    depend on who else is predicted. Several feature views count equally.

    Parameters
    ----------
    graph : transformer or "empty", optional
        Gives the (n_queries, n_train) affinities. The default is ``NeighborsGraph()``.
        ``"empty"`` has no edges, which shows what a graph adds.
    graph_view : str or list of str, optional
        The views that ``graph`` reads. By default it reads the node features.
    feature_views : str or list of str, optional
        The views that are node features. By default, those outside ``graph_view``.
    views : dict, optional
        ``{name: columns}``. By default, views come from the ``view__`` prefixes.
    hidden_units : int or tuple of int, default=(16, 16)
        The width of each graph layer, for up to 32 layers.
    dropout : float or tuple of float, optional
        For all layers, or for each. The default is 0.4 after the last layer and
        0.005 after the others.
    root_weight : bool, default=True
        Give a node's own features a path of their own. False is the paper's form,
        which gives every member of a clique the same output.
    scaling : {"auto", "shared", "standard"}, default="auto"
        One scale for each view, or one for each column. ``"auto"`` shares a scale
        unless a view's units differ. Missing values take the training mean.
    transductive : bool, default=False
        As in the papers, ``predict`` adds its batch to the graph unlabelled and
        trains there, so the result depends on the batch. ``fit`` then only stores.
    n_networks : int, default=5
        Networks whose logits are averaged. Each holds out a different fold.
    node_dropout : float, default=0.3
        The share of nodes that lose all their edges in each epoch, which prepares
        the network for subjects without neighbours.
    neighbor_pace : float, default=0.3
        With ``"adam"``, the learning rate of the neighbours' weights relative to a
        node's own. Raise it to 1 for a graph that was built without the labels and
        is known to be informative.
    optimizer : {"adam", "sgd"}, default="adam"
        ``"sgd"`` has Nesterov momentum 0.8, gradients clipped at norm 2, and a
        triangular rate that falls from ``learning_rate`` for 500 epochs, then rises for 300.
    learning_rate : float, default=0.01
    weight_decay : float, default=0.005
    max_epochs : int, default=200
    early_stopping : bool, default=True
        Keep the epoch, and the softmax temperature, that suit the held-out subjects
        best. It turns off when a class is too small to split.
    validation_fraction : float, default=0.2
        The share of subjects that each network holds out.
    patience : int, default=30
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
    graph_ : transformer
        The fitted graph.
    adjacency_ : sparse matrix of shape (n_train, n_train)
        The training graph: symmetric, without self-loops.
    weights_ : dict of str to ndarray
    messages_ : list of ndarray of shape (n_networks, n_train, n_units)
        What the training subjects send to a new one, at each crossing of the graph.
    temperature_ : float
        The divisor of the logits.
    history_ : dict of str to ndarray
        ``train_loss``, and with early stopping ``valid_loss``, for each epoch.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from skneuro import PopulationGCNClassifier
    >>> X, y = make_blobs(60, centers=[[0, 0], [9, 9]], random_state=0)
    >>> model = PopulationGCNClassifier(max_epochs=30, random_state=0).fit(X, y)
    >>> model.predict([[1, 0], [8, 9]])
    array([0, 1])
    >>> model.neighbors([[1, 0]]).nnz
    10
    """

    _parameter_constraints = GraphClassifier._parameter_constraints | {
        "hidden_units": [COUNT, tuple, list],
        "dropout": [None, RATE, tuple, list],
        "root_weight": ["boolean"],
    }

    def __init__(
        self,
        graph: Any = None,
        graph_view: str | Sequence[str] | None = None,
        feature_views: str | Sequence[str] | None = None,
        *,
        views: Mapping[str, Any] | None = None,
        hidden_units: int | Sequence[int] = (16, 16),
        dropout: float | Sequence[float] | None = None,
        root_weight: bool = True,
        scaling: str = "auto",
        transductive: bool = False,
        n_networks: int = 5,
        node_dropout: float = 0.3,
        neighbor_pace: float = 0.3,
        optimizer: str = "adam",
        learning_rate: float = 0.01,
        weight_decay: float = 0.005,
        max_epochs: int = 200,
        early_stopping: bool = True,
        validation_fraction: float = 0.2,
        patience: int = 30,
        class_weight: Any = None,
        device: str = "auto",
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.graph = graph
        self.graph_view = graph_view
        self.feature_views = feature_views
        self.views = views
        self.hidden_units = hidden_units
        self.dropout = dropout
        self.root_weight = root_weight
        self.scaling = scaling
        self.transductive = transductive
        self.n_networks = n_networks
        self.node_dropout = node_dropout
        self.neighbor_pace = neighbor_pace
        self.optimizer = optimizer
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.max_epochs = max_epochs
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.patience = patience
        self.class_weight = class_weight
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def _arrange(self, views: list[np.ndarray]) -> list[np.ndarray]:
        if len(views) == 1:
            return views
        mean_width = sum(view.shape[1] for view in views) / len(views)
        return [np.hstack([view * (mean_width / view.shape[1]) ** 0.5 for view in views])]

    def _build(self, widths: Sequence[int]) -> KipfNetwork:
        units = positive_integers(self.hidden_units, "hidden_units")
        check_limit(max(units), MAX_UNITS, "units in a layer", "Lower hidden_units.")
        check_limit(len(units), MAX_DEPTH, "layers", "Shorten hidden_units.")
        if self.dropout is None:
            rates = [0.005] * (len(units) - 1) + [0.4]
        elif isinstance(self.dropout, Sequence):
            rates = list(self.dropout)
        else:
            rates = [self.dropout] * len(units)
        if len(rates) != len(units) or not all(map(RATE.is_satisfied_by, rates)):
            raise ValueError(
                f"dropout={self.dropout} does not fit {len(units)} layer(s). "
                "Give one rate in [0, 1), or one for each layer."
            )
        return KipfNetwork(
            self.n_networks, widths[0], len(self.classes_), units, rates, bool(self.root_weight)
        )
