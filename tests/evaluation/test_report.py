from html.parser import HTMLParser

import matplotlib.pyplot as plt
import numpy as np
import pytest
import sklearn
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, LeaveOneOut
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

from skneuro import Connectome, FisherSelector, MultiKernelSVM, evaluate, make_views
from skneuro.datasets import make_cohort
from tests.evaluation.cohorts import numbers

MARKUP = '<script>alert("é")</script> $\\oops{$'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_page_is_complete_self_contained_and_keeps_text_as_text(tmp_path):
    X, y = make_cohort(40, n_regions=6, n_volumes=60, effect_size=2, random_state=0)
    X["site"] += MARKUP
    regions = [f"{MARKUP}{number}" for number in range(6)]
    kinds = {
        kind: (Connectome(kind, region_names=regions), "series") for kind in ("pearson", "granger")
    }
    svm = MultiKernelSVM(selector=FisherSelector(k=6), probability=True, random_state=42)
    models = {
        MARKUP: make_pipeline(make_views(**kinds), svm),
        "search": GridSearchCV(make_pipeline(make_views(**kinds), SVC()), {"svc__C": [7]}, cv=2),
    }
    result = evaluate(models, X, y.map({0: "control", 1: MARKUP}), 2, n_permutations=1)
    coords = np.random.default_rng(0).uniform(-40, 40, (6, 3))
    n_figures = len(plt.get_fignums())
    page = Page(result.to_html(tmp_path / "a" / "b.html", title=MARKUP, note=MARKUP, coords=coords))

    assert not {"script", "link", "iframe"} & set(page.tags)
    assert all(link.startswith(("data:image/png", "#")) for link in page.links)
    assert page.tags.count("img") == 7
    assert len(plt.get_fignums()) == n_figures
    for expected in [
        f"Model: {MARKUP}",
        f"{result.scores.loc['search', 'auc']:.3f}",
        "No imaging: site, age, sex, mean_fd",
        "Identical scans on both sides",
        "shuffles of the labels",
        "corrected DeLong",
        "View weights",
        "Consensus connections",
        "svc__C7 (2)",
        "MultiKernelSVM 42",
        f"sklearn {sklearn.__version__}",
    ]:
        assert expected in page.text


@pytest.mark.parametrize("return_estimators", [True, False])
def test_three_classes_left_out_one_by_one(return_estimators, tmp_path):
    model = make_pipeline(FunctionTransformer(np.asarray), LogisticRegression())
    result = evaluate(model, *numbers(12, 3), LeaveOneOut(), return_estimators=return_estimators)
    text = Page(result.to_html(tmp_path / "report.html")).text
    assert "ROC curves, pooled" in text
    assert ("FunctionTransformer does not name its output" in text) == return_estimators
