import shutil

import numpy as np
import pandas as pd
import pytest

from skneuro import RadiomicsExtractor
from skneuro.datasets import read_cohort, read_freesurfer

pytestmark = pytest.mark.filterwarnings("error")

CORTEX = """# Measure Cortex, CortexVol Total cortical gray matter volume, 491582.2, mm^3
# ColHeaders StructName NumVert SurfArea GrayVol ThickAvg ThickStd MeanCurv GausCurv FoldInd CurvInd
{insula}   1182  815  2167  {thickness} 0.471  0.133  0.027  14  1.4
cuneus        0    0     0  0.000 0.000  0.000  0.000   0  0.0
"""
ASEG = """# Measure SurfaceHoles, SurfaceHoles, Total number of defect holes, 78, unitless
# Measure EstimatedTotalIntraCranialVol, eTIV, Estimated Total Intracranial Volume, 1602572.1, mm^3
# NRows 2
# ColHeaders  Index SegId NVoxels Volume_mm3 StructName normMean
  1  10  6790  7212.6  {thalamus}  35.8
  2  72     0     0.0  5th-Ventricle  0.0
"""


def add_subject(root, name, thickness=2.5, insula="G&S_insula", thalamus="Left-Thalamus-Proper"):
    files = {"stats/aseg.stats": ASEG.format(thalamus=thalamus), "mri/brain.mgz": ""}
    for side in ("lh", "rh"):
        files[f"stats/{side}.aparc.stats"] = CORTEX.format(insula=insula, thickness=thickness)
    for file, text in files.items():
        (root / name / file).parent.mkdir(parents=True, exist_ok=True)
        (root / name / file).write_text(text)


@pytest.fixture
def root(tmp_path):
    add_subject(tmp_path, "sub-01")
    add_subject(tmp_path, "sub-02", 3.0, "G_and_S_insula", "Left-Thalamus")
    add_subject(tmp_path, "fsaverage")
    return tmp_path


def test_releases_share_columns_and_only_cortical_zeros_are_missing(root):
    X = read_freesurfer(root, measures="thickness")
    assert X.pop("t1").tolist() == [str(root / f"sub-0{i}/mri/brain.mgz") for i in (1, 2)]
    expected = {
        "lh_G_and_S_insula_thickness": [2.5, 3.0],
        "lh_cuneus_thickness": np.nan,
        "rh_G_and_S_insula_thickness": [2.5, 3.0],
        "rh_cuneus_thickness": np.nan,
        "Left-Thalamus": 7212.6,
        "5th-Ventricle": 0.0,
        "eTIV": 1602572.1,
    }
    index = pd.Index(["sub-01", "sub-02"], name="subject")
    pd.testing.assert_frame_equal(X, pd.DataFrame(expected, index))


def test_it_joins_a_cohort_by_id(root):
    (root / "cohort.csv").write_text("id,dx\n2,x\n1,y\n")
    X, _ = read_cohort(root / "cohort.csv", "dx", tables=read_freesurfer(root))
    assert X["lh_G_and_S_insula_thickness"].to_dict() == {"2": 3.0, "1": 2.5}


def test_unfinished_and_absent_subjects_are_named(root):
    (root / "sub-02/stats/rh.aparc.stats").unlink()
    with pytest.warns(UserWarning, match="1 rows are kept"):
        X = read_freesurfer(root, [2, 1, 3])
    assert X.index.tolist() == [1]
    assert X.attrs["left_out"] == {"2": "no stats/rh.aparc.stats", "3": "no FreeSurfer folder"}
    with pytest.warns(UserWarning, match="Kept with missing"):
        X = read_freesurfer(root, [2, 1, 3], on_missing="nan")
    assert X["rh_G_and_S_insula_area"].isna().tolist() == [True, False, True]


def test_atlases_with_the_same_names_stay_apart(root):
    for path in list(root.glob("*/stats/?h.aparc.stats")):
        shutil.copy(path, path.with_suffix(".DKTatlas.stats"))
    X = read_freesurfer(root, atlases=["aparc", "aparc.DKTatlas"], measures="area", t1=None)
    assert X.columns[[0, 4]].tolist() == [
        "lh_G_and_S_insula_area",
        "aparc.DKTatlas_lh_G_and_S_insula_area",
    ]


@pytest.mark.parametrize("n_kept", [0, -2, -20, ASEG.index("  2  72") - len(ASEG)])
def test_a_file_that_is_cut_short_is_named(root, n_kept):
    path = root / "sub-02/stats/aseg.stats"
    path.write_text(path.read_text()[:n_kept])
    with pytest.raises(ValueError, match=r"Subject 'sub-02' \(aseg.stats\).*cut short"):
        read_freesurfer(root)


def test_a_subject_s_own_folder_is_not_a_subjects_directory(root):
    with pytest.raises(ValueError, match="folder above"):
        read_freesurfer(root / "sub-01")


@pytest.mark.filterwarnings("default")
def test_freesurfer_s_sample_subject_feeds_radiomics(real_data):
    X = read_freesurfer(real_data / "radiomics")
    stats = real_data / "radiomics/freesurfer_bert/stats"
    thickness = np.loadtxt(stats / "lh.aparc.a2009s.stats", usecols=4)
    np.testing.assert_array_equal(X.filter(regex="^lh_.*_thickness$"), [thickness])
    assert X.loc["freesurfer_bert", ["Left-Lateral-Ventricle", "eTIV"]].tolist() == [
        7212.6,
        1602572.131295,
    ]
    table = pd.read_csv(real_data / "abide/freesurfer/rh.aparc.a2009s_table_area.tsv", sep="\t")
    assert set(table.columns[1:75]) <= set(X)
    extractor = RadiomicsExtractor(labels=[11101], bands="original", features="firstorder")
    assert np.isfinite(extractor.fit_transform(X[["t1", "labels"]])).all()
