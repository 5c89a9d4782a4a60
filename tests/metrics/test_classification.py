import numpy as np
import pytest
from imblearn.metrics import sensitivity_score, specificity_score
from sklearn.metrics import make_scorer
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB

from skneuro.metrics import sensitivity, specificity


@pytest.mark.parametrize(("n_classes", "average"), [(2, "binary"), (4, "macro")])
def test_agree_with_imbalanced_learn(n_classes, average):
    y, predicted = np.random.default_rng(0).integers(n_classes, size=(2, 80))
    for ours, reference in [(sensitivity, sensitivity_score), (specificity, specificity_score)]:
        assert ours(y, predicted) == pytest.approx(reference(y, predicted, average=average))


@pytest.mark.parametrize(
    "labels", [(0, 1), (1, 2), (-1, 1), (False, True), ("control", "patient"), ("HC", "ASD")]
)
def test_the_patient_is_the_positive_class(labels):
    control, patient = labels
    y, predicted = [control, control, patient, patient], [control, patient, patient, patient]
    assert (sensitivity(y, predicted), specificity(y, predicted)) == (1, 0.5)
    assert sensitivity(y, predicted, pos_label=control) == 0.5


def test_a_class_without_subjects_has_no_measure():
    assert sensitivity([1, 1], [1, 1]) == specificity([0, 0], [0, 0]) == 1
    assert np.isnan([specificity([1, 1], [1, 1]), sensitivity([0, 0], [0, 1])]).all()
    with pytest.raises(ValueError, match="Pass pos_label"):
        sensitivity(["AD"], ["AD"])
    with pytest.raises(ValueError, match="pos_label='MCI' is not a class"):
        sensitivity(["AD", "CN"], ["AD", "CN"], pos_label="MCI")


def test_serve_as_scorers():
    X, y = np.random.default_rng(0).random((40, 2)), np.arange(40) % 2
    scores = cross_val_score(GaussianNB(), X, y, scoring=make_scorer(sensitivity))
    np.testing.assert_allclose(scores, cross_val_score(GaussianNB(), X, y, scoring="recall"))
