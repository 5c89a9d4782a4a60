import joblib
import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score, roc_auc_score
from sklearn.model_selection import GridSearchCV, GroupKFold, StratifiedKFold
from sklearn.neighbors import KNeighborsTransformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from benchmarks.simulated_gcn import mean_auc
from skneuro import (
    Connectome,
    MultiBranchGCNClassifier,
    NeighborsGraph,
    PhenotypeGraph,
    PopulationGCNClassifier,
    SqrtCosineGraph,
    make_views,
)
from skneuro.datasets import fetch_abide
from skneuro.neural import _graph_classifier, _multibranch_gcn

pytestmark = pytest.mark.filterwarnings("ignore:.*found no view names")


@pytest.fixture(params=[PopulationGCNClassifier, MultiBranchGCNClassifier])
def classifier(request):
    return request.param


@pytest.fixture
def model(classifier):
    return classifier(PhenotypeGraph(), "site", n_networks=2, max_epochs=25, random_state=0)


def cohort(n=60, n_classes=2, seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(n) % n_classes
    wide = rng.normal(size=(n, 90)) + (np.arange(90) % n_classes == y[:, None])
    X = pd.DataFrame(wide).add_prefix("edges__")
    return X.assign(person__age=rng.uniform(6, 60, n), site__site=rng.choice(list("ABC"), n)), y


def test_an_informative_graph_beats_no_edges(classifier):
    linked, alone = (
        mean_auc(classifier, "informative graph", range(2), graph=graph)
        for graph in (None, "empty")
    )
    assert linked > alone + 0.1


@pytest.mark.parametrize("scenario", ["random graph", "both selected, graph from noise"])
def test_a_useless_graph_costs_little(classifier, scenario):
    linked, alone = (mean_auc(classifier, scenario, range(2), graph=g) for g in (None, "empty"))
    assert alone > 0.75
    assert linked > alone - 0.02


@pytest.mark.parametrize("scenario", ["informative graph", "both selected, graph from noise"])
def test_shuffled_labels_are_at_chance(classifier, scenario):
    assert mean_auc(classifier, scenario, range(2), shuffle=True) == pytest.approx(0.5, abs=0.06)


def test_abide_is_level_with_logistic_regression(abide_dir):
    X, y = fetch_abide(data_dir=abide_dir)
    train, test = next(StratifiedKFold(3, shuffle=True, random_state=0).split(X, y))
    views = make_views(edges=(Connectome("tangent"), "rois_cc200"), site=("passthrough", "site"))
    with pytest.warns(UserWarning, match="constant"):
        seen, new = views.fit_transform(X.iloc[train]), views.transform(X.iloc[test])
    logistic = LogisticRegression().fit(seen.iloc[:, :-1].to_numpy(), y.iloc[train])
    baseline = roc_auc_score(y.iloc[test], logistic.decision_function(new.iloc[:, :-1].to_numpy()))
    for classifier in PopulationGCNClassifier, MultiBranchGCNClassifier:
        model = classifier(PhenotypeGraph(), "site", random_state=0).fit(seen, y.iloc[train])
        assert roc_auc_score(y.iloc[test], model.predict_proba(new)[:, 1]) > baseline - 0.02


def test_the_same_alone_in_a_batch_and_in_any_order(model):
    new = cohort(12, seed=1)[0]
    together = model.fit(*cohort()).predict_proba(new)
    alone = [model.predict_proba(new.iloc[[row]])[0] for row in range(12)]
    assert_allclose(alone, together, atol=1e-12, rtol=0)
    assert_allclose(model.predict_proba(new[::-1])[::-1], together, atol=1e-12, rtol=0)


def test_the_same_in_a_new_process(tmp_path, run_python):
    X, y = cohort()
    models = [
        classifier(PhenotypeGraph(), "site", max_epochs=5).fit(X, y)
        for classifier in (PopulationGCNClassifier, MultiBranchGCNClassifier)
    ]
    joblib.dump((models, X), tmp_path / "saved")
    run_python(
        "import joblib; models, X = joblib.load('saved', mmap_mode='r');"
        "joblib.dump([model.predict_proba(X) for model in models], 'result')"
    )
    expected = [model.predict_proba(X) for model in models]
    assert_allclose(joblib.load(tmp_path / "result"), expected, atol=1e-12, rtol=0)


def test_prediction_reads_only_the_neighbours_messages(model):
    X, y = cohort()
    expected = model.fit(X, y).predict_proba(X[:1])
    strangers = (X["site__site"] != X["site__site"][0]).to_numpy()
    for message in model.messages_:
        message[:, strangers] = np.nan
    assert_array_equal(model.predict_proba(X[:1]), expected)
    assert_array_equal(model.neighbors(X[:1]).toarray()[0], ~strangers)


def test_attention_weights():
    X, y = cohort()
    model = MultiBranchGCNClassifier(PhenotypeGraph(), "site", max_epochs=5).fit(X, y)
    attention = model.attention_weights(X[:5]).toarray()
    assert_array_equal(attention > 0, model.neighbors(X[:5]).toarray())
    assert (attention.sum(axis=1) < 1).all()
    assert not hasattr(model.set_params(attention=False), "attention_weights")
    assert model.fit(X, y).score(X, y) > 0.9


def test_unseen_and_single_subject_sites_use_own_features(model):
    X, y = cohort()
    X.loc[0, "site__site"] = "lone"
    new, y_new = cohort(seed=1)
    new["site__site"] = "unseen"
    assert model.fit(X, y).neighbors(new).nnz == 0
    assert roc_auc_score(y_new, model.predict_proba(new)[:, 1]) > 0.95


def test_transductive_prediction_trains_with_the_batch(model):
    new, y_new = cohort(20, seed=1)
    model.set_params(transductive=True, random_state=None).fit(*cohort())
    together = model.predict_proba(new)
    assert roc_auc_score(y_new, together[:, 1]) > 0.9
    assert_array_equal(model.predict_proba(new), together)
    assert not np.allclose(model.predict_proba(new[:10]), together[:10])
    sites = new["site__site"].to_numpy()
    assert_array_equal(
        model.neighbors(new).toarray()[:, 60:], (sites[:, None] == sites) - np.eye(20)
    )


@pytest.mark.parametrize("names", [["cn", "ad", "mci"], [False, True], [1, 2], [-1, 1]])
def test_any_labels(model, names):
    X, y = cohort(n_classes=len(names))
    assert model.fit(X, np.array(names)[y]).score(X, np.array(names)[y]) > 0.9


def test_class_weight_recovers_a_rare_class(classifier):
    rng = np.random.default_rng(0)
    y = np.arange(600) % 10 == 0
    X = rng.normal(size=(600, 3)) + 0.7 * y[:, None]
    plain, balanced = (
        classifier(class_weight=weight, max_epochs=30, random_state=0).fit(X[:300], y[:300])
        for weight in (None, "balanced")
    )
    recalls = [recall_score(y[300:], model.predict(X[300:])) for model in (plain, balanced)]
    assert recalls[1] > recalls[0] + 0.2


def test_a_subject_may_lack_a_modality(model):
    X, y = cohort()
    X.iloc[:5, :90] = np.nan
    assert np.isfinite(model.fit(X, y).predict_proba(X)).all()


def test_reordered_or_missing_columns_are_an_error(model):
    X, y = cohort()
    model.set_params(max_epochs=1).fit(X, y)
    for other in X.iloc[:, ::-1], X.drop(columns="person__age"):
        with pytest.raises(ValueError, match="feature names"):
            model.predict(other)


def test_groups_reach_the_early_stopping_split(model, monkeypatch):
    X, y = cohort()
    people, calls = np.arange(60) % 20, []
    task = _graph_classifier.NodeTask
    monkeypatch.setattr(_graph_classifier, "NodeTask", lambda *a: calls.append(a[4]) or task(*a))
    split = next(GroupKFold(4).split(X, y, people))
    search = GridSearchCV(make_pipeline(model.set_params(max_epochs=1)), {}, cv=[split])
    with config_context(enable_metadata_routing=True):
        search.fit(X, y, groups=people)
    for splits, seen in zip(calls, [people[split[0]], people], strict=True):
        assert len(splits) == 5
        assert all(set(seen[train]).isdisjoint(seen[test]) for train, test in splits)


@pytest.mark.parametrize(("n_rare", "validates"), [(1, False), (2, True)])
def test_a_tiny_class_shrinks_or_ends_early_stopping(model, n_rare, validates):
    X, _ = cohort(12)
    assert ("valid_loss" in model.fit(X, np.arange(12) < n_rare).history_) == validates


def test_seeding(model):
    X, y = cohort()
    state = torch.get_rng_state()
    first, second, other = (
        model.set_params(random_state=seed, max_epochs=3).fit(X, y).predict_proba(X)
        for seed in (0, 0, 1)
    )
    assert_array_equal(first, second)
    assert not np.allclose(first, other)
    assert torch.equal(state, torch.get_rng_state())


def test_divergence_is_an_error(model):
    with pytest.raises(ValueError, match="diverged"):
        model.set_params(learning_rate=1e30).fit(*cohort())


@pytest.mark.parametrize(
    "graph",
    [
        KNeighborsTransformer(mode="connectivity"),
        make_pipeline(FunctionTransformer(np.exp), SqrtCosineGraph()),
        make_pipeline(NeighborsGraph(), FunctionTransformer(lambda matrix: matrix.toarray())),
    ],
)
def test_any_transformer_of_affinities(model, graph):
    X, y = cohort()
    model.set_params(graph=graph, graph_view="edges", feature_views=["edges"], max_epochs=15)
    assert model.fit(X, y).score(X, y) > 0.9
    assert not model.adjacency_.diagonal().any()


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"graph": make_pipeline(PhenotypeGraph(), FunctionTransformer(lambda a: -a))}, "negative"),
        ({"graph": KNeighborsTransformer()}, "distances"),
        ({"graph": FunctionTransformer(lambda X: np.ones((len(X), 2)))}, "one column of"),
        ({"graph_view": "sight"}, "'sight'.*'site'"),
        ({"graph_view": ["edges", "person", "site"]}, "no node features"),
        ({"graph_view": None}, "'site__site' do not hold numbers"),
    ],
)
def test_mistakes_are_named(model, params, message):
    with pytest.raises(ValueError, match=message):
        model.set_params(**params).fit(*cohort())


