"""Score CrossModalGNNClassifier beside logistic regression, on ABIDE's CC200 connectomes.

python -m benchmarks.cross_modal_abide [--repeats 3]
"""

import argparse

from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from skneuro import Connectome, CrossModalGNNClassifier, make_views
from skneuro.datasets import fetch_abide

from .abide_folds import repeated_folds, score_folds

SERIES = "rois_cc200"


def models():
    def on(kinds, classifier):
        views = make_views(**{kind: (Connectome(kind), SERIES) for kind in kinds})
        return make_pipeline(views, classifier)

    both = ["pearson", "tangent"]
    return {
        "Cross-modal GNN": on(both, CrossModalGNNClassifier(random_state=0)),
        "Logistic regression, both views": on(both, LogisticRegression(max_iter=1000)),
        "Logistic regression, tangent": on(["tangent"], LogisticRegression(max_iter=1000)),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, choices=[1, 2, 3], default=1)
    args = parser.parse_args()
    X, y = fetch_abide(derivatives=[SERIES])
    scores = score_folds(models(), X, y, repeated_folds(y)[: 10 * args.repeats])
    print(scores.drop(columns="fold").groupby("model", sort=False).agg(["mean", "std"]).round(3))


if __name__ == "__main__":
    main()
