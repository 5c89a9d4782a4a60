"""Cross-validate several models on the same folds."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.metrics import confusion_matrix, roc_auc_score
from sklearn.model_selection import check_cv, cross_validate
from sklearn.utils import _safe_indexing

from .._base.splits import inner_splits
from .._base.validation import encode_labels
from ..metrics._classification import confusion_measures
from ._result import Evaluation


def evaluate(
    models: Any, X: Any, y: Any, cv: Any = 10, groups: Any = None, n_jobs: int | None = None
) -> Evaluation:
    """Cross-validate one model, or a dict of them, on the same folds."""
    models = models if isinstance(models, Mapping) else {"model": models}
    classes, codes = encode_labels(y, X)
    if isinstance(cv, int):
        splits = inner_splits(cv, codes, groups, 0)
    else:
        splits = list(check_cv(cv).split(X, y, groups))
    subjects = getattr(X, "index", None) if hasattr(X, "iloc") else pd.RangeIndex(len(codes))
    tables, estimators = [], {}
    for name, model in models.items():
        routed = groups is not None and model.get_metadata_routing().consumes("fit", ["groups"])
        with config_context(enable_metadata_routing=bool(routed)):
            estimators[name] = cross_validate(
                model,
                X,
                y,
                cv=splits,
                n_jobs=n_jobs,
                scoring=lambda *_: 0,
                error_score="raise",
                return_estimator=True,
                params={"groups": groups} if routed else None,
            )["estimator"]
        for fold, (fitted, (_, test)) in enumerate(zip(estimators[name], splits, strict=True)):
            X_test = _safe_indexing(X, test)
            if hasattr(fitted, "decision_function"):
                score = fitted.decision_function(X_test)
            else:
                score = fitted.predict_proba(X_test)[:, 1]
            columns = {"y_true": classes[codes[test]], "y_pred": fitted.predict(X_test)}
            columns = {"model": name, "fold": fold, **columns, "score": score}
            tables.append(pd.DataFrame(columns, index=subjects[test]))
    predictions = pd.concat(tables)

    def measure(rows: pd.DataFrame) -> pd.Series:
        counts = confusion_matrix(rows["y_true"], rows["y_pred"], labels=classes)
        auc = roc_auc_score(rows["y_true"], rows["score"])
        return pd.Series(confusion_measures(counts, 1) | {"auc": auc}, dtype=float)

    pooled = any(len(np.unique(codes[test])) < len(classes) for _, test in splits)
    parts = predictions.groupby(["model"] if pooled else ["model", "fold"], sort=False)
    scores = parts[["y_true", "y_pred", "score"]].apply(measure).groupby("model", sort=False).mean()
    return Evaluation(scores, predictions, estimators)
