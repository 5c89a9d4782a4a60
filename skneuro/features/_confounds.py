"""Regress confounds out of features."""

from typing import Any

import numpy as np

from skneuro._base.blocks import column_blocks

from ._covariates import COLUMNS_CONSTRAINT, Adjuster, Table, find_columns
from ._site_model import fit_site_model


class ConfoundRegressor(Adjuster):
    """Remove the linear effect of confounds, as estimated on the training subjects.

    Each feature becomes what it would be for a subject with average confounds, so it
    keeps its unit and its training mean. Missing features stay missing.

    Parameters
    ----------
    confounds : str, int or list of them, default="confounds"
        The columns of ``X`` that hold the confounds, which leave the output. ``"age"``
        also finds ``view__age``, and the name of a view stands for all its columns.
        Text and pandas categories get an effect for each value. A missing value or a
        new category counts as average. There may be 1,000 confounds and categories.

    Attributes
    ----------
    coef_ : ndarray of shape (n_terms, n_features_out)
        The effect of one standard deviation of each confound or category.
    covariates_ : list of dict
        Each confound's ``column``, ``categories``, ``mean`` and ``scale``.
    feature_columns_ : ndarray of shape (n_features_out,)
        The positions of the features in ``X``.

    Examples
    --------
    >>> import pandas as pd
    >>> from skneuro import ConfoundRegressor
    >>> X = pd.DataFrame({"thickness": [3.0, 2.9, 2.6, 2.7], "age": [20, 30, 40, 50]})
    >>> ConfoundRegressor("age").fit_transform(X).ravel().round(2)
    array([2.82, 2.84, 2.66, 2.88])
    """

    _parameter_constraints: dict[str, Any] = {"confounds": COLUMNS_CONSTRAINT}

    def __init__(self, confounds: Any = "confounds") -> None:
        self.confounds = confounds

    def _fit(self, X: Table, y: Any) -> tuple[np.ndarray, np.ndarray]:
        self._fit_columns(X, y, find_columns(X, self.confounds, "confounds"), [])
        features, design = self._features(X), self._design(X)
        self.coef_ = fit_site_model(features, design, np.zeros(len(X), int), n_sites=1).coef
        return features, design

    def _adjust(self, X: Table, features: np.ndarray, design: np.ndarray) -> np.ndarray:
        adjusted = np.empty_like(features)
        for block in column_blocks(*features.shape):
            effect = np.matmul(design, self.coef_[:, block], out=adjusted[:, block])
            np.subtract(features[:, block], effect, out=effect)
        return adjusted
