"""Parse the text files in which tools and people save regional time series."""

import io
import re

import numpy as np
import pandas as pd

_MISSING = {"n/a", "na"}
_COMMENT = re.compile(r"\s*#(?!N/A|[A-Z/0]+[!?])")  # a spreadsheet's errors begin with # too
_AFNI_COLUMNS = ["File", "Sub-brick"]  # what 3dROIstats puts in front of the regions


def parse_series(text: str) -> tuple[np.ndarray, list[str] | None]:
    """Return the (time, regions) values, and the regions' names if there is a header."""
    lines = [line for line in text.replace("\u2212", "-").splitlines() if line.strip(" ")]
    rows = [line for line in lines if not _COMMENT.match(line)]
    while rows and not rows[-1].strip('\t;, "'):
        rows.pop()
    separator = next((mark for mark in "\t;," if rows and mark in rows[-1]), None)
    n_above = _count_rows_above(rows, separator)
    if len(rows) - n_above < 2:
        raise ValueError("the file holds no series. Write one row of numbers for each volume.")
    comments = filter(_COMMENT.match, lines[: lines.index(rows[n_above])])
    headers = [_fields(line, separator) for line in [*rows[:n_above], *list(comments)[-1:]]]
    rows = rows[n_above:]

    values = _read_numbers(rows, separator, from_afni=any(h[:2] == _AFNI_COLUMNS for h in headers))
    headers = [h[2:] if h[:2] == _AFNI_COLUMNS else h for h in headers]
    width = values.shape[1]
    unnamed_end = not any(len(header) == width and header[-1] for header in headers)
    if separator and unnamed_end and all(row.rstrip(" ").endswith(separator) for row in rows):
        width -= 1
    unnamed_start = any(not h[0] and len(h) >= width > 1 and all(h[1:width]) for h in headers[-1:])
    first = int(unnamed_start or _counts_volumes(values))
    # R leaves the row numbers' name out, where pandas leaves it blank.
    names = [h[:width][first - width :] for h in headers if not any(h[width:])]
    names = [found for found in names if len(found) == width - first and all(found)]
    return np.ascontiguousarray(values[:, first:width]), names[0] if names else None


def _fields(line: str, separator: str | None) -> list[str]:
    return [field.strip(' "#') for field in line.lstrip("# ").split(separator)]


def _count_rows_above(rows: list[str], separator: str | None) -> int:
    """Count the titles, names and units that stand above the first volume."""
    last = _fields(rows[-1], separator) if rows else []
    n_above = 0
    for position, row in enumerate(rows):
        filled = [field for field in _fields(row, separator) if field]
        n_samples = sum(map(_is_sample, filled))
        if not filled:
            continue  # a censored frame, unless a header follows
        # A row with a stray word among its numbers is a volume, and must fail as one.
        is_volume = n_samples == len(filled) or 2 * n_samples >= sum(map(_is_sample, last)) > 0
        following = _fields(rows[min(position + 1, len(rows) - 1)], separator)
        if is_volume and not _are_labels(filled, following, last):
            break
        n_above = position + 1
    return n_above


def _are_labels(fields: list[str], following: list[str], last: list[str]) -> bool:
    """Tell rising atlas labels from samples, in a series that is not all whole numbers."""
    labels = fields if _is_sample(fields[0]) else fields[1:]  # as in "time,1,2,3"
    if len(labels) < 2 or not all(map(str.isdecimal, labels)):
        return False
    whole = all(field.lstrip("-").isdecimal() for field in following + last if field)
    return not whole and bool((np.diff(list(map(int, labels))) > 0).all())


def _is_sample(field: str) -> bool:
    try:
        float(field.replace(",", "."))
    except ValueError:
        return field.lower() in _MISSING
    return True


def _read_numbers(rows: list[str], separator: str | None, from_afni: bool) -> np.ndarray:
    if from_afni:
        rows = [row.split(separator, 2)[-1] for row in rows]
    text = "\n".join(rows)
    try:
        values = pd.read_csv(
            io.StringIO(text),
            sep=separator or r"\s+",
            decimal="," if separator != "," and "," in text and "." not in text else ".",
            header=None,
            skipinitialspace=True,
            dtype=np.float64,
        ).to_numpy()
    except ValueError as error:
        raise _not_numbers(rows, separator, error) from error
    for volume in np.flatnonzero(np.isnan(values[:, -1])):  # pandas pads a short row with NaN
        n_fields = len(_fields(rows[volume], separator))
        if n_fields < values.shape[1] and not np.isnan(values[volume]).all():
            raise ValueError(
                f"volume {volume + 1} is cut short, with {n_fields} of {values.shape[1]} values. "
                "Copy or download the file again."
            )
    return values


def _not_numbers(rows: list[str], separator: str | None, error: Exception) -> ValueError:
    causes = (
        f"volume {volume}, column {column} holds '{field}'"
        for volume, row in enumerate(rows, 1)
        for column, field in enumerate(_fields(row, separator), 1)
        if field and not _is_sample(field)
    )
    return ValueError(
        f"the file is not a table of numbers: {next(causes, str(error).strip())}. Give each volume "
        "one row, and each region one column of plain numbers."
    )


def _counts_volumes(values: np.ndarray) -> bool:
    """Tell whether the first column, unlike the next, rises evenly: a time or a row number."""
    if len(values) < 4 or values.shape[1] < 3:
        return False
    steps = np.diff(values[:, :2], axis=0)
    even = (steps[0] > 0) & (np.abs(steps - steps[0]) <= 0.02 * steps[0]).all(axis=0)
    return bool(even[0] and not even[1])
