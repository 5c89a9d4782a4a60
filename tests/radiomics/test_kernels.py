"""The kernels beside numpy, PyWavelets and scikit-image, which need no pyradiomics."""

import numpy as np
import pytest
import pywt
from scipy import stats
from skimage.feature import graycomatrix, graycoprops

from skneuro.radiomics._bins import grey_levels
from skneuro.radiomics._firstorder import FIRSTORDER, firstorder_features
from skneuro.radiomics._glcm import GLCM, glcm_features
from skneuro.radiomics._spectral import spectral_radii
from skneuro.radiomics._wavelet import filter_banks, filter_voxels, with_margins


@pytest.mark.parametrize("wavelet", ["coif1", "haar", "db3", "sym8", "bior2.2"])
@pytest.mark.parametrize("shape", [(8, 6, 10), (7, 9, 5), (2, 3, 21)])
def test_wavelet_bands_are_pywavelets(wavelet, shape):
    image = np.random.default_rng(0).normal(size=shape)
    even = np.pad(image, [(0, size % 2) for size in shape], mode="wrap")
    box = tuple(slice(1, size) for size in shape)
    expected = [band[box].ravel() for _, band in sorted(pywt.swtn(even, wavelet, 1)[0].items())]

    banks = filter_banks(wavelet, 3)
    slots = np.arange(image[box].size, dtype=np.int32).reshape(image[box].shape)
    values = np.empty((8, slots.size))
    filter_voxels(with_margins(image, box, banks), banks, slots, values)
    np.testing.assert_allclose(values, expected, atol=1e-13)


@pytest.mark.parametrize("count", [1, 7, 10, 32, 49])
def test_whole_numbers_on_bin_edges_fall_as_in_numpy(count):
    for span in range(1, 200):
        values = np.arange(-3.0, span - 2)
        edges = np.histogram_bin_edges(values, count)
        np.testing.assert_array_equal(
            grey_levels(values[None], None, count)[0], np.digitize(values, edges[1:-1])
        )


@pytest.mark.parametrize("n", [1, 2, 3, 17, 70])
def test_spectral_radii_are_lapacks(n):
    rng = np.random.default_rng(n)
    matrices = rng.normal(size=(16, n, n))
    matrices[:4] *= rng.random((4, n, n)) < 0.1
    matrices[4], matrices[5], matrices[6], matrices[7] = 0, np.eye(n), -np.eye(n)[::-1], 1
    matrices += matrices.transpose(0, 2, 1)
    radii = np.abs(np.linalg.eigvalsh(matrices)).max(axis=1)
    scale = np.maximum(radii, 1) * rng.choice([1, 1.5], 16)
    ours = spectral_radii((matrices / scale[:, None, None]).T.copy())
    np.testing.assert_allclose(ours, radii / scale, atol=1e-11)


@pytest.mark.parametrize("n", [3, 10, 501])
def test_first_order_features_are_scipys(n):
    values = np.random.default_rng(n).gamma(2, size=(1, n)) + 1e4
    levels = grey_levels(values, None, 8)
    ours = dict(zip(FIRSTORDER, firstorder_features(values, levels, 2.0)[0], strict=True))
    x = values[0]
    middle = x[(x >= np.percentile(x, 10)) & (x <= np.percentile(x, 90))]
    expected = {
        "Skewness": stats.skew(x),
        "Kurtosis": stats.kurtosis(x, fisher=False),
        "InterquartileRange": stats.iqr(x),
        "Median": np.median(x),
        "Variance": x.var(),
        "TotalEnergy": 2 * x @ x,
        "Entropy": stats.entropy(np.histogram(x, 8)[0], base=2),
        "RobustMeanAbsoluteDeviation": np.abs(middle - middle.mean()).mean(),
    }
    assert {name: ours[name] for name in expected} == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize(("size", "n_levels"), [(12, 5), (150, 3), (20, 100)])
def test_glcm_of_a_slice_is_scikit_images(size, n_levels):
    image = np.random.default_rng(size).integers(n_levels, size=(size, size), dtype=np.uint16)
    voxels = np.indices((1, size, size), dtype=np.int32).reshape(3, -1)
    ours = dict(zip(GLCM, glcm_features(voxels, image.reshape(1, -1))[0], strict=True))
    angles = np.arange(4) * np.pi / 4
    matrices = graycomatrix(image, [1], angles, n_levels, symmetric=True, normed=True)
    names = {"Contrast": "contrast", "Idm": "homogeneity", "JointEnergy": "ASM"}
    names |= {"Correlation": "correlation", "DifferenceAverage": "dissimilarity"}
    for name, theirs in names.items():
        assert ours[name] == pytest.approx(graycoprops(matrices, theirs).mean())
    entropies = stats.entropy(matrices.reshape(-1, 4), base=2)
    assert ours["JointEntropy"] == pytest.approx(entropies.mean())
