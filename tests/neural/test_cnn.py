import errno
import gzip
import io
import os
import tempfile
from collections import Counter
from pathlib import Path

import joblib
import nibabel as nib
import numpy as np
import pandas as pd
import pytest
import torch
from nibabel.affines import from_matvec
from nilearn.image import resample_img
from scipy import ndimage
from sklearn import config_context
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, ParameterGrid
from sklearn.pipeline import make_pipeline

from skneuro import BrainSummaryCNN
from skneuro.neural import _cnn_training, _volume_store, _volumes
from skneuro.neural._volume_store import VolumeStore
from skneuro.neural._volumes import Layout, stack_channels

SHAPE = (8, 9, 7)
AFFINE = from_matvec(np.diag([-3.0, 3, 3]), [12, -12, -9])
PLANTED = np.s_[1:4, 5:8, 2:5]
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def small(**params):
    defaults = {"n_blocks": 1, "dense_units": 16, "max_epochs": 2, "random_state": 0}
    return BrainSummaryCNN(**{"n_filters": 4} | defaults | params)


def cohort(n_subjects=12, effect=0.0, n_classes=2, seed=0):
    """A 3-D and a 4-D column. The effect is in the last channel."""
    y = np.arange(n_subjects) % n_classes
    voxels = np.random.default_rng(seed).normal(5, 1, (n_subjects, *SHAPE, 3)).astype(np.float32)
    voxels[:, *PLANTED, 2] += effect * y[:, None, None, None]
    voxels[:, 0] = 0
    X = pd.DataFrame(
        {
            "reho": [nib.Nifti1Image(v[..., 0], AFFINE) for v in voxels],
            "networks": [nib.Nifti1Image(v[..., 1:], AFFINE) for v in voxels],
        },
        index=[f"sub-{i:02d}" for i in range(n_subjects)],
    )
    return X, y


def on_disk(X, folder, suffix=".nii.gz"):
    paths = X.copy()
    for row, column in np.ndindex(X.shape):
        paths.iloc[row, column] = path = str(folder / f"{row}-{column}{suffix}")
        nib.save(X.iloc[row, column], path)
    return paths


def changed(X, function):
    return X.map(lambda image: nib.Nifti1Image(function(image.get_fdata()), image.affine))


def spy(monkeypatch, module, name):
    calls, function = [], getattr(module, name)

    def record(*args, **kwargs):
        calls.append(args)
        return function(*args, **kwargs)

    monkeypatch.setattr(module, name, record)
    return calls


@pytest.fixture(scope="module")
def fitted():
    X, y = cohort()
    cnn = small().fit(X, y)
    return cnn, X, cnn.transform(X)


@pytest.fixture(scope="module")
def trained():
    return small(n_filters=8, max_epochs=15, learning_rate=3e-3).fit(*cohort(80, effect=1.5))


def test_it_learns_a_planted_effect(trained):
    X, y = cohort(60, effect=1.5, seed=1)
    assert roc_auc_score(y, trained.predict_proba(X)[:, 1]) > 0.95
    assert trained.score(X, y) > 0.85


@pytest.mark.parametrize("method", ["saliency_maps", "occlusion_maps"])
def test_maps_fall_on_the_planted_region(trained, method):
    X, y = cohort(20, effect=1.5, seed=1)
    options = {"box_size": 6} if method == "occlusion_maps" else {}
    maps = getattr(trained, method)(X, **options)
    assert maps.index.equals(X.index)
    np.testing.assert_array_equal(maps.iloc[0].affine, AFFINE)
    values = np.array([image.get_fdata() for image in maps])
    contrast = values[y == 1].mean(axis=0) - values[y == 0].mean(axis=0)
    assert contrast[PLANTED].max() == contrast.max()
    assert contrast[PLANTED].mean() > 5 * np.abs(contrast).mean()
    opposite = getattr(trained, method)(X[:1], target=0, **options).iloc[0].get_fdata()
    np.testing.assert_allclose(opposite, -values[0], atol=1e-5)


def test_saliency_names_the_channel(trained):
    X, _ = cohort(2, effect=1.5, seed=1)
    shares = trained.saliency_maps(X, per_channel=True).iloc[1].get_fdata()
    assert shares[PLANTED].sum(axis=(0, 1, 2)).argmax() == 2
    with pytest.raises(ValueError, match="target='autism' is not a class"):
        trained.saliency_maps(X, "autism")


def test_standardisation_comes_from_the_training_subjects(fitted):
    cnn, X, features = fitted
    voxels = np.array([np.concatenate([a.dataobj[..., None], b.dataobj], -1) for a, b in X.values])
    np.testing.assert_allclose(cnn.mean_, voxels.mean(axis=0), rtol=1e-5)
    np.testing.assert_allclose(cnn.scale_**2, voxels[:, 1:].var(axis=0).mean((0, 1, 2)), rtol=1e-4)
    assert not np.allclose(cnn.transform(changed(X, lambda v: 2 * v)), features, atol=1e-2)


