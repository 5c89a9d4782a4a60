"""Run nested cross-validation on a simulated cohort, and save a model and a report."""

import argparse
from pathlib import Path

import joblib
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from skneuro import Connectome, evaluate, make_views
from skneuro.datasets import make_cohort
from skneuro.inspection import consensus_connections
from skneuro.pipelines import make_connectome_mkl

NOTE = "This cohort is simulated, with a planted effect. Its scores say nothing about real data."


def classify_connectomes(output, quick):
    print(f"Connectomes. {NOTE}\n", flush=True)
    X, y, truth = make_cohort(
        40 if quick else 200,
        n_regions=8 if quick else 24,
        n_sites=4,
        effect_size=2 if quick else 0.8,
        return_truth=True,
        random_state=0,
    )
    logistic = GridSearchCV(LogisticRegression(), {"C": [0.1, 1, 10]}, cv=3, scoring="roc_auc")
    models = {
        "multi-kernel SVM": make_connectome_mkl("series"),
        "Pearson + logistic": make_pipeline(make_views(pearson=(Connectome(), "series")), logistic),
    }
    result = evaluate(models, X, y, cv=2 if quick else 10)
    print(result)

    edges = consensus_connections(result, "multi-kernel SVM")
    found = {frozenset(map(int, pair)) for pair in edges[["source", "target"]].to_numpy()}
    n_found = len(found & set(map(frozenset, truth.edges.tolist())))
    print(
        f"\nEvery fold selected {len(found)} pairs of regions, among them {n_found} of the "
        f"{len(truth.edges)} that were planted."
    )

    report = result.to_html(output / "report.html", title="Simulated connectomes", note=NOTE)
    joblib.dump(models["multi-kernel SVM"].fit(X, y), output / "model.joblib")
    print(f"Saved {report} and {output / 'model.joblib'}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path("output"), help="the folder to write")
    parser.add_argument("--quick", action="store_true", help="use a tiny cohort and few folds")
    args = parser.parse_args()
    classify_connectomes(args.output, args.quick)


if __name__ == "__main__":
    main()
