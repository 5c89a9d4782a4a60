"""Intervals against the exact performance of really trained models. ``pytest -s`` prints rates."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

from skneuro.evaluation._cohort import Cohort
from skneuro.evaluation._comparisons import compare_models
from skneuro.evaluation._fitting import Predictions
from skneuro.evaluation._folds import Folds
from skneuro.evaluation._scoring import METRICS, Scoring, must_pool
from skneuro.metrics._classification import confusion_measures

N_RUNS, N_FEATURES = 1000, 30
SLACK = 2 * np.sqrt(0.05 * 0.95 / N_RUNS)


def make_cohort(n_people, share, n_scans=1):
    codes = np.repeat(np.arange(n_people) < share * n_people, n_scans).astype(int)
    people = np.repeat(np.arange(n_people), n_scans)
    return Cohort(pd.RangeIndex(len(codes)), np.arange(2), codes, 1, None, None, people)


def make_folds(cohort, n_folds, n_repeats, rng):
    splits = []
    for _ in range(n_repeats):
        classes = cohort.codes[np.unique(cohort.people, return_index=True)[1]]
        order = np.lexsort((rng.random(len(classes)), classes))
        fold = (np.argsort(order) % n_folds)[cohort.people]
        splits += [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(n_folds)]
    return Folds(splits, "")


def nearest_centroid(cohort, folds, distance, rng):
    """Cross-validate on Gaussian classes; return the predictions and the models' true scores."""
    codes, people = cohort.codes, cohort.people
    X = np.sqrt(0.8) * rng.standard_normal((people.max() + 1, N_FEATURES))[people]
    X += np.sqrt(0.2) * rng.standard_normal(X.shape)
    X[:, 0] += distance * codes
    trains = np.ones((len(folds.splits), len(codes)))
    trains[folds.numbers, folds.rows] = 0
    low, high = (side @ X / side.sum(1)[:, None] for side in (trains * (1 - codes), trains * codes))
    directions = (high - low) / np.linalg.norm(high - low, axis=1, keepdims=True)
    cuts = np.sum(directions * (high + low) / 2, axis=1)
    scores = np.sum(X[folds.rows] * directions[folds.numbers], axis=1) - cuts[folds.numbers]

    gaps = distance * directions[:, 0]
    right = np.array([ndtr(cuts), ndtr(gaps - cuts)]).mean(axis=1)
    rates = np.array([[right[0], 1 - right[0]], [1 - right[1], right[1]]])
    truth = confusion_measures(rates * np.bincount(codes)[:, None], 1)
    truth["auc"] = ndtr(gaps / np.sqrt(2)).mean()
    return Predictions((scores > 0).astype(int), np.outer(scores, [-1, 1])), truth


@pytest.mark.parametrize(
    ("distance", "share", "n_scans", "n_folds", "n_repeats"),
    [
        pytest.param(0, 0.5, 1, 10, 1, id="no effect"),
        pytest.param(1, 0.5, 1, 10, 1, id="weak effect"),
        pytest.param(3, 0.5, 1, 10, 1, id="strong effect"),
        pytest.param(1, 0.2, 1, 5, 1, id="one patient in five"),
        pytest.param(1, 0.5, 3, 5, 1, id="three scans each"),
        pytest.param(0, 0.5, 1, 10, 3, id="no effect, 3 x 10 folds"),
        pytest.param(1, 0.5, 1, 100, 1, id="leave-one-out"),
    ],
)
def test_intervals_reach_their_coverage(distance, share, n_scans, n_folds, n_repeats):
    rng = np.random.default_rng(0)
    cohort = make_cohort(100, share, n_scans)
    folds = make_folds(cohort, n_folds, n_repeats, rng)
    pooled = must_pool(cohort, folds)
    covered, naive = [], []
    for _ in range(N_RUNS):
        predictions, truth = nearest_centroid(cohort, folds, distance, rng)
        scoring = Scoring.of(predictions, cohort, folds, pooled)
        ends = scoring.intervals(0.95)
        covered.append([ends[name, "low"] <= truth[name] <= ends[name, "high"] for name in METRICS])
        ends = replace(scoring, inflation=1).intervals(0.95)
        naive.append(ends["auc", "low"] <= truth["auc"] <= ends["auc", "high"])
    coverage = dict(zip(METRICS, np.mean(covered, axis=0).tolist(), strict=True))
    print(coverage, "AUC as if errors were independent:", np.mean(naive))
    assert min(coverage.values()) >= 0.95 - SLACK


def test_intervals_of_one_held_out_set_are_no_wider_than_needed():
    rng = np.random.default_rng(0)
    cohort = make_cohort(300, 0.5)
    folds = Folds(make_folds(cohort, 3, 1, rng).splits[:1], "")
    covered = []
    for _ in range(N_RUNS):
        predictions, truth = nearest_centroid(cohort, folds, 1, rng)
        ends = Scoring.of(predictions, cohort, folds, False).intervals(0.95)
        covered.append([ends[name, "low"] <= truth[name] <= ends[name, "high"] for name in METRICS])
    print(np.mean(covered, axis=0))
    # Precision's interval allows for a random share of patients, which is fixed here.
    coverage = pd.Series(np.mean(covered, axis=0), METRICS).drop("precision")
    np.testing.assert_allclose(coverage, 0.95, atol=0.02)


def test_corrected_tests_keep_their_level_between_equally_good_models():
    rng = np.random.default_rng(0)
    cohort = make_cohort(100, 0.5)
    folds = make_folds(cohort, 10, 1, rng)
    tables = []
    for _ in range(300):
        both = {name: nearest_centroid(cohort, folds, 1, rng)[0] for name in "ab"}
        scorings = {name: Scoring.of(both[name], cohort, folds, False) for name in both}
        tables.append(compare_models(scorings, cohort, folds))
    alarms = (
        pd.concat(tables).groupby(["test", "metric"])["pvalue"].agg(lambda p: np.mean(p < 0.05))
    )
    print(alarms)
    assert alarms.drop("DeLong").max() <= 0.05 + 2 * np.sqrt(0.05 * 0.95 / 300)
