"""The maths of manifold fusion: sparse regression that is smooth on each view's graph.

With features A, centred labels B and a Laplacian L_m for each view, minimise::

    |B - A H|^2 + l1 sum_m alpha_m tr(H' A' L_m A H)
                + l2 sum_i (|H_i|^2 + eps)^(p / 2) + tau sum_m alpha_m log alpha_m

over the coefficients H and the view weights alpha, which sum to 1.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import softmax, xlogy
from sklearn.utils import gen_batches
from sklearn.utils.extmath import row_norms

from skneuro._base.blocks import row_blocks

EPS = 1e-12
# The smoothing by EPS keeps every row off zero. A row with a norm below this counts as zero.
ZERO = 1e-5
_BLOCK_FEATURES = 2048


class Solution(NamedTuple):
    """H, which of its rows are not zero, alpha, and the objective after each iteration."""

    coef: np.ndarray
    nonzero: np.ndarray
    view_weights: np.ndarray
    objective: np.ndarray
    converged: bool


def heat_laplacian(view: np.ndarray, n_neighbors: int) -> sparse.csr_array:
    """Return the Laplacian, with trace n, of the subjects' nearest-neighbour heat-kernel graph.

    Every subject that ties for the last place is a neighbour, so row order does not matter.
    The kernel's width is the mean squared distance between neighbours.
    """
    n, last = len(view), min(n_neighbors, len(view) - 1) - 1
    norms = row_norms(view, squared=True)
    rounding = 2e-9 * norms.mean()
    pairs, distances = [], []
    for rows in row_blocks(n, n):
        squares = view[rows] @ view.T
        squares *= -2
        squares += norms
        squares += norms[rows, None]
        np.fill_diagonal(squares[:, rows], np.inf)
        near = np.flatnonzero(squares <= np.partition(squares, last)[:, [last]] + rounding)
        pairs.append(near + n * rows.start)
        distances.append(squares.take(near).clip(0))
    first, second = np.divmod(np.concatenate(pairs), n)
    both_ways, where = np.unique([n * first + second, n * second + first], return_index=True)
    edges, lengths = np.divmod(both_ways, n), np.tile(np.concatenate(distances), 2)[where]
    heat = np.exp(-lengths / (max(lengths.mean(), rounding) or 1))
    adjacency = sparse.csr_array((heat * (n / heat.sum()), edges), shape=(n, n))
    return sparse.diags_array(adjacency.sum(axis=1), format="csr") - adjacency


def solve_by_features(
    rows: np.ndarray, metric: sparse.csr_array, target: np.ndarray, ridge: np.ndarray
) -> np.ndarray:
    """Solve (A' M A + diag(ridge)) H = A' target, where `rows` is A' and `metric` is M."""
    system = rows @ (metric @ rows.T)
    system[np.diag_indices_from(system)] += ridge
    return np.linalg.solve(system, rows @ target)


def solve_by_subjects(
    rows: np.ndarray, metric: sparse.csr_array, target: np.ndarray, ridge: np.ndarray
) -> np.ndarray:
    """Solve the same system in its n x n form: H = D A' (M A D A' + I)^-1 target, D = 1 / ridge."""
    gram = np.zeros(metric.shape)
    for block in gen_batches(len(rows), _BLOCK_FEATURES):
        scaled = rows[block] / np.sqrt(ridge[block, None])
        gram += scaled.T @ scaled
    system = metric @ gram
    system[np.diag_indices_from(system)] += 1
    return rows @ np.linalg.solve(system, target) / ridge[:, None]


def minimize(
    rows: np.ndarray,
    target: np.ndarray,
    laplacians: list[sparse.csr_array],
    *,
    l1: float,
    l2: float,
    p: float,
    tau: float,
    max_iter: int,
    tol: float,
) -> Solution:
    """Alternate between H, by reweighted least squares, and alpha. `rows` is A'.

    Most rows of H reach zero within a few iterations. Those are held where they are
    until the residual pulls on them, and each step is exact for the rest: it still
    cannot raise the objective, and it costs a fraction of a full step.
    """
    n_features, n = rows.shape

    def ridge_at(norms: np.ndarray | float) -> np.ndarray:
        return l2 * p / 2 * np.power(np.square(norms) + EPS, p / 2 - 1)

    coef, fitted = np.zeros((n_features, target.shape[1])), np.zeros(target.shape)
    norms = np.full(n_features, n_features**-0.5)  # so the first step is a ridge regression
    weights = np.full(len(laplacians), 1 / len(laplacians))
    objective: list[float] = []
    converged = False
    while not converged and len(objective) < max_iter:
        metric = sparse.eye_array(n, format="csr")
        for weight, laplacian in zip(weights, laplacians, strict=True):
            metric += l1 * weight * laplacian
        pull = np.linalg.norm(rows @ (target - metric @ fitted), axis=1)
        live = (norms > ZERO) | (pull > ridge_at(ZERO) * ZERO)
        live_rows = rows if live.all() else rows[live]
        held = fitted - live_rows.T @ coef[live]
        solve = solve_by_subjects if len(live_rows) > n else solve_by_features
        coef[live] = solve(live_rows, metric, target - metric @ held, ridge_at(norms[live]))
        fitted = held + live_rows.T @ coef[live]
        norms = np.linalg.norm(coef, axis=1)

        roughness = l1 * np.array([np.vdot(fitted, each @ fitted) for each in laplacians])
        weights = softmax(-roughness / tau)
        objective.append(
            np.sum((target - fitted) ** 2)
            + weights @ roughness
            + l2 * np.sum((norms**2 + EPS) ** (p / 2))
            + tau * xlogy(weights, weights).sum()
        )
        converged = len(objective) > 1 and objective[-2] - objective[-1] <= tol * np.sum(target**2)

    # Reweighting only creeps towards zero. A row is bound there if the pull that the
    # residual would have on it, were it removed, is weaker than its penalty's slope.
    own_pull = np.einsum("ij,ji->i", live_rows, metric @ live_rows.T)[:, None] * coef[live]
    pull[live] = np.linalg.norm(live_rows @ (target - metric @ fitted) + own_pull, axis=1)
    nonzero = live & (norms > ZERO) & (pull > ridge_at(norms) * norms)
    return Solution(coef, nonzero, weights, np.array(objective), converged)
