"""Each summary against slow references, AFNI, and cases with a known answer."""

import nibabel as nib
import numpy as np
import pytest
from nibabel.orientations import apply_orientation
from nilearn.image import math_img, resample_to_img, smooth_img
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal

from skneuro.summaries import _centrality
from skneuro.summaries._correlation import UnitSeries, critical_correlation
from skneuro.summaries._dual_regression import t_to_z
from tests.summaries import reference
from tests.summaries.reference import (
    WITHOUT_NETWORKS,
    as_image,
    assert_same_maps,
    smooth_run,
    summarize,
)

CENTRALITIES = WITHOUT_NETWORKS[3:7]


def assert_agrees(maps, expected, mask):
    assert_same_maps({name: maps[name][mask] for name in expected}, expected, 2e-5)
    for name in expected:
        assert not maps[name][~mask].any()
        if name in ("degree_binarize", "lfcd"):
            assert_array_equal(maps[name][mask], expected[name])


@pytest.mark.parametrize("seed", range(3))
def test_every_summary_agrees_with_its_reference(seed):
    data, mask = smooth_run(seed, shape=(8 + seed, 8, 7), n_volumes=59 + seed)
    data = data.round() if seed else data  # ties
    networks = np.random.default_rng(seed).standard_normal((*mask.shape, 4))
    maps = summarize(data, None, network_maps=as_image(networks))
    assert_agrees(maps, reference.all_maps(data, mask, 2.0, networks), mask)


@pytest.mark.filterwarnings("ignore:.*mirror image")
@pytest.mark.parametrize(("subject", "t_r"), [("0050048", 1.5), ("0051479", 2.0)])
def test_real_slices_agree_with_the_references(real_data, subject, t_r):
    path = real_data / "fmri" / f"abide_{subject}_sagittal_slice.nii.gz"
    smith = real_data / "atlases" / "smith09_rsn10.nii.gz"
    run = nib.load(path)
    data = run.get_fdata()
    mask = data.std(axis=3) > 0
    networks = resample_to_img(smith, run, "linear").get_fdata()
    maps = summarize(path, None, network_maps=smith)
    assert_agrees(maps, reference.all_maps(data, mask, t_r, networks), mask)

    # The slice is the midline, so VMHC gets it with y in the place of x.
    turned = data.swapaxes(0, 1), mask.swapaxes(0, 1)
    assert_agrees(summarize(turned[0], "vmhc"), {"vmhc": reference.vmhc(*turned)}, turned[1])


def test_agreement_with_afni(real_data):
    folder = real_data / "fmri" / "afni_reference"
    run, mask = folder / "bold.nii.gz", folder / "mask.nii.gz"
    for size in (7, 27):
        # AFNI counts values as tied when their integer parts are equal.
        for image, tolerance in [(run, 2e-4), (math_img("np.trunc(run)", run=run), 1e-6)]:
            maps = summarize(image, "reho", mask_img=mask, reho_neighbors=size)
            expected = nib.load(folder / f"reho{size}.nii.gz").dataobj
            assert_allclose(maps["reho"], expected, atol=tolerance)
    maps = summarize(run, CENTRALITIES[:2], mask_img=mask, r_threshold=0.25)
    degree = nib.load(folder / "degree.nii.gz").get_fdata()
    assert_array_equal(maps["degree_binarize"], degree[..., 0])
    assert_allclose(maps["degree_weighted"], degree[..., 1], rtol=1e-5)


@pytest.mark.parametrize("size", [7, 19])
def test_reho_in_smaller_neighbourhoods(size):
    data, mask = smooth_run()
    maps = summarize(data, "reho", reho_neighbors=size)
    assert_agrees(maps, {"reho": reference.reho(data, mask, size)}, mask)


def test_identical_series_reach_each_maximum():
    data = np.tile(np.random.default_rng(0).integers(9, size=40).astype(float), (4, 5, 5, 1))
    maps = summarize(data, None, network_maps=as_image(smooth_run(shape=(4, 5, 5))[0][..., :1]))
    expected = {"reho": 1, "lfcd": 100} | dict(zip(CENTRALITIES, [99, 99, 0.1, 0.1], strict=True))
    for name, value in expected.items():
        assert_allclose(maps[name], value, rtol=1e-5)
    assert all(np.isfinite(values).all() for values in maps.values())


