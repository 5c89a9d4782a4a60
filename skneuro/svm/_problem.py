"""One training set's kernels, and the SVMs on all of it or on its splits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from skneuro._base.splits import Split

from ._held_out import pair_signs
from ._kernels import Term, stack_kernels, unit_scales
from ._solver import ROUGH_TOL, solve, solve_held_out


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
        solutions = []
        for C in Cs:
            state = duals, weights, hessian
            _, intercepts = solve(
                self.kernels,
                self.scales,
                self.signs,
                C * self.costs,
                self.squared,
                *state,
                learn,
                self.tol,
            )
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
            split = kernels, unit_scales(kernels, train), self.signs, costs, self.squared
            decisions.append(
                [
                    solve_held_out(*split, path.Cs, path[1:4], path.learns_weights, tol, test)
                    for path in paths
                ]
            )
        return np.concatenate(decisions, axis=2)

    def _kernels_by_split(self, splits: Sequence[Split]) -> Iterator[np.ndarray]:
        """Without selectors, every split shares the one set of kernels."""
        training_rows = [train for train, _ in splits]
        refits = {
            view: _refit_supports(selector, self.views[view], self.codes, training_rows)
            for view, selector in self.selectors.items()
        }
        for _ in splits:
            if not refits:
                yield self.kernels
                continue
            selected = self.selected({view: next(supports) for view, supports in refits.items()})
            yield stack_kernels(selected, selected, self.gammas, self.terms)


def _refit_supports(
    selector: Any, X: np.ndarray, codes: np.ndarray, training_rows: Sequence[np.ndarray]
) -> Iterator[np.ndarray]:
    # Looked up on the class itself, since a subclass may fit differently.
    if "_supports_by_split" in vars(type(selector)):
        return selector._supports_by_split(X, codes, training_rows)
    return (clone(selector).fit(X[rows], codes[rows]).get_support() for rows in training_rows)
