import json

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skneuro import BrainSummaries
from tests.summaries.reference import as_image, smooth_run, summarize

DATA = smooth_run(shape=(3, 3, 3))[0].astype(np.float32)


def save(path, zoom, unit="sec"):
    image = as_image(DATA, zoom)
    image.header.set_xyzt_units("mm", unit)
    path.parent.mkdir(parents=True, exist_ok=True)
    image.to_filename(path)
    return path


def write_sidecar(path, t_r):
    path.write_text(json.dumps({"RepetitionTime": t_r}), encoding="utf-8-sig")


def assert_t_r(expected, run, *cells, **params):
    assert_allclose(
        summarize(run, "alff", *cells, **params)["alff"],
        summarize(DATA, "alff", t_r=expected)["alff"],
    )


@pytest.mark.parametrize(
    ("zoom", "unit", "t_r"),
    [
        (0.72, "sec", 0.72),
        (3, "unknown", 3),
        (1500, "msec", 1.5),
        (1000, "msec", 1),
        (3e6, "usec", 3),
    ],
)
def test_the_header_is_read_in_its_units(tmp_path, zoom, unit, t_r):
    assert_t_r(t_r, save(tmp_path / "run.nii", zoom, unit))


def test_an_mgz_header_is_in_milliseconds(tmp_path):
    image = nib.MGHImage(DATA, as_image(DATA).affine)
    image.header["tr"] = 1500
    image.to_filename(tmp_path / "run.mgz")
    assert_t_r(1.5, tmp_path / "run.mgz")


@pytest.mark.parametrize(
    ("zoom", "unit", "words"),
    [(0, "sec", "0 s"), (1, "sec", "exactly 1"), (2000, "sec", "2000 s"), (2, "msec", "0.002 s")],
)
def test_a_doubtful_header_is_an_error_only_when_the_tr_is_needed(tmp_path, zoom, unit, words):
    X = pd.Series([save(tmp_path / "run.nii", zoom, unit)], index=["sub-07"])
    message = rf"Subject 'sub-07' \(run.nii\): the header gives a TR of {words}.*Pass t_r"
    for model in (BrainSummaries("alff"), BrainSummaries("reho", low_pass=0.1)):
        with pytest.raises(ValueError, match=message):
            model.fit_transform(X)
    assert summarize(X.iloc[0], "reho")["reho"].any()
    assert_t_r(1, X.iloc[0], t_r=1)


def test_column_then_parameter_then_sidecar_then_header(tmp_path):
    run = save(tmp_path / "run.nii.gz", 3)
    (tmp_path / "run.json").write_text("{}")
    assert_t_r(3, run, np.nan)
    write_sidecar(tmp_path / "run.json", 2.5)
    assert_t_r(2.5, run)
    assert_t_r(2.5, nib.load(run), None)
    assert_t_r(1.5, run, np.nan, t_r=1.5)
    assert_t_r(0.8, run, 0.8, t_r=1.5)
    assert_t_r(0.8, run, " 0.8")


def test_sidecars_are_inherited_and_reach_the_cache(tmp_path):
    run = save(tmp_path / "sub-01" / "ses-a" / "func" / "sub-01_ses-a_task-rest_bold.nii", 3)
    cached = {"memory": tmp_path / "cache"}
    write_sidecar(tmp_path / "task-rest_bold.json", 1.5)
    write_sidecar(tmp_path / "task-motor-long_bold.json", 4)
    assert_t_r(3, run, **cached)  # not yet a BIDS dataset
    (tmp_path / "dataset_description.json").write_text("{}")
    assert_t_r(1.5, run, **cached)
    write_sidecar(tmp_path / "task-rest_bold.json", 2.5)
    assert_t_r(2.5, run, **cached)
    write_sidecar(run.with_suffix(".json"), 0.8)
    assert_t_r(0.8, run, **cached)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"RepetitionTime": 2000}', "run.json gives a TR of 2000 s"),
        ('{"RepetitionTime": "2s"}', "not a number"),
        ('{"RepetitionTime": 2', "run.json is not a valid sidecar"),
    ],
)
def test_a_bad_sidecar_is_named(tmp_path, text, message):
    (tmp_path / "run.json").write_text(text)
    with pytest.raises(ValueError, match=message):
        summarize(save(tmp_path / "run.nii", 2), "alff")


def test_an_explicit_tr_in_milliseconds_is_refused():
    with pytest.raises(ValueError, match=r"TR of 2000 s\. Give it in seconds"):
        summarize(DATA, "alff", 2000)
    with pytest.raises(ValueError, match="t_r"):
        summarize(DATA, "alff", t_r=2000)