def test_views_of_an_array(model):
    X, y = cohort()
    expected = model.fit(X, y).predict_proba(X)
    model.set_params(views={"edges": slice(90), "person": [90], "site": [91]})
    assert_allclose(model.fit(X.to_numpy(), y).predict_proba(X.to_numpy()), expected, atol=1e-4)


def test_any_depth():
    X, y = cohort()
    model = PopulationGCNClassifier(
        PhenotypeGraph(), "site", hidden_units=(16, 16, 16), dropout=0.25, random_state=0
    )
    assert len(model.fit(X, y).messages_) == 3
    assert model.score(*cohort(seed=1)) > 0.9
    with pytest.raises(ValueError, match="3 layer"):
        model.set_params(dropout=(0.1, 0.2)).fit(X, y)


@pytest.mark.parametrize("parameter", ["hidden_units", "n_networks"])
def test_an_enormous_network_is_refused(model, parameter):
    with pytest.raises(ValueError, match=parameter):
        model.set_params(**{parameter: 10**9}).fit(*cohort())


def test_too_much_attention_is_refused(monkeypatch):
    monkeypatch.setattr(_multibranch_gcn, "MAX_ATTENTION_WEIGHTS", 100)
    with pytest.raises(ValueError, match="attention=False"):
        MultiBranchGCNClassifier(PhenotypeGraph(), "site").fit(*cohort())
