"""The multi-branch Chebyshev network with attention."""

from collections.abc import Mapping, Sequence
from typing import Any

from scipy import sparse
from sklearn.utils.metaestimators import available_if

from skneuro._base.limits import check_limit

from ._graph_classifier import MAX_DEPTH, MAX_UNITS, GraphClassifier
from ._graph_networks import MultiBranchNetwork
from ._parameters import COUNT, RATE, positive_integers

MAX_ATTENTION_WEIGHTS = 125_000_000


class MultiBranchGCNClassifier(GraphClassifier):
    """Classify subjects with one Chebyshev branch for each view, joined by graph attention.

    A branch is two Chebyshev convolutions with a residual link. The branches are
    concatenated and normalised, pass through one attention head with a residual
    link, and a last convolution gives the classes. A new subject hears from the
    training subjects and sends nothing, so its prediction does not depend on who
    else is predicted.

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
    hidden_units : int, default=32
        The width of each branch.
    chebyshev_terms : (int, int), default=(2, 5)
        The terms of a branch's two convolutions. K terms reach K - 1 links away.
    attention : bool, default=True
        False is the paper's ablation.
    dropout : float, default=0.5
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
    neighbor_pace : float, default=0.1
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
    patience : int, default=20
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
    >>> from skneuro import MultiBranchGCNClassifier
    >>> X, y = make_blobs(60, centers=[[0, 0, 0], [9, 9, 9]], random_state=0)
    >>> views = {"function": [0, 1], "structure": [2]}
    >>> model = MultiBranchGCNClassifier(views=views, max_epochs=10, random_state=0).fit(X, y)
    >>> model.predict([[1, 0, 0], [8, 9, 9]])
    array([0, 1])
    >>> model.attention_weights([[1, 0, 0]]).shape
    (1, 60)
    """

    _combines_views = True
    _parameter_constraints = GraphClassifier._parameter_constraints | {
        "hidden_units": [COUNT],
        "chebyshev_terms": [tuple, list],
        "attention": ["boolean"],
        "dropout": [RATE],
    }

    def __init__(
        self,
        graph: Any = None,
        graph_view: str | Sequence[str] | None = None,
        feature_views: str | Sequence[str] | None = None,
        *,
        views: Mapping[str, Any] | None = None,
        hidden_units: int = 32,
        chebyshev_terms: Sequence[int] = (2, 5),
        attention: bool = True,
        dropout: float = 0.5,
        scaling: str = "auto",
        transductive: bool = False,
        n_networks: int = 5,
        node_dropout: float = 0.3,
        neighbor_pace: float = 0.1,
        optimizer: str = "adam",
        learning_rate: float = 0.01,
        weight_decay: float = 0.005,
        max_epochs: int = 200,
        early_stopping: bool = True,
        validation_fraction: float = 0.2,
        patience: int = 20,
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
        self.chebyshev_terms = chebyshev_terms
        self.attention = attention
        self.dropout = dropout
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

    @available_if(lambda self: self.attention)
    def attention_weights(self, X: Any) -> sparse.csr_matrix:
        """Return each subject's attention on its neighbours, averaged over the networks.

        Returns
        -------
        sparse matrix
            Shaped like ``neighbors(X)``. What a row lacks of 1 is the
            subject's attention on itself.
        """
        frozen, _, inputs, affinities = self._attach(X)
        return frozen.attention(inputs, affinities)

    def _check_graph(self, adjacency: sparse.csr_matrix) -> None:
        super()._check_graph(adjacency)
        if self.attention:
            check_limit(
                adjacency.nnz * self.n_networks,
                MAX_ATTENTION_WEIGHTS,
                "attention weights (edges times networks)",
                "Use a sparser graph, fewer n_networks or attention=False.",
            )

    def _build(self, widths: Sequence[int]) -> MultiBranchNetwork:
        terms = positive_integers(self.chebyshev_terms, "chebyshev_terms")
        if len(terms) != 2:
            raise ValueError(f"chebyshev_terms={terms} is not a pair. A branch has two layers.")
        check_limit(self.hidden_units, MAX_UNITS, "units in a layer", "Lower hidden_units.")
        check_limit(max(terms), MAX_DEPTH, "terms", "Lower chebyshev_terms.")
        return MultiBranchNetwork(
            self.n_networks,
            widths,
            len(self.classes_),
            self.hidden_units,
            terms,
            self.dropout,
            self.attention,
        )
