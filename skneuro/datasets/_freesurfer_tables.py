"""The cohort tables of FreeSurfer's aparcstats2table and asegstats2table."""

import os
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from skneuro._base.messages import quote, shortlist

from ._ids import match_ids
from ._tables import FilePath, read_table

_SUFFIXES = {".tsv", ".csv", ".txt", ".table", ".xlsx"}


def read_freesurfer_tables(
    tables: FilePath | Iterable[FilePath], subjects: Iterable[Any] | None = None
) -> pd.DataFrame:
    r"""Join the tables of ``aparcstats2table`` and ``asegstats2table`` by subject ID.

    FreeSurfer writes 0 for a cortical region that it did not find; that becomes NaN.
    A measure that several tables repeat is kept once. If their values differ, each
    is kept, as ``{file's stem}:{measure}``.

    Parameters
    ----------
    tables : path or list of paths
        Tables with one row for each subject, or a folder of them.
    subjects : list of IDs, optional
        The rows to return, such as ``X.index``. ``51456`` and ``sub-0051456`` both
        match ``Caltech_0051456``. A subject that a table lacks gets NaN, with a
        warning. By default, every subject in any table.

    Returns
    -------
    DataFrame
        One row for each subject, and one column of numbers for each measure.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from skneuro.datasets import read_freesurfer_tables
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     text = "lh.aparc.area,lh_cuneus_area\nsub-01,1531\nsub-02,0"
    ...     _ = pathlib.Path(folder, "lh.area.csv").write_text(text)
    ...     read_freesurfer_tables(folder)["lh_cuneus_area"].to_dict()
    {'sub-01': 1531.0, 'sub-02': nan}
    """
    found = {path: _read_measures(path) for path in _list_files(tables)}
    if subjects is None:
        subjects = _everyone(found)
    index = subjects if isinstance(subjects, pd.Index) else pd.Index(list(subjects))

    sources: dict[str, dict[Path, np.ndarray]] = {}
    lacking = np.zeros(len(index), dtype=bool)
    for path, table in found.items():
        rows = match_ids(index, table.index, path.name)
        if (rows < 0).all():
            raise ValueError(
                f"{path.name} has none of the subjects. Its IDs are "
                f"{shortlist(map(quote, table.index), 3)}, and those asked for are "
                f"{shortlist(map(quote, index), 3)}. Name the subjects alike in both."
            )
        lacking |= rows < 0
        values = np.where(rows[:, None] < 0, np.nan, table.to_numpy()[rows])
        for measure, column in zip(table.columns, values.T, strict=True):
            sources.setdefault(measure, {})[path] = column
    if lacking.any():
        warnings.warn(
            f"{lacking.sum()} subject(s) are missing from FreeSurfer tables, and get NaN there: "
            f"{shortlist(map(quote, index[lacking]))}.",
            stacklevel=2,
        )
    return pd.DataFrame(_merge_repeats(sources), index=index)


def _list_files(tables: FilePath | Iterable[FilePath]) -> list[Path]:
    files = []
    for given in [tables] if isinstance(tables, str | os.PathLike) else tables:
        path = Path(given).expanduser()
        if path.is_dir():
            files += sorted(f for f in path.glob("[!.]*") if f.suffix.lower() in _SUFFIXES)
        else:
            files.append(path)
    if not files:
        raise ValueError(
            f"{tables} holds no tables. Give the files that aparcstats2table and asegstats2table "
            "wrote, or read a subjects directory with read_freesurfer."
        )
    return files


def _read_measures(path: Path) -> pd.DataFrame:
    table = read_table(path, id_column=0)
    if len(text := table.select_dtypes(exclude="number").columns):
        raise ValueError(
            f"{path.name} has text in {shortlist(map(quote, text))}, so it is not a table of "
            "FreeSurfer measures. Correct it, or list only the tables to read."
        )
    table = table.astype(float)
    return table.mask((table == 0) & table.columns.str.startswith(("lh_", "rh_")))


def _everyone(found: dict[Path, pd.DataFrame]) -> list[str]:
    subjects: list[str] = []
    for path, table in found.items():
        known = match_ids(subjects, table.index, path.name)
        subjects += list(table.index.delete(known[known >= 0]))
    return subjects


def _merge_repeats(sources: dict[str, dict[Path, np.ndarray]]) -> dict[str, np.ndarray]:
    columns = {}
    for measure, by_file in sources.items():
        copies = np.array(list(by_file.values()))
        greatest = np.fmax.reduce(copies)
        if np.allclose(greatest, np.fmin.reduce(copies), atol=0, equal_nan=True):
            columns[measure] = greatest
            continue
        if len({path.stem for path in by_file}) < len(by_file):
            raise ValueError(
                f"{shortlist(by_file)} share a name but disagree on {quote(measure)}. Rename one."
            )
        columns |= {f"{path.stem}:{measure}": column for path, column in by_file.items()}
    return columns
