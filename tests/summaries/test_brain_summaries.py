"""BrainSummaries on the files and tables that users have."""

import shutil

import joblib
import matplotlib.pyplot as plt
import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nilearn import plotting
from nilearn.image import resample_to_img
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.metrics import roc_auc_score

from skneuro import BrainSummaries
from skneuro._base import images
from skneuro.datasets import make_cohort
from skneuro.summaries import _brain_summaries, _subject
from tests.summaries.reference import (
    WITHOUT_NETWORKS,
    as_image,
    assert_same_maps,
    smooth_run,
    summarize,
)

DATA, MASK = smooth_run(shape=(6, 6, 5), n_volumes=40)
DATA = (20 * DATA).round().astype(np.float32)


@pytest.fixture
def reads(monkeypatch):
    """The files whose voxels have been read."""
    files = []
    monkeypatch.setattr(images, "_check_file_size", lambda proxy: files.append(proxy.file_like))
    return files


def test_all_19_maps_are_shaped_like_abides_and_can_be_plotted(tmp_path, monkeypatch):
    X, _, truth = make_cohort(
        1, images="bold", voxel_size=12, data_dir=tmp_path, return_truth=True, random_state=0
    )
    (tmp_path / "smith_2009").mkdir()
    shutil.move(truth.network_maps, tmp_path / "smith_2009" / "PNAS_Smith09_rsn10.nii.gz")
    monkeypatch.setenv("NILEARN_DATA", str(tmp_path))
    maps = BrainSummaries().fit_transform(X["bold"]).loc["sub-0001"]
    assert list(maps.index) == [*WITHOUT_NETWORKS, "dual_regression"]
    run = nib.load(X["bold"].iloc[0])
    assert [image.shape for image in maps] == [run.shape[:3]] * 9 + [(*run.shape[:3], 10)]
    for image in maps:
        assert_array_equal(image.affine, run.affine)
        assert image.get_data_dtype() == np.float32
    plotting.plot_stat_map(maps["reho"], bg_img=None, display_mode="z", cut_coords=[0])
    plt.close("all")


def test_a_failed_download_names_the_remedy(monkeypatch):
    def offline(**_):
        raise ConnectionError("no network")

    monkeypatch.setattr(_brain_summaries, "fetch_atlas_smith_2009", offline)
    with pytest.raises(OSError, match="Pass a 4-D image as network_maps"):
        BrainSummaries().fit([as_image(DATA)])


def test_the_planted_regions_stand_out():
    X, y, truth = make_cohort(
        30, images="bold", voxel_size=14, effect_size=3, return_truth=True, random_state=0
    )
    maps = BrainSummaries(["reho", "alff", "falff"]).fit_transform(X["bold"])
    mask = truth.mask_img.get_fdata() > 0
    labels = resample_to_img(truth.labels_img, truth.mask_img, "nearest").get_fdata()
    planted = np.isin(labels, truth.functional_labels)
    for name in maps:
        values = np.array([image.dataobj[mask] for image in maps[name]])
        t = stats.ttest_ind(values[y == 1], values[y == 0]).statistic
        assert roc_auc_score(planted[mask], t) > 0.9


def test_a_subset_gives_the_same_maps_in_the_order_asked():
    everything = summarize(DATA)
    for name in WITHOUT_NETWORKS:
        assert_same_maps(everything, summarize(DATA, name), tolerance=0)
    assert list(summarize(DATA, ("vmhc", "alff"))) == ["vmhc", "alff"]


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.mgz", "a.hdr", "a.img"])
def test_file_formats(tmp_path, name):
    nib.save(as_image(DATA), tmp_path / name)
    assert_same_maps(summarize(tmp_path / name, t_r=2), summarize(DATA))


@pytest.mark.parametrize("dtype", ["u2", ">i2", "i4", "i8", ">f8"])
def test_stored_types(tmp_path, dtype):
    header = nib.Nifti1Header(endianness=np.dtype(dtype).byteorder)
    image = nib.Nifti1Image(DATA.astype(dtype), as_image(DATA).affine, header, dtype=dtype)
    image.to_filename(tmp_path / "a.nii")
    assert_same_maps(summarize(tmp_path / "a.nii", t_r=2), summarize(DATA))


def test_scaled_integers_and_a_trailing_axis(tmp_path):
    image = nib.Nifti1Image(-0.37 * DATA[..., None], as_image(DATA).affine, dtype=np.int16)
    image.to_filename(tmp_path / "a.nii")
    saved = nib.load(tmp_path / "a.nii")
    assert saved.dataobj.slope != 1
    assert_same_maps(summarize(tmp_path / "a.nii", t_r=2), summarize(saved.get_fdata()[..., 0]))


