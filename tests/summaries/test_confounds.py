import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nilearn.interfaces.fmriprep import load_confounds_strategy
from numpy.testing import assert_allclose
from scipy import signal

from skneuro import BrainSummaries
from tests.summaries import reference
from tests.summaries.reference import assert_same_maps, smooth_run, summarize

DATA, MASK = smooth_run(shape=(5, 4, 4))
CONFOUNDS = np.random.default_rng(1).normal(size=(60, 3))


def residuals(data, mask, confounds):
    design = np.column_stack([np.ones(len(confounds)), confounds])
    design /= np.linalg.norm(design, axis=0)
    return (data - data @ np.linalg.pinv(design).T @ design.T) * mask[..., None]


def test_confounds_are_regressed_out_first():
    noisy = DATA + MASK[..., None] * (CONFOUNDS @ [5, -3, 2])
    expected = summarize(residuals(DATA, MASK, CONFOUNDS), low_pass=0.1)
    assert_same_maps(summarize(noisy, list(expected), CONFOUNDS, low_pass=0.1), expected)
    redundant = np.column_stack([CONFOUNDS * [1e-9, 1, 1e6], CONFOUNDS[:, 0], np.ones(60)])
    assert_same_maps(summarize(noisy, list(expected), redundant, low_pass=0.1), expected)


def test_detrend():
    drifting = DATA + MASK[..., None] * np.arange(60)
    expected = summarize(signal.detrend(DATA))
    assert_same_maps(summarize(drifting, detrend=True), expected)


WRITERS = {
    "named.tsv": lambda t, p: t.to_csv(p, sep="\t", index=False),
    "excel.csv": lambda t, p: t.to_csv(p, index=False, lineterminator="\r\n", encoding="utf-8-sig"),
    "numbered.csv": lambda t, p: pd.DataFrame(t.to_numpy()).to_csv(p, index=False),
    "indexed.csv": lambda t, p: t.to_csv(p),
    "bare.csv": lambda t, p: t.to_csv(p, index=False, header=False),
    "rp_run.txt": lambda t, p: np.savetxt(p, t, fmt="%25.16e"),
    "motion.1D": lambda t, p: np.savetxt(p, t, header="made by hand"),
    "array.npy": lambda t, p: np.save(p, t.to_numpy()),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_kind_of_file_gives_the_same_maps(tmp_path, name):
    WRITERS[name](pd.DataFrame(CONFOUNDS, columns=["x", "y", "z"]), tmp_path / name)
    assert_same_maps(summarize(DATA, "alff", tmp_path / name), summarize(DATA, "alff", CONFOUNDS))


def test_a_list_chooses_columns():
    table = pd.DataFrame(CONFOUNDS, columns=["x", "y", "z"]).assign(note="text")
    maps = summarize(DATA, "alff", table, denoise_strategy=["x", "z"])
    assert_same_maps(maps, summarize(DATA, "alff", CONFOUNDS[:, ::2]))


@pytest.mark.parametrize(
    ("strategy", "options"),
    [
        ("auto", {}),
        ("compcor", {"denoise_strategy": "compcor"}),
        ("scrubbing", {"denoise_strategy": "scrubbing"}),
        ({"global_signal": "basic"}, {"global_signal": "basic"}),
    ],
)
def test_fmripreps_table_goes_through_nilearns_strategies(fmriprep, strategy, options):
    confounds, kept = load_confounds_strategy(str(fmriprep["bold"]), **options)
    assert 0 not in kept
    assert (40 not in kept) == (strategy == "scrubbing")
    data, mask = nib.load(fmriprep["bold"]).get_fdata(), nib.load(fmriprep["mask"]).get_fdata() > 0
    clean = residuals(data[..., kept], mask, confounds.iloc[kept])
    summaries = ["reho", "degree_weighted", "vmhc", "alff"]
    maps = summarize(fmriprep["bold"], summaries, fmriprep["confounds"], denoise_strategy=strategy)
    assert_same_maps(maps, summarize(clean, summaries[:3]))

    design = np.column_stack([np.ones(len(kept)), kept])
    flat = clean[mask] - clean[mask] @ np.linalg.pinv(design).T @ design.T
    filled = np.array([np.interp(np.arange(1, 90), kept, series) for series in flat])
    assert_allclose(maps["alff"][mask], reference.alff(filled, 2.0)[0], rtol=2e-3)


@pytest.mark.parametrize(
    ("confounds", "strategy", "message"),
    [
        (CONFOUNDS[1:], "auto", "59 rows, and the run has 60 volumes"),
        (np.where(np.eye(60, 3, -9), np.nan, CONFOUNDS), "auto", "have gaps"),
        (np.eye(60, 58), "auto", "58 confounds leave nothing"),
        (pd.DataFrame({"x": CONFOUNDS[:, 0]}), ["csf"], "lack the columns 'csf'"),
        (pd.DataFrame({"x": CONFOUNDS[:, 0]}), "scrubbing", "cannot use these confounds"),
        (2.0, "simple", "no column of confounds"),
    ],
)
def test_bad_confounds(confounds, strategy, message):
    with pytest.raises(ValueError, match=message):
        summarize(DATA, "reho", confounds, denoise_strategy=strategy)


def test_a_run_is_never_left_noisy_for_want_of_its_confounds(fmriprep):
    X = pd.DataFrame([fmriprep, fmriprep | {"confounds": None}], index=["a", "b"])
    with pytest.raises(ValueError, match=r"'b' \(empty cell\)"):
        BrainSummaries("reho").fit_transform(X)
