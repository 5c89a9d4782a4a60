"""Classify autism on ABIDE I from Pearson, sparse and Granger connectomes.

Runs nested cross-validation on the 871 subjects, prints the scores, and saves a model and a
report. The first run downloads the AAL series into nilearn's data folder.
"""

import argparse
import time
import warnings
from pathlib import Path

import joblib

from skneuro import evaluate
from skneuro.datasets import fetch_abide, make_cohort
from skneuro.inspection import view_weights
from skneuro.pipelines import make_connectome_mkl

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data-dir", help="where ABIDE is kept (default: nilearn's folder)")
parser.add_argument("--output", type=Path, default=Path("output/abide"))
parser.add_argument("--quick", action="store_true", help="a small simulated cohort instead")
args = parser.parse_args()

if args.quick:
    print("Simulated data: these scores say nothing about autism.")
    X, y = make_cohort(40, n_regions=10, random_state=0)
    X = X.rename(columns={"series": "rois_aal"})
else:
    X, y = fetch_abide(
        ["rois_aal"], pipeline="dparsf", global_signal_regression=True, data_dir=args.data_dir
    )

# 28 subjects have a region with no signal, and every fold would say so again.
warnings.filterwarnings("ignore", ".*regions are constant")

start = time.perf_counter()
# With memory, each subject's connectomes are computed once, not once a fold.
model = make_connectome_mkl("rois_aal", memory=args.output / "cache", n_jobs=-1)
result = evaluate({"Connectome MKL": model}, X, y, cv=3 if args.quick else 10)
print(result)
print(view_weights(result).round(2))

result.to_html(args.output / "report.html")
joblib.dump(model.fit(X, y), args.output / "model.joblib")
print(f"Saved a model and a report in {args.output}, after {time.perf_counter() - start:.0f} s.")
