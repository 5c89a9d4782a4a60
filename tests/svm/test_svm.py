import itertools

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone
from sklearn.feature_selection import SelectFpr
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import hinge_loss, roc_auc_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    LeaveOneOut,
    StratifiedKFold,
    cross_val_predict,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KernelCenterer
from sklearn.svm import SVC

from skneuro import FisherSelector, MultiKernelSVM, MultiKernelSVMCV
from skneuro.svm import _base

VIEWS = {"a": range(10), "b": range(10, 40), "c": range(40, 100)}


def sample(n=60, n_classes=2, seed=0, effect=0.5):
    """View a carries most of the signal, b some, and c none."""
    rng = np.random.default_rng(seed)
    y = np.arange(n) % n_classes
    strength = np.repeat([effect, effect / 3, 0], [10, 30, 60])
    return rng.normal(size=(n, 100)) + rng.normal(size=(n_classes, 100))[y] * strength, y


def normalised(kernel, n_train):
    centred = KernelCenterer().fit(kernel[:n_train, :n_train]).transform(kernel[:, :n_train])
    return centred / np.diag(centred).mean()


def linear_kernels(X, n_train):
    return np.array([normalised(X[:, view] @ X[:, view].T, n_train) for view in VIEWS.values()])


def reference(C=1.0, **params):
    return SVC(C=C, kernel="precomputed", tol=1e-9, break_ties=True, **params)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("C", [0.01, 1, 100])
def test_one_kernel_is_svc(C, n_classes):
    X, y = sample(80, n_classes)
    kernel = normalised(X @ X.T, 60)
    weights = np.random.default_rng(0).uniform(0.2, 2, 60)
    svc = reference(C, class_weight={0: 2}).fit(kernel[:60], y[:60], weights)
    ours = MultiKernelSVM(C, views={"all": slice(None)}, class_weight={0: 2})
    ours.fit(X[:60], y[:60], weights)
    np.testing.assert_allclose(ours.decision_function(X), svc.decision_function(kernel), atol=1e-4)
    np.testing.assert_array_equal(ours.predict(X), svc.predict(kernel))


def test_rbf_and_product_kernels():
    X, y = sample(80)
    X = X[:, :11] - X[:60, :11].mean(axis=0)
    linear = X[:, :10] @ X[:, :10].T
    rbf = rbf_kernel(X[:, 10:] / X[:60, 10].std(), gamma=0.3)
    kernel = sum(normalised(term, 60) for term in (linear, rbf, linear * rbf)) / 3
    ours = MultiKernelSVM(
        weights="uniform",
        views={"edges": range(10), "age": [10]},
        kernel={"age": "rbf"},
        gamma=0.3,
        products=[("edges", "age")],
    ).fit(X[:60], y[:60])
    expected = reference().fit(kernel[:60], y[:60]).decision_function(kernel)
    np.testing.assert_allclose(ours.decision_function(X), expected, atol=1e-4)
    assert list(ours.kernel_weights_) == ["edges", "age", "edges*age"]
    assert not hasattr(ours, "coef_")


def dual_optimum(kernel, y, C):
    total = 0
    for pair in itertools.combinations(np.unique(y), 2):
        rows = np.flatnonzero(np.isin(y, pair))
        svc = reference(C).fit(kernel[np.ix_(rows, rows)], y[rows])
        a, used = svc.dual_coef_[0], rows[svc.support_]
        total += np.abs(a).sum() - a @ kernel[np.ix_(used, used)] @ a / 2
    return total


