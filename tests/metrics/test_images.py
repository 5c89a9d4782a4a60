import nibabel as nib
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.metrics import f1_score

from skneuro.metrics import dice, psnr, ssim


def pair(*shape):
    rng = np.random.default_rng(0)
    truth = rng.uniform(100, 900, shape)
    return truth, truth + rng.normal(0, 60, shape)


def test_psnr_follows_its_definition():
    truth, image = pair(9, 8, 3)
    mask = truth > 500
    for options, inside in [({}, ...), ({"mask": mask}, mask)]:
        error = np.mean((truth - image)[inside] ** 2)
        assert psnr(truth, image, **options) == pytest.approx(
            10 * np.log10(np.ptp(truth) ** 2 / error)
        )
    assert psnr(truth, truth) == np.inf


def test_integers_do_not_wrap():
    truth = np.array([[0, 255]], np.uint8)
    assert psnr(truth, truth[:, ::-1]) == 0


@pytest.mark.parametrize(
    ("shape", "window"), [((9, 10), (7, 7)), ((9, 10, 3), (7, 7, 1)), ((9, 10, 8), (7, 7, 7))]
)
def test_ssim_follows_its_definition(shape, window):
    truth, image = pair(*shape)
    a, b = (sliding_window_view(x, window).reshape(-1, np.prod(window)) for x in (truth, image))
    c1, c2 = (0.01 * np.ptp(truth)) ** 2, (0.03 * np.ptp(truth)) ** 2
    covariance = np.array([np.cov(x, y)[0, 1] for x, y in zip(a, b, strict=True)])
    luminance = (2 * a.mean(1) * b.mean(1) + c1) / (a.mean(1) ** 2 + b.mean(1) ** 2 + c1)
    structure = (2 * covariance + c2) / (a.var(1, ddof=1) + b.var(1, ddof=1) + c2)
    assert ssim(truth, image) == pytest.approx(np.mean(luminance * structure))


@pytest.mark.parametrize("measure", [psnr, ssim])
def test_nan_is_left_out_and_files_work(measure, tmp_path):
    truth, _ = pair(12, 12)
    image = truth.copy()
    image[:2] = np.nan
    nib.save(nib.Nifti1Image(truth, np.eye(4)), tmp_path / "truth.nii")
    assert measure(tmp_path / "truth.nii", image) == pytest.approx(measure(truth, truth))


def test_dice_is_the_f1_score():
    first, second = np.random.default_rng(0).integers(4, size=(2, 10, 10))
    expected = f1_score(first.ravel(), second.ravel(), labels=[1, 2, 3], average="macro")
    assert dice(first, second) == pytest.approx(expected)
    expected = f1_score(first.ravel() > 1, second.ravel() > 1)
    assert dice(first > 1, 255 * (second > 1)) == pytest.approx(expected)
    assert dice(0 * first, 0 * second) == 1
    assert dice(first, 0 * second) == 0


def test_bad_input_is_named():
    truth, image = pair(8, 8)
    with pytest.raises(ValueError, match="different grids"):
        psnr(truth, image[:4])
    with pytest.raises(ValueError, match="different grids"):
        ssim(nib.Nifti1Image(truth, np.eye(4)), nib.Nifti1Image(image, np.diag([-1, 1, 1, 1])))
    with pytest.raises(ValueError, match="data_range"):
        psnr(0 * truth, image)
    with pytest.raises(ValueError, match="No voxel"):
        psnr(truth, image, mask=0 * truth)
    with pytest.raises(ValueError, match="two axes"):
        ssim(truth[:4], image[:4])
    with pytest.raises(ValueError, match="Threshold"):
        dice(truth, image)
