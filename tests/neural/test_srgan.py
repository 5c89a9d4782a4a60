import copy

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nibabel.affines import apply_affine
from PIL import Image
from scipy import ndimage
from skimage.measure import block_reduce
from sklearn.base import clone

from skneuro import CrossModalSRGAN
from skneuro.datasets import make_slice_cohort
from skneuro.metrics import psnr, ssim
from skneuro.neural import _srgan

OBLIQUE = np.array([[-3, 0.5, 0, 40], [0.5, 3, 1, -30], [0, -1, 5, 7], [0, 0, 0, 1]])


def tiny(**params):
    settings = {"n_filters": 8, "n_blocks": 2, "batch_size": 4, "max_epochs": 2, "random_state": 0}
    return CrossModalSRGAN(**settings | params)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).uniform(100, 900, shape).astype(np.float32)


def sharpened(model, *cells):
    return model.transform([cells]).iat[0, 0]


def voxels(model, *cells):
    return sharpened(model, *cells).get_fdata()


def cubic(low, scale=4):
    return ndimage.zoom(low, (scale, scale, 1)[: low.ndim], grid_mode=True, mode="nearest")


@pytest.fixture(scope="module")
def cohort():
    return make_slice_cohort(8, n_slices=1, random_state=0)[0]


@pytest.fixture(scope="module")
def guided(cohort):
    return tiny(learning_rate=0.02).fit(cohort[["pet_fine", "mri"]])


@pytest.mark.parametrize("scale", [2, 4])
@pytest.mark.parametrize("shape", [(1, 1), (5, 7), (9, 6, 1), (13, 4, 3)])
def test_any_size_degrades_back_to_the_input(scale, shape):
    model = tiny(scale=scale).fit([noise(18, 11, 2)])
    low = noise(*shape)
    sharp = voxels(model, low)
    assert sharp.shape == (shape[0] * scale, shape[1] * scale, *shape[2:])
    np.testing.assert_allclose(
        block_reduce(sharp, (scale, scale, 1)[: low.ndim], np.mean), low, 1e-5
    )


def test_a_block_is_centred_on_its_voxel(guided):
    low = nib.Nifti1Image(noise(6, 5, 3), OBLIQUE)
    sharp = sharpened(guided, low, low)
    corners = np.array([[0, 0, 0], [5, 4, 2], [5, 0, 1], [0, 4, 0]])
    centres = corners * [4, 4, 1] + [1.5, 1.5, 0]
    np.testing.assert_allclose(apply_affine(sharp.affine, centres), apply_affine(OBLIQUE, corners))
    back = guided.degrade([sharp]).iat[0, 0]
    np.testing.assert_allclose(back.affine, OBLIQUE, atol=1e-6)
    np.testing.assert_allclose(back.get_fdata(), low.get_fdata(), rtol=1e-5)


@pytest.mark.parametrize("tile_size", [1, 10, 24])
def test_tiles_leave_no_seams(guided, tile_size):
    low, guide = noise(53, 30), noise(212, 120, seed=1)
    tiled = copy.copy(guided).set_params(tile_size=tile_size)
    np.testing.assert_allclose(voxels(tiled, low, guide), voxels(guided, low, guide), atol=2e-3)


@pytest.mark.parametrize(("gain", "offset"), [(1e-4, 0), (60, 0), (1, -1000)])
def test_units_pass_through_and_a_guides_do_not_matter(guided, gain, offset):
    low, guide = noise(9, 9), noise(36, 36, seed=1)
    changed = voxels(guided, gain * low + offset, guide / gain + offset)
    np.testing.assert_allclose((changed - offset) / gain, voxels(guided, low, guide), atol=0.05)


def test_background_and_nan_stay_as_they_are(guided):
    low = noise(8, 8, 2)
    low[:2], low[5, 5, 0], low[..., 1] = 0, np.nan, 0
    guide = noise(32, 32, 2)
    guide[3, 3] = np.nan
    sharp = voxels(guided, low, guide)
    assert not sharp[:8].any() and not sharp[..., 1].any()
    np.testing.assert_array_equal(np.isnan(sharp), np.isnan(low).repeat(4, 0).repeat(4, 1))


def test_guides_are_aligned_in_world_coordinates(guided):
    guide = nib.Nifti1Image(noise(40, 36, 5), OBLIQUE)
    low = guided.degrade([guide.slicer[4:36, 8:32, 1:4]]).iat[0, 0]
    expected = voxels(guided, low, guide.slicer[4:36, 8:32, 1:4])
    for stored in (guide, guide.as_reoriented([[2, -1], [0, 1], [1, -1]])):
        np.testing.assert_allclose(voxels(guided, low, stored), expected, atol=1e-2)
    assert (
        np.abs(
            voxels(guided, low, nib.Nifti1Image(noise(40, 36, 5, seed=1), OBLIQUE)) - expected
        ).max()
        > 1
    )


