import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import skneuro
from skneuro.datasets import make_cohort, read_bids

pytestmark = pytest.mark.filterwarnings("error:.*rows are kept")

MNI = "space-MNI152NLin2009cAsym"
PARTICIPANTS = "participant_id\tage\tgroup\nsub-02\t31\tcontrol\nsub-01\tn/a\tpatient\n"
REPEATS = pytest.mark.filterwarnings("ignore:.*people have")


def write(root, name, text="", pipeline="derivatives/fmriprep"):
    levels = [part for part in name.split("_") if part.startswith(("sub-", "ses-"))]
    path = Path(root, pipeline, *levels, "func" if "task-" in name else "anat", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def add_t1(root, stem, **options):
    for name in ["desc-preproc_T1w", f"{MNI}_desc-preproc_T1w", "desc-aparcaseg_dseg"]:
        write(root, f"{stem}_{name}.nii.gz", **options)
    write(root, f"{stem}_{MNI}_desc-brain_mask.nii.gz", **options)
    write(root, f"{stem}_from-T1w_to-fsnative_mode-image_xfm.txt", **options)


def add_run(root, stem, t_r=2.0, spaces=(MNI, "space-T1w"), **options):
    write(root, f"{stem}_desc-confounds_timeseries.tsv", **options)
    for space in spaces:
        for name in ["desc-preproc_bold", "desc-brain_mask", "boldref"]:
            write(root, f"{stem}_{space}_{name}.nii.gz", **options)
        sidecar = json.dumps({"RepetitionTime": t_r} if t_r else {})
        write(root, f"{stem}_{space}_desc-preproc_bold.json", sidecar, **options)


def add_series(root, stem, atlas="seg-Gordon_stat-mean", text=""):
    write(root, f"{stem}_space-fsLR_{atlas}_relmat.tsv", pipeline="derivatives/xcp_d")
    return write(root, f"{stem}_space-fsLR_{atlas}_timeseries.tsv", text, "derivatives/xcp_d")


def names(column):
    return [Path(cell).name for cell in column]


@pytest.fixture
def root(tmp_path):
    (tmp_path / "participants.tsv").write_text(PARTICIPANTS)
    for subject, t_r in [("sub-01", 2.0), ("sub-02", 0.8)]:
        add_t1(tmp_path, subject)
        add_run(tmp_path, f"{subject}_task-rest", t_r)
    return tmp_path


def test_one_run_each(root):
    X, y = read_bids(root, "group")
    assert y.to_dict() == {"sub-02": "control", "sub-01": "patient"}
    assert list(X) == ["participant_id", "age", "bold", "t_r", "confounds", "mask", "t1"]
    assert X.t_r.tolist() == [0.8, 2.0]
    assert X.age.isna().tolist() == [False, True]
    assert names(X.loc["sub-01", ["bold", "confounds", "mask", "t1"]]) == [
        f"sub-01_task-rest_{MNI}_desc-preproc_bold.nii.gz",
        "sub-01_task-rest_desc-confounds_timeseries.tsv",
        f"sub-01_task-rest_{MNI}_desc-brain_mask.nii.gz",
        f"sub-01_{MNI}_desc-preproc_T1w.nii.gz",
    ]


def test_each_subject_s_own_space_has_its_labels(root):
    X, _ = read_bids(root, "group", space="T1w")
    assert names(X.loc["sub-01", ["bold", "t1", "labels"]]) == [
        "sub-01_task-rest_space-T1w_desc-preproc_bold.nii.gz",
        "sub-01_desc-preproc_T1w.nii.gz",
        "sub-01_desc-aparcaseg_dseg.nii.gz",
    ]
    X, _ = read_bids(root, "group", space="T1w", scans="t1")
    assert list(X) == ["participant_id", "age", "t1", "labels"]


def test_the_tr_is_inherited_from_the_nearest_sidecar(root):
    for subject in ("sub-01", "sub-02"):
        add_run(root, f"{subject}_task-rest", t_r=None)
    assert read_bids(root, "group")[0].t_r.isna().all()
    (root / "task-rest_bold.json").write_text('{"RepetitionTime": 3}')
    (root / "task-other_bold.json").write_text('{"RepetitionTime": 9}')
    write(root, "sub-01_task-rest_bold.json", '{"RepetitionTime": 1.5}', pipeline=".")
    assert read_bids(root, "group")[0].t_r.to_dict() == {"sub-02": 3, "sub-01": 1.5}
    (root / "task-rest_bold.json").write_text('{"RepetitionTime": ')
    with pytest.raises(ValueError, match=r"task-rest_bold\.json is not a valid sidecar"):
        read_bids(root, "group")


@pytest.fixture
def visits(tmp_path):
    """Subject 1 has a T1 at each session. Subject 2 has one, at the first."""
    (tmp_path / "participants.tsv").write_text(PARTICIPANTS)
    for stem in ("sub-01_ses-a", "sub-01_ses-b", "sub-02_ses-a"):
        add_t1(tmp_path, stem)
    for stem in ("sub-01_ses-a", "sub-01_ses-b", "sub-02_ses-b"):
        for run in (10, 2):
            add_run(tmp_path, f"{stem}_task-rest_run-{run}")
    return tmp_path


def test_sessions_and_runs_are_rows_with_their_groups(visits):
    with pytest.warns(UserWarning, match=r"2 people have 6 rows. Pass groups=X\['participant_id"):
        X, y = read_bids(visits, "group")
    assert X.index[:3].tolist() == [
        "sub-02_ses-b_run-2",
        "sub-02_ses-b_run-10",
        "sub-01_ses-a_run-2",
    ]
    assert X.participant_id.tolist() == ["sub-02"] * 2 + ["sub-01"] * 4
    assert y.tolist() == ["control"] * 2 + ["patient"] * 4
    stems = X.participant_id + "_ses-" + X.session + "_task-rest_run-" + X.run + "_"
    for column in ("bold", "mask", "confounds"):
        assert all(map(str.startswith, names(X[column]), stems))
    assert [name[:12] for name in names(X.t1[::2])] == [
        "sub-02_ses-a",
        "sub-01_ses-a",
        "sub-01_ses-b",
    ]


def test_filters_choose_one_row_each(visits):
    X, _ = read_bids(visits, "group", filters={"ses": "ses-b", "run": 2})
    assert X.index.tolist() == ["sub-02", "sub-01"]
    assert all("ses-b_task-rest_run-2_" in name for name in names(X.bold))


@REPEATS
def test_a_sessions_file_gives_each_visit_its_own_values(visits):
    (visits / "sub-01").mkdir()
    text = "session_id\tage\tgroup\nses-b\t72\tn/a\nses-a\t70\tcontrol\n"
    (visits / "sub-01/sub-01_sessions.tsv").write_text(text)
    X, y = read_bids(visits, "group", filters={"run": 2})
    assert X.age.tolist() == [31, 70, 72]
    assert y.tolist() == ["control", "control", "patient"]


@REPEATS
def test_evaluate_refuses_to_split_a_person(visits):
    from sklearn.dummy import DummyClassifier
    from sklearn.model_selection import StratifiedKFold

    X, y = read_bids(visits, "group")
    with pytest.raises(ValueError, match="same person"):
        skneuro.evaluate(DummyClassifier(), X, y, cv=StratifiedKFold(2))


def test_everyone_who_is_left_out_is_named(root):
    (root / "participants.tsv").write_text(PARTICIPANTS + "sub-03\t1\tcontrol\nsub-04\t1\tn/a\n")
    for subject in ("sub-04", "sub-05"):
        add_run(root, f"{subject}_task-rest")
    next(root.rglob("sub-02*confounds*")).unlink()
    with pytest.warns(UserWarning, match="1 rows are kept"):
        X, _ = read_bids(root, "group", scans="bold")
    assert X.attrs["left_out"] == {
        "sub-02": "no confounds file",
        "sub-03": "no bold file; no confounds file; no mask file",
        "sub-04": "no group",
        "sub-05": "scans, but no row in the table of participants",
    }
    with pytest.warns(UserWarning, match="Kept with missing"):
        X, _ = read_bids(root, "group", scans="bold", on_missing="nan")
    assert X.bold.isna().to_dict() == {"sub-02": False, "sub-01": False, "sub-03": True}


def test_xcp_d_series_by_atlas_beside_its_copies_of_the_t1(root):
    for subject in ("sub-01", "sub-02"):
        add_t1(root, subject, pipeline="derivatives/xcp_d")
        add_series(root, f"{subject}_task-rest")
        add_series(root, f"{subject}_task-rest", "atlas-Glasser")
    X, _ = read_bids(root, "group")
    assert list(X.filter(like="series")) == ["series_Glasser", "series_Gordon"]
    assert all("fmriprep" in path for path in X.t1)
    X, _ = read_bids(root, "group", scans="series", atlas="Glasser")
    assert names(X.series)[1] == "sub-01_task-rest_space-fsLR_atlas-Glasser_timeseries.tsv"


@REPEATS
def test_joined_runs_are_not_counted_twice(root):
    for subject in ("sub-01", "sub-02"):
        for run in ("", "_run-1", "_run-2"):
            add_series(root, f"{subject}_task-rest{run}")
    assert read_bids(root, "group", scans="series")[0].run.tolist() == ["1", "2"] * 2
    assert len(read_bids(root, "group", scans="series", filters={"run": None})[0]) == 2


@pytest.mark.parametrize(
    ("added", "message", "remedy"),
    [
        ({"stem": "sub-01_task-faces"}, "'faces', 'rest'. Choose with task=", {"task": "rest"}),
        (
            {"stem": "sub-01_task-rest", "spaces": [f"{MNI}_res-2"]},
            "'sub-01' has 2 files for one bold",
            {"filters": {"res": None}},
        ),
        (
            {"stem": "sub-01_task-rest", "pipeline": "derivatives/old"},
            "Choose with derivatives=",
            {"derivatives": "derivatives/fmriprep"},
        ),
    ],
)
def test_what_is_ambiguous_is_an_error_whose_remedy_works(root, added, message, remedy):
    expected, _ = read_bids(root, "group")
    add_run(root, **added)
    with pytest.raises(ValueError, match=message):
        read_bids(root, "group")
    pd.testing.assert_frame_equal(read_bids(root, "group", **remedy)[0], expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"space": "MNI"}, "Choose one of 'MNI152NLin2009cAsym', 'T1w'"),
        ({"task": "faces"}, "No bold file has task='faces'.*'rest'"),
        ({"scans": "series"}, "hold no series, only bold, t1"),
        ({"derivatives": "elsewhere"}, "no output of fMRIPrep"),
    ],
)
def test_errors_list_what_there_is(root, options, message):
    with pytest.raises(ValueError, match=message):
        read_bids(root, "group", **options)


