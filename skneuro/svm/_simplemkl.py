"""The kernels' weights that minimise the SVM's dual optimum (Rakotomamonjy et al. 2008)."""

import numpy as np

from skneuro._base.compiled import vectorised

from ._quadratic import maximise_quadratic
from ._solver import combine, fit_pairs


@vectorised
def fit_weights(
    kernels: np.ndarray,
    scales: np.ndarray,
    combined: np.ndarray,
    signs: np.ndarray,
    squared: bool,
    costs: np.ndarray,
    tol: float,
    duals: np.ndarray,
    weights: np.ndarray,
    hessian: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, float]:
    """Run :func:`fit_pairs` on sum_m weights[m] scales[m] kernels[m], at the best weights.

    Quasi-Newton steps minimise its optimum J over the simplex, down to a relative duality gap of
    ``tol``. ``duals``, ``weights`` and the ``hessian`` of J are improved in place, and
    ``combined`` is overwritten.
    """
    last_weights, last_norms, last_objective = weights.copy(), weights.copy(), np.inf
    norms, step = weights.copy(), weights.copy()
    for iteration in range(200):
        combine(kernels, weights * scales, combined)
        decisions, intercepts, objective = fit_pairs(combined, signs, squared, costs, tol, duals)
        for m in range(len(kernels)):  # the gradient of J is minus these
            norms[m] = scales[m] * _half_norm(kernels[m], duals)
        gap = max(norms) - _dot(weights, norms)
        if gap <= tol * objective or iteration == 199:
            break
        if iteration:
            _update_hessian(hessian, weights, last_weights, norms, last_norms)
        if objective <= last_objective * (1 + tol * tol):
            last_objective = objective
            for m in range(len(kernels)):
                last_weights[m], last_norms[m] = weights[m], norms[m]
            _newton_step(hessian, weights, norms, objective, step)
        else:
            for m in range(len(kernels)):
                step[m] /= 2
        for m in range(len(kernels)):
            weights[m] = last_weights[m] + step[m]
    return decisions, intercepts, objective


@vectorised
def _newton_step(
    hessian: np.ndarray, weights: np.ndarray, norms: np.ndarray, objective: float, step: np.ndarray
) -> None:
    """Minimise the quadratic model of J on the simplex: the same kind of problem as the dual."""
    for m in range(len(weights)):
        step[m] = 0.0
        if hessian[m, m] == 0:
            hessian[m, m] = objective
    low, high = -1.0 * weights, np.inf * (1.0 + weights)
    maximise_quadratic(hessian, norms.copy(), low, high, step, 1e-12 * objective)


@vectorised
def _update_hessian(
    hessian: np.ndarray,
    weights: np.ndarray,
    last_weights: np.ndarray,
    norms: np.ndarray,
    last_norms: np.ndarray,
) -> None:
    """Apply the BFGS update, damped as Powell did to stay positive definite."""
    step, change, predicted = weights - last_weights, last_norms - norms, np.empty(len(weights))
    for m in range(len(step)):
        predicted[m] = _dot(hessian[m], step)
    expected, seen = _dot(step, predicted), _dot(step, change)
    if expected <= 0:
        return
    trust = 1.0 if seen >= 0.1 * expected else 0.9 * expected / (expected - seen)
    for m in range(len(step)):
        change[m] = trust * change[m] + (1 - trust) * predicted[m]
    seen = _dot(step, change)
    for m in range(len(step)):
        for k in range(len(step)):
            hessian[m, k] += change[m] * change[k] / seen - predicted[m] * predicted[k] / expected


@vectorised
def _half_norm(matrix: np.ndarray, duals: np.ndarray) -> float:
    total = 0.0
    for pair in range(len(duals)):
        for k in range(len(matrix)):
            if duals[pair, k] != 0:
                total += duals[pair, k] * _dot(matrix[k], duals[pair])
    return total / 2


@vectorised
def _dot(first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for k in range(len(first)):
        total += first[k] * second[k]
    return total
