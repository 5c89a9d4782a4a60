"""What models settled on while they were fitted."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ._steps import chain, fitted_folds, nested, walk

# Parameters that estimators with a ``cv`` of their own report, with a trailing underscore.
_TUNED = ("C", "alpha", "l1_ratio", "gamma", "n_features")


def view_weights(fitted: Any, model: str | None = None) -> pd.DataFrame:
    """Return the weight of each kernel or view, in each fold.

    Parameters
    ----------
    fitted : Evaluation, fitted model or list of fitted models
        With a step that has ``kernel_weights_`` or ``view_weights_``.
    model : str, default=None
        Which model of an evaluation, if it has several.

    Returns
    -------
    DataFrame
        One row per fold and one column per view; no columns if no step weighs views.

    Examples
    --------
    >>> from skneuro.datasets import make_cohort
    >>> from skneuro.inspection import view_weights
    >>> from skneuro.pipelines import make_connectome_mkl
    >>> X, y = make_cohort(30, n_regions=6, random_state=0)
    >>> list(view_weights(make_connectome_mkl("series").fit(X, y)))
    ['pearson', 'sparse', 'granger']
    """
    rows = []
    for fold in fitted_folds(fitted, model):
        found = [
            getattr(step, name)
            for _, step in walk(fold)
            for name in ("view_weights_", "kernel_weights_")
            if hasattr(step, name)
        ]
        rows.append(dict(found[-1]) if found else {})
    return pd.DataFrame(rows).rename_axis(index="fold", columns="view")


def training_history(fitted: Any, model: str | None = None) -> pd.DataFrame:
    """Return the losses that each network recorded, epoch by epoch.

    Parameters
    ----------
    fitted : Evaluation, fitted model or list of fitted models
        With steps that have ``history_``.
    model : str, default=None
        Which model of an evaluation, if it has several.

    Returns
    -------
    DataFrame
        Columns ``fold``, ``network``, ``run`` (the member of an ensemble), ``curve``,
        ``epoch`` (from 1) and ``value``; no rows if there is no network.

    Examples
    --------
    >>> import numpy as np
    >>> from skneuro import StackedAutoencoder
    >>> from skneuro.inspection import training_history
    >>> X = np.random.default_rng(0).random((20, 8))
    >>> history = training_history(StackedAutoencoder(2, max_epochs=3).fit(X))
    >>> history["network"].unique().tolist()
    ['StackedAutoencoder']
    """
    rows = []
    for number, fold in enumerate(fitted_folds(fitted, model)):
        for view, step in walk(fold):
            history = getattr(step, "history_", [])
            network = f"{view}: {type(step).__name__}" if view else type(step).__name__
            for run, curves in enumerate([history] if isinstance(history, Mapping) else history):
                rows += [
                    (number, network, run, curve, epoch, value)
                    for curve, values in curves.items()
                    for epoch, value in enumerate(values, start=1)
                ]
    table = pd.DataFrame(rows, columns=["fold", "network", "run", "curve", "epoch", "value"])
    return table.dropna(ignore_index=True)


def chosen_parameters(model: Any) -> dict[str, Any]:
    """Return what the searches and self-tuning steps of one fitted model chose."""
    chosen: dict[str, Any] = {}
    # A search within a pipeline is a parameter of it; the steps that it refitted are not.
    for search in nested(model):
        chosen |= getattr(search, "best_params_", {})
    for view, step in walk(model):
        prefix = "" if step is chain(model)[-1] else f"{view or type(step).__name__.lower()}__"
        for name in _TUNED if hasattr(step, "cv") else ():
            value = vars(step).get(f"{name}_")
            if value is not None and np.ravel(value)[0] is not None:
                chosen[prefix + name] = np.ravel(value)[0].item()
    return chosen
