"""Read a table of subjects as people save it."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from skneuro._base.messages import quote, shortlist

from ._columns import convert_columns, is_missing
from ._grids import Grid, name_key, read_grid
from ._ids import check_unique_ids

FilePath = str | os.PathLike[str]

ID_NAMES = (
    *("participant_id", "subject_id", "sub_id", "subj_id", "patient_id", "ptid"),
    *("participant", "subject", "subj", "sub", "id", "eid", "record_id"),
)
_ROUNDED_ID = re.compile(r"[0-9]([.,][0-9]+)?[eE]\+[0-9]+")
_DIGITS = re.compile(r"[0-9]+")
_PROTECTED_ID = re.compile(r"""^'|^="(.*)"$""")  # how spreadsheets are told to keep leading zeros


@dataclass
class TextTable:
    """A table's cells as text, indexed by ID, and the lines that had no ID."""

    cells: pd.DataFrame
    path: Path
    delimiter: str | None
    lines_without_id: list[int]

    def drop_unlabelled(self, target: str) -> pd.Index:
        """Remove and return the rows without a label, so that a footer cannot spoil a column."""
        unlabelled = self.cells.index[self.cells[target].map(is_missing).to_numpy(bool)]
        self.cells = self.cells.drop(index=unlabelled)
        return unlabelled

    def convert(self, decimal: str | None = None) -> pd.DataFrame:
        """Return the table with numbers, missing values and absolute paths."""
        return convert_columns(self.cells, self.path, self.delimiter, decimal)


def read_table(path: FilePath, id_column: str | int | None = None) -> pd.DataFrame:
    """Return a table indexed by its IDs, as text. A row without an ID is an error."""
    table = read_text_table(path, id_column)
    if table.lines_without_id:
        raise ValueError(
            f"{table.path.name} has no ID on line {shortlist(table.lines_without_id)}. "
            "Fill it in, or delete the row."
        )
    return table.convert()


def read_text_table(
    path: FilePath,
    id_column: str | int | None = None,
    *,
    target: str | None = None,
    sheet: str | None = None,
    encoding: str = "utf-8",
    id_names: Sequence[str] = ID_NAMES,
) -> TextTable:
    """Read a table. The IDs are in ``id_column``, else in one of ``id_names``, else the first."""
    path = Path(path).expanduser().absolute()
    named = [name for name in (target, id_column) if isinstance(name, str)]
    grid = read_grid(path, named[:1] or id_names, sheet, encoding)
    cells = _as_frame(grid, path.name)
    if isinstance(id_column, int):
        id_column = cells.columns[id_column]
    elif id_column is None:
        present = {name_key(name): name for name in cells.columns}
        known = (present[key] for key in map(name_key, id_names) if key in present)
        id_column = next(known, cells.columns[0])
    id_column = find_column(cells.columns, id_column, path.name)
    ids = cells.pop(id_column).map(lambda cell: _PROTECTED_ID.sub(r"\1", cell))
    if _DIGITS.sub("0", id_column) == _DIGITS.sub("0", ids.iloc[0]):
        raise ValueError(
            f"{path.name} begins with subject '{id_column}'. Add a row of column names above it."
        )
    for line, subject in ids.items():
        if _ROUNDED_ID.fullmatch(subject):
            raise ValueError(
                f"{path.name}, line {line}: a spreadsheet has rounded the ID to {subject}. "
                "Format the column as text, and enter the IDs again."
            )
    blank = ids.map(is_missing).to_numpy(bool)
    cells = cells[~blank].set_axis(pd.Index(ids[~blank].tolist(), name=id_column))
    remedy = "Keep one row for each, or give every scan of a person an ID of its own."
    check_unique_ids(cells.index, f"Column '{id_column}' of {path.name}", remedy)
    return TextTable(cells, path, grid.delimiter, ids.index[blank].tolist())


def find_column(columns: pd.Index, name: str, source: str) -> str:
    """Return the column called ``name``, in this spelling or else in another."""
    if name in columns:
        return name
    alike = [column for column in columns if name_key(column) == name_key(name)]
    if len(alike) != 1:
        raise ValueError(
            f"{source} has no column '{name}'. Use one of {shortlist(map(quote, columns), 30)}."
        )
    return alike[0]


def _as_frame(grid: Grid, source: str) -> pd.DataFrame:
    """Return the cells by line number, without columns that have neither a name nor a value."""
    header, rows = grid.header, grid.rows
    if not rows:
        raise ValueError(f"{source} holds no subjects. It needs a header, then a row for each.")
    if grid.delimiter:
        _check_widths(grid, source)
    width = max(len(header), *map(len, rows.values()))
    padded = [cells + [""] * (width - len(cells)) for cells in rows.values()]
    cells = pd.DataFrame(padded, index=list(rows), dtype=object)
    names = {
        position: " ".join(name.split()) or f"column_{position + 1}"
        for position, name in enumerate(header + [""] * (width - len(header)))
        if name or cells[position].any()
    }
    repeated = [name for name, count in Counter(names.values()).items() if count > 1]
    if repeated:
        raise ValueError(
            f"{source} has several columns named {shortlist(map(quote, repeated))}. Rename them."
        )
    return cells[list(names)].rename(columns=names)


def _check_widths(grid: Grid, source: str) -> None:
    """Refuse a row whose cells may have slid under the wrong names."""
    width = max(position for position, name in enumerate(grid.header, 1) if name)
    for line, cells in grid.rows.items():
        # Empty cells at the end are often left off, but between spaces any may be the absent one.
        short = grid.delimiter == " " and len(cells) < width
        if short or any(cells[len(grid.header) :]):
            raise ValueError(
                f"{source}, line {line}: {len(cells)} cells lie under {width} column names. "
                f"Name every column, and put quotes round cells that contain {grid.delimiter!r}."
            )
