"""Fit each model in each fold, and predict the subjects that it has not seen."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Integral
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
import sklearn
from sklearn.base import clone
from sklearn.model_selection import StratifiedGroupKFold
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.parallel import Parallel, delayed
from tqdm import tqdm

from skneuro._base.cache import cached
from skneuro._base.cells import as_table
from skneuro._base.fingerprint import fingerprint
from skneuro._base.messages import quote, shortlist
from skneuro._base.sklearn_private import safe_indexing
from skneuro._base.splits import Split
from skneuro.datasets._sidecars import files_beside
from skneuro.inspection._choices import chosen_parameters
from skneuro.inspection._steps import is_estimator, nested

from ._cohort import Cohort
from ._folds import Folds

_GROUP_BLIND_BY_DEFAULT = ("LogisticRegressionCV", "RFECV", "CalibratedClassifierCV")


@dataclass
class Predictions:
    """What one model did in one fold, or in all folds end to end."""

    predicted: np.ndarray  # positions in the cohort's classes
    scores: np.ndarray  # (predictions, classes), for ranking
    probabilities: np.ndarray | None = None
    fit_times: list[float] = field(default_factory=list)
    parameters: list[dict[str, Any]] = field(default_factory=list)
    estimators: list[Any] = field(default_factory=list)

    @classmethod
    def join(cls, folds: list["Predictions"]) -> "Predictions":
        """Put folds end to end."""
        probabilities = [fold.probabilities for fold in folds if fold.probabilities is not None]
        return cls(
            np.concatenate([fold.predicted for fold in folds]),
            np.concatenate([fold.scores for fold in folds]),
            np.concatenate(probabilities) if len(probabilities) == len(folds) else None,
            [seconds for fold in folds for seconds in fold.fit_times],
            [chosen for fold in folds for chosen in fold.parameters],
            [estimator for fold in folds for estimator in fold.estimators],
        )


class Runner:
    """Runs the models over folds of one ``X``, with a cache, jobs and a progress bar."""

    def __init__(
        self,
        models: Mapping[str, Any],
        X: Any,
        folder: Path | None,
        n_jobs: int | None,
        verbose: int,
    ) -> None:
        self.models, self.X, self.folder = models, X, folder
        self.n_jobs, self.verbose = n_jobs, verbose
        data_key = fingerprint([X, files_beside(_text_and_images(X))]) if folder else ""
        self.keys = {name: data_key and data_key + fingerprint(models[name]) for name in models}

    def run(
        self, labellings: list[tuple[Cohort, Folds]], keep_estimators: bool
    ) -> list[dict[str, Predictions]]:
        """Return each model's out-of-fold predictions, for each set of labels."""
        tasks = (
            delayed(_run_fold)(
                self.models[name],
                self.X,
                (cohort.classes, cohort.codes, cohort.groups),
                split,
                keep_estimators,
                self.folder,
                self.keys[name],
                f"fold {number} of model {quote(name)}",
            )
            for cohort, folds in labellings
            for name in self.models
            for number, split in enumerate(folds.splits)
        )
        total = len(self.models) * sum(len(folds.splits) for _, folds in labellings)
        results = Parallel(self.n_jobs, return_as="generator")(tasks)
        if self.verbose:
            results = tqdm(results, "evaluate", total, unit="fold")
        done = iter(list(results))
        return [
            {name: Predictions.join([next(done) for _ in folds.splits]) for name in self.models}
            for _, folds in labellings
        ]


def is_search(step: Any) -> bool:
    """Tell whether the step is a search such as ``GridSearchCV``."""
    return hasattr(type(step), "_run_search")


def lacks_splitter(step: Any) -> bool:
    """Tell whether a scikit-learn step has a bare number of folds, which ``groups`` can refine."""
    known = is_search(step) or type(step).__name__ in _GROUP_BLIND_BY_DEFAULT
    return known and isinstance(step.cv, Integral | None)


