import numpy as np
import pandas as pd
import pytest
from nilearn.connectome import ConnectivityMeasure
from scipy import linalg, stats
from sklearn.linear_model import Lasso
from statsmodels.api import OLS, add_constant
from statsmodels.tsa.stattools import grangercausalitytests

from skneuro import Connectome
from skneuro.connectome import _connectome, read_series
from skneuro.connectome._sparse import lasso_weights
from skneuro.datasets import fetch_abide, make_cohort

KINDS = ["pearson", "partial", "tangent", "sparse", "granger"]
N_REGIONS = 7
UPPER = np.triu_indices(N_REGIONS, 1)


@pytest.fixture
def cohort():
    return list(make_cohort(6, n_regions=N_REGIONS, random_state=0)[0]["series"].map(np.float64))


def matrices(cohort, kind, **params):
    connectome = Connectome(kind, **params)
    return connectome.inverse_transform(connectome.fit_transform(cohort))


def test_pearson_is_corrcoef(cohort):
    expected = np.array([np.corrcoef(series.T)[UPPER] for series in cohort])
    np.testing.assert_allclose(Connectome().fit_transform(cohort), expected, atol=1e-13)
    z = Connectome(fisher_z=True).fit_transform(cohort)
    np.testing.assert_allclose(z, np.arctanh(expected), atol=1e-13)


@pytest.mark.parametrize(
    ("kind", "theirs"), [("partial", "partial correlation"), ("tangent", "tangent")]
)
def test_nilearn_form(cohort, kind, theirs):
    scores = [stats.zscore(series) for series in cohort]
    expected = ConnectivityMeasure(kind=theirs).fit(scores[:4]).transform(scores)
    ours = Connectome(kind, shrinkage="ledoit_wolf", reference="geometric").fit(cohort[:4])
    np.testing.assert_allclose(ours.transform(cohort), expected[:, *UPPER], atol=1e-5)


@pytest.mark.parametrize(("s", "error"), [(0.1, 1e-10), (0.25, 2e-6), (0.5, 2e-6)])
def test_tangent_uses_the_training_mean(cohort, s, error):
    shrunk = [(1 - s) * np.corrcoef(series.T) + s * np.eye(N_REGIONS) for series in cohort]
    whitening = linalg.inv(linalg.sqrtm(np.mean(shrunk[:4], axis=0)))
    expected = [linalg.logm(whitening @ matrix @ whitening)[UPPER] for matrix in shrunk[4:]]
    edges = Connectome("tangent", shrinkage=s).fit(cohort[:4]).transform(cohort[4:])
    np.testing.assert_allclose(edges, expected, atol=error)


@pytest.mark.parametrize(
    "params", [{"penalty_ratio": 0.1}, {"penalty_ratio": 0.01}, {"penalty": 8}]
)
def test_sparse_is_scikit_learns_lasso(cohort, params):
    scores = stats.zscore(cohort[0])
    weights = np.zeros((N_REGIONS, N_REGIONS))
    for region in range(N_REGIONS):
        others = np.delete(np.arange(N_REGIONS), region)
        A, b = scores[:, others], scores[:, region]
        penalty = params.get("penalty", 0) / 2 or params["penalty_ratio"] * np.abs(A.T @ b).max()
        lasso = Lasso(penalty / len(b), fit_intercept=False, tol=1e-14, max_iter=10**5)
        weights[region, others] = lasso.fit(A, b).coef_
    ours = matrices(cohort[:1], "sparse", **params)[0]
    np.testing.assert_allclose(ours, (weights + weights.T) / 2, atol=1e-7)


def assert_lasso_is_optimal(series, ratio):
    gram = np.nan_to_num(np.corrcoef(series.T))
    off = ~np.eye(len(gram), dtype=bool)
    penalties = ratio * np.abs(gram * off).max(axis=1)
    weights = lasso_weights(gram, penalties)
    pull = (gram - weights @ gram) * off
    assert (np.abs(pull) <= penalties[:, None] + 1e-7).all()
    active = weights != 0
    expected = (np.sign(weights) * penalties[:, None])[active]
    np.testing.assert_allclose(pull[active], expected, atol=1e-7)


