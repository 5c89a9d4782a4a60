"""The features, edges and regions that models use, across folds."""

from typing import Any

import pandas as pd

from ._steps import fitted_folds
from ._tracing import regions_by_view, split_names, used_features

_MEASURES = ["frequency", "importance", "coefficient"]


def feature_importance(fitted: Any, model: str | None = None) -> pd.DataFrame:
    """Return how often each feature reaches the classifier, and how much it weighs there.

    Names are followed through selectors, scalers and views, and weights back
    through a final PCA. A feature weighs 0 in the folds that dropped it. Weights are
    in the units that the classifier works in: after any scaler, and after a
    multi-kernel SVM's own scaling. Where that multiplies a linear kernel by another,
    such as age's, a weight is the decision's mean slope over the support vectors.

    Parameters
    ----------
    fitted : Evaluation, fitted model or list of fitted models
        Pipelines and searches are opened.
    model : str, default=None
        Which model of an evaluation, if it has several.

    Returns
    -------
    DataFrame
        One row per feature that any fold used, the most important first.

        - ``view``: the prefix of its name.
        - ``frequency``: the share of folds that used it.
        - ``importance``: the mean of ``abs(coef_)`` or of ``feature_importances_``;
          NaN for a classifier that has neither.
        - ``coefficient``: the mean of ``coef_``, for two classes. A positive value
          speaks for an evaluation's ``pos_label``, or else for ``classes_[1]``.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn.linear_model import LogisticRegression
    >>> from skneuro.inspection import feature_importance
    >>> X = pd.DataFrame({"icv": [1, 2, 2, 1], "hippocampus": [4, 4, 3, 3]})
    >>> feature_importance(LogisticRegression().fit(X, [0, 0, 1, 1])).index[0]
    'hippocampus'
    """
    return _traced(fitted, model)[["view", *_MEASURES]]


def edge_importance(fitted: Any, model: str | None = None) -> pd.DataFrame:
    """Return :func:`feature_importance` for the edges, with the regions at their ends.

    Parameters
    ----------
    fitted : Evaluation, fitted model or list of fitted models
        Pipelines and searches are opened.
    model : str, default=None
        Which model of an evaluation, if it has several.

    Returns
    -------
    DataFrame
        The columns of :func:`feature_importance`, and ``source``, ``target`` and
        ``directed``. ``attrs["regions"]`` lists all the regions of each view.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn.pipeline import make_pipeline
    >>> from skneuro import Connectome
    >>> from skneuro.datasets import make_cohort
    >>> from skneuro.inspection import edge_importance
    >>> X, y = make_cohort(20, n_regions=5, random_state=0)
    >>> edge_importance(make_pipeline(Connectome(), LogisticRegression()).fit(X["series"], y)).shape
    (10, 7)
    """
    edges = _traced(fitted, model).dropna(subset="source")
    if edges.empty:
        raise ValueError(
            "No edge reaches the classifier under its name, such as 'A--B'. Start the model with "
            "Connectome, or name the columns of X so, or use feature_importance."
        )
    edges = edges[["view", "source", "target", "directed", *_MEASURES]]
    edges.attrs["regions"] = regions_by_view(fitted_folds(fitted, model)[0])
    return edges


def consensus_connections(
    fitted: Any, model: str | None = None, *, min_frequency: float = 1.0
) -> pd.DataFrame:
    """Return the edges that were selected in every fold.

    Parameters
    ----------
    fitted : Evaluation, fitted model or list of fitted models
        Models with a selector, as a step or as the ``selector`` of the classifier.
        Without one, every edge is in every fold.
    model : str, default=None
        Which model of an evaluation, if it has several.
    min_frequency : float, default=1.0
        The least share of folds. At 0, every edge that was ever selected is listed.

    Returns
    -------
    DataFrame
        As :func:`edge_importance`, by ``frequency`` and then by ``importance``.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn.pipeline import make_pipeline
    >>> from skneuro import Connectome, FisherSelector, evaluate
    >>> from skneuro.datasets import make_cohort
    >>> from skneuro.inspection import consensus_connections
    >>> X, y = make_cohort(40, n_regions=6, effect_size=3, random_state=0)
    >>> model = make_pipeline(Connectome(), FisherSelector(k=3), LogisticRegression())
    >>> consensus_connections(evaluate(model, X["series"], y, cv=4))["frequency"].tolist()
    [1.0, 1.0, 1.0]
    """
    if not 0 <= min_frequency <= 1:
        raise ValueError(f"min_frequency is a share of folds, from 0 to 1, not {min_frequency}.")
    edges = edge_importance(fitted, model)
    edges = edges[edges["frequency"] >= min_frequency]
    return edges.sort_values("frequency", ascending=False, kind="stable")


def region_importance(fitted: Any, model: str | None = None) -> pd.DataFrame:
    """Sum :func:`feature_importance` over each region's edges or radiomic features.

    Parameters
    ----------
    fitted : Evaluation, fitted model or list of fitted models
        Pipelines and searches are opened.
    model : str, default=None
        Which model of an evaluation, if it has several.

    Returns
    -------
    DataFrame
        Indexed by view and region, the most important first. An edge gives half
        of its ``importance`` to each end. ``n_features`` is the number of the region's
        features that a fold uses, on average.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn.linear_model import LogisticRegression
    >>> from skneuro.inspection import region_importance
    >>> X = pd.DataFrame({"A--B": [0, 0, 1, 1], "A--C": [1, 1, 0, 0], "B--C": [0, 1, 0, 1]})
    >>> region_importance(LogisticRegression().fit(X, [0, 0, 1, 1])).index[0]
    ('features', 'A')
    """
    features = _traced(fitted, model)
    halves = features.assign(importance=features["importance"] / 2)
    shares = pd.concat(
        [features, *(halves.assign(region=halves[end]) for end in ("source", "target"))]
    )
    regions = shares.groupby(["view", "region"])[["importance", "frequency"]].sum(min_count=1)
    if regions.empty:
        raise ValueError(
            "No feature reaches the classifier under the name of an edge or a region, as "
            "Connectome and RadiomicsExtractor give them. Use feature_importance."
        )
    regions = regions.rename(columns={"frequency": "n_features"})
    return regions.sort_values(["importance", "n_features"], ascending=False)


def _traced(fitted: Any, model: str | None) -> pd.DataFrame:
    folds = fitted_folds(fitted, model)
    # One fold at a time: leave-one-out on 50,000 edges would not fit side by side.
    total = used_features(folds[0]).assign(frequency=1.0)
    for fold in folds[1:]:
        total = total.add(used_features(fold).assign(frequency=1.0), fill_value=0)
    table = total / len(folds)
    if hasattr(fitted, "pos_label") and fitted.pos_label == fitted.classes[0]:
        table["coefficient"] *= -1
    table = split_names(table.index).join(table)
    return table.sort_values(["importance", "frequency"], ascending=False, kind="stable")
