"""The recommended classifier.

One core, from ABIDE's CC200 text files to out-of-fold predictions for 871 subjects, in the ten
folds of the protocol. skneuro runs all ten, with age and sex and with its inner tuning. nilearn's
tangent connectomes and an untuned logistic regression run the first fold, on series
already in memory, and that time is scaled up.
"""

import numpy as np
from nilearn.connectome import ConnectivityMeasure
from scipy.stats import zscore
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

from benchmarks.abide_folds import repeated_folds
from benchmarks.harness import Row, best_time
from skneuro.datasets import fetch_abide
from skneuro.pipelines import make_classifier


def run():
    X, y = fetch_abide("rois_cc200")
    folds = repeated_folds(y)[:10]

    scores = [np.nan_to_num(zscore(np.loadtxt(path))) for path in X["rois_cc200"]]
    tangent = ConnectivityMeasure(kind="tangent", vectorize=True, discard_diagonal=True)

    def seconds(model, X, cv):
        return best_time(lambda: print(cross_val_score(model, X, y, cv=cv, scoring="roc_auc")), 1)

    with threadpool_limits(1):
        ours = seconds(make_classifier("rois_cc200", phenotypes=["age", "sex"]), X, folds)
        peer = 10 * seconds(make_pipeline(tangent, LogisticRegression()), scores, folds[:1])
    yield Row("Ten folds on CC200", ours, "nilearn + logistic regression", peer, "10x")
