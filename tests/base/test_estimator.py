import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

from skneuro import ComBat, Connectome, MultiKernelSVM

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(20, 4))).add_prefix("view__")
y = np.arange(20) % 2


def test_a_failed_refit_keeps_the_earlier_model_whole():
    svm = MultiKernelSVM().fit(X, y)
    expected = svm.decision_function(X)
    with pytest.raises(ValueError, match="Every weight is zero"):
        svm.fit(X * 10 + 5, y, sample_weight=y)  # fails once the scaling is learned
    np.testing.assert_array_equal(svm.decision_function(X), expected)

    series = list(RNG.normal(size=(3, 30, 4)))
    connectome = Connectome("tangent")
    expected = connectome.fit_transform(series)
    with pytest.raises(ValueError, match="Subject 1"):
        connectome.fit_transform([series[0].T, series[1]])
    np.testing.assert_array_equal(connectome.transform(series), expected)


def test_a_failed_first_fit_leaves_nothing_fitted():
    combat = ComBat()
    with pytest.raises(ValueError, match="which X lacks"):
        combat.fit(X)
    with pytest.raises(NotFittedError):
        combat.transform(X)
