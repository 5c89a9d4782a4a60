import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from skneuro.datasets import read_freesurfer_tables


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "lh.area.tsv").write_text(
        "lh.aparc.area\tlh_cuneus_area\teTIV\nNYU_0050002\t1531\t1.5\nNYU_0050003\t0\t1.6\n"
    )
    (tmp_path / "aseg.csv").write_text(
        "Measure:volume,5th-Ventricle,eTIV\n0050004,2,1.7\n0050003,0,1.6\n0050002,1,1.5\n"
    )
    return tmp_path


def test_tables_join_by_id_and_only_cortical_zeros_are_missing(folder):
    with pytest.warns(UserWarning, match="1 subject.*'0050004'"):
        table = read_freesurfer_tables(folder)
    expected = pd.DataFrame(
        {
            "5th-Ventricle": [2.0, 0, 1],
            "eTIV": [1.7, 1.6, 1.5],
            "lh_cuneus_area": [None, None, 1531],
        },
        index=["0050004", "0050003", "0050002"],
    )
    pd.testing.assert_frame_equal(table, expected)


def test_rows_follow_the_subjects_asked_for(folder):
    table = read_freesurfer_tables([folder / "lh.area.tsv"], [50003, "sub-0050002", 50003])
    assert list(table.index) == [50003, "sub-0050002", 50003]
    assert_array_equal(table["eTIV"], [1.6, 1.5, 1.6])


def test_a_measure_on_which_tables_disagree_is_kept_from_each(folder):
    (folder / "other.txt").write_text("subject eTIV\n50002 9\n")
    row = read_freesurfer_tables(folder, [50002]).iloc[0]
    assert (row["other:eTIV"], row["aseg:eTIV"]) == (9, 1.5)


def test_mistakes_are_named(folder):
    with pytest.raises(ValueError, match=r"none of the subjects.*'bert'"):
        read_freesurfer_tables(folder, ["bert"])
    (folder / "empty").mkdir()
    with pytest.raises(ValueError, match="holds no tables"):
        read_freesurfer_tables(folder / "empty")
    (folder / "people.csv").write_text("id,site\n50002,NYU\n")
    with pytest.raises(ValueError, match=r"people\.csv has text in 'site'"):
        read_freesurfer_tables(folder)


def test_abides_tables(real_data):
    folder = real_data / "abide" / "freesurfer"
    table = read_freesurfer_tables(folder)
    assert table.shape == (1035, 720)
    plain = pd.read_csv(folder / "rh.aparc.a2009s_table_thickness.tsv", sep="\t", index_col=0)
    assert np.allclose(table.loc[plain.index, plain.columns], plain[plain > 0], equal_nan=True)
