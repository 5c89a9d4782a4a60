"""Tune a population network, save it, and ask whom a new subject listens to.

The cohort is ABIDE I, which is downloaded, or a simulated one with --quick.
"""

import argparse

import joblib
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, train_test_split

from skneuro.datasets import fetch_abide, make_cohort
from skneuro.pipelines import make_multibranch_gcn

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--quick", action="store_true", help="a small simulated cohort")
parser.add_argument("--output", default="multibranch_gcn.joblib", help="where to save the model")
args = parser.parse_args()

if args.quick:
    series, (X, y) = "series", make_cohort(80, random_state=0)
else:
    series, (X, y) = "rois_cc200", fetch_abide("rois_cc200")
X_train, X_new, y_train, y_new = train_test_split(X, y, stratify=y, random_state=0)

model = make_multibranch_gcn(series, phenotypes=["age", "sex"])
if args.quick:
    model.set_params(gcn__max_epochs=10)
search = GridSearchCV(model, {"gcn__neighbor_pace": [0.1, 1]}, scoring="roc_auc", cv=2)
joblib.dump(search.fit(X_train, y_train).best_estimator_, args.output)

model = joblib.load(args.output)
probabilities = model.predict_proba(X_new)[:, 1]
print("Simulated cohort." if args.quick else "ABIDE I.", "Chosen:", search.best_params_)
print(f"AUC on {len(X_new)} new subjects: {roc_auc_score(y_new, probabilities):.2f}")

attention = model["gcn"].attention_weights(model["views"].transform(X_new[:1]))
strongest = pd.Series(attention.toarray()[0], X_train.index).nlargest(5)
print(f"Subject {X_new.index[0]} (probability {probabilities[0]:.2f}) attends most to:")
print(X_train.loc[strongest.index, ["site", "age"]].assign(attention=strongest))