@pytest.mark.parametrize("t_r", [0.5, 0.8, 2.0, 2.5])
def test_alff_of_sinusoids(t_r):
    times = np.arange(round(400 / t_r)) * t_r
    # Cosines that are even about the middle of the run have no trend.
    slow, fast = (np.cos(2 * np.pi * f * (times - times.mean())) for f in (0.05, 0.15))
    data = 100 + np.array([3 * slow, 3 * slow + 4 * fast, 4 * fast])[:, None, None]
    maps = summarize(data, ["alff", "falff"], t_r=t_r)
    assert_allclose(maps["alff"].ravel(), [3 / 2**0.5, 3 / 2**0.5, 0], atol=1e-6)
    assert_allclose(maps["falff"].ravel(), [1, 3 / 5, 0], atol=1e-6)
    maps = summarize(data, ["alff", "falff"], t_r=t_r, alff_method="amplitude")
    assert_allclose(maps["alff"].ravel(), [3 / 29, 3 / 29, 0], atol=1e-6)  # 29 bins in the band
    assert_allclose(maps["falff"].ravel(), [1, 3 / 7, 0], atol=1e-6)
    maps = summarize(data, "falff", t_r=t_r, alff_band=(0.12, 0.18))
    assert_allclose(maps["falff"].ravel(), [0, 4 / 5, 1], atol=1e-6)


@pytest.mark.parametrize("frequency", [0.0137, 0.05, 0.0612, 0.093])
def test_a_lone_sinusoid_is_not_taken_for_a_filtered_run(frequency):
    data = np.tile(np.sin(2 * np.pi * frequency * 2 * np.arange(200)), (2, 2, 2, 1))
    assert summarize(data, "falff")["falff"].min() > 0.95


@pytest.mark.parametrize("t_r", [0.8, 2.0, 3.0])
@pytest.mark.parametrize("kind", ["ideal", "butterworth"])
def test_falff_of_a_band_passed_run_is_refused(kind, t_r):
    data = smooth_run(n_volumes=180)[0]
    if kind == "ideal":
        data = reference.band_pass(data, t_r, 0.01, 0.1) * data.any(axis=3, keepdims=True)
    else:
        data = signal.sosfiltfilt(
            signal.butter(2, (0.01, 0.08), "band", fs=1 / t_r, output="sos"), data
        )
    with pytest.raises(ValueError, match=r"already band-passed.*leave 'falff' out"):
        summarize(data, t_r=t_r)
    assert summarize(data, "alff", t_r=t_r)["alff"].any()


def test_the_band_pass_comes_after_alff():
    data, mask = smooth_run(n_volumes=100)
    maps = summarize(data, high_pass=0.01, low_pass=0.1)
    assert_same_maps(maps, summarize(data, ["alff", "falff"]))
    filtered = reference.band_pass(data, 2.0, 0.01, 0.1) * mask[..., None]
    assert_same_maps(maps, summarize(filtered, ["reho", *WITHOUT_NETWORKS[3:]]))


def test_filtered_series_are_correlated_in_fewer_dimensions():
    series = reference.band_pass(np.random.default_rng(0).normal(size=(1300, 60)), 2, 0.01, 0.1)
    fast = UnitSeries(series).fast
    assert fast.shape[1] == 22
    assert_allclose(fast @ fast.T, np.corrcoef(series), atol=1e-6)
    series[7] = np.random.default_rng(1).normal(size=60)
    fast = UnitSeries(series).fast
    assert_allclose(fast @ fast.T, np.corrcoef(series), atol=1e-6)


def test_the_default_threshold():
    assert critical_correlation(176) == pytest.approx(0.246, abs=5e-4)


@pytest.mark.parametrize("excess", [-1e-9, 1e-9])
def test_a_correlation_at_the_threshold_is_decided_exactly(excess):
    data = np.random.default_rng(0).normal(size=(2, 1, 1, 60)) + np.arange(60) % 3
    threshold = np.corrcoef(data[:, 0, 0])[0, 1] - excess
    maps = summarize(
        data, ["degree_binarize", "lfcd"], r_threshold=threshold, lfcd_threshold=threshold
    )
    assert_array_equal(maps["degree_binarize"], excess > 0)
    assert_array_equal(maps["lfcd"], 1 + (excess > 0))


def test_planted_networks():
    rng = np.random.default_rng(0)
    network = np.repeat([0, 1, 0, 2], [3, 2, 1, 2])[:, None, None] * np.ones((1, 5, 5), int)
    data = rng.normal(size=(3, 200))[network] + rng.normal(0, 0.3, (*network.shape, 200))
    sizes = np.bincount(network.ravel())[network]
    maps = summarize(data, r_threshold=0.5)
    assert_array_equal(maps["degree_binarize"], sizes - 1)
    assert_allclose(maps["eigenvector_binarize"], (network == 0) / 10, atol=1e-5)
    assert_array_equal(maps["lfcd"][:, 0, 0], [75, 75, 75, 50, 50, 25, 50, 50])

    networks = as_image(np.eye(3)[network][..., :2])
    z = summarize(data, "dual_regression", network_maps=networks)["dual_regression"]
    assert_array_equal(z[network < 2].argmax(axis=1), network[network < 2])


