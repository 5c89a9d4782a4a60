"""The tangent space of positive definite matrices at a reference."""

from collections.abc import Callable, Iterable

import numpy as np


def apply_to_eigenvalues(
    function: Callable[[np.ndarray], np.ndarray], matrix: np.ndarray
) -> np.ndarray:
    """Return V f(L) V' for a symmetric matrix V L V'."""
    if matrix.dtype == np.float32:
        from ._eigh import single_eigh  # numba is slow to import

        values, vectors = single_eigh(matrix)
    else:
        values, vectors = np.linalg.eigh(matrix)
    values = function(values)
    # With the least value set aside this is B B', which BLAS does in half the time.
    least = values.min()
    vectors *= np.sqrt(values - least)
    result = vectors @ vectors.T
    result.flat[:: len(result) + 1] += least
    return result


def inverse_sqrt(matrix: np.ndarray) -> np.ndarray:
    """Return the symmetric W with W matrix W = I."""
    return apply_to_eigenvalues(lambda values: values**-0.5, matrix)


def tangent(matrix: np.ndarray, whitening: np.ndarray) -> np.ndarray:
    """Return logm(W C W'), the direction from the reference to C (Varoquaux et al. 2010).

    The work is done in the precision of ``whitening``.
    """
    matrix = matrix.astype(whitening.dtype, copy=False)
    return apply_to_eigenvalues(_floored_log, whitening @ matrix @ whitening.T)


def geometric_mean(
    matrices: Callable[[], Iterable[np.ndarray]],
    start: np.ndarray,
    precision: type = np.float64,
    tol: float = 1e-7,
    max_iter: int = 50,
) -> np.ndarray:
    """Return the point at which the tangents of ``matrices()`` average to zero.

    Gradient descent with Barzilai-Borwein steps. The whitening is carried along
    each step, so successive gradients share a frame and can be compared. The
    stopping rule is nilearn's, and within reach of single precision.
    """
    whitening = inverse_sqrt(start)
    step, previous = 1.0, None
    for _ in range(max_iter):
        gradient, count = np.zeros_like(start), 0
        rounded: np.ndarray = whitening.astype(precision)
        for matrix in matrices():
            gradient += tangent(matrix, rounded)
            count += 1
        gradient /= count
        if np.linalg.norm(gradient) < tol * gradient.size:
            break
        if previous is not None:
            change = previous - gradient
            step = min(1.0, step * abs(np.vdot(previous, change)) / np.vdot(change, change))
        whitening = apply_to_eigenvalues(np.exp, -step / 2 * gradient) @ whitening
        previous = gradient
    return np.linalg.inv(whitening.T @ whitening)


def _floored_log(values: np.ndarray) -> np.ndarray:
    # Rounding can push the least eigenvalues of a nearly singular matrix below zero.
    return np.log(np.maximum(values, 1e-15 * values[-1]))