def test_the_columns_feed_the_extractors(root):
    made, _, truth = make_cohort(
        2, n_volumes=60, images=("t1", "bold"), data_dir=root, return_truth=True, random_state=0
    )
    motion = [f"{kind}_{axis}" for kind in ("trans", "rot") for axis in "xyz"]
    columns = [m + end for m in motion for end in ("", "_derivative1", "_power2")]
    columns += [f"{m}_derivative1_power2" for m in motion] + ["csf", "white_matter", "cosine00"]
    for subject, row in zip(["sub-02", "sub-01"], made.itertuples(), strict=True):
        series = pd.DataFrame(row.series).add_prefix("parcel")
        add_series(root, f"{subject}_task-rest", text=series.to_csv(sep="\t", index=False))
        confounds = pd.DataFrame(np.random.default_rng(0).normal(size=(len(series), 27)))
        text = confounds.to_csv(sep="\t", index=False, header=columns)
        write(root, f"{subject}_task-rest_desc-confounds_timeseries.tsv", text)
        write(root, f"{subject}_task-rest_desc-confounds_timeseries.json", "{}")
    X, _ = read_bids(root, "group", space="T1w")
    for column in ("bold", "mask", "t1", "labels"):
        list(map(shutil.copy, made[column], X[column]))

    radiomics = skneuro.RadiomicsExtractor(bands="original", features="firstorder")
    for extractor, columns in [(skneuro.Connectome(), ["series"]), (radiomics, ["t1", "labels"])]:
        np.testing.assert_allclose(
            extractor.fit_transform(X[columns]), extractor.fit_transform(made[columns])
        )
    runs = X[["bold", "t_r", "confounds", "mask"]]
    maps = skneuro.BrainSummaries(["reho"]).fit_transform(runs)
    assert all(np.nanmax(image.get_fdata()) > 0 for image in np.ravel(maps))
    series = skneuro.RegionSeries(labels_img=truth.labels_img).fit_transform(runs)
    assert skneuro.Connectome().fit_transform(series).shape == (2, 190)
