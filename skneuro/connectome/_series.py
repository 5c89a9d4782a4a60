"""Read one subject's regional time series from an array or a file."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from skneuro._base.cells import cell_path, is_image, read_npy
from skneuro._base.limits import MAX_ARRAY_BYTES, check_limit
from skneuro._base.remembered import remembered

from ._series_text import parse_series

MAX_REGIONS = 5_000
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
        check_limit(path.stat().st_size, MAX_ARRAY_BYTES, "bytes", "Give regions, not voxels.")
        cell, names = (read_npy(path), None) if path.suffix == ".npy" else _parse_text(path)
    elif isinstance(cell, pd.DataFrame):
        names = cell.columns.tolist() if cell.columns.inferred_type == "string" else None
        cell = cell.to_numpy(np.float64, na_value=np.nan)
    elif isinstance(cell, np.ma.MaskedArray):
        cell = np.ma.filled(cell.astype(np.float64), np.nan)
    values = np.asarray(cell)
    if values.ndim != 2 or values.shape[1] < 2:
        raise ValueError(
            f"the series has shape {values.shape}. Give (time, regions), with two regions or more."
        )
    remedy = "Use a coarser atlas, or transpose a series stored as (regions, time)."
    check_limit(values.shape[1], MAX_REGIONS, "regions", remedy)
    return values.astype(np.float64, copy=False), names


# Parsing takes longer than most connectomes, and every fold asks for the same files.
@remembered(PARSED_BYTES_KEPT)
def _parse_text(path: Path) -> Series:
    try:
        values, names = parse_series(path.read_text("utf-8-sig"))
    except UnicodeError as error:
        raise ValueError("the file is not UTF-8 text. Save it as that, or as .npy.") from error
    values.flags.writeable = False
    return values, names
