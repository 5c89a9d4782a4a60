"""Turn columns of text into numbers, booleans and paths."""

import contextlib
import re
import unicodedata
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from skneuro._base.messages import quote, shortlist

MISSING = {"", "n/a", "na", "n.a.", "nan", "<na>", "null", "#n/a", "-9999"}
# These could be a category ("medication: none"), so they count only among numbers.
_MISSING_AMONG_NUMBERS = re.compile(r"none|missing|unknown|[-\u2013\u2014.]+", re.I)
_NO_VALUE = re.compile(r"\?+|#[a-z/0]+[!?]|-9999[.,]0+", re.I)  # includes a formula's errors
_USUALLY_MISSING = {"", "n/a", "NA", "NaN"}
_BOOLEANS = {"true": True, "false": False}
_FILE = re.compile(r"\.(nii|nii\.gz|mgz|mgh|img|hdr|1d|txt|csv|tsv|npy|png|jpe?g)$", re.I)
_PLAIN = re.compile(r"[-+0-9.eE]*")
_GAPS = " \u00a0\u202f'\u2019"
# Full-width forms, and the minus signs of word processors.
_AS_ASCII = {0xFEE0 + code: code for code in range(33, 127)} | {0x2212: ord("-"), 0x2013: ord("-")}
_GROUPING = {".": "," + _GAPS, ",": "." + _GAPS}
_NUMBER = {
    mark: re.compile(
        rf"[-+]?(?=[{mark}]?[0-9])([0-9]*|[1-9][0-9]{{0,2}}([{grouping}][0-9]{{3}})+)"
        rf"([{mark}][0-9]*)?([eE][-+]?[0-9]+)?"
    )
    for mark, grouping in _GROUPING.items()
}

Readings = dict[str, float]  # a cell's value under each decimal mark that it allows


def is_missing(cell: str) -> bool:
    """Tell whether the text stands for a missing value."""
    return cell.lower() in MISSING or _NO_VALUE.fullmatch(cell) is not None


def find_slip(words: Iterable[Any]) -> tuple[Any, Any] | None:
    """Return two of the distinct words that differ only by case, spaces or a full stop."""
    spellings: dict[str, Any] = {}
    for word in words:
        plain = " ".join(unicodedata.normalize("NFKC", str(word)).casefold().split()).rstrip(".")
        if spellings.setdefault(plain, word) != word:
            return spellings[plain], word
    return None


def convert_columns(
    text: pd.DataFrame, path: Path, delimiter: str | None, decimal: str | None = None
) -> pd.DataFrame:
    """Give each column of ``text`` its type. ``path`` and ``delimiter`` are those of its file."""
    cells = dict(zip(text.columns, text.to_numpy(object).T.tolist(), strict=True))
    columns: dict[str, Any] = {}
    if decimal == "." or (decimal is None and delimiter != ";" and not _has_commas(cells.values())):
        columns = {
            name: values
            for name, column in cells.items()
            if (values := _plain_numbers(column)) is not None
        }
    readings = {name: _read_cells(column) for name, column in cells.items() if name not in columns}
    numeric = {name: read for name, read in readings.items() if all(read.values())}
    # A workbook's own numbers always show a point, which says nothing about those typed as text.
    file_marks = set().union(*map(_marks, numeric.values())) if delimiter else set()
    for name, read in numeric.items():
        marks = {decimal} if decimal else _marks(read) or file_marks
        where = f"{path.name}, column '{name}'"
        chosen = {cell: _choose(cell, read[cell], marks, delimiter, where) for cell in read}
        columns[name] = np.array([chosen.get(cell, np.nan) for cell in cells[name]], dtype=float)
    for name, column in cells.items():
        if name in columns and not _loses_digits(columns[name], column):
            columns[name] = _tidy_numbers(columns[name])
        else:
            columns[name] = _words(column, path.parent)
    _warn_of_typing(path, text, readings)
    return pd.DataFrame({name: columns[name] for name in cells}, index=text.index)


