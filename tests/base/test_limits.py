"""Input past a limit is refused before memory is taken for it."""

import contextlib
import gzip
import re
import tracemalloc
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

import skneuro
from skneuro import (
    BrainSummaries,
    ConfoundRegressor,
    Connectome,
    FisherSelector,
    ManifoldFusion,
    MultiKernelSVM,
    MultiKernelSVMCV,
    RadiomicsExtractor,
    RegionSeries,
)

ATLAS = nib.Nifti1Image(np.ones((4, 4, 4), np.uint8), np.eye(4))
ONE_VIEW = {"all": slice(None)}


@contextlib.contextmanager
def refused(message):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message):
            yield
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


def header_alone(path, shape):
    header = nib.Nifti1Header()
    header.set_data_shape(shape)
    header["vox_offset"] = 352
    content = header.binaryblock + bytes(1000)
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    return pd.Series({"sub-07": path})


@pytest.mark.parametrize("name", ["scan.nii", "scan.nii.gz"])
@pytest.mark.parametrize(("side", "message"), [(30_000, "past the limit"), (300, "truncated")])
@pytest.mark.parametrize(
    ("extractor", "volumes"),
    [(RadiomicsExtractor(grid=2), ()), (BrainSummaries("reho"), (5,)), (RegionSeries(ATLAS), (5,))],
)
def test_a_header_that_claims_an_enormous_image(tmp_path, extractor, volumes, side, message, name):
    X = header_alone(tmp_path / name, (side, side, side, *volumes))
    with refused(f"'sub-07' .{name}.*{message}"):
        extractor.fit_transform(X)


def test_a_header_that_claims_an_enormous_run_or_atlas(tmp_path):
    path = header_alone(tmp_path / "scan.nii", (200, 200, 200, 1000)).item()
    with refused("image values are past the limit"):
        BrainSummaries("reho").fit_transform([path])
    with refused("labels_img: .*past the limit"):
        RegionSeries(path).fit([path])
    with refused("maps_img: 2,049 maps are past the limit"):
        RegionSeries(maps_img=header_alone(path, (90, 90, 90, 2049)).item()).fit([path])


def test_a_header_that_claims_an_enormous_array(tmp_path):
    path = tmp_path / "array.npy"
    with path.open("wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 100)}
        np.lib.format.write_array_header_1_0(file, header)
    with refused("array.npy.*truncated"):
        Connectome().fit([path])
    run = nib.Nifti1Image(np.random.default_rng(0).normal(size=(4, 4, 4, 9)), np.eye(4))
    with refused("array.npy.*truncated"):
        RegionSeries(ATLAS).fit_transform([(run, path)])


def test_connectome():
    series = np.random.default_rng(0).normal(size=(50, 1000))
    with refused("16,000 regions times lags"):
        Connectome("granger", order=16).fit_transform([series])
    with refused("edge values are past the limit"):
        Connectome().fit_transform([series] * 18_000)


def test_radiomics():
    image = np.ones((22, 22, 22))
    with refused("10,648 regions"):
        RadiomicsExtractor(grid=22).fit([image])
    with refused("feature values are past the limit"):
        RadiomicsExtractor(grid=21).fit_transform([image] * 3000)
    with refused("resampled voxels"):
        RadiomicsExtractor(grid=2, voxel_size=0.01).fit_transform([image])


@pytest.mark.parametrize("svm", [MultiKernelSVM, MultiKernelSVMCV])
@pytest.mark.parametrize(
    ("n_subjects", "n_views", "message"),
    [(30_001, 1, "30,001 subjects"), (30_000, 5, "kernel values"), (10, 501, "501 kernels")],
)
def test_kernels(svm, n_subjects, n_views, message):
    model = svm(views={str(view): [view] for view in range(n_views)})
    with refused(message):
        model.fit(np.zeros((n_subjects, n_views)), np.arange(n_subjects) % 2)


@pytest.mark.filterwarnings("ignore:The number of unique classes")
@pytest.mark.parametrize(
    "estimator", [FisherSelector(), ManifoldFusion(views=ONE_VIEW), MultiKernelSVM(views=ONE_VIEW)]
)
def test_ids_given_as_labels(estimator):
    with refused("10,000 classes .* not IDs"):
        estimator.fit(np.zeros((10_000, 2)), np.arange(10_000))


def test_covariates():
    with refused("1,001 categories"):
        X = pd.DataFrame({"x": 0.0, "scanner": np.arange(10_010) % 1001})
        ConfoundRegressor("scanner").fit(X.astype({"scanner": "category"}))


def test_the_manual_states_limits_for_every_estimator():
    page = Path(__file__).parents[2].joinpath("docs/limits.md").read_text()
    estimators = {name for name in skneuro.__all__ if name[0].isupper()}
    assert estimators <= set(re.findall(r"`(\w+)`", page))
