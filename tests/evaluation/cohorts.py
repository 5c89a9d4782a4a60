"""Small cohorts and models that the tests of evaluate share."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from skneuro import Connectome, make_views


def numbers(n=60, n_classes=2, effect=0.7, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n) % n_classes)
    X = pd.DataFrame(rng.normal(effect * y[:, None], size=(n, 4)), columns=list("abcd"))
    return X.set_axis([f"sub-{i:02d}" for i in range(n)]), y


def connectome_model():
    return make_pipeline(make_views(pearson=(Connectome(), "series")), LogisticRegression())
