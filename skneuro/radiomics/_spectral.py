"""The spectral radii of many small symmetric matrices at once.

A brain needs 15,000 of them for the maximal correlation coefficient, and LAPACK
spends longer on those than we do on everything else. Here the matrices lie side
by side along the last axis, so each vector instruction advances several.
"""

import numpy as np

from skneuro._base.compiled import kernel

_BISECTIONS = 40


@kernel(fastmath={"contract"}, error_model="numpy")
def _tridiagonalize(a: np.ndarray) -> np.ndarray:
    """Reduce the lower triangles in place, by Householder reflections.

    The diagonal stays in `a`. Row k of the result is the squared entry (k, k - 1).
    """
    n, _, lanes = a.shape
    squares = np.zeros((n, lanes))
    w = np.empty((n, lanes))
    scale = np.empty(lanes)
    overlap = np.empty(lanes)
    for k in range(n - 1, 0, -1):
        v = a[k]
        for i in range(k):
            for m in range(lanes):
                squares[k, m] += v[i, m] * v[i, m]
        for m in range(lanes):
            norm = np.copysign(np.sqrt(squares[k, m]), v[k - 1, m])
            v[k - 1, m] += norm
            scale[m] = 1 / (norm * v[k - 1, m]) if squares[k, m] > 1e-60 else 0.0
            overlap[m] = 0.0
        for i in range(k):
            for m in range(lanes):
                w[i, m] = a[i, i, m] * v[i, m]
            for j in range(i):
                for m in range(lanes):
                    entry = a[i, j, m]
                    w[i, m] += entry * v[j, m]
                    w[j, m] += entry * v[i, m]
        for i in range(k):
            for m in range(lanes):
                overlap[m] += w[i, m] * v[i, m]
        for i in range(k):
            for m in range(lanes):
                w[i, m] = scale[m] * (w[i, m] - 0.5 * scale[m] * overlap[m] * v[i, m])
            for j in range(i + 1):
                for m in range(lanes):
                    a[i, j, m] -= v[i, m] * w[j, m] + w[i, m] * v[j, m]
    return squares


@kernel(error_model="numpy")
def spectral_radii(a: np.ndarray) -> np.ndarray:
    """Give the largest absolute eigenvalue, at most 1, of each matrix `a[:, :, m]`.

    Only the lower triangles are read, and they are overwritten. A bound x exceeds
    the radius of T when x - T and x + T have positive pivots; bisection finds it.
    """
    n, _, lanes = a.shape
    squares = _tridiagonalize(a)
    radii = np.zeros(lanes)
    minus, plus, definite = np.empty(lanes), np.empty(lanes), np.empty(lanes)
    step = 1.0
    for _ in range(_BISECTIONS):
        step /= 2
        for m in range(lanes):
            minus[m] = plus[m] = definite[m] = 1.0
        for k in range(n):
            for m in range(lanes):
                bound = radii[m] + step
                minus[m] = bound - a[k, k, m] - squares[k, m] / minus[m]
                plus[m] = bound + a[k, k, m] - squares[k, m] / plus[m]
                definite[m] = definite[m] if (minus[m] > 0) & (plus[m] > 0) else 0.0
        for m in range(lanes):
            radii[m] += step * (1 - definite[m])
    return radii
