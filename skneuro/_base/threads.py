"""Share one subject's work among threads."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from .jobs import blas_share


def in_threads(function: Callable[[Any], Any], items: Iterable[Any], n_jobs: int) -> list[Any]:
    """Return ``function(item)`` for each item, in order."""
    if n_jobs == 1:
        return list(map(function, items))
    # joblib looks for results every 10 ms, which is much of a short job.
    with blas_share(n_jobs), ThreadPoolExecutor(n_jobs) as pool:
        return list(pool.map(function, items))
