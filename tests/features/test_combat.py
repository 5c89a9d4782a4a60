import numpy as np
import pandas as pd
import pytest
from neuroCombat import neuroCombat
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LeaveOneGroupOut, cross_val_score
from sklearn.pipeline import make_pipeline

from skneuro import ComBat, make_views
from skneuro.datasets._tables import read_table
from tests.features.harmonisation_data import COVARIATES, features, multisite


def combat(**params):
    return ComBat(covariates=["age", "sex"], **params)


def reference(X, **options):
    result = neuroCombat(features(X).T, X[COVARIATES], "site", ["sex"], ["age"], **options)
    return result["data"].T


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({}, {}),
        ({"empirical_bayes": False}, {"eb": False}),
        ({"empirical_bayes": False, "mean_only": True}, {"eb": False, "mean_only": True}),
        ({"reference_site": "S1"}, {"ref_batch": "S1"}),
    ],
)
def test_agrees_with_neurocombat(seed, ours, theirs, monkeypatch):
    monkeypatch.setattr(np, "int", int, raising=False)  # neuroCombat's ref_batch still calls it
    X = multisite(seed)
    assert_allclose(combat(**ours).fit_transform(X), reference(X, **theirs), atol=1e-4)


def test_agrees_with_neurocombat_without_covariates():
    X = multisite()
    expected = neuroCombat(features(X).T, X[["site"]], "site")["data"].T
    assert_allclose(ComBat().fit_transform(X.drop(columns=["age", "sex"])), expected, atol=1e-4)


def test_agrees_with_neurocombat_on_abide_thickness(real_data):
    people = read_table(real_data / "abide/freesurfer/lh.aparc_table_thickness.tsv", 0)
    phenotypes = pd.read_csv(real_data / "abide/Phenotypic_V1_0b_preprocessed1.csv")
    phenotypes = phenotypes.set_index("FILE_ID").loc[people.index]
    X = people.assign(site=phenotypes.SITE_ID, age=phenotypes.AGE_AT_SCAN, sex=phenotypes.SEX)
    assert_allclose(combat().fit_transform(X), reference(X), atol=1e-4)


def test_mean_only_removes_the_shifts_and_keeps_the_scales():
    X = multisite(n=600).drop(columns=["age", "sex"])
    before = X.groupby("site")
    after = ComBat(mean_only=True).set_output(transform="pandas").fit_transform(X).groupby(X.site)
    assert_allclose(after.std(), before.std())
    assert after.mean().std().mean() < 0.02 * before.mean().std().mean()


def test_new_subjects_lose_the_site_effect_and_keep_the_age_effect():
    X = multisite(n=3000)
    train, test = X.iloc[:1500], X.iloc[1500:]
    design = pd.get_dummies(test[COVARIATES], drop_first=True).assign(one=1).astype(float)
    before, after = (
        pd.DataFrame(np.linalg.lstsq(design, values)[0], index=design.columns)
        for values in (features(test), combat().fit(train).transform(test))
    )
    assert after.loc["site_S1"].abs().mean() < 0.15 * before.loc["site_S1"].abs().mean()
    assert_allclose(after.loc["age"], before.loc["age"], atol=0.005)


def test_an_unseen_or_missing_site_is_unchanged():
    X = multisite()
    new = X.iloc[:3].assign(site=["new", "S0", None])
    with pytest.warns(UserWarning, match="'sub-00', 'sub-02' unchanged.*'new'"):
        output = combat().fit(X).transform(new)
    assert_array_equal(output[[0, 2]], features(new)[[0, 2]])
    assert not np.allclose(output[1], features(new)[1])


def test_a_site_of_one_is_unchanged_and_changes_nobody():
    X = multisite()
    X.loc["sub-00", "site"] = "lone"
    with pytest.warns(UserWarning, match="'lone'"):
        output = combat().fit_transform(X)
    assert_array_equal(output[0], features(X)[0])
    assert_allclose(output[1:], combat().fit_transform(X.iloc[1:]))


@pytest.mark.filterwarnings("ignore:ComBat leaves")
def test_leave_one_site_out_runs_between_views_and_a_selector():
    X = multisite()
    y = np.arange(len(X)) % 2
    X["f0"] += 10 * y
    views = make_views(brain=("passthrough", X.columns[:30]), meta=("passthrough", COVARIATES))
    model = make_pipeline(views, combat(), SelectKBest(k=1), LogisticRegression())
    scores = cross_val_score(model, X, y, groups=X.site, cv=LeaveOneGroupOut(), scoring="roc_auc")
    assert scores.min() > 0.95
    assert model.fit(X, y)[:-1].get_feature_names_out().tolist() == ["brain__f0"]


def test_each_view_has_its_own_priors():
    X = multisite()
    named = X.rename(columns={f"f{i}": f"{'ab'[i >= 10]}__f{i}" for i in range(30)})
    alone = combat().fit_transform(X[[*X.columns[:10], *COVARIATES]])
    assert_allclose(combat().fit_transform(named)[:, :10], alone)


