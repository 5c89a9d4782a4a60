from skneuro import BrainSummaryCNN
from skneuro.datasets import make_cohort


def cnn(folder):
    X, y = make_cohort(12, images="t1", voxel_size=20, data_dir=folder, random_state=0)
    estimator = BrainSummaryCNN(4, n_blocks=2, dense_units=16, max_epochs=2, random_state=0)
    return estimator, X[["t1"]], y


CASES = {"BrainSummaryCNN": cnn}