@pytest.mark.parametrize("unit", [2.0**-20, 2.0**20])
def test_units_do_not_matter(fitted, unit):
    X = changed(fitted[1], lambda voxels: unit * voxels)
    np.testing.assert_allclose(small().fit_transform(X, cohort()[1]), fitted[2], atol=1e-5)


def test_a_constant_channel_is_ignored():
    X, y = cohort()
    cnn = small().fit(X.assign(reho=changed(X, lambda v: 0 * v + 0.1).reho), y)
    other = X.assign(reho=X.reho.to_numpy()[::-1])
    assert np.isfinite(cnn.transform(X)).all()
    np.testing.assert_array_equal(cnn.transform(X), cnn.transform(other))


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".mgz", ".img"])
def test_file_formats(fitted, tmp_path, suffix):
    cnn, X, features = fitted
    np.testing.assert_allclose(cnn.transform(on_disk(X, tmp_path, suffix)), features, atol=1e-5)


def test_storage_details_do_not_matter(fitted):
    cnn, X, features = fitted
    reoriented = X.map(lambda image: image.as_reoriented([[2, -1], [0, 1], [1, -1]]))
    rounded = X.map(
        lambda image: nib.Nifti1Image(image.dataobj, image.affine + np.diag([1e-5, 0, 0, 0]))
    )
    with_nan = changed(X, lambda v: np.where(v == 0, np.nan, v))
    trailing = changed(X, lambda v: v[..., None])
    cropped = X.map(lambda image: image.slicer[1:])
    for same in (reoriented, rounded, with_nan, trailing, cropped):
        np.testing.assert_allclose(cnn.transform(same), features, atol=1e-5)


def test_scaled_integers(fitted, tmp_path):
    cnn, X, features = fitted
    X = X.map(lambda image: nib.Nifti1Image(image.dataobj, image.affine, dtype=np.int16))
    np.testing.assert_allclose(cnn.transform(on_disk(X, tmp_path)), features, atol=2e-3)


def test_resampling_equals_nilearn():
    image = cohort()[0].reho.iloc[0]
    affine = from_matvec(2 * nib.eulerangles.euler2mat(0.3, 0.1), [-9, -12, -9])
    volume, _ = stack_channels([image], Layout([1], (14, 15, 13), affine), recenter=False)
    options = {"interpolation": "linear", "force_resample": True, "copy_header": True}
    expected = resample_img(image, affine, (14, 15, 13), **options).get_fdata()
    inside = expected != 0
    assert inside.sum() > 800
    np.testing.assert_allclose(volume[inside, 0], expected[inside], atol=1e-4)


def test_a_coarser_grid_averages_and_keeps_positions():
    noise = np.random.default_rng(0).normal(10, 1, (40, 40, 40))
    noise[8:12, 20:24, 28:32] += 100
    image = nib.Nifti1Image(noise, np.diag([-1.0, 1, 1, 1]))
    cnn = small(voxel_size=4, max_epochs=1).fit([image] * 4, [0, 1, 0, 1])
    coarse = cnn.mean_[..., 0]
    assert coarse.shape == (10, 10, 10)
    peak = nib.affines.apply_affine(cnn.affine_, ndimage.maximum_position(coarse))
    np.testing.assert_allclose(peak, [-9.5, 21.5, 29.5])
    assert coarse[:5, :4].std() < 0.17  # a mean of 64 voxels has 0.125; interpolation, 0.35


def test_sites_may_differ_in_grid():
    X, y = cohort()
    X.iloc[::2] = X.iloc[::2].map(lambda image: image.slicer[:, 2:])
    X.iloc[1::2] = X.iloc[1::2].map(lambda image: image.slicer[:, :-2])
    assert small().fit(X, y).mean_.shape == (*SHAPE, 3)


def moved(image, millimetres):
    return nib.Nifti1Image(image.dataobj, from_matvec(np.eye(3), [0, millimetres, 0]) @ AFFINE)


def test_images_in_another_space(fitted):
    cnn, X, _ = fitted
    with pytest.raises(ValueError, match=r"'sub-00'.*outside the network's grid.*recenter"):
        cnn.transform(X.map(moved, millimetres=60))
    with pytest.warns(UserWarning, match="12 of 12 subjects.*cut off") as caught:
        cnn.transform(X.map(moved, millimetres=6))
    assert len(caught) == 1


