"""Tables of features.

Simulated DataFrames of subjects x columns, in two views. Networks train for 10 epochs, without
early stopping. Their peers run one epoch, scaled up; of 10,000 subjects, torch-geometric runs one
site of the 20. The SVM's rivals get one linear kernel, whose product is part of their time.
`ManifoldFusion`'s limit is the two products that give its views' neighbours, and one product of X
with the residual in each iteration.
"""

from itertools import pairwise

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC
from torch import nn
from torch_geometric.nn import GCNConv, Sequential

import skneuro
from benchmarks.bench_gcn import StockNetwork
from benchmarks.bench_harmonisation import peers
from benchmarks.harness import Limit, Peer, Race
from benchmarks.inputs import feature_table, multiplications, series_cohort, single_thread

SHAPES = [(30, 50_000), (1000, 5000), (10_000, 300)]
TRAINING = {"max_epochs": 10, "early_stopping": False, "random_state": 0}

PASSES = "It checks and scales the table, and to bound memory multiplies each pair both ways"
SAME_STEPS = "On narrow tables the products are the peer's, and torch fuses only its Adam"
CAUSES = {
    "FisherSelector": "With few columns, half the time is checking and selecting, as in the peer",
    "ConfoundRegressor": "The peer gets ready arrays, with the covariates encoded",
    "NeighborsGraph": PASSES,
    "SqrtCosineGraph": PASSES,
    "PhenotypeGraph": "After 4 ms of checks it compares all pairs, so that numbers may differ",
    "MultiKernelSVM": "It scales the table, and builds and adds a kernel for each view",
    "ManifoldFusion": "Each iteration also solves a dense system",
    "StackedAutoencoder": SAME_STEPS,
    "AutoencoderClassifier": SAME_STEPS,
}


def fitting(model, X, y=None):
    """Call what a Pipeline would."""
    method = model.fit_transform if hasattr(model, "transform") else model.fit
    return lambda: method(X, y)


def adjusting(X, people, y):
    table = X.join(people)
    neurocombat, regression = peers(X.to_numpy(), people)
    yield skneuro.FisherSelector(k=100), X, Peer("`SelectKBest`", fitting(SelectKBest(k=100), X, y))
    yield skneuro.ComBat("site", ["age", "sex"]), table, Peer("neuroCombat", neurocombat)
    yield skneuro.ConfoundRegressor(list(people)), table, Peer("`LinearRegression`", regression)


def graphs(X, people, y):
    values = X.to_numpy()
    products = Limit("X X'", lambda: values @ values.T)
    yield skneuro.NeighborsGraph(), X, products
    yield skneuro.SqrtCosineGraph(n_neighbors=10), X.abs(), products
    sites = sparse.csr_array(pd.get_dummies(people["site"]).to_numpy(float))
    yield (
        skneuro.PhenotypeGraph(),
        people[["site"]],
        Limit("a sparse product", lambda: sites @ sites.T),
    )


def kernels(X, people, y):
    values = X.to_numpy()

    def on_kernel(model):
        return lambda: model.fit(values @ values.T / values.shape[1] / 2, y)

    svc = SVC(kernel="precomputed")
    yield (
        skneuro.MultiKernelSVM(weights="uniform"),
        X,
        Limit("one kernel and `SVC`", on_kernel(svc)),
    )
    if len(X) <= 1000:
        search = GridSearchCV(svc, {"C": 2.0 ** np.arange(-5, 6)})
        yield skneuro.MultiKernelSVMCV(), X, Peer("`GridSearchCV`", on_kernel(search))

    fusion = skneuro.ManifoldFusion()

    def products():
        values @ values.T
        for _ in range(fusion.n_iter_):
            values.T @ np.ones((len(y), 2))

    yield fusion, X, Limit("its products", products)


def plain_loop(network, loss, batches):
    def run():
        optimizer = torch.optim.Adam(network.parameters(), fused=True)
        for batch in batches:
            optimizer.zero_grad()
            loss(*batch).backward()
            optimizer.step()

    return run


