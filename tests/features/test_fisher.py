import numpy as np
import pytest
from sklearn.feature_selection import f_classif

from skneuro import FisherSelector


def sample(seed=0, n_classes=2):
    rng = np.random.default_rng(seed)
    y = np.arange(45) % n_classes
    return rng.normal(size=(45, 200)) + 0.3 * y[:, None] * rng.normal(size=200), y


@pytest.mark.parametrize("n_classes", [2, 4])
def test_agrees_with_the_anova(n_classes):
    X, y = sample(n_classes=n_classes)
    F, p = f_classif(X, y)
    selector = FisherSelector(alpha=0.01).fit(X, y)
    np.testing.assert_allclose(selector.scores_ * (45 - n_classes) / (n_classes - 1), F)
    np.testing.assert_allclose(selector.pvalues_, p)
    np.testing.assert_array_equal(selector.get_support(), p < 0.01)
    assert set(FisherSelector(k=9).fit(X, y).get_support(True)) == set(np.argsort(-F)[:9])


def test_nan_is_left_out_and_passed_on():
    X, y = sample()
    X[:10, 0] = np.nan
    selector = FisherSelector(alpha=1).fit(X, y)
    assert selector.pvalues_[0] == pytest.approx(f_classif(X[10:, :1], y[10:])[1][0])
    np.testing.assert_array_equal(selector.transform(X), X)


def test_constant_and_empty_columns_are_never_kept():
    X, y = sample()
    X[:, 0], X[:, 1], X[:, 2] = 0.1, np.nan, y
    selector = FisherSelector(k=1000).fit(X, y)
    assert list(selector.get_support(True)) == list(range(2, 200))
    assert list(FisherSelector(k=1).fit(X, y).get_support(True)) == [2]


def test_at_least_one_column_is_kept():
    assert FisherSelector(alpha=1e-30).fit(*sample()).get_support().sum() == 1


def test_units_do_not_matter():
    X, y = sample()
    moved = FisherSelector().fit(X * 1e-3 + 1e4, y).scores_
    np.testing.assert_allclose(moved, FisherSelector().fit(X, y).scores_, atol=1e-7)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("selector", [FisherSelector(), FisherSelector(k=30), FisherSelector(500)])
def test_the_shortcut_for_splits_is_a_refit(selector, seed):
    X, y = sample(seed, n_classes=3)
    X[:, :5] = 0
    X[:5, :5] = np.eye(5)  # constant once its one subject is left out
    subsets = [np.delete(np.arange(45), row) for row in range(8)] + [np.arange(20, 45)]
    for rows, support in zip(subsets, selector._supports_by_split(X, y, subsets), strict=True):
        np.testing.assert_array_equal(support, selector.fit(X[rows], y[rows]).get_support())


@pytest.mark.parametrize("labels", [["td", "asd"], [False, True], [1, 2], [-1, 1]])
def test_labels_order_and_dtype_do_not_matter(labels):
    rng = np.random.default_rng(0)
    X, y = rng.integers(200, size=(40, 30)), np.arange(40) % 2
    rows, columns = rng.permutation(40), rng.permutation(30)
    expected = FisherSelector(k=5).fit(X.astype(float), y)
    for dtype in (np.uint8, np.float32):
        changed = X[rows][:, columns].astype(dtype)
        selector = FisherSelector(k=5).fit(changed, np.array(labels)[y[rows]])
        np.testing.assert_allclose(selector.scores_, expected.scores_[columns], atol=1e-12)
        np.testing.assert_array_equal(selector.support_, expected.support_[columns])
