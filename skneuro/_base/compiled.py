"""The one way in which hot loops are compiled."""

from collections.abc import Callable
from typing import Any

from numba import njit


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compile with numba, without the GIL, and keep the result on disk where that is possible."""

    def compile_lazily(function: Callable[..., Any]) -> Any:
        try:
            return njit(cache=True, nogil=True, **options)(function)
        except RuntimeError:  # a read-only install, and no home to write in
            return njit(nogil=True, **options)(function)

    return compile_lazily


# Sums may be reordered, so that loops vectorise; infinities and NaN keep their meaning.
vectorised = kernel(error_model="numpy", fastmath={"reassoc", "contract"})