def test_a_graph_without_edges():
    maps = summarize(np.random.default_rng(0).normal(size=(4, 2, 2, 50)), r_threshold=0.9)
    assert not maps["degree_weighted"].any()
    assert_allclose(maps["eigenvector_binarize"], 0.25)


def test_many_tiles_threads_and_little_memory_change_nothing():
    data, mask = smooth_run(shape=(20, 18, 16), n_volumes=40)
    maps = summarize(data)
    assert_agrees(maps, reference.centralities(data[mask]), mask)
    assert_same_maps(summarize(data, n_jobs=2), maps, tolerance=0)
    assert_same_maps(maps, summarize(data, CENTRALITIES, graph_memory=2e-4), tolerance=0)


def test_an_eigenvector_that_has_not_converged_is_reported(monkeypatch):
    monkeypatch.setattr(_centrality, "MAX_ITERATIONS", 2)
    with pytest.warns(UserWarning, match="not converged"):
        summarize(smooth_run()[0], "eigenvector_weighted")


@pytest.mark.parametrize("threshold", [0.0, 0.2, 0.8])
def test_lfcd_from_winding_patches_to_lone_seeds(threshold):
    data, mask = smooth_run()
    maps = summarize(data, "lfcd", lfcd_threshold=threshold)
    assert_agrees(maps, {"lfcd": reference.lfcd(data, mask, threshold)}, mask)


def test_vmhc_finds_the_mirror_from_the_affine():
    signals = np.linalg.qr(
        np.column_stack([np.ones(52), np.random.default_rng(0).normal(size=(52, 4))])
    )[0].T
    _, a, b, c, d = signals
    data = np.array([a, b, 0.6 * a + 0.8 * c, d])[:, None, None]
    affine = nib.affines.from_matvec(2 * np.eye(3), [-2, 0, 0])  # x = -2, 0, 2, 4
    z = np.arctanh(0.6) * 7
    assert_allclose(summarize(nib.Nifti1Image(data, affine), "vmhc")["vmhc"].ravel(), [z, 0, z, 0])


def test_vmhc_interpolates_a_mirror_between_voxels():
    rng = np.random.default_rng(0)
    left, right = rng.normal(size=(2, 52))
    data = np.array([left, left, rng.normal(size=52), right, right, right])[:, None, None]
    affine = nib.affines.from_matvec(2 * np.eye(3), [-4.5, 0, 0])  # as fMRIPrep's 2 mm grid
    z = summarize(nib.Nifti1Image(data, affine), "vmhc")["vmhc"].ravel()
    assert_allclose(z[[0, 4]], np.arctanh(np.corrcoef(left, right)[0, 1]) * 7, rtol=1e-6)
    assert z[2] == 0


def test_z_statistics_rise_smoothly_past_the_underflow_of_p():
    z = t_to_z(np.geomspace(10, 1e6, 500), 190)
    assert z[-1] > 60
    assert np.diff(z).min() > 0
    assert np.diff(z).max() < 0.3


def test_smoothing_stays_within_the_mask():
    data, mask = smooth_run()
    plain, smoothed = (summarize(data, "alff", smoothing_fwhm=fwhm)["alff"] for fwhm in (0, 6))
    values, weights = (
        smooth_img(as_image(np.pad(v, 5)), 6).get_fdata() for v in (plain, mask * 1.0)
    )
    inside = np.pad(mask, 5)
    assert_agrees({"alff": smoothed}, {"alff": values[inside] / weights[inside]}, mask)


@pytest.mark.parametrize("seed", range(3))
def test_axis_order_and_scale_change_nothing(seed):
    rng = np.random.default_rng(seed)
    data, mask = smooth_run(seed)
    params = {
        "mask_img": as_image(mask.astype(np.uint8)),
        "network_maps": as_image(rng.normal(size=(*mask.shape, 3))),
        "smoothing_fwhm": 6,
    }
    turn = np.column_stack([rng.permutation(3), rng.choice([-1, 1], 3)])
    scale = 10 ** rng.uniform(-6, 4)
    other = as_image(np.asfortranarray(data * scale)).as_reoriented(turn)
    maps = summarize(other, None, t_r=2, **params)
    maps["alff"] /= scale
    expected = summarize(data, None, **params)
    assert_same_maps(maps, {name: apply_orientation(m, turn) for name, m in expected.items()})
