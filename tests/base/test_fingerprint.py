import os
import shutil
import time

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from skneuro._base import fingerprint as module
from skneuro._base.fingerprint import file_digest, fingerprint


def all_differ(*values):
    return len(set(map(fingerprint, values))) == len(values)


def image(value=0, kind=nib.Nifti1Image):
    return kind(np.full((2, 2, 2, 3), value, np.float32), np.eye(4))


def test_a_file_is_its_content_wherever_it_lies(tmp_path):
    (tmp_path / "a.txt").write_text("1 2")
    shutil.copy(tmp_path / "a.txt", tmp_path / "b.txt")
    assert fingerprint(tmp_path / "a.txt") == fingerprint(str(tmp_path / "b.txt"))


@pytest.mark.parametrize("settled", [False, True])
def test_an_edit_that_keeps_the_size_and_the_time_is_seen(tmp_path, monkeypatch, settled):
    if settled:
        monkeypatch.setattr(module, "_COARSEST_CLOCK_NS", 0)
    path, keys = tmp_path / "a.txt", set()
    for text in ("1 2", "2 1"):
        path.write_text(text)
        os.utime(path, (0, 0))
        keys.add(fingerprint(path))
        time.sleep(0.02 * settled)
    assert len(keys) == 2


def test_the_sidecar_counts_for_the_key_but_not_for_the_digest(tmp_path):
    path = tmp_path / "bold.nii.gz"
    image().to_filename(path)
    seen = []
    for t_r in (2, 3):
        (tmp_path / "bold.json").write_text(f'{{"RepetitionTime": {t_r}}}')
        seen += [fingerprint(path), fingerprint(nib.load(path)), file_digest(path)]
    assert len(set(seen)) == 5
    assert seen[2] == seen[5]


@pytest.mark.parametrize("name", ["scan.hdr", "scan.hdr.gz"])
def test_a_header_stands_for_its_voxels_too(tmp_path, name):
    image(0, nib.Nifti1Pair).to_filename(tmp_path / name)
    before = fingerprint(tmp_path / name)
    image(1, nib.Nifti1Pair).to_filename(tmp_path / name)
    assert fingerprint(tmp_path / name) != before


def test_words_stay_apart_when_files_bear_their_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("pearson", "partial"):
        (tmp_path / name).touch()
    assert all_differ("pearson", "partial", "a\0b", "x" * 5000, "~nobody/x")


def test_images_differ_by_voxels_affine_and_unit_of_time():
    milliseconds = image()
    milliseconds.header.set_xyzt_units(t="msec")
    moved = nib.Nifti1Image(image().dataobj, np.diag([-1, 1, 1, 1]))
    assert all_differ(image(), image(1), moved, milliseconds)


def test_an_image_follows_its_voxels_and_not_its_last_name(tmp_path):
    image().to_filename(tmp_path / "a.nii")
    loaded = nib.load(tmp_path / "a.nii", mmap=False)
    loaded.to_filename(tmp_path / "b.nii")
    before = fingerprint(loaded)
    image(1).to_filename(tmp_path / "a.nii")
    assert fingerprint(loaded) != before


def test_arrays_differ_by_shape_dtype_and_mask():
    a = np.arange(4).reshape(2, 2)
    assert all_differ(a, a.T, a.ravel(), a.view(float), np.ma.array(a, mask=a > 2), a.tolist())


def test_tables_differ_by_cells_labels_and_dtypes(tmp_path):
    path = tmp_path / "a.txt"
    path.write_text("1")
    X = pd.DataFrame({"id": [2**60, 1], "age": [1.5, 2.0], "scan": [str(path), None]})
    before = fingerprint(X)
    assert fingerprint(X.copy()) == before
    assert all_differ(
        X,
        X.assign(id=[2**60 + 1, 1]),
        X.astype({"id": "category"}),
        X.iloc[:, ::-1],
        X.rename(columns=str.upper),
        X.set_axis(["a", "b"]),
    )
    path.write_text("2")
    assert fingerprint(X) != before


def test_a_wide_table_looks_for_no_file_among_its_names_and_numbers(monkeypatch):
    X = pd.DataFrame(np.zeros((3, 50_000))).add_prefix("edge_").assign(site="A")
    asked = []
    monkeypatch.setattr(os.path, "isfile", asked.append)
    fingerprint(X)
    assert asked == ["A"] * 3


def test_estimators_differ_by_settings_and_by_what_a_clone_keeps():
    scaler = StandardScaler()
    assert fingerprint(clone(scaler).fit([[0], [1]])) == fingerprint(scaler)
    assert all_differ(
        scaler,
        StandardScaler(with_mean=False),
        StandardScaler().set_output(transform="pandas"),
        FrozenEstimator(StandardScaler().fit([[0], [1]])),
        FrozenEstimator(StandardScaler().fit([[0], [2]])),
    )


@pytest.mark.parametrize(
    "source",
    [
        "f = lambda x: x + {}",
        "def f(x, by={}): return f(x + by)",
        "BY = {}\ndef f(x): return [v + BY for v in x]",
        "def g(x): return x + {}\ndef f(x): return g(x)",
        "f = (lambda by: lambda x: x + by)({})",
        "import functools\nf = functools.partial(lambda x, by: x + by, by={})",
        "class f:\n    def transform(self, x): return super().transform(x) + {}",
    ],
)
def test_editing_a_script_s_code_changes_the_key_and_moving_it_does_not(source):
    def key(text):
        script = {"__name__": "__main__"}
        exec(text, script)
        return fingerprint(FunctionTransformer(script["f"]))

    assert key(source.format(1)) == key("\n\n" + source.format(1))
    assert key(source.format(1)) != key(source.format(2))
