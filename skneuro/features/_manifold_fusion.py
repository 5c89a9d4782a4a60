"""Fusion of several views by hybrid manifold learning with dynamic weighting (HMLDW)."""

import warnings
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from scipy.linalg import helmert
from sklearn.base import TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skneuro._base.estimator import Estimator
from skneuro._base.limits import check_limit
from skneuro._base.scaling import SCALINGS, apply_scaling, fit_scaling
from skneuro._base.sklearn_private import (
    Interval,
    StrOptions,
    check_feature_names_in,
    fit_context,
)
from skneuro._base.validation import AllowsNanMixin, as_numbers, encode_labels
from skneuro._base.views import split_views

from ._hmldw import ZERO, heat_laplacian, minimize

MAX_SUBJECTS = 20_000


class ManifoldFusion(AllowsNanMixin, TransformerMixin, Estimator):
    """Fuse views into the few features that predict the class smoothly on their graphs.

    This is HMLDW: a regression of the labels on all views, with a penalty that
    zeroes whole features, and another for predictions that differ between
    neighbouring subjects. Each view has its own neighbours, and the views on
    which the predictions are smoothest get the most weight. ``transform``
    returns the kept features, scaled, with the training mean in place of NaN.

    Parameters
    ----------
    n_components : int, default=256
        The most features to keep. Fewer are kept when the others score zero.
    sparsity : float, default=0.1
        The penalty on features, as a share of the one that zeroes all at ``p=1``.
    smoothness : float, default=1.0
        The penalty on differences between neighbours.
    temperature : float, default=0.05
        How even the view weights are, relative to the labels' sum of squares.
    p : float, default=1.0
        The power of each feature's norm in the penalty, between 0 and 2. Lower is sparser.
    n_neighbors : int, default=10
        The neighbours of each subject in each view.
    scaling : {"standard", "shared", "auto"}, default="standard"
        Scale each column, or give all columns of a view one scale. ``"auto"``
        shares unless their units differ.
    views : dict, default=None
        The columns of each view. By default they come from ``view__feature`` names.
    max_iter : int, default=300
    tol : float, default=1e-5
        Stop when an iteration gains less than this share of the labels' sum of squares.

    Attributes
    ----------
    view_weights_ : dict
        The weight of each view's graph, by name. They sum to 1.
    scores_ : ndarray of shape (n_features_in_,)
        The norm of each column's coefficients, or 0.
    support_ : ndarray of bool
        Which columns are kept.
    scaling_ : dict
        The ``mean`` and ``scale`` of the kept columns.
    objective_ : ndarray of shape (n_iter_,)
        The objective after each iteration. It never rises.
    n_iter_ : int
    views_ : dict
        The column positions of each view.

    Examples
    --------
    >>> import numpy as np
    >>> from skneuro import ManifoldFusion
    >>> X, y = np.random.default_rng(0).normal(size=(60, 8)), np.arange(60) % 2
    >>> X[:, 1] += 4 * y
    >>> fusion = ManifoldFusion(1, views={"mri": range(4), "noise": range(4, 8)}).fit(X, y)
    >>> fusion.get_feature_names_out()
    array(['x1'], dtype=object)
    >>> max(fusion.view_weights_, key=fusion.view_weights_.get)
    'mri'
    """

    _parameter_constraints = {
        "n_components": [Interval(Integral, 1, None, closed="left")],
        "sparsity": [Interval(Real, 0, 1, closed="neither")],
        "smoothness": [Interval(Real, 0, None, closed="left")],
        "temperature": [Interval(Real, 0, None, closed="neither")],
        "p": [Interval(Real, 0, 2, closed="neither")],
        "n_neighbors": [Interval(Integral, 1, None, closed="left")],
        "scaling": [StrOptions(SCALINGS)],
        "views": [None, Mapping],
        "max_iter": [Interval(Integral, 1, None, closed="left")],
        "tol": [Interval(Real, 0, None, closed="left")],
    }

    def __init__(
        self,
        n_components: int = 256,
        *,
        sparsity: float = 0.1,
        smoothness: float = 1.0,
        temperature: float = 0.05,
        p: float = 1.0,
        n_neighbors: int = 10,
        scaling: str = "standard",
        views: Mapping[str, Any] | None = None,
        max_iter: int = 300,
        tol: float = 1e-5,
    ) -> None:
        self.n_components = n_components
        self.sparsity = sparsity
        self.smoothness = smoothness
        self.temperature = temperature
        self.p = p
        self.n_neighbors = n_neighbors
        self.scaling = scaling
        self.views = views
        self.max_iter = max_iter
        self.tol = tol

    @fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: Any, y: Any) -> Self:
        """Weigh the views and score the columns on the training subjects."""
        blocks = split_views(self, X, reset=True, combines=True)
        classes, codes = encode_labels(y, next(iter(blocks.values())))
        remedy = "Each view compares all their pairs: fit on a sample, or use FisherSelector."
        check_limit(len(codes), MAX_SUBJECTS, "subjects", remedy)

        # A column in no view keeps an infinite scale and a row of zeros, so it is never chosen.
        rows = np.zeros((self.n_features_in_, len(codes)))
        scaling = {"mean": np.zeros(len(rows)), "scale": np.full(len(rows), np.inf)}
        laplacians = []
        for name, columns in self.views_.items():
            view = as_numbers(blocks[name])
            view_scaling = fit_scaling(view, self.scaling)
            view = apply_scaling(view, view_scaling)
            laplacians.append(heat_laplacian(view, self.n_neighbors))
            rows[columns] = view.T
            for key, values in view_scaling.items():
                scaling[key][columns] = values

        # Centred one-hot labels span one dimension fewer than the classes. A rotation into it
        # changes no norm, and for two classes it makes every product with a vector.
        target = helmert(len(classes)).T[codes]
        target -= target.mean(axis=0)
        strongest_pull = np.linalg.norm(rows @ target, axis=1).max()
        solution = minimize(
            rows,
            target,
            laplacians,
            l1=self.smoothness,
            l2=2 * self.sparsity * max(strongest_pull, ZERO),
            p=self.p,
            tau=self.temperature * np.sum(target**2),
            max_iter=self.max_iter,
            tol=self.tol,
        )
        if not solution.converged:
            message = f"ManifoldFusion had not converged at max_iter={self.max_iter}. Raise it."
            warnings.warn(message, ConvergenceWarning, stacklevel=4)

        norms = np.linalg.norm(solution.coef, axis=1)
        self.scores_ = np.where(solution.nonzero, norms, 0)
        self.support_ = self._choose(norms, varies=np.isfinite(scaling["scale"]))
        self.scaling_ = {key: values[self.support_] for key, values in scaling.items()}
        self.view_weights_ = dict(zip(self.views_, solution.view_weights.tolist(), strict=True))
        self.objective_, self.n_iter_ = solution.objective, len(solution.objective)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return the kept columns, scaled and imputed as in ``fit``."""
        check_is_fitted(self, "support_")
        blocks = split_views(self, X, reset=False)
        place = np.cumsum(self.support_) - 1
        kept = np.empty((len(next(iter(blocks.values()))), self.support_.sum()))
        for name, columns in self.views_.items():
            chosen = self.support_[columns]
            kept[:, place[columns[chosen]]] = as_numbers(blocks[name])[:, chosen]
        return apply_scaling(kept, self.scaling_)

    def get_support(self, indices: bool = False) -> np.ndarray:
        """Return a mask of the kept columns, or with ``indices`` their positions."""
        check_is_fitted(self, "support_")
        return np.flatnonzero(self.support_) if indices else self.support_

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the kept columns, which still carry their views."""
        support = self.get_support()
        return check_feature_names_in(self, input_features)[support]

    def _choose(self, norms: np.ndarray, varies: np.ndarray) -> np.ndarray:
        """Mark the largest non-zero norms, and at least one column."""
        if not varies.any():
            raise ValueError("Every column is constant or missing, so none can be kept. Check X.")
        ranked = np.lexsort([-norms, -self.scores_, ~varies])
        support = np.zeros(len(norms), bool)
        support[ranked[: np.clip(np.count_nonzero(self.scores_), 1, self.n_components)]] = True
        return support

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
