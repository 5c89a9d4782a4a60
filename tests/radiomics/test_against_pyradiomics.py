import logging

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from scipy import ndimage

from skneuro import RadiomicsExtractor

radiomics = pytest.importorskip("radiomics.imageoperations") and pytest.importorskip("radiomics")
reference = pytest.importorskip("tests.radiomics.reference")
radiomics.logger.setLevel(logging.ERROR)

BINS = [({"bin_width": 25}, {"binWidth": 25}), ({"bin_count": 32}, {"binCount": 32})]
EVERYTHING = {"bands": ["original", "wavelet"], "features": ["firstorder", "glcm", "Imc1", "Imc2"]}


def extract(image, labels, spacing, /, **settings):
    affine = np.diag([*spacing, 1, 1][:4])
    X = [(nib.Nifti1Image(image, affine), nib.Nifti1Image(labels, affine))]
    extractor = RadiomicsExtractor(**settings).set_output(transform="pandas")
    return extractor.fit_transform(X).iloc[0], extractor


def assert_agree(ours, theirs, atol=1e-9):
    assert set(ours.index) == set(theirs)
    theirs = pd.Series(theirs)[ours.index]
    wrong = ~np.isclose(ours, theirs, rtol=1e-6, atol=atol)
    assert not wrong.any(), pd.DataFrame({"ours": ours, "theirs": theirs})[wrong]


def blobs(shape, seed=0):
    """A whole-number image, and three ragged regions that touch its edges."""
    rng = np.random.default_rng(seed)
    image = np.rint(300 + 400 * ndimage.gaussian_filter(rng.normal(size=shape), 0.8))
    field = ndimage.gaussian_filter(rng.normal(size=shape), 1.5)
    return image, np.digitize(field, np.quantile(field, [0.2, 0.5, 0.8])).astype(np.int32)


def all_bands(image, spacing, wavelet="coif1"):
    original = reference.as_itk(image, spacing)
    return {"original": original} | reference.pyradiomics_bands(original, wavelet)


@pytest.fixture(scope="module")
def bert(real_data):
    folder = real_data / "radiomics/freesurfer_bert/mri"
    image = nib.load(folder / "brain.mgz").get_fdata()
    labels = np.asarray(nib.load(folder / "aparc.a2009s+aseg.mgz").dataobj, dtype=np.int32)
    return image, labels, reference.pyradiomics_bands(reference.as_itk(image, (1, 1, 1)))


@pytest.mark.parametrize(("ours", "theirs"), BINS)
def test_all_48544_features_of_a_real_brain(bert, ours, theirs):
    image, labels, bands = bert
    values, fitted = extract(image, labels, (1, 1, 1), labels="destrieux", **ours)
    assert len(values) == 48_544
    expected = reference.pyradiomics_regions(
        bands, labels, fitted.regions_, fitted.features_, **theirs
    )
    assert_agree(values, expected, atol=1e-12)


@pytest.mark.parametrize(("ours", "theirs"), BINS)
@pytest.mark.parametrize(
    ("shape", "wavelet"), [((13, 10, 11), "coif1"), ((9, 12, 7), "db4"), ((31, 26), "haar")]
)
def test_odd_shapes_slices_and_other_wavelets(shape, wavelet, ours, theirs):
    image, labels = blobs(shape)
    spacing = (1, 1.5, 2)[: len(shape)]
    values, fitted = extract(image, labels, spacing, wavelet=wavelet, **EVERYTHING, **ours)
    bands = all_bands(image, spacing, wavelet)
    expected = reference.pyradiomics_regions(bands, labels, [1, 2, 3], fitted.features_, **theirs)
    assert_agree(values, expected)


@pytest.mark.parametrize(("ours", "theirs"), BINS)
def test_flat_and_thin_regions(ours, theirs):
    image, labels = blobs((10, 10, 10))
    image[labels == 1] = 70.0
    labels[5, 2:8, 5] = 4
    labels[2:9, 2:9, 0] = 5
    values, fitted = extract(image, labels, (1, 1, 1), **EVERYTHING | {"bands": "original"}, **ours)
    bands = {"original": reference.as_itk(image, (1, 1, 1))}
    expected = reference.pyradiomics_regions(bands, labels, range(1, 6), fitted.features_, **theirs)
    assert_agree(values, expected, atol=1e-7)


@pytest.mark.parametrize("shape", [(9, 10, 11), (20, 21)])
def test_classes_borrowed_from_pyradiomics(shape):
    image, labels = blobs(shape)
    spacing = (1, 1.5, 2)[: len(shape)]
    classes = ["glrlm", "shape", "glszm", "gldm", "ngtdm_Busyness"]
    values, fitted = extract(image, labels, spacing, features=classes, labels=[2, 1])
    shapes = {name: fitted.features_[name] for name in fitted.features_ if "shape" in name}
    textures = {name: fitted.features_[name] for name in fitted.features_ if name not in shapes}
    bands = all_bands(image, spacing)
    original = {"original": bands.pop("original")}
    expected = reference.pyradiomics_regions(bands, labels, [1, 2], textures, binCount=32)
    assert_agree(values, expected | reference.pyradiomics_regions(original, labels, [1, 2], shapes))


@pytest.mark.parametrize("voxel_size", [2.0, [0.8, 0.75, 1.6]])
def test_normalising_and_resampling(voxel_size):
    image, labels = blobs((20, 16, 12))  # whole new voxels: pyradiomics pads a part with 0
    spacing = (1, 1.5, 2)
    values, fitted = extract(
        image,
        labels,
        spacing,
        normalize="image",
        normalize_scale=100,
        voxel_size=voxel_size,
        bin_width=25,
        **EVERYTHING,
    )
    new_spacing = np.broadcast_to(voxel_size, 3).tolist()
    resampled, mask = radiomics.imageoperations.resampleImage(
        radiomics.imageoperations.normalizeImage(
            reference.as_itk(image, spacing), normalizeScale=100
        ),
        reference.as_itk(labels, spacing),
        resampledPixelSpacing=new_spacing,
        padDistance=100,
    )
    image, labels = (reference.SimpleITK.GetArrayFromImage(each).T for each in (resampled, mask))
    expected = reference.pyradiomics_regions(
        all_bands(image, new_spacing), labels, [1, 2, 3], fitted.features_, binWidth=25
    )
    assert_agree(values, expected, atol=1e-6)
