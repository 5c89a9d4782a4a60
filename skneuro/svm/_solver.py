"""The SVM dual, and its minimum over kernel weights, both from a warm start.

Duals are signed, a = alpha * y, with one row for each pair of classes. A subject
outside the pair, or held out, has bounds of zero. So every split works on the same
kernels, and a held-out subject's decision value comes with the gradient.
"""

import numpy as np

from skneuro._base.compiled import vectorised

FLAT = 1e-12  # the least curvature, for duplicated subjects
ROUGH_TOL = 3e-3
SAFE_MARGIN = 30 * ROUGH_TOL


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
        moving = np.flatnonzero(
            ((x < high) & (gradient >= bottom)) | ((x > low) & (gradient <= top))
        )
        if 2 * len(moving) > n:
            continue
        part, moved = np.empty((len(moving), len(moving))), x[moving]
        for i in range(len(moving)):
            for k in range(len(moving)):
                part[i, k] = matrix[moving[i], moving[k]]
        goal = max(tol, (top - bottom) / 10)
        _pairwise_steps(part, gradient[moving], low[moving], high[moving], moved, goal, 100 * n)
        for i in range(len(moving)):
            row, step = matrix[moving[i]], moved[i] - x[moving[i]]
            x[moving[i]] = moved[i]
            for k in range(n if step else 0):
                gradient[k] -= step * row[k]
    return (top + bottom) / 2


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


@vectorised
def solve(
    kernels: np.ndarray,
    scales: np.ndarray,
    signs: np.ndarray,
    costs: np.ndarray,
    squared: bool,
    duals: np.ndarray,
    weights: np.ndarray,
    hessian: np.ndarray,
    learn_weights: bool,
    tol: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Fit the SVMs of sum_m weights[m] scales[m] kernels[m]; return decisions and intercepts.

    With ``learn_weights``, also minimise their summed dual optimum J over the simplex, down
    to a relative duality gap of ``tol`` (SimpleMKL's problem, Rakotomamonjy et al. 2008), by
    quasi-Newton steps. ``duals``, ``weights`` and the ``hessian`` of J are improved in place.

    The ``squared`` loss (Suykens and Vandewalle 1999) trades the bounds on the duals for a
    ridge of 1 / cost on the kernel's diagonal.
    """
    n_pairs, n = signs.shape
    low, high = np.empty((n_pairs, n)), np.empty((n_pairs, n))
    for pair in range(n_pairs):
        for k in range(n):
            low[pair, k] = min(signs[pair, k] * costs[k], 0.0)
            high[pair, k] = max(signs[pair, k] * costs[k], 0.0)
            if squared and low[pair, k] < high[pair, k]:
                low[pair, k], high[pair, k] = -np.inf, np.inf
        _make_feasible(duals[pair], low[pair], high[pair])

    combined = np.empty((n, n))
    decisions, intercepts = np.empty((n_pairs, n)), np.empty(n_pairs)
    last_weights, last_norms, last_objective = weights.copy(), weights.copy(), np.inf
    norms, step = weights.copy(), weights.copy()
    for iteration in range(200):
        _combine(kernels, weights, scales, combined)
        for k in range(n):
            if squared and costs[k] > 0:
                combined[k, k] += 1 / costs[k]
        objective = _fit_pairs(combined, signs, low, high, duals, tol, decisions, intercepts)
        if not learn_weights:
            break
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
    return decisions, intercepts


@vectorised
def solve_held_out(
    kernels: np.ndarray,
    scales: np.ndarray,
    signs: np.ndarray,
    costs: np.ndarray,
    squared: bool,
    Cs: np.ndarray,
    starts: tuple[np.ndarray, np.ndarray, np.ndarray],
    learn_weights: bool,
    tol: float,
    test: np.ndarray,
) -> np.ndarray:
    """Return the decisions (C, test subject, pair) of one split, for rising values of C.

    ``starts`` holds duals, weights and a Hessian for each C. A rough solution is polished
    only if a test subject lies near enough to the boundary for its class to be in doubt.
    """
    held_out = np.empty((len(Cs), len(test), len(signs)))
    settled = False
    for c in range(len(Cs)):
        if not settled:
            duals, weights, hessian = starts[0][c].copy(), starts[1][c].copy(), starts[2][c].copy()
            bounds, state = Cs[c] * costs, (duals, weights, hessian, learn_weights)
            for precision in (max(tol, ROUGH_TOL), tol):
                decisions, _ = solve(kernels, scales, signs, bounds, squared, *state, precision)
                if _least_magnitude(decisions, test) > SAFE_MARGIN:
                    break
            # Once the margin is hard, a larger C changes nothing.
            settled = not squared and not _at_bound(duals, bounds)
        for t in range(len(test)):
            for pair in range(len(signs)):
                held_out[c, t, pair] = decisions[pair, test[t]]
    return held_out


@vectorised
def _fit_pairs(
    matrix: np.ndarray,
    signs: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    duals: np.ndarray,
    tol: float,
    decisions: np.ndarray,
    intercepts: np.ndarray,
) -> float:
    """Solve each pair's SVM, and return the sum of their dual optima."""
    objective, gradient = 0.0, np.empty(len(matrix))
    for pair in range(len(signs)):
        y, a = signs[pair], duals[pair]
        for k in range(len(y)):
            gradient[k] = y[k] - _dot(matrix[k], a)
        intercepts[pair] = maximise_quadratic(matrix, gradient, low[pair], high[pair], a, tol)
        objective += (_dot(y, a) + _dot(gradient, a)) / 2
        for k in range(len(y)):
            decisions[pair, k] = y[k] - gradient[k] + intercepts[pair]
    return objective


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


@vectorised
def _combine(kernels: np.ndarray, weights: np.ndarray, scales: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(out)):
        row = out[i]
        row[:] = 0.0
        for m in range(len(kernels)):
            weight, source = weights[m] * scales[m], kernels[m, i]
            if weight != 0:
                for k in range(len(row)):
                    row[k] += weight * source[k]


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


@vectorised
def _least_magnitude(decisions: np.ndarray, test: np.ndarray) -> float:
    least = np.inf
    for pair in range(len(decisions)):
        for t in test:
            least = min(least, abs(decisions[pair, t]))
    return least


@vectorised
def _at_bound(duals: np.ndarray, bounds: np.ndarray) -> bool:
    for pair in range(len(duals)):
        for k in range(len(bounds)):
            if abs(duals[pair, k]) >= bounds[k] > 0:
                return True
    return False
