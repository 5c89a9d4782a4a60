"""Cells of a cohort table: arrays, paths and images."""

import os
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .messages import quote

# NumPy parses a header with ast, which some Pythons cannot do on two threads (CPython gh-106905).
_NPY_HEADER_LOCK = threading.Lock()


def is_path(cell: Any) -> bool:
    """Tell whether the cell names a file."""
    return isinstance(cell, str | os.PathLike)


def is_image(cell: Any) -> bool:
    """Tell whether the cell is a nibabel image, without importing nibabel."""
    return hasattr(type(cell), "dataobj")


def is_blank(cell: Any) -> bool:
    """Tell whether the cell is empty: None, NaN, NA or blank text."""
    if isinstance(cell, str):
        return not cell.strip()
    return bool(pd.api.types.is_scalar(cell) and pd.isna(cell))


def cell_path(cell: Any) -> Path | None:
    """Return the file behind a path or a file-backed image."""
    if is_image(cell):
        cell = cell.get_filename()
    return Path(cell).expanduser() if is_path(cell) and not is_blank(cell) else None


def read_npy(path: Path) -> np.ndarray:
    """Read an array. Mapping the file first keeps a damaged header from claiming memory."""
    try:
        with _NPY_HEADER_LOCK:
            mapped = np.load(path, mmap_mode="r")
        return np.array(mapped)
    except (ValueError, EOFError) as error:
        raise ValueError(
            f"the file is truncated, or is not an array of numbers ({error}). Save it again."
        ) from error


def describe(subject: Any, *cells: Any) -> str:
    """Name a subject and its files, as ``'sub-07' (sub-07_bold.nii.gz)``."""
    files = ", ".join(path.name for path in map(cell_path, cells) if path)
    return f"{quote(subject)} ({files})" if files else quote(subject)


def object_column(cells: Any) -> np.ndarray:
    """Return a 1-D array of objects. ``np.array`` would stack cells of equal shape."""
    return np.fromiter(cells, dtype=object)


def as_table(X: Any) -> pd.DataFrame:
    """Return one row per subject, from a DataFrame, a Series, an array or a list.

    A list holds one cell for each subject, or one tuple or list of cells.
    """
    if isinstance(X, pd.DataFrame):
        return X
    if isinstance(X, pd.Series):
        return X.to_frame()
    if isinstance(X, Mapping):
        raise ValueError(
            "X is a dict. Pass pd.Series(X) if its keys are subjects, or pd.DataFrame(X) if they "
            "are columns."
        )
    one_scan = is_path(X) or is_image(X)
    if isinstance(X, np.ndarray) and X.ndim <= 2:
        if X.dtype.kind in "OUS":
            return pd.DataFrame(X, dtype=object)
        one_scan = True
    if one_scan:
        raise ValueError("X looks like one subject's scan, not a cohort. Wrap it in a list: [X].")
    rows = [item if _is_row(item) else (item,) for item in X]
    for subject, row in enumerate(rows):
        if len(row) != len(rows[0]):
            raise ValueError(
                f"Subject {subject} has {len(row)} cell(s), and subject 0 has {len(rows[0])}. "
                "Give everyone the same cells, with None for any that is missing."
            )
    columns = [object_column(cells) for cells in zip(*rows, strict=True)]
    return pd.DataFrame(dict(enumerate(columns)), dtype=object)


def as_list(names: Any) -> list[Any]:
    """Return column names as a list, from one name, several or ``None``."""
    if names is None:
        return []
    return [names] if isinstance(names, str) else list(names)


def as_slice(positions: np.ndarray) -> slice | np.ndarray:
    """Spare a copy when the columns are adjacent."""
    if (np.diff(positions) == 1).all():
        return slice(int(positions[0]), int(positions[-1]) + 1)
    return positions


def _is_row(item: Any) -> bool:
    """Tell a list of a subject's scans from one series that is written as nested lists."""
    if not isinstance(item, list):
        return isinstance(item, tuple)
    is_scan = (is_path(cell) or is_image(cell) or getattr(cell, "ndim", 0) > 1 for cell in item)
    return any(is_scan) or all(map(is_blank, item))
