import numpy as np
import pandas as pd
import pytest
import torch
from scipy.spatial.distance import squareform
from scipy.special import rel_entr, softmax
from sklearn.metrics import roc_auc_score

from skneuro import Connectome, CrossModalGNNClassifier, make_views
from skneuro.datasets import make_cohort
from skneuro.neural._cross_modal_block import CrossModalBlock, sinkhorn
from skneuro.neural._cross_modal_network import cross_distillation, edges_by_region


def scaled_by_turns(scores, n_iter):
    plan = np.exp(scores)
    for _ in range(n_iter):
        plan /= plan.sum(axis=1, keepdims=True)
        plan /= plan.sum(axis=0, keepdims=True)
    return plan


def test_sinkhorn_reaches_the_classical_limit():
    scores = np.random.default_rng(0).normal(size=(9, 9))
    plan = sinkhorn(torch.tensor(scores), 50)
    np.testing.assert_allclose(plan, scaled_by_turns(scores, 500), atol=1e-9)


@pytest.mark.parametrize("n_iter", [1, 3, 20])
@pytest.mark.parametrize("spread", [0, 1, 50, 1e4, 1e38, np.inf])
@pytest.mark.parametrize("size", [1, 16, 200])
def test_sinkhorn_sums_to_one_on_any_input(size, spread, n_iter):
    scores = torch.tensor(
        np.random.default_rng(0).normal(size=(4, size, size)), dtype=torch.float32
    )
    scores[1] = scores[1, 0].clone()  # every row wants the same column
    scores[2] = -scores[2].abs().triu() - 1e-9
    scores[3, :, 0] = -9
    scores = (spread * scores).requires_grad_()
    plan = sinkhorn(scores, n_iter)
    assert plan.min() >= 0
    for axis in (1, 2):
        np.testing.assert_allclose(plan.detach().sum(axis), 1, atol=1e-5)
    plan.square().sum().backward()
    assert scores.grad.isfinite().all()


def test_block_follows_the_equations():
    block = CrossModalBlock(4, n_layers=2, sinkhorn_iter=200).double().requires_grad_(False)
    h1, h2 = torch.tensor(np.random.default_rng(0).normal(size=(2, 6, 4)))
    phi = torch.tensor(scaled_by_turns(((h1 @ h2.T + h2 @ h1.T) / 2 / 4**0.5).numpy(), 200))
    first, second = torch.cat([h1, phi.T @ h1], 1), torch.cat([h2, phi.T @ h2], 1)
    sigma = torch.nn.functional.leaky_relu
    for w1, w2 in zip(block.into_first, block.into_second, strict=True):
        first, second = sigma(w1(phi.T @ second)), sigma(w2(phi.T @ first))
    torch.testing.assert_close(block(h1[None], h2[None]), (first[None], second[None]))


def test_distillation_is_three_divergences():
    m, f, s = softmax(np.random.default_rng(0).normal(size=(3, 5, 4)), axis=2)
    expected = (rel_entr(m, f) + rel_entr(m, s) + rel_entr(s, f)).sum(axis=1)
    np.testing.assert_allclose(cross_distillation(*torch.tensor(np.log([m, f, s]))), expected)


def test_a_node_is_its_row_of_the_matrix():
    expected = squareform(np.arange(10))[~np.eye(5, dtype=bool)].reshape(5, 4)
    np.testing.assert_array_equal(edges_by_region(10, 5), expected)


def edges(*kinds, **cohort):
    X, y = make_cohort(**cohort, random_state=0)
    return make_views(**{kind: (Connectome(kind), "series") for kind in kinds}).fit_transform(X), y


@pytest.fixture(scope="module")
def fitted():
    X, y = edges("pearson", "granger", n_subjects=200, n_regions=12, effect_size=1.5)
    return CrossModalGNNClassifier(random_state=0).fit(X[:140], y[:140]), X[140:], y[140:]


