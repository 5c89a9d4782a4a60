"""Evaluation.

`evaluate`, with all its default checks and the intervals, beside scikit-learn's `cross_validate`
with the same seven metrics, on the same folds and one thread. Both run the same fits, so this is a
limit. The ABIDE rows use the 871 subjects' CC200 series or their 19,900 edges. The rows with a
trivial model show the overhead alone, on simulated tables with site, age, sex and motion.
"""

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import make_scorer
from sklearn.model_selection import LeaveOneOut, StratifiedKFold, cross_validate
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

from benchmarks.harness import Limit, Row, best_time
from skneuro import Connectome, evaluate
from skneuro.datasets import fetch_abide
from skneuro.metrics import specificity

FOLDS = StratifiedKFold(10, shuffle=True, random_state=0)
METRICS = ["accuracy", "balanced_accuracy", "recall", "precision", "f1", "roc_auc"]
SCORING = {name: name for name in METRICS} | {"specificity": make_scorer(specificity)}


def compare(work, model, X, y, cv=FOLDS, scoring=SCORING, repeat=1):
    seconds = best_time(lambda: evaluate(model, X, y, cv).intervals, repeat)
    peer = best_time(lambda: cross_validate(model, X, y, cv=cv, scoring=scoring), repeat)
    return Row(work, seconds, "`cross_validate`", peer, Limit.goal)


def phenotypes(n):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.uniform(8, 60, n), "mean_fd": rng.random(n)})
    return X.assign(site=rng.integers(20, size=n), sex=rng.choice(["F", "M"], n)), np.arange(n) % 2


def run():
    with threadpool_limits(1):
        X, y = fetch_abide(["rois_cc200"])
        edges = Connectome().fit_transform(X["rois_cc200"])
        model = make_pipeline(
            make_column_transformer((Connectome(), ["rois_cc200"])), RidgeClassifier()
        )
        yield compare("ABIDE, Pearson + ridge from files, 10 folds", model, X, y)
        yield compare("ABIDE, ridge on an array of edges, 10 folds", RidgeClassifier(), edges, y)

        trivial = DummyClassifier()
        for n in (100, 10_000):
            yield compare(
                f"Trivial model, {n:,} subjects, 10 folds", trivial, *phenotypes(n), repeat=3
            )
        work = "Trivial model, 871 subjects, leave-one-out (the peer: accuracy alone)"
        yield compare(work, trivial, *phenotypes(871), LeaveOneOut(), "accuracy")
