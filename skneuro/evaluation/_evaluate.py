"""Cross-validate several models on the same folds."""

import platform
import sys
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping
from numbers import Integral, Real
from typing import Any

import pandas as pd
from sklearn.base import clone
from sklearn.utils import check_scalar

from skneuro._base.cache import cache_folder
from skneuro._base.cells import as_list
from skneuro._base.messages import quote, shortlist
from skneuro._base.splits import own_random_state
from skneuro.inspection._steps import chain, is_estimator

from ._cohort import describe_cohort
from ._confounds import find_confounds, score_confounds
from ._duplicates import check_identical_scans, check_same_person
from ._findings import CHECKS, Finding
from ._fitting import Runner, is_search
from ._folds import LEAVE_ONE_SITE_OUT, Splitting
from ._giveaways import check_giveaway_columns
from ._inner_splits import check_inner_groups, check_supervised_step
from ._permutation import check_permutation, shuffled_aucs
from ._result import Evaluation

_LIBRARIES = (
    "skneuro",
    "sklearn",
    "numpy",
    "scipy",
    "pandas",
    "nibabel",
    "nilearn",
    "numba",
    "torch",
)


def evaluate(
    models: Any,
    X: Any,
    y: Any,
    cv: Any = 10,
    groups: Any = None,
    n_jobs: int | None = None,
    *,
    n_repeats: int = 1,
    stratify_site: bool = False,
    site: Any = None,
    confounds: Any = None,
    pos_label: Any = None,
    n_permutations: int = 0,
    confidence: float = 0.95,
    skip_checks: Collection[str] = (),
    return_estimators: bool = True,
    memory: Any = None,
    random_state: Any = 0,
    verbose: int = 0,
) -> Evaluation:
    """Cross-validate models on the same folds, and check for the usual leaks.

    The checks run before any model is fitted. The same person or scan on both
    sides of a fold is an error, and so is a fold that fails.

    Parameters
    ----------
    models : classifier, or a dict or list of classifiers
        Each is cloned for each fold. A model that tunes itself, such as a
        ``GridSearchCV``, makes the cross-validation nested.
    X : DataFrame, Series, array or list
        One row per subject.
    y : array-like of shape (n_subjects,)
        Two or more classes, at most 50.
    cv : int, "leave-one-site-out", splitter or iterable of splits, default=10
        A number gives shuffled folds that are stratified by class and keep groups
        whole. It shrinks to the size of the smallest class.
    groups : str or array-like of shape (n_subjects,), default=None
        The person behind each row, or the column that holds it. It reaches inner
        searches and early stopping too.
    n_jobs : int, default=None
        The number of folds to run at once, on joblib's current backend.
    n_repeats : int, default=1
        How often to repeat a number of folds, with seeds counting up from ``random_state``.
    stratify_site : bool, default=False
        Whether to stratify a number of folds by site as well as by class.
    site : str or array-like of shape (n_subjects,), default=None
        Each subject's site, or the column that holds it. By default that is a column
        named ``site`` or ``site_id``, if there is one.
    confounds : list of str or DataFrame, default=None
        The columns to score without imaging. By default they are the site, and columns
        with the usual names for age, sex and motion.
    pos_label : label, default=None
        The patients' class. Of two classes it is by default the later in sorted order,
        unless that is a word for controls, such as ``"control"`` or ``"HC"``. More
        classes are averaged, each against the rest.
    n_permutations : int, default=0
        How often to rerun everything with the labels shuffled within each site.
    confidence : float, default=0.95
        The level of the intervals.
    skip_checks : list of str, default=()
        Names of checks not to run, as in ``Evaluation.checks``.
    return_estimators : bool, default=True
        Whether to keep the fitted models, which :mod:`skneuro.inspection` reads.
    memory : path or joblib.Memory, default=None
        A folder for finished folds, from which an interrupted run resumes.
    random_state : int, RandomState or None, default=0
        The seed of the folds and permutations. Models keep their own.
    verbose : int, default=0
        Whether to show a progress bar.

    Returns
    -------
    Evaluation
        With ``scores``, ``predictions``, ``checks``, ``to_html`` and more.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn.pipeline import make_pipeline
    >>> from skneuro import Connectome, evaluate, make_views
    >>> from skneuro.datasets import make_cohort
    >>> X, y = make_cohort(40, effect_size=3, random_state=0)
    >>> model = make_pipeline(make_views(edges=(Connectome(), "series")), LogisticRegression())
    >>> result = evaluate({"pearson": model}, X, y, cv=5)
    >>> bool(result.scores.loc["pearson", "auc"] > 0.9)
    True
    """
    # Not validate_params, which would blame a model's invalid parameter on this function.
    check_scalar(n_repeats, "n_repeats", Integral, min_val=1)
    check_scalar(n_permutations, "n_permutations", Integral, min_val=0)
    check_scalar(confidence, "confidence", Real, min_val=0, max_val=1, include_boundaries="neither")
    models = _name_models(models)
    skipped = _known_checks(skip_checks)
    X, table, cohort = describe_cohort(X, y, groups, site, pos_label)
    seed = random_state
    if not isinstance(seed, Integral):
        seed = own_random_state(random_state).randint(2**30)
    splitting = Splitting(_reusable(cv), n_repeats, stratify_site, int(seed))
    folds = splitting.folds(X, cohort)

    findings = dict.fromkeys(CHECKS, Finding("not run", "Skipped on request."))

    def check(name: str, function: Callable[..., Finding], *arguments: Any) -> None:
        if name not in skipped:
            findings[name] = function(*arguments)
            if findings[name].status == "warning":
                warnings.warn(findings[name].detail, stacklevel=3)

    check("same_person", check_same_person, table, cohort, folds)
    check("identical_scans", check_identical_scans, table, cohort, folds)
    check("giveaway_columns", check_giveaway_columns, table, cohort, models)
    check("supervised_step", check_supervised_step, models)
    check("inner_groups", check_inner_groups, models, cohort)
    columns = find_confounds([] if "confounds" in skipped else confounds, table, cohort)
    confound_scores, finding = score_confounds(columns, cohort, folds, confidence)
    check("confounds", lambda: finding)

    runner = Runner(models, X, cache_folder(memory, "folds"), n_jobs, verbose)
    (results,) = runner.run([(cohort, folds)], return_estimators)
    evaluation = Evaluation(
        models,
        confidence,
        confound_scores,
        pd.DataFrame(),
        {"seed": splitting.seed, "cv": _show(cv, folds.description), "versions": _versions()},
        cohort,
        folds,
        results,
        findings,
    )
    if not n_permutations:
        findings["permutation"] = Finding("not run", "Pass n_permutations to run it.")
    elif "permutation" not in skipped:
        evaluation.permutation_scores = shuffled_aucs(runner, splitting, cohort, n_permutations)
        check("permutation", check_permutation, evaluation.permutation_test, n_permutations)
    return evaluation