@pytest.mark.filterwarnings("error")
def test_constant_and_empty_features_pass_through():
    X = multisite()
    odd = {"zero": 0.0, "constant": 0.1, "empty": np.nan, "age_again": X.age}
    output = combat().fit_transform(X.assign(**odd))
    assert_allclose(output[:, :30], combat().fit_transform(X))
    assert_array_equal(output[:, 30:], X.assign(**odd)[list(odd)])


@pytest.mark.filterwarnings("error")
def test_a_feature_that_is_only_the_site_becomes_constant():
    X = multisite()
    output = combat().fit_transform(X.assign(t_r=X.site.map({"S0": 1.5, "S1": 2.0, "S2": 2.5})))
    assert_allclose(output[:, -1], 2.0)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("columns", [["f0"], ["f0", "f0"]])
def test_one_feature_or_copies_of_it(columns):
    X = multisite()
    table = pd.concat(
        [X[columns].set_axis(list("ab")[: len(columns)], axis=1), X[COVARIATES]], axis=1
    )
    plain = combat(empirical_bayes=False).fit_transform(table)
    assert_allclose(combat().fit_transform(table), plain)
    assert np.isfinite(plain).all()


@pytest.mark.filterwarnings("error")
def test_a_feature_that_is_flat_at_one_site_stays_finite():
    X = multisite().drop(columns=["age", "sex"])
    X.loc[X.site == "S0", "f0"] = 0
    assert np.isfinite(ComBat(empirical_bayes=False).fit_transform(X)).all()


def test_missing_values_stay_missing_and_take_no_part():
    X = multisite()
    X.iloc[:7, 0] = np.nan
    X.loc[X.site == "S2", "f1"] = np.nan
    output = combat(empirical_bayes=False).fit_transform(X)
    assert_array_equal(np.isnan(output), np.isnan(features(X)))
    for column in range(2):
        rows = X.iloc[:, column].notna().to_numpy()
        complete = X[rows].fillna(1.0)
        assert_allclose(output[rows, column], reference(complete, eb=False)[:, column], atol=1e-6)
    assert_array_equal(np.isnan(combat().fit_transform(X)), np.isnan(output))


def test_a_covariate_that_is_constant_within_sites_goes_to_the_site():
    X = multisite().drop(columns=["age", "sex"])
    field = X.site.map({"S0": 1.5, "S1": 3.0, "S2": 3.0})
    output = ComBat(covariates="field").fit_transform(X.assign(field=field))
    assert_allclose(output, ComBat().fit_transform(X))


@pytest.mark.parametrize("coding", [[0, 1], [2, 1], ["control", "autism"]])
def test_the_target_is_never_a_covariate(coding):
    X = multisite()
    y = np.arange(len(X)) % 2
    assert_array_equal(combat().fit_transform(X, y), combat().fit_transform(X))
    with pytest.raises(ValueError, match="'dx' is the target"):
        ComBat(covariates=["age", "sex", "dx"]).fit(X.assign(dx=np.array(coding)[y]), y)


@pytest.mark.parametrize("seed", range(5))
def test_row_order_column_order_units_and_dtype_do_not_matter(seed):
    X, rng = multisite(seed), np.random.default_rng(seed)
    model = combat().set_output(transform="pandas")
    expected = model.fit_transform(X)
    shuffled = X.iloc[rng.permutation(len(X)), rng.permutation(X.shape[1])]
    assert_allclose(model.fit_transform(shuffled).loc[X.index, expected.columns], expected)
    units = 10.0 ** rng.integers(-8, 8, 30)
    scaled = (X[expected.columns] * units).join(X[COVARIATES]).assign(age=X.age * 365)
    assert_allclose(model.fit_transform(scaled) / units, expected)
    single = model.fit_transform(X.astype(dict.fromkeys(expected.columns, "float32")))
    assert (single.dtypes == "float32").all()
    assert_allclose(single, expected, atol=1e-4)


def test_arrays_categories_and_numbered_sites():
    X = multisite()
    expected = combat().fit_transform(X)
    assert_allclose(ComBat(30, [-2, -1]).fit_transform(X.to_numpy()), expected)
    assert_allclose(combat().fit_transform(X.astype({"site": "category"})), expected)
    numbered = X.assign(site=X.site.str[1].astype(int))
    assert_allclose(combat().fit(numbered).transform(numbered.astype({"site": float})), expected)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (ComBat("scanner"), "'scanner', which X lacks.*make_views"),
        (ComBat(covariates="age"), "'sex' do not hold numbers"),
        (combat(reference_site="S9"), "Choose one of 'S0', 'S1', 'S2'"),
    ],
)
def test_errors(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(multisite())


def test_too_many_sites():
    with pytest.raises(ValueError, match="1,001 sites are past the limit"):
        ComBat(0).fit(np.arange(2002).repeat(2).reshape(-1, 2) // 2)
