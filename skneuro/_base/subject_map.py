"""Run one function on every subject, with a cache, jobs, progress and named errors."""

import contextlib
import contextvars
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib
import pandas as pd
from tqdm import tqdm

from .cache import cache_folder, cached
from .cells import cell_path, describe, is_blank, is_path
from .fingerprint import fingerprint
from .jobs import blas_share, divide_jobs, run_tasks
from .messages import quote, shortlist

_remarks: contextvars.ContextVar[list[str]] = contextvars.ContextVar("remarks")


class MissingScanError(FileNotFoundError, ValueError):
    """Some subjects have an empty cell, or name a file that does not exist."""


def warn_subject(message: str) -> None:
    """Warn about the current subject. Subjects with the same message share one warning."""
    _remarks.get([]).append(message)


@contextlib.contextmanager
def blame(subject: Any, *cells: Any) -> Iterator[None]:
    """Put the subject and its files in front of any error in the block."""
    try:
        yield
    except (ValueError, OSError, EOFError) as error:
        raise ValueError(f"Subject {describe(subject, *cells)}: {error}") from error
    except Exception as error:
        error.add_note(f"Raised for subject {describe(subject, *cells)}.")
        raise


def find_present(
    table: pd.DataFrame, on_missing: str = "raise", n_required: int | None = None
) -> list[int]:
    """Return the rows that have their scans, or list those that do not in one error.

    Cells past the first ``n_required`` columns may be empty, but may not name a missing file.
    """
    present, missing = [], []
    for row, (subject, cells) in enumerate(zip(table.index, table.to_numpy(object), strict=True)):
        paths = [cell_path(cell) for cell in cells if is_path(cell)]
        lost = [str(path) for path in paths if path and not path.is_file()]
        if lost:
            missing.append(f"{quote(subject)} (no such file: {', '.join(lost)})")
        elif any(map(is_blank, cells[:n_required])):
            missing.append(f"{quote(subject)} (empty cell)")
        else:
            present.append(row)
    if missing and on_missing == "raise":
        raise MissingScanError(
            f"Scans are missing for {len(missing)} of {len(table)} subjects: "
            f"{shortlist(missing, 20)}. Correct the paths, drop these subjects, or pass "
            "on_missing='nan' to the extractor."
        )
    return present


def map_subjects(
    function: Callable[..., Any],
    table: pd.DataFrame,
    params: Mapping[str, Any] | None = None,
    *,
    memory: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    on_missing: str = "raise",
    n_required: int | None = None,
    share_jobs: bool = False,
    title: str | None = None,
) -> Iterator[Any]:
    """Yield ``function(*cells, **params)`` for each row, or ``None`` if it lacks a scan.

    The cache key is the content of the cells and of ``params``, so the function
    must depend on nothing else. With ``share_jobs`` it also gets ``n_jobs``,
    the threads that it may use itself when there are more jobs than subjects.
    Warnings come when the iterator is exhausted.
    """
    params = dict(params or {})
    present = find_present(table, on_missing, n_required)
    rows = table.to_numpy(object).tolist()
    folder = cache_folder(memory, function.__name__.strip("_"))
    key = fingerprint([function.__module__, params]) if folder else ""

    n_workers, n_threads = divide_jobs(n_jobs, len(present))
    job = _Job(function, params | ({"n_jobs": n_threads} if share_jobs else {}), folder, key)
    run, subjects = joblib.delayed(_run), table.index.tolist()
    tasks = (run(job, subjects[row], list(map(_absolute, rows[row]))) for row in present)

    subjects_by_remark: dict[str, list[Any]] = {}
    wanted = set(present)
    with blas_share(n_workers):
        results = run_tasks(tasks, n_workers)
        progress = tqdm(subjects, desc=title, unit="subject", disable=not verbose)
        for row, subject in enumerate(progress):
            result, remarks = next(results) if row in wanted else (None, ["the scan is missing."])
            for remark in remarks:
                subjects_by_remark.setdefault(remark, []).append(subject)
            yield result
        next(results, None)  # lets joblib release its workers
    _warn_once(subjects_by_remark, len(table))


@dataclass
class _Job:
    """What every subject's task shares."""

    function: Callable[..., Any]
    params: dict[str, Any]
    folder: Path | None
    key: str

    def __sizeof__(self) -> int:
        # joblib's Dask backend sends a large argument once, and not again with every task.
        # The parameters may hold an atlas.
        return 2**20


def _absolute(cell: Any) -> Any:
    """Make a path mean the same to a worker that has another working directory."""
    path = cell_path(cell) if is_path(cell) else None
    return str(path.absolute()) if path else cell


def _run(job: _Job, subject: Any, cells: list[Any]) -> tuple[Any, list[str]]:
    with blame(subject, *cells):
        if job.folder is None:
            return _call(job, cells)
        keys = [fingerprint(cell) for cell in cells]

        def compute() -> tuple[Any, list[str]]:
            result = _call(job, cells)
            # Or the new content's result would be stored under the old content's key.
            if any(cell_path(c) and fingerprint(c) != k for c, k in zip(cells, keys, strict=True)):
                raise ValueError("the file changed while it was being read. Run again.")
            return result

        return cached(job.folder, fingerprint([job.key, *keys]), compute)


def _call(job: _Job, cells: list[Any]) -> tuple[Any, list[str]]:
    """Return the function's result, and the distinct warnings that it gave."""
    remarks: list[str] = []
    token = _remarks.set(remarks)
    try:
        return job.function(*cells, **job.params), list(dict.fromkeys(remarks))
    finally:
        _remarks.reset(token)


def _warn_once(subjects_by_remark: dict[str, list[Any]], n_subjects: int) -> None:
    lines = [
        f"{len(subjects)} of {n_subjects} subjects ({shortlist(map(quote, subjects), 5)}): {remark}"
        for remark, subjects in subjects_by_remark.items()
    ]
    if lines:
        warnings.warn("\n".join(lines), stacklevel=2)
