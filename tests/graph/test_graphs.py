import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import config_context
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

from skneuro import NeighborsGraph, PhenotypeGraph, SqrtCosineGraph
from skneuro._base import blocks
from skneuro.datasets import fetch_abide
from skneuro.graph import _affinities


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "_PAIRS_AT_ONCE", 200)


def uniform(seed, *shape):
    return np.random.default_rng(seed).uniform(size=shape)


def sqrt_cosine(A, B):
    return cdist(A, B, lambda x, y: np.sqrt(x * y).sum() / np.sqrt(x.sum()) / np.sqrt(y.sum()))


@pytest.mark.parametrize("seed", range(4))
def test_sqrt_cosine_threshold_isolates_nobody(seed, small_blocks):
    X = uniform(seed, 30, 8) ** 3
    expected = sqrt_cosine(X, X)
    threshold = (expected - np.eye(30)).max(axis=1).min()
    graph = SqrtCosineGraph().fit(X)
    assert graph.threshold_ == pytest.approx(threshold)
    affinities = graph.transform(X)
    assert_allclose(affinities.toarray(), expected * (expected > threshold - 1e-12))
    assert affinities.getnnz(axis=1).min() == 2
    assert_allclose(graph.transform(X * uniform(9, 30, 1)).toarray(), affinities.toarray())


def test_sqrt_cosine_by_number_and_by_neighbours(small_blocks):
    X, new = uniform(0, 30, 8), uniform(1, 9, 8)
    expected = sqrt_cosine(new, X)
    ranks = (-expected).argsort().argsort()
    for graph, keep in [
        (SqrtCosineGraph(0.95), (expected >= 0.95) | (ranks == 0)),
        (SqrtCosineGraph(1), ranks == 0),
        (SqrtCosineGraph(n_neighbors=4), ranks < 4),
    ]:
        assert_allclose(graph.fit(X).transform(new).toarray(), expected * keep)


def test_a_row_of_zeros_has_no_links_and_leaves_the_threshold():
    X = uniform(0, 20, 5)
    graph = SqrtCosineGraph().fit(np.vstack([X, np.zeros(5)]))
    assert graph.threshold_ == pytest.approx(SqrtCosineGraph().fit(X).threshold_)
    assert graph.transform(np.zeros((1, 5))).nnz == 0


def test_negative_input_names_the_subject_and_the_remedy():
    X = pd.DataFrame([[1, 2], [3, -1]], index=["sub-01", "sub-02"])
    for call in SqrtCosineGraph().fit, SqrtCosineGraph().fit(X.abs()).transform:
        with pytest.raises(ValueError, match=r"'sub-02'.*NeighborsGraph"):
            call(X)


@pytest.mark.parametrize("seed", range(3))
def test_neighbours_equal_scikit_learns(seed, small_blocks):
    X, new = uniform(seed, 40, 5) * [1, 1, 50, 1, 900], uniform(9, 11, 5) * [1, 1, 50, 1, 900]
    scaler = StandardScaler().fit(X)
    search = NearestNeighbors(n_neighbors=6).fit(scaler.transform(X))
    bandwidth = np.median(search.kneighbors(scaler.transform(X))[0][:, -1])
    expected = search.kneighbors_graph(scaler.transform(new), mode="distance")
    expected.data = np.exp(-(expected.data**2) / (2 * bandwidth**2))
    assert_allclose(NeighborsGraph(6).fit(X).transform(new).toarray(), expected.toarray())


@pytest.mark.parametrize("graph", [NeighborsGraph(4), SqrtCosineGraph(n_neighbors=4)])
def test_ties_fall_the_same_way_alone_and_in_a_batch(graph):
    X = np.tile(uniform(0, 7, 33), (9, 1))
    together = graph.fit(X).transform(X)
    alone = sparse.vstack([graph.transform(row[None]) for row in X])
    assert_array_equal(together.getnnz(axis=1), 4)
    assert_allclose(alone.toarray(), together.toarray())


@pytest.mark.parametrize("graph", [NeighborsGraph(), SqrtCosineGraph()])
def test_missing_values_take_the_training_mean(graph):
    X = uniform(0, 6, 3)
    blank, filled = graph.fit(X).transform([[np.nan] * 3]), graph.transform([X.mean(axis=0)])
    assert_allclose(blank.toarray(), filled.toarray())


