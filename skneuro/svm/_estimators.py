"""The multi-kernel SVM at a given C, and with C chosen on inner splits."""

from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import numpy as np

from skneuro._base.sklearn_private import Interval, StrOptions
from skneuro._base.splits import Split

from ._base import BaseMultiKernelSVM
from ._held_out import mean_loss, score_by_C

if TYPE_CHECKING:
    from ._problem import Path, Problem


class MultiKernelSVM(BaseMultiKernelSVM):
    """A support vector machine on a weighted sum of one kernel for each view.

    Each view is imputed, centred and scaled on the training subjects, and each kernel is
    scaled to a mean diagonal of 1, so that a view's width and units do not decide its weight.
    Several classes are fitted in pairs, as by ``SVC``, and share the kernels' weights.

    Parameters
    ----------
    C : float, default=1.0
        The cost of an error: less regularisation as it grows.
    weights : {"cv", "simplemkl", "uniform"}, default="cv"
        How to weigh the kernels. ``"cv"`` goes by how well each alone classifies held-out
        subjects, and stays near uniform when the evidence is weak. ``"simplemkl"`` minimises
        the SVM's objective, which favours wide and label-selected views, even of noise.
    loss : {"hinge", "squared"}, default="hinge"
        The squared loss gives the least-squares SVM, in which every subject counts. It does
        better where the classes overlap heavily.
    selector : selector or dict of them by view, default=None
        Fitted on each view, and refitted in every inner split. Give it here and not as an
        earlier step, which would have seen the inner splits' held-out labels.
    views : dict, default=None
        The columns of each view. By default they are read from names like ``view__feature``.
    kernel : {"linear", "rbf"} or dict of them by view, default="linear"
        The kind of kernel.
    gamma : float, default=0.5
        The RBF kernel is ``exp(-gamma * mean((x - x') ** 2))`` on the scaled view.
    products : list of tuples of view names, default=None
        Further kernels, each the product of those views' kernels. With ``("edges", "age")``
        and an RBF on age, the pattern of edges may change with age.
    scaling : {"auto", "shared", "standard"} or dict of them by view, default="auto"
        One scale for the whole view, or one for each column. ``"auto"`` shares one unless
        the columns' SDs span more than a factor of ten.
    class_weight : "balanced" or dict, default=None
        Multiplies C by class.
    probability : bool, default=False
        Whether to calibrate probabilities on held-out decisions. Predictions then follow them.
    cv : int or splitter, default=5
        The inner splits, for ``weights="cv"`` and for probabilities. A number of folds is
        stratified, and shrinks to fit the smallest class.
    tol : float, default=1e-5
        The solver's tolerance, and the relative duality gap for ``"simplemkl"``.
    random_state : int or RandomState, default=0
        Seeds the inner folds.

    Attributes
    ----------
    kernel_weights_ : dict
        The weight of each view, and of each product as ``"edges*age"``. They sum to 1.
    coef_ : ndarray of shape (n_pairs_of_classes, n_features)
        For linear kernels: the change in margin, towards the pair's later class, per unit of
        each column of ``X``. Columns that were not selected have 0.
    support_ : dict
        By view, the positions in ``X`` of the columns that the model uses.
    selectors_ : dict
        By view, the fitted selector.

    Examples
    --------
    >>> from skneuro import Connectome, FisherSelector, MultiKernelSVM, make_views
    >>> from skneuro.datasets import make_cohort
    >>> X, y = make_cohort(60, effect_size=2, random_state=0)
    >>> views = make_views(edges=(Connectome(), "series"), person=("passthrough", ["age"]))
    >>> svm = MultiKernelSVM(selector=FisherSelector()).fit(views.fit_transform(X), y)
    >>> svm.kernel_weights_["edges"] > svm.kernel_weights_["person"]
    True
    """

    _parameter_constraints = BaseMultiKernelSVM._parameter_constraints | {
        "C": [Interval(Real, 0, None, closed="neither")]
    }

    def __init__(
        self,
        C: float = 1.0,
        *,
        weights: str = "cv",
        loss: str = "hinge",
        selector: Any = None,
        views: dict[str, Any] | None = None,
        kernel: str | dict[str, str] = "linear",
        gamma: float = 0.5,
        products: list[tuple[str, ...]] | None = None,
        scaling: str | dict[str, str] = "auto",
        class_weight: Any = None,
        probability: bool = False,
        cv: Any = 5,
        tol: float = 1e-5,
        random_state: Any = 0,
    ) -> None:
        self.C = C
        self.weights = weights
        self.loss = loss
        self.selector = selector
        self.views = views
        self.kernel = kernel
        self.gamma = gamma
        self.products = products
        self.scaling = scaling
        self.class_weight = class_weight
        self.probability = probability
        self.cv = cv
        self.tol = tol
        self.random_state = random_state

    def _choose_C(
        self, problem: "Problem", weights: np.ndarray | None, splits: list[Split]
    ) -> tuple["Path", None]:
        return problem.path(np.array([self.C], dtype=float), weights), None


