"""Keep small results in this process, for the next subject or fold that needs them."""

import random
import threading
from collections.abc import Callable
from typing import Any

import cachetools
import numpy as np

from .fingerprint import fingerprint


def remembered(max_bytes: int) -> Callable[[Callable[..., Any]], Any]:
    """Keep a function's results, by the content of its arguments. Nobody may write to them.

    A result is an array, or a tuple that starts with one. Eviction is random, because passes
    over a cohort that does not fit would never hit a least-recently-used cache.
    """
    return cachetools.cached(
        cachetools.RRCache(max_bytes, random.Random(0).choice, _size),
        key=lambda *args, **kwargs: fingerprint([args, kwargs]),
        lock=threading.Lock(),
    )


def _size(result: Any) -> int:
    array: np.ndarray = result[0] if isinstance(result, tuple) else result
    return array.nbytes + 512  # with its key, so that tiny results are bounded too
