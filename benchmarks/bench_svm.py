"""Multi-kernel SVM.

One core, on the Pearson, sparse and Granger edges of 127 real ABIDE subjects (AAL). The work is
leave-one-out inside leave-one-out over 11 values of C, with SimpleMKL weights. Each time is
scaled up from a sample: skneuro from 8 of the 127 outer folds, through `fit` and `predict` on the
table of edges; the precomputed peer, which fits one kernel and learns no weights, from one outer
fold; the Pipeline, which selects on each view and then fits a linear `SVC`, from 11 fits.
"""

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectFpr
from sklearn.model_selection import GridSearchCV, LeaveOneOut, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from benchmarks.bench_connectome import aal_cohort
from benchmarks.harness import Row, best_time
from skneuro import FisherSelector, MultiKernelSVM, MultiKernelSVMCV
from skneuro.pipelines import make_connectome_mkl

N = 127
CS = 2.0 ** np.arange(-5, 6)
OUTER = list(LeaveOneOut().split(range(N)))


def nested_time(model, X, y, n_folds):
    folds = OUTER[:: N // n_folds][:n_folds]
    return best_time(lambda: cross_val_score(model, X, y, cv=folds), 1) * N / n_folds


def run():
    cohort, y = aal_cohort(N)
    edges = make_connectome_mkl()["views"].fit_transform(pd.DataFrame({"series": cohort}))
    ours = MultiKernelSVMCV(CS, cv=LeaveOneOut(), weights="simplemkl")
    with threadpool_limits(1):
        few = edges.iloc[::4][:30], y[::4][:30]
        plain = MultiKernelSVM(weights="simplemkl", views=ours.fit(*few).views_)
        values = few[0].to_numpy()
        accuracies = [
            np.mean(cross_val_predict(plain.set_params(C=C), values, few[1], cv=ours.cv) == few[1])
            for C in CS
        ]
        assert CS[np.argmax(accuracies)] == ours.C_, "the plain loop picks another C"

        pearson = edges.filter(like="pearson").to_numpy()
        pearson = pearson - pearson.mean(axis=0)
        kernel = pearson @ pearson.T / np.sum(pearson**2) * N
        search = GridSearchCV(SVC(kernel="precomputed"), {"C": CS}, cv=LeaveOneOut())
        peer = nested_time(search, kernel, y, 1)
        seconds = nested_time(ours, edges, y, 8)
        yield Row("Nested leave-one-out", seconds, "`GridSearchCV`, one kernel", peer, "20x")

        select = ColumnTransformer(
            [
                (view, make_pipeline(SelectFpr(alpha=0.05), StandardScaler()), columns)
                for view, columns in ours.views_.items()
            ]
        )
        pipeline = make_pipeline(select, SVC(kernel="linear"))
        search = GridSearchCV(pipeline, {"svc__C": CS}, cv=OUTER[:1], refit=False)
        peer = best_time(lambda: search.fit(edges, y), 1) * N * (N - 1)
        seconds = nested_time(ours.set_params(selector=FisherSelector(alpha=0.05)), edges, y, 8)
        work = "The same, selecting in every inner split"
        yield Row(work, seconds, "Pipeline in `GridSearchCV`", peer, "200x")
