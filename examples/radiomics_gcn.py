"""Run the radiomics GCN from NIfTI files to a saved model, on a simulated cohort.

Part of the planted effect is in the T1 and part in the BOLD run, so the whole system is
compared with each half. The grid is coarse and the CNN narrow, to suit a laptop.
"""

import argparse
from pathlib import Path

import joblib
import numpy as np
from nilearn.image import math_img, mean_img, resample_to_img
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skneuro import evaluate, make_views
from skneuro.datasets import make_cohort
from skneuro.pipelines import make_radiomics_gcn

RUN = ["bold", "t_r"]
QUICK = {
    "views__nodes__cnn__n_blocks": 1,
    "views__nodes__cnn__max_epochs": 1,
    "views__edges__encode__pretrain_epochs": 0,
    "views__edges__encode__max_epochs": 1,
    "gcn__max_epochs": 3,
}


def add_cohort_arguments(parser):
    parser.add_argument("--n-subjects", type=int, default=300)
    parser.add_argument("--effect-size", type=float, default=1.5, help="0 plants nothing")
    parser.add_argument("--seed", type=int, default=0, help="of the cohort")
    parser.add_argument("--output", type=Path, default=Path("output/radiomics_gcn"))
    parser.add_argument("--quick", action="store_true", help="use a tiny cohort, and barely train")


def simulate(args):
    return make_cohort(
        12 if args.quick else args.n_subjects,
        n_regions=6 if args.quick else 20,
        n_volumes=100,
        effect_size=args.effect_size,
        images=["t1", "bold"],
        voxel_size=20 if args.quick else 12,
        data_dir=args.output / "scans",
        return_truth=True,
        random_state=args.seed,
    )


def build(truth, args, **options):
    model = make_radiomics_gcn(
        RUN,
        summaries=["reho", "alff"] if args.quick else None,
        mask_img=truth.mask_img,
        network_maps=truth.network_maps,
        memory=args.output / "cache",
        **options,
    )
    return model.set_params(views__nodes__cnn__n_filters=8, **(QUICK if args.quick else {}))


def halves(system):
    """Each modality alone. They share the system's cache, so no CNN is trained twice."""
    steps = clone(system).get_params()
    nodes, edges = steps["views__nodes"], steps["views__edges"]
    scans = ["t1", "labels"]
    logistic = [SimpleImputer(), StandardScaler(), LogisticRegression(C=0.01)]
    return {
        "CNN alone": make_pipeline(make_views(maps=(nodes[0], RUN)), nodes[1]),
        "radiomics alone, GCN": make_pipeline(
            make_views(edges=(edges, scans)), steps["gcn"].set_params(feature_views="edges")
        ),
        "radiomics alone, logistic": make_pipeline(make_views(t1=(edges[:2], scans)), *logistic),
    }


def show_saliency(system, X, y, truth, path):
    """Rank the regions by how much more evidence the CNN finds there in patients."""
    nodes = system["views"].named_transformers_["nodes"]
    maps = nodes["cnn"].saliency_maps(nodes["summaries"].transform(X[RUN]))
    patients, controls = (mean_img(list(maps[y == label]), copy_header=True) for label in (1, 0))
    contrast = math_img("a - b", a=patients, b=controls)
    contrast.to_filename(path)

    options = {"interpolation": "nearest", "force_resample": True, "copy_header": True}
    regions = resample_to_img(truth.labels_img, contrast, **options).get_fdata().astype(int).ravel()
    means = np.bincount(regions, contrast.get_fdata().ravel())[1:] / np.bincount(regions)[1:]
    print(f"\nRegions by saliency: {(np.argsort(-means) + 1).tolist()}")
    print(f"Planted in the BOLD runs: {sorted(truth.functional_labels.tolist())}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_cohort_arguments(parser)
    args = parser.parse_args()
    X, y, truth = simulate(args)
    print("This cohort is simulated. Its scores say nothing about real data.\n")

    system = build(truth, args)
    paper = build(truth, args, paper=True)
    models = {"whole system": system, **halves(system), "the paper's settings": paper}
    result = evaluate(models, X, y, cv=2 if args.quick else 5)
    print(result)

    # One fold's model, explained on the subjects that it never saw.
    fitted, (_, unseen) = result.estimators["whole system"][0], result.splits[0]
    show_saliency(fitted, X.iloc[unseen], y.iloc[unseen], truth, args.output / "saliency.nii.gz")
    joblib.dump(fitted, args.output / "model.joblib")
    print(f"Saved the first fold's model and its saliency map in {args.output}.")


if __name__ == "__main__":
    main()
