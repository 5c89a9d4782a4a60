import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nilearn.image import resample_to_img
from numpy.testing import assert_array_equal
from scipy import stats

from skneuro.datasets import make_cohort


def edge_statistics(X, in_group):
    """The t statistic of each pair of regions, as an upper triangle."""
    upper = np.triu_indices(X["series"].iloc[0].shape[1], 1)
    edges = np.array([np.corrcoef(series.T)[upper] for series in X["series"]])
    t = stats.ttest_ind(edges[in_group], edges[~in_group]).statistic
    return np.column_stack(upper), t


def test_table():
    X, y = make_cohort(30, n_regions=7, n_sites=4, random_state=0)
    assert list(X.columns) == ["series", "site", "age", "sex", "mean_fd"]
    assert X.index.is_unique
    assert X.index.equals(y.index)
    assert y.value_counts().to_dict() == {0: 15, 1: 15}
    assert X["site"].nunique() == 4
    assert {series.shape[1] for series in X["series"]} == {7}
    assert X["series"].map(len).nunique() > 4


def test_only_the_planted_edges_differ():
    X, y, truth = make_cohort(400, return_truth=True, random_state=0)
    pairs, t = edge_statistics(X, y == 1)
    assert_array_equal(pairs[np.abs(t) > 4], truth.edges)


def test_effect_size_is_about_cohens_d():
    X, y = make_cohort(400, effect_size=2, random_state=1)
    d = np.sort(np.abs(edge_statistics(X, y == 1)[1]))[-10:] * np.sqrt(4 / 400)
    assert 1.4 < d.mean() < 2.1


def test_nothing_differs_without_an_effect():
    X, y = make_cohort(400, effect_size=0, random_state=0)
    assert np.abs(edge_statistics(X, y == 1)[1]).max() < 4
    for column in (X["age"], X["mean_fd"], X["sex"] == "F", X["series"].map(len)):
        assert abs(np.corrcoef(column, y)[0, 1]) < 0.15
    assert np.abs(edge_statistics(X, X["site"] == "site-1")[1]).max() > 6


def test_each_class_has_edges_of_its_own():
    X, y, truth = make_cohort(
        300,
        n_classes=3,
        weights=[2, 1, 1],
        effect_size=2,
        return_truth=True,
        random_state=0,
    )
    assert y.value_counts().to_dict() == {0: 150, 1: 75, 2: 75}
    for label in (1, 2):
        pair = y.isin([0, label])
        pairs, t = edge_statistics(X[pair], y[pair] == label)
        assert_array_equal(pairs[np.abs(t) > 4], truth.edges[label - 1 :: 2])


@pytest.mark.parametrize("seed", [int, np.random.RandomState])
def test_seed_repeats_and_leaves_the_global_state(seed):
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    first, second, other = (make_cohort(5, random_state=seed(s))[0] for s in (0, 0, 1))
    pd.testing.assert_frame_equal(first, second)
    assert not first["age"].equals(other["age"])
    assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"n_subjects": 0}, "n_subjects"),
        ({"effect_size": -1}, "effect_size"),
        ({"weights": [1, 2, 3]}, "2 positive numbers"),
        ({"weights": [1, 0]}, "2 positive numbers"),
        ({"n_classes": 4, "n_regions": 4}, "at least 6"),
        ({"images": "pet"}, "'t1' and 'bold'"),
        ({"images": "bold", "voxel_size": 2}, "pass data_dir"),
    ],
)
def test_bad_parameters(params, message):
    with pytest.raises(ValueError, match=message):
        make_cohort(**params)


def test_files_equal_the_images_in_memory(tmp_path):
    params = {"voxel_size": 12, "n_volumes": 30, "random_state": 0}
    X, _, truth = make_cohort(
        3, images=["t1", "bold"], data_dir=tmp_path / "new", return_truth=True, **params
    )
    for kind in ("t1", "bold"):
        alone, _ = make_cohort(3, images=kind, **params)
        for path, image in zip(X[kind], alone[kind], strict=True):
            assert_array_equal(nib.load(path).dataobj, image.dataobj)
    assert [nib.load(path).header.get_zooms()[3] for path in X["bold"]] == [*X["t_r"]]
    assert nib.load(truth.network_maps).shape == (*nib.load(truth.mask_img).shape, 10)
    assert_array_equal(np.unique(nib.load(X["labels"].iloc[0]).dataobj), range(21))


def test_3_mm_is_the_grid_of_abide():
    *_, truth = make_cohort(1, n_volumes=20, images="bold", voxel_size=3, return_truth=True)
    assert truth.mask_img.shape == (61, 73, 61)
    assert_array_equal(truth.mask_img.affine[:3, 3], [90, -126, -72])
    mask = truth.mask_img.get_fdata()
    assert_array_equal(mask, mask[::-1])


def test_image_effects_lie_in_their_regions_and_vary_independently():
    X, y, truth = make_cohort(
        80,
        n_volumes=60,
        images=["t1", "bold"],
        voxel_size=14,
        effect_size=2,
        return_truth=True,
        random_state=0,
    )
    fine = np.asarray(truth.labels_img.dataobj)
    coarse = resample_to_img(truth.labels_img, truth.mask_img, "nearest").get_fdata()
    coarse *= truth.mask_img.get_fdata()

    def relative_means(maps, labels):
        means = np.array([[m[labels == k].mean() for k in range(1, 21)] for m in maps])
        return means / np.median(means, axis=1, keepdims=True)

    darkness = -relative_means([t1.dataobj for t1 in X["t1"]], fine)
    amplitude = relative_means([run.dataobj.std(axis=3) for run in X["bold"]], coarse)
    strengths = []
    for values, planted in [
        (darkness, truth.structural_labels),
        (amplitude, truth.functional_labels),
    ]:
        t = stats.ttest_ind(values[y == 1], values[y == 0]).statistic
        assert_array_equal(np.flatnonzero(t > 4) + 1, planted)
        strength = pd.Series(values[:, planted - 1].mean(axis=1), y.index)
        strengths.append(strength - strength.groupby(y).transform("mean"))
    assert abs(np.corrcoef(strengths)[0, 1]) < 0.3
