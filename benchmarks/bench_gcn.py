"""Population graph networks.

The multi-branch network has 871 subjects, ABIDE's site graph, and simulated views of
4,000, 1,200 and 6 features. The peer is the same network from torch-geometric's `ChebConv`
and `GATConv` in a plain loop; its fastest of three epochs stands for each of its epochs.
Our epoch is the difference between a long and a short `fit`, divided by their epochs.
The large cohorts are simulated with 1,024 features and train the default five networks
for 20 epochs, in a new process; those times include building the graph, and the memory
is the whole process's. All run on 2 threads.
"""

import numpy as np
import pandas as pd
import torch
from threadpoolctl import threadpool_limits
from torch import nn
from torch_geometric.nn import ChebConv, GATConv

from benchmarks.harness import Row, best_time, in_new_process
from skneuro import MultiBranchGCNClassifier, PhenotypeGraph
from skneuro.datasets import fetch_abide

WIDTHS = {"edges": 4000, "morphometry": 1200, "phenotypes": 6}

LARGE_COHORT = """
import time, numpy as np, torch, skneuro
torch.set_num_threads(2)
rng = np.random.default_rng(0)
X = rng.standard_normal(({n}, 1025), dtype=np.float32)
X[:, 0] = np.arange({n}) % 20
y = X[:, 1:9].sum(axis=1) > 0
graph = dict(graph=skneuro.PhenotypeGraph(), graph_view="site") if {sites} else dict()
model = skneuro.{name}(
    views=dict(site=[0], features=slice(1, None)), feature_views="features", max_epochs=20, **graph
)
torch.optim.SGD([torch.zeros(1)])  # torch's first optimiser imports for a second
start = time.perf_counter()
model.fit(X, y)
fitted = time.perf_counter()
model.graph_.fit_transform(X[:, :1] if {sites} else X[:, 1:])
print(fitted - start, time.perf_counter() - fitted, model.adjacency_.nnz)
"""


class StockNetwork(nn.Module):
    def __init__(self, widths):
        super().__init__()
        joined = 32 * len(widths)
        self.first = nn.ModuleList(ChebConv(width, 32, 2) for width in widths)
        self.second = nn.ModuleList(ChebConv(32, 32, 5) for _ in widths)
        self.norm = nn.Sequential(nn.BatchNorm1d(joined), nn.Dropout(0.5))
        self.attention = GATConv(joined, joined)
        self.output = ChebConv(joined, 2, 2)

    def forward(self, views, edges):
        branches = []
        for first, second, x in zip(self.first, self.second, views, strict=True):
            x = first(x, edges).relu()
            branches.append(x + second(x, edges).relu())
        x = self.norm(torch.cat(branches, 1))
        return self.output(x + self.attention(x, edges), edges)


def stock_times(views, adjacency, y):
    """Return the peer's seconds for an epoch, and for one prediction."""
    network = StockNetwork(WIDTHS.values())
    optimizer = torch.optim.Adam(network.parameters())
    views = [torch.tensor(view) for view in views]
    edges, y = torch.tensor(np.array(adjacency.nonzero()), dtype=torch.int64), torch.tensor(y)

    def epoch():
        optimizer.zero_grad()
        nn.functional.cross_entropy(network(views, edges), y).backward()
        optimizer.step()

    seconds = best_time(epoch)
    with torch.no_grad():
        return seconds, best_time(lambda: network.eval()(views, edges), 2)


def multibranch():
    cohort, y = fetch_abide(verbose=0)
    rng = np.random.default_rng(0)
    views = [rng.standard_normal((len(y), width), dtype=np.float32) for width in WIDTHS.values()]
    tables = [pd.DataFrame(v).add_prefix(f"{n}__") for n, v in zip(WIDTHS, views, strict=True)]
    X = pd.concat([*tables, pd.Series(cohort["site"].to_numpy(), name="site__site")], axis=1)
    model = MultiBranchGCNClassifier(PhenotypeGraph(), "site", patience=1000, random_state=0)

    def fit_time(epochs, **params):
        return best_time(lambda: model.set_params(max_epochs=epochs, **params).fit(X, y), 2)

    short, long = (fit_time(epochs, n_networks=1, early_stopping=False) for epochs in (10, 200))
    epoch, prediction = stock_times(views, model.adjacency_, y.to_numpy())
    peer = "torch-geometric"
    yield Row("Multi-branch network, one epoch", (long - short) / 190, peer, epoch, "25x")
    yield Row("The whole `fit` of 200 epochs", long, peer, 200 * epoch)
    short, long = (fit_time(epochs, n_networks=5, early_stopping=True) for epochs in (5, 35))
    work = "One epoch of the default five networks, with validation"
    yield Row(work, (long - short) / 30, f"{peer}, five times", 5 * epoch)
    one = X.iloc[:1]
    seconds = best_time(lambda: model.predict_proba(one), 5)
    yield Row("Predict one new subject, five networks", seconds, f"{peer}, one network", prediction)


def large_cohorts():
    for name, sites, sizes in [
        ("PopulationGCNClassifier", False, [10_000]),
        ("PopulationGCNClassifier", True, [10_000]),
        ("MultiBranchGCNClassifier", False, [2_500, 10_000]),
        ("MultiBranchGCNClassifier", True, [2_500, 10_000]),
    ]:
        for n in sizes:
            _, peak, output = in_new_process(LARGE_COHORT.format(n=n, name=name, sites=sites))
            seconds, building, n_edges = output.split()
            graph = "20 sites" if sites else "10 neighbours"
            work = f"`{name}`, {n:,} subjects, {graph} ({int(n_edges):,} edges"
            work += f", built in {float(building):.1f} s)"
            yield Row(work, float(seconds), goal="4 GB" if n == 10_000 else "", peak_gb=peak)


def run():
    torch.set_num_threads(2)
    with threadpool_limits(2):
        yield from multibranch()
    yield from large_cohorts()
