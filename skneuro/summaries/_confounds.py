"""Read a run's confounds, and which of its volumes to keep."""

import shutil
import tempfile
import uuid
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from nilearn.interfaces.fmriprep import load_confounds_strategy

from skneuro._base.cells import cell_path, is_path, read_npy
from skneuro._base.limits import MAX_ARRAY_BYTES, check_limit
from skneuro._base.messages import quote, shortlist

from ._run import MIN_VOLUMES

STRATEGIES = {"simple", "scrubbing", "compcor"}
# fMRIPrep's own table has both. A selection from it, such as nilearn's, lacks the first.
_FMRIPREP_COLUMNS = {"std_dvars", "trans_x_derivative1_power2"}


class Confounds(NamedTuple):
    """The ``span`` from the first kept volume to the last, and within it the rest."""

    span: slice
    kept: np.ndarray
    regressors: np.ndarray


def read_confounds(cell: Any, strategy: Any, n_volumes: int) -> Confounds:
    """Choose a run's regressors from a table, which may be ``None``."""
    kept = np.ones(n_volumes, bool)
    if cell is None:
        return Confounds(slice(0, n_volumes), kept, np.empty((n_volumes, 0)))
    table = _read_table(cell)
    if len(table) != n_volumes:
        raise ValueError(
            f"the confounds have {len(table)} rows, and the run has {n_volumes} volumes. Give "
            "the confounds of this run, with one row for each volume."
        )
    if strategy == "auto":
        strategy = "simple" if _FMRIPREP_COLUMNS.issubset(table.columns) else list(table.columns)
    if isinstance(strategy, str | dict):
        table, sample_mask = _apply_strategy(table, cell_path(cell), strategy)
        if sample_mask is not None:
            kept = np.isin(np.arange(n_volumes), sample_mask)
    elif absent := [name for name in strategy if name not in table.columns]:
        raise ValueError(
            f"the confounds lack the columns {shortlist(map(quote, absent))}. Take them out of "
            "denoise_strategy."
        )
    else:
        table = table[list(strategy)]

    regressors = _as_numbers(table)
    n_regressors = np.linalg.matrix_rank(regressors[kept]) if regressors[kept].size else 0
    if kept.sum() - n_regressors < MIN_VOLUMES:
        raise ValueError(
            f"{n_regressors} confounds leave nothing of the {kept.sum()} volumes that are kept. "
            "Choose fewer with denoise_strategy, or drop the subject."
        )
    span = slice(kept.argmax(), n_volumes - kept[::-1].argmax())
    return Confounds(span, kept[span], regressors[span])


def _read_table(cell: Any) -> pd.DataFrame:
    path = cell_path(cell) if is_path(cell) else None
    if path is None:
        return pd.DataFrame(cell)
    check_limit(path.stat().st_size, MAX_ARRAY_BYTES, "bytes of confounds", "Check the column.")
    if path.suffix == ".npy":
        return pd.DataFrame(read_npy(path))
    # Motion parameters come separated by spaces, with no header and at times with comments.
    separator = {".csv": ",", ".tsv": "\t"}.get(path.suffix.lower(), r"\s+")
    options: dict[str, Any] = {"sep": separator, "comment": "#"}
    first = pd.read_csv(path, header=None, nrows=1, **options).dropna(axis=1)
    is_text = not first.select_dtypes(exclude="number").empty
    # pandas saves an array's columns under 0, 1, 2, ..., and its row numbers under no name.
    is_numbered = first.size > 1 and first.iloc[0].tolist() == list(range(first.size))
    table = pd.read_csv(path, header=0 if is_text or is_numbered else None, **options)
    return table.drop(columns="Unnamed: 0", errors="ignore")


def _apply_strategy(
    table: pd.DataFrame, path: Path | None, strategy: Any
) -> tuple[pd.DataFrame, Any]:
    options = strategy if isinstance(strategy, dict) else {"denoise_strategy": strategy}
    # nilearn finds the table from the run's name, so it gets a copy under the name it expects. It
    # replaces "tsv" anywhere in the path, which a name from mkdtemp could hold.
    folder = Path(tempfile.gettempdir(), uuid.uuid4().hex)
    folder.mkdir(mode=0o700)
    try:
        table.to_csv(folder / "sub-0_desc-confounds_timeseries.tsv", sep="\t", index=False)
        if path and (sidecar := path.with_suffix(".json")).is_file():
            shutil.copyfile(sidecar, folder / "sub-0_desc-confounds_timeseries.json")
        return load_confounds_strategy(str(folder / "sub-0_desc-preproc_bold.nii.gz"), **options)
    except (ValueError, KeyError) as error:
        raise ValueError(
            f"denoise_strategy={strategy!r} cannot use these confounds ({error}). Give fMRIPrep's "
            "table with its JSON file beside it, or list columns in denoise_strategy."
        ) from error
    finally:
        shutil.rmtree(folder)


def _as_numbers(table: pd.DataFrame) -> np.ndarray:
    numbers = table.apply(pd.to_numeric, errors="coerce").to_numpy(float, copy=True)
    # Derivatives have no first value.
    numbers[0] = np.where(np.isnan(numbers[0]), numbers[1], numbers[0])
    if (bad := ~np.isfinite(numbers).all(axis=0)).any():
        raise ValueError(
            f"the confounds {shortlist(map(quote, table.columns[bad]))} have gaps, or are not "
            "numbers. Fill them, or list other columns in denoise_strategy. Columns are separated "
            "by commas in a .csv file, by tabs in a .tsv file and by spaces in any other."
        )
    return numbers