def test_recenter_undoes_a_shift():
    X, y = cohort()
    cnn, far = small(recenter=True).fit(X, y), X.map(moved, millimetres=60)
    np.testing.assert_allclose(cnn.transform(far), cnn.transform(X), atol=1e-4)
    shift = cnn.saliency_maps(far[:1]).iloc[0].affine - cnn.saliency_maps(X[:1]).iloc[0].affine
    np.testing.assert_allclose(shift[:3, 3], [0, 60, 0], atol=1e-4)


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        (np.ones((*SHAPE, 5)), r"5 volume\(s\), where its column holds 1"),
        (np.ones((4, 4)), "2-D"),
        (nib.Nifti1Image(np.ones(SHAPE, np.float32), AFFINE).header, "not an image"),
        ("absent.nii.gz", "no such file"),
        (None, "empty cell"),
    ],
)
def test_a_bad_cell_names_its_subject(fitted, cell, message):
    cnn, X, _ = fitted
    X = X.copy()
    X.iat[3, 0] = cell
    for call in (cnn.predict, lambda X: small().fit(X, cohort()[1])):
        with pytest.raises(ValueError, match=f"'sub-03'.*{message}"):
            call(X)


def test_truncated_and_empty_files(fitted, tmp_path):
    cnn, X, _ = fitted
    with pytest.raises(ValueError, match=r"'sub-00'.*every voxel is zero"):
        cnn.predict(changed(X, np.zeros_like))
    X = on_disk(X, tmp_path)
    path = Path(X.iloc[3, 1])
    path.write_bytes(gzip.compress(gzip.decompress(path.read_bytes())[:-100]))
    with pytest.raises(ValueError, match=r"(?s)'sub-03'.*3-1.nii.gz.*truncated"):
        cnn.predict(X)


def test_subjects_without_scans():
    X, y = cohort()
    X.iloc[0, 0] = None
    cnn = small(on_missing="nan")
    with pytest.warns(UserWarning, match="the scan is missing"):
        features, probabilities = cnn.fit_transform(X, y), cnn.predict_proba(X)
    assert np.isnan(features[0]).all()
    np.testing.assert_allclose(features[1:], small().fit_transform(X[1:], y[1:]))
    np.testing.assert_allclose(probabilities[0], [5 / 11, 6 / 11])


@pytest.mark.parametrize(
    ("params", "shape", "message"),
    [
        ({"voxel_size": 0.005}, SHAPE, "coarser voxel_size"),
        ({"n_filters": 512, "n_blocks": 4}, SHAPE, "Lower n_filters"),
        ({}, (2, 2, 2, 600), "600 channels"),
    ],
)
def test_limits(params, shape, message):
    with pytest.raises(ValueError, match=message):
        small(**params).fit([np.ones(shape)] * 4, [0, 1, 0, 1])


@pytest.mark.parametrize("labels", [["td", "asd"], [False, True], [1, 2], [-1, 1], list("abc")])
def test_labels(labels):
    X, y = cohort(n_classes=len(labels))
    cnn = small().fit(X, np.array(labels)[y])
    assert cnn.classes_.tolist() == sorted(labels)
    assert set(cnn.predict(X)) <= set(labels)
    np.testing.assert_allclose(cnn.predict_proba(X).sum(axis=1), 1)


def test_class_weight_moves_the_probabilities():
    X, y = cohort(24)
    settings = {"early_stopping": False, "max_epochs": 5, "learning_rate": 0.01}
    low, high = (small(class_weight={1: w}, **settings).fit(X, y) for w in (0.05, 20))
    assert low.predict_proba(X)[:, 1].mean() < 0.3 < 0.7 < high.predict_proba(X)[:, 1].mean()


def test_a_class_of_one_and_a_last_batch_of_one():
    X, _ = cohort(9)
    cnn = small(n_blocks=4).fit(X, [1] + [0] * 8)
    assert list(cnn.history_) == ["train_loss"]


def test_early_stopping_keeps_people_on_one_side(monkeypatch):
    X, y = cohort(24)
    people = np.arange(24) % 12
    calls = spy(monkeypatch, _cnn_training, "train")
    with config_context(enable_metadata_routing=True):
        make_pipeline(small(), "passthrough").fit(X, y, groups=people)
    _, _, training, validation = calls[0]
    assert not set(people[training.rows]) & set(people[validation.batches.rows])
    assert len(training.rows) + len(validation.batches.rows) == 24


def test_divergence_is_an_error():
    with pytest.raises(ValueError, match="diverged"):
        small(learning_rate=1e30).fit(*cohort())


def test_jobs_and_backends_change_nothing(fitted):
    with joblib.parallel_config("loky"):
        features = small(n_jobs=2).fit_transform(*cohort())
    np.testing.assert_allclose(features, fitted[2], atol=1e-6)


def test_the_papers_grid_is_a_search():
    grid = {
        "n_blocks": [2, 3, 4],
        "n_filters": [32, 64, 128],
        "dropout": [0.4, 0.5, 0.6],
        "dense_units": [128, 256, 512, 1024],
    }
    points = [{k: [v] for k, v in ParameterGrid(grid)[i].items()} for i in (0, 10)]
    search = GridSearchCV(small(max_epochs=1), points, cv=2, error_score="raise").fit(*cohort())
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()


