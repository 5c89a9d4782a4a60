"""Share one subject's work among threads."""

from collections.abc import Callable, Iterable
from typing import Any

import joblib

from .jobs import blas_share


def in_threads(function: Callable[[Any], Any], items: Iterable[Any], n_jobs: int) -> list[Any]:
    """Return ``function(item)`` for each item, in order."""
    if n_jobs == 1:
        return list(map(function, items))
    with blas_share(n_jobs):
        return joblib.Parallel(n_jobs, require="sharedmem")(map(joblib.delayed(function), items))
