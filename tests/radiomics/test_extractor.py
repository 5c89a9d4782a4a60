import shutil
import sys
from itertools import permutations
from pathlib import Path

import joblib
import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nilearn.image import resample_to_img
from PIL import Image
from sklearn.utils import Bunch

import skneuro
from skneuro import RadiomicsExtractor, make_views

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

AFFINE = nib.affines.from_matvec(np.diag([2.0, 2.0, 3.0]), [-20, -18, -21])


def nifti(voxels, affine=AFFINE):
    return nib.Nifti1Image(voxels, affine, dtype=voxels.dtype)


def moved(millimetres):
    return nib.affines.from_matvec(np.eye(3), np.broadcast_to(millimetres, 3)) @ AFFINE


def extract(*cells, **settings):
    X = pd.DataFrame([[None] * len(cells)], index=["sub-07"], dtype=object)
    for column, cell in enumerate(cells):
        X.iat[0, column] = cell
    return RadiomicsExtractor(**settings).set_output(transform="pandas").fit_transform(X).iloc[0]


def assert_same(first, second, rtol=1e-9):
    assert list(first.index) == list(second.index)
    np.testing.assert_allclose(first, second, rtol=rtol, atol=1e-9)


@pytest.fixture
def voxels():
    """A skull-stripped box of whole numbers."""
    voxels = np.zeros((21, 18, 15))
    voxels[2:13, 2:-2, 2:-2] = np.random.default_rng(0).integers(50, 250, (11, 14, 11))
    return voxels


@pytest.fixture
def labels():
    labels = np.zeros((21, 18, 15), np.int16)
    labels[3:7, 3:-3, 3:-3] = 1
    labels[7:12, 3:9, 3:-3] = 2
    labels[7:12, 9:-3, 4:-4] = 30
    return labels


@pytest.fixture
def clean(voxels, labels):
    return extract(nifti(voxels), nifti(labels))


def test_columns(clean, voxels, labels):
    assert len(clean) == 3 * 8 * (19 + 22)
    assert "30_wavelet-LLH_glcm_Contrast" in clean
    assert not clean.index.str.contains("Imc").any()
    chosen = extract(
        nifti(voxels),
        nifti(labels),
        labels={30: "insula", 1: "cuneus"},
        bands=["wavelet-HLH", "original"],
        features=["glcm_MCC", "Mean"],
    )
    assert len(chosen) == 8
    assert chosen.index[0] == "insula_original_glcm_MCC"
    assert chosen["insula_wavelet-HLH_glcm_MCC"] == clean["30_wavelet-HLH_glcm_MCC"]
    assert chosen["cuneus_original_firstorder_Mean"] == pytest.approx(voxels[labels == 1].mean())


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("settings", [{}, {"voxel_size": [4, 1.5, 2]}])
def test_axis_order_does_not_matter(voxels, labels, seed, settings):
    rng = np.random.default_rng(seed)
    orders = list(permutations(range(3)))
    image, own = (
        nifti(array).as_reoriented(np.c_[orders[index], rng.choice([-1, 1], 3)])
        for array, index in [(voxels, seed), (np.asfortranarray(labels), rng.integers(6))]
    )
    expected = extract(nifti(voxels), nifti(labels), **settings)
    assert_same(extract(image, own, **settings), expected)
    assert_same(extract(image, grid=2), extract(nifti(voxels), grid=2))


def test_a_real_brain_in_another_axis_order(real_data):
    folder = real_data / "radiomics/freesurfer_bert/mri"
    stored = folder / "brain.mgz", folder / "aparc.a2009s+aseg.mgz"
    turned = nib.load(stored[0]).as_reoriented([[2, -1], [0, 1], [1, -1]])
    expected = extract(*stored, labels="destrieux")
    assert expected.index[0].startswith("11101_")
    assert_same(extract(turned, stored[1], labels="destrieux", n_jobs=2), expected)


def test_reorient_off_takes_the_stored_array(clean, voxels, labels):
    swapped = AFFINE[[2, 1, 0, 3]]
    assert_same(extract(nifti(voxels, swapped), nifti(labels, swapped), reorient=False), clean)


