"""Connectomes.

One core, through `Connectome.fit_transform`, on real ABIDE series in memory (AAL, 116 regions).
Times are per subject. Pearson, tangent and Granger use 100 subjects. The sparse peer runs on
three subjects at its default tolerance, and the benchmark checks that skneuro's objective is no
higher. statsmodels is timed on 200 pairs and scaled to all 13,340.
"""

import contextlib
import functools
import io

import numpy as np
from nilearn.connectome import ConnectivityMeasure
from sklearn.linear_model import lasso_path
from statsmodels.tsa.stattools import grangercausalitytests
from threadpoolctl import threadpool_limits

from benchmarks.harness import Row, best_time, in_new_process
from skneuro import Connectome
from skneuro.connectome import read_series
from skneuro.connectome._sparse import lasso_weights
from skneuro.datasets import fetch_abide


def aal_cohort(n_subjects):
    """Return the first subjects that have no constant region, and their labels."""
    X, y = fetch_abide(
        "rois_aal", pipeline="dparsf", global_signal_regression=True, n_subjects=2 * n_subjects
    )
    series = X["rois_aal"].map(lambda path: read_series(path)[0])
    whole = series[series.map(lambda values: np.ptp(values, axis=0).all())].iloc[:n_subjects]
    return list(whole), y[whole.index].to_numpy()


def per_subject(estimator, cohort, repeat=3):
    return best_time(lambda: estimator.fit_transform(cohort), repeat) / len(cohort)


def scikit_learn_lassos(series, ratio, n_solved=None):
    scores = np.asfortranarray((series - series.mean(axis=0)) / series.std(axis=0))
    gram, weights = scores.T @ scores, np.zeros((series.shape[1],) * 2)
    for region in range(n_solved or len(gram)):
        others = np.delete(np.arange(len(gram)), region)
        Xy = gram[region, others]
        weights[region, others] = lasso_path(
            scores[:, others],
            scores[:, region],
            alphas=[ratio * np.abs(Xy).max() / len(scores)],
            precompute=gram[np.ix_(others, others)],
            Xy=Xy,
            check_input=False,
        )[1][:, 0]
    return weights


def check_objective(series, ratio, their_weights):
    gram = np.corrcoef(series.T)
    penalties = ratio * np.abs(gram - np.eye(len(gram))).max(axis=1)
    ours, theirs = (
        ((w @ gram / 2 - gram) * w).sum(axis=1) + penalties * np.abs(w).sum(axis=1)
        for w in (lasso_weights(gram, penalties), their_weights)
    )
    assert (ours <= theirs + 1e-12).all()


def statsmodels_pairs(series, n_pairs):
    with contextlib.redirect_stdout(io.StringIO()):
        for pair in np.argwhere(~np.eye(series.shape[1], dtype=bool))[:n_pairs]:
            grangercausalitytests(series[:, pair], [1])


def run():
    cohort, _ = aal_cohort(100)
    with threadpool_limits(1):
        for work, ours, theirs, goal in [
            ("Pearson", Connectome(), "correlation", "6x"),
            ("Partial", Connectome("partial"), "partial correlation", ""),
            ("Tangent, fit and transform", Connectome("tangent"), "tangent", "15x"),
        ]:
            peer = per_subject(ConnectivityMeasure(kind=theirs), cohort, repeat=2)
            yield Row(work, per_subject(ours, cohort), "nilearn", peer, goal)
        same = Connectome("tangent", shrinkage="ledoit_wolf", reference="geometric")
        yield Row("Tangent in nilearn's form", per_subject(same, cohort, 1), "nilearn", peer)

        few = cohort[::40]
        for ratio in (0.1, 0.05, 0.01):
            check_objective(few[0], ratio, scikit_learn_lassos(few[0], ratio))
            peer = [best_time(functools.partial(scikit_learn_lassos, s, ratio), 2) for s in few]
            ours = per_subject(Connectome("sparse", penalty_ratio=ratio), few)
            yield Row(f"Sparse, ratio {ratio}", ours, "`lasso_path`", np.mean(peer), "4x")

        peer = best_time(lambda: statsmodels_pairs(cohort[0], 200)) * 13_340 / 200
        ours = per_subject(Connectome("granger"), cohort)
        yield Row("Granger, all pairs", ours, "statsmodels", peer, "25,000x")

    ours = "from skneuro import Connectome, MultiKernelSVM"
    times = [[in_new_process(code)[0] for code in (ours, "import sklearn.svm")] for _ in range(3)]
    seconds, peer = np.min(times, axis=0)
    yield Row(f"`{ours}`", seconds, "`import sklearn.svm`", peer, "0.67x")
