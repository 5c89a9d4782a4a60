import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV

from skneuro.datasets import make_cohort
from skneuro.pipelines import make_multibranch_gcn


@pytest.fixture(scope="module")
def cohort():
    X, y = make_cohort(140, n_regions=10, effect_size=1.5, random_state=0)
    rng = np.random.default_rng(0)
    X = X.assign(
        volume=rng.normal(4000, 300, 140),
        thickness=rng.normal(2.5, 0.1, 140),
        rating=rng.choice(["OK", "maybe"], 140),
    )
    X.loc[X.index[::9], ["volume", "age", "rating"]] = np.nan
    return X, y


COLUMNS = "series", ["volume", "thickness"], ["age", "rating"]


def test_finds_the_planted_effect_despite_missing_values(cohort):
    X, y = cohort
    model = make_multibranch_gcn(*COLUMNS).fit(X[:90], y[:90])
    assert model["gcn"].feature_views_ == ["connectome", "morphometry", "phenotypes"]
    assert roc_auc_score(y[90:], model.predict_proba(X[90:])[:, 1]) > 0.85


def test_the_papers_settings_train_for_200_epochs(cohort):
    history = make_multibranch_gcn(*COLUMNS, paper=True).fit(*cohort)["gcn"].history_
    assert list(history) == ["train_loss"]
    losses = history["train_loss"].reshape(10, 20).mean(axis=1)
    assert losses[-1] < 0.8 * losses[0]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("dtype", [object, "string"])
def test_a_new_subject_may_lack_a_scan_and_a_text_phenotype(cohort, dtype):
    X, y = cohort
    model = make_multibranch_gcn(*COLUMNS, on_missing="nan").set_params(gcn__max_epochs=2)
    model.fit(X.astype({"rating": dtype}), y)
    assert np.isfinite(model.predict_proba(X[:1].assign(rating=np.nan, series=None))).all()


def test_a_search_reaches_every_stage(cohort):
    X, y = cohort
    grid = {
        "views__connectome_again__shrinkage": [0.3],
        "gcn__graph__tolerance": [0],
        "gcn__attention": [False],
        "gcn__max_epochs": [2],
    }
    search = GridSearchCV(make_multibranch_gcn(["series", "again"]), grid, cv=2)
    search.fit(X.assign(again=X["series"]), y)
    assert len(search.best_estimator_["gcn"].history_["train_loss"]) == 2
