"""What the two multi-kernel estimators share: fitting views, and predicting from them."""

import warnings
from collections.abc import Mapping
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import ClassifierMixin, clone
from sklearn.utils import compute_class_weight, gen_batches
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skneuro._base.estimator import Estimator
from skneuro._base.limits import check_limit
from skneuro._base.messages import quote, shortlist
from skneuro._base.scaling import SCALINGS, apply_scaling, fit_scaling
from skneuro._base.sklearn_private import (
    HasMethods,
    Interval,
    StrOptions,
    check_sample_weight,
    fit_context,
)
from skneuro._base.splits import Split, inner_splits
from skneuro._base.validation import AllowsNanMixin, as_numbers, encode_labels
from skneuro._base.views import split_views

from ._calibration import calibrated_logits, fit_calibration, no_calibration
from ._held_out import weights_from_evidence
from ._kernels import Term, stack_kernels
from ._pairs import class_votes

if TYPE_CHECKING:
    from ._problem import Path, Problem

MAX_SUBJECTS = 30_000
MAX_KERNELS = 500
MAX_KERNEL_VALUES = 2**32  # kernels x subjects x subjects
QUERIES_AT_ONCE = 2048
KERNELS = {"linear", "rbf"}
PRODUCT = "*"


class BaseMultiKernelSVM(AllowsNanMixin, ClassifierMixin, Estimator):
    """A multi-kernel SVM, given a rule for C."""

    weights: str
    loss: str
    selector: Any
    kernel: Any
    gamma: float
    products: Any
    scaling: Any
    class_weight: Any
    probability: bool
    cv: Any
    tol: float
    random_state: Any
    views_: dict[str, np.ndarray]
    n_features_in_: int

    __metadata_request__fit = {"groups": True}
    _parameter_constraints: dict[str, Any] = {
        "weights": [StrOptions({"cv", "simplemkl", "uniform"})],
        "loss": [StrOptions({"hinge", "squared"})],
        "selector": [None, HasMethods(["fit", "get_support"]), dict],
        "views": [None, dict],
        "kernel": [StrOptions(KERNELS), dict],
        "gamma": [Interval(Real, 0, None, closed="neither")],
        "products": [None, list, tuple],
        "scaling": [StrOptions(SCALINGS), dict],
        "class_weight": [None, StrOptions({"balanced"}), dict],
        "probability": ["boolean"],
        "cv": ["cv_object"],
        "tol": [Interval(Real, 1e-9, 1, closed="left")],
        "random_state": ["random_state"],
    }

    def _choose_C(
        self, problem: "Problem", weights: np.ndarray | None, splits: list[Split]
    ) -> tuple["Path", np.ndarray | None]:
        """Return the path at the one chosen C, and its held-out decisions if they are known."""
        raise NotImplementedError

    @fit_context(prefer_skip_nested_validation=False)
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit on views.

        ``sample_weight`` multiplies each subject's C. Rows with the same value in
        ``groups``, such as one person's scans, stay on one side of every inner split.
        """
        problem = self._pose(X, y, sample_weight)
        counted = np.flatnonzero(problem.costs)
        splits = inner_splits(self.cv, problem.codes, groups, self.random_state)
        splits = [
            (train, test)
            for train, test in splits
            if len(set(problem.codes[np.intersect1d(train, counted)])) == len(self.classes_)
        ]
        path, held_out = self._choose_C(problem, self._weigh(problem, splits), splits)
        self._keep(problem, path)
        if self.probability and not splits:
            warnings.warn(
                "A class is too small to split, so the probabilities follow the margins without "
                "being calibrated on held-out subjects. Add subjects before you rely on them.",
                stacklevel=4,
            )
            self.calibration_ = no_calibration(len(self.classes_))
        elif self.probability:
            if held_out is None:
                held_out = problem.held_out(splits, [path])[0, 0]
            rows = np.concatenate([test for _, test in splits])
            self.calibration_ = fit_calibration(held_out, problem.codes[rows], problem.costs[rows])
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the margin for the second of two classes, or else each class's votes.

        With ``probability``, return calibrated log-odds instead.
        """
        decisions = self._pairwise_decisions(X)
        if not self.probability:
            return decisions[:, 0] if len(self.classes_) == 2 else class_votes(decisions)
        check_is_fitted(self, "calibration_")
        logits = calibrated_logits(decisions, self.calibration_)
        return logits[:, 1] - logits[:, 0] if len(self.classes_) == 2 else logits

    def predict(self, X: Any) -> np.ndarray:
        """Return each subject's class."""
        scores = self.decision_function(X)
        return self.classes_[
            (scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)
        ]

    @available_if(lambda self: self.probability)
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return calibrated probabilities. The likeliest class is the one that is predicted."""
        scores = self.decision_function(X)
        return softmax(np.c_[np.zeros(len(scores)), scores] if scores.ndim == 1 else scores, axis=1)

    @property
    def coef_(self) -> np.ndarray:
        """The weights (pairs of classes, columns of X), in the units of X, for linear kernels."""
        check_is_fitted(self)
        if self.gammas_ or len(self.terms_) > len(self.views_):
            raise AttributeError("coef_ exists only when every kernel is linear.")
        coef = np.zeros((len(self.dual_coef_), self.n_features_in_))
        for (view,), factor in zip(self.terms_, self.kernel_factors_, strict=True):
            vectors, scale = self.support_vectors_[view], self.scalings_[view]["scale"]
            coef[:, self.support_[view]] += (
                factor / max(vectors.shape[1], 1) * (self.dual_coef_ @ vectors) / scale
            )
        return coef

    def _pose(self, X: Any, y: Any, sample_weight: Any) -> "Problem":
        from ._problem import Problem  # numba is slow to import

        blocks = split_views(self, X, reset=True, combines=True)
        views = {name: as_numbers(block) for name, block in blocks.items()}
        first = next(iter(views.values()))
        self.classes_, codes = encode_labels(y, first)
        self.terms_ = [(name,) for name in views] + self._product_terms()
        _check_size(len(codes), len(self.terms_))

        scalings = self._by_view("scaling", "auto", SCALINGS)
        self.scalings_ = {name: fit_scaling(view, scalings[name]) for name, view in views.items()}
        views = {name: apply_scaling(view, self.scalings_[name]) for name, view in views.items()}
        self.selectors_ = {
            name: clone(selector).fit(views[name], codes)
            for name, selector in self._by_view("selector", None).items()
            if selector is not None
        }
        kernels = self._by_view("kernel", "linear", KERNELS)
        self.gammas_ = {name: self.gamma for name in views if kernels[name] == "rbf"}
        costs = self._costs(codes, sample_weight)
        squared = self.loss == "squared"
        return Problem(
            views, codes, costs, self.selectors_, self.gammas_, self.terms_, squared, self.tol
        )

    def _costs(self, codes: np.ndarray, sample_weight: Any) -> np.ndarray:
        costs = check_sample_weight(
            sample_weight, codes, dtype=np.float64, ensure_non_negative=True
        )
        by_class = compute_class_weight(
            self.class_weight, classes=self.classes_, y=self.classes_[codes]
        )
        costs = costs * by_class[codes]
        if len(unweighted := self.classes_[np.bincount(codes, costs) <= 0].tolist()):
            raise ValueError(
                f"Every weight is zero in class {shortlist(map(quote, unweighted))}. "
                "Give each class a subject of positive weight."
            )
        return costs

    def _by_view(self, parameter: str, default: Any, choices: Any = None) -> dict[str, Any]:
        """Spread a parameter over the views, or complete one that is given by view."""
        value = getattr(self, parameter)
        if not isinstance(value, Mapping):
            return dict.fromkeys(self.views_, value)
        self._check_view_names(parameter, value)
        if choices and not set(value.values()) <= choices:
            raise ValueError(f"Each {parameter} must be among {sorted(choices)}, got {value}.")
        return {name: value.get(name, default) for name in self.views_}

    def _product_terms(self) -> list[Term]:
        for term in self.products or []:
            if isinstance(term, str) or len(term) < 2:
                raise ValueError(f"products must hold tuples of two or more views, got {term!r}.")
            self._check_view_names("products", term)
        return [tuple(term) for term in self.products or []]

    def _check_view_names(self, parameter: str, names: Any) -> None:
        if unknown := [name for name in names if name not in self.views_]:
            raise ValueError(
                f"{parameter} names {shortlist(map(quote, unknown))}, but the views are "
                f"{shortlist(map(quote, self.views_))}."
            )

    def _weigh(self, problem: "Problem", splits: list[Split]) -> np.ndarray | None:
        """Return the kernels' weights, or ``None`` if the solver is to learn them."""
        alone = np.eye(len(problem.terms))
        if self.weights == "simplemkl":
            return None
        if self.weights == "uniform" or len(alone) == 1 or not splits:
            return alone.mean(axis=0)
        paths = [problem.path(np.ones(1), weights) for weights in alone]
        rows = np.concatenate([test for _, test in splits])
        return weights_from_evidence(problem.held_out(splits, paths)[:, 0], problem.signs[:, rows])

    def _keep(self, problem: "Problem", path: "Path") -> None:
        duals, weights = path.duals[0], path.weights[0]
        used = duals.any(axis=0)
        self.C_ = float(path.Cs[0])
        self.kernel_weights_ = {
            PRODUCT.join(map(str, term)): float(weight)
            for term, weight in zip(self.terms_, weights, strict=True)
        }
        self.kernel_factors_ = weights * problem.scales
        self.dual_coef_, self.intercept_ = duals[:, used], path.intercepts[0]
        selected = problem.selected(problem.supports)
        self.support_vectors_ = {name: view[used] for name, view in selected.items()}
        self.support_ = dict(self.views_)
        for name, kept in problem.supports.items():
            self.support_[name] = self.views_[name][kept]
            self.scalings_[name] = {key: row[kept] for key, row in self.scalings_[name].items()}

    def _pairwise_decisions(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        views = {}
        for name, block in split_views(self, X, reset=False).items():
            values = as_numbers(block)
            if name in self.selectors_:
                values = values[:, self.selectors_[name].get_support()]
            views[name] = apply_scaling(values, self.scalings_[name])
        decisions = []
        for rows in gen_batches(len(values), QUERIES_AT_ONCE):
            queries = {name: view[rows] for name, view in views.items()}
            kernels = stack_kernels(queries, self.support_vectors_, self.gammas_, self.terms_)
            decisions.append(np.tensordot(self.kernel_factors_, kernels, 1) @ self.dual_coef_.T)
        return np.concatenate(decisions) + self.intercept_


def _check_size(n_subjects: int, n_kernels: int) -> None:
    remedy = "A kernel grows with the square of the cohort: use a linear model or a GCN."
    check_limit(n_subjects, MAX_SUBJECTS, "subjects", remedy)
    check_limit(n_kernels, MAX_KERNELS, "kernels", "Merge views, or group columns with views=.")
    check_limit(n_kernels * n_subjects**2, MAX_KERNEL_VALUES, "kernel values", remedy)
