import warnings

import matplotlib.pyplot as plt
import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from skneuro import PhenotypeGraph, StackedAutoencoder, evaluate, plotting
from skneuro.plotting._brain import region_centres
from tests.evaluation.cohorts import numbers
from tests.inspection.test_hubs import connections


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def run(n_classes=2):
    models = {"_svm": SVC(), "bayes": GaussianNB()}
    return evaluate(models, *numbers(90, n_classes), 3, site=np.arange(90) // 30)


def legend(display):
    return [text.get_text().strip() for text in display.ax_.get_legend().get_texts()]


def atlas():
    labels = np.zeros((12, 6, 6))
    labels[:2], labels[4:6], labels[10:] = 30, 10, 20
    return nib.Nifti1Image(labels, np.diag([-4.0, 4, 4, 1]))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_area_under_each_drawn_curve_is_the_reported_auc(n_classes):
    result = run(n_classes)
    display = plotting.RocCurvesDisplay.from_evaluation(result)
    areas = [np.trapezoid(line.get_ydata(), line.get_xdata()) for line in display.ax_.lines[:2]]
    np.testing.assert_allclose(areas, result.scores["auc"], atol=1e-3)
    assert legend(display) == [
        f"{name} (AUC {auc:.2f})" for name, auc in result.scores["auc"].items()
    ]


def test_score_displays_draw_the_tables():
    result = run()
    ax = plt.subplots()[1]
    confusion = plotting.ConfusionDisplay.from_evaluation(result, "bayes", ax=ax)
    assert confusion.figure_ is ax.figure
    assert ax.images[0].get_array()[1, 1] / 45 == pytest.approx(
        result.scores["sensitivity"]["bayes"]
    )

    forest = plotting.SiteScoresDisplay.from_evaluation(result, "accuracy")
    ends = np.array(forest.ax_.collections[1].get_segments())[..., 0]
    np.testing.assert_allclose(
        ends, result.site_scores.loc["bayes"][["accuracy_low", "accuracy_high"]]
    )

    calibration = plotting.CalibrationCurvesDisplay.from_evaluation(result)
    line = calibration.ax_.lines[0]
    np.testing.assert_allclose(line.get_ydata(), result.calibration_curves["observed"])
    assert (
        line.get_color()
        == plotting.RocCurvesDisplay.from_evaluation(result).ax_.lines[1].get_color()
    )


def test_missing_parts_are_named():
    result = evaluate(SVC(), *numbers(), 2)
    for display, message in [
        (plotting.SiteScoresDisplay, "Pass site"),
        (plotting.CalibrationCurvesDisplay, "probability=True"),
        (plotting.TrainingCurvesDisplay, "history_"),
    ]:
        with pytest.raises(ValueError, match=message):
            display.from_evaluation(result)


def test_connections_as_a_matrix_and_on_a_glass_brain():
    table = connections(6)
    matrix = plotting.ConnectomeMatrixDisplay.from_connections(table)
    assert matrix.image_.get_array().sum() == 7
    assert matrix.ax_.get_ylabel() == "Source"

    coords = np.random.default_rng(0).uniform(-40, 40, (6, 3))
    brain = plotting.GlassBrainDisplay.from_connections(table, coords, view="p")
    assert legend(brain) == ["Hubs: 1"]
    assert len(brain.brain_.axes["z"].ax.lines) == 3
    with warnings.catch_warnings(action="error", category=UserWarning):
        plotting.GlassBrainDisplay.from_connections(table, coords)  # one edge is directed
    with pytest.raises(ValueError, match="there are 6 regions"):
        plotting.GlassBrainDisplay.from_connections(table, atlas())


def test_region_centres_are_in_world_space_by_ascending_label():
    np.testing.assert_allclose(
        region_centres(atlas()), [[-18, 10, 10], [-42, 10, 10], [-2, 10, 10]]
    )


@pytest.mark.parametrize(
    ("values", "regions"),
    [([1, 0, -3], None), (pd.Series({"30": -3, "10": 1}), None), ({"A": 1, "C": -3}, list("ABC"))],
)
def test_values_fill_their_regions(values, regions):
    options = {"regions": regions, "bg_img": atlas()}
    filled = plotting.RegionValuesDisplay.from_values(values, atlas(), **options).image.get_fdata()
    np.testing.assert_array_equal(filled[:, 0, 0], [-3, -3, 0, 0, 1, 1, 0, 0, 0, 0, 0, 0])
    with pytest.raises(ValueError, match="no regions 'Z'"):
        plotting.RegionValuesDisplay.from_values({"Z": 1}, atlas(), **options)


def test_a_population_graph_keeps_neighbours_together():
    X = pd.DataFrame({"site": ["A", "B", "C"] * 15 + ["D"]})
    display = plotting.PopulationGraphDisplay.from_estimator(PhenotypeGraph(), X, X["site"])
    distances = pdist(display.positions)
    assert distances.min() >= 1
    same_site = pdist(pd.factorize(X["site"])[0][:, None]) == 0
    assert distances[same_site].mean() < distances[~same_site].mean() / 3
    assert len(display.ax_.collections[0].get_segments()) == same_site.sum()
    assert legend(display) == list("ABCD")


def test_training_curves_have_a_line_for_each_fold(tmp_path):
    model = make_pipeline(StackedAutoencoder(2, max_epochs=3, random_state=0), SVC())
    result = evaluate(model, *numbers(), 2)
    histories = [fold[0].history_ for fold in result.estimators["SVC"]]
    lines = plotting.TrainingCurvesDisplay.from_evaluation(result).ax_.lines
    assert len(lines) == 2 * len(histories[0])
    first = next(iter(histories[0].values()))
    np.testing.assert_allclose(lines[0].get_ydata()[: len(first)], first)
    assert "Training of StackedAutoencoder" in result.to_html(tmp_path / "a.html").read_text()
