"""Check the splits that a model makes within its training subjects."""

from collections.abc import Iterator, Mapping
from numbers import Integral
from typing import Any

from sklearn.base import is_classifier
from sklearn.feature_selection import SelectorMixin, VarianceThreshold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import TargetEncoder
from sklearn.utils import get_tags

from skneuro._base.messages import quote, shortlist
from skneuro.inspection._steps import branches, chain, is_estimator, nested
from skneuro.svm import MultiKernelSVM

from ._cohort import Cohort
from ._findings import Finding
from ._fitting import lacks_splitter


def check_supervised_step(models: Mapping[str, Any]) -> Finding:
    """Warn of a step that learns from the labels in front of one that tunes itself."""
    faults = dict.fromkeys(
        f"{type(first).__name__} before {type(second).__name__} in {quote(name)}"
        for name, model in models.items()
        for first, second in _supervised_then_tuned(model)
    )
    if not faults:
        return Finding(
            "passed", "No step learns from the labels in front of one that tunes itself."
        )
    return Finding(
        "warning",
        f"A supervised step stands in front of one that tunes itself: {shortlist(faults)}. Its "
        "inner test subjects have shaped their own features, so it may choose badly, though the "
        "outer scores stay honest. Pass the step as selector, or search over the whole pipeline.",
    )


def check_inner_groups(models: Mapping[str, Any], cohort: Cohort) -> Finding:
    """Warn of an inner splitter that would put one group on both sides."""
    if cohort.groups is None:
        return Finding("not run", "No groups were given.")
    faults = [
        f"{type(step).__name__} in {quote(name)}"
        for name, model in models.items()
        for step in nested(model)
        if _ignores_groups(step)
    ]
    if not faults:
        return Finding("passed", "Every inner split keeps groups whole.")
    return Finding(
        "warning",
        f"The inner folds of {shortlist(faults)} ignore groups, so tuning may reward recognising "
        "a person. Give it cv=StratifiedGroupKFold().",
    )


def _supervised_then_tuned(model: Any) -> Iterator[tuple[Any, Any]]:
    for pipeline in nested(model):
        steps = chain(pipeline) if isinstance(pipeline, Pipeline) else []
        for position, step in enumerate(steps):
            tuned = [inner for inner in nested(step) if _tunes_itself(inner)]
            for earlier in steps[:position] if tuned else ():
                yield from (
                    (inner, tuned[0]) for inner in _leaves(earlier) if _is_supervised(inner)
                )


def _leaves(step: Any) -> list[Any]:
    inner = [leaf for _, branch in branches(step) if is_estimator(branch) for leaf in chain(branch)]
    return [leaf for branch in inner for leaf in _leaves(branch)] if branches(step) else [step]


def _is_supervised(step: Any) -> bool:
    if isinstance(step, SelectorMixin):
        return not isinstance(step, VarianceThreshold)
    if isinstance(step, TargetEncoder):  # it cross-fits the rows that it passes on
        return False
    if hasattr(step, "fit_resample"):  # copies of a subject land on both inner sides
        return getattr(step, "_sampling_type", None) == "over-sampling"
    return hasattr(step, "__sklearn_tags__") and (
        is_classifier(step) or get_tags(step).target_tags.required
    )


def _tunes_itself(step: Any) -> bool:
    if isinstance(step, MultiKernelSVM):
        return step.weights == "cv"
    return hasattr(step, "cv") and not isinstance(step, TargetEncoder)


def _ignores_groups(step: Any) -> bool:
    if not hasattr(step, "cv") or type(step).__module__.startswith("skneuro"):
        return False
    if isinstance(step.cv, Integral | None):
        return not lacks_splitter(step)
    routing = getattr(step.cv, "get_metadata_routing", None)
    return routing is not None and not routing().consumes("split", ["groups"])