@pytest.mark.parametrize(("C", "n_classes"), [(0.1, 2), (10, 2), (3, 3)])
def test_simplemkl_beats_a_search_of_the_simplex(C, n_classes):
    X, y = sample(42, n_classes)
    kernels = linear_kernels(X, 42)
    grid = np.array([(i, j, 16 - i - j) for i in range(17) for j in range(17 - i)]) / 16
    objectives = [dual_optimum(np.tensordot(weights, kernels, 1), y, C) for weights in grid]
    ours = MultiKernelSVM(C, weights="simplemkl", views=VIEWS).fit(X, y)
    weights = np.array(list(ours.kernel_weights_.values()))
    assert dual_optimum(np.tensordot(weights, kernels, 1), y, C) <= min(objectives) * (1 + 1e-5)
    np.testing.assert_allclose(weights, grid[np.argmin(objectives)], atol=0.07)


@pytest.mark.parametrize("seed", range(20))
def test_simplemkl_closes_the_duality_gap(seed):
    rng = np.random.default_rng(seed)
    X, y = sample(rng.integers(10, 80), seed=seed, effect=rng.uniform(0, 1))
    model = MultiKernelSVM(10 ** rng.uniform(-2, 2), weights="simplemkl", views=VIEWS).fit(X, y)
    a, weights = model.dual_coef_[0], np.array(list(model.kernel_weights_.values()))
    q = np.array([np.mean((a @ model.support_vectors_[view]) ** 2) / 2 for view in VIEWS])
    assert weights.min() >= 0 and weights.sum() == pytest.approx(1)
    assert q.max() - weights @ q <= 1e-4 * (np.abs(a).sum() - weights @ q)


@pytest.mark.parametrize(
    "params",
    [
        {"cv": LeaveOneOut(), "weights": "simplemkl"},
        {"cv": LeaveOneOut(), "weights": "simplemkl", "selector": FisherSelector(alpha=0.2)},
        {"cv": StratifiedKFold(3), "weights": "uniform", "scoring": "roc_auc"},
        {"cv": StratifiedKFold(4), "weights": "uniform", "scoring": "balanced_accuracy"},
    ],
)
def test_the_cv_form_is_a_grid_search(params):
    X, y = sample(30, seed=1)
    fast = MultiKernelSVMCV(Cs=5, views=VIEWS, **params).fit(X, y)
    plain = MultiKernelSVM(views=VIEWS, weights=fast.weights, selector=fast.selector)
    search = GridSearchCV(plain, {"C": fast.Cs_}, cv=fast.cv, scoring=fast.scoring).fit(X, y)
    np.testing.assert_allclose(fast.inner_scores_, search.cv_results_["mean_test_score"])
    assert search.best_params_["C"] == fast.C_
    np.testing.assert_allclose(fast.decision_function(X), search.decision_function(X), atol=1e-2)


def test_any_selector_is_refitted_in_each_split():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(80, 2000)), np.arange(80) % 2
    model = MultiKernelSVMCV([1.0], scoring="roc_auc", views={"noise": slice(None)})
    fisher = clone(model).set_params(selector=FisherSelector(alpha=0.05)).fit(X, y)
    generic = clone(model).set_params(selector=SelectFpr(alpha=0.05)).fit(X, y)
    assert fisher.inner_scores_ == pytest.approx(generic.inner_scores_)
    assert fisher.inner_scores_[0] < 0.65
    assert make_pipeline(FisherSelector(), model).fit(X, y)[-1].inner_scores_[0] > 0.95


@pytest.mark.parametrize("n_classes", [2, 3])
def test_cv_weights_follow_the_evidence(n_classes):
    X, y = sample(300, n_classes)
    weights = MultiKernelSVM(views=VIEWS, selector=FisherSelector()).fit(X, y).kernel_weights_
    assert weights["a"] > weights["b"] > weights["c"] and weights["c"] < 0.05
    noise = MultiKernelSVM(views=VIEWS).fit(*sample(300, n_classes, effect=0))
    assert min(noise.kernel_weights_.values()) > 0.1


