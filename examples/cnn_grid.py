"""Search the radiomics paper's grid of CNNs, on the summaries of a coarse simulated cohort.

The grid has 108 points. By default two are run: its smallest, and the paper's best.
"""

import argparse

import pandas as pd
from sklearn.model_selection import GridSearchCV, StratifiedKFold, train_test_split

from skneuro import BrainSummaries, BrainSummaryCNN
from skneuro.datasets import make_cohort

PAPER_GRID = {
    "n_blocks": [2, 3, 4],
    "n_filters": [32, 64, 128],
    "dropout": [0.4, 0.5, 0.6],
    "dense_units": [128, 256, 512, 1024],
}
TWO_POINTS = [
    {"n_blocks": [2], "n_filters": [32], "dropout": [0.4], "dense_units": [128]},
    {"n_blocks": [4], "n_filters": [64], "dropout": [0.5], "dense_units": [1024]},
]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--all", action="store_true", help="run all 108 points")
parser.add_argument("--quick", action="store_true", help="use a tiny cohort and one epoch")
args = parser.parse_args()

X, y, truth = make_cohort(
    12 if args.quick else 160,
    n_volumes=100,
    effect_size=2,
    images="bold",
    voxel_size=20 if args.quick else 16,
    return_truth=True,
    random_state=0,
)
# The summaries learn nothing from the cohort, so they may be computed before any split.
maps = BrainSummaries(network_maps=truth.network_maps).fit_transform(X[["bold", "t_r"]])
train, test, y_train, y_test = train_test_split(maps, y, stratify=y, random_state=0)

search = GridSearchCV(
    BrainSummaryCNN(max_epochs=1 if args.quick else 10, random_state=0),
    PAPER_GRID if args.all else TWO_POINTS,
    scoring="roc_auc",
    cv=StratifiedKFold(2, shuffle=True, random_state=0),
    error_score="raise",
).fit(train, y_train)

print("Simulated cohort. AUC within the search:")
results = search.cv_results_
print(pd.DataFrame(results["params"]).assign(auc=results["mean_test_score"].round(3)))
print(f"AUC of the chosen network on {len(test)} unseen subjects: {search.score(test, y_test):.3f}")
