"""Divide the cores among nested levels of work, so that their numbers do not multiply."""

import contextlib
import sys
import threading
from collections.abc import Iterable, Iterator
from typing import Any

import joblib
from joblib.parallel import get_active_backend

from .sklearn_private import threadpool_controller


def divide_jobs(n_jobs: int | None, n_tasks: int) -> tuple[int, int]:
    """Return how many tasks to run at once, and how many threads each may start."""
    if _in_dask_task():
        return 1, 1  # the level above already fills the cluster
    backend, _ = get_active_backend()
    n_jobs = joblib.effective_n_jobs(n_jobs)
    if backend.nesting_level:
        # joblib gives each of its processes a share of the BLAS threads, but not its threads.
        in_process = threading.current_thread() is threading.main_thread()
        n_jobs = min(n_jobs, _blas_threads() if in_process else 1)
    if hasattr(backend, "client"):
        return n_jobs, 1  # a cluster's cores lie on many machines
    n_workers = max(1, min(n_jobs, n_tasks))
    return n_workers, n_jobs // n_workers


def run_tasks(tasks: Iterable[Any], n_workers: int) -> Iterator[Any]:
    """Yield the results of ``joblib.delayed`` calls in order, from threads by default."""
    if n_workers == 1:  # the Dask backend would send them out even so
        return (function(*args, **kwargs) for function, args, kwargs in tasks)
    return joblib.Parallel(n_workers, prefer="threads", return_as="generator")(tasks)


def blas_share(n_workers: int) -> Any:
    """Return a context in which the BLAS threads are divided among the workers."""
    if n_workers == 1:
        return contextlib.nullcontext()
    limit = max(1, _blas_threads() // n_workers)
    return threadpool_controller().limit(limits=limit, user_api="blas")


def _blas_threads() -> int:
    blas = threadpool_controller().select(user_api="blas")
    return min((library.num_threads for library in blas.lib_controllers), default=1)


def _in_dask_task() -> bool:
    if "distributed" not in sys.modules:
        return False
    try:
        sys.modules["distributed"].get_worker()
    except ValueError:
        return False
    return True
