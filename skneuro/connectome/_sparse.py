"""Sparse representation: one lasso for each region, all on one Gram matrix.

Band-passed series are so collinear that coordinate descent crawls. Following the
solution down from the largest penalty (Osborne et al. 2000) is exact, and takes
about as many steps as the solution has non-zero weights.
"""

import numpy as np

from skneuro._base.compiled import vectorised

NEGLIGIBLE = 1e-11


@vectorised
def lasso_weights(gram: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    """Return W, whose row j minimises w'Gw / 2 - G_j'w + penalties[j] |w|_1 with w_j = 0."""
    weights = np.zeros_like(gram)
    cholesky = np.empty_like(gram)
    for region in range(len(gram)):
        _follow_path(gram, region, penalties[region], weights[region], cholesky)
    return weights


@vectorised
def _follow_path(
    gram: np.ndarray, region: int, penalty: float, weights: np.ndarray, cholesky: np.ndarray
) -> None:
    n = len(gram)
    residual = gram[region].copy()  # each region's correlation with what is left to explain
    active, n_active = np.empty(n, np.int64), 0
    signs, direction, slope = np.empty(n), np.empty(n), np.empty(n)
    barred = np.zeros(n, np.bool_)
    barred[region] = True
    level = 2.0  # above every correlation, so the first step finds the first region

    for _ in range(100 * n):  # only exact ties could cycle
        _solve(cholesky, n_active, signs, direction)
        slope[:] = 0
        for a in range(n_active):
            row, rate = gram[active[a]], direction[a]
            for i in range(n):
                slope[i] += rate * row[i]

        step, entering = _next_to_enter(residual, slope, barred, level, level - penalty)
        leaving = -1
        for a in range(n_active):
            if signs[a] * direction[a] < 0 and -weights[active[a]] / direction[a] < step:
                step, leaving = -weights[active[a]] / direction[a], a

        level -= step
        for a in range(n_active):
            weights[active[a]] += step * direction[a]
        for i in range(n):
            residual[i] -= step * slope[i]

        if leaving >= 0:
            weights[active[leaving]] = 0
            _remove(cholesky, n_active, leaving)
            n_active -= 1
            for a in range(leaving, n_active):
                active[a], signs[a] = active[a + 1], signs[a + 1]
            barred[:] = False
            barred[region] = True
            for a in range(n_active):
                barred[active[a]] = True
        elif entering >= 0:
            barred[entering] = True
            if _append(cholesky, n_active, gram[entering], active, entering):
                active[n_active], signs[n_active] = entering, np.sign(residual[entering])
                n_active += 1
        else:
            return


@vectorised
def _next_to_enter(
    residual: np.ndarray, slope: np.ndarray, barred: np.ndarray, level: float, step: float
) -> tuple[float, int]:
    """Find the first region whose correlation meets the falling level, within ``step``."""
    entering = -1
    for i in range(len(residual)):
        if barred[i]:
            continue
        for sign in (1.0, -1.0):
            gap, closing = level - sign * residual[i], 1 - sign * slope[i]
            if gap < step * closing and closing > NEGLIGIBLE:
                step, entering = max(gap / closing, 0.0), i
    return step, entering


@vectorised
def _forward(lower: np.ndarray, size: int, x: np.ndarray) -> None:
    for a in range(size):
        row, total = lower[a], x[a]
        for b in range(a):
            total -= row[b] * x[b]
        x[a] = total / row[a]


@vectorised
def _solve(lower: np.ndarray, size: int, right: np.ndarray, x: np.ndarray) -> None:
    """Solve L L' x = right."""
    for a in range(size):
        x[a] = right[a]
    _forward(lower, size, x)
    for a in range(size - 1, -1, -1):
        row = lower[a]
        x[a] = value = x[a] / row[a]
        for b in range(a):
            x[b] -= value * row[b]


@vectorised
def _append(
    lower: np.ndarray, size: int, products: np.ndarray, active: np.ndarray, new: int
) -> bool:
    """Grow the Cholesky factor by a region, unless the active ones already span it."""
    row, novelty = lower[size], products[new]
    for a in range(size):
        row[a] = products[active[a]]
    _forward(lower, size, row)
    for a in range(size):
        novelty -= row[a] ** 2
    row[size] = np.sqrt(max(novelty, 0.0))
    return novelty > NEGLIGIBLE


@vectorised
def _remove(lower: np.ndarray, size: int, position: int) -> None:
    """Drop a row of the Cholesky factor, and rotate the rest back into a triangle."""
    for a in range(position, size - 1):
        for b in range(a + 2):
            lower[a, b] = lower[a + 1, b]
    for a in range(position, size - 1):
        norm = np.hypot(lower[a, a], lower[a, a + 1])
        cos, sin = lower[a, a] / norm, lower[a, a + 1] / norm
        for b in range(a, size - 1):
            left, right = lower[b, a], lower[b, a + 1]
            lower[b, a], lower[b, a + 1] = cos * left + sin * right, cos * right - sin * left