def autoencoders(X, people, y):
    size = min(64, max(len(X) // 8, 8))
    x, labels = torch.tensor(X.to_numpy(np.float32)), torch.tensor(y)
    batches = list(zip(x.split(size), labels.split(size), strict=True))
    stacked = skneuro.StackedAutoencoder(pretrain_epochs=0, **TRAINING)
    widths = stacked._choose_widths(*X.shape)
    levels = [(nn.Linear(*pair), nn.ELU()) for pair in pairwise(widths + widths[-2::-1])]
    stack = nn.Sequential(*(layer for level in levels for layer in level))[:-1]
    loop = plain_loop(stack, lambda x, _: nn.functional.mse_loss(stack(x), x), batches)
    yield stacked, X, Peer("plain PyTorch", loop, 10)

    tied = nn.ModuleList([nn.Linear(X.shape[1], 128), nn.Linear(128, 2)])

    def loss(x, labels):
        code = tied[0](x).tanh()
        error = nn.functional.mse_loss(code @ tied[0].weight, x)
        return error + nn.functional.cross_entropy(tied[1](code), labels)

    loop = plain_loop(tied, loss, batches)
    yield skneuro.AutoencoderClassifier(**TRAINING), X, Peer("plain PyTorch", loop, 10)


def graph_networks(X, people, y):
    table = X.join(people["site"].rename("site__site"))
    settings = {"graph": skneuro.PhenotypeGraph(), "graph_view": "site", **TRAINING}
    # Of a large cohort the peer trains on one site, which shares no edge with the others.
    rows = np.flatnonzero((people["site"] == "0") | (len(X) <= 1000))
    sites = people["site"].to_numpy()[rows]
    edges = torch.tensor(np.argwhere(sites[:, None] == sites).T.copy())
    x, labels = torch.tensor(X.to_numpy(np.float32)[rows]), torch.tensor(y[rows])

    def peer(network, inputs):
        def loss():
            return nn.functional.cross_entropy(network(inputs, edges), labels)

        scale = 5 * 10 * len(X) / len(rows)
        return Peer("torch-geometric, five times", plain_loop(network, loss, [()]), scale)

    first, second = (
        (GCNConv(width, 16, cached=True), "x, edges -> x") for width in (X.shape[1], 16)
    )
    kipf = Sequential("x, edges", [first, nn.ReLU(), second, nn.ReLU(), nn.Linear(16, 2)])
    yield skneuro.PopulationGCNClassifier(**settings), table, peer(kipf, x)
    branches = StockNetwork([X.shape[1] // 2] * 2)
    yield skneuro.MultiBranchGCNClassifier(**settings), table, peer(branches, x.chunk(2, 1))


def one_subject(model, X):
    """Race against the least that scikit-learn does with a row so wide."""
    method = model.transform if hasattr(model, "transform") else model.predict
    one = X.iloc[:1]
    work = f"`{type(model).__name__}`, one new subject of {X.shape[1]:,} columns"
    checked = SelectKBest(k=1).fit(X.select_dtypes("number"), np.arange(len(X)) % 2)
    numbers = one.select_dtypes("number")
    return Race(
        work, lambda: method(one), Peer("`SelectKBest`", lambda: checked.transform(numbers))
    )


def cross_modal():
    for n_subjects, n_regions in [(30, 264), (1000, 39)]:
        cohort, y = series_cohort(n_subjects, n_regions, 80)
        views = {kind: (skneuro.Connectome(kind), "series") for kind in ("pearson", "partial")}
        edges = skneuro.make_views(**views).fit_transform(cohort)
        fit = fitting(skneuro.CrossModalGNNClassifier(**TRAINING), edges, y)
        work = f"`CrossModalGNNClassifier`, {n_subjects:,} subjects of {n_regions} regions"
        yield Race(
            work,
            fit,
            multiplications(fit),
            "Gathering each region's edges, and Sinkhorn's steps, outweigh products 8 units wide",
        )


def run():
    with single_thread():
        tables = [feature_table(*shape) for shape in SHAPES]
        for family in (adjusting, graphs, kernels, autoencoders, graph_networks):
            for features, people, y in tables:
                for model, X, rival in family(features, people, y):
                    name = type(model).__name__
                    work = f"`{name}`, {len(X):,} x {X.shape[1]:,}"
                    yield Race(work, fitting(model, X, y), rival, CAUSES.get(name, ""))
                    if X.shape[1] >= 50_000:
                        yield one_subject(model.fit(X, y), X)
        yield from cross_modal()
