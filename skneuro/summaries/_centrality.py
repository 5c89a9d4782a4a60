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
            tile = self._tile(*corner, self.degrees)
            if max_bytes > 0:
                edges = self._compress(tile, *corner)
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
        again = (self._compress(self._tile(*corner, unused), *corner) for corner in self.dropped)
        for edges in chain(self.kept, again):
            _add_products(*edges, vectors, products)
        return products

    def _tile(self, row: int, column: int, degrees: np.ndarray) -> np.ndarray:
        fast, end = self.series.fast, column + TILE_COLUMNS
        tile = fast[row : min(row + TILE_ROWS, end)] @ fast[column:end].T
        return _weigh(tile, row, column, self.series.exact, self.threshold, degrees)

    def _compress(self, tile: np.ndarray, row: int, column: int) -> Edges:
        return Edges(column, *_compress(tile, row, self.free_columns, self.free_weights))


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
        # The sum starts from the diagonal's part: its weights are 1.
        return sum(in_threads(lambda share: share.multiply(vectors), shares, n_jobs), vectors)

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
def _weigh(
    tile: np.ndarray,
    first_row: int,
    first_column: int,
    exact: np.ndarray,
    threshold: float,
    degrees: np.ndarray,
) -> np.ndarray:
    """Find a tile's pairs i < j with r > threshold, and add them to ``degrees``.

    Each becomes its weight followed by a byte for its column, and any other pair becomes 0.
    """
    codes = np.empty(tile.shape, np.uint32)
    counts, totals = np.zeros(tile.shape[1], np.float32), np.zeros(tile.shape[1], np.float32)
    zero, one, half_steps = np.float32(0), np.float32(1), np.float32(WEIGHT_STEPS / 2)
    lowest = np.float32(threshold - ROUNDING_MARGIN / 2)
    for i in range(len(tile)):
        row, voxel = tile[i], first_row + i
        for j in range(min(voxel - first_column + 1, len(row))):
            row[j] = -1
        if has_doubt(row, threshold):
            for j in range(len(row)):
                if row[j] > lowest and not exceeds(
                    row[j], threshold, exact, voxel, first_column + j
                ):
                    row[j] = -1
        count = total = zero
        for j in range(len(row)):
            joined = one if row[j] > lowest else zero
            r = joined * min(row[j], one)
            weight = np.int32((one + r) * half_steps + np.float32(0.5))
            codes[i, j] = weight << 8 | j if joined else 0
            count += joined
            total += r
            counts[j] += joined
            totals[j] += r
        degrees[0, voxel] += count
        degrees[1, voxel] += total
    for j in range(len(counts)):
        degrees[0, first_column + j] += counts[j]
        degrees[1, first_column + j] += totals[j]
    return codes


@kernel()
def _compress(
    codes: np.ndarray, first_row: int, columns: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Unpack a tile's edges into the start of ``columns`` and ``weights``."""
    rows, row_ends = np.empty(len(codes), np.uint32), np.empty(len(codes), np.uint32)
    found = np.empty(codes.size, np.uint32)
    n_rows, n_edges = 0, np.uint64(0)  # numba need not check an unsigned index for being negative
    for i in range(len(codes)):
        row_start = n_edges
        for j in range(codes.shape[1]):  # no branch here: it could not be predicted
            code = codes[i, j]
            found[n_edges] = code
            n_edges += np.uint64(code != 0)
        rows[n_rows], row_ends[n_rows] = first_row + i, n_edges
        n_rows += n_edges > row_start
    for edge in range(n_edges):
        columns[edge], weights[edge] = found[edge] & 255, found[edge] >> 8
    return rows[:n_rows].copy(), row_ends[:n_rows].copy(), columns[:n_edges], weights[:n_edges]


@vectorised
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
    inputs, outputs = vectors[first_column:].ravel(), products[first_column:].ravel()
    start = np.uint32(0)
    for row, end in zip(rows, row_ends):  # noqa: B905 - numba has no strict
        own_binary, own_weighted = vectors[row, 0], vectors[row, 1] / WEIGHT_STEPS
        binary = weighted = 0.0
        for edge in range(start, end):
            j, weight = 2 * np.int64(columns[edge]), np.float64(weights[edge])
            binary += inputs[j]
            weighted += weight * inputs[j + 1]
            outputs[j] += own_binary
            outputs[j + 1] += weight * own_weighted
        products[row, 0] += binary
        products[row, 1] += weighted / WEIGHT_STEPS
        start = end
