"""Tune and score the radiomics GCN on ABIDE I, from its published maps and FreeSurfer output.

The maps of all 871 subjects are a download of 23 GB, and the CNN is trained 44 times, which
wants a GPU. To try it on a CPU, pass --sites NYU --voxel-size 6 --folds 3.
"""

import argparse
from pathlib import Path

import joblib
from radiomics_gcn import QUICK
from sklearn.model_selection import GridSearchCV, StratifiedKFold

from skneuro import BrainSummaries, evaluate
from skneuro.datasets import fetch_abide, make_cohort
from skneuro.pipelines import make_radiomics_gcn

SUMMARIES = [
    "reho",
    "alff",
    "falff",
    "degree_binarize",
    "degree_weighted",
    "eigenvector_binarize",
    "eigenvector_weighted",
    "lfcd",
    "vmhc",
    "dual_regression",
]


def simulated_downloads(summaries):
    """Make a tiny cohort with the columns that fetch_abide gives."""
    X, y, truth = make_cohort(
        16, n_regions=6, images=["t1", "bold"], voxel_size=20, return_truth=True, random_state=0
    )
    maps = BrainSummaries(summaries, network_maps=truth.network_maps).fit_transform(
        X[["bold", "t_r"]]
    )
    return maps.assign(t1=X["t1"], destrieux=X["labels"]), y


def build(summaries, args):
    model = make_radiomics_gcn(
        bold=None,
        labels="destrieux",
        summaries=summaries,
        regions=None if args.quick else "destrieux",
        memory=args.output / "cache",
        n_jobs=args.n_jobs,
    )
    model.set_params(views__nodes__cnn__voxel_size=args.voxel_size, **(QUICK if args.quick else {}))
    # With memory set, the points of this grid share each fold's CNN.
    grid = {"views__edges__select__k": [500, 2000], "gcn__graph__n_neighbors": [None, 15]}
    if args.quick:
        grid = {name: values[:1] for name, values in grid.items()}
    inner = StratifiedKFold(2 if args.quick else 3, shuffle=True, random_state=0)
    return GridSearchCV(model, grid, cv=inner, scoring="roc_auc", error_score="raise")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", help="the download folder")
    parser.add_argument("--sites", nargs="+", help="such as NYU USM; by default all")
    parser.add_argument("--summaries", nargs="+", choices=SUMMARIES, default=SUMMARIES)
    parser.add_argument("--each", action="store_true", help="also score each summary alone")
    parser.add_argument("--voxel-size", type=float, help="the CNN's, in mm; by default 3")
    parser.add_argument("--folds", type=int, default=10)
    parser.add_argument("--n-jobs", type=int, default=-1)
    parser.add_argument("--output", type=Path, default=Path("output/abide_radiomics_gcn"))
    parser.add_argument("--quick", action="store_true", help="run on a tiny simulated cohort")
    args = parser.parse_args()

    if args.quick:
        print("This cohort is simulated. Its scores say nothing about real data.\n")
        args.summaries = ["reho", "alff", "dual_regression"]
        X, y = simulated_downloads(args.summaries)
    else:
        sites = {"SITE_ID": args.sites} if args.sites else {}
        X, y = fetch_abide([*args.summaries, "t1", "destrieux"], data_dir=args.data_dir, **sites)

    models = {"radiomics GCN": build(args.summaries, args)}
    if args.each:
        models |= {name: build(name, args) for name in args.summaries}
    folds = 2 if args.quick else args.folds
    result = evaluate(models, X, y, cv=folds, return_estimators=False, memory=args.output / "cache")
    print(result)
    result.to_html(args.output / "report.html")
    joblib.dump(models["radiomics GCN"].fit(X, y).best_estimator_, args.output / "model.joblib")
    print(f"Saved the report and the model in {args.output}.")


if __name__ == "__main__":
    main()
