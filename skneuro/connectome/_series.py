"""Read one subject's regional time series from an array or a file."""

import io
import random
import threading
from pathlib import Path
from typing import Any

import cachetools
import numpy as np
import pandas as pd

from skneuro._base.cells import cell_path, is_image
from skneuro._base.fingerprint import fingerprint
from skneuro._base.limits import check_limit

MAX_REGIONS = 5_000
MAX_FILE_BYTES = 2**30
PARSED_BYTES_KEPT = 2**29

Series = tuple[np.ndarray, list[str] | None]


def read_series(cell: Any) -> Series:
    """Read a (time, regions) series.

    Parameters
    ----------
    cell : array-like, DataFrame or path
        The series, or a ``.npy`` or text file that holds it.

    Returns
    -------
    values : ndarray of shape (n_volumes, n_regions)
        Not to be written to.
    names : list of str or None
        The regions' names, if there is a header.

    Examples
    --------
    >>> import pandas as pd
    >>> from skneuro.connectome import read_series
    >>> values, names = read_series(pd.DataFrame({"insula": [1, 2, 4], "cuneus": [3, 1, 2]}))
    >>> values.shape, names
    ((3, 2), ['insula', 'cuneus'])
    """
    path, names = cell_path(cell), None
    if is_image(cell) or (path and path.name.endswith((".nii", ".nii.gz", ".mgz"))):
        raise ValueError("this is an image, not a series. Put RegionSeries in front of Connectome.")
    if path is not None:
        check_limit(path.stat().st_size, MAX_FILE_BYTES, "bytes", "Give regions, not voxels.")
        cell, names = (np.load(path), None) if path.suffix == ".npy" else _parse_text(path)
    elif isinstance(cell, pd.DataFrame) and isinstance(cell.columns[0], str):
        names = cell.columns.tolist()
    values = np.asarray(cell)
    if values.ndim != 2 or values.shape[1] < 2:
        raise ValueError(
            f"the series has shape {values.shape}. Give (time, regions), with two regions or more."
        )
    remedy = "Use a coarser atlas, or transpose a series stored as (regions, time)."
    check_limit(values.shape[1], MAX_REGIONS, "regions", remedy)
    return values.astype(np.float64, copy=False), names


# Parsing takes longer than most connectomes, and every fold asks for the same files. Eviction is
# random because a pass over a cohort that does not fit would never hit a least-recently-used cache.
@cachetools.cached(
    cachetools.RRCache(PARSED_BYTES_KEPT, random.Random(0).choice, lambda series: series[0].nbytes),
    key=fingerprint,
    lock=threading.Lock(),
)
def _parse_text(path: Path) -> Series:
    lines = [line for line in path.read_text("utf-8-sig").splitlines() if line.strip(" ")]
    rows = [line for line in lines if not line.startswith("#")]
    if len(rows) < 2:
        raise ValueError("the file holds no series. Write one row of numbers for each volume.")
    separator = next((mark for mark in "\t;," if mark in rows[-1]), None)

    def fields(line: str) -> list[str]:
        return [field.strip(' "#') for field in line.lstrip("# ").split(separator)]

    header = None
    if _is_header(fields(rows[0]), fields(rows[1])):
        header = fields(rows.pop(0))
    elif lines[0].startswith("#"):
        header = fields(lines[lines.index(rows[0]) - 1])

    try:
        values = pd.read_csv(
            io.StringIO("\n".join(rows)),
            sep=separator or r"\s+",
            decimal="," if separator != "," and "," in rows[-1] else ".",
            header=None,
            skipinitialspace=True,
            dtype=np.float64,
        ).to_numpy()
    except ValueError as error:
        raise ValueError(
            f"the file is not a table of numbers ({str(error).strip()}). Give each volume one row "
            "and each region one column."
        ) from error
    if len(fields(rows[-1])) < values.shape[1]:
        raise ValueError("the last row is cut short. Copy or download the file again.")
    if header and not header[0]:  # the row numbers that pandas and R write
        header, values = header[1:], values[:, 1:]
    values = np.ascontiguousarray(values)
    values.flags.writeable = False
    return values, header if header and len(header) == values.shape[1] else None


def _is_header(first: list[str], second: list[str]) -> bool:
    """Tell a row of names, or of rising atlas labels, from a row of samples."""
    labels = [field for field in first if field]
    if all(label.isdigit() for label in labels):
        rising = len(labels) > 1 and bool((np.diff([int(label) for label in labels]) > 0).all())
        return rising and not all(field.lstrip("-").isdigit() for field in second)
    return not any(_is_sample(label) for label in labels)


def _is_sample(field: str) -> bool:
    try:
        float(field.replace(",", "."))
    except ValueError:
        return field.lower() in {"n/a", "na"}
    return True
