"""Follow feature names through one fitted model to its classifier."""

import re
from typing import Any

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.utils.validation import check_is_fitted

from skneuro._base.views import SEPARATOR, UNNAMED_VIEW
from skneuro.svm._base import BaseMultiKernelSVM
from skneuro.svm._kernels import view_kernel

from ._steps import chain, walk

_EDGE = re.compile(r"(.+?)(--|->)(.+)")
_RADIOMIC = re.compile(r"(.+)_(?:original|wavelet|log|square|exp|gradient|lbp)[^_]*_[a-z2D]+_[^_]+")


def used_features(model: Any) -> pd.DataFrame:
    """Return the features that reach the classifier, with its weights on them (or NaN)."""
    *steps, classifier = chain(model)
    check_is_fitted(classifier)
    steps = [step for step in steps if not hasattr(step, "fit_resample")]
    kept: Any = slice(None)
    if isinstance(classifier, BaseMultiKernelSVM):
        weights, signed = _kernel_slopes(classifier), True
        kept = np.unique(np.concatenate(list(classifier.support_.values())))
    else:
        weights, signed = _weights(classifier), hasattr(classifier, "coef_")
    if hasattr(classifier, "coef_") and steps and isinstance(steps[-1], PCA):
        weights, kept = np.atleast_2d(classifier.coef_), slice(None)
        classifier = steps.pop()
        scale = np.sqrt(classifier.explained_variance_) if classifier.whiten else 1
        weights = weights / scale @ classifier.components_

    columns = {
        "importance": np.abs(weights).mean(axis=0),
        "coefficient": weights[0] if signed and len(weights) == 1 else np.nan,
    }
    return pd.DataFrame(columns, pd.Index(_names_into(classifier, steps), name="feature")).iloc[
        kept
    ]


def split_names(features: pd.Index) -> pd.DataFrame:
    """Read the view, and the two ends of an edge or the region, from each feature's name."""
    columns = ["view", "source", "target", "directed", "region"]
    return pd.DataFrame(map(_split_name, features.astype(str).tolist()), features, columns)


def _split_name(feature: str) -> tuple[Any, ...]:
    view, _, name = feature.rpartition(SEPARATOR)
    edge, radiomic = _EDGE.fullmatch(name), _RADIOMIC.fullmatch(name)
    source, link, target = edge.groups() if edge else (None, None, None)
    return view or UNNAMED_VIEW, source, target, link == "->", radiomic and radiomic[1]


def regions_by_view(model: Any) -> dict[str, list[str]]:
    """Return all the regions of each connectome, including those whose edges were dropped."""
    regions = {
        view or UNNAMED_VIEW: [str(region) for region in step.regions_]
        for view, step in walk(model)
        if hasattr(step, "regions_")
    }
    if not regions and hasattr(model, "feature_names_in_"):  # the edges were extracted beforehand
        edges = split_names(pd.Index(model.feature_names_in_)).dropna(subset="source")
        regions = {str(view): ends(rows) for view, rows in edges.groupby("view")}
    return regions


def ends(edges: pd.DataFrame) -> list[str]:
    """Return the regions that the edges touch, in order of appearance."""
    return list(pd.unique(edges[["source", "target"]].to_numpy().ravel()))


def _weights(classifier: Any) -> np.ndarray:
    for name in ("coef_", "feature_importances_"):
        if hasattr(classifier, name):
            return np.atleast_2d(getattr(classifier, name))
    return np.full((1, classifier.n_features_in_), np.nan)


def _kernel_slopes(svm: BaseMultiKernelSVM) -> np.ndarray:
    """Return the decision's slope along each scaled feature, or NaN in an RBF view.

    In a product of kernels the slope depends on the other views, such as age, so it
    is averaged over the support vectors.
    """
    vectors = svm.support_vectors_
    slopes = np.zeros((len(svm.dual_coef_), svm.n_features_in_))
    for term, factor in zip(svm.terms_, svm.kernel_factors_, strict=True):
        for position, view in enumerate(term):
            if view in svm.gammas_:
                slopes[:, svm.support_[view]] = np.nan
                continue
            others = np.ones((1, 1))
            for other in term[:position] + term[position + 1 :]:
                others = others * view_kernel(
                    vectors[other], vectors[other], svm.gammas_.get(other)
                )
            pull = (svm.dual_coef_ * others.mean(axis=0)) @ vectors[view]
            slopes[:, svm.support_[view]] += factor * pull / max(vectors[view].shape[1], 1)
    return slopes


def _names_into(step: Any, before: list[Any]) -> Any:
    """Name the columns that a step receives, asking the steps before it if it saw no names."""
    # A step that got a bare array and gave a table has made its names up: x0, x1, ...
    made_up = len(before) > 1 and not hasattr(before[-1], "feature_names_in_")
    if hasattr(step, "feature_names_in_") and not made_up:
        return step.feature_names_in_
    if not before:
        return [f"x{i}" for i in range(step.n_features_in_)]
    *earlier, last = before
    if not hasattr(last, "get_feature_names_out"):
        raise ValueError(
            f"{type(last).__name__} does not name its output, so features cannot be traced through "
            "it. For a FunctionTransformer, pass feature_names_out='one-to-one'."
        )
    return last.get_feature_names_out(_names_into(last, earlier) if earlier else None)
