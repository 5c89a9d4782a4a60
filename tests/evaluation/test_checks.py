"""Each check fires on a planted fault, and stays quiet on a clean cohort."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from sklearn.decomposition import PCA
from sklearn.dummy import DummyClassifier
from sklearn.feature_selection import SelectKBest, VarianceThreshold
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV, KFold, LeaveOneOut
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from skneuro import (
    BrainSummaryCNN,
    FisherSelector,
    MultiKernelSVM,
    MultiKernelSVMCV,
    evaluate,
    make_views,
)
from skneuro.datasets import fetch_abide, make_cohort
from skneuro.evaluation._cohort import describe_cohort
from skneuro.evaluation._inner_splits import check_supervised_step
from skneuro.evaluation._permutation import shuffle_labels
from skneuro.pipelines import make_connectome_mkl
from tests.evaluation.cohorts import connectome_model, numbers

# The second comes from scikit-learn 1.6's logistic regression, with a newer SciPy.
pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore:Unknown solver options")
BLIND = DummyClassifier()


@pytest.fixture
def cohort():
    return make_cohort(60, n_regions=4, n_volumes=30, effect_size=3, random_state=0)


def test_a_clean_cohort_passes_every_check(cohort):
    result = evaluate(connectome_model(), *cohort, 2, groups=np.arange(60), n_permutations=3)
    assert (result.checks["status"] == "passed").all()


def test_false_alarms_are_rare():
    alarms = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame(rng.random((40, 102)), columns=["age", "mean_fd", *map(str, range(100))])
        X = X.assign(site=rng.choice(list("ABCD"), 40), sex=rng.choice(list("FM"), 40))
        try:
            evaluate(BLIND, X, np.arange(40) % 2, 4)
        except UserWarning:
            alarms += 1
    assert alarms <= 2


@pytest.mark.parametrize("source", ["groups", "the index", "column 'participant_id'", "level"])
def test_the_same_person(source):
    X, y = numbers(40)
    people, y = np.tile(X.index[:20], 2), np.tile(y[:20], 2)
    X = {
        "the index": X.set_axis(people),
        "column 'participant_id'": X.assign(participant_id=people),
        "level": X.set_axis(pd.MultiIndex.from_arrays([people, X.index], names=["subject", "run"])),
    }.get(source, X)
    with pytest.raises(ValueError, match=f"same person.*{source}.*'sub-00'"):
        evaluate(BLIND, X, y, KFold(2), people if source == "groups" else None)
    assert evaluate(BLIND, X, y, 2, people).checks.loc["same_person", "status"] == "passed"


def test_row_numbers_are_not_people_but_a_row_is():
    X, y = numbers(40)
    assert len(evaluate(BLIND, X.set_axis(np.arange(40) % 20), y, KFold(2)).predictions) == 40
    with pytest.raises(ValueError, match="trains and tests on subjects 'sub-29'"):
        evaluate(BLIND, X, y, [(range(30), range(29, 40))])


@pytest.mark.parametrize("form", ["array", "file", "image", "numbers"])
def test_identical_scans(form, cohort, tmp_path):
    X, y = cohort
    scans = [series[:15] for series in X["series"]]
    scans[-1] = np.asfortranarray(scans[0]) if form == "array" else scans[0].copy()
    if form == "file":
        for number, series in enumerate(scans):
            np.savetxt(tmp_path / f"{number}.txt", series)
        (tmp_path / "0.json").write_text("{}")
        scans = [tmp_path / f"{number}.txt" for number in range(60)]
    elif form == "image":
        scans = [nib.Nifti1Image(series[..., None], np.eye(4)) for series in scans]
    X["series"] = np.fromiter(scans, object)
    if form == "numbers":
        X = pd.DataFrame([series.ravel() for series in scans], X.index)

    with pytest.raises(ValueError, match=r"Identical.*'sub-0060' = 'sub-0001'"):
        evaluate(BLIND, X, y, KFold(3))
    for remedy in ({"groups": np.arange(60) % 59}, {"skip_checks": ["identical_scans"]}):
        assert "warning" not in set(evaluate(BLIND, X, y, 3, **remedy).checks["status"])


def test_shared_atlases_blank_rows_and_free_text_are_not_copies(cohort, tmp_path):
    X, y = cohort
    for site in X["site"].unique():
        (tmp_path / site).write_text(site)
    X["mask"] = [str(tmp_path / site) for site in X["site"]]
    X["comment"] = ["~3 mm of motion", "long " * 100, None] * 20
    measures = pd.DataFrame(np.random.default_rng(0).random((60, 12)), X.index).add_prefix("m")
    measures.iloc[:20] = np.nan
    assert (
        evaluate(BLIND, X.join(measures), y, 3).checks.loc["identical_scans", "status"] == "passed"
    )


@pytest.mark.parametrize("width", [1, 300])
@pytest.mark.parametrize("form", ["score", "sentinel", "text", "blank", "third class"])
def test_a_column_that_gives_the_label_away(form, width):
    rng = np.random.default_rng(0)
    y = np.arange(90) % (3 if form == "third class" else 2)
    X = pd.DataFrame(rng.random((90, width))).add_prefix("x")
    X["ados"] = {
        "score": rng.normal(-4 * y),
        "sentinel": np.where(y, rng.integers(1, 20, 90), -9999),
        "text": np.where(y, rng.choice(["autism", "pdd"], 90), "none"),
        "blank": np.where(y & (rng.random(90) < 0.85), rng.random(90), np.nan),
        "third class": y == 1,
    }[form]
    with pytest.warns(UserWarning, match=r"on their own: 'ados' \(AUC [^,]*\)\."):
        evaluate(BLIND, X, y, 2)
    unread = evaluate(make_pipeline(make_views(x=("passthrough", "x0")), BLIND), X, y, 2)
    assert "No model reads 'ados'" in unread.checks.loc["giveaway_columns", "detail"]


def test_supervised_steps():
    search = GridSearchCV(SVC(), {"C": [1]}, cv=2)
    with pytest.warns(UserWarning, match="SelectKBest before GridSearchCV in 'm'"):
        evaluate({"m": make_pipeline(SelectKBest(k=2), search)}, *numbers(), 2)
    faulty = [
        make_pipeline(
            make_views(v=(make_pipeline(PCA(), FisherSelector()), "a")), MultiKernelSVM()
        ),
        GridSearchCV(make_pipeline(FisherSelector(), StandardScaler(), MultiKernelSVMCV()), {}),
        make_pipeline(BrainSummaryCNN(), search),
        make_sampling_pipeline(SMOTE(), search),
    ]
    sound = [
        make_connectome_mkl(),
        make_pipeline(VarianceThreshold(), PCA(), search),
        GridSearchCV(make_pipeline(SelectKBest(), SVC()), {}),
        make_pipeline(FisherSelector(), MultiKernelSVM(weights="uniform")),
    ]
    statuses = [check_supervised_step({"m": model}).status for model in faulty + sound]
    assert statuses == ["warning"] * 4 + ["passed"] * 4


def test_an_inner_splitter_that_ignores_groups():
    search = GridSearchCV(SVC(), {"C": [1]}, cv=KFold(2))
    with pytest.warns(UserWarning, match="GridSearchCV in 'SVC' ignore groups"):
        evaluate(search, *numbers(), 2, groups=np.arange(60))


@pytest.mark.parametrize("column", ["site", "age", "sex", "mean_fd"])
def test_a_confound(column):
    X, y = make_cohort(200, n_regions=2, n_volumes=20, random_state=0)
    leaning = np.random.default_rng(0).normal(1.3 * y)
    X[column] = np.where(leaning > 0.6, "A", "B") if column in ("site", "sex") else leaning
    with pytest.warns(UserWarning, match=f"no imaging. AUC: {column} 0"):
        evaluate(BLIND, X, y, 5)


def test_confound_scores_are_a_ridge_classifier_on_the_same_folds(cohort):
    X, y = cohort
    result = evaluate(BLIND, X[["series"]], y, 4, confounds=X[["site", "age", "sex"]])
    design = pd.get_dummies(X[["site", "age", "sex"]])
    ridge = evaluate(make_pipeline(StandardScaler(), RidgeClassifier()), design, y, result.splits)
    np.testing.assert_allclose(result.confound_scores.tail(1), ridge.intervals)

    # A plain intercept would rank each left-out subject against its own class.
    constant = evaluate(BLIND, X.assign(age=30.0), y, LeaveOneOut(), confounds=["age"])
    assert constant.confound_scores["auc"].item() == 0.5


def test_the_permutation_test():
    X, y = numbers(40, effect=1)
    result = evaluate(GaussianNB(), X, y, 2, n_permutations=39)
    assert result.permutation_test["pvalue"].item() == 1 / 40
    assert result.permutation_test["shuffled_mean"].item() == pytest.approx(0.5, abs=0.05)
    with pytest.warns(UserWarning, match="No better than on 19 shuffles"):
        evaluate(GaussianNB(), *numbers(40, effect=0), 2, n_permutations=19)


def test_shuffles_keep_people_and_sites():
    rng = np.random.default_rng(0)
    people = np.repeat(np.arange(30), 2)
    sites, y = people % 3, (rng.random(30) < 0.4)[people]
    cohort = describe_cohort(np.zeros((60, 1)), y, people, sites, None)[2]
    shuffled = shuffle_labels(cohort, rng)
    assert (shuffled != y).any()
    np.testing.assert_array_equal(shuffled[::2], shuffled[1::2])
    np.testing.assert_array_equal(np.bincount(sites, shuffled), np.bincount(sites, y))

    before_and_after = describe_cohort(np.zeros((60, 1)), [0, 1] * 30, people, sites, None)[2]
    assert (shuffle_labels(before_and_after, rng).reshape(30, 2).sum(axis=1) == 1).all()


def test_on_abide_motion_and_the_diagnostic_scales_are_found(real_data, abide_dir):
    X, y = fetch_abide(["rois_cc200"], data_dir=abide_dir)
    with pytest.warns(UserWarning, match="Confounds.*fd"):
        checks = evaluate(BLIND, X, y).checks["status"]
    assert list(checks[["same_person", "identical_scans", "giveaway_columns"]]) == ["passed"] * 3

    table = pd.read_csv(next(abide_dir.rglob("Phenotypic*.csv")), na_values=[-9999])
    with pytest.warns(UserWarning, match="'DSM_IV_TR'.*'ADI_R_SOCIAL_TOTAL_A'"):
        evaluate(BLIND, table, table.pop("DX_GROUP"), skip_checks=["confounds"])
