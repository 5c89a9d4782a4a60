import shutil
from collections import Counter

import joblib
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline

from skneuro import (
    BrainSummaries,
    BrainSummaryCNN,
    FisherSelector,
    PopulationGCNClassifier,
    RadiomicsExtractor,
    SqrtCosineGraph,
    StackedAutoencoder,
    evaluate,
    make_views,
)
from skneuro._base import subject_map
from skneuro.datasets import make_cohort
from skneuro.neural import _cnn_training, _stopping
from skneuro.pipelines import make_radiomics_gcn

RUN = ["bold", "t_r"]
QUICK = {
    "views__nodes__cnn__n_filters": 2,
    "views__nodes__cnn__n_blocks": 1,
    "views__nodes__cnn__dense_units": 8,
    "views__nodes__cnn__max_epochs": 1,
    "views__edges__radiomics__bands": "original",
    "views__edges__encode__pretrain_epochs": 0,
    "views__edges__encode__max_epochs": 1,
    "gcn__max_epochs": 3,
}
FOLDS = StratifiedKFold(2, shuffle=True, random_state=0)


def simulate(n_subjects, **options):
    settings = {"n_regions": 6, "n_volumes": 60, "voxel_size": 20, "random_state": 0} | options
    return make_cohort(n_subjects, images=["t1", "bold"], return_truth=True, **settings)


def quick(bold=RUN, **options):
    options.setdefault("summaries", ["reho", "alff"])
    return make_radiomics_gcn(bold, **options).set_params(**QUICK)


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    return simulate(16, data_dir=tmp_path_factory.mktemp("scans"))


@pytest.fixture
def trainings(monkeypatch):
    calls, train = [], _cnn_training.train
    monkeypatch.setattr(_cnn_training, "train", lambda *a, **k: calls.append(a) or train(*a, **k))
    return calls


def test_nested_search_extracts_each_scan_once(cohort, tmp_path, monkeypatch, trainings):
    X, y, _ = cohort
    extractions, cached = Counter(), subject_map.cached

    def counted(folder, key, compute):
        return cached(
            folder, key, lambda: extractions.update([folder and folder.name]) or compute()
        )

    monkeypatch.setattr(subject_map, "cached", counted)
    first = {
        "views__nodes__summaries__smoothing_fwhm": [8],
        "views__nodes__cnn__dropout": [0.4],
        "views__edges__radiomics__bin_count": [16],
        "views__edges__select__k": [10],
        "views__edges__encode__n_components": [3],
        "gcn__graph__n_neighbors": [2],
        "gcn__hidden_units": [4],
    }
    downstream = {
        "views__edges__select__k": [20],
        "views__edges__encode__n_components": [4],
        "gcn__graph__n_neighbors": [3],
        "gcn__hidden_units": [8],
    }
    grid = [first, first | downstream, first | {"views__nodes__cnn__dropout": [0.6]}]
    search = GridSearchCV(quick(memory=tmp_path), grid, cv=FOLDS, error_score="raise")
    assert np.isfinite(cross_val_score(search, X, y, cv=FOLDS, error_score="raise")).all()

    assert extractions["brain_summaries"] == extractions["radiomic_features"] == len(X)
    # Two of the three points share a CNN: 2 x 2 inner fits and a refit, in each outer fold.
    assert len(trainings) == 2 * (2 * 2 + 1)


def test_ready_made_summaries_give_the_same_model(cohort):
    X, y, truth = cohort
    raw = quick(summaries=None, network_maps=truth.network_maps).fit(X, y)
    maps = BrainSummaries(network_maps=truth.network_maps).fit_transform(X[RUN])
    table = maps.join(X[["t1", "labels"]])
    ready = quick(None, summaries=None).fit(table, y)
    np.testing.assert_allclose(ready.predict_proba(table), raw.predict_proba(X), atol=1e-6)
    assert sum(ready["views"].named_transformers_["nodes"]["cnn"].n_channels_) == 19


def test_one_summary_and_one_atlas(cohort):
    X, y, truth = cohort
    model = quick(summaries="vmhc", labels_img=truth.labels_img, regions=[1, 2])
    views = model.fit(X.drop(columns="labels"), y)["views"].named_transformers_
    assert views["nodes"]["cnn"].n_channels_ == [1]
    assert list(views["edges"]["radiomics"].regions_) == [1, 2]
    with pytest.raises(ValueError, match="labels_img"):
        make_radiomics_gcn(labels=None)


@pytest.mark.parametrize("paper", [False, True])
def test_counts_shrink_unless_the_papers_are_asked_for(cohort, paper):
    X, y, _ = cohort
    model = quick(paper=paper).set_params(views__edges__radiomics__bands="wavelet").fit(X, y)
    edges = model["views"].named_transformers_["edges"]
    n_selected, n_codes = edges["encode"].widths_[0], edges["encode"].widths_[-1]
    if paper:
        assert n_selected > 1900 and n_codes == 150
    else:
        assert n_selected < 1000 and n_codes < len(X)
    assert model["gcn"].feature_views_ == (["nodes"] if paper else ["nodes", "edges"])