def test_labels_that_differ_by_rounding_or_voxel_size(clean, voxels, labels):
    assert_same(extract(nifti(voxels), nifti(labels, moved(1e-3))), clean)
    halves = AFFINE @ nib.affines.from_matvec(np.eye(3) / 2, [-0.25] * 3)
    finer = np.kron(labels, np.ones((2, 2, 2), labels.dtype))
    assert_same(extract(nifti(voxels), nifti(finer, halves)), clean)


def test_oblique_labels_are_resampled_as_by_nilearn(voxels, labels):
    turn = nib.affines.from_matvec(nib.eulerangles.euler2mat(0.1, 0.05, -0.07) * 1.1)
    oblique = nifti(labels, turn @ AFFINE)
    aligned = resample_to_img(oblique, nifti(voxels), "nearest")
    assert_same(extract(nifti(voxels), oblique), extract(nifti(voxels), aligned))


@pytest.mark.parametrize(
    ("shift", "cause"),
    [(500, "no region has a voxel"), ([20, 0, 0], "outside the brain"), (22, "outside the image")],
)
def test_labels_in_another_space(voxels, labels, shift, cause):
    with pytest.raises(ValueError, match=f"'sub-07'.*{cause}.*different spaces"):
        extract(nifti(voxels), nifti(labels, moved(shift)))


def test_no_region_survives(voxels, labels):
    with pytest.raises(ValueError, match=r"'sub-07'.*none of the regions.*aparc.a2009s"):
        extract(nifti(voxels), nifti(labels), labels="destrieux")
    with pytest.raises(ValueError, match=r"Subject 0.*none of the regions"):
        RadiomicsExtractor().fit([(voxels, labels)]).transform([(voxels, 100 * labels)])
    with pytest.raises(ValueError, match=r"'sub-07'.*label image is empty"):
        extract(nifti(voxels), nifti(0 * labels))
    with pytest.raises(ValueError, match=r"'sub-07'.*no region has a voxel"):
        extract(nifti(voxels * np.nan), nifti(labels))


def test_labels_coded_255_as_floats_or_with_huge_numbers(clean, voxels, labels):
    first = clean.filter(regex="^1_").to_numpy()
    for mask in (255 * (labels == 1).astype(np.uint8), labels == 1, 614_454_277 * (labels == 1)):
        np.testing.assert_array_equal(extract(nifti(voxels), mask), first)
    floats = np.where(labels, labels + 1e-5, np.nan).astype(">f4")
    assert_same(extract(nifti(voxels), nifti(floats)), clean)


def test_intensities_given_as_labels(voxels, labels):
    for intensities in (voxels, voxels / 7, voxels / 1e4):
        with pytest.raises(ValueError, match=r"'sub-07'.*an intensity image"):
            extract(nifti(labels), nifti(intensities))


def test_real_scans_are_told_from_real_atlases(real_data):
    t1 = real_data / "radiomics/t1_mni/abide_0050002_T1_2mm.nii.gz"
    for scan in ["ixi/IXI012-HH-1211_T1brain.nii.gz", "radiomics/freesurfer_bert/mri/brain.mgz"]:
        with pytest.raises(ValueError, match="an intensity image"):
            extract(t1, labels_img=real_data / scan)
    for atlas, n_regions in [("aal116_1mm", 116), ("cc200_3mm", 200), ("destrieux_aseg_1mm", 148)]:
        image = nib.load(real_data / f"atlases/{atlas}.nii.gz")
        labels = "destrieux" if n_regions == 148 else None
        assert len(extract(t1, labels_img=image, labels=labels).dropna()) == n_regions * 328
        RadiomicsExtractor(image.slicer[::4, ::4, ::4]).fit([t1])


