import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline

from skneuro import Connectome, FisherSelector, MultiKernelSVM, make_views
from skneuro.datasets import fetch_abide, make_cohort
from skneuro.pipelines import make_connectome_mkl

FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)


def test_no_effect_scores_at_chance():
    cohorts = (make_cohort(100, effect_size=0, random_state=seed) for seed in range(4))
    model = make_connectome_mkl()
    aucs = [cross_val_score(model, X, y, cv=FOLDS, scoring="roc_auc") for X, y in cohorts]
    assert np.mean(aucs) == pytest.approx(0.5, abs=0.07)


def test_planted_edges_are_found():
    X, y, truth = make_cohort(150, effect_size=1.5, return_truth=True, random_state=0)
    model = make_connectome_mkl(kinds="pearson").fit(X, y)
    strongest = model["svm"].feature_names_in_[np.argsort(-np.abs(model["svm"].coef_[0]))[:10]]
    assert len(set(strongest) & {f"pearson__{i}--{j}" for i, j in truth.edges}) >= 8


def test_a_search_over_views_written_by_hand(tmp_path):
    X, y = make_cohort(40, effect_size=2, random_state=0)
    kinds = ("pearson", "sparse", "granger")
    model = make_pipeline(
        make_views(**{kind: (Connectome(kind, memory=tmp_path), ["series"]) for kind in kinds}),
        MultiKernelSVM(selector=FisherSelector(alpha=0.05)),
    )
    search = GridSearchCV(model, {"multikernelsvm__C": [0.1, 10]}, scoring="roc_auc", cv=2)
    assert cross_val_score(search, X, y, cv=2, scoring="roc_auc").mean() > 0.8
    assert len(list(tmp_path.rglob("*.pickle"))) == 40 * len(kinds)


def test_a_saved_model_outlives_its_files(tmp_path, run_python):
    X, y = make_cohort(20, random_state=0)
    paths = [tmp_path / f"{subject}.npy" for subject in X.index]
    for path, series in zip(paths, X["series"], strict=True):
        np.save(path, series)
    model = make_connectome_mkl(kinds=["tangent", "granger"]).fit(X.assign(series=paths), y)
    joblib.dump((model, X), tmp_path / "model.joblib")
    for path in paths:
        path.unlink()
    code = "import joblib; m, X = joblib.load('model.joblib'); print(*m.decision_function(X))"
    np.testing.assert_allclose(np.float64(run_python(code).split()), model.decision_function(X))


@pytest.mark.filterwarnings("ignore:.*regions are constant")
def test_a_noise_view_is_harmless_on_abide(abide_dir):
    X, y = fetch_abide(
        "rois_aal", pipeline="dparsf", global_signal_regression=True, data_dir=abide_dir
    )
    model = make_connectome_mkl("rois_aal")
    edges = model["views"].fit_transform(X)
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(871, 13_340)), index=X.index)
    clean, noisy = (
        cross_validate(model["svm"], table, y, cv=FOLDS, scoring="roc_auc", return_estimator=True)
        for table in (edges, edges.join(noise.add_prefix("noise__")))
    )
    assert clean["test_score"].mean() - noisy["test_score"].mean() <= 0.01
    weights = pd.DataFrame([svm.kernel_weights_ for svm in noisy["estimator"]])
    assert weights.median().idxmin() == "noise"


def test_a_subject_without_its_series():
    X, y = make_cohort(30, n_regions=6, random_state=0)
    X.loc["sub-0003", "series"] = None
    with pytest.raises(ValueError, match=r"'sub-0003'.*on_missing"):
        make_connectome_mkl().fit(X, y)
    model = make_connectome_mkl(on_missing="nan", class_weight="balanced")
    with pytest.warns(UserWarning, match="missing"):
        assert np.isfinite(model.fit(X, y).decision_function(X)).all()
    assert model["svm"].class_weight == "balanced"
