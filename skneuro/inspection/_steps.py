"""Find the steps within a model, fitted or not."""

from collections.abc import Iterator, Mapping
from typing import Any

from sklearn.compose import ColumnTransformer
from sklearn.pipeline import FeatureUnion, Pipeline

from skneuro._base.messages import quote, shortlist
from skneuro._base.views import SEPARATOR


def is_estimator(value: Any) -> bool:
    """Tell an estimator from a class, ``"passthrough"`` or any other parameter."""
    return hasattr(value, "fit") and hasattr(value, "get_params") and not isinstance(value, type)


def chain(model: Any) -> list[Any]:
    """Return the steps that data pass through in turn, opening pipelines and fitted searches."""
    model = getattr(model, "best_estimator_", model)
    if isinstance(model, Pipeline):
        return [inner for _, step in model.steps if is_estimator(step) for inner in chain(step)]
    return [model]


def branches(step: Any) -> list[tuple[str, Any]]:
    """Return the named transformers that a step runs side by side."""
    if isinstance(step, ColumnTransformer):
        return [entry[:2] for entry in getattr(step, "transformers_", step.transformers)]
    return list(step.transformer_list) if isinstance(step, FeatureUnion) else []


def walk(model: Any, view: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each step that data pass through, with the view that it belongs to, if any."""
    for step in chain(model):
        yield view, step
        for name, branch in branches(step):
            if is_estimator(branch):
                yield from walk(branch, f"{view}{SEPARATOR}{name}" if view else name)


def nested(model: Any) -> list[Any]:
    """Return the model and every estimator among its parameters, at any depth."""
    return [model, *filter(is_estimator, model.get_params(deep=True).values())]


def pick(by_model: Mapping[str, Any], model: str | None) -> Any:
    """Return the entry of the named model, or of the only one."""
    if model is None and len(by_model) == 1:
        return next(iter(by_model.values()))
    if model is None or model not in by_model:
        raise ValueError(f"Pass model, as one of {shortlist(map(quote, by_model))}.")
    return by_model[model]


def fitted_folds(fitted: Any, model: str | None) -> list[Any]:
    """Return one fitted model a fold, from a model, a list of them or an ``Evaluation``."""
    if is_estimator(fitted):
        return [fitted]
    folds = list(pick(fitted.estimators, model) if hasattr(fitted, "estimators") else fitted)
    if not folds:
        raise ValueError("There are no fitted models. Run evaluate with return_estimators=True.")
    return folds
