"""Summaries of a voxel's surroundings: ReHo, lFCD and VMHC."""

from itertools import product

import numpy as np

from skneuro._base.compiled import kernel
from skneuro._base.subject_map import warn_subject
from skneuro._base.threads import in_threads

from ._chunks import by_rows
from ._correlation import UnitSeries, exceeds, has_doubt, to_unit
from ._voxels import Voxels

SEEDS_PER_FLOOD = 64  # one for each bit of an integer
_MOST_STEPS = {7: 1, 19: 2, 27: 3}  # across a face, an edge or a corner


def neighbourhoods(voxels: Voxels, size: int) -> np.ndarray:
    """List each voxel's 7, 19 or 27 neighbours, itself among them; -1 is outside the mask."""
    steps = np.array(list(product((-1, 0, 1), repeat=3)))
    steps = steps[np.abs(steps).sum(axis=1) <= _MOST_STEPS[size]]
    numbers = np.pad(voxels.numbers, 1, constant_values=-1)
    strides = np.array(numbers.strides) // numbers.itemsize
    return numbers.ravel("K")[((voxels.indices + 1) @ strides)[:, None] + steps @ strides]


def reho(series: np.ndarray, neighbours: np.ndarray, n_jobs: int = 1) -> np.ndarray:
    """Return Kendall's W, corrected for ties, among each voxel's neighbours."""
    ranks = by_rows(
        lambda rows: _centred_ranks(series[rows], np.argsort(series[rows])), series.shape, n_jobs
    )
    spreads = np.einsum("vt,vt->v", ranks, ranks, dtype=np.int64)
    return by_rows(lambda rows: _kendall_w(ranks, spreads, neighbours[rows]), series.shape, n_jobs)


