import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, sparse
from scipy.special import logsumexp
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import MultiTaskLasso
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import scale

from skneuro import ManifoldFusion
from skneuro.features import _hmldw, _manifold_fusion

PLANTED = [f"{view}__{column}" for view in ("mri", "pet") for column in range(3)]


def cohort(seed=0, n=150, n_noise=200):
    """Three classes, which differ in the first three columns of two of three views."""
    rng = np.random.default_rng(seed)
    y = np.arange(n) % 3
    widths = {"mri": 20, "noise": n_noise, "pet": 30}
    columns = [f"{view}__{column}" for view, width in widths.items() for column in range(width)]
    X = pd.DataFrame(rng.normal(size=(n, len(columns))), columns=columns)
    X[PLANTED] += 2 * np.tile(np.eye(3)[y], 2)
    return X, y


def centred_labels(y):
    return scale(np.eye(3)[y], with_std=False)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("n_noise", [1, 20, 2000])
def test_finds_planted_features_and_gives_noise_the_least_weight(seed, n_noise):
    fusion = ManifoldFusion(6).fit(*cohort(seed, n_noise=n_noise))
    assert list(fusion.get_feature_names_out()) == PLANTED
    assert min(fusion.view_weights_, key=fusion.view_weights_.get) == "noise"
    assert sum(fusion.view_weights_.values()) == pytest.approx(1)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("seed", range(12))
def test_the_objective_never_rises(seed):
    rng = np.random.default_rng(seed)
    fusion = ManifoldFusion(
        p=[0.1, 0.5, 1, 1.9][seed % 4],
        sparsity=10 ** rng.uniform(-3, -0.1),
        smoothness=10 ** rng.uniform(-2, 2),
        temperature=10 ** rng.uniform(-3, 0),
        tol=0,
        max_iter=40,
    ).fit(*cohort(seed, n=60, n_noise=[3, 200, 50][seed % 3]))
    assert fusion.objective_[-1] < fusion.objective_[0]
    assert np.diff(fusion.objective_).max() <= 1e-10 * np.abs(fusion.objective_[0])


@pytest.mark.parametrize("n_features", [10, 2500])
def test_the_two_solver_forms_agree(n_features):
    rng = np.random.default_rng(0)
    rows, target = rng.normal(size=(n_features, 40)), rng.normal(size=(40, 3))
    metric = sparse.eye_array(40) + 3 * _hmldw.heat_laplacian(rows.T, 5)
    problem = rows, metric, target, 10 ** rng.uniform(-1, 6, n_features)
    np.testing.assert_allclose(
        _hmldw.solve_by_subjects(*problem), _hmldw.solve_by_features(*problem), atol=1e-10
    )


def test_without_smoothness_it_is_the_multi_task_lasso():
    X, y = cohort(n=60)
    fusion = ManifoldFusion(sparsity=0.3, smoothness=0, tol=1e-13, max_iter=5000).fit(X, y)
    A, B = scale(X), centred_labels(y)
    alpha = 0.3 * np.linalg.norm(A.T @ B, axis=1).max() / len(y)
    expected = np.linalg.norm(MultiTaskLasso(alpha, tol=1e-10).fit(A, B).coef_, axis=0)
    np.testing.assert_allclose(fusion.scores_, expected, atol=1e-4)
    np.testing.assert_array_equal(fusion.support_, expected > 0)


def test_reaches_the_minimum_that_a_general_solver_finds():
    X, y = cohort(n=45)
    A, B = scale(X[[*PLANTED[:2], "noise__0", "noise__1"]]), centred_labels(y)
    laplacians = [_hmldw.heat_laplacian(view, 5) for view in np.hsplit(A, 2)]

    def objective(flat):
        H = flat.reshape(4, 3)
        roughness = np.array([np.trace(H.T @ A.T @ L @ A @ H) for L in laplacians])
        penalty = np.sum(np.linalg.norm(H, axis=1) ** 1.5)
        return np.sum((B - A @ H) ** 2) + 3 * penalty - 4 * logsumexp(-2 * roughness / 4)

    expected = optimize.minimize(objective, np.full(12, 0.1))
    ours = _hmldw.minimize(A.T, B, laplacians, l1=2, l2=3, p=1.5, tau=4, max_iter=200, tol=1e-14)
    assert ours.objective[-1] == pytest.approx(expected.fun, rel=1e-7)
    np.testing.assert_allclose(ours.coef.ravel(), expected.x, atol=1e-4)