@pytest.mark.parametrize("masked", [False, True])
def test_nan_and_constant_voxels_leave_the_mask(masked):
    spoiled, clean = DATA.copy(), DATA.copy()
    first, second, third = map(tuple, np.argwhere(MASK)[[3, 30, 60]])
    spoiled[first][5], spoiled[second][0], spoiled[third] = np.nan, np.inf, 7
    clean[first] = clean[second] = clean[third] = 0
    mask_img = as_image(np.ones(MASK.shape)) if masked else None
    assert_same_maps(summarize(spoiled, mask_img=mask_img), summarize(clean), tolerance=0)


def mask_variants(mask):
    plain = as_image(mask.astype(np.uint8))
    finer = plain.affine @ nib.affines.from_matvec(np.eye(3) / 3, [-1 / 3] * 3)
    return [
        as_image(255 * mask.astype(np.uint8)),
        as_image(np.where(mask, 1.0, np.nan)[..., None]),
        nib.Nifti1Image(plain.dataobj, plain.affine + 1e-3 * np.eye(4, k=1)),
        plain.as_reoriented([[2, -1], [0, 1], [1, -1]]),
        nib.Nifti1Image(np.kron(plain.dataobj, np.ones((3, 3, 3))), finer),
    ]


def test_masks_are_aligned_in_world_coordinates_and_intersected():
    part = MASK & (np.arange(5) > 0)
    expected = summarize(DATA * part[..., None], "degree_weighted")
    for mask in mask_variants(part):
        assert_same_maps(summarize(DATA, "degree_weighted", mask_img=mask), expected)
        everything = as_image(np.ones(MASK.shape))
        assert_same_maps(summarize(DATA, "degree_weighted", mask, mask_img=everything), expected)


def test_fmripreps_columns_in_any_order_and_its_mask_unasked(fmriprep):
    bold, mask, confounds = fmriprep.values()
    expected = summarize(bold, "reho", 2.0, confounds, mask)
    assert_array_equal(expected["reho"] > 0, nib.load(mask).dataobj)
    assert_same_maps(summarize(bold, "reho", str(mask), str(confounds)), expected)
    assert_same_maps(summarize(bold, "reho", confounds), expected)


def test_a_whole_head_without_a_mask_loses_its_background():
    noise = np.random.default_rng(0).uniform(1, 9, DATA.shape)
    head = nib.Nifti1Image(DATA + noise, np.diag([30, 30, 30, 1]))
    with pytest.warns(UserWarning, match="has no mask"):
        assert_array_equal(summarize(head, "reho")["reho"] > 0, MASK)


def shifted(image, millimetres):
    return nib.Nifti1Image(
        image.dataobj, nib.affines.from_matvec(np.eye(3), millimetres) @ image.affine
    )


