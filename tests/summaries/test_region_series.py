import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nilearn.interfaces.fmriprep import load_confounds_strategy
from nilearn.maskers import NiftiLabelsMasker, NiftiMapsMasker
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline

from skneuro import Connectome, RegionSeries
from skneuro.datasets import make_cohort
from tests.summaries.reference import as_image, smooth_run

DATA, MASK = smooth_run()
LABELS = np.array([0, 7, 7, 7, 3, 3, 255, 255, 255], np.uint8)[:, None, None] * np.ones_like(MASK)
MEANS = np.column_stack([DATA[label == LABELS].mean(axis=0) for label in (3, 7, 255)])
ATLAS = as_image(LABELS)


def extract(run, *cells, **params):
    run = as_image(run) if isinstance(run, np.ndarray) else run
    return RegionSeries(**params).fit_transform([(run, *cells)]).at[0, "series"]


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("kind", ["labels", "maps"])
@pytest.mark.parametrize("strategy", ["simple", "scrubbing"])
def test_agreement_with_nilearns_maskers(fmriprep, kind, strategy):
    maps = as_image(np.random.default_rng(0).uniform(size=(*MASK.shape, 4)))
    Masker, atlas = (NiftiLabelsMasker, ATLAS) if kind == "labels" else (NiftiMapsMasker, maps)
    params = {f"{kind}_img": atlas, "detrend": True, "low_pass": 0.1, "high_pass": 0.01, "t_r": 2}
    bold, mask, table = fmriprep.values()
    confounds, kept = load_confounds_strategy(str(bold), strategy)
    masker = Masker(mask_img=mask, standardize=None, **params)
    # The volume before the steady state is dropped, where nilearn would extrapolate it.
    expected = masker.fit_transform(
        nib.load(bold).slicer[..., 1:], confounds=confounds[1:], sample_mask=kept - 1
    )
    series = extract(bold, table, mask, denoise_strategy=strategy, **params)
    assert_array_equal(np.flatnonzero(~np.isnan(series).all(axis=1)), kept)
    assert_allclose(series[kept], expected, atol=1e-4 * np.abs(expected).max())


def test_labels_are_aligned_in_world_coordinates():
    finer = ATLAS.affine @ nib.affines.from_matvec(np.eye(3) / 2, [-0.25] * 3)
    for atlas in [
        ATLAS,
        as_image(LABELS[..., None] * 1.0),
        ATLAS.as_reoriented([[1, -1], [2, 1], [0, -1]]),
        nib.Nifti1Image(np.kron(LABELS, np.ones((2, 2, 2))), finer),
    ]:
        assert_allclose(extract(DATA, labels_img=atlas), MEANS)


def test_labels_choose_order_and_name_the_regions():
    model = RegionSeries(ATLAS, {255: "front", 3: "middle"})
    assert_allclose(model.fit_transform([as_image(DATA)]).iat[0, 0], MEANS[:, [2, 0]])
    assert model.regions_ == {255: "front", 3: "middle"}


def test_a_nan_voxel_leaves_its_region_and_an_absent_region_keeps_its_column():
    spoiled = DATA.copy()
    spoiled[1, :, :, 9] = spoiled[LABELS == 3] = np.nan
    with pytest.warns(UserWarning, match="2 of 2 subjects.*no voxel") as caught:
        X = RegionSeries(ATLAS).fit_transform([as_image(spoiled)] * 2)
    assert len(caught) == 1
    expected = [np.full(60, np.nan), DATA[2:4].mean(axis=(0, 1, 2)), MEANS[:, 2]]
    assert_allclose(X.at[0, "series"].T, expected)
    with pytest.warns(UserWarning):
        assert_array_equal(Connectome().fit_transform(X)[:, :2], 0)


def test_a_constant_region_stays_constant_through_cleaning():
    data = np.where(LABELS[..., None] == 3, 123.4, DATA)
    assert np.ptp(extract(data, labels_img=ATLAS, detrend=True, low_pass=0.1)[:, 0]) == 0


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({}, "either labels_img or maps_img"),
        ({"labels_img": as_image(DATA[..., 0])}, "intensity image"),
        ({"labels_img": ATLAS, "labels": [3, 4]}, "no region 4"),
        ({"labels_img": ATLAS, "high_pass": 0.3}, "no frequency above high_pass"),
        (
            {"labels_img": nib.Nifti1Image(LABELS, np.eye(4) + 90 * np.eye(4, k=3))},
            "different spaces",
        ),
    ],
)
def test_bad_input(params, message):
    with pytest.raises(ValueError, match=message):
        extract(DATA, **params)