def test_absent_and_tiny_regions_are_nan_with_one_warning(clean, voxels, labels):
    without, tiny = np.where(labels == 2, 0, labels), np.where(labels > 1, 0, labels)
    tiny[8, 4, 4], tiny[8, 10, 4:6], tiny[10, 10, 10] = 2, 30, 99
    extractor = RadiomicsExtractor().set_output(transform="pandas")
    extractor.fit([(voxels, without), (voxels, labels)])
    with pytest.warns(UserWarning, match="2 of 3 subjects.*regions 2, 30 are absent") as caught:
        table = extractor.transform([(voxels, labels), (voxels, without), (voxels, tiny)])
    assert len(caught) == 1
    assert list(table.columns) == list(clean.index)
    undefined = table.isna().to_numpy()
    assert not undefined[0].any()
    np.testing.assert_array_equal(undefined[1], table.columns.str.startswith("2_"))
    np.testing.assert_array_equal(
        undefined[2], table.columns.str.contains("^2_.*glcm|^30_.*Robust")
    )


@pytest.mark.parametrize("scale", [2.0**-8, 2.0**8])
def test_default_bins_suit_any_units(clean, voxels, labels, scale):
    scaled = extract(nifti(voxels * scale), nifti(labels))
    assert_same(scaled.filter(like="glcm"), clean.filter(like="glcm"))


def test_normalising_removes_the_units_and_ignores_the_background(voxels, labels):
    settings = {"normalize": "nonzero", "bands": ["original", "wavelet"], "features": "firstorder"}
    expected = extract(voxels, labels, **settings)
    assert_same(extract(np.pad(voxels, 2) / 64, np.pad(labels, 2), **settings), expected)
    brain = voxels[voxels > 0]
    mean = (voxels[labels == 1].mean() - brain.mean()) / brain.std(ddof=1)
    assert expected["1_original_firstorder_Mean"] == pytest.approx(mean)


def test_too_many_levels_are_refused(voxels, labels):
    with pytest.raises(ValueError, match=r"'sub-07'.*grey levels.*limit is 1,024.*bin_count"):
        extract(voxels * 1e9, labels, bin_width=25)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_nan_voxels_lie_outside_every_region(voxels, labels, bad):
    holes = (np.random.default_rng(1).random(voxels.shape) < 0.05) | (voxels == 0)
    expected = extract(np.where(holes, 0, voxels), np.where(holes, 0, labels))
    voxels[holes] = bad
    assert_same(extract(voxels, labels), expected)
    assert extract(voxels, labels, voxel_size=0.7, normalize="image").notna().all()


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".mgz", ".hdr", ".img"])
def test_file_formats(clean, voxels, labels, tmp_path, suffix):
    paths = tmp_path / f"t1{suffix}", tmp_path / f"labels{suffix}"
    nib.save(nifti(voxels.astype(np.float32)), paths[0])
    nib.save(nifti(labels), paths[1])
    assert_same(extract(*paths), clean)


def test_scaled_integers_and_a_trailing_axis(clean, voxels, labels, tmp_path):
    scaled = nifti((2 * voxels - 20).astype(np.int16)[..., None])
    scaled.header.set_slope_inter(0.5, 10)
    nib.save(scaled, tmp_path / "t1.nii")
    assert_same(extract(tmp_path / "t1.nii", nifti(labels[..., None])), clean)


def test_bad_files_are_named(voxels, labels, tmp_path):
    path = tmp_path / "t1.nii.gz"
    with pytest.raises(FileNotFoundError, match=r"'sub-07'.*t1.nii.gz"):
        extract(path, nifti(labels))
    nib.save(nifti(np.stack([voxels, voxels], axis=-1)), path)
    with pytest.raises(ValueError, match=r"'sub-07' \(t1.nii.gz\).*4-D"):
        extract(path, nifti(labels))
    nib.save(nifti(voxels), path)
    path.write_bytes(path.read_bytes()[:-1000])
    with pytest.raises(ValueError, match=r"'sub-07' \(t1.nii.gz\).*truncated"):
        extract(path, nifti(labels))


def test_a_missing_scan_can_be_nan(clean, voxels, labels):
    X = [(None, nifti(labels)), (nifti(voxels), nifti(labels))]
    with pytest.warns(UserWarning, match="missing"):
        values = RadiomicsExtractor(on_missing="nan").fit_transform(X)
    assert np.isnan(values[0]).all()
    np.testing.assert_array_equal(values[1], clean)


