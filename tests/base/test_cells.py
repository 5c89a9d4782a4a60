import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from skneuro._base.cells import as_table
from skneuro._base.images import load_image
from skneuro._base.labels import open_atlas

SERIES = np.ones((5, 3))


@pytest.mark.parametrize(
    "rows",
    [
        [["a.nii", 2.0], ["b.nii", 0.8]],
        [[None, None], ["b.nii", "labels.nii"]],
        [[SERIES], [SERIES[:4]]],
    ],
)
def test_rows_may_be_lists_or_tuples(rows):
    for X in (rows, list(map(tuple, rows))):
        table = as_table(X)
        assert table.shape == (2, len(rows[0]))
        assert table.iat[1, -1] is rows[1][-1]


@pytest.mark.parametrize("series", [SERIES, SERIES.tolist(), list(SERIES), pd.DataFrame(SERIES)])
def test_a_series_is_one_cell_however_it_is_written(series):
    assert as_table([series, series]).shape == (2, 1)


def test_what_is_not_a_table_gets_a_remedy():
    with pytest.raises(ValueError, match=r"pd.Series\(X\) if its keys are subjects"):
        as_table({"sub-01": SERIES})
    with pytest.raises(ValueError, match=r"Subject 1 has 1 cell.*subject 0 has 2"):
        as_table([("a.nii", "labels.nii"), "b.nii"])


def test_surface_data_is_not_taken_for_an_image(tmp_path):
    nib.save(nib.GiftiImage(), tmp_path / "lh.func.gii")
    with pytest.raises(ValueError, match="surface data"):
        load_image(tmp_path / "lh.func.gii")


def test_a_parameter_that_names_no_file_is_named():
    with pytest.raises(FileNotFoundError, match=r"labels_img: .*'aal'"):
        open_atlas("aal")
