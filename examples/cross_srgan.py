"""Classify AD, MCI, early MCI and controls from simulated slices, with the paper's ablations.

Coarse PET is sharpened with the help of MRI. Each person has several slices, and stays on one
side of every split. The cohort is simulated, so the scores say nothing about patients.
"""

import argparse
import tempfile
import warnings
from pathlib import Path

import pandas as pd
from sklearn.metrics import ConfusionMatrixDisplay

from skneuro import evaluate
from skneuro.datasets import make_slice_cohort
from skneuro.pipelines import make_cross_srgan

STAGES = ["CN", "EMCI", "MCI", "AD"]
VARIANTS = {"full": {}, "no super-resolution": {"sharpen": False}, "no fusion": {"fuse": False}}


def build(cache, quick, **ablation):
    # Through the cache, the variants share each fold's generator and features.
    model = make_cross_srgan(
        "pet", "mri", target="pet_fine", grid=2 if quick else 4, memory=cache, **ablation
    )
    if ablation.get("sharpen", True):
        model.set_params(sharpen__srgan__max_epochs=1 if quick else 8)
    return model.set_params(gcn__max_epochs=5) if quick else model


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=150)
    parser.add_argument("--output", type=Path, default=Path("output/cross-srgan-confusion.png"))
    parser.add_argument("--quick", action="store_true", help="run on a tiny cohort")
    args = parser.parse_args()
    # Corner patches hold little brain, and the fusion imputes what they leave undefined.
    warnings.filterwarnings("ignore", ".*are absent, or too small")

    if args.quick:
        X, y = make_slice_cohort(12, n_slices=2, size=32, random_state=0)
        X, y = X[y != "EMCI"], y[y != "EMCI"]  # one person cannot be on both sides of a split
    else:
        X, y = make_slice_cohort(args.people, random_state=0)
    with tempfile.TemporaryDirectory(dir=".") as cache:
        models = {name: build(cache, args.quick, **ablation) for name, ablation in VARIANTS.items()}
        result = evaluate(models, X, y, cv=2 if args.quick else 5, groups="person")
    print(result)

    full = result.predictions.query("model == 'full'")
    figure = ConfusionMatrixDisplay.from_predictions(full["y_true"], full["y_pred"], labels=STAGES)
    print("\nSlices of the full model, true by predicted:")
    print(pd.DataFrame(figure.confusion_matrix, STAGES, STAGES))
    args.output.parent.mkdir(parents=True, exist_ok=True)
    figure.figure_.savefig(args.output)


if __name__ == "__main__":
    main()