def test_from_files_to_the_planted_edges(tmp_path):
    X, y, truth = make_cohort(
        30,
        images="bold",
        voxel_size=16,
        effect_size=6,
        data_dir=tmp_path,
        return_truth=True,
        random_state=0,
    )
    X.loc["sub-0001", "bold"] = None
    model = make_pipeline(
        RegionSeries(truth.labels_img, on_missing="nan", memory=tmp_path, n_jobs=2),
        Connectome(on_missing="nan"),
    )
    with pytest.warns(UserWarning, match="missing"):
        edges = pd.DataFrame(model.fit_transform(X[["bold", "mask"]]), X.index)
    assert edges.loc["sub-0001"].isna().all()
    largest = edges.groupby(y).mean().diff().iloc[1].abs().nlargest(10).index.sort_values()
    assert_array_equal(np.column_stack(np.triu_indices(20, 1))[largest], truth.edges)


@pytest.mark.parametrize("name", ["run.nii", "run.nii.gz", "run.mgz", "run.img"])
def test_file_formats(tmp_path, name):
    nib.save(as_image(DATA.astype(np.float32)), tmp_path / name)
    assert_allclose(extract(tmp_path / name, labels_img=ATLAS), MEANS, rtol=1e-6)


def test_scaled_integers_and_a_trailing_axis(tmp_path):
    nib.save(nib.Nifti1Image(DATA[..., None], ATLAS.affine, dtype=np.int16), tmp_path / "run.nii")
    assert_allclose(extract(tmp_path / "run.nii", labels_img=ATLAS), MEANS, rtol=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_axis_order_scale_and_dtype_change_nothing(seed):
    rng = np.random.default_rng(seed)
    turn = np.column_stack([rng.permutation(3), rng.choice([-1, 1], 3)])
    scale = 10 ** rng.uniform(-4, 4)
    run = as_image((DATA * scale).astype(np.float32)).as_reoriented(turn)
    assert_allclose(extract(run, labels_img=ATLAS), MEANS * scale, rtol=1e-5)
    maps = as_image(rng.uniform(size=(*MASK.shape, 3)))
    assert_allclose(extract(run, maps_img=maps), extract(DATA, maps_img=maps) * scale, rtol=1e-5)


def test_sites_may_differ_in_tr_length_and_grid():
    finer = ATLAS.affine @ nib.affines.from_matvec(np.eye(3) / 2, [-0.25] * 3)
    other = nib.Nifti1Image(np.kron(DATA[..., :45], np.ones((2, 2, 2, 1))), finer)
    params = {"labels_img": ATLAS, "low_pass": 0.1}
    series = RegionSeries(**params).fit_transform([(as_image(DATA), 2.0), (other, 0.8)])["series"]
    assert_allclose(series[0], extract(DATA, **params))
    assert_allclose(series[1], extract(DATA[..., :45], t_r=0.8, **params))


def test_a_bad_scan_is_named(tmp_path):
    X = pd.Series({"sub-07": tmp_path / "run.nii.gz"})
    model = RegionSeries(ATLAS, low_pass=0.1).fit(X)
    with pytest.raises(ValueError, match=r"'sub-07'.*no such file.*run\.nii\.gz"):
        model.transform(X)
    for image, share, cause in [
        (as_image(DATA[..., 0]), 1, "3-D"),
        (as_image(DATA), 0.5, "truncated"),
        (as_image(DATA, t_r=1), 1, "TR of exactly 1"),
    ]:
        image.to_filename(X.item())
        content = X.item().read_bytes()
        X.item().write_bytes(content[: int(share * len(content))])
        with pytest.raises(ValueError, match=rf"'sub-07' \(run\.nii\.gz\).*{cause}"):
            model.transform(X)


def test_an_atlas_is_aligned_anew_for_each_grid_and_each_atlas():
    rng = np.random.default_rng(0)
    voxels = rng.normal(size=(6, 6, 6, 10))
    shifted = nib.affines.from_matvec(2 * np.eye(3), [2, 0, 0])
    runs = [nib.Nifti1Image(voxels, affine) for affine in (np.diag([2.0, 2, 2, 1]), shifted)]
    labels = np.ones((14, 12, 12), np.uint8)
    for border in (5, 7):
        labels[:], labels[border:] = 1, 2
        series = RegionSeries(nib.Nifti1Image(labels, np.eye(4))).fit_transform(runs)["series"]
        for shift, found in enumerate(series):
            first_region = voxels[: (border + 1) // 2 - shift]
            np.testing.assert_allclose(found[:, 0], first_region.mean(axis=(0, 1, 2)))
