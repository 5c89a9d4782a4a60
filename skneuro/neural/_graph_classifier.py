"""What the population classifiers share: views, the graph, and inductive prediction."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import softmax
from sklearn.utils.validation import check_is_fitted

from skneuro._base.cells import as_list
from skneuro._base.estimator import Estimator
from skneuro._base.limits import check_limit
from skneuro._base.messages import quote, shortlist
from skneuro._base.scaling import SCALINGS, apply_scaling, fit_scaling
from skneuro._base.sklearn_private import HasMethods, Interval, StrOptions, fit_context
from skneuro._base.splits import Split, inner_splits, own_random_state
from skneuro._base.validation import AllowsNanMixin, as_numbers
from skneuro._base.views import split_views
from skneuro.graph._affinities import check_cohort_size, check_edge_count

from ._classifier import NetworkClassifierMixin
from ._graph_networks import GraphNetwork
from ._graph_training import FrozenPopulation, NodeTask, adam_objective, log_prior, sgd_objective
from ._parameters import CLASSIFIER_CONSTRAINTS, RATE
from ._population_graph import fit_adjacency, query_affinities, seeded_graph
from ._span import Span
from ._state import export_weights, resolve_device, seeded
from ._training import History, Validation, train

MAX_VALUES = 2**31  # subjects x features
MAX_UNITS = 1024
MAX_DEPTH = 32  # layers, or Chebyshev terms

Block = pd.DataFrame | np.ndarray


class GraphClassifier(AllowsNanMixin, NetworkClassifierMixin, Estimator, ABC):
    """An ensemble of graph networks over a population of subjects."""

    graph: Any
    graph_view: str | Sequence[str] | None
    feature_views: str | Sequence[str] | None
    scaling: str
    transductive: bool
    n_networks: int
    node_dropout: float
    neighbor_pace: float
    optimizer: str
    learning_rate: float
    weight_decay: float
    max_epochs: int
    early_stopping: bool
    validation_fraction: float
    patience: int
    device: str
    random_state: Any
    verbose: int

    _combines_views = False
    __metadata_request__fit = {"groups": True}
    _parameter_constraints: dict[str, Any] = CLASSIFIER_CONSTRAINTS | {
        "graph": [None, HasMethods(["fit", "transform"]), StrOptions({"empty"})],
        "graph_view": [None, str, list, tuple],
        "feature_views": [None, str, list, tuple],
        "views": [None, Mapping],
        "scaling": [StrOptions(SCALINGS)],
        "transductive": ["boolean"],
        "n_networks": [Interval(Integral, 1, 100, closed="both")],
        "node_dropout": [RATE],
        "neighbor_pace": [Interval(Real, 0, None, closed="neither")],
        "optimizer": [StrOptions({"adam", "sgd"})],
    }

    @abstractmethod
    def _build(self, widths: Sequence[int]) -> GraphNetwork:
        """Return the ensemble for inputs of these widths."""

    def _arrange(self, views: list[np.ndarray]) -> list[np.ndarray]:
        """Turn the scaled views into the network's inputs."""
        return views

    def _check_graph(self, adjacency: sparse.csr_matrix) -> None:
        check_edge_count(adjacency.nnz)

    @fit_context(prefer_skip_nested_validation=False)
    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Train on a population.

        Parameters
        ----------
        X : DataFrame or array of shape (n_subjects, n_columns)
        y : array-like of shape (n_subjects,)
        groups : array-like of shape (n_subjects,), optional
            The person behind each row. Early stopping holds out whole persons.

        Returns
        -------
        self
        """
        views = split_views(self, X, reset=True, combines=self._combines_views)
        self.feature_views_, self.graph_views_ = self._assign_views(list(views))
        graph_input = _side_by_side([views[name] for name in self.graph_views_])
        check_cohort_size(len(graph_input))
        n_values = len(graph_input) * self.n_features_in_
        check_limit(n_values, MAX_VALUES, "values in X", "Select features first.")
        labels, self.class_weight_ = self._encode_target(y, graph_input)
        self.log_prior_ = log_prior(labels, self.class_weight_)

        features = {name: as_numbers(views[name]) for name in self.feature_views_}
        self.scalings_ = {name: fit_scaling(x, self.scaling) for name, x in features.items()}
        inputs = self._inputs(features, np.float32)

        random_state = own_random_state(self.random_state)
        n_folds = round(1 / self.validation_fraction)
        splits = inner_splits(n_folds, labels, groups, random_state) if self.early_stopping else []
        seed = int(random_state.randint(2**31 - 1))

        self.graph_ = seeded_graph(self.graph, seed)
        self.adjacency_ = fit_adjacency(self.graph_, graph_input, self.classes_[labels])
        if self.transductive:
            self.population_: dict[str, Any] = {
                "inputs": inputs,
                "graph_input": np.array(graph_input),
                "labels": labels,
                "splits": splits,
                "seed": seed,
            }
        else:
            frozen, self.temperature_, self.history_ = self._train(
                inputs, self.adjacency_, labels, splits, seed
            )
            self.weights_, self.messages_ = frozen.weights, frozen.messages
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probabilities, of shape (n_subjects, n_classes)."""
        frozen, temperature, inputs, affinities = self._attach(X)
        logits = frozen.logits(inputs, affinities)
        if not np.isfinite(logits).all():
            raise ValueError("The network's output overflowed. Look for extreme values in X.")
        return softmax(logits / temperature + self.log_prior_, axis=1)

    def neighbors(self, X: Any) -> sparse.csr_matrix:
        """Return whom each subject hears from.

        Returns
        -------
        sparse matrix of shape (n_subjects, n_train)
            Affinities. The columns are the rows given to ``fit``, in order,
            followed by the rows of ``X`` if the model is transductive.
        """
        graph_input = self._split(X)[1]
        if self.transductive:
            return self._joint_adjacency(graph_input)[-len(graph_input) :]
        return self._affinities(graph_input)

    def _assign_views(self, names: list[str]) -> tuple[list[str], list[str]]:
        graph_views = _view_names(self.graph_view, "graph_view", names)
        feature_views = _view_names(self.feature_views, "feature_views", names)
        feature_views = feature_views or [name for name in names if name not in graph_views]
        if not feature_views:
            raise ValueError(
                "graph_view takes every view, which leaves no node features. "
                "Name them in feature_views, or set graph_view=None."
            )
        return feature_views, graph_views or feature_views

    def _inputs(self, views: Mapping[str, Block], dtype: type) -> list[np.ndarray]:
        return self._arrange(
            [
                apply_scaling(as_numbers(views[name]), self.scalings_[name], dtype)
                for name in self.feature_views_
            ]
        )

    def _train(
        self,
        inputs: list[np.ndarray],
        adjacency: sparse.csr_matrix,
        labels: np.ndarray,
        splits: Sequence[Split],
        seed: int,
    ) -> tuple[FrozenPopulation, float, History]:
        self._check_graph(adjacency)
        device = resolve_device(self.device)
        spans = [Span(x, reduce=self.optimizer == "adam") for x in inputs]
        batch = [span.coordinates.to(device) for span in spans]
        with seeded(seed, device):
            network = self._build([x.shape[1] for x in batch]).to(device)
            task = NodeTask(
                network, adjacency, labels, self.class_weight_, splits, self.node_dropout
            )
            rates = self.learning_rate, self.weight_decay
            if self.optimizer == "adam":
                objective = adam_objective(task, *rates, self.neighbor_pace)
            else:
                objective = sgd_objective(task, *rates)
            history = train(
                network,
                [objective],
                [batch],
                Validation(task.validation_loss, [batch], self.patience) if splits else None,
                max_epochs=self.max_epochs,
                device=device,
                verbose=self.verbose,
                description=type(self).__name__,
            )
        weights = export_weights(network)
        names = {module: f"{name}.weight" for name, module in network.named_modules()}
        for entry, span in zip(network.entries(), spans, strict=True):
            weights[names[entry]] = span.lift(weights[names[entry]])
        frozen = self._frozen(inputs, weights, task.record(batch))
        return frozen, task.temperature(batch) if splits else 1.0, history

    def _frozen(
        self, inputs: list[np.ndarray], weights: dict[str, np.ndarray], messages: list[np.ndarray]
    ) -> FrozenPopulation:
        return FrozenPopulation(self._build([x.shape[1] for x in inputs]), weights, messages)

    def _split(self, X: Any) -> tuple[dict[str, Block], Block]:
        check_is_fitted(self, "population_" if self.transductive else "messages_")
        views = split_views(self, X, reset=False)
        return views, _side_by_side([views[name] for name in self.graph_views_])

    def _affinities(self, graph_input: Block) -> sparse.csr_matrix:
        return query_affinities(self.graph_, graph_input, self.adjacency_.shape[0])

    def _attach(
        self, X: Any
    ) -> tuple[FrozenPopulation, float, list[np.ndarray], sparse.csr_matrix]:
        """Return a trained population and its temperature, with the queries' inputs and edges."""
        views, graph_input = self._split(X)
        inputs = self._inputs(views, np.float64)
        if not self.transductive:
            frozen = self._frozen(inputs, self.weights_, self.messages_)
            return frozen, self.temperature_, inputs, self._affinities(graph_input)
        known = self.population_
        pairs = zip(known["inputs"], inputs, strict=True)
        everyone = [np.vstack(pair, dtype=np.float32) for pair in pairs]
        adjacency = self._joint_adjacency(graph_input)
        frozen, temperature, _ = self._train(
            everyone, adjacency, known["labels"], known["splits"], known["seed"]
        )
        return frozen, temperature, inputs, adjacency[-len(graph_input) :]

    def _joint_adjacency(self, graph_input: Block) -> sparse.csr_matrix:
        everyone: Block = np.vstack([self.population_["graph_input"], np.asarray(graph_input)])
        if isinstance(graph_input, pd.DataFrame):
            everyone = pd.DataFrame(everyone, columns=graph_input.columns).infer_objects()
        return fit_adjacency(seeded_graph(self.graph, self.population_["seed"]), everyone, None)


def _view_names(chosen: str | Sequence[str] | None, parameter: str, known: list[str]) -> list[str]:
    names = list(dict.fromkeys(as_list(chosen)))
    if unknown := [name for name in names if name not in known]:
        raise ValueError(
            f"{parameter} names {shortlist(map(quote, unknown))}, but the views of X are "
            f"{shortlist(map(quote, known))}. Name views with make_views, or with views=."
        )
    return names


def _side_by_side(blocks: list[Any]) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    return pd.concat(blocks, axis=1) if isinstance(blocks[0], pd.DataFrame) else np.hstack(blocks)
