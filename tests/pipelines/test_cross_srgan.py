import numpy as np
import pytest

from skneuro.datasets import make_slice_cohort
from skneuro.pipelines import make_cross_srgan

pytestmark = pytest.mark.filterwarnings("ignore:.*are absent, or too small")


@pytest.fixture(scope="module")
def cohort():
    return make_slice_cohort(40, n_slices=1, size=32, effect_size=5, random_state=0)


def quick(*args, **options):
    model = make_cross_srgan(*args, grid=2, **options).set_params(gcn__max_epochs=30)
    if options.get("sharpen", True):
        model.set_params(sharpen__srgan__max_epochs=1, sharpen__srgan__n_filters=4)
    return model


def test_new_people_are_classified_without_their_fine_scans(cohort):
    X, y = cohort
    model = quick("pet", "mri", target="pet_fine").fit(X, y)
    new, truth = make_slice_cohort(40, n_slices=1, size=32, effect_size=5, random_state=1)
    new["pet_fine"] = None
    assert list(model.classes_) == ["AD", "CN", "EMCI", "MCI"]
    assert model.score(new, truth) > 0.75
    assert model["sharpen"].transform(new[:1])["pet"].iloc[0].shape == (32, 32)


@pytest.mark.parametrize(
    ("options", "n_views"), [({"sharpen": False}, 2), ({"fuse": False, "guides": ["mri"]}, 4)]
)
def test_ablations(cohort, options, n_views):
    X, y = (part[:12] for part in cohort)
    model = quick("pet", **options).fit(X, y)
    assert len(model["views"].transformers) == n_views
    assert model["sharpen" if "sharpen" in options else "fuse"] == "passthrough"
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)


def test_own_labels_reach_the_features(cohort):
    X, y = (part[:12].copy() for part in cohort)
    halves = np.repeat([1, 2], 16)[:, None] * np.ones(32, np.uint8)
    X["regions"] = [type(mri)(halves.astype(np.uint8), mri.affine) for mri in X["mri"]]
    names = quick("pet", "mri", labels="regions").fit(X, y)["views"].get_feature_names_out()
    assert {name.split("__")[1][0] for name in names} == {"1", "2"}


@pytest.mark.filterwarnings("ignore:.*the scan is missing")
def test_a_subject_without_a_scan_is_imputed():
    X, y = make_slice_cohort(12, n_slices=1, size=32, random_state=0)
    X.loc[3, "pet"] = None
    model = make_cross_srgan("pet", "mri", target="pet_fine", grid=2, on_missing="nan")
    model.set_params(sharpen__srgan__max_epochs=1, gcn__max_epochs=2).fit(X, y)
    assert np.isfinite(model.predict_proba(X)).all()