def test_a_saved_model_needs_neither_cache_nor_training_files(cohort, tmp_path):
    new = cohort[0][:3]
    X, y, _ = simulate(12, data_dir=tmp_path / "scans", random_state=1)
    model = quick(memory=tmp_path / "cache").fit(X, y)
    expected = model.predict_proba(new)
    joblib.dump(model, tmp_path / "model.joblib")
    for folder in ("scans", "cache"):
        shutil.rmtree(tmp_path / folder)
    assert b"sub-00" not in (tmp_path / "model.joblib").read_bytes()
    alone = joblib.load(tmp_path / "model.joblib").predict_proba(new[1:2])
    np.testing.assert_allclose(alone, expected[1:2], atol=1e-6)


def test_subjects_who_lack_a_scan(cohort):
    X, y, _ = cohort
    X = X.astype({"bold": object, "t1": object})
    X.loc[X.index[0], "bold"] = X.loc[X.index[1], "t1"] = None
    with pytest.raises(ValueError, match=X.index[0]):
        quick().fit(X, y)
    with pytest.warns(UserWarning, match="the scan is missing"):
        assert np.isfinite(quick(on_missing="nan").fit(X, y).predict_proba(X)).all()


def test_groups_reach_the_networks_through_evaluate(cohort, monkeypatch):
    X, y, _ = cohort
    people = y.groupby(y).cumcount() // 2 + 100 * y
    seen, split = [], _stopping.holdout_split
    monkeypatch.setattr(_stopping, "holdout_split", lambda *a: seen.append(a[2]) or split(*a))
    evaluate(quick(), X, y, cv=2, groups=people)
    assert len(seen) == 4  # the CNN and the autoencoder, in each fold
    assert all(set(np.unique(groups, return_counts=True)[1]) == {2} for groups in seen)


def test_the_system_written_by_hand(cohort, tmp_path, monkeypatch):
    X, y, truth = cohort
    X = X.rename(columns={"labels": "destrieux"})
    (tmp_path / "smith_2009").mkdir()
    shutil.copy(truth.network_maps, tmp_path / "smith_2009" / "PNAS_Smith09_rsn10.nii.gz")
    monkeypatch.setenv("NILEARN_DATA", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    X_train, y_train = X[:10], y[:10]

    nodes = make_pipeline(BrainSummaries(t_r=2.0, memory="cache"), BrainSummaryCNN())
    edges = make_pipeline(
        RadiomicsExtractor(memory="cache"),
        FisherSelector(k=2000),
        SimpleImputer(),
        StackedAutoencoder(150),
    )
    model = make_pipeline(
        make_views(nodes=(nodes, ["bold"]), edges=(edges, ["t1", "destrieux"])),
        PopulationGCNClassifier(graph=SqrtCosineGraph(), graph_view="edges"),
    )
    joblib.dump(model.fit(X_train, y_train), "model.joblib")

    probabilities = joblib.load("model.joblib").predict_proba(X[10:])
    np.testing.assert_allclose(probabilities, model.predict_proba(X[10:]))
    assert np.isfinite(probabilities).all()


def test_the_whole_beats_its_halves_and_is_at_chance_without_an_effect(tmp_path):
    X, y, _ = simulate(400, n_regions=12, n_volumes=100, effect_size=1.5)
    X = X.join(BrainSummaries(["reho", "alff"]).fit_transform(X[RUN]))
    train, test = X[:160], X[160:]
    model = make_radiomics_gcn(None, summaries=["reho", "alff"], memory=tmp_path).set_params(
        views__nodes__cnn__n_filters=8,
        views__nodes__cnn__n_blocks=2,
        views__nodes__cnn__max_epochs=20,
        views__edges__radiomics__bands=["wavelet-LLL", "wavelet-HHH"],
    )

    def auc(labels, probabilities):
        return roc_auc_score(labels[160:], probabilities[:, 1])

    whole = auc(y, model.fit(train, y[:160]).predict_proba(test))
    cnn = model["views"].named_transformers_["nodes"]["cnn"]
    radiomics = clone(model).set_params(gcn__feature_views="edges").fit(train, y[:160])
    assert whole > auc(y, cnn.predict_proba(test[["reho", "alff"]])) + 0.01
    assert whole > auc(y, radiomics.predict_proba(test)) + 0.01

    shuffled = np.random.default_rng(0).permutation(y)
    assert abs(auc(shuffled, model.fit(train, shuffled[:160]).predict_proba(test)) - 0.5) < 0.1
