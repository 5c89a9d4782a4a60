import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from skneuro._base.fingerprint import fingerprint
from skneuro.datasets import make_slice_cohort


def test_people_keep_their_diagnosis_and_a_seed_repeats():
    X, y = make_slice_cohort(25, n_slices=2, size=16, random_state=0)
    assert (y.groupby(X["person"]).agg(["size", "nunique"]) == [2, 1]).all(axis=None)
    assert set(y) == {"AD", "MCI", "CN", "EMCI"}
    assert fingerprint(X) == fingerprint(
        make_slice_cohort(25, n_slices=2, size=16, random_state=0)[0]
    )


def test_coarse_pet_is_the_fine_one_degraded_in_the_same_place():
    X, _ = make_slice_cohort(4, size=32, scale=2, random_state=0)
    coarse, fine = X.loc[0, ["pet", "pet_fine"]]
    means = fine.get_fdata().reshape(16, 2, 16, 2).mean(axis=(1, 3))
    np.testing.assert_allclose(coarse.get_fdata(), means, atol=0.1)
    np.testing.assert_allclose(coarse.affine @ [0, 0, 0, 1], fine.affine @ [0.5, 0.5, 0, 1])


@pytest.mark.parametrize(("effect_size", "low", "high"), [(0, 0.35, 0.65), (2, 0.9, 1)])
def test_only_the_effect_links_ventricles_to_diagnosis(effect_size, low, high):
    X, y = make_slice_cohort(200, n_slices=1, size=32, effect_size=effect_size, random_state=0)
    centre = [image.get_fdata()[10:22, 8:24].mean() for image in X["mri"]]
    chosen = y.isin(["AD", "CN"])
    assert low < roc_auc_score(y[chosen] == "CN", np.array(centre)[chosen]) <= high


def test_bad_sizes_are_refused():
    with pytest.raises(ValueError, match="multiple of scale"):
        make_slice_cohort(size=30)
    with pytest.raises(ValueError, match="limit"):
        make_slice_cohort(100_000, size=2048)