def test_coefficients_reproduce_the_decisions():
    X, y = sample()
    X *= np.geomspace(1e-3, 1e3, 100)
    model = MultiKernelSVM(views=VIEWS, selector={"b": FisherSelector(k=4)}).fit(X, y)
    margins = (X - X.mean(axis=0)) @ model.coef_[0] + model.intercept_
    np.testing.assert_allclose(margins, model.decision_function(X), atol=1e-9)
    assert np.count_nonzero(model.coef_) == 74


def test_a_views_units_and_the_order_of_subjects_do_not_matter():
    X, y = sample()
    model = MultiKernelSVM(views=VIEWS, weights="simplemkl")
    expected = model.fit(X, y).decision_function(X)
    X[:, VIEWS["c"]] = X[:, VIEWS["c"]] * 1e6 + 5
    np.testing.assert_allclose(
        model.fit(X[::-1], y[::-1]).decision_function(X), expected, atol=1e-3
    )


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_the_order_of_rows_and_columns_the_units_and_the_dtype_do_not_matter(kernel, seed):
    rng = np.random.default_rng(seed)
    X, y = sample(40, seed=seed)
    model = MultiKernelSVM(views=VIEWS, weights="uniform", kernel=kernel, products=[("a", "b")])
    model.set_params(selector=FisherSelector(k=8), loss=["hinge", "squared"][seed % 2])
    expected = model.fit(X, y).decision_function(X)
    rows = rng.permutation(40)
    blocks = [(X[:, rng.permutation(v)] + 3) * 10 ** rng.uniform(-6, 6) for v in VIEWS.values()]
    changed = np.asfortranarray(np.hstack(blocks), np.float32)
    decisions = model.fit(changed[rows], y[rows]).decision_function(changed)
    np.testing.assert_allclose(decisions, expected, atol=1e-3)


def test_a_large_batch_is_predicted_in_parts(monkeypatch):
    X, y = sample(n_classes=3)
    model = MultiKernelSVM(views=VIEWS).fit(X, y)
    expected = model.decision_function(X)
    monkeypatch.setattr(_base, "QUERIES_AT_ONCE", 7)
    np.testing.assert_allclose(model.decision_function(X), expected)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("estimator", [MultiKernelSVM, MultiKernelSVMCV])
def test_probabilities_are_calibrated(estimator, n_classes):
    X, y = sample(3300, n_classes, effect=0.35)
    assert not hasattr(estimator(), "predict_proba")
    p = estimator(views=VIEWS, probability=True).fit(X[:300], y[:300]).predict_proba(X[300:])
    np.testing.assert_allclose(p.sum(axis=1), 1)
    assert p.max(axis=1).mean() == pytest.approx(np.mean(p.argmax(axis=1) == y[300:]), abs=0.06)


def test_probabilities_rank_as_margins_do_even_on_noise():
    X, y = sample(40, effect=0)
    model = MultiKernelSVM(0.01, views=VIEWS, probability=True, cv=LeaveOneOut()).fit(X, y)
    by_margin = roc_auc_score(
        y, MultiKernelSVM(0.01, views=VIEWS, cv=model.cv).fit(X, y).decision_function(X)
    )
    np.testing.assert_array_equal(model.predict(X), model.predict_proba(X).argmax(axis=1))
    assert roc_auc_score(y, model.predict_proba(X)[:, 1]) == pytest.approx(by_margin)


@pytest.mark.parametrize("estimator", [MultiKernelSVM, MultiKernelSVMCV])
@pytest.mark.parametrize("labels", [["control", "patient"], [False, True], [1, 2], [-1, 1]])
def test_any_labels(labels, estimator):
    X, y = sample()
    model = estimator(views=VIEWS)
    expected = np.array(labels)[model.fit(X, y).predict(X)]
    np.testing.assert_array_equal(model.fit(X, np.array(labels)[y]).predict(X), expected)


