import pickle

import numpy as np
import pandas as pd
import pytest
from imblearn.metrics import specificity_score
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from scipy import sparse
from sklearn import metrics
from sklearn.calibration import calibration_curve
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    LeaveOneGroupOut,
    LeaveOneOut,
    ShuffleSplit,
    StratifiedKFold,
    cross_val_predict,
    cross_val_score,
    cross_validate,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from statsmodels.stats.multitest import multipletests

from skneuro import MultiKernelSVMCV, evaluate
from skneuro.metrics import corrected_ttest, delong_test
from tests.evaluation.cohorts import numbers

FOLDS = StratifiedKFold(4, shuffle=True, random_state=0)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_scores_agree_with_cross_validate(n_classes):
    X, y = numbers(61, n_classes)
    average, suffix = ("binary", "") if n_classes == 2 else ("macro", "_macro")
    scoring = {
        "accuracy": "accuracy",
        "balanced_accuracy": "balanced_accuracy",
        "sensitivity": f"recall{suffix}",
        "specificity": metrics.make_scorer(specificity_score, average=average),
        "precision": f"precision{suffix}",
        "f1": f"f1{suffix}",
        "auc": "roc_auc" if n_classes == 2 else "roc_auc_ovr",
    }
    model = make_pipeline(StandardScaler(), LogisticRegression())
    expected = pd.DataFrame(cross_validate(model, X, y, cv=FOLDS, scoring=scoring))
    expected = expected[[f"test_{name}" for name in scoring]]
    result = evaluate(model, X, y, cv=4)
    np.testing.assert_allclose(result.fold_scores[list(scoring)], expected)
    np.testing.assert_allclose(result.scores.loc["LogisticRegression"], expected.mean())
    assert list(result.predictions.index) == list(X.index)
    assert list(result.predictions["y_pred"]) == list(cross_val_predict(model, X, y, cv=FOLDS))
    assert not hasattr(model[-1], "coef_")


def test_leave_one_out_is_pooled():
    X, y = numbers(24)
    result = evaluate([SVC(), GaussianNB()], X, y, LeaveOneOut())
    decisions = cross_val_predict(SVC(), X, y, cv=LeaveOneOut(), method="decision_function")
    assert result.scores.loc["SVC", "auc"] == pytest.approx(metrics.roc_auc_score(y, decisions))
    assert result.intervals.notna().all(axis=None)
    assert "pooled over folds" in " ".join(str(result).split())
    assert list(result.comparisons["test"]) == ["corrected t", "corrected DeLong", "DeLong"]


@pytest.mark.parametrize(
    "labels", [(1, 2), (-1, 1), (False, True), ("control", "patient"), ("control", "autism")]
)
def test_any_two_labels_give_the_same_scores(labels):
    X, y = numbers()
    result = evaluate(GaussianNB(), X, pd.Series(np.take(labels, y), X.index), 3)
    pd.testing.assert_frame_equal(result.intervals, evaluate(GaussianNB(), X, y, 3).intervals)
    assert f"positive class is {labels[1]!r}" in result.description


def test_pos_label_swaps_sensitivity_and_specificity():
    X, y = numbers()
    usual, swapped = (evaluate(SVC(), X, y, 3, pos_label=label).scores for label in (1, 0))
    np.testing.assert_allclose(usual[["sensitivity", "auc"]], swapped[["specificity", "auc"]])


def test_repeats_count_seeds_upward_and_add_no_subjects():
    X, y = numbers()
    result = evaluate(GaussianNB(), X, y, 4, n_repeats=2, random_state=3)
    expected = [
        test
        for seed in (3, 4)
        for _, test in StratifiedKFold(4, shuffle=True, random_state=seed).split(X, y)
    ]
    np.testing.assert_array_equal([test for _, test in result.splits], expected)
    once, thrice = (evaluate(GaussianNB(), X, y, list(FOLDS.split(X, y)) * n) for n in (1, 3))
    pd.testing.assert_frame_equal(once.intervals, thrice.intervals)


def test_folds_stratified_by_site_and_class():
    X, y = numbers(90)
    sites = np.random.default_rng(0).choice(list("ABC"), 90, p=[0.6, 0.35, 0.05])
    rows = evaluate(GaussianNB(), X, y, 5, site=sites, stratify_site=True).predictions
    for strata in (rows["y_true"], [rows["y_true"], rows["site"]]):
        assert np.ptp(pd.crosstab(strata, rows["fold"]).to_numpy(), axis=1).max() <= 1


@pytest.mark.filterwarnings("ignore:Confounds")
def test_leave_one_site_out_with_a_site_of_one_class():
    X, y = numbers()
    X["SITE_ID"] = np.arange(60) % 3
    X.loc[X.index[y == 1][:2], "SITE_ID"] = 9
    result = evaluate(GaussianNB(), X, y, "leave-one-site-out")
    options = {"cv": LeaveOneGroupOut(), "groups": X["SITE_ID"]}
    sites = result.site_scores.loc["GaussianNB"]
    np.testing.assert_allclose(sites["accuracy"], cross_val_score(GaussianNB(), X, y, **options))
    assert sites["auc"].isna().tolist() == [False, False, False, True]
    assert sites.loc["9", "n_subjects"] == 2
    pd.testing.assert_frame_equal(
        evaluate(GaussianNB(), X, y, **options).intervals, result.intervals
    )


