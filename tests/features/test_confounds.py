import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from skneuro import ConfoundRegressor
from tests.features.harmonisation_data import COVARIATES, features, multisite


def design(X):
    return sm.add_constant(pd.get_dummies(X[COVARIATES], drop_first=True).astype(float))


@pytest.mark.parametrize("seed", range(3))
def test_new_subjects_get_the_residuals_of_the_training_fit(seed):
    X = multisite(seed)
    train, test = X.iloc[:60], X.iloc[60:]
    prediction = sm.OLS(features(train), design(train)).fit().predict(design(test))
    expected = features(test) - prediction + features(train).mean(axis=0)
    assert_allclose(ConfoundRegressor(COVARIATES).fit(train).transform(test), expected)


def test_a_missing_feature_takes_no_part():
    X = multisite()
    X.iloc[:9, 0] = np.nan
    output = ConfoundRegressor(COVARIATES).fit_transform(X)[:, 0]
    residuals = sm.OLS(X.f0, design(X), missing="drop").fit().resid
    assert np.isnan(output[:9]).all()
    assert_allclose(output[9:] - output[9:].mean(), residuals, atol=1e-10)


def test_a_missing_confound_or_a_new_category_counts_as_average():
    X = multisite()
    new = X.iloc[:2].assign(site="new", age=np.nan, sex=None)
    assert_allclose(ConfoundRegressor(COVARIATES).fit(X).transform(new), features(new))


def test_constant_and_repeated_confounds_change_nothing():
    X = multisite()
    model = ConfoundRegressor([*COVARIATES, "months", "field"])
    output = model.fit_transform(X.assign(months=12 * X.age, field=0.1))
    assert_allclose(output, ConfoundRegressor(COVARIATES).fit_transform(X))


def test_a_view_names_the_confounds_and_the_other_views_keep_their_names():
    X = multisite()
    named = X.rename(columns=lambda c: f"confounds__{c}" if c in COVARIATES else f"brain__{c}")
    output = ConfoundRegressor().set_output(transform="pandas").fit_transform(named)
    assert list(output) == list(named)[:30]
    assert_allclose(output, ConfoundRegressor(COVARIATES).fit_transform(X))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X: X.rename(columns={"age": "a__age", "f0": "b__age"}), "Give the full name"),
        (lambda X: X.assign(age=X.f0.astype(str)), "'age' is text with 90 different values"),
        (lambda X: X.assign(age=np.nan), "'age' is empty"),
        (lambda X: X.assign(age=np.inf), "infinity"),
        (lambda X: X.assign(age=np.arange(90) % 2), "'age' is the target"),
        (lambda X: X.to_numpy(), "array without names"),
        (lambda X: X[COVARIATES], "nothing to adjust"),
    ],
)
def test_errors(change, message):
    with pytest.raises(ValueError, match=message):
        ConfoundRegressor(COVARIATES).fit(change(multisite()), np.arange(90) % 2)


@pytest.mark.parametrize("values", [np.arange(8) % 2, np.linspace(20, 30, 8), list("FMFMFMFM")])
def test_values_are_not_taken_for_names(values):
    X = pd.DataFrame(np.eye(8)).add_prefix("roi")
    with pytest.raises(ValueError, match="confounds must name columns"):
        ConfoundRegressor(values).fit(X)


@pytest.mark.parametrize("seed", range(3))
def test_row_order_units_and_dtype_do_not_matter(seed):
    rng = np.random.default_rng(seed)
    X, rows, scale = rng.normal(size=(30, 6)), rng.permutation(30), 10 ** rng.uniform(-6, 6, 6)
    expected = ConfoundRegressor([1, 4]).fit_transform(X)
    adjusted = ConfoundRegressor([1, 4]).fit_transform((X * scale)[rows].astype(np.float32))
    np.testing.assert_allclose(adjusted / scale[[0, 2, 3, 5]], expected[rows], atol=1e-5)