def lfcd(series: UnitSeries, voxels: Voxels, threshold: float, n_jobs: int = 1) -> np.ndarray:
    """Return the size of the patch around each voxel that correlates with it above a threshold."""
    neighbours, fast = neighbourhoods(voxels, 27), series.fast
    # Seeds from one cube of 4 x 4 x 4 voxels flood much the same patch, so they share the work.
    seeds = np.lexsort((voxels.indices // 4).T)
    floods = np.split(seeds, range(SEEDS_PER_FLOOD, len(seeds), SEEDS_PER_FLOOD))
    sizes = np.empty(len(seeds))

    def flood_share(job: int) -> None:
        state = np.zeros((3, len(seeds)), np.int64)
        for flood in floods[job::n_jobs]:
            sizes[flood] = _patch_sizes(flood, neighbours, fast, series.exact, threshold, state)

    in_threads(flood_share, range(n_jobs), n_jobs)
    return np.maximum(sizes, 1)  # a series that denoising has flattened is still its own patch


def vmhc(series: UnitSeries, voxels: Voxels, n_jobs: int = 1) -> np.ndarray:
    """Return the z statistic of each voxel's correlation with its mirror image in x = 0.

    A mirror image that falls between voxels, as on fMRIPrep's 2 mm grid, is interpolated.
    """
    unit = series.exact
    mirrors = voxels.interpolator(voxels.positions * [-1, 1, 1])
    defined = (mirrors.sum(axis=1) > 0.499) & (mirrors.diagonal() == 0)
    if not defined.any():
        warn_subject("no voxel has its mirror image in x = 0 within the mask, so vmhc is 0.")
    r = by_rows(
        lambda rows: np.vecdot(unit[rows], to_unit(mirrors[rows] @ unit)), unit.shape, n_jobs
    )
    # Identical series would give infinity.
    return defined * np.arctanh(r.clip(-1 + 1e-7, 1 - 1e-7)) * np.sqrt(unit.shape[1] - 3)


@kernel()
def _centred_ranks(series: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Return each mid-rank less the mean rank, doubled to make it whole."""
    ranks = np.empty(series.shape, np.int16)
    n_volumes = series.shape[1]
    for voxel in range(len(series)):
        values, times = series[voxel], order[voxel]
        start = 0
        for end in range(1, n_volumes + 1):
            if end == n_volumes or values[times[end]] != values[times[start]]:
                for tied in range(start, end):
                    ranks[voxel, times[tied]] = start + end - n_volumes
                start = end
    return ranks


@kernel()
def _kendall_w(ranks: np.ndarray, spreads: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """Divide the spread of the summed ranks by the most that the neighbours' own spreads allow.

    Ties narrow a series' own spread by just the usual correction.
    """
    w = np.empty(len(neighbours))
    sums = np.empty(ranks.shape[1], np.int32)
    for voxel in range(len(neighbours)):
        sums[:] = 0
        count = own_spreads = spread = 0
        for neighbour in neighbours[voxel]:
            if neighbour >= 0:
                count += 1
                own_spreads += spreads[neighbour]
                for t in range(len(sums)):
                    sums[t] += ranks[neighbour, t]
        for t in range(len(sums)):
            spread += sums[t] * sums[t]
        w[voxel] = spread / max(count * own_spreads, 1)
    return w


@kernel()
def _patch_sizes(
    seeds: np.ndarray,
    neighbours: np.ndarray,
    fast: np.ndarray,
    exact: np.ndarray,
    threshold: float,
    state: np.ndarray,
) -> np.ndarray:
    """Grow up to 64 patches at once. ``state`` is zero before and after.

    For each voxel, one bit per seed says whether that seed's patch touches it, whether it
    correlates with that seed, and whether it has joined the patch and told its neighbours.
    """
    touched, similar, joined = state[0], state[1], state[2]
    seed_series = _take_rows(fast, seeds)
    seen, waiting = np.empty((2, len(fast)), np.int64)
    n_seen, n_compared = len(seeds), 0
    for bit, seed in enumerate(seeds):
        seen[bit], touched[seed] = seed, 1 << bit
    front = seeds
    while len(front):
        fresh = seen[n_compared:n_seen]
        correlations = np.empty((len(fresh), len(seeds)), np.float32)
        np.dot(_take_rows(fast, fresh), seed_series.T, correlations)
        for row, voxel in enumerate(fresh):
            similar[voxel] = _similar_seeds(correlations[row], threshold, exact, voxel, seeds)
        n_compared, n_waiting = n_seen, 0
        for voxel in front:
            joined[voxel] = touched[voxel] & similar[voxel]
        for voxel in front:
            arrived = joined[voxel]
            for other in neighbours[voxel]:
                if other < 0 or not arrived & ~touched[other]:
                    continue
                is_fresh = not touched[other]
                was_idle = touched[other] & similar[other] == joined[other]
                touched[other] |= arrived
                if is_fresh:
                    seen[n_seen] = other
                    n_seen += 1
                if is_fresh or (was_idle and touched[other] & similar[other] != joined[other]):
                    waiting[n_waiting] = other
                    n_waiting += 1
        front = waiting[:n_waiting].copy()

    sizes = np.zeros(len(seeds), np.int64)
    for voxel in seen[:n_seen]:
        members = joined[voxel]
        for bit in range(len(seeds)):
            sizes[bit] += members >> bit & 1
        touched[voxel] = similar[voxel] = joined[voxel] = 0
    return sizes


@kernel()
def _similar_seeds(
    correlations: np.ndarray, threshold: float, exact: np.ndarray, voxel: int, seeds: np.ndarray
) -> int:
    """Set a bit for each seed whose correlation with the voxel is above the threshold."""
    bits = 0
    if has_doubt(correlations, threshold):
        for bit in range(len(seeds)):
            bits |= exceeds(correlations[bit], threshold, exact, voxel, seeds[bit]) << bit
    else:  # the same, but in vector instructions
        for bit in range(len(seeds)):
            bits |= (correlations[bit] > threshold) << bit
    return bits


@kernel()
def _take_rows(series: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return ``series[rows]``, which numba itself is slow to compile and to run."""
    taken = np.empty((len(rows), series.shape[1]), series.dtype)
    for i, row in enumerate(rows):
        for t in range(series.shape[1]):
            taken[i, t] = series[row, t]
    return taken
