import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from skneuro import (
    ComBat,
    Connectome,
    FisherSelector,
    MultiKernelSVM,
    RadiomicsExtractor,
    evaluate,
    make_views,
)
from skneuro.datasets import make_cohort
from skneuro.inspection import (
    consensus_connections,
    edge_importance,
    feature_importance,
    region_importance,
    view_weights,
)
from tests.evaluation.cohorts import numbers

X, Y, TRUTH = make_cohort(60, n_regions=8, effect_size=3, return_truth=True, random_state=0)
VIEWS = make_views(pearson=(Connectome(), "series"))
WITH_SITE = make_views(pearson=(Connectome(), "series"), meta=("passthrough", "site"))
BEST = FisherSelector(k=4)


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(VIEWS, MultiKernelSVM(selector=BEST)),
        make_pipeline(VIEWS, MultiKernelSVM(selector=BEST, kernel="rbf")),
        make_pipeline(VIEWS, StandardScaler(), SelectKBest(k=9), BEST, SVC(kernel="linear")),
        make_pipeline(make_views(pearson=(make_pipeline(Connectome(), BEST), "series")), SVC()),
        make_pipeline(WITH_SITE, ComBat(site="meta__site"), BEST, LogisticRegression()),
        GridSearchCV(make_pipeline(VIEWS, BEST, SVC()), {"svc__C": [1]}, cv=2),
    ],
)
def test_consensus_connections_are_the_planted_edges(model):
    edges = consensus_connections(evaluate(model, X, Y, 3))
    pairs = edges[["source", "target"]].astype(int).to_numpy().tolist()
    assert sorted(pairs) == sorted(TRUTH.edges.tolist())
    assert edges.attrs["regions"] == {"pearson": list("01234567")}


def test_frequencies_and_weights_match_the_folds():
    model = make_pipeline(Connectome(), FisherSelector(k=9), LogisticRegression())
    result = evaluate(model, X["series"], Y, 4)
    folds = result.estimators["LogisticRegression"]
    names = folds[0][0].get_feature_names_out()
    weights = pd.DataFrame([m[1].inverse_transform(m[2].coef_)[0] for m in folds], columns=names)
    edges = consensus_connections(result, min_frequency=0)
    assert set(edges.index) == set(names[weights.any()])
    assert edges["frequency"].is_monotonic_decreasing
    assert edges["frequency"].min() < 1
    expected = pd.concat([(weights != 0).mean(), weights.abs().mean(), weights.mean()], axis=1)
    np.testing.assert_allclose(edges.iloc[:, -3:], expected.loc[edges.index])

    regions = region_importance(folds).loc["features"]
    matrix = folds[0][0].inverse_transform(weights.abs().mean().to_numpy()[None])[0]
    np.testing.assert_allclose(regions["importance"], matrix.sum(0)[regions.index.astype(int)] / 2)


def test_coefficients_point_to_the_positive_class():
    X, y = numbers()
    result = evaluate(LogisticRegression(), X, np.take(["control", "autism"], y), 2)
    assert (feature_importance(result)["coefficient"] > 0).all()


def test_multi_kernel_importance_ignores_units():
    X, y = numbers()
    svm = MultiKernelSVM(views={"u": ["a", "b"], "v": ["c", "d"]}, weights="uniform")
    usual = feature_importance(svm.fit(X, y))
    pd.testing.assert_frame_equal(feature_importance(svm.fit(X * [1, 1, 1e4, 1e4], y)), usual)


def test_weights_in_a_product_of_kernels_are_the_mean_slope():
    X, y = numbers()
    views = {"edges": ["a", "b", "c"], "age": ["d"]}
    svm = MultiKernelSVM(
        views=views, kernel={"age": "rbf"}, products=[("edges", "age")], weights="uniform"
    ).fit(X, y)
    units = {view: svm.scalings_[view] for view in views}
    support = np.hstack(
        [svm.support_vectors_[v] * u["scale"] + u["mean"] for v, u in units.items()]
    )
    before = pd.DataFrame(support, columns=X.columns)
    after = before.assign(b=before["b"] + units["edges"]["scale"][1])
    slope = np.mean(svm.decision_function(after) - svm.decision_function(before))
    coefficients = feature_importance(svm)["coefficient"]
    assert coefficients["b"] == pytest.approx(slope, rel=1e-4)
    assert np.isnan(coefficients["d"])


@pytest.mark.parametrize("whiten", [False, True])
def test_weights_go_back_through_pca(whiten):
    X, y = numbers()
    model = make_pipeline(PCA(2, whiten=whiten), LogisticRegression()).fit(X, y)
    slopes = model.decision_function(X[:1] + np.eye(4)[:1]) - model.decision_function(X[:1])
    assert feature_importance(model).loc["a", "coefficient"] == pytest.approx(slopes[0])


def test_forests_and_several_classes():
    X, y = numbers(n_classes=3)
    forest = RandomForestClassifier(3, random_state=0).fit(X.to_numpy(), y)
    table = feature_importance(forest).sort_index()
    np.testing.assert_allclose(table["importance"], forest.feature_importances_)
    assert feature_importance(LogisticRegression().fit(X, y))["coefficient"].isna().all()


def test_radiomic_features_are_traced_to_the_planted_region():
    X, y, truth = make_cohort(
        16,
        n_regions=4,
        images="t1",
        voxel_size=20,
        effect_size=8,
        return_truth=True,
        random_state=0,
    )
    extractor = RadiomicsExtractor(bands="original", features="firstorder")
    model = make_pipeline(make_views(t1=(extractor, ["t1", "labels"])), BEST, LogisticRegression())
    regions = region_importance(model.fit(X, y)).loc["t1"]
    assert set(regions.index.astype(int)) <= set(truth.structural_labels)
    assert regions["n_features"].sum() == 4


def test_view_weights_and_directed_edges():
    views = make_views(**{kind: (Connectome(kind), "series") for kind in ("pearson", "granger")})
    result = evaluate(make_pipeline(views, MultiKernelSVM()), X, Y, 2)
    expected = [fold[-1].kernel_weights_ for fold in result.estimators["MultiKernelSVM"]]
    assert view_weights(result).to_dict("records") == expected
    counts = edge_importance(result).value_counts(["view", "directed"]).to_dict()
    assert counts == {("granger", True): 56, ("pearson", False): 28}


def test_errors_say_what_to_do():
    X, y = numbers()
    with pytest.raises(ValueError, match="Pass model, as one of 'a', 'b'"):
        feature_importance(evaluate({"a": SVC(), "b": SVC()}, X, y, 2))
    with pytest.raises(ValueError, match="return_estimators=True"):
        feature_importance(evaluate(SVC(), X, y, 2, return_estimators=False))
    with pytest.raises(NotFittedError):
        feature_importance(SVC())
    for function in (consensus_connections, region_importance):
        with pytest.raises(ValueError, match="feature_importance"):
            function(SVC().fit(X, y))
