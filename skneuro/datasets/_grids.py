"""Find the header and the rows of a table in a text file or a workbook."""

import csv
import datetime
import io
import itertools
import re
import zipfile
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from skneuro._base.limits import check_limit
from skneuro._base.messages import quote, shortlist

MAX_TABLE_BYTES = 2**29
MAX_TABLE_CELLS = 5 * 10**7
DELIMITERS = "\t;,| "  # a tie goes to the first, since commas and spaces also occur within cells
_N_SAMPLED = 100
_NOT_LETTERS = re.compile(r"[\W_]")
_SHRINK = "Export only the columns that you need."

Rows = dict[int, list[str]]  # the cells of each row that has any, by line number


@dataclass
class Grid:
    """A header and the rows below it, as text. A workbook has no delimiter."""

    header: list[str]
    rows: Rows
    delimiter: str | None = None


def name_key(name: str) -> str:
    """Return what ``Subject ID`` and ``subject_id`` have in common."""
    return _NOT_LETTERS.sub("", name.casefold())


def read_grid(path: Path, names: Collection[str], sheet: str | None, encoding: str) -> Grid:
    """Read the table in a file. Its header is the row that holds one of ``names``, if any does."""
    check_limit(path.stat().st_size, MAX_TABLE_BYTES, f"bytes in {path.name}", _SHRINK)
    keys = set(map(name_key, names))
    if path.suffix.lower() in {".xls", ".xlsb", ".ods", ".numbers", ".sav"}:
        raise ValueError(f"{path.name} is in a format that is not read. Save it as .xlsx or .csv.")
    if path.suffix.lower() in {".xlsx", ".xlsm"}:
        rows, delimiter = _choose_sheet(path, _read_workbook(path), sheet, keys), None
    else:
        rows, delimiter = _read_text(path, keys, encoding)
    if len(rows) < 2:
        raise ValueError(f"{path.name} holds no subjects. It needs a header, then a row for each.")
    start = _named_header(rows, keys) or _widest_header(rows)
    header = rows[start]
    body = {
        line: cells
        for line, cells in rows.items()
        if line > start and cells != header and not _is_comment(cells, len(header))
    }
    width = max(map(len, rows.values()))
    check_limit(len(body) * width, MAX_TABLE_CELLS, f"cells in {path.name}", _SHRINK)
    return Grid(header, body, delimiter)


def _read_text(path: Path, keys: set[str], encoding: str) -> tuple[Rows, str]:
    try:
        text = path.read_text(encoding).lstrip("\ufeff").rstrip("\x1a")
    except UnicodeError as error:
        raise ValueError(
            f"{path.name} is not text in the encoding {encoding}. Save it as 'CSV UTF-8' or .xlsx, "
            "or pass its encoding, such as encoding='cp1252' or encoding='utf-16'."
        ) from error

    def fitness(delimiter: str) -> tuple[bool, float]:
        rows = dict(itertools.islice(_split(text[: 2**20], delimiter), _N_SAMPLED))
        if not rows:
            return False, 0
        named = _named_header(rows, keys)
        start = named or _widest_header(rows)
        widths = [len(cells) for line, cells in rows.items() if line >= start]
        share = widths.count(widths[0]) / len(widths) if widths[0] > 1 else 0
        # "Subject ID,age" has a known name under spaces too, so spaces are the last resort.
        return bool(named) and delimiter != " ", share / 2 if delimiter == " " else share

    try:
        delimiter = max(DELIMITERS, key=fitness)
        check_limit(text.count(delimiter), MAX_TABLE_CELLS, f"cells in {path.name}", _SHRINK)
        rows = dict(_split(text, delimiter))
    except csv.Error as error:
        raise ValueError(f"{path.name} is not a table ({error}). Check its quotes.") from error
    _check_quotes(path, rows, delimiter)
    return rows, delimiter


def _split(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    line = 1
    for row in reader:
        cells = list(map(str.strip, row))
        if any(cells):
            yield line, cells
        line = reader.line_num + 1


def _check_quotes(path: Path, rows: Rows, delimiter: str) -> None:
    """Refuse an unclosed quote, which would swallow the subjects below it."""
    lines = list(rows)
    n_delimiters = max(map(len, rows.values()), default=0) - 1
    for line, following in itertools.zip_longest(lines, lines[1:]):
        if following == line + 1:
            continue
        hidden = [part for cell in rows[line] for part in cell.split("\n")[1:]]
        if any(part.count(delimiter) >= max(n_delimiters, 1) for part in hidden):
            raise ValueError(
                f"{path.name}, line {line}: a quote opens and runs into the rows below. "
                "Close it, or remove it."
            )


def _read_workbook(path: Path) -> dict[str, Rows]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        check_limit(size, MAX_TABLE_BYTES, f"unpacked bytes in {path.name}", _SHRINK)
        workbook = openpyxl.load_workbook(path, read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError) as error:
        raise ValueError(
            f"{path.name} is damaged, has a password or is not a workbook. Save it again as .xlsx."
        ) from error
    sheets: dict[str, Rows] = {}
    try:
        for sheet in workbook.worksheets:
            sheet.reset_dimensions()  # other programs state them wrongly
            rows = (list(map(_as_text, row)) for row in sheet.iter_rows(values_only=True))
            sheets[sheet.title] = {
                line: row[: _extent(row)] for line, row in enumerate(rows, 1) if any(row)
            }
    finally:
        workbook.close()
    return sheets


def _as_text(value: Any) -> str:
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return "" if value is None else str(value).strip()


def _choose_sheet(path: Path, sheets: dict[str, Rows], sheet: str | None, keys: set[str]) -> Rows:
    if sheet is not None:
        if sheet not in sheets:
            raise ValueError(f"{path.name} has no sheet '{sheet}', only {shortlist(sheets)}.")
        return sheets[sheet]
    filled = [title for title, rows in sheets.items() if len(rows) > 1]
    titles = [title for title in filled if _named_header(sheets[title], keys)] or filled
    if len(titles) > 1:
        raise ValueError(
            f"{path.name} has tables on the sheets {shortlist(map(quote, titles))}. "
            "Choose one with sheet=, or put all subjects on one."
        )
    return sheets[titles[0]] if titles else {}


def _named_header(rows: Rows, keys: set[str]) -> int | None:
    """Return the fullest of the first rows that hold a known name: a title may hold one too."""
    places: dict[tuple[int, str], dict[tuple[str, ...], int]] = {}
    for line, cells in itertools.islice(rows.items(), _N_SAMPLED):
        for position, key in enumerate(map(name_key, cells)):
            if key in keys and len(cells) > 1:
                places.setdefault((position, key), {}).setdefault(tuple(cells), line)
    # A word that recurs down a column, in rows that differ, is a value and not a name.
    lines = sorted(line for found in places.values() if len(found) == 1 for line in found.values())
    return max(lines, key=lambda line: sum(map(bool, rows[line])), default=None)


def _widest_header(rows: Rows) -> int:
    """Return the first row that reaches as far to the right as most do."""
    extents = {line: _extent(cells) for line, cells in itertools.islice(rows.items(), _N_SAMPLED)}
    usual = max(Counter(extents.values()).items(), key=lambda item: item[::-1])[0]
    return next(line for line, extent in extents.items() if extent >= usual)


def _extent(cells: list[str]) -> int:
    return max(position for position, cell in enumerate(cells, 1) if cell)


def _is_comment(cells: list[str], width: int) -> bool:
    return re.match(r"#\s", cells[0]) is not None and (len(cells) != width or not any(cells[1:]))
