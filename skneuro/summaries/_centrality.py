"""Degree and eigenvector centrality in the graph that joins correlated voxels.

The correlation matrix is never held whole. Its upper half is computed in tiles of at most 256
columns, so that an edge takes three bytes: its column within the tile, and its weight.
"""

from collections.abc import Callable, Generator
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh_tridiagonal

from skneuro._base.compiled import kernel, vectorised
from skneuro._base.subject_map import warn_subject
from skneuro._base.threads import in_threads

from ._correlation import ROUNDING_MARGIN, UnitSeries, exceeds, has_doubt

TILE_COLUMNS = 256
TILE_ROWS = 2048
TILE_SIZE = TILE_ROWS * TILE_COLUMNS
WEIGHT_STEPS = 2**16 - 1
# Whole numbers add faster than floats. At this scale a unit vector's products fit in 64 bits for
# up to a million voxels.
FIXED_POINT = 2.0**36
# A fixed number, so that sums are taken in the same order for any number of threads.
N_SHARES = 16
MAX_ITERATIONS = 300
TOLERANCE = 5e-5


class Edges(NamedTuple):
    """The edges of one tile, in compressed rows."""

    first_column: int
    rows: np.ndarray
    row_ends: np.ndarray
    columns: np.ndarray
    weights: np.ndarray


class _Share:
    """Every ``N_SHARES``-th strip of tiles, with as many edges kept as ``max_bytes`` allows."""

    def __init__(self, series: UnitSeries, threshold: float, number: int, max_bytes: float) -> None:
        self.series, self.threshold = series, threshold
        self.degrees = np.zeros((2, len(series.exact)))
        self.kept: list[Edges] = []
        self.dropped: list[tuple[int, int]] = []
        strips = range(number * TILE_COLUMNS, len(series.exact), N_SHARES * TILE_COLUMNS)
        corners = [(row, column) for column in strips for row in range(0, column + 1, TILE_ROWS)]

        # Only the part that is filled takes memory, and one large block is quick to get.
        capacity = int(min(max_bytes / 3 + TILE_SIZE, len(corners) * TILE_SIZE))
        self.free_columns = np.empty(capacity, np.uint8)
        self.free_weights = np.empty(capacity, np.uint16)
        for corner in corners:
            edges = self._edges(*corner, self.degrees, store=max_bytes > 0)
            max_bytes -= sum(array.nbytes for array in edges[1:])
            if max_bytes > 0:
                self.kept.append(edges)
                self.free_columns = self.free_columns[len(edges.columns) :]
                self.free_weights = self.free_weights[len(edges.weights) :]
            else:
                self.dropped.append(corner)

    def multiply(self, vectors: np.ndarray) -> np.ndarray:
        """Multiply the binary graph by column 0 of ``vectors``, and the weighted one by 1."""
        products, unused = np.zeros_like(vectors), np.zeros_like(self.degrees)
        again = (self._edges(*corner, unused, store=True) for corner in self.dropped)
        for edges in chain(self.kept, again):
            _add_products(*edges, vectors, products)
        return products

    def _edges(self, row: int, column: int, degrees: np.ndarray, *, store: bool) -> Edges:
        fast, exact, end = self.series.fast, self.series.exact, column + TILE_COLUMNS
        tile = fast[row : min(row + TILE_ROWS, end)] @ fast[column:end].T
        space = self.free_columns, self.free_weights
        found = _find_edges(tile, row, column, exact, self.threshold, degrees, store, *space)
        return Edges(column, *found)


def centralities(
    series: UnitSeries, threshold: float, *, eigenvectors: bool, max_bytes: float, n_jobs: int
) -> dict[str, np.ndarray]:
    """Return each voxel's binary and weighted degree and, on request, eigenvector centrality.

    Edges past ``max_bytes`` are computed again in each iteration, to the same result.
    """
    share_bytes = max_bytes / N_SHARES if eigenvectors else 0
    shares = in_threads(
        lambda number: _Share(series, threshold, number, share_bytes), range(N_SHARES), n_jobs
    )
    count, total = np.sum([share.degrees for share in shares], axis=0)
    maps = {"degree_binarize": count, "degree_weighted": total}
    if not eigenvectors:
        return maps

    def multiply(vectors: np.ndarray) -> np.ndarray:
        whole = np.rint(vectors * FIXED_POINT).astype(np.int64)
        products = sum(in_threads(lambda share: share.multiply(whole), shares, n_jobs))
        diagonal = vectors  # its weights are 1
        return diagonal + products / np.array([FIXED_POINT, FIXED_POINT * WEIGHT_STEPS])

    row_sums = 1 + np.column_stack([count, (count + total) / 2])
    binary, weighted = np.abs(leading_eigenvectors(multiply, row_sums)).T
    return maps | {"eigenvector_binarize": binary, "eigenvector_weighted": weighted}


def leading_eigenvectors(
    multiply: Callable[[np.ndarray], np.ndarray], starts: np.ndarray
) -> np.ndarray:
    """Find the leading eigenvector of one symmetric matrix per column of ``starts``.

    The searches run in step, as scipy's cannot, so that one pass over the edges serves them all.
    """
    searches = {column: _lanczos(start) for column, start in enumerate(starts.T)}
    vectors = np.column_stack([next(search) for search in searches.values()])
    while searches:
        products = multiply(vectors)
        for column, search in list(searches.items()):
            try:
                vectors[:, column] = search.send(products[:, column])
            except StopIteration as finished:
                vectors[:, column] = finished.value
                del searches[column]
    return vectors


