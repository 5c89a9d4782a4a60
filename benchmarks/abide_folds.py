"""The ABIDE protocol, run so that pipelines share a fold's views and a long run can resume."""

import functools
import time
import warnings

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import LeaveOneGroupOut, StratifiedKFold
from threadpoolctl import threadpool_limits

from skneuro import make_views
from skneuro._base.cache import cache_folder, cached
from skneuro._base.fingerprint import fingerprint

MEMORY = "output/abide_folds"  # keyed on parameters, not on code: delete it after a change


def repeated_folds(y):
    repeats = (StratifiedKFold(10, shuffle=True, random_state=seed) for seed in range(3))
    return [split for cv in repeats for split in cv.split(y, y)]


def site_folds(X):
    return list(LeaveOneGroupOut().split(X, groups=X["site"]))


def score_folds(pipelines, X, y, splits):
    """Return the accuracy, AUC and one-core seconds of each pipeline in each fold.

    Every pipeline starts with ``make_views``. A view that several have is fitted once a fold,
    on its training subjects, and its time counts for each of them.
    """
    folder, rows = cache_folder(MEMORY, "folds"), []
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*regions are constant")
        for fold, (train, test) in enumerate(splits):
            sides, views = (X.iloc[train], y.iloc[train], X.iloc[test]), {}
            truth = y.iloc[test].to_numpy()
            for name, pipeline in pipelines.items():
                key = fingerprint([pipeline, train, y.to_numpy()])
                run = functools.partial(_predict, pipeline, *sides, views)
                scores, threshold, seconds = cached(folder, key, run)
                accuracy = np.mean((scores > threshold) == truth)
                rows.append((name, fold, accuracy, roc_auc_score(truth, scores), seconds))
                print(*rows[-1], sep="\t", flush=True)
    return pd.DataFrame(rows, columns=["model", "fold", "accuracy", "auc", "seconds"])


def _predict(pipeline, X_train, y_train, X_test, views):
    parts = []
    for name, transformer, columns in pipeline[0].transformers:
        key = fingerprint([transformer, list(columns)])
        if key not in views:
            start, step = time.process_time(), make_views(view=(transformer, columns))
            blocks = step.fit_transform(X_train, y_train), step.transform(X_test)
            views[key] = *blocks, time.process_time() - start
        *blocks, seconds = views[key]
        names = [name + column.removeprefix("view") for column in blocks[0].columns.tolist()]
        parts.append([*(block.set_axis(names, axis=1) for block in blocks), seconds])
    seen, new, view_seconds = zip(*parts, strict=True)

    start = time.process_time()
    model = clone(pipeline[1:]).fit(pd.concat(seen, axis=1), y_train)
    if hasattr(model, "predict_proba"):
        scores, threshold = model.predict_proba(pd.concat(new, axis=1))[:, 1], 0.5
    else:
        scores, threshold = model.decision_function(pd.concat(new, axis=1)), 0
    return scores, threshold, time.process_time() - start + sum(view_seconds)