def _name_models(models: Any) -> dict[str, Any]:
    if isinstance(models, Mapping):
        named = [(str(name), model) for name, model in models.items()]
    else:
        listed = models if isinstance(models, list | tuple) else [models]
        named = [(_classifier_name(model), model) for model in listed]
    unique: dict[str, Any] = {}
    for position, (name, model) in enumerate(named, start=1):
        if not (is_estimator(model) and hasattr(model, "predict")):
            raise ValueError(
                f"Model {quote(name)} is not a classifier. Pass an estimator with fit and predict, "
                "such as SVC(), or a dict of them."
            )
        unique[f"{name} {position}" if name in unique else name] = clone(model)
    if not unique:
        raise ValueError("models is empty. Pass a classifier, or a dict of them.")
    return unique


def _classifier_name(model: Any) -> str:
    last = chain(model)[-1]
    return _classifier_name(last.estimator) if is_search(last) else type(last).__name__


def _known_checks(names: Collection[str]) -> set[str]:
    names = set(as_list(names))
    if unknown := sorted(names - set(CHECKS)):
        raise ValueError(
            f"There is no check {shortlist(map(quote, unknown))}. "
            f"Choose among {shortlist(map(quote, CHECKS))}."
        )
    return names


def _reusable(cv: Any) -> Any:
    """Read a generator of splits once, since permutations need them again."""
    if isinstance(cv, str) and cv != LEAVE_ONE_SITE_OUT:
        raise ValueError(f"cv={quote(cv)} is unknown. Did you mean '{LEAVE_ONE_SITE_OUT}'?")
    if cv is None or isinstance(cv, Integral):
        return 10 if cv is None else check_scalar(cv, "cv", Integral, min_val=2)
    return list(cv) if isinstance(cv, Iterable) and not hasattr(cv, "split") else cv


def _show(cv: Any, description: str) -> str:
    return repr(cv) if hasattr(cv, "get_n_splits") else description


def _versions() -> dict[str, str]:
    loaded = {name: sys.modules[name].__version__ for name in _LIBRARIES if name in sys.modules}
    return {"python": platform.python_version()} | {name: str(v) for name, v in loaded.items()}