def test_comparisons_are_the_public_tests():
    X, y = numbers(effect=0.4)
    result = evaluate({"a": GaussianNB(), "b": SVC(), "c": DummyClassifier()}, X, y, 4)
    table = result.comparisons.set_index(["test", "metric", "model_a", "model_b"]).sort_index()
    a, b = (result.predictions.query("model == @name")["score"] for name in "ab")
    assert table.loc[("DeLong", "auc", "a", "b"), "pvalue"] == delong_test(y, a, b).pvalue
    a, b = (result.fold_scores.loc[name, "auc"] for name in "ab")
    family = table.loc["corrected t", "auc"]
    assert family.loc[("a", "b"), "pvalue"] == corrected_ttest(a, b, 45, 15).pvalue
    holm = multipletests(family["pvalue"], method="holm")[1]
    np.testing.assert_allclose(family["pvalue_holm"], holm)


def test_calibration_agrees_with_scikit_learn():
    X, y = numbers(150)
    result = evaluate([GaussianNB(), SVC()], X, y, 3)
    stated = result.predictions["probability"].dropna()
    observed, predicted = calibration_curve(y, stated, n_bins=10, strategy="quantile")
    np.testing.assert_allclose(result.calibration_curves["observed"], observed)
    expected = [
        metrics.brier_score_loss(y, stated),
        metrics.log_loss(y, stated),
        abs(observed - predicted).mean(),
    ]
    np.testing.assert_allclose(result.calibration, [expected])


def test_chosen_parameters_and_fitted_models():
    X, y = numbers()
    search = GridSearchCV(SVC(), {"C": [0.01, 1]}, cv=2)
    models = {
        "outside": GridSearchCV(make_pipeline(SVC()), {"svc__C": [0.01, 1]}, cv=2),
        "inside": make_pipeline(StandardScaler(), search),
        "own": MultiKernelSVMCV([0.5, 2], cv=2, views={"all": list("abcd")}),
    }
    result = evaluate(models, X, y, 2)
    chosen, fitted = result.parameters, result.estimators
    assert list(chosen.loc["outside", "svc__C"]) == [
        m.best_estimator_[0].C for m in fitted["outside"]
    ]
    assert list(chosen.loc["inside", "C"]) == [m[-1].best_params_["C"] for m in fitted["inside"]]
    assert list(chosen.loc["own", "C"]) == [m.C_ for m in fitted["own"]]
    light = evaluate(models, X, y, 2, return_estimators=False)
    assert light.estimators == {name: [] for name in models}
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(light)).parameters, chosen)


def test_forms_of_x_and_of_models():
    X, y = numbers()
    values, linear = X.to_numpy(), SVC(kernel="linear")
    expected = evaluate(linear, X, y, 3).scores
    for model, data in [
        (linear, values.tolist()),
        (linear, sparse.coo_matrix(values)),
        (linear, X.convert_dtypes()),
        (SVC(kernel="precomputed"), values @ values.T),
        (make_pipeline("passthrough", linear), values),
        (make_sampling_pipeline(SMOTE(random_state=0), linear), values),
    ]:
        pd.testing.assert_frame_equal(evaluate(model, data, list(y), 3).scores, expected)


def test_a_single_split_and_masks():
    X, y = numbers()
    held_out = np.arange(60) < 20
    result = evaluate([SVC(), SVC(C=9)], X, y, iter([(~held_out, held_out)]))
    expected = SVC().fit(X[20:], y[20:]).score(X[:20], y[:20])
    assert result.scores["accuracy"].to_dict().keys() == {"SVC", "SVC 2"}
    assert result.scores.loc["SVC", "accuracy"] == expected
    assert len(evaluate(SVC(), X, y, ShuffleSplit(3, random_state=0)).predictions) == 18


def test_the_global_random_state_is_untouched():
    before = pickle.dumps(np.random.get_state())  # noqa: NPY002
    evaluate(GaussianNB(), *numbers(), 2, n_permutations=1, random_state=None)
    assert pickle.dumps(np.random.get_state()) == before  # noqa: NPY002


X, Y = numbers(20, effect=0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"models": {}}, "models is empty"),
        ({"models": {"m": SVC}}, "'m' is not a classifier"),
        ({"models": LinearRegression()}, "needs classifiers"),
        ({"y": pd.Series(Y, X.index)[::-1]}, r"y.loc\[X.index\]"),
        ({"y": pd.Series([None, *Y[1:]], X.index)}, "'sub-00' have no label"),
        ({"y": [2, *Y[1:]]}, "only one subject"),
        ({"y": np.sort(Y), "cv": KFold(2)}, "Fold 0 has no training subject of class 0"),
        ({"groups": [None, *range(19)]}, "'sub-00' have no group"),
        ({"groups": "person"}, "'person' is not a column"),
        ({"site": ["A", "B"]}, "each of the 20 subjects"),
        ({"cv": "leave-one-site-out"}, "needs two sites"),
        ({"cv": "loso"}, "leave-one-site-out"),
        ({"cv": iter([])}, "no splits"),
        ({"cv": KFold(), "n_repeats": 2}, "number of folds"),
        ({"confounds": ["iq"]}, "lacks the confounds 'iq'"),
        ({"skip_checks": ["typo"]}, "no check 'typo'"),
        ({"models": SVC(C=-1)}, "'C' parameter of SVC"),
        ({"cv": 1}, "cv == 1"),
        ({"cv": 0.2}, "Expected `?cv"),
        ({"confidence": 95}, "confidence"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        evaluate(**{"models": GaussianNB(), "X": X, "y": Y, "cv": 2} | arguments)


def test_import_needs_neither_torch_nor_matplotlib(run_python):
    code = (
        "import sys; from skneuro import evaluate; print({'torch', 'matplotlib'} & {*sys.modules})"
    )
    assert run_python(code).strip() == "set()"