def test_arrays_pictures_and_scans_agree(guided, tmp_path):
    low, guide = (noise(10, 7) / 4).astype(np.uint8), (noise(40, 28) / 4).astype(np.uint8)
    expected = voxels(guided, low, guide)
    Image.fromarray(low).save(tmp_path / "low.png")
    Image.fromarray(guide).convert("RGB").save(tmp_path / "guide.png")
    np.testing.assert_allclose(
        voxels(guided, tmp_path / "low.png", tmp_path / "guide.png"), expected, 1e-4
    )
    wrapped = [nib.Nifti1Image(array, np.eye(4)) for array in (low, guide)]
    np.testing.assert_allclose(voxels(guided, *wrapped), expected)
    Image.fromarray(low).save(tmp_path / "low.jpg", quality=100)
    np.testing.assert_allclose(voxels(guided, tmp_path / "low.jpg", guide), expected, atol=5)


@pytest.mark.parametrize("suffix", [".nii.gz", ".mgz", ".img"])
def test_file_formats_scaled_integers_and_a_trailing_axis(guided, suffix, tmp_path):
    guide = nib.Nifti1Image(noise(24, 20, 3), OBLIQUE)
    low = guided.degrade([guide]).iat[0, 0]
    dtype = np.float32 if suffix == ".mgz" else np.int16
    file = tmp_path / f"low{suffix}"
    stored = low.get_fdata() if suffix == ".mgz" else low.get_fdata()[..., None]
    nib.save(nib.Nifti1Image(stored, low.affine, dtype=dtype), file)
    np.testing.assert_allclose(voxels(guided, file, guide), voxels(guided, low, guide), atol=0.1)
    file.write_bytes(file.read_bytes()[:-60])
    with pytest.raises(ValueError, match=r"Subject 0 \(low.*truncated"):
        sharpened(guided, file, guide)


def test_score_is_the_psnr_after_degrading_and_restoring(guided):
    truth, guide = noise(30, 33), noise(30, 33, seed=1)
    low = block_reduce(np.pad(truth, [(0, 2), (0, 3)], "edge"), 4, np.mean)
    restored = guided.transform(guided.degrade([(truth, guide)])).iat[0, 0].get_fdata()
    np.testing.assert_allclose(block_reduce(restored, 4, np.mean), low, rtol=1e-5)
    assert guided.score([(truth, guide)]) == pytest.approx(psnr(truth, restored[:30, :33]))


def test_real_pairs_teach_whatever_the_targets_units(cohort):
    X = cohort[["pet_fine", "pet", "mri"]]
    model = tiny(target="pet_fine", max_epochs=40, batch_size=8, learning_rate=0.01).fit(X[:6])
    low, guide, truth = X.iloc[7][["pet", "mri", "pet_fine"]]
    assert model.score(X[7:]) > psnr(truth, cubic(low.get_fdata())) + 2
    assert model.score(X[7:]) == pytest.approx(psnr(truth, sharpened(model, low, guide)))
    assert model.transform(X[7:].assign(pet_fine="gone.nii")).columns.tolist() == ["pet"]

    rescaled = [nib.Nifti1Image(500 * im.get_fdata() + 9, im.affine) for im in X["pet_fine"]]
    first, second = (tiny(target="pet_fine").fit(Z) for Z in (X, X.assign(pet_fine=rescaled)))
    np.testing.assert_allclose(voxels(first, low, guide), voxels(second, low, guide), atol=0.01)


@pytest.mark.parametrize("loss", ["perceptual_weight", "adversarial_weight", "leak_weight"])
def test_each_loss_reaches_the_generator(cohort, loss):
    X = cohort[["pet_fine", "mri"]][:1]
    weak, strong = (tiny(**{loss: weight}).fit(X) for weight in (1e-3, 1))
    assert np.abs(weak.weights_["detail.weight"] - strong.weights_["detail.weight"]).max() > 1e-5
    assert np.isnan(weak.history_["discriminator_loss"]).tolist() == [True, False]


def test_early_stopping_needs_a_second_person(cohort):
    model, X = tiny(early_stopping=True), cohort[["mri"]][:2]
    assert "valid_loss" in model.fit(X).history_
    assert "valid_loss" not in model.fit(X, groups=["a", "a"]).history_