def _text_and_images(X: Any) -> Any:
    if isinstance(X, pd.DataFrame | pd.Series):
        return pd.DataFrame(X).select_dtypes(exclude="number").to_numpy(object).flat
    if isinstance(X, np.ndarray):
        return X.flat if X.dtype.kind in "OU" else []
    return as_table(X).to_numpy().flat if isinstance(X, list | tuple) else []


def _run_fold(
    model: Any,
    X: Any,
    targets: tuple[Any, ...],
    split: Split,
    keep_estimator: bool,
    folder: Path | None,
    key: str,
    title: str,
) -> Predictions:
    def compute() -> Any:
        result = _fit_and_predict(model, X, targets, split, keep_estimator)
        # The cache's plain pickle would refuse a lambda, or a class from the user's script.
        return joblib.wrap_non_picklable_objects(result, keep_wrapper=False) if folder else result

    key = fingerprint([key, *targets, *split, keep_estimator]) if folder else ""
    try:
        return cached(folder, key, compute)
    except Exception as error:
        error.add_note(f"Raised in {title}.")
        raise


def _fit_and_predict(
    model: Any, X: Any, targets: tuple[Any, ...], split: Split, keep_estimator: bool
) -> Predictions:
    (classes, codes, groups), (train, test) = targets, split
    model = clone(model)
    if hasattr(model, "__sklearn_tags__") and get_tags(model).input_tags.pairwise:
        X = safe_indexing(X, train, axis=1)
    start = time.perf_counter()
    X_train, y_train = safe_indexing(X, train), classes[codes[train]]
    if groups is None:
        model.fit(X_train, y_train)
    else:
        _fit_with_groups(model, X_train, y_train, groups[train])
    seconds = time.perf_counter() - start
    del X_train

    result = _predict(model, safe_indexing(X, test), classes)
    result.fit_times, result.parameters = [seconds], [chosen_parameters(model)]
    result.estimators = [model] if keep_estimator else []
    return result


def _fit_with_groups(model: Any, X: Any, y: np.ndarray, groups: np.ndarray) -> None:
    n_groups = len(pd.unique(groups))
    for step in filter(lacks_splitter, nested(model)):
        if n_groups > 1:
            step.set_params(cv=StratifiedGroupKFold(min(step.cv or 5, n_groups)))
    try:
        routed = bool(model.get_metadata_routing().consumes("fit", ["groups"]))
    except NotImplementedError:  # AdaBoost cannot route, but a search around it takes groups
        routed, passed = False, is_search(model)
    else:
        passed = routed
    with sklearn.config_context(enable_metadata_routing=routed):
        model.fit(X, y, **({"groups": groups} if passed else {}))


def _predict(model: Any, X: Any, classes: np.ndarray) -> Predictions:
    # Extract the test subjects' features once, not once for each of three methods.
    while type(model) is Pipeline or is_search(model):
        if is_search(model):
            model = model.best_estimator_
        else:
            *steps, model = (step for _, step in model.steps)
            for step in filter(is_estimator, steps):
                X = step.transform(X)

    labels = np.ravel(model.predict(X))
    predicted = pd.Index(classes).get_indexer(labels)
    if (predicted < 0).any():
        raise ValueError(
            f"{type(model).__name__} predicted {shortlist(map(quote, labels[predicted < 0]), 3)}, "
            "which is not a class of y. evaluate needs classifiers."
        )
    probabilities = scores = None
    if hasattr(model, "predict_proba"):
        probabilities = scores = np.asarray(model.predict_proba(X), float)
    # scikit-learn's scorers rank two classes by decision values, and more by probabilities.
    if hasattr(model, "decision_function") and (scores is None or len(classes) == 2):
        scores = np.asarray(model.decision_function(X), float)
        if scores.size == len(labels):
            scores = scores.reshape(-1, 1) * [-1, 1]
    if scores is None:
        scores = np.eye(len(classes))[predicted]
    if any(values is not None and np.isnan(values).any() for values in (scores, probabilities)):
        raise ValueError(f"{type(model).__name__} gave NaN scores. Check its input for NaN.")
    return Predictions(predicted, scores, probabilities)
