from skneuro import CrossModalSRGAN
from skneuro.datasets import make_slice_cohort


def srgan(folder):
    X, y = make_slice_cohort(4, n_slices=1, size=32, random_state=0)
    estimator = CrossModalSRGAN(n_filters=4, n_blocks=1, batch_size=4, max_epochs=2, random_state=0)
    return estimator, X[["pet", "mri"]].rename(index="sub-{:02d}".format), y


CASES = {"CrossModalSRGAN": srgan}
PARAMS = {"CrossModalGNNClassifier": {"max_epochs": 3, "learning_rate": 0.01, "n_layers": 1}}
