"""Pipelines, searches and new processes.

Simulated cohorts of subjects x regions, with 200 volumes. "Its steps alone" runs a pipeline's
estimators one by one on bare arrays, without `make_views`. A search has three candidates and three
folds, which share everything but the SVMs and each fold's tangents. A new process loads a saved
model and predicts one subject.
"""

import functools
import tempfile
from pathlib import Path

import joblib
import numpy as np
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_validate

from benchmarks.harness import Limit, OneCore, Race, Row, in_new_process
from benchmarks.inputs import afresh, series_cohort, single_thread
from skneuro import Connectome, evaluate, pipelines
from skneuro._base.views import resolve_views
from skneuro.datasets import make_cohort, make_slice_cohort

PREDICT = "import joblib; model, X = joblib.load({path!r}); model.predict(X)"
FIRST_FIT = """
import os
os.environ["NUMBA_CACHE_DIR"] = {cache!r}
from skneuro import datasets, pipelines
pipelines.{name}().fit(*datasets.make_cohort(30, random_state=0))
"""
NAMES = "scikit-learn's `ColumnTransformer` names and checks every column in every call"
PROCESSES = "The cohort, and any fitted model, is pickled between processes"
COMPILING = "numba compiles the kernels once, and keeps them on disk"


class Steps:
    """The work of a pipeline that starts with `make_views`, without the tables between."""

    def __init__(self, model, X, y):
        self.views = [
            (clone(step), X[columns])
            for _, step, columns in model[0].transformers
            if step != "passthrough"
        ]
        features = clone(model[0]).fit_transform(X, y)
        self.last = clone(model[-1]).set_params(views=resolve_views(features))
        text = features.select_dtypes(exclude="number")
        self.features = features.assign(**{c: text[c].factorize()[0] for c in text}).to_numpy(float)
        self.y = y

    def fit(self):
        for step, columns in self.views:
            step.fit_transform(columns, self.y)
        self.last.fit(self.features, self.y)

    def predict_one(self):
        for step, columns in self.views:
            step.transform(columns.iloc[:1])
        self.last.predict(self.features[:1])


def beside_steps(work, model, X, y):
    steps, one = Steps(model, X, y), X.iloc[:1]
    yield Race(f"{work}: `fit`", lambda: model.fit(X, y), Limit("its steps alone", steps.fit))
    model.fit(X, y), steps.fit()
    alone = Limit("its steps alone", steps.predict_one)
    yield Race(f"{work}: `predict` one", lambda: model.predict(one), alone, NAMES)


def on_series():
    models = {
        "make_classifier": pipelines.make_classifier(phenotypes=["age", "sex"]),
        "make_connectome_mkl": pipelines.make_connectome_mkl(kinds=["pearson", "granger"]),
        "make_multibranch_gcn": pipelines.make_multibranch_gcn().set_params(gcn__max_epochs=20),
    }
    for n_subjects, n_regions in [(30, 39), (30, 316), (2000, 39)]:
        X, y = series_cohort(n_subjects, n_regions, 200)
        for name, model in models.items():
            yield from beside_steps(f"`{name}`, {n_subjects:,} x {n_regions}", model, X, y)


def on_images():
    X, y, truth = make_cohort(
        30, n_regions=148, images=["t1", "bold"], voxel_size=10, return_truth=True, random_state=1
    )
    model = pipelines.make_radiomics_gcn(["bold", "t_r"], network_maps=truth.network_maps)
    model.set_params(views__nodes__cnn__max_epochs=2, gcn__max_epochs=20)
    yield from beside_steps("`make_radiomics_gcn`, 30 x 148 at 10 mm", model, X, y)

    slices, y = make_slice_cohort(30, n_slices=1, random_state=1)
    model = pipelines.make_cross_srgan("pet", "mri", target="pet_fine")
    model.set_params(sharpen__srgan__max_epochs=2, gcn__max_epochs=20)
    srgan = model["sharpen"].transformers[0][1]
    sharp = clone(model["sharpen"]).fit_transform(slices)
    fused = clone(model[1:3]).fit_transform(sharp, y).to_numpy()
    steps = Steps(model[1:3], sharp, y)

    def alone():
        srgan.fit_transform(slices[["pet", "mri", "pet_fine"]]), steps.fit()
        clone(model[-1]).fit(fused, y)

    yield Race(
        "`make_cross_srgan`, 30 slices: `fit`",
        lambda: model.fit(slices, y),
        Limit("its steps alone", alone),
    )


def searches(folder):
    X, y = series_cohort(120, 160, 200)
    paths = X.assign(series=[str(folder / f"{subject}.1D") for subject in X.index])
    for series, path in zip(X["series"], paths["series"], strict=True):
        np.savetxt(path, series, "%.6f")

    def search(model, X, n_jobs=None):
        grid = GridSearchCV(model, {"svm__gamma": [0.5, 1, 2]}, cv=3, n_jobs=n_jobs, refit=False)
        return afresh(lambda: grid.fit(X, y))

    train = np.arange(120) % 3 > 0
    for name, once_a_fold in [
        ("make_classifier", lambda: Connectome("tangent").fit_transform(X["series"])),
        ("make_connectome_mkl", lambda: None),
    ]:
        model = getattr(pipelines, name)(memory=folder)
        model[0].fit_transform(paths)
        steps = Steps(model, X[train], y[train])

        def fold(steps=steps, once=once_a_fold):
            return once(), [steps.last.fit(steps.features, steps.y) for _ in range(3)]

        work = f"`GridSearchCV` of `{name}`, 120 x 160, cached files"
        yield Race(work, search(model, paths), Limit("what folds cannot share", fold, 3), NAMES)

    model = pipelines.make_classifier()
    one, two = (search(model, X, n_jobs) for n_jobs in (None, 2))
    two()  # starts the workers
    yield Race("`GridSearchCV` of `make_classifier` on two cores", two, OneCore(one), PROCESSES)
    one, two = (functools.partial(evaluate, model, X, y, 6, n_jobs=n) for n in (None, 2))
    validation = Limit("`cross_validate`", lambda: cross_validate(model, X, y, cv=6))
    yield Race("`evaluate` of `make_classifier`, 6 folds", one, validation)
    yield Race("The same on two cores", two, OneCore(one), PROCESSES)


def cold(work, code, imports):
    (seconds, peak_gb, _), (least, *_) = (
        min(in_new_process(each) for _ in range(2)) for each in (code, imports)
    )
    return Row(work, seconds, f"`{imports}`", least, Limit.goal, peak_gb)


def new_processes(folder):
    X, y = series_cohort(30, 39, 200)
    for name, imports in [
        ("make_classifier", "import sklearn.svm"),
        ("make_connectome_mkl", "import sklearn.svm"),
        ("make_multibranch_gcn", "import sklearn.svm, torch"),
    ]:
        path = str(folder / "model.joblib")
        joblib.dump((getattr(pipelines, name)().fit(X, y), X.iloc[:1]), path)
        yield cold(f"`{name}` in a new process", PREDICT.format(path=path), imports)
    for name in ("make_classifier", "make_connectome_mkl"):
        code = FIRST_FIT.format(cache=str(folder / name), name=name)
        seconds, peak_gb, _ = in_new_process(code)
        work = f"The first `fit` of `{name}` after installing"
        yield Row(
            work, seconds, "the second", in_new_process(code)[0], Limit.goal, peak_gb, COMPILING
        )


def run():
    with single_thread(), tempfile.TemporaryDirectory() as folder:
        yield from on_series()
        yield from on_images()
        yield from searches(Path(folder))
        yield from new_processes(Path(folder))
