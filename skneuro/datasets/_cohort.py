"""Read a lab's own cohort: a spreadsheet, its scans and further tables."""

import os
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from skneuro._base.messages import quote, shortlist
from skneuro._base.sklearn_private import StrOptions, validate_params

from ._ids import match_ids
from ._patterns import find_files
from ._roster import ON_MISSING, Roster, split_target
from ._tables import ID_NAMES, FilePath, TextTable, find_column, read_text_table


@validate_params(
    {
        "path": [str, os.PathLike],
        "target": [str, None],
        "id_column": [str, None],
        "files": [Mapping, None],
        "tables": [str, os.PathLike, pd.DataFrame, list, tuple],
        "on_missing": [StrOptions(ON_MISSING)],
        "sheet": [str, None],
        "decimal": [StrOptions({".", ","}), None],
        "encoding": [str],
    },
    prefer_skip_nested_validation=True,
)
def read_cohort(
    path: FilePath,
    target: str | None,
    *,
    id_column: str | None = None,
    files: Mapping[str, FilePath] | None = None,
    tables: FilePath | pd.DataFrame | Sequence[FilePath | pd.DataFrame] = (),
    on_missing: str = "drop",
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
) -> tuple[pd.DataFrame, pd.Series | None]:
    r"""Read a table of subjects, and join it by ID with their files and with further tables.

    IDs are text, and ``50002``, ``0050002`` and ``sub-0050002`` are one subject. Blank cells,
    ``n/a`` and -9999 are missing. Whoever is left out is named in one warning, with the reason.

    Parameters
    ----------
    path : path
        A CSV, TSV or xlsx file with a row for each subject, of at most 512 MB and 50 million
        cells. Paths in it are relative to its folder.
    target : str or None
        The column of labels. ``None`` reads new subjects, who have none.
    id_column : str, default=None
        The column of IDs. By default it has a usual name, such as ``participant_id``,
        ``subject`` or ``id``, or else it is the first.
    files : dict, default=None
        For each column to add, a pattern relative to the table's folder, such as
        ``{"t1": "derivatives/{id}/anat/{id}_T1w.nii.gz"}``. It may hold other columns, such as
        ``{site}``, and the wildcards ``*``, ``?`` and ``**/``.
    tables : path, DataFrame or list of them, default=()
        Further tables, whose columns are added. A DataFrame holds its IDs in its index.
    on_missing : {"drop", "nan", "raise"}, default="drop"
        What becomes of a subject that lacks a file, or a row in a further table. One that lacks
        its label is never kept.
    sheet : str, default=None
        The sheet of ``path``, if several hold the target.
    decimal : {".", ","}, default=None
        The decimal mark, if the numbers themselves leave it open.
    encoding : str, default="utf-8"
        The encoding of text files, such as ``"cp1252"`` or ``"utf-16"``.

    Returns
    -------
    X : DataFrame
        Every other column, indexed by the IDs as written, in the table's order.
        ``X.attrs["left_out"]`` maps each ID that was left out to the reason.
    y : Series or None
        The labels as written.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from skneuro.datasets import read_cohort
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "subjects.csv")
    ...     _ = path.write_text("ID;Age;Group\n007;23,5;patient\n008;n/a;control\n")
    ...     X, y = read_cohort(path, "Group")
    >>> X["Age"].to_dict(), y.tolist()
    ({'007': 23.5, '008': nan}, ['patient', 'control'])
    """
    roster = Roster(on_missing)
    table = read_text_table(path, id_column, target=target, sheet=sheet, encoding=encoding)
    _note_lines_without_id(table, roster)
    everyone = table.cells.index
    if target is not None:
        target = find_column(table.cells.columns, target, table.path.name)
        roster.lack(table.drop_unlabelled(target), f"no {target}", essential=True)
    X = table.convert(decimal)
    if target is not None:
        roster.lack(X.index[X[target].isna()], f"no {target}", essential=True)

    for name, pattern in (files or {}).items():
        paths, strangers = find_files(os.fspath(pattern), table.cells, table.path.parent)
        X = add_columns(X, paths.infer_objects().to_frame(name), "files")
        roster.lack(X.index[paths.isna()], f"no file {pattern}")
        roster.ignore(_unknown(strangers, everyone), f"a {name} file, but no row")

    others = [tables] if isinstance(tables, str | os.PathLike | pd.DataFrame) else tables
    id_names = [str(X.index.name), *ID_NAMES]
    for number, other in enumerate(others, 1):
        if isinstance(other, pd.DataFrame):
            source = f"table {number}"
            check_has_ids(other, source)
        else:
            text = read_text_table(other, encoding=encoding, id_names=id_names)
            _note_lines_without_id(text, roster)
            other, source = text.convert(decimal), text.path.name
        rows = match_ids(X.index, other.index, source)
        joined = other.reset_index(drop=True).reindex(rows).set_axis(X.index)
        X = add_columns(X, joined, source)
        roster.lack(X.index[rows < 0], f"no row in {source}")
        roster.ignore(_unknown(other.index, everyone), f"only in {source}")

    X = roster.settle(X)
    return (X, None) if target is None else split_target(X, target)


def _note_lines_without_id(table: TextTable, roster: Roster) -> None:
    roster.ignore([f"{table.path.name}, line {line}" for line in table.lines_without_id], "no ID")


def _unknown(ids: Sequence[str] | pd.Index, everyone: pd.Index) -> list[str]:
    return np.array(ids, dtype=object)[match_ids(ids, everyone, "The table") < 0].tolist()


def check_has_ids(table: pd.DataFrame, source: str) -> None:
    if table.index.name is None and table.index.dtype.kind == "i":
        raise ValueError(
            f"The index of {source} holds row numbers, and joins are by ID. "
            "Pass table.set_index(the column of IDs)."
        )


def add_columns(X: pd.DataFrame, other: pd.DataFrame, source: str) -> pd.DataFrame:
    """Join the columns. One that both have is kept once, if the two agree wherever both know."""
    shared = other.columns.intersection(X.columns)
    for name in shared:
        known = X[name].notna() & other[name].notna()
        differ = X.index[known][
            X[name][known].to_numpy(object) != other[name][known].to_numpy(object)
        ]
        if len(differ):
            raise ValueError(
                f"Column {quote(name)} is already in the cohort, and {source} gives it other "
                f"values for {shortlist(map(quote, differ))}. Rename one of the two."
            )
        X[name] = X[name].astype(object).where(X[name].notna(), other[name]).infer_objects()
    return pd.concat([X, other.drop(columns=shared)], axis=1)
