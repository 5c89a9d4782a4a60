"""Compare the radiomics GCN with the paper's three alternatives, on a simulated cohort.

Each alternative reads the merged radiomic and CNN features, fitted within the fold.
All share one cache, so each fold trains one CNN.
"""

import argparse

from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from radiomics_gcn import RUN, add_cohort_arguments, build, simulate
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import BernoulliRBM
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from skneuro import (
    AutoencoderClassifier,
    PhenotypeGraph,
    PopulationGCNClassifier,
    evaluate,
    make_views,
)

parser = argparse.ArgumentParser(description=__doc__)
add_cohort_arguments(parser)
args = parser.parse_args()
X, y, truth = simulate(args)

system = build(truth, args)
steps = system.get_params()
merged = {
    "cnn": (steps["views__nodes"], RUN),
    "radiomics": (steps["views__edges__radiomics"], ["t1", "labels"]),
}
epochs = {"max_epochs": 2} if args.quick else {}

diagnet = make_pipeline(
    make_views(**merged),
    SimpleImputer(),
    StandardScaler(),  # SMOTE finds neighbours by distance
    SMOTE(k_neighbors=2 if args.quick else 5, random_state=0),
    # Synthetic subjects are blends of real ones, so they must not validate.
    AutoencoderClassifier(early_stopping=False, random_state=0, **epochs),
)
belief_network = make_pipeline(
    make_views(**merged),
    SimpleImputer(),
    MinMaxScaler(clip=True),
    *(
        BernoulliRBM(units, learning_rate=0.01, n_iter=1 if args.quick else 10, random_state=0)
        for units in (256, 128, 64)
    ),
    StandardScaler(),
    LogisticRegression(max_iter=1000),
)
phenotype_gcn = make_pipeline(
    make_views(**merged, person=("passthrough", ["site", "sex"])),
    PopulationGCNClassifier(PhenotypeGraph(), "person", weight_decay=0.3, random_state=0, **epochs),
)

models = {
    "radiomics GCN": system,
    "SMOTE + autoencoder": diagnet,
    "deep belief network": belief_network,
    "phenotype graph": phenotype_gcn,
}
print("This cohort is simulated. Its scores say nothing about real data.\n")
print(evaluate(models, X, y, cv=2 if args.quick else 5, return_estimators=False))
