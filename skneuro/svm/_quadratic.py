"""Quadratic programs with bounds and one sum, by sequential minimal optimisation.

Loops stand in for array expressions, each of which takes numba a second to compile.
"""

import numpy as np

from skneuro._base.compiled import vectorised

FLAT = 1e-12  # the least curvature, for duplicated subjects


@vectorised
def maximise_quadratic(
    matrix: np.ndarray,
    gradient: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    x: np.ndarray,
    tol: float,
) -> float:
    """Maximise c'x - x'Ax / 2 within bounds, keeping sum(x); return that constraint's multiplier.

    ``x`` and its ``gradient``, c - Ax, are updated in place. In a large, hard problem most
    variables soon settle at a bound, so passes over all alternate with solutions for the rest.
    """
    n = len(x)
    for _ in range(1000):
        top, bottom = _pairwise_steps(matrix, gradient, low, high, x, tol, 5000 + n // 4)
        if top - bottom < tol:
            break
        moving, size = np.empty(n, np.int64), 0
        for k in range(n):
            moving[size] = k
            size += (x[k] < high[k] and gradient[k] >= bottom) or (
                x[k] > low[k] and gradient[k] <= top
            )
        if 2 * size > n:
            continue
        part, vectors = np.empty((size, size)), np.empty((4, size))
        for i in range(size):
            k = moving[i]
            vectors[0, i], vectors[1, i], vectors[2, i], vectors[3, i] = (
                gradient[k],
                low[k],
                high[k],
                x[k],
            )
            for j in range(size):
                part[i, j] = matrix[k, moving[j]]
        goal = max(tol, (top - bottom) / 10)
        _pairwise_steps(part, vectors[0], vectors[1], vectors[2], vectors[3], goal, 100 * n)
        for i in range(size):
            k = moving[i]
            add_multiple(gradient, x[k] - vectors[3, i], matrix[k])
            x[k] = vectors[3, i]
    return (top + bottom) / 2


@vectorised
def add_multiple(total: np.ndarray, factor: float, row: np.ndarray) -> None:
    """Add ``factor * row`` in place. A row whose factor is zero is not read."""
    for k in range(len(total) if factor else 0):
        total[k] += factor * row[k]


@vectorised
def _pairwise_steps(
    matrix: np.ndarray,
    gradient: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    x: np.ndarray,
    tol: float,
    max_steps: int,
) -> tuple[float, float]:
    """Run sequential minimal optimisation with second-order pair selection (Fan et al. 2005).

    Return the greatest gradient that can rise and the least that can fall, which meet at the end.
    """
    n = len(x)
    diagonal, gain = np.empty(n), np.empty(n)
    # Adding these to the gradient hides the variables at a bound, with no branch in the loops.
    cannot_rise, cannot_fall = np.empty(n), np.empty(n)
    for k in range(n):
        diagonal[k] = matrix[k, k]
        cannot_rise[k] = 0.0 if x[k] < high[k] else -np.inf
        cannot_fall[k] = 0.0 if x[k] > low[k] else np.inf

    for n_steps in range(max_steps + 1):
        i, top, bottom = 0, -np.inf, np.inf
        for k in range(n):
            if gradient[k] + cannot_rise[k] > top:
                i, top = k, gradient[k]
            if gradient[k] + cannot_fall[k] < bottom:
                bottom = gradient[k]
        if top - bottom < tol or n_steps == max_steps:
            break

        row_i, diagonal_i = matrix[i], diagonal[i]
        for k in range(n):
            excess = max(top - gradient[k] - cannot_fall[k], 0.0)
            gain[k] = excess * excess / max(diagonal_i + diagonal[k] - 2 * row_i[k], FLAT)
        j, best = 0, 0.0
        for k in range(n):
            if gain[k] > best:
                j, best = k, gain[k]

        room_i, room_j = high[i] - x[i], x[j] - low[j]
        step = (top - gradient[j]) / max(diagonal_i + diagonal[j] - 2 * row_i[j], FLAT)
        step = min(step, room_i, room_j)
        x[i] = high[i] if step == room_i else x[i] + step
        x[j] = low[j] if step == room_j else x[j] - step
        cannot_rise[i], cannot_fall[i] = -np.inf if step == room_i else 0.0, 0.0
        cannot_rise[j], cannot_fall[j] = 0.0, np.inf if step == room_j else 0.0
        row_j = matrix[j]
        for k in range(n):
            gradient[k] -= step * (row_i[k] - row_j[k])
    return top, bottom
