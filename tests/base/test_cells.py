import gc
import time

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from skneuro._base.cells import as_table, read_npy
from skneuro._base.images import load_image
from skneuro._base.labels import open_atlas
from skneuro._base.threads import in_threads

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


def test_threads_can_read_arrays_while_garbage_is_collected(tmp_path):
    np.save(tmp_path / "series.npy", np.eye(3))

    def let_other_threads_run(*_):
        time.sleep(1e-5)

    thresholds = gc.get_threshold()
    gc.callbacks.append(let_other_threads_run)
    gc.set_threshold(3, 10**6)
    try:
        arrays = in_threads(read_npy, [tmp_path / "series.npy"] * 100, n_jobs=4)
    finally:
        gc.callbacks.remove(let_other_threads_run)
        gc.set_threshold(*thresholds)
    assert all(np.array_equal(array, np.eye(3)) for array in arrays)
