"""Cross-validate two systems on simulated cohorts, and save their models and reports.

The first classifies connectomes, tuned within each fold. The second is a population graph
network on coarse T1 and BOLD images.
"""

import argparse
from pathlib import Path

import joblib
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from skneuro import Connectome, evaluate, make_views
from skneuro.datasets import make_cohort
from skneuro.inspection import consensus_connections
from skneuro.pipelines import make_connectome_mkl, make_radiomics_gcn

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
    saved = joblib.dump(models["multi-kernel SVM"].fit(X, y), output / "model.joblib")
    print(f"Saved {report} and {saved[0]}.")


def classify_images(output, quick):
    print(f"\nT1 and BOLD images. {NOTE}\n", flush=True)
    X, y, truth = make_cohort(
        12 if quick else 80,
        n_regions=4 if quick else 12,
        effect_size=2,
        images=["t1", "bold"],
        voxel_size=20 if quick else 12,
        return_truth=True,
        random_state=0,
    )
    model = make_radiomics_gcn(
        ["bold", "t_r", "mask"],
        network_maps=truth.network_maps,
        memory=output / "cache",  # each scan is extracted once, for all the folds
        n_jobs=-1,
    )
    model.set_params(views__nodes__cnn__n_filters=8, views__edges__encode__n_components=len(X) // 5)
    if quick:
        model.set_params(**{name: 1 for name in model.get_params() if name.endswith("max_epochs")})

    result = evaluate({"radiomics GCN": model}, X, y, cv=2 if quick else 4, verbose=not quick)
    print(result)

    report = result.to_html(output / "images_report.html", title="Simulated images", note=NOTE)
    saved = joblib.dump(model.fit(X, y), output / "images_model.joblib")
    print(f"\nSaved {report} and {saved[0]}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path("output"), help="the folder to write")
    parser.add_argument("--quick", action="store_true", help="use a tiny cohort and few folds")
    args = parser.parse_args()
    classify_connectomes(args.output, args.quick)
    classify_images(args.output, args.quick)


if __name__ == "__main__":
    main()
