"""Work through the voxels a chunk at a time, in threads."""

from collections.abc import Callable

import numpy as np

from skneuro._base.threads import in_threads

# Few enough for a chunk's temporaries to stay in the processor's cache.
VALUES_PER_CHUNK = 2**17


def by_rows(
    function: Callable[[slice], np.ndarray], shape: tuple[int, ...], n_jobs: int
) -> np.ndarray:
    """Stack ``function(rows)`` over the rows of a (voxels, time) array, a chunk at a time."""
    n_rows, n_volumes = shape
    step = max(1, VALUES_PER_CHUNK // n_volumes)
    first = function(slice(0, step))
    result = np.empty((n_rows, *first.shape[1:]), first.dtype)
    result[:step] = first

    def fill(job: int) -> None:
        for start in range((job + 1) * step, n_rows, n_jobs * step):
            result[start : start + step] = function(slice(start, start + step))

    in_threads(fill, range(n_jobs), n_jobs)
    return result