class MultiKernelSVMCV(BaseMultiKernelSVM):
    """A :class:`MultiKernelSVM` that chooses C on inner splits.

    It gives what a grid search over C would, but computes each kernel once (once a split, with
    a selector), and starts every fit from the solution on all the training subjects.

    Parameters
    ----------
    Cs : int or sequence of float, default=11
        The candidates, or how many to space evenly in logarithm from 2**-5 to 2**5.
        A tie goes to the smallest.
    cv : int or splitter, default=5
        The inner splits, such as ``LeaveOneOut()``. A number of folds is stratified, and
        shrinks to fit the smallest class. If no split is possible, C is the middle candidate.
    scoring : {"accuracy", "balanced_accuracy", "roc_auc", "neg_loss"}, default="accuracy"
        Averaged over the splits, or pooled over them if a test side lacks a class. The last is
        the model's own loss on held-out subjects: it is smooth in C, so its choice is steadier.
    weights, loss, selector, views, kernel, gamma, products, scaling
        As for :class:`MultiKernelSVM`.
    class_weight, probability, tol, random_state
        As for :class:`MultiKernelSVM`.

    Attributes
    ----------
    C_ : float
        The chosen candidate.
    Cs_, inner_scores_ : ndarray
        The candidates in rising order, and their scores. These chose C, so they are
        optimistic: measure performance with :func:`evaluate`.
    kernel_weights_, coef_, support_, selectors_
        As for :class:`MultiKernelSVM`.

    Examples
    --------
    >>> from skneuro import Connectome, MultiKernelSVMCV, make_views
    >>> from skneuro.datasets import make_cohort
    >>> X, y = make_cohort(40, random_state=0)
    >>> views = make_views(r=(Connectome(), "series"), f=(Connectome("granger"), "series"))
    >>> MultiKernelSVMCV(Cs=[0.1, 1, 10]).fit(views.fit_transform(X), y).C_ in [0.1, 1, 10]
    True
    """

    _parameter_constraints = BaseMultiKernelSVM._parameter_constraints | {
        "Cs": [Interval(Integral, 2, 1000, closed="both"), "array-like"],
        "scoring": [StrOptions({"accuracy", "balanced_accuracy", "roc_auc", "neg_loss"})],
    }

    def __init__(
        self,
        Cs: Any = 11,
        *,
        cv: Any = 5,
        scoring: str = "accuracy",
        weights: str = "cv",
        loss: str = "hinge",
        selector: Any = None,
        views: dict[str, Any] | None = None,
        kernel: str | dict[str, str] = "linear",
        gamma: float = 0.5,
        products: list[tuple[str, ...]] | None = None,
        scaling: str | dict[str, str] = "auto",
        class_weight: Any = None,
        probability: bool = False,
        tol: float = 1e-5,
        random_state: Any = 0,
    ) -> None:
        self.Cs = Cs
        self.cv = cv
        self.scoring = scoring
        self.weights = weights
        self.loss = loss
        self.selector = selector
        self.views = views
        self.kernel = kernel
        self.gamma = gamma
        self.products = products
        self.scaling = scaling
        self.class_weight = class_weight
        self.probability = probability
        self.tol = tol
        self.random_state = random_state

    def _choose_C(
        self, problem: "Problem", weights: np.ndarray | None, splits: list[Split]
    ) -> tuple["Path", np.ndarray | None]:
        Cs = 2 ** np.linspace(-5, 5, self.Cs) if isinstance(self.Cs, Integral) else self.Cs
        self.Cs_ = np.unique(np.asarray(Cs, dtype=float))
        if not len(self.Cs_) or not (np.isfinite(self.Cs_) & (self.Cs_ > 0)).all():
            raise ValueError(f"Cs must hold positive numbers, got {self.Cs!r}.")
        if not splits:
            self.inner_scores_ = np.full(len(self.Cs_), np.nan)
            return problem.path(self.Cs_[[len(self.Cs_) // 2]], weights), None

        path = problem.path(self.Cs_, weights)
        # A smooth loss, unlike a count, does not hang on the subjects at the boundary.
        held_out = problem.held_out(splits, [path], polish=self.scoring != "neg_loss")[0]
        rows = np.concatenate([test for _, test in splits])
        signs = problem.signs[:, rows]
        if self.scoring == "neg_loss":
            self.inner_scores_ = -mean_loss(held_out, signs, problem.costs[rows], problem.squared)
        else:
            sizes = [len(test) for _, test in splits]
            self.inner_scores_ = score_by_C(
                held_out, problem.codes[rows], signs, sizes, self.scoring
            )
        best = int(self.inner_scores_.round(12).argmax())
        return path.at(best), held_out[best]
