"""Score the population networks on ABIDE I, and write the table in docs/multibranch-gcn.md.

Run as ``python -m benchmarks.abide_gcn``. It takes about 20 minutes of one core.
"""

import argparse
import functools

from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline

from benchmarks.abide_folds import repeated_folds, score_folds, site_folds
from benchmarks.harness import real_data, write_section
from skneuro import Connectome, PhenotypeGraph, PopulationGCNClassifier, make_views
from skneuro.datasets import fetch_abide, read_freesurfer_tables
from skneuro.pipelines import make_multibranch_gcn

SERIES = "rois_cc200"
PHENOTYPES = ["age", "sex", "fiq", "func_num_fd", "func_perc_fd", "qc_anat_rater_2"]
BASELINE = "Logistic regression"
ALSO_BY_SITE = [BASELINE, "Population GCN", "Multi-branch GCN"]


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
        "Multi-branch GCN, the paper's inputs and settings": paper,
    }


def markdown(scores, by_site):
    means = scores.groupby("model", sort=False).mean()
    site_auc = by_site.groupby("model")["auc"].mean().map("{:.3f}".format)
    lines = [
        "| Model | Accuracy, % | AUC | AUC less the baseline's | AUC, unseen site |",
        "|---|--:|--:|--:|--:|",
    ]
    for name, row in means.iterrows():
        gain = "" if name == BASELINE else f"{row.auc - means.auc[BASELINE]:+.3f}"
        cells = name, f"{100 * row.accuracy:.1f}", f"{row.auc:.3f}", gain, site_auc.get(name, "")
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    X, y, _ = load()
    pipelines = models()
    scores = score_folds(pipelines, X, y, repeated_folds(y))
    by_site = score_folds({name: pipelines[name] for name in ALSO_BY_SITE}, X, y, site_folds(X))
    table = markdown(scores, by_site)
    print(table)
    write_section("multibranch-gcn.md", "abide", table)


if __name__ == "__main__":
    main()
