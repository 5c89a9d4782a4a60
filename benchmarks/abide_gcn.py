"""Score variants of the population networks on ABIDE I, for docs/multibranch-gcn.md.

Run as ``python -m benchmarks.abide_gcn``. It takes about 20 minutes of one core.
"""

import argparse
import functools

from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline

from benchmarks.abide_folds import repeated_folds, score_folds
from benchmarks.harness import real_data, write_section
from skneuro import Connectome, PhenotypeGraph, PopulationGCNClassifier, make_views
from skneuro.datasets import fetch_abide, read_freesurfer_tables
from skneuro.pipelines import make_multibranch_gcn

SERIES = "rois_cc200"
PHENOTYPES = ["age", "sex", "fiq", "func_num_fd", "func_perc_fd", "qc_anat_rater_2"]
BASELINE = "Logistic regression"
PAPER = "Multi-branch GCN, the paper's inputs and settings"


@functools.cache
def load():
    """Return the cohort with FreeSurfer's measures, its labels, and those measures' names."""
    X, y = fetch_abide(SERIES)
    measures = read_freesurfer_tables(real_data() / "abide" / "freesurfer", X.index)
    return X.join(measures), y, list(measures)


def models():
    """Return each row's pipeline, for the cohort of ``load``."""
    morphometry = load()[2]
    tangent = Connectome("tangent"), SERIES
    logistic = Pipeline(
        [("views", make_views(connectome=tangent)), ("logistic", LogisticRegression())]
    )
    population = Pipeline(
        [
            ("views", make_views(connectome=tangent, site=("passthrough", "site"))),
            ("gcn", PopulationGCNClassifier(PhenotypeGraph(), "site", random_state=0)),
        ]
    )
    branches = make_multibranch_gcn(SERIES)
    all_inputs = make_multibranch_gcn(SERIES, morphometry, PHENOTYPES)
    paper = make_multibranch_gcn(SERIES, morphometry, PHENOTYPES, paper=True)

    def vary(model, **params):
        model = clone(model)
        model["gcn"].set_params(**params)
        return model

    return {
        BASELINE: logistic,
        "Population GCN": population,
        "Population GCN, no edges": vary(population, graph="empty"),
        "Population GCN, transductive": vary(population, transductive=True),
        "Multi-branch GCN": branches,
        "Multi-branch GCN, no edges": vary(branches, graph="empty"),
        "Multi-branch GCN, no attention": vary(branches, attention=False),
        "Multi-branch GCN, transductive": vary(branches, transductive=True),
        "Multi-branch GCN, with FreeSurfer and phenotypes": all_inputs,
        PAPER: paper,
    }


def markdown(scores):
    """Set each variant against its network's defaults, whose own scores are in docs/abide.md."""
    means = scores.groupby("model", sort=False).mean()
    lines = ["| Model | Accuracy, % | AUC | AUC less the defaults' |", "|---|--:|--:|--:|"]
    for name, row in means.iterrows():
        network, _, variant = name.partition(", ")
        if variant:
            gain = row.auc - means.auc[network]
            lines.append(f"| {name} | {100 * row.accuracy:.1f} | {row.auc:.3f} | {gain:+.3f} |")
    return "\n".join(lines)


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    X, y, _ = load()
    ablations = {name: model for name, model in models().items() if name not in (BASELINE, PAPER)}
    table = markdown(score_folds(ablations, X, y, repeated_folds(y)))
    print(table)
    write_section("multibranch-gcn.md", "abide", table)


if __name__ == "__main__":
    main()