@pytest.mark.parametrize("seed", range(30))
def test_lasso_is_optimal_on_degenerate_series(seed):
    rng = np.random.default_rng(seed)
    series = rng.normal(size=(rng.integers(4, 40), 8)) @ rng.normal(size=(8, 25))
    series += rng.normal(size=series.shape) * rng.choice([0, 0.01, 1])
    series[:, 1], series[:, 2] = series[:, 0], -series[:, 0]
    assert_lasso_is_optimal(series, rng.choice([0.1, 0.01, 1e-4]))


@pytest.mark.filterwarnings("ignore:invalid value")
def test_lasso_is_optimal_on_real_series(abide_dir):
    X, _ = fetch_abide(
        "rois_aal", pipeline="dparsf", global_signal_regression=True, data_dir=abide_dir
    )
    for path in X["rois_aal"].iloc[::100]:
        assert_lasso_is_optimal(read_series(path)[0], 0.01)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("order", [1, 3])
def test_granger_is_statsmodels(cohort, order):
    series = cohort[0][:, :4]
    expected = []
    for source, target in np.argwhere(~np.eye(4, dtype=bool)):
        own, joint, _ = grangercausalitytests(series[:, [target, source]], [order])[order][1]
        expected.append(np.log(own.ssr / joint.ssr))
    edges = Connectome("granger", order=order).fit_transform([series])
    np.testing.assert_allclose(edges[0], expected, atol=1e-10)


def test_no_granger_lag_spans_a_gap(cohort):
    series = cohort[0].copy()
    series[[5, 6, 40]] = np.nan
    rows = pd.DataFrame(np.c_[series[1:, 1], series[:-1, 1], series[:-1, 0]]).dropna().to_numpy()
    own, joint = (OLS(rows[:, 0], add_constant(rows[:, 1:end])).fit().ssr for end in (2, 3))
    assert matrices([series], "granger")[0, 0, 1] == pytest.approx(np.log(own / joint))


@pytest.mark.parametrize("kind", KINDS[:-1])
def test_censored_frames_are_left_out(cohort, kind):
    censored = [np.insert(series, [0, 9, 9], np.nan, axis=0) for series in cohort]
    np.testing.assert_allclose(matrices(censored, kind), matrices(cohort, kind), atol=1e-12)


@pytest.mark.parametrize("kind", KINDS)
class TestEveryKind:
    @pytest.mark.parametrize("value", [0, np.nan, 0.1])
    def test_a_flat_region_has_zero_edges_and_one_warning(self, cohort, kind, value):
        cohort[1][:, 2] = cohort[3][:, 2] = value
        with pytest.warns(UserWarning, match=r"2 of 6 subjects \(1, 3\)") as caught:
            result = matrices(cohort, kind)
        assert len(caught) == 1
        assert np.isfinite(result).all()
        assert not result[1, 2].any() and not result[1, :, 2].any()

    @pytest.mark.parametrize("shrinkage", [0, 0.5, "ledoit_wolf"])
    def test_few_volumes_and_duplicated_regions(self, cohort, kind, shrinkage):
        short = [series[:6, [0, 0, 1, 2, 3, 4, 5, 6]] for series in cohort]
        assert np.isfinite(matrices(short, kind, shrinkage=shrinkage, fisher_z=True)).all()

    def test_units_region_order_and_dtype_do_not_matter(self, cohort, kind):
        rng = np.random.default_rng(0)
        order, scale = rng.permutation(N_REGIONS), 10 ** rng.uniform(-6, 6, N_REGIONS)
        changed = [((series + 3) * scale)[:, order].astype(np.float32) for series in cohort]
        expected = matrices(cohort, kind)[:, order][:, :, order]
        np.testing.assert_allclose(matrices(changed, kind), expected, atol=1e-5)

    def test_the_order_of_subjects_does_not_matter(self, cohort, kind):
        reverse = matrices(cohort[::-1], kind)[::-1]
        np.testing.assert_allclose(reverse, matrices(cohort, kind), atol=1e-5)

    def test_masked_and_nullable_gaps_are_censored_frames(self, cohort, kind):
        series = cohort[0].copy()
        series[[3, 20]] = np.nan
        masked = np.ma.array(cohort[0], mask=np.isnan(series))
        nullable = pd.DataFrame(series).convert_dtypes()
        edges = Connectome(kind).fit(cohort).transform([series, masked, nullable])
        np.testing.assert_allclose(edges[1:], edges[[0, 0]], atol=1e-6)

    def test_one_subject_with_jobs_and_cache(self, cohort, kind, tmp_path):
        expected = Connectome(kind).fit_transform(cohort)
        connectome = Connectome(kind, n_jobs=2, memory=tmp_path).fit(cohort)
        np.testing.assert_allclose(connectome.transform(cohort), expected, atol=1e-12)
        np.testing.assert_allclose(connectome.transform(cohort[2:3]), expected[2:3], atol=1e-12)

    def test_a_transposed_series_gets_the_hint(self, cohort, kind):
        with pytest.raises(ValueError, match=r"Subject 0.*\(regions, time\)"):
            Connectome(kind).fit(cohort).transform([cohort[0].T])
        cohort[4] = cohort[4].T
        with pytest.raises(ValueError, match=r"Subject 4.*\(regions, time\)"):
            Connectome(kind).fit(cohort)

    def test_a_missing_series(self, cohort, kind):
        with pytest.raises(ValueError, match="missing for 1 of 7"):
            Connectome(kind).fit([None, *cohort])
        connectome = Connectome(kind, on_missing="nan")
        with pytest.warns(UserWarning, match="missing"):
            edges = connectome.fit_transform([None, *cohort])
            assert np.isnan(connectome.transform([None])).all()
        assert np.isnan(edges[0]).all()
        np.testing.assert_allclose(edges[1:], Connectome(kind).fit_transform(cohort))


