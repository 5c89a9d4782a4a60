"""One training set's kernels, and the SVMs on all of it or on its splits."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from skneuro._base.splits import Split

from ._kernels import Term, stack_kernels, unit_scales
from ._pairs import pair_signs
from ._simplemkl import fit_weights
from ._solver import combine, fit_pairs

ROUGH_TOL = 3e-3
SAFE_MARGIN = 30 * ROUGH_TOL

# From costs, a tolerance and a solution to improve, to decisions, intercepts and the optimum.
Solver = Callable[..., tuple[np.ndarray, np.ndarray, float]]


class Path(NamedTuple):
    """Solutions on all the training subjects, with one entry for each value of C."""

    Cs: np.ndarray
    duals: np.ndarray
    weights: np.ndarray
    hessians: np.ndarray
    intercepts: np.ndarray
    learns_weights: bool

    def at(self, index: int) -> "Path":
        """Return the path of just one of its Cs."""
        Cs, duals, weights, hessians, intercepts = (array[[index]] for array in self[:-1])
        return Path(Cs, duals, weights, hessians, intercepts, self.learns_weights)


@dataclass
class Problem:
    """Scaled views and their labels. ``costs`` holds each subject's multiple of C."""

    views: dict[str, np.ndarray]
    codes: np.ndarray
    costs: np.ndarray
    selectors: dict[str, Any]  # by view, fitted on all the subjects
    gammas: dict[str, float]
    terms: list[Term]
    squared: bool
    tol: float

    @cached_property
    def supports(self) -> dict[str, np.ndarray]:
        """The columns that each view's selector keeps."""
        return {view: selector.get_support() for view, selector in self.selectors.items()}

    @cached_property
    def kernels(self) -> np.ndarray:
        """The kernels of all the subjects."""
        selected = self.selected(self.supports)
        return stack_kernels(selected, selected, self.gammas, self.terms)

    @cached_property
    def scales(self) -> np.ndarray:
        """The factors that put those kernels on one scale."""
        return unit_scales(self.kernels, np.arange(len(self.codes)))

    @cached_property
    def signs(self) -> np.ndarray:
        """For each pair of classes, -1 for the first, 1 for the second and 0 for the others."""
        return pair_signs(self.codes.max() + 1).take(self.codes, axis=1)

    def selected(self, supports: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Return the views with only the kept columns."""
        return {
            name: view.compress(supports[name], axis=1) if name in supports else view
            for name, view in self.views.items()
        }

    def path(self, Cs: np.ndarray, weights: np.ndarray | None) -> Path:
        """Solve for rising Cs, each from the last. Without ``weights``, learn them."""
        n_terms, learn = len(self.terms), weights is None and len(self.terms) > 1
        weights = np.full(n_terms, 1 / n_terms) if weights is None else weights.copy()
        duals, hessian = np.zeros_like(self.signs), np.zeros((n_terms, n_terms))
        solve = self._solver(self.kernels, self.scales, None if learn else weights)
        solutions = []
        for C in Cs:
            state = duals, weights, hessian
            intercepts = solve(C * self.costs, self.tol, *state)[1]
            solutions.append([array.copy() for array in (*state, intercepts)])
        all_duals, all_weights, hessians, all_intercepts = map(
            np.array, zip(*solutions, strict=True)
        )
        return Path(Cs, all_duals, all_weights, hessians, all_intercepts, learn)

    def held_out(
        self, splits: Sequence[Split], paths: Sequence[Path], polish: bool = True
    ) -> np.ndarray:
        """Refit each path on each split: decisions by (path, C, held-out subject, pair)."""
        tol, decisions = self.tol if polish else max(self.tol, ROUGH_TOL), []
        for (train, test), kernels in zip(splits, self._kernels_by_split(splits), strict=True):
            costs = self.costs * np.bincount(train, minlength=len(self.costs))
            scales, by_path = unit_scales(kernels, train), []
            for path in paths:
                solve = self._solver(
                    kernels, scales, None if path.learns_weights else path.weights[0]
                )
                by_path.append(list(self._refit(solve, path, costs, tol, test)))
            decisions.append(by_path)
        return np.concatenate(decisions, axis=2)

    @cached_property
    def _combined(self) -> np.ndarray:
        """The one matrix that every solver works on, since fresh memory is slow to fill."""
        return np.empty((len(self.codes),) * 2)

    def _solver(
        self, kernels: np.ndarray, scales: np.ndarray, weights: np.ndarray | None
    ) -> Solver:
        """Return a solver, which serves until the next. Without ``weights`` it learns them."""
        shared = self._combined, self.signs, self.squared
        if weights is None:
            return partial(fit_weights, kernels, scales, *shared)
        combine(kernels, weights * scales, self._combined)
        return lambda costs, tol, duals, *_: fit_pairs(*shared, costs, tol, duals)

    def _refit(
        self, solve: Solver, path: Path, costs: np.ndarray, tol: float, test: np.ndarray
    ) -> Iterator[np.ndarray]:
        """Yield the test subjects' decisions for each C, starting from the path's solution.

        A rough solution is polished only if a test subject's class is in doubt.
        """
        settled, bounded = False, costs > 0
        starts = (array.copy() for array in (path.duals, path.weights, path.hessians))
        for bounds, *state in zip(np.outer(path.Cs, costs), *starts, strict=True):
            if not settled:
                for precision in (max(tol, ROUGH_TOL), tol):
                    decisions = solve(bounds, precision, *state)[0].T[test]
                    if tol >= ROUGH_TOL or abs(decisions).min() > SAFE_MARGIN:
                        break
                # Once the margin is hard, a larger C changes nothing.
                settled = not (self.squared or ((abs(state[0]) >= bounds) & bounded).any())
            yield decisions

    def _kernels_by_split(self, splits: Sequence[Split]) -> Iterator[np.ndarray]:
        """Without selectors, every split shares the one set of kernels."""
        if not self.selectors:
            yield from [self.kernels] * len(splits)
            return
        training_rows = [train for train, _ in splits]
        refits = {
            view: _refit_supports(selector, self.views[view], self.codes, training_rows)
            for view, selector in self.selectors.items()
        }
        kernels = np.empty_like(self.kernels)
        for _ in splits:
            selected = self.selected({view: next(supports) for view, supports in refits.items()})
            yield stack_kernels(selected, selected, self.gammas, self.terms, out=kernels)


def _refit_supports(
    selector: Any, X: np.ndarray, codes: np.ndarray, training_rows: Sequence[np.ndarray]
) -> Iterator[np.ndarray]:
    # Looked up on the class itself, since a subclass may fit differently.
    if "_supports_by_split" in vars(type(selector)):
        return selector._supports_by_split(X, codes, training_rows)
    return (clone(selector).fit(X[rows], codes[rows]).get_support() for rows in training_rows)