def _has_commas(columns: Iterable[list[str]]) -> bool:
    joined = ("\n".join(column) for column in columns)
    return any("," in text and re.search(r"^[-+]?[0-9.]+,[0-9]+$", text, re.M) for text in joined)


def _plain_numbers(column: list[str]) -> np.ndarray | None:
    """Convert the usual column at once, which is far faster than reading each cell."""
    if not (all(column) and _PLAIN.fullmatch("".join(column))):  # most have no gap to look for
        if not _PLAIN.fullmatch("".join(cell for cell in column if cell not in _USUALLY_MISSING)):
            return None
        column = ["nan" if cell in _USUALLY_MISSING else cell for cell in column]
    with contextlib.suppress(ValueError):
        return np.array(column, dtype=float)
    return None


def _read_cells(column: list[str]) -> dict[str, Readings]:
    """Return the readings of each distinct cell that is not missing. Words have none."""
    read = {cell: _readings(cell) for cell in dict.fromkeys(column) if not is_missing(cell)}
    if not any(read.values()):
        return read
    return {c: found for c, found in read.items() if not _MISSING_AMONG_NUMBERS.fullmatch(c)}


def _readings(cell: str) -> Readings:
    cell = cell.translate(_AS_ASCII)
    return {
        mark: float(cell.translate(dict.fromkeys(map(ord, _GROUPING[mark]))).replace(mark, "."))
        for mark, number in _NUMBER.items()
        if number.fullmatch(cell)
    }


def _marks(read: dict[str, Readings]) -> set[str]:
    """Return the decimal marks that some cell leaves no doubt about."""
    return {mark for found in read.values() if len(found) == 1 for mark in found}


def _choose(
    cell: str, found: Readings, marks: set[str], delimiter: str | None, where: str
) -> float:
    if len(set(found.values())) == 1:
        return next(iter(found.values()))
    if len(marks) == 1:
        return found[next(iter(marks))]
    if "." in cell and not marks and delimiter != ";":
        return found["."]
    low, high = sorted(found.values(), key=abs)
    raise ValueError(
        f"{where}: '{cell}' may mean {low:g} or {high:g}. Pass decimal='.' or decimal=',' to "
        "say which is the decimal mark."
    )


def _loses_digits(values: np.ndarray, column: list[str]) -> bool:
    return any(column[row].isdigit() for row in np.flatnonzero(values > 2**53))


def _tidy_numbers(values: np.ndarray) -> np.ndarray:
    values[values == -9999] = np.nan
    whole = (np.abs(values) <= 2**53).all() and (values == values.round()).all()
    return values.astype(np.int64) if whole else values


def _words(column: list[str], folder: Path) -> list[Any]:
    words = {cell for cell in column if not is_missing(cell)}
    meanings: dict[str, Any] = {word: unicodedata.normalize("NFC", word) for word in words}
    if all(word.lower() in _BOOLEANS for word in words):
        meanings = {word: _BOOLEANS[word.lower()] for word in words}
    elif 2 * sum(bool(_FILE.search(word)) for word in words) >= len(words):
        meanings |= {word: _resolve(word, folder) for word in words if _FILE.search(word)}
    return [meanings.get(cell, np.nan) for cell in column]


def _resolve(cell: str, folder: Path) -> str:
    if "://" in cell:
        return cell
    return str(folder / Path(cell.replace("\\", "/")).expanduser())


def _warn_of_typing(
    path: Path, text: pd.DataFrame, readings: dict[str, dict[str, Readings]]
) -> None:
    notes = []
    for name, read in readings.items():
        words = [cell for cell, found in read.items() if not found]
        if 0 < len(words) <= len(read) / 2:
            subject = quote(text.index[text[name] == words[0]][0])
            notes.append(f"'{name}' is read as text, since subject {subject} has '{words[0]}'")
        elif len(words) <= len(text) / 2 and (slip := find_slip(words)):
            notes.append(f"'{name}' has both '{slip[0]}' and '{slip[1]}', as two categories")
    if notes:
        warnings.warn(
            f"In {path.name}, {shortlist(notes)}. Correct these cells, if you use their columns.",
            stacklevel=5,
        )
