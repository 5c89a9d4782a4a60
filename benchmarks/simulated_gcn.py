"""Score the population networks on simulations in which the graph's worth is known.

Run as ``python -m benchmarks.simulated_gcn``. It writes the table in docs/multibranch-gcn.md.
"""

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.harness import write_section
from skneuro import FisherSelector, MultiBranchGCNClassifier, PopulationGCNClassifier, make_views

N_TRAIN, N_TEST = 240, 400

# For the node features, then the graph's: columns, informative columns, distance between classes.
SCENARIOS = {
    "informative graph": [(20, 20, 0.9), (4, 4, 3)],
    "random graph": [(50, 20, 1.5), (8, 8, 0)],
    "graph selected from noise": [(30, 20, 1.5), (2000, 1, 0)],
    "both selected, graph from noise": [(2000, 60, 3), (2000, 1, 0)],
}


def simulate(scenario, seed, shuffle=False):
    """Return training and test views. Wide ones are cut to 100 columns by the training labels."""
    rng = np.random.default_rng(seed)
    y = np.arange(N_TRAIN + N_TEST) % 2
    blocks, views = [], {}
    for name, (width, informative, distance) in zip("ng", SCENARIOS[scenario], strict=True):
        block = rng.normal(size=(len(y), width))
        block[:, :informative] += (y[:, None] - 0.5) * distance / informative**0.5
        blocks.append(pd.DataFrame(block).add_prefix(name))
        view = "nodes" if name == "n" else "edges"
        views[view] = FisherSelector(k=100), list(blocks[-1])
    X, y = pd.concat(blocks, axis=1), rng.permutation(y) if shuffle else y
    X = make_views(**views).fit(X[:N_TRAIN], y[:N_TRAIN]).transform(X)
    return X[:N_TRAIN], y[:N_TRAIN], X[N_TRAIN:], y[N_TRAIN:]


def mean_auc(classifier, scenario, seeds, shuffle=False, **params):
    scores = []
    for seed in seeds:
        X, y, X_new, y_new = simulate(scenario, seed, shuffle)
        model = classifier(graph_view="edges", random_state=seed, **params).fit(X, y)
        scores.append(roc_auc_score(y_new, model.predict_proba(X_new)[:, 1]))
    return np.mean(scores)


def main():
    seeds = range(100, 110)
    lines = [
        "| Simulation | Population GCN | no edges | Multi-branch GCN | no edges |",
        "|---|--:|--:|--:|--:|",
    ]
    cases = [(scenario, False) for scenario in SCENARIOS] + [("informative graph", True)]
    for scenario, shuffle in cases:
        scores = [
            f"{mean_auc(classifier, scenario, seeds, shuffle, graph=graph):.3f}"
            for classifier in (PopulationGCNClassifier, MultiBranchGCNClassifier)
            for graph in (None, "empty")
        ]
        name = "Shuffled labels" if shuffle else scenario.capitalize()
        lines.append(f"| {name} | {' | '.join(scores)} |")
    print(*lines, sep="\n")
    write_section("multibranch-gcn.md", "simulated", "\n".join(lines))


if __name__ == "__main__":
    main()