def test_arrays_take_the_grid_of_their_partner(clean, voxels, labels):
    assert_same(extract(nifti(voxels), labels), clean)
    assert_same(extract(voxels, nifti(labels)), clean)
    with pytest.raises(ValueError, match="no affine to align"):
        extract(voxels, labels[1:])


def test_the_cache_reads_no_voxels_and_is_never_stale(voxels, labels, tmp_path, monkeypatch):
    X = [(tmp_path / "t1.nii", tmp_path / "labels.nii")]
    nib.save(nifti(voxels), X[0][0])
    nib.save(nifti(labels), X[0][1])
    extractor = RadiomicsExtractor(features="Mean", memory=tmp_path / "cache")
    first = extractor.fit_transform(X)
    with monkeypatch.context() as patch:
        patch.setattr(nib.arrayproxy.ArrayProxy, "_get_unscaled", None)
        np.testing.assert_array_equal(extractor.set_params(n_jobs=2).fit_transform(X), first)
    nib.save(nifti(2 * voxels), X[0][0])
    np.testing.assert_allclose(extractor.transform(X), 2 * first)
    assert not np.allclose(extractor.set_params(wavelet="haar").fit_transform(X), 2 * first)


def test_folds_that_find_other_labels_share_the_cache(voxels, labels, tmp_path):
    X = [(voxels, labels), (voxels, np.where(labels == 2, 0, labels))]
    extractor = RadiomicsExtractor(features="Mean", memory=tmp_path)
    assert extractor.fit(X[:1]).transform(X[:1]).shape == (1, 24)
    assert extractor.fit(X[1:]).transform(X[:1]).shape == (1, 16)
    assert len(list(tmp_path.rglob("radiomic_features/*"))) == 1


def test_a_saved_model_holds_its_atlas(clean, voxels, labels, tmp_path):
    nib.save(nifti(labels), tmp_path / "atlas.nii")
    fitted = RadiomicsExtractor(tmp_path / "atlas.nii").fit([nifti(voxels)])
    joblib.dump(fitted, tmp_path / "model.joblib")
    nib.save(nifti(0 * labels), tmp_path / "atlas.nii")
    loaded = joblib.load(tmp_path / "model.joblib")
    np.testing.assert_array_equal(loaded.transform([nifti(voxels)])[0], clean)


def test_nilearns_destrieux_atlas_names_its_regions(voxels, labels, monkeypatch):
    names = ["Background", "L G_cuneus", "L Medial_wall", *[f"R {n}" for n in range(3, 31)]]
    atlas = Bunch(maps=nifti(labels), labels=names)
    monkeypatch.setattr("nilearn.datasets.fetch_atlas_destrieux_2009", lambda **_: atlas)
    fitted = RadiomicsExtractor("destrieux").fit([nifti(voxels)])
    assert fitted.regions_ == {1: "L G_cuneus", 30: "R 30"}


@pytest.mark.parametrize("n_jobs", [2, 5])
def test_any_n_jobs_gives_the_same_bits(clean, voxels, labels, n_jobs):
    np.testing.assert_array_equal(extract(nifti(voxels), nifti(labels), n_jobs=n_jobs), clean)


def test_a_grid_tiles_slices_and_volumes_of_any_size():
    rng = np.random.default_rng(0)
    volume = rng.random((8, 6, 4))
    means = extract(volume, grid=2, bands="original", features="Mean")
    np.testing.assert_allclose(means, volume.reshape(2, 4, 2, 3, 2, 2).mean((1, 3, 5)).ravel())
    assert means.index[1] == "patch-0-0-1_original_firstorder_Mean"

    slices = [rng.random(shape) for shape in [(10, 11), (31, 17)]]
    energies = RadiomicsExtractor(grid=3, bands="original", features="Energy").fit_transform(slices)
    np.testing.assert_allclose(energies.sum(axis=1), [np.sum(each**2) for each in slices])


