"""The SVM dual on one kernel, from a warm start.

Duals are signed, a = alpha * y, with one row for each pair of classes. A subject
outside the pair, or held out, has bounds of zero. So every split works on the same
kernel, and a held-out subject's decision value comes with the gradient.
"""

import numpy as np

from skneuro._base.compiled import vectorised

from ._quadratic import add_multiple, maximise_quadratic


@vectorised
def combine(kernels: np.ndarray, factors: np.ndarray, out: np.ndarray) -> None:
    """Write the sum of the kernels times their factors, in one pass over ``out``."""
    for i in range(len(out)):
        for k in range(len(out)):
            out[i, k] = 0.0
        for m in range(len(kernels)):
            add_multiple(out[i], factors[m], kernels[m, i])


@vectorised
def fit_pairs(
    kernel: np.ndarray,
    signs: np.ndarray,
    squared: bool,
    costs: np.ndarray,
    tol: float,
    duals: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, float]:
    """Improve ``duals`` in place. Return the decisions, the intercepts and the summed optima.

    The ``squared`` loss (Suykens and Vandewalle 1999) trades the bounds on the duals for a
    ridge of 1 / cost, which lies on the kernel's diagonal during the call.
    """
    n_pairs, n = signs.shape
    diagonal, gradient, low, high = np.empty(n), np.empty(n), np.empty(n), np.empty(n)
    for k in range(n):
        diagonal[k] = kernel[k, k]
        if squared and costs[k] > 0:
            kernel[k, k] += 1 / costs[k]

    decisions, intercepts, objective = np.empty((n_pairs, n)), np.empty(n_pairs), 0.0
    for pair in range(n_pairs):
        y, a = signs[pair], duals[pair]
        for k in range(n):
            gradient[k], bound = y[k], y[k] * costs[k]
            low[k], high[k] = (
                (-np.inf, np.inf) if squared and bound else (min(bound, 0.0), max(bound, 0.0))
            )
        _make_feasible(a, low, high)
        for k in range(n):
            add_multiple(gradient, -a[k], kernel[k])
        intercepts[pair] = maximise_quadratic(kernel, gradient, low, high, a, tol)
        for k in range(n):
            objective += (y[k] + gradient[k]) * a[k] / 2
            decisions[pair, k] = y[k] - gradient[k] + intercepts[pair]

    for k in range(n):
        kernel[k, k] = diagonal[k]
    return decisions, intercepts, objective


@vectorised
def _make_feasible(x: np.ndarray, low: np.ndarray, high: np.ndarray) -> None:
    """Clip ``x`` to its bounds, then shrink entries of the heavier sign until it sums to zero."""
    excess = 0.0
    for k in range(len(x)):
        x[k] = min(max(x[k], low[k]), high[k])
        excess += x[k]
    for k in range(len(x)):
        if x[k] * excess > 0 and abs(excess) > 1e-12 * abs(x[k]):
            cut = x[k] if abs(x[k]) < abs(excess) * (1 + 1e-12) else excess
            x[k] -= cut
            excess -= cut
