import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score

from skneuro.datasets import make_cohort
from skneuro.pipelines import make_classifier


def auc(model, X, y):
    return cross_val_score(model, X, y, cv=3, scoring="roc_auc", error_score="raise").mean()


def test_chance_with_no_effect_and_far_above_it_with_one():
    model = make_classifier(["series"], phenotypes=["age", "sex", "site"])
    null = [auc(model, *make_cohort(120, effect_size=0, random_state=seed)) for seed in range(3)]
    assert np.mean(null) == pytest.approx(0.5, abs=0.08)
    assert auc(model, *make_cohort(120, random_state=0)) > 0.8


def test_age_finds_an_effect_that_reverses_with_age():
    X, pattern = make_cohort(200, n_sites=1, effect_size=2, random_state=0)
    y = pattern ^ (X["age"] > X["age"].median())
    assert auc(make_classifier(), X, y) < 0.65
    assert auc(make_classifier(phenotypes=["age"]), X, y) > 0.8


def test_gaps_text_and_an_unseen_site():
    X, y = make_cohort(60, random_state=0)
    X = X.assign(other=X["series"], volume=1e4 + 900 * y + np.arange(60), sex=["F", "M", None] * 20)
    X.iloc[:3, X.columns.get_indexer(["other", "age", "volume"])] = np.nan
    model = make_classifier(
        ["series", "other"], ["volume"], ["age", "sex", "site"], on_missing="nan"
    )
    with pytest.warns(UserWarning, match="missing"):
        probabilities = model.fit(X, y).predict_proba(X.assign(site="elsewhere"))
    assert np.mean(probabilities.argmax(axis=1) == y) > 0.9
    assert pd.Series(model["svm"].kernel_weights_).idxmax() == "morphometry"


def test_morphometry_alone():
    y = np.arange(40) % 2
    X = pd.DataFrame(np.random.default_rng(0).normal(y[:, None], size=(40, 8))).add_prefix("roi")
    assert auc(make_classifier(None, list(X)), X, y) > 0.9


def test_text_phenotypes_of_any_dtype_and_a_new_subject_without_them():
    X, y = make_cohort(30, n_regions=6, random_state=0)
    X["sex"] = ["F", "M", np.nan] * 10
    model = make_classifier(phenotypes=["age", "sex"])
    expected = model.fit(X, y).predict_proba(X)
    alone = X.iloc[[2]].assign(sex=np.nan)  # a column of floats, as a table of one row is read
    np.testing.assert_allclose(model.predict_proba(alone), expected[[2]], atol=1e-6)
    for sex in [X["sex"].astype("string"), X["sex"].astype("category"), [1, "two", None] * 10]:
        table = X.assign(sex=sex)
        np.testing.assert_allclose(model.fit(table, y).predict_proba(table), expected, atol=1e-3)


def test_a_class_of_one_trains():
    X, _ = make_cohort(12, n_regions=6, random_state=0)
    with pytest.warns(UserWarning, match="without being calibrated"):
        model = make_classifier().fit(X, np.arange(12) == 0)
    assert model.predict_proba(X)[:, 1].argmax() == 0
