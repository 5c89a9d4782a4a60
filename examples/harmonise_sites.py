"""Remove site and motion effects inside each fold: after the extractor, before the selector."""

import argparse

from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skneuro import ComBat, ConfoundRegressor, Connectome, FisherSelector, evaluate, make_views
from skneuro.datasets import fetch_abide, make_cohort


def make_models(series, motion, n_edges):
    def model(covariates, *adjustments):
        # The covariates ride along as a view of their own, which the adjustment takes out.
        views = make_views(edges=(Connectome(), series), covariates=("passthrough", covariates))
        steps = [FisherSelector(k=n_edges), StandardScaler(), LogisticRegression(C=0.01)]
        return make_pipeline(views, *adjustments, *steps)

    return {
        "unadjusted": model([]),
        "ComBat": model(["site", "age", "sex"], ComBat("site", covariates=["age", "sex"])),
        "ConfoundRegressor": model(["site", "age", motion], ConfoundRegressor("covariates")),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="use a tiny simulated cohort")
    if parser.parse_args().quick:
        print("This cohort is simulated. Its scores say nothing about real data.")
        X, y = make_cohort(60, n_regions=10, random_state=0)
        models, cv = make_models("series", "mean_fd", n_edges=10), 3
    else:
        X, y = fetch_abide("rois_cc200")
        models, cv = make_models("rois_cc200", "func_mean_fd", n_edges=2000), 10
    result = evaluate(models, X, y, cv=cv, return_estimators=False)
    print(result)


if __name__ == "__main__":
    main()