def test_names_follow_the_edges(cohort):
    table = pd.DataFrame(cohort[0][:, :3], columns=list("abc"))
    assert list(Connectome().fit([table]).get_feature_names_out()) == ["a--b", "a--c", "b--c"]
    granger = Connectome("granger", region_names=["x", "y", "z"]).fit([table])
    assert list(granger.get_feature_names_out()[:3]) == ["x->y", "x->z", "y->x"]
    with pytest.raises(ValueError, match="another order"):
        Connectome().fit([table, table[list("bac")]])


def test_headers_that_lack_different_regions_are_refused(cohort):
    first, second, renamed = (
        pd.DataFrame(cohort[0][:, :3], columns=list(names)) for names in ("abd", "bcd", "123")
    )
    message = "region 'b' is column 1, but column 2"
    with pytest.raises(ValueError, match=message):
        Connectome(region_names=list("xyz")).fit([first, second])
    with pytest.raises(ValueError, match=message):
        Connectome().fit([first]).transform([second])
    assert Connectome().fit([first]).transform([renamed]).shape == (1, 3)
    assert Connectome().fit([first.to_numpy()]).transform([renamed]).shape == (1, 3)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_stray_value_is_located(cohort, value):
    cohort[2][10, 3] = value
    with pytest.raises(ValueError, match="Subject 2: volume 10 of region 3"):
        Connectome().fit_transform(cohort)


def test_input_that_is_not_a_cohort_of_series(cohort):
    with pytest.raises(ValueError, match="Wrap it in a list"):
        Connectome().fit(cohort[0])
    with pytest.raises(ValueError, match="past the limit of 5,000"):
        Connectome().fit([np.zeros((3, 5001))])


def test_with_memory_tangents_are_shared_between_fits_but_not_between_training_sets(
    tmp_path, monkeypatch
):
    cohort = list(np.random.default_rng(5).normal(size=(8, 30, 6)))
    expected = [Connectome("tangent").fit(part).transform(cohort) for part in (cohort, cohort[:4])]
    calls, tangent = [], _connectome.tangent
    monkeypatch.setattr(_connectome, "tangent", lambda *both: calls.append(1) or tangent(*both))
    for _ in range(2):
        for part, edges in zip((cohort, cohort[:4]), expected, strict=True):
            found = Connectome("tangent", memory=tmp_path).fit(part).transform(cohort)
            np.testing.assert_array_equal(found, edges)
            found[:] = 0
    assert len(calls) == 2 * len(cohort)