def test_memory_keeps_fits_and_backs_images_by_files(cohort, tmp_path, monkeypatch):
    X = cohort[["pet", "mri"]][:2]
    model = tiny(memory=tmp_path)
    first = model.fit_transform(X).iat[0, 0]
    other = tiny(memory=tmp_path, random_state=1).fit_transform(X).iat[0, 0]
    assert first.get_filename() != other.get_filename()
    monkeypatch.delattr(_srgan, "train_generator")
    again = clone(model).set_params(n_jobs=2).fit_transform(X).iat[0, 0]
    assert again.get_filename() == first.get_filename()


def test_missing_scans(cohort):
    X = cohort[["pet", "mri"]][:3].copy()
    X.loc[1, "mri"] = None
    with pytest.raises(ValueError, match="missing for 1 of 3"):
        tiny().fit(X)
    with pytest.warns(UserWarning, match="missing"):
        assert tiny(on_missing="nan").fit_transform(X)["pet"].isna().tolist() == [
            False,
            True,
            False,
        ]


def test_blank_slices_are_left_out_of_training():
    blank = np.zeros((8, 8))
    with pytest.warns(UserWarning, match="1 of 2 subjects.*blank"):
        assert not tiny().fit_transform([blank, noise(8, 8)]).iat[0, 0].get_fdata().any()
    with pytest.warns(UserWarning), pytest.raises(ValueError, match="Every image is blank"):
        tiny().fit([blank])


FAR = nib.Nifti1Image(noise(8, 8, 2), nib.affines.from_matvec(np.eye(3), [500, 0, 0]))


@pytest.mark.parametrize(
    ("image", "guide", "message"),
    [
        (nib.Nifti1Image(noise(8, 8, 2), OBLIQUE), FAR, "different spaces"),
        (noise(8, 12), noise(48, 32), "one field of view"),
        (noise(8, 8, 4), noise(32, 32), "one field of view"),
        (noise(8, 8), np.zeros((32, 32)), "guide is blank"),
        (noise(8, 8, 2, 5), noise(32, 32, 2), "4-D"),
        (np.broadcast_to(np.float32(0), (2048, 2048, 5)), noise(8, 8, 5), "past the limit"),
    ],
)
def test_bad_scans_are_named(guided, image, guide, message):
    X = pd.DataFrame([[None, None]], ["sub-07"], ["pet_fine", "mri"])
    X.iat[0, 0], X.iat[0, 1] = image, guide
    with pytest.raises(ValueError, match=f"sub-07.*{message}"):
        guided.transform(X)


def test_bad_settings_are_named():
    with pytest.raises(ValueError, match="'scale' parameter"):
        tiny(scale=3).fit([noise(8, 8)])
    with pytest.raises(ValueError, match="not among the columns"):
        tiny(target="fine").fit([noise(8, 8)])
    with pytest.raises(ValueError, match="diverged"):
        tiny(learning_rate=1e20).fit([noise(8, 8)])


@pytest.fixture(scope="module")
def patients(real_data):
    """A briefly trained model, and slices of the other patient."""

    def read(number, slices):
        files = (
            real_data / f"multicontrast/patient{number}_{name}.nii.gz" for name in ("T2", "T1")
        )
        return tuple(nib.load(file).get_fdata()[20:160, 24:192, slices] for file in files)

    model = CrossModalSRGAN(max_epochs=7, random_state=0).fit([read("07", slice(None))])
    return model, *read("19", slice(60, 120, 10))


def restored(model, image, guide):
    return voxels(model, block_reduce(image, (4, 4, 1), np.mean), guide)


def test_a_new_patient_is_sharper_than_by_interpolation(patients):
    model, t2, t1 = patients
    ours, plain = restored(model, t2, t1), cubic(block_reduce(t2, (4, 4, 1), np.mean))
    assert psnr(t2, ours) > psnr(t2, plain) + 1.5
    assert ssim(t2, ours) > ssim(t2, plain)


def test_a_lesion_shows_only_if_the_image_has_it(patients):
    model, t2, t1 = patients
    rows, columns, _ = np.indices(t2.shape)
    lesion = np.hypot(rows - 45, columns - 90) <= 5
    clean, contrast = restored(model, t2, t1), np.median(t2[t2 > 0]) / 2
    misled = restored(model, t2, t1 - lesion * np.median(t1[t1 > 0]) / 2)
    assert abs((misled - clean)[lesion].mean()) < 0.1 * contrast
    in_input = block_reduce(lesion * contrast, (4, 4, 1), np.mean).repeat(4, 0).repeat(4, 1)
    in_output = restored(model, t2 + lesion * contrast, t1) - clean
    assert in_output[lesion].mean() > in_input[lesion].mean()
