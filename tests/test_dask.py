"""Work on a cluster of two processes on this machine gives the serial results."""

import os
import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_info

from skneuro import ComBat, Connectome, FisherSelector, RadiomicsExtractor, evaluate, make_views
from skneuro._base.subject_map import map_subjects
from skneuro.datasets import make_cohort

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    X, y = make_cohort(48, n_regions=8, n_volumes=60, n_sites=2, random_state=0)
    folder = tmp_path_factory.mktemp("series")
    for subject, series in X["series"].items():
        np.save(folder / f"{subject}.npy", series)
    return X.assign(series=[str(folder / f"{subject}.npy") for subject in X.index]), y


def on(client):
    return joblib.parallel_config(backend="dask", client=client)


def search(memory=None):
    views = make_views(
        edges=(Connectome("tangent", memory=memory, n_jobs=-1), "series"),
        scanner=("passthrough", "site"),
    )
    model = make_pipeline(views, ComBat(), FisherSelector(k=5), LogisticRegression())
    return GridSearchCV(model, {"logisticregression__C": [0.1, 1]}, cv=2, scoring="neg_log_loss")


def where(cell, n_jobs):
    return os.getpid(), n_jobs, max(pool["num_threads"] for pool in threadpool_info())


def where_all(n_subjects):
    table = pd.DataFrame({"cell": range(n_subjects)})
    return os.getpid(), set(map_subjects(where, table, n_jobs=-1, share_jobs=True))


def test_extraction_sends_paths_and_not_voxels(client, tmp_path, monkeypatch):
    X, _ = make_cohort(6, images="t1", data_dir=tmp_path, random_state=0)
    extractor = RadiomicsExtractor(bands="original", features="firstorder")
    expected = clone(extractor).fit_transform(X[["t1", "labels"]])

    sent, submit = [], client.submit

    def measured(function, *args, **kwargs):
        sent.append(len(pickle.dumps(kwargs["tasks"])))
        return submit(function, *args, **kwargs)

    monkeypatch.setattr(client, "submit", measured)
    with on(client):
        assert_allclose(extractor.fit_transform(X[["t1", "labels"]]), expected)
    assert 0 < sum(sent) < os.path.getsize(X["t1"].iloc[0]) / 4  # noqa: PTH202


def test_large_parameters_do_not_travel_with_every_task(client, monkeypatch):
    def look_up(cell, atlas):
        return atlas["voxels"][cell]

    jobs, submit = [], client.submit

    def measured(function, *args, **kwargs):
        jobs.extend(arguments[0] for _, arguments, _ in kwargs["tasks"])
        return submit(function, *args, **kwargs)

    monkeypatch.setattr(client, "submit", measured)
    table, params = pd.DataFrame({"cell": range(6)}), {"atlas": {"voxels": np.arange(10**5)}}
    with on(client):
        assert list(map_subjects(look_up, table, params)) == list(range(6))
    assert len(jobs) == 6
    assert len({job.key for job in jobs}) == 1


def test_a_search_gives_the_serial_scores_and_fills_the_shared_cache(client, cohort, tmp_path):
    expected = search().fit(*cohort).cv_results_["mean_test_score"]
    with on(client):
        scores = search(tmp_path).set_params(refit=False).fit(*cohort).cv_results_
    assert_allclose(scores["mean_test_score"], expected)
    assert len(list(tmp_path.rglob("*.pickle"))) == 48


def test_evaluate_of_a_search_gives_the_serial_predictions(client, cohort):
    expected = evaluate(search(), *cohort, cv=2, confounds=[])
    with on(client):
        result = evaluate(search(), *cohort, cv=2, confounds=[])
    pd.testing.assert_frame_equal(result.predictions, expected.predictions)


def test_a_bad_scan_is_named(client, cohort, tmp_path):
    series = cohort[0]["series"].copy()
    series["sub-0007"] = str(tmp_path / "bad.txt")
    (tmp_path / "bad.txt").write_text("oops")
    with on(client), pytest.raises(ValueError, match=r"Subject 'sub-0007' \(bad.txt\)"):
        Connectome().fit_transform(series)


@pytest.mark.parametrize("n_subjects", [1, 8])
def test_subjects_go_to_the_workers_with_one_thread_each(client, n_subjects):
    with on(client):
        here, places = where_all(n_subjects)
    assert all(pid != here and n_jobs == threads == 1 for pid, n_jobs, threads in places)


def test_extraction_within_a_fold_stays_on_its_worker(client):
    with on(client):
        folds = joblib.Parallel()([joblib.delayed(where_all)(8)] * 2)
    assert all(places == {(pid, 1, 1)} for pid, places in folds)
