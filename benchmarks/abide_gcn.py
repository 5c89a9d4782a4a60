"""Score the population networks on ABIDE I, and write the table in docs/multibranch-gcn.md.

Run as ``python -m benchmarks.abide_gcn``. It takes about 20 minutes of one core.
"""

import argparse
import time

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import LeaveOneGroupOut, StratifiedKFold
from sklearn.pipeline import Pipeline

from benchmarks.harness import real_data, write_section
from skneuro import Connectome, PhenotypeGraph, PopulationGCNClassifier, make_views
from skneuro.datasets import fetch_abide, read_freesurfer_tables
from skneuro.pipelines import make_multibranch_gcn

SERIES = "rois_cc200"
PHENOTYPES = ["age", "sex", "fiq", "func_num_fd", "func_perc_fd", "qc_anat_rater_2"]
BASELINE = "Logistic regression"
ALSO_BY_SITE = [BASELINE, "Population GCN", "Multi-branch GCN"]


def models(morphometry):
    """Return ``{row name: (pipeline, columns)}``, given the names of FreeSurfer's columns."""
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
    all_inputs = make_multibranch_gcn(SERIES, list(morphometry), PHENOTYPES)
    paper = make_multibranch_gcn(SERIES, list(morphometry), PHENOTYPES, paper=True)

    def vary(model, **params):
        model = clone(model)
        model["gcn"].set_params(**params)
        return model

    few, many = [SERIES, "site"], [SERIES, "site", *morphometry, *PHENOTYPES]
    return {
        BASELINE: (logistic, [SERIES]),
        "Population GCN": (population, few),
        "Population GCN, no edges": (vary(population, graph="empty"), few),
        "Population GCN, transductive": (vary(population, transductive=True), few),
        "Multi-branch GCN": (branches, few),
        "Multi-branch GCN, no edges": (vary(branches, graph="empty"), few),
        "Multi-branch GCN, no attention": (vary(branches, attention=False), few),
        "Multi-branch GCN, transductive": (vary(branches, transductive=True), few),
        "Multi-branch GCN, with FreeSurfer and phenotypes": (all_inputs, many),
        "Multi-branch GCN, the paper's inputs and settings": (paper, many),
    }


def predict_fold(pipelines, X, y, train, test):
    """Yield each pipeline's probabilities, fitting a view that several share only once."""
    fitted = {}
    for name, pipeline in pipelines.items():
        blocks = []
        for view, transformer, columns in pipeline["views"].transformers:
            key = view, repr(transformer), *columns
            if key not in fitted:
                step = make_views(**{view: (transformer, columns)})
                seen = step.fit_transform(X.iloc[train], y.iloc[train])
                fitted[key] = seen, step.transform(X.iloc[test])
            blocks.append(fitted[key])
        seen, new = (pd.concat(side, axis=1) for side in zip(*blocks, strict=True))
        yield name, clone(pipeline[-1]).fit(seen, y.iloc[train]).predict_proba(new)[:, 1]


def score_folds(pipelines, X, y, splits):
    """Return the accuracy and AUC of each pipeline in each fold."""
    rows = []
    for fold, (train, test) in enumerate(splits):
        truth = y.iloc[test].to_numpy()
        for name, probability in predict_fold(pipelines, X, y, train, test):
            accuracy = np.mean((probability > 0.5) == truth)
            rows.append((name, fold, accuracy, roc_auc_score(truth, probability)))
            print(*rows[-1], f"{time.process_time():.1f}", sep="\t", flush=True)
    return pd.DataFrame(rows, columns=["model", "fold", "accuracy", "auc"])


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


def load():
    """Return the cohort with FreeSurfer's measures, its labels, and those measures' names."""
    X, y = fetch_abide(SERIES)
    measures = read_freesurfer_tables(real_data() / "abide" / "freesurfer", X.index)
    return X.join(measures), y, list(measures)


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    X, y, morphometry = load()
    pipelines = {name: model for name, (model, _) in models(morphometry).items()}
    repeats = [StratifiedKFold(10, shuffle=True, random_state=seed) for seed in range(3)]
    scores = score_folds(pipelines, X, y, [split for cv in repeats for split in cv.split(X, y)])
    sites = LeaveOneGroupOut().split(X, y, X["site"])
    by_site = score_folds({name: pipelines[name] for name in ALSO_BY_SITE}, X, y, sites)
    table = markdown(scores, by_site)
    print(table)
    write_section("multibranch-gcn.md", "abide", table)


if __name__ == "__main__":
    main()