def test_the_laplacian_is_that_of_scikit_learns_neighbours():
    view = np.random.default_rng(0).normal(size=(30, 4))
    graph = kneighbors_graph(view, 5, mode="distance")
    graph = graph.maximum(graph.T)
    graph.data = np.exp(-(graph.data**2) / np.mean(graph.data**2))
    expected = sparse.csgraph.laplacian(graph.toarray())
    np.testing.assert_allclose(
        _hmldw.heat_laplacian(view, 5).toarray(), expected * 30 / expected.trace()
    )


def test_row_order_and_units_do_not_matter_even_with_tied_neighbours():
    X, y = cohort()
    X["person__sex"], X["empty__a"], X["empty__b"] = np.arange(len(y)) % 2, 1.0, np.nan
    order = np.argsort(y)
    first = ManifoldFusion().fit(X, y)
    second = ManifoldFusion().fit(X.iloc[order] * np.logspace(-3, 3, X.shape[1]), y[order])
    assert first.view_weights_ == pytest.approx(second.view_weights_)
    np.testing.assert_allclose(first.scores_, second.scores_, atol=1e-9)
    assert not first.support_[-2:].any()


def test_new_subjects_get_the_training_scale_and_means():
    X, y = cohort()
    new = cohort(seed=1, n=4)[0]
    new.loc[0, new.columns.str.startswith("pet")] = np.nan
    fusion = (
        ManifoldFusion(6).set_output(transform="pandas").fit(X, np.array(["AD", "CN", "MCI"])[y])
    )
    expected = ((new - X.mean()) / X.std(ddof=0))[PLANTED].fillna(0)
    pd.testing.assert_frame_equal(fusion.transform(new), expected)


def test_explicit_views_may_be_in_any_order_and_leave_columns_out():
    X, y = cohort()
    X["site"] = "A"
    fusion = ManifoldFusion(views={"pet": PLANTED[:2:-1], "mri": PLANTED[:2]}).fit(X, y)
    kept = PLANTED[:2] + PLANTED[3:]
    assert list(fusion.get_feature_names_out()) == kept
    np.testing.assert_allclose(fusion.transform(X), scale(X[kept]))


def test_keeps_only_non_zero_features_but_at_least_one():
    X, y = cohort()
    fusion = ManifoldFusion(sparsity=0.4).fit(X, y)
    assert list(X.columns[fusion.scores_ > 0]) == list(fusion.get_feature_names_out()) == PLANTED
    assert ManifoldFusion(sparsity=0.99, p=0.1).fit_transform(X, y).shape == (150, 1)


def test_memory_follows_the_input_and_not_the_square_of_its_width():
    X, y = cohort(n=60, n_noise=20_000)
    tracemalloc.start()
    ManifoldFusion().fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6 * X.to_numpy().nbytes


def test_warnings_and_refusals(monkeypatch):
    X, y = cohort()
    with pytest.warns(UserWarning, match="make_views"):
        assert ManifoldFusion().fit(X.to_numpy(), y).view_weights_ == {"features": 1}
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        ManifoldFusion(max_iter=2).fit(X, y)
    with pytest.raises(ValueError, match="Every column is constant"):
        ManifoldFusion().fit(0 * X, y)
    monkeypatch.setattr(_manifold_fusion, "MAX_SUBJECTS", 100)
    with pytest.raises(ValueError, match="150 subjects are past the limit"):
        ManifoldFusion().fit(X, y)


@pytest.mark.parametrize("labels", [["td", "asd"], [False, True], [1, 2], [-1, 1]])
def test_labels_and_dtype_do_not_matter(labels):
    y = np.arange(40) % 2
    X = np.random.default_rng(0).normal(y[:, None] / 2, size=(40, 8))
    fusion = ManifoldFusion(views={"a": range(4), "b": range(4, 8)})
    expected = fusion.fit(X, y).scores_
    scores = fusion.fit(X.astype(np.float32), np.array(labels)[y]).scores_
    np.testing.assert_allclose(scores, expected, atol=1e-5)