def test_each_file_is_read_once(tmp_path, monkeypatch):
    X, y = cohort()
    X = on_disk(X, tmp_path)
    reads = spy(monkeypatch, _volumes, "read_voxels")
    small(max_epochs=3).fit_transform(X, y)
    assert Counter(image.get_filename() for image, _ in reads) == Counter(X.to_numpy().ravel())


def test_memory_spares_training_and_is_never_stale(tmp_path, monkeypatch):
    X, y = cohort()
    X, cache = on_disk(X, tmp_path), tmp_path / "cache"
    features = small(memory=cache).fit_transform(X, y)
    fits, reads = (
        spy(monkeypatch, _cnn_training, "train"),
        spy(monkeypatch, _volumes, "read_voxels"),
    )
    again = small(memory=cache, n_jobs=2)
    np.testing.assert_array_equal(again.fit_transform(X, np.array(["a", "b"])[y]), features)
    assert again.predict(X)[0] in "ab"
    assert not fits and not reads

    small(memory=cache).fit(X, 1 - y)
    small(memory=cache).fit(X, y, groups=np.arange(12) // 2)
    small(memory=cache, dropout=0.1).fit(X, y)
    nib.save(cohort(seed=1)[0].iloc[0, 0], X.iloc[0, 0])
    small(memory=cache).fit(X, y)
    assert len(fits) == 4
    assert not np.allclose(again.transform(X)[0], features[0])


@pytest.mark.parametrize("error", [None, KeyboardInterrupt])
def test_no_temporary_file_is_left(tmp_path, monkeypatch, error):
    files, make, train = [], tempfile.TemporaryFile, _cnn_training.train

    def in_folder(**options):
        files.append(make(dir=tmp_path, **options))
        return files[-1]

    def interrupted(*args, **kwargs):
        assert os.fstat(files[0].fileno()).st_size > 0
        if error:
            raise error
        return train(*args, **kwargs)

    monkeypatch.setattr(tempfile, "TemporaryFile", in_folder)
    monkeypatch.setattr(_cnn_training, "train", interrupted)
    cnn = small()
    if error:
        with pytest.raises(error):
            cnn.fit(*cohort())
    else:
        cnn.fit(*cohort())
    assert files[0].closed and not list(tmp_path.iterdir())
    assert hasattr(cnn, "weights_") == (error is None)


def test_a_full_disk_names_the_remedy(monkeypatch):
    class Full(io.BytesIO):
        def writelines(self, lines):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **options: Full())
    with pytest.raises(ValueError, match=r"No space left.*TMPDIR"):
        small().fit(*cohort())


def test_the_store_gives_back_what_it_was_given():
    rng = np.random.default_rng(0)
    volumes = rng.normal(size=(4, 5, 4, 3, 2)).astype(np.float32)
    volumes *= rng.random((4, 5, 4, 3, 1)) < np.reshape([0.1, 0.5, 0.9, 1], (4, 1, 1, 1, 1))
    with VolumeStore() as store:
        records = [store.add(volume) for volume in volumes]
        mean, scale = store.moments(records)
        loaded = store.load(records[::-1], mean, scale)
    np.testing.assert_array_equal(loaded, (volumes[::-1] - mean) / scale)


def test_volumes_held_on_the_device_train_alike(fitted, monkeypatch):
    monkeypatch.setattr(_volume_store, "_spare_bytes", lambda device: 2**30)
    reads = spy(monkeypatch, VolumeStore, "load")
    cnn = small().fit(*cohort())
    assert len(reads) == 12
    np.testing.assert_allclose(cnn.transform(fitted[1]), fitted[2], atol=0.02)


def test_a_model_predicts_where_its_device_is_absent(fitted):
    X, y = cohort()
    cnn = small().fit(X, y).set_params(device="cuda:99")
    np.testing.assert_allclose(cnn.transform(X), fitted[2], atol=1e-3)
    with pytest.raises(ValueError, match="not available"):
        cnn.fit(X, y)


@needs_gpu
@pytest.mark.parametrize("spare_bytes", [0, 2**30])
def test_it_learns_on_a_gpu(monkeypatch, spare_bytes):
    monkeypatch.setattr(_volume_store, "_spare_bytes", lambda device: spare_bytes)
    cnn = small(n_filters=8, max_epochs=15, learning_rate=3e-3, device="cuda")
    cnn.fit(*cohort(80, effect=1.5))
    X, y = cohort(60, effect=1.5, seed=1)
    assert roc_auc_score(y, cnn.predict_proba(X)[:, 1]) > 0.95
    assert cnn.saliency_maps(X[:1]).iloc[0].shape == SHAPE
