"""Extract features and run nested cross-validation on a Dask cluster, on a simulated cohort."""

import argparse
from pathlib import Path

import joblib
import numpy as np
from distributed import Client
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from skneuro import Connectome, evaluate, make_views
from skneuro.datasets import make_cohort


def write_cohort(folder, n_subjects, n_regions):
    """Save the series, so that the workers get paths. They must see the same folder."""
    X, y = make_cohort(n_subjects, n_regions=n_regions, random_state=0)
    folder.mkdir(parents=True, exist_ok=True)
    paths = [str(folder / f"simulated_{subject}.npy") for subject in X.index]
    for path, series in zip(paths, X["series"], strict=True):
        np.save(path, series)
    return X.assign(series=paths), y


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scheduler", help="its address; by default two local processes start")
    parser.add_argument("--output", type=Path, default=Path("output"), help="a shared folder")
    parser.add_argument("--quick", action="store_true", help="use a tiny cohort and few folds")
    args = parser.parse_args()
    output = args.output.absolute()
    X, y = write_cohort(output / "series", *((24, 6) if args.quick else (400, 60)))

    connectome = Connectome("partial", memory=output / "cache")
    search = GridSearchCV(LogisticRegression(), {"C": [1, 10, 100]}, cv=3, scoring="roc_auc")
    model = make_pipeline(make_views(edges=(connectome, "series")), search)

    local = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    client = Client(args.scheduler) if args.scheduler else Client(**local)
    with client, joblib.parallel_config(backend="dask"):
        # Spread the subjects first, or every fold would start by extracting the same ones.
        connectome.fit_transform(X[["series"]])
        result = evaluate(model, X, y, cv=2 if args.quick else 10)
    print(f"This cohort is simulated. Its scores say nothing about real data.\n\n{result}")


if __name__ == "__main__":
    main()
