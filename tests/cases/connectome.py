from skneuro import Connectome
from skneuro.datasets import make_cohort


def connectome(folder):
    X, y = make_cohort(12, n_regions=6, random_state=0)
    return Connectome(kind="tangent"), X[["series"]], y


CASES = {"Connectome": connectome}