def test_slices_as_pictures_arrays_and_thin_volumes(voxels, tmp_path):
    pixels = voxels[:, :, 7].astype(np.uint8)
    expected = extract(pixels, grid=3)
    assert len(expected) == 9 * 4 * 41
    assert expected.notna().all()
    Image.fromarray(pixels).convert("RGB").save(tmp_path / "slice.png")
    assert_same(extract(tmp_path / "slice.png", grid=3), expected, rtol=1e-4)
    for axis in range(3):
        assert_same(extract(nifti(np.expand_dims(pixels, axis), np.eye(4)), grid=3), expected)


def test_a_slice_takes_its_regions_from_a_whole_atlas(voxels, labels):
    image, atlas = nifti(voxels).slicer[:, :, 7:8], nifti(labels)
    assert_same(extract(image, labels_img=atlas), extract(image, atlas.slicer[:, :, 7:8]))
    with pytest.raises(ValueError, match="fitted on 2-D"):
        RadiomicsExtractor(atlas).fit([image]).transform([nifti(voxels)])


def test_one_view_for_each_feature_class(voxels):
    X = pd.DataFrame({"t1": [nifti(voxels)]})
    classes = ["firstorder", "glcm"]
    views = make_views(**{c: (RadiomicsExtractor(grid=2, features=c), "t1") for c in classes})
    table = views.fit_transform(X)
    assert table.columns.str.partition("__").unique(0).tolist() == classes
    together = extract(nifti(voxels), grid=2)
    np.testing.assert_array_equal(table.filter(like="glcm__").iloc[0], together.filter(like="glcm"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "one source of regions"),
        ({"grid": 2, "labels_img": np.ones((4, 4, 4))}, "one source of regions"),
        ({"grid": 2, "bin_width": 5, "bin_count": 8}, "Choose one"),
        ({"grid": 2, "bin_count": 1025}, "bin_count"),
        ({"grid": 2, "bands": "wavelet-LL"}, "3-D images have no band"),
        ({"grid": 2, "features": "glcm_Dissimilarity"}, "has no feature"),
        ({"grid": 2, "features": "texture"}, "Give classes"),
        ({"grid": 2, "labels": [9]}, "labels asks for 9"),
        ({"grid": 2, "labels": ["insula"]}, "numbers"),
        ({"grid": 2, "voxel_size": [1, 2]}, "2 sizes for 3 axes"),
        ({"grid": 2, "voxel_size": 1e-3}, "past the limit"),
        ({"grid": 2, "voxel_size": 1e-200}, "past the limit"),
        ({"grid": 10**6}, "regions are past the limit"),
        ({"grid": 16}, "smaller grid"),
    ],
)
def test_bad_settings(voxels, settings, message):
    with pytest.raises(ValueError, match=message):
        extract(voxels, **settings)


def test_without_pyradiomics_the_error_gives_the_install_command(voxels, monkeypatch):
    monkeypatch.setitem(sys.modules, "radiomics.glrlm", None)
    with pytest.raises(ImportError, match=r"--no-build-isolation pyradiomics==3\.0\.1"):
        extract(voxels, grid=2, features="glrlm")


def test_a_read_only_install_without_a_home_works(tmp_path, run_python):
    package = tmp_path / "skneuro"
    source = Path(skneuro.__file__).parent
    shutil.copytree(source, package, ignore=shutil.ignore_patterns("__pycache__"))
    # Files in place of the folders: unlike permissions, that also stops root.
    for blocked in (package / "radiomics/__pycache__", tmp_path / "home"):
        blocked.touch()
    code = f"""
import os
os.environ.pop("NUMBA_CACHE_DIR", None)
os.environ["HOME"] = os.environ["XDG_CACHE_HOME"] = {str(tmp_path / "home")!r}
import numpy, skneuro
assert skneuro.__file__.startswith({str(package)!r})
extractor = skneuro.RadiomicsExtractor(grid=1, bands="original", features="Mean")
print(extractor.fit_transform([numpy.full((4, 4), 7.0)]).item())
"""
    assert float(run_python(code)) == 7