@pytest.mark.parametrize(
    ("cells", "params", "message"),
    [
        ([], {"summaries": ["reho", "ReHo"]}, "summaries must be among"),
        ([], {"alff_band": (0.1, 0.01)}, "alff_band"),
        ([], {"high_pass": 0.1, "low_pass": 0.01}, "must be below low_pass"),
        ([], {"high_pass": 0.3}, "hold no frequency"),
        ([2.0, 31.0], {}, "Columns 1 and 2 would each be read as 't_r'"),
        ([], {"mask_img": as_image(0 * DATA[..., 0])}, "mask_img: the mask is empty"),
        ([as_image(DATA[..., 0])], {}, "Subject 0: the mask is not binary"),
        ([as_image(DATA)], {}, "4-D"),
        ([shifted(as_image(MASK * 1.0), [0, 12, 0])], {}, "Subject 0: .* different spaces"),
        ([shifted(as_image(MASK * 1.0), [0, 99, 0])], {}, "Subject 0: 0% .* different spaces"),
        (
            [],
            {"summaries": "dual_regression", "network_maps": shifted(as_image(DATA), [0, 99, 0])},
            "Subject 0: .* different spaces",
        ),
        (
            [],
            {"summaries": "dual_regression", "network_maps": as_image(smooth_run()[0])},
            "40 volumes are too few",
        ),
    ],
)
def test_bad_input(cells, params, message):
    params = {"summaries": "reho"} | params
    with pytest.raises(ValueError, match=message):
        BrainSummaries(**params).fit_transform([(as_image(DATA), *cells)])


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz"])
@pytest.mark.parametrize(
    ("data", "share", "message"),
    [
        (DATA[..., 0], 1, "3-D"),
        (DATA[..., :3], 1, "3 volumes"),
        (0 * DATA, 1, "no voxel varies"),
        (DATA, 0.7, "truncated"),
    ],
)
def test_a_bad_scan_is_named(tmp_path, suffix, data, share, message):
    path = tmp_path / f"bad{suffix}"
    as_image(data).to_filename(path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    X = pd.Series({"sub-01": as_image(DATA), "sub-02": path})
    with pytest.raises(ValueError, match=rf"Subject 'sub-02' \(bad{suffix}\): .*{message}"):
        BrainSummaries("reho").fit_transform(X)


def test_limits(tmp_path, monkeypatch, reads):
    as_image(np.zeros((1, 1, 1, 20_001), np.uint8)).to_filename(tmp_path / "long.nii")
    with pytest.raises(ValueError, match="20,001 volumes are past the limit"):
        summarize(tmp_path / "long.nii")
    assert not reads
    monkeypatch.setattr(_subject, "MAX_GRAPH_VOXELS", 100)
    with pytest.raises(ValueError, match="voxels in the mask are past the limit"):
        summarize(DATA)


def test_missing_scans_are_listed_before_any_work_or_become_nan(tmp_path, reads):
    as_image(DATA).to_filename(tmp_path / "a.nii")
    X = pd.Series({"a": tmp_path / "a.nii", "b": tmp_path / "b.nii", "c": None})
    with pytest.raises(ValueError, match=r"2 of 3 subjects: 'b' .*b\.nii.*'c'"):
        BrainSummaries("reho").fit_transform(X)
    assert not reads
    with pytest.warns(UserWarning, match="2 of 3 subjects") as caught:
        maps = BrainSummaries("reho", on_missing="nan").fit_transform(X)
    assert len(caught) == 1
    assert maps["reho"].isna().tolist() == [False, True, True]


def test_sites_may_differ_in_tr_length_and_grid():
    runs = [as_image(DATA, 2.5), as_image(smooth_run(n_volumes=70)[0], 0.8)]
    maps = BrainSummaries(WITHOUT_NETWORKS, smoothing_fwhm=0, n_jobs=2).fit_transform(runs)
    for row, run in enumerate(runs):
        together = {name: image.get_fdata() for name, image in maps.iloc[row].items()}
        assert_same_maps(together, summarize(run), tolerance=0)


def test_a_run_is_read_once_and_again_only_when_it_changes(tmp_path, reads):
    path = tmp_path / "a.nii"
    as_image(DATA).to_filename(path)
    model = BrainSummaries(WITHOUT_NETWORKS, memory=tmp_path / "cache").fit([path])
    first = model.transform([path])
    second = model.set_params(n_jobs=2, graph_memory=1).transform([path])
    assert reads == [str(path)]
    assert second["alff"][0].get_filename() == first["alff"][0].get_filename() is not None

    as_image(2 * DATA).to_filename(path)
    doubled = model.transform([path])["alff"][0]
    assert_allclose(doubled.get_fdata(), 2 * first["alff"][0].get_fdata(), rtol=1e-6)
    unsmoothed = model.set_params(smoothing_fwhm=None).transform([path])["alff"][0]
    assert_array_equal(unsmoothed.get_fdata(), summarize(2 * DATA)["alff"])


def test_changed_confounds_and_masks_are_not_served_stale(fmriprep, tmp_path):
    def compare():
        arguments = fmriprep["bold"], "reho", fmriprep["confounds"]
        cached = summarize(*arguments, memory=tmp_path / "cache")
        assert_same_maps(cached, summarize(*arguments))
        return cached["reho"].sum()

    before = compare()
    np.savetxt(fmriprep["confounds"], np.arange(90) % 7)
    between = compare()
    as_image(np.ones((9, 8, 7))).to_filename(fmriprep["mask"])
    assert len({before, between, compare()}) == 3


def test_a_saved_model_needs_none_of_its_files(tmp_path):
    mask, networks = tmp_path / "mask.nii", tmp_path / "networks.nii"
    as_image(MASK * 1.0).to_filename(mask)
    as_image(DATA[..., :2]).to_filename(networks)
    model = BrainSummaries("dual_regression", mask_img=mask, network_maps=networks)
    expected = model.fit_transform([as_image(DATA)]).iat[0, 0]
    joblib.dump(model, tmp_path / "model.joblib")
    mask.unlink()
    networks.unlink()
    again = joblib.load(tmp_path / "model.joblib").transform([as_image(DATA)]).iat[0, 0]
    assert_array_equal(again.dataobj, expected.dataobj)
