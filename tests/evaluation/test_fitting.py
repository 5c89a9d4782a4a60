import shutil

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.ensemble import AdaBoostClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from skneuro import MultiKernelSVM, evaluate
from skneuro.datasets import make_cohort
from skneuro.evaluation._fitting import Runner
from tests.evaluation.cohorts import connectome_model, numbers


class Spy(GaussianNB):
    fits, fails_at = [], None

    def fit(self, X, y):
        if len(Spy.fits) == Spy.fails_at:
            raise RuntimeError("the power went off")
        Spy.fits.append(X)
        return super().fit(X, y)


@pytest.fixture(autouse=True)
def fresh_spy():
    Spy.fits, Spy.fails_at = [], None


@pytest.fixture
def on_disk(tmp_path):
    X, y = make_cohort(24, n_regions=5, n_volumes=40, random_state=0)
    (tmp_path / "scans").mkdir()
    paths = [str(tmp_path / "scans" / f"{name}.npy") for name in X.index]
    for path, series in zip(paths, X["series"], strict=True):
        np.save(path, series)
    return X.assign(series=paths), y


def test_a_failed_fold_is_an_error_and_the_run_resumes_there(tmp_path):
    X, y = numbers()
    Spy.fails_at = 3
    with pytest.raises(RuntimeError, match="fold 3 of model 'Spy'"):
        evaluate(Spy(), X, y, 5, memory=tmp_path)
    Spy.fits, Spy.fails_at = [], None
    resumed = evaluate(Spy(), X.copy(), y, 5, memory=tmp_path)
    assert len(Spy.fits) == 2
    pd.testing.assert_frame_equal(resumed.predictions, evaluate(Spy(), X, y, 5).predictions)


def test_nan_scores_are_an_error():
    X, y = numbers()
    with pytest.raises(ValueError, match="NaN scores"), pytest.warns(RuntimeWarning):
        evaluate(GaussianNB(var_smoothing=0), X.assign(a=1.0), y, 2)


def test_the_cache_follows_every_input(tmp_path):
    X, y = numbers()
    usual = {"models": make_pipeline(StandardScaler(), Spy()), "X": X, "y": y, "cv": 2}
    for change, n_fits in [
        ({}, 2),
        ({"confidence": 0.9, "X": X.copy()}, 0),
        ({"X": X.assign(d=-X["d"])}, 2),
        ({"X": X.rename(columns={"a": "b", "b": "a"})}, 2),
        ({"y": 1 - y}, 2),
        ({"random_state": 1}, 2),
        ({"models": make_pipeline(StandardScaler(with_std=False), Spy())}, 2),
        ({"models": make_pipeline(StandardScaler().set_output(transform="pandas"), Spy())}, 2),
    ]:
        Spy.fits = []
        evaluate(**usual | change, memory=tmp_path)
        assert len(Spy.fits) == n_fits, change


def test_the_cache_follows_the_content_of_scans_and_not_their_place(on_disk, tmp_path):
    X, y = on_disk
    model = make_pipeline(connectome_model()[0], Spy())
    evaluate(model, X, y, 2, memory=tmp_path)
    shutil.move(tmp_path / "scans", tmp_path / "moved")
    X["series"] = X["series"].str.replace("/scans/", "/moved/")
    evaluate(model, X, y, 2, memory=tmp_path)
    assert len(Spy.fits) == 2
    np.save(X["series"].iloc[0], np.load(X["series"].iloc[0])[:, ::-1])
    evaluate(model, X, y, 2, memory=tmp_path)
    assert len(Spy.fits) == 4


def test_the_cache_keeps_and_tells_apart_lambdas(tmp_path):
    for function in (lambda X: X, lambda X: X * X, lambda X: X):
        result = evaluate(
            make_pipeline(FunctionTransformer(function), Spy()), *numbers(), 2, memory=tmp_path
        )
    assert len(Spy.fits) == 4
    assert result.estimators["Spy"][0][0].func(3) == 3


def test_test_subjects_are_transformed_once():
    sizes = []
    step = FunctionTransformer(lambda X: sizes.append(len(X)) or X)
    evaluate(make_pipeline(step, LogisticRegression()), *numbers(), 3)
    assert sizes == [40, 20] * 3


@pytest.mark.parametrize("cv", [None, 3, GroupKFold(3)])
@pytest.mark.parametrize("in_pipeline", [False, True])
def test_groups_reach_inner_searches(cv, in_pipeline):
    X, y = numbers(20, effect=0)
    people = np.tile(np.arange(20), 2)
    X = X.iloc[people].assign(person=people).reset_index(drop=True)
    model = GridSearchCV(Spy(), {"var_smoothing": [1e-9]}, cv=cv)
    evaluate(
        make_pipeline("passthrough", model) if in_pipeline else model, X, y[people], 2, "person"
    )
    assert len(Spy.fits) > 6
    assert all((fit["person"].value_counts() == 2).all() for fit in Spy.fits)
    assert model.cv is cv
    assert not sklearn.get_config()["enable_metadata_routing"]


def test_groups_reach_our_estimators_and_spare_the_others(monkeypatch):
    seen = []
    monkeypatch.setattr(
        "skneuro.svm._base.inner_splits", lambda cv, y, groups, seed: seen.append(groups) or []
    )
    X, y = numbers()
    boosting = AdaBoostClassifier(n_estimators=2)
    models = [
        make_pipeline(StandardScaler(), MultiKernelSVM(views={"all": [0, 1]})),
        GaussianNB(),
        boosting,
        GridSearchCV(boosting, {"learning_rate": [1]}, cv=2),
    ]
    result = evaluate(models, X, y, 2, groups=np.arange(60))
    np.testing.assert_array_equal(seen, [train for train, _ in result.splits])


def test_threads_give_the_serial_result(on_disk):
    X, y = on_disk
    model = GridSearchCV(connectome_model(), {"logisticregression__C": [0.1, 1]}, cv=2)
    arguments = (model, X, y, 2, np.arange(24) // 2)
    serial = evaluate(*arguments).predictions
    with joblib.parallel_config("threading"):
        pd.testing.assert_frame_equal(evaluate(*arguments, n_jobs=2).predictions, serial)


def test_the_cache_follows_the_files_beside_a_run(tmp_path):
    func = tmp_path / "sub-01" / "func"
    func.mkdir(parents=True)
    (tmp_path / "dataset_description.json").write_text("{}")
    X = pd.DataFrame({"bold": [func / "sub-01_task-rest_desc-preproc_bold.nii.gz"], "age": [20]})
    keys = set()
    for file, content in [
        (X["bold"][0], "voxels"),
        (tmp_path / "task-rest_bold.json", '{"RepetitionTime": 2}'),
        (tmp_path / "task-rest_bold.json", '{"RepetitionTime": 3}'),
        (func / "sub-01_task-rest_desc-brain_mask.nii.gz", "mask"),
    ]:
        file.write_text(content)
        keys.add(Runner({"model": Spy()}, X, tmp_path, None, 0).keys["model"])
    assert len(keys) == 4