@pytest.mark.parametrize("cv", [5, KFold(5, shuffle=True, random_state=0)])
def test_groups_reach_the_inner_splits_by_routing(cv):
    X, y = sample(40, effect=0)
    X, y, people = np.repeat(X, 3, axis=0), np.repeat(y, 3), np.repeat(np.arange(40), 3)
    model = make_pipeline(MultiKernelSVMCV([10.0], views=VIEWS, cv=cv))
    assert model.fit(X, y)[-1].inner_scores_[0] > 0.9
    with sklearn.config_context(enable_metadata_routing=True):
        assert model.fit(X, y, groups=people)[-1].inner_scores_[0] < 0.7


@pytest.mark.parametrize("n_patients", [1, 2])
def test_a_class_too_small_for_the_folds(n_patients):
    X, _ = sample(12)
    model = MultiKernelSVMCV(views=VIEWS).fit(X, np.arange(12) < n_patients)
    assert np.isfinite(model.decision_function(X)).all()


@pytest.mark.parametrize("weights", ["cv", "simplemkl"])
def test_missing_modalities_and_constant_views(weights):
    X, y = sample()
    X[:5, VIEWS["b"]], X[:, VIEWS["c"]] = np.nan, 7
    model = MultiKernelSVM(views=VIEWS, weights=weights, selector=FisherSelector()).fit(X, y)
    assert model.score(X, y) > 0.8


def test_views_come_from_prefixes_and_are_checked():
    X, y = sample()
    table = pd.DataFrame(X, columns=[f"{view}__{i}" for view in VIEWS for i in VIEWS[view]])
    model = MultiKernelSVM().fit(table, y)
    assert model.kernel_weights_ == pytest.approx(
        MultiKernelSVM(views=VIEWS).fit(X, y).kernel_weights_
    )
    for changed in (table.iloc[:, ::-1], table.iloc[:, :40]):
        with pytest.raises(ValueError, match="feature names"):
            model.predict(changed)
    with pytest.warns(UserWarning, match="make_views"):
        MultiKernelSVM().fit(X, y)
    with pytest.raises(ValueError, match="names 'age', but the views are 'a', 'b', 'c'"):
        MultiKernelSVM(products=[("a", "age")]).fit(table, y)


@pytest.mark.parametrize("C", [0.1, 10])
def test_the_squared_loss_is_ridge(C):
    X, y = sample(80)
    weights = np.random.default_rng(0).uniform(0.2, 2, 60)
    penalty = X[:60].var(axis=0).sum() / C
    ridge = RidgeClassifier(penalty).fit(X[:60], y[:60], weights)
    ours = MultiKernelSVM(C, loss="squared", views={"all": slice(None)})
    ours.fit(X[:60], y[:60], weights)
    np.testing.assert_allclose(ours.decision_function(X), ridge.decision_function(X), atol=1e-4)


@pytest.mark.parametrize("loss", ["hinge", "squared"])
def test_scoring_by_loss(loss):
    X, y = sample()
    shared = {"views": VIEWS, "weights": "uniform", "loss": loss, "cv": StratifiedKFold(3)}
    fast = MultiKernelSVMCV([0.5, 4], scoring="neg_loss", **shared).fit(X, y)
    for C, score in zip(fast.Cs_, fast.inner_scores_, strict=True):
        plain = MultiKernelSVM(C, **shared)
        margins = cross_val_predict(plain, X, y, cv=plain.cv, method="decision_function")
        expected = (
            hinge_loss(y, margins) if loss == "hinge" else np.mean((margins - 2 * y + 1) ** 2)
        )
        assert -score == pytest.approx(expected, abs=2e-3)


def test_a_hard_problem_with_most_subjects_at_a_bound_is_svc():
    X, y = sample(1200, effect=0.3)
    X = X[:, :20]
    kernel = normalised(X @ X.T, len(X))
    ours = MultiKernelSVM(100, views={"all": slice(None)}).fit(X, y)
    expected = reference(100).fit(kernel, y).decision_function(kernel)
    np.testing.assert_allclose(ours.decision_function(X), expected, atol=5e-3)
