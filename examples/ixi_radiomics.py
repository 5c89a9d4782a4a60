"""Predict sex, and age over 50, from the radiomics of IXI's T1 scans, beside region volumes.

The folder holds participants.csv (MRID, Age, Sex) and, for each subject, a skull-stripped T1
and its anatomical labels: {MRID}_T1brain.nii.gz and {MRID}_dlmuse.nii.gz.
"""

import argparse
import os
import tempfile
import warnings
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skneuro import FisherSelector, RadiomicsExtractor, evaluate, make_views
from skneuro.datasets import make_cohort


def read_ixi(folder):
    people = pd.read_csv(folder / "participants.csv", index_col="MRID")
    X = pd.DataFrame(index=people.index)
    X["t1"] = [str(folder / f"{subject}_T1brain.nii.gz") for subject in X.index]
    X["labels"] = [str(folder / f"{subject}_dlmuse.nii.gz") for subject in X.index]
    return X, {"male": people["Sex"] == "M", "over 50": people["Age"] > 50}


def region_volumes(path):
    """Give the cubic millimetres of each label."""
    image = nib.load(path)
    labels = np.asarray(image.dataobj)
    counts = pd.Series(labels[labels > 0]).value_counts()
    return counts * np.prod(image.header.get_zooms())


def classifier(*steps):
    return make_pipeline(*steps, StandardScaler(), LogisticRegression(max_iter=1000))


def compare(X, targets, cv, cache, n_jobs):
    volumes = X["labels"].apply(region_volumes).fillna(0).add_prefix("volume_")
    # The cache extracts each scan once, however many folds and targets there are.
    radiomics = RadiomicsExtractor(normalize="nonzero", memory=cache, n_jobs=n_jobs)
    models = {
        "region volumes": classifier(make_views(volumes=("passthrough", list(volumes)))),
        "radiomics": classifier(
            make_views(t1=(radiomics, ["t1", "labels"])), FisherSelector(k=2000), SimpleImputer()
        ),
    }
    for name, y in targets.items():
        print(f"\n{name}: {y.sum()} of {len(y)} subjects")
        print(evaluate(models, X.join(volumes), y, cv=cv, return_estimators=False))


def parse_arguments(parser):
    """Add the arguments that both IXI examples take, and read them."""
    parser.add_argument("folder", nargs="?", type=Path, help="default: $SKNEURO_TEST_DATA/ixi")
    parser.add_argument("--cache", help="keep the costly results here, for the next run")
    parser.add_argument("--n-jobs", type=int, default=-1)
    parser.add_argument("--quick", action="store_true", help="run on a small simulated cohort")
    args = parser.parse_args()
    if not (args.quick or args.folder):
        if "SKNEURO_TEST_DATA" not in os.environ:
            parser.error("give the folder of IXI scans, or --quick")
        args.folder = Path(os.environ["SKNEURO_TEST_DATA"], "ixi")
    # Some of IXI's smallest regions are absent in a few subjects, and the pipelines impute them.
    warnings.filterwarnings("ignore", ".*are absent, or too small")
    return args


def main():
    args = parse_arguments(argparse.ArgumentParser(description=__doc__))
    with tempfile.TemporaryDirectory(dir=".") as scratch:
        if args.quick:
            X, y = make_cohort(20, n_regions=8, images="t1", data_dir=scratch, random_state=0)
            X, targets = X[["t1", "labels"]], {"simulated patients": y}
        else:
            X, targets = read_ixi(args.folder)
        compare(X, targets, 2 if args.quick else 10, args.cache or scratch, args.n_jobs)


if __name__ == "__main__":
    main()
