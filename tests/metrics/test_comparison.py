import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from skneuro.metrics import corrected_ttest, delong_test


def quadratic_delong(y, a, b):
    wins = np.array([(1 + np.sign(s[y == 1, None] - s[y == 0])) / 2 for s in (a, b)])
    covariance = sum(np.cov(wins.mean(axis)) / wins.shape[3 - axis] for axis in (1, 2))
    contrast = np.array([1, -1])
    z = contrast @ wins.mean(axis=(1, 2)) / np.sqrt(contrast @ covariance @ contrast)
    return z, 2 * stats.norm.sf(abs(z))


@pytest.mark.parametrize("decimals", [0, 1, 12])
@pytest.mark.parametrize("seed", range(5))
def test_delong_agrees_with_the_quadratic_form(seed, decimals):
    rng = np.random.default_rng(seed)
    y = (rng.random(70) < 0.3).astype(int)
    a, b = (rng.normal(size=70) + rng.normal(y * [[1], [0.5]])).round(decimals)
    result = delong_test(y, a, b)
    np.testing.assert_allclose(result[:2], quadratic_delong(y, a, b), rtol=1e-10)
    assert result.difference == pytest.approx(roc_auc_score(y, a) - roc_auc_score(y, b))
    assert delong_test(y, -a, -b, pos_label=0) == pytest.approx(result)

    order = rng.permutation(np.tile(np.arange(70), 3))
    assert delong_test(y[order], a[order], b[order], groups=order) == pytest.approx(result)


def test_scores_that_rank_alike_give_p_of_one():
    y, scores = ["a", "b"] * 5, np.random.default_rng(0).random(10)
    assert delong_test(y, scores, scores).pvalue == delong_test(y, scores, scores**3).pvalue == 1
    assert corrected_ttest(scores, scores, 9, 1).pvalue == 1


@pytest.mark.parametrize(
    ("y", "scores", "message"),
    [
        ([0, 1, 2, 2], [1, 2, 3, 4], "needs two classes"),
        ([0, 1, 1, 1], [1, 2, 3, 4], "two subjects in each class"),
        ([0, 0, 1, 1], [1, 2, 3, np.nan], "scores_b contains NaN"),
        ([0, 0, 1, 1], [1, 2, 3], "inconsistent numbers"),
    ],
)
def test_delong_refuses(y, scores, message):
    with pytest.raises(ValueError, match=message):
        delong_test(y, [4, 3, 2, 1], scores)


def test_corrected_ttest_shrinks_the_paired_statistic():
    a, b = np.random.default_rng(0).random((2, 30))
    t = stats.ttest_rel(a, b).statistic / np.sqrt(1 + 30 / 9)
    assert corrected_ttest(a, b, 90, 10)[:2] == pytest.approx((t, 2 * stats.t.sf(abs(t), 29)))
    with pytest.raises(ValueError, match="must be positive"):
        corrected_ttest(a, b, 0, 10)