def test_planted_edges_are_learned(fitted):
    model, X, y = fitted
    assert roc_auc_score(y, model.predict_proba(X)[:, 1]) > 0.85


def test_correspondence_is_doubly_stochastic_and_each_subjects_own(fitted):
    model, X, _ = fitted
    phi = model.correspondence(X)
    assert phi.shape == (60, 12, 12)
    for sums in (
        phi.sum(1),
        phi.sum(2),
        model.correspondence_.sum(0),
        model.correspondence_.sum(1),
    ):
        np.testing.assert_allclose(sums, 1, atol=1e-5)
    assert phi.std(axis=0).min() > 0.1 / 12
    np.testing.assert_allclose(model.correspondence(X[7:8]), phi[7:8], atol=1e-6)


def test_a_missing_view_is_imputed(fitted):
    model, X, y = fitted
    X = X.copy()
    X[X.filter(like="granger").columns] = np.nan
    assert roc_auc_score(y, model.predict_proba(X)[:, 1]) > 0.8


def test_distillation_brings_the_views_readouts_together():
    X, y = edges("pearson", "partial", n_subjects=45, n_regions=6, n_classes=3)

    def disagreement(weight):
        model = CrossModalGNNClassifier(
            distillation_weight=weight, learning_rate=0.01, early_stopping=False, random_state=0
        ).fit(X, y)
        return cross_distillation(
            *model._network()(*model._scaled(model._pair(X, reset=False)))
        ).mean()

    assert disagreement(1) < disagreement(0) / 2


def table(*widths):
    columns = [f"view{view}__{edge}" for view, width in enumerate(widths) for edge in range(width)]
    return pd.DataFrame(np.random.default_rng(0).normal(size=(6, len(columns))), columns=columns)


def test_views_that_are_not_two_connectomes_are_named():
    model, y = CrossModalGNNClassifier(max_epochs=1), [0, 1] * 3
    with pytest.raises(ValueError, match="two views, and got 3"):
        model.fit(table(6, 6, 6), y)
    with pytest.raises(ValueError, match="5 and 6 regions"):
        model.fit(table(10, 15), y)
    with pytest.warns(UserWarning, match="not whole connectomes"):
        assert model.fit(table(7, 10), y).n_regions_ == 1
    n_edges = 1101 * 1100 // 2
    model.set_params(views={"a": slice(None), "b": slice(None)})
    with pytest.raises(ValueError, match="1,101 regions are past the limit"):
        model.fit(np.zeros((2, n_edges), np.float32), [0, 1])


@pytest.mark.parametrize("y", [list("abcabc"), [True, False] * 3, [-1, 1, 1, 1, 1, 1]])
def test_any_labels_and_a_class_of_one(y):
    X = table(6, 6)
    model = CrossModalGNNClassifier(early_stopping=True, learning_rate=0.02, random_state=0).fit(
        X, y
    )
    assert model.classes_.tolist() == sorted(set(y))
    assert model.predict(X).dtype == np.asarray(y).dtype
    assert ("valid_loss" in model.history_) == (-1 not in y)


def test_class_weight_moves_the_probabilities():
    model = CrossModalGNNClassifier(class_weight={0: 1, 1: 20}, learning_rate=0.02, random_state=0)
    X = 0 * table(6, 6)
    assert model.fit(X, [0, 1] * 3).predict_proba(X)[:, 1].min() > 0.8


def test_a_person_stays_on_one_side_of_early_stopping():
    model, y = CrossModalGNNClassifier(max_epochs=1), [0, 1] * 3
    assert "valid_loss" in model.fit(table(6, 6), y).history_
    assert "valid_loss" not in model.fit(table(6, 6), y, groups=y).history_


def test_divergence_is_an_error():
    with pytest.raises(ValueError, match="diverged"):
        CrossModalGNNClassifier(learning_rate=1e20).fit(table(6, 6), [0, 1] * 3)
