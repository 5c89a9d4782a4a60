"""Oversample a rare diagnosis with SMOTE in front of ASD-DiagNet, on a simulated cohort.

imbalanced-learn's Pipeline resamples the training subjects only. Early stopping is off
behind SMOTE: a synthetic subject is a blend of real ones, so it must not validate.
"""

import argparse

from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline

from skneuro import AutoencoderClassifier, Connectome, evaluate, make_views
from skneuro.datasets import make_cohort

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--quick", action="store_true", help="a small cohort and few epochs")
args = parser.parse_args()

X, y = make_cohort(80 if args.quick else 400, weights=[0.8, 0.2], random_state=0)


def diagnet(*samplers, **params):
    epochs = 5 if args.quick else 50
    classifier = AutoencoderClassifier(max_epochs=epochs, random_state=0, **params)
    return make_pipeline(make_views(edges=(Connectome(), "series")), *samplers, classifier)


models = {
    "no correction": diagnet(),
    "SMOTE": diagnet(SMOTE(random_state=0), early_stopping=False),
    "class weights": diagnet(class_weight="balanced"),
}
print("Simulated cohort, one patient in five:")
print(evaluate(models, X, y, cv=2 if args.quick else 5))
