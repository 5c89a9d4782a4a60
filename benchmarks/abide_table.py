"""Score every system that can run on ABIDE's series, and write the table in docs/abide.md.

Run as ``python -m benchmarks.abide_table``. It takes about an hour of one core, and resumes.
"""

import argparse
import functools

import numpy as np
from nilearn.connectome import ConnectivityMeasure
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks import abide_gcn
from benchmarks.abide_folds import MEMORY, repeated_folds, score_folds, site_folds
from benchmarks.harness import write_section
from skneuro import (
    AutoencoderClassifier,
    Connectome,
    CrossModalGNNClassifier,
    FisherSelector,
    ManifoldFusion,
    make_views,
)
from skneuro.connectome import read_series
from skneuro.datasets import fetch_abide
from skneuro.metrics import corrected_ttest
from skneuro.pipelines import make_classifier, make_connectome_mkl

ATLASES = ["rois_cc200", "rois_ho"]
BASELINE = "nilearn's tangent + logistic regression"
MKL_PAPER = "`make_connectome_mkl`, AAL, SimpleMKL weights"
POPULATION = "`PopulationGCNClassifier`, site graph"
GCN_PAPER = "`make_multibranch_gcn(paper=True)`, with FreeSurfer and six phenotypes"
FUSION = "`ManifoldFusion`, 256 edges of CC200 + HO"
SHUFFLED = "`make_classifier`, age, sex"
CLAIMS = {
    MKL_PAPER: "Over 81.1 %, on ADNI",
    FUSION: "97.9 %, on ADNI slices, with the SRGAN and a GCN",
    POPULATION: "81.2 %, with radiomics and a CNN",
    GCN_PAPER: "74.8 %, AUC 0.82",
}
HEADER = (
    "| Model | Accuracy, % | AUC | AUC less nilearn's tangent | AUC, unseen site "
    "| Ten folds, s | Its paper's claim |\n|---|--:|--:|--:|--:|--:|---|"
)


@functools.cache
def nilearn_correlation(path):
    measure = ConnectivityMeasure(kind="correlation", vectorize=True, discard_diagonal=True)
    return measure.fit_transform([read_series(path)[0]])[0]


class NilearnCorrelation(TransformerMixin, BaseEstimator):
    """nilearn's correlations, computed once a subject since nothing is learned."""

    def fit(self, X, y=None):
        self.n_edges_ = len(nilearn_correlation(X.iat[0, 0]))
        return self

    def transform(self, X):
        return np.array([nilearn_correlation(path) for path in X.iloc[:, 0]])

    def get_feature_names_out(self, input_features=None):
        return np.arange(self.n_edges_).astype(str).astype(object)


def logistic(transformer):
    return make_pipeline(make_views(edges=(transformer, "rois_cc200")), LogisticRegression())


def shortlisted(step):
    """Classify from the 256 Pearson edges, of both atlases, that a step keeps."""
    views = make_views(**{atlas: (Connectome(), atlas) for atlas in ATLASES})
    return make_pipeline(views, step, StandardScaler(), LogisticRegression(C=0.01))


def on_two_kinds(classifier):
    views = make_views(**{kind: (Connectome(kind), ATLASES[0]) for kind in ("pearson", "tangent")})
    return make_pipeline(views, classifier)


def load():
    X, y, _ = abide_gcn.load()
    aal, _ = fetch_abide("rois_aal", pipeline="dparsf", global_signal_regression=True)
    return X.join([fetch_abide("rois_ho")[0][["rois_ho"]], aal[["rois_aal"]]]), y


def sections():
    """Return each section's rows."""
    gcn = abide_gcn.models()
    nilearn_form = Connectome("tangent", shrinkage="ledoit_wolf", reference="geometric")
    mkl = functools.partial(make_connectome_mkl, "rois_aal", memory=MEMORY)
    return {
        "No imaging": {
            "Majority class": make_pipeline(
                make_views(age=("passthrough", "age")), DummyClassifier()
            ),
            "Age, sex, IQ, motion and quality": make_classifier(
                None, None, abide_gcn.PHENOTYPES, age=None
            ),
        },
        "Imaging only": {
            "nilearn's correlation + logistic regression": logistic(NilearnCorrelation()),
            BASELINE: logistic(nilearn_form),
            "`Connectome('tangent')` + logistic regression": gcn[abide_gcn.BASELINE],
            "`make_connectome_mkl`, AAL": mkl(),
            MKL_PAPER: mkl(weights="simplemkl", scoring="accuracy"),
            "`AutoencoderClassifier`, tangent": make_pipeline(
                make_views(edges=(Connectome("tangent"), ATLASES[0])),
                AutoencoderClassifier(random_state=0),
            ),
            "`FisherSelector`, 256 edges of CC200 + HO": shortlisted(FisherSelector(k=256)),
            FUSION: shortlisted(ManifoldFusion()),
            "Logistic regression, Pearson + tangent": on_two_kinds(
                LogisticRegression(max_iter=1000)
            ),
            "`CrossModalGNNClassifier`, Pearson + tangent": on_two_kinds(
                CrossModalGNNClassifier(random_state=0)
            ),
            "`make_classifier`": make_classifier(ATLASES[:1]),
            "`make_classifier`, CC200 + HO": make_classifier(ATLASES),
        },
        "Imaging and phenotypes": {
            POPULATION: gcn["Population GCN"],
            "`make_multibranch_gcn`, site graph": gcn["Multi-branch GCN"],
            GCN_PAPER: gcn[abide_gcn.PAPER],
            SHUFFLED: make_classifier(ATLASES[:1], None, ["age", "sex"]),
            "`make_classifier`, CC200 + HO, age, sex": make_classifier(
                ATLASES, None, ["age", "sex"]
            ),
        },
    }


def measure(models, X, y):
    """Return each model's scores by fold of the protocol, and its AUC on unseen sites."""
    by_site = score_folds(models, X, y, site_folds(X))
    return score_folds(models, X, y, repeated_folds(y)), by_site.groupby("model")["auc"].mean()


def table_row(name, scores, site_auc, baseline):
    folds = scores[scores["model"] == name]
    gain = ""
    if baseline is not None and name != BASELINE:
        test = corrected_ttest(folds["auc"].to_numpy(), baseline, n_train=9, n_test=1)
        gain = f"{folds['auc'].mean() - baseline.mean():+.3f} (p = {test.pvalue:.2g})"
    cells = [
        name,
        f"{100 * folds['accuracy'].mean():.1f}",
        f"{folds['auc'].mean():.3f}",
        gain,
        f"{site_auc[name]:.3f}",
        f"{10 * folds['seconds'].median():.0f}",
        CLAIMS.get(name, ""),
    ]
    return f"| {' | '.join(cells)} |"


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    X, y = load()
    by_section = sections()
    models = {name: model for rows in by_section.values() for name, model in rows.items()}
    scores, site_auc = measure(models, X, y)
    baseline = scores.loc[scores["model"] == BASELINE, "auc"].to_numpy()

    lines = [HEADER]
    for title, rows in by_section.items():
        lines.append(f"| **{title}** {'| ' * 6}|")
        lines += [table_row(name, scores, site_auc, baseline) for name in rows]
    name = f"{SHUFFLED}, labels shuffled"
    lines.append(f"| **Control** {'| ' * 6}|")
    lines.append(table_row(name, *measure({name: models[SHUFFLED]}, X, shuffled(y)), None))
    print(*lines, sep="\n")
    write_section("abide.md", "abide", "\n".join(lines))


def shuffled(y):
    return y.sample(frac=1, random_state=0).set_axis(y.index)


if __name__ == "__main__":
    main()
