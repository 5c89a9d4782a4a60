"""Refuse folds that test on a person or a scan that they were trained on."""

import os
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from skneuro._base.cells import is_image, is_path
from skneuro._base.fingerprint import file_digest, fingerprint
from skneuro._base.messages import quote, shortlist

from ._cohort import Cohort, identities
from ._findings import Finding
from ._folds import Folds

_MIN_DISTINCT_VALUES = 10  # fewer measurements can agree by chance
_MAX_COPIES = 10  # a column whose files serve more subjects each holds atlases or masks
_N_PROBES = 64


def check_same_person(table: pd.DataFrame, cohort: Cohort, folds: Folds) -> Finding:
    """Raise if a row, a group or an ID stands on both sides of a fold."""
    if found := _straddlers(np.arange(len(table)), folds):
        fold, pairs = found
        raise ValueError(
            f"Fold {fold} both trains and tests on subjects "
            f"{shortlist(quote(cohort.subjects[row]) for _, row in pairs)}. Correct cv."
        )
    sources = identities(table) | ({} if cohort.groups is None else {"groups": cohort.groups})
    for source, ids in sources.items():
        if found := _straddlers(pd.factorize(ids)[0], folds):
            fold, pairs = found
            people = shortlist(map(quote, pd.unique(ids[[row for _, row in pairs]])))
            raise ValueError(
                f"The same person is on both sides of fold {fold}, going by {source}: {people}. "
                "Pass groups, with cv as a number of folds or a splitter that keeps groups whole, "
                "such as StratifiedGroupKFold."
            )
    if not sources:
        return Finding(
            "not run", "No groups or subject IDs were given: each row counts as a person."
        )
    return Finding(
        "passed", f"Nobody is on both sides of a fold, going by {' and '.join(sources)}."
    )


def check_identical_scans(table: pd.DataFrame, cohort: Cohort, folds: Folds) -> Finding:
    """Raise if two rows on opposite sides of a fold hold the same scan or measurements."""
    n_sites = 1 if cohort.sites is None else len(set(cohort.sites))
    contents = {}
    for name, cells in table.select_dtypes(exclude=["number", "bool"]).items():
        codes = _content_codes(cells.tolist(), _scan_size, _scan_key)
        n_scans, n_distinct = np.count_nonzero(codes >= 0), codes.max() + 1
        if n_distinct > max(n_sites, n_scans / _MAX_COPIES):
            contents[f"scans in column {quote(name)}"] = codes
    numbers = table.select_dtypes("number")
    if numbers.shape[1] >= _MIN_DISTINCT_VALUES:
        values = numbers.to_numpy(float, na_value=np.nan)
        stride = 1 + values.shape[1] // _N_PROBES
        contents["rows of numbers"] = _content_codes(
            list(values), lambda row: row[::stride].tobytes(), _row_key
        )

    for what, codes in contents.items():
        if found := _straddlers(codes, folds):
            fold, pairs = found
            twins = (" = ".join(map(quote, cohort.subjects[list(pair)])) for pair in pairs)
            raise ValueError(
                f"Identical {what} are on both sides of fold {fold}: subjects {shortlist(twins)}. "
                "Drop the copies, or give them one group. If they are meant to be shared, pass "
                "skip_checks=['identical_scans']."
            )
    if not contents:
        return Finding("not run", "X holds no scans, and too few numbers to identify a subject.")
    return Finding("passed", f"No fold splits identical {shortlist(contents)}.")


def _straddlers(codes: np.ndarray, folds: Folds) -> tuple[int, list[tuple[int, int]]] | None:
    """Find the first fold with a code on both sides, and its pairs of rows. -1 matches nothing."""
    for number, (train, test) in enumerate(folds.splits):
        trained = np.full(len(codes) + 1, -1)
        trained[codes[train]] = train
        trained[-1] = -1
        twins = trained[codes[test]]
        if (twins >= 0).any():
            return number, list(zip(twins[twins >= 0], test[twins >= 0], strict=True))
    return None


def _content_codes(
    cells: list[Any], glance: Callable[[Any], Any], key: Callable[[Any], str | None]
) -> np.ndarray:
    """Give equal cells one code, reading only those that look alike at a glance."""
    looks = [glance(cell) for cell in cells]
    n_alike = Counter(looks)
    keys = [
        None if look is None else key(cell) if n_alike[look] > 1 else row
        for row, (cell, look) in enumerate(zip(cells, looks, strict=True))
    ]
    return pd.factorize(np.array(keys, dtype=object))[0]


def _scan_size(cell: Any) -> Any:
    if is_image(cell) or isinstance(cell, np.ndarray | pd.DataFrame):
        return cell.shape
    # os.path, since any text may arrive here, and pathlib is slow and raises on some.
    if is_path(cell) and os.path.isfile(path := os.path.expanduser(cell)):  # noqa: PTH111, PTH113
        return Path(path).stat().st_size
    return None


def _scan_key(cell: Any) -> str:
    if is_path(cell):
        return file_digest(Path(cell).expanduser())
    if not is_image(cell):
        return fingerprint(np.ascontiguousarray(cell))
    file = getattr(cell.dataobj, "file_like", None)
    return _scan_key(file if is_path(file) else np.asarray(cell.dataobj))


def _row_key(row: np.ndarray) -> str | None:
    n_distinct = len(np.unique(row[~np.isnan(row)]))
    return fingerprint(row) if n_distinct >= _MIN_DISTINCT_VALUES else None
