"""Predict age over 50 from IXI's T1 scans with the CNN, alone and on the radiomics graph.

IXI has no BOLD runs here, so the T1 is the CNN's one channel. The scans are in native space,
hence recenter=True. The folder and the two baselines are those of ixi_radiomics.py.
"""

import argparse
import tempfile

from ixi_radiomics import classifier, parse_arguments, read_ixi, region_volumes
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

from skneuro import FisherSelector, evaluate, make_views
from skneuro.datasets import make_cohort
from skneuro.pipelines import make_radiomics_gcn


def compare(X, y, args, cache):
    system = make_radiomics_gcn(bold=None, summaries="t1", memory=cache, n_jobs=args.n_jobs)
    steps = system.get_params()
    cnn, radiomics = steps["views__nodes__cnn"], steps["views__edges__radiomics"]
    cnn.set_params(n_filters=args.n_filters, voxel_size=args.voxel_size, recenter=True)
    if args.quick:
        cnn.set_params(max_epochs=1, voxel_size=20)
        system.set_params(views__edges__encode__max_epochs=1, gcn__max_epochs=3)

    volumes = X["labels"].apply(region_volumes).fillna(0).add_prefix("volume_")
    models = {
        "region volumes": classifier(make_views(volumes=("passthrough", list(volumes)))),
        "radiomics": classifier(
            make_views(t1=(radiomics, ["t1", "labels"])), FisherSelector(k=2000), SimpleImputer()
        ),
        "CNN": make_pipeline(make_views(scan=("passthrough", "t1")), cnn),
        "CNN + radiomics graph": system,  # it takes each fold's CNN from the cache
    }
    print(evaluate(models, X.join(volumes), y, cv=2 if args.quick else 10, return_estimators=False))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--voxel-size", type=float, default=6, help="the CNN's, in mm")
    parser.add_argument("--n-filters", type=int, default=8)
    args = parse_arguments(parser)
    with tempfile.TemporaryDirectory(dir=".") as scratch:
        if args.quick:
            print("This cohort is simulated. Its scores say nothing about real data.\n")
            X, y = make_cohort(
                12, n_regions=6, images="t1", voxel_size=20, data_dir=scratch, random_state=0
            )
        else:
            X, targets = read_ixi(args.folder)
            y = targets["over 50"]
        compare(X[["t1", "labels"]], y, args, args.cache or scratch)


if __name__ == "__main__":
    main()