def _lanczos(start: np.ndarray) -> Generator[np.ndarray, np.ndarray, np.ndarray]:
    """Yield vectors, receive their products with the matrix, and return its eigenvector."""
    basis = np.empty((MAX_ITERATIONS + 1, len(start)))
    diagonal, off_diagonal = np.zeros((2, MAX_ITERATIONS))
    basis[0] = start / np.linalg.norm(start)
    for size in range(1, MAX_ITERATIONS + 1):
        spanned = basis[:size]
        product = yield spanned[-1]
        overlaps = spanned @ product
        rest = product - overlaps @ spanned
        rest -= (spanned @ rest) @ spanned
        diagonal[size - 1], off_diagonal[size - 1] = overlaps[-1], np.linalg.norm(rest)
        values, vectors = eigh_tridiagonal(diagonal[:size], off_diagonal[: size - 1])
        # The residual over the gap to the next eigenvalue bounds the vector's error.
        residual = off_diagonal[size - 1] * abs(vectors[-1, -1])
        if residual <= max(TOLERANCE * np.ptp(values[-2:]), 1e-9 * values[-1]):
            break
        basis[size] = rest / off_diagonal[size - 1]
    else:
        warn_subject("eigenvector centrality has not converged. Lower r_threshold.")
    # The vector's own product is already known, and is one more step towards the answer.
    return vectors[:, -1] @ spanned + vectors[-1, -1] / values[-1] * rest


@vectorised
def _find_edges(
    tile: np.ndarray,
    first_row: int,
    first_column: int,
    exact: np.ndarray,
    threshold: float,
    degrees: np.ndarray,
    store: bool,
    columns: np.ndarray,
    weights: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Add a tile's pairs i < j with r > threshold to ``degrees`` and, if asked, store them."""
    height, width = tile.shape
    rows, row_ends = np.empty(height, np.uint32), np.empty(height, np.uint32)
    counts, totals = np.zeros(width, np.float32), np.zeros(width, np.float32)
    codes, found = np.empty(width, np.uint32), np.empty(width, np.uint32)
    places = np.arange(width).astype(np.int32)  # a loop's own counter would halve the vectors
    lowest = np.float32(threshold - ROUNDING_MARGIN / 2)
    n_rows = n_edges = 0
    for i in range(height):
        row, voxel = tile[i], first_row + i
        for j in range(min(voxel - first_column + 1, width)):
            row[j] = -1
        if has_doubt(row, threshold):
            for j in range(width):
                if not exceeds(row[j], threshold, exact, voxel, first_column + j):
                    row[j] = -1
        count, total = _encode(row, lowest, places, counts, totals, codes)
        degrees[0, voxel] += count
        degrees[1, voxel] += total
        if store and count:
            n_edges += _decode(codes, found, columns[n_edges:], weights[n_edges:])
            rows[n_rows], row_ends[n_rows] = voxel, n_edges
            n_rows += 1
    for j in range(width):
        degrees[0, first_column + j] += counts[j]
        degrees[1, first_column + j] += totals[j]
    return rows[:n_rows].copy(), row_ends[:n_rows].copy(), columns[:n_edges], weights[:n_edges]


@vectorised
def _encode(
    row: np.ndarray,
    lowest: float,
    places: np.ndarray,
    counts: np.ndarray,
    totals: np.ndarray,
    codes: np.ndarray,
) -> tuple[np.float32, np.float32]:
    """Count and sum the r above ``lowest``. Code each as its weight and column, the rest as 0."""
    zero, one, half_steps = np.float32(0), np.float32(1), np.float32(WEIGHT_STEPS / 2)
    count = total = zero
    for j in range(len(row)):
        joined = one if row[j] > lowest else zero
        r = joined * row[j]
        weight = np.int32((one + min(r, one)) * half_steps + np.float32(0.5))
        codes[j] = np.int32(weight << 8 | places[j]) if joined else np.int32(0)
        count += joined
        total += r
        counts[j] += joined
        totals[j] += r
    return count, total


@kernel()
def _decode(codes: np.ndarray, found: np.ndarray, columns: np.ndarray, weights: np.ndarray) -> int:
    """Split the codes other than 0 into ``columns`` and ``weights``, and count them."""
    count = np.uint64(0)  # numba need not check an unsigned index for being negative
    for j in range(len(codes)):  # no branch here: it could not be predicted
        code = codes[j]
        found[count] = code
        count += np.uint64(code != 0)
    for edge in range(count):
        columns[edge], weights[edge] = found[edge] & 255, found[edge] >> 8
    return int(np.int64(count))


@kernel()
def _add_products(
    first_column: int,
    rows: np.ndarray,
    row_ends: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray,
    vectors: np.ndarray,
    products: np.ndarray,
) -> None:
    """Add what one tile and its transpose contribute to both graphs' products."""
    width = min(TILE_COLUMNS, len(vectors) - first_column)
    # Each column's two inputs and two outputs lie side by side, behind one address.
    near = np.zeros(4 * TILE_COLUMNS, np.int64)
    for j in range(width):
        near[4 * j], near[4 * j + 1] = vectors[first_column + j, 0], vectors[first_column + j, 1]
    start = np.uint32(0)
    for i in range(len(rows)):
        own_binary, own_weighted = vectors[rows[i], 0], vectors[rows[i], 1]
        binary = weighted = np.int64(0)
        for edge in range(start, row_ends[i]):
            place, weight = 4 * np.int64(columns[edge]), np.int64(weights[edge])
            binary += near[place]
            weighted += weight * near[place + 1]
            near[place + 2] += own_binary
            near[place + 3] += weight * own_weighted
        products[rows[i], 0] += binary
        products[rows[i], 1] += weighted
        start = row_ends[i]
    for j in range(width):
        products[first_column + j, 0] += near[4 * j + 2]
        products[first_column + j, 1] += near[4 * j + 3]
