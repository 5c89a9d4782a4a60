from skneuro import BrainSummaries, RegionSeries
from skneuro.datasets import make_cohort


def cohort(folder):
    X, y, truth = make_cohort(
        3,
        n_volumes=40,
        images="bold",
        voxel_size=18,
        data_dir=folder,
        return_truth=True,
        random_state=0,
    )
    return X[["bold", "t_r", "mask"]], y, truth


def brain_summaries(folder):
    X, y, truth = cohort(folder)
    return BrainSummaries(network_maps=truth.network_maps), X, y


def region_series(folder):
    X, y, truth = cohort(folder)
    return RegionSeries(truth.labels_img), X, y


CASES = {"BrainSummaries": brain_summaries, "RegionSeries": region_series}