@pytest.mark.parametrize(
    "form",
    [
        list,
        pd.Series,
        lambda sites: pd.Series(sites, dtype="category"),
        lambda sites: np.array(sites)[:, None],
        lambda sites: pd.DataFrame({"site": [ord(site) for site in sites]}),
    ],
)
def test_site_graph(form):
    graph = PhenotypeGraph().fit(form(list("ABAC")))
    expected = [[0, 0, 0, 1], [1, 0, 1, 0], [0, 0, 0, 0]]
    assert_array_equal(graph.transform(form(list("CAD"))).toarray(), expected)


def test_missing_phenotypes_agree_with_nobody():
    X = pd.DataFrame(
        {"site": ["A", None, "", " A", ""], "iq": pd.array([None, None, 1, 2, 3], dtype="Int64")}
    )
    expected = np.diag([1, 0, 1, 2, 1])
    expected[0, 3] = expected[3, 0] = 1
    assert_array_equal(PhenotypeGraph().fit_transform(X).toarray(), expected)


def test_parisots_graph(small_blocks):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(30, 12))).add_prefix("edges__")
    site, sex, age = rng.choice(list("ABC"), 30), rng.integers(1, 3, 30), rng.uniform(6, 20, 30)
    distance = cdist(X, X, "correlation")
    agreements = 1 * (site[:, None] == site) + (sex[:, None] == sex) + (abs(age[:, None] - age) < 2)
    expected = agreements * np.exp(-(distance**2) / (2 * distance.mean() ** 2))
    X = X.assign(person__site=site, person__sex=sex, person__age=age)
    assert_allclose(PhenotypeGraph({"age": 2}, "edges").fit_transform(X).toarray(), expected)
    by_position = PhenotypeGraph({14: 2}, slice(12)).fit_transform(X.to_numpy())
    assert_allclose(by_position.toarray(), expected)


def test_phenotype_mistakes_are_named():
    X = pd.DataFrame({"site": ["A", "B"], "age": [9, 10]})
    with pytest.raises(ValueError, match=r"'aeg'.*'age'"):
        PhenotypeGraph({"aeg": 2}).fit(X)
    with pytest.raises(ValueError, match="'age' do not hold numbers"):
        PhenotypeGraph().fit(X).transform(X.assign(age=["nine", "ten"]))
    with pytest.raises(ValueError, match="Add a phenotype"):
        PhenotypeGraph(features=["age"]).fit(X[["age"]])


def test_the_site_graph_has_the_papers_edges(abide_dir):
    X, _ = fetch_abide(data_dir=abide_dir)
    sites = X.loc[X.index.astype(int) != 51334, ["site"]]
    affinities = PhenotypeGraph().fit_transform(sites)
    assert affinities.nnz - len(sites) == 60_876
    assert_array_equal(affinities.data, 1)


GRAPHS = [NeighborsGraph(), SqrtCosineGraph(n_neighbors=10), PhenotypeGraph()]


@pytest.mark.parametrize("graph", [*GRAPHS[:2], SqrtCosineGraph(), PhenotypeGraph(100)])
@pytest.mark.parametrize("seed", range(3))
def test_row_order_column_order_and_dtype_change_nothing(graph, seed):
    rng = np.random.default_rng(seed)
    X, rows, columns = rng.integers(1000, size=(30, 6)), rng.permutation(30), rng.permutation(6)
    expected = graph.fit_transform(X).toarray()[rows][:, rows]
    for dtype in np.int16, np.float32, np.float64:
        shuffled = X[rows][:, columns].astype(dtype)
        assert_allclose(graph.fit_transform(shuffled).toarray(), expected, rtol=1e-6)


@pytest.mark.parametrize("graph", GRAPHS)
def test_output_stays_sparse_when_tables_are_configured(graph):
    with config_context(transform_output="pandas"):
        assert sparse.issparse(graph.fit_transform(uniform(0, 5, 2)))


@pytest.mark.parametrize("graph", GRAPHS)
def test_no_square_matrix_is_held(graph, monkeypatch):
    monkeypatch.setattr(blocks, "_PAIRS_AT_ONCE", 2**16)
    X = uniform(0, 3000, 3)
    tracemalloc.start()
    graph.fit_transform(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(X) ** 2


@pytest.mark.parametrize("graph", GRAPHS)
def test_limits(graph, monkeypatch):
    with pytest.raises(ValueError, match="past the limit"):
        graph.fit(np.ones((100_001, 1)))
    monkeypatch.setattr(_affinities, "MAX_EDGES", 99)
    with pytest.raises(ValueError, match="sparser graph"):
        graph.fit_transform(np.ones((10, 1)))
