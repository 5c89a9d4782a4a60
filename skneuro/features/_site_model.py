"""The linear model under ComBat and confound regression: site means plus covariate effects."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from skneuro._base.blocks import column_blocks
from skneuro._base.cells import as_slice

_TOLERANCE = 1e-7
_MAX_ITERATIONS = 1000


@dataclass
class SiteModel:
    """Least-squares estimates. Each array has a column per feature."""

    coef: np.ndarray  # (covariates, features)
    counts: np.ndarray  # (sites, features), as are the next two; 0 where a site has no estimate
    means: np.ndarray
    squares: np.ndarray  # sums of squared residuals


def fit_site_model(X: np.ndarray, design: np.ndarray, sites: np.ndarray, n_sites: int) -> SiteModel:
    """Fit ``x = mean[site] + design @ coef`` to each column of ``X``, without its NaNs.

    Rows whose site is -1 take no part, nor does a site with a single value. What the
    sites can explain as well as the covariates goes to the sites.
    """
    n_features = X.shape[1]
    model = SiteModel(np.zeros((design.shape[1], n_features)), *np.zeros((3, n_sites, n_features)))
    for observed, features in _missing_patterns(X):
        rows = np.flatnonzero(observed & (sites >= 0))
        rows = rows[np.bincount(sites[rows])[sites[rows]] > 1]
        if not len(rows):
            continue
        site = sites[rows]
        counts = np.bincount(site, minlength=n_sites)[:, None]
        totals = sparse.csr_array(
            (np.ones(len(rows)), (site, np.arange(len(rows)))), shape=(n_sites, len(rows))
        )
        design_means = totals @ design[rows] / np.maximum(counts, 1)
        within = design[rows] - design_means[site]
        solve = _pseudo_inverse(within)
        for block in column_blocks(len(rows), len(features)):
            columns = features[block]
            residuals = _take(X, rows, columns)
            means = totals @ residuals / np.maximum(counts, 1)
            residuals -= means[site]
            coef = solve @ residuals
            if len(coef):
                residuals -= within @ coef
            model.coef[:, columns] = coef
            model.counts[:, columns] = counts
            model.means[:, columns] = means - design_means @ coef
            model.squares[:, columns] = totals @ np.square(residuals, out=residuals)
    return model


def shrink_site_effects(
    shift: np.ndarray, variance: np.ndarray, counts: np.ndarray, sites: np.ndarray, mean_only: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the empirical Bayes estimates of standardised shifts and variances.

    Each entry is one feature at one of the ``sites``. A site's priors, a normal and an inverse
    gamma, get their moments from all its features (Johnson, Li and Rabinovic 2007).
    """
    prior_shift, shift_spread = _moments(shift, sites)
    level, spread = _moments(variance, sites)
    weight = counts * shift_spread
    # The posterior mean is multiplied through by the spread, so that a spread of 0 is harmless.
    prior_squares, total = level * (spread + level**2), spread * (counts / 2 + 1) + level**2
    posterior = variance
    for _ in range(_MAX_ITERATIONS):
        shrunk = (weight * shift + posterior * prior_shift) / (weight + posterior)
        if mean_only:
            break
        squares = (counts - 1) * variance + counts * (shift - shrunk) ** 2
        update = (spread * squares / 2 + prior_squares) / total
        change, posterior = np.abs(update / posterior - 1).max(initial=0), update
        if change < _TOLERANCE:
            break
    return shrunk, posterior


def _moments(values: np.ndarray, sites: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give each entry its site's mean and variance. A lone one has no spread, so is not shrunk."""
    sizes = np.bincount(sites)[sites]
    mean = np.bincount(sites, values)[sites] / sizes
    return mean, np.bincount(sites, (values - mean) ** 2)[sites] / np.maximum(sizes - 1, 1)


def _missing_patterns(X: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the observed rows and the columns that share them."""
    incomplete = np.isnan(X.sum(axis=0))
    yield np.ones(len(X), bool), np.flatnonzero(~incomplete)
    patterns: dict[bytes, list[int]] = {}
    for column in np.flatnonzero(incomplete).tolist():
        patterns.setdefault(np.isnan(X[:, column]).tobytes(), []).append(column)
    for missing, columns in patterns.items():
        yield ~np.frombuffer(missing, bool), np.array(columns)


def _take(X: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    block = X[:, as_slice(columns)]
    return np.array(block if len(rows) == len(X) else block[rows], dtype=np.float64, order="C")


def _pseudo_inverse(design: np.ndarray) -> np.ndarray:
    """Invert a design of unit scale. A relative cut-off would invert pure rounding error."""
    left, values, right = np.linalg.svd(design, full_matrices=False)
    kept = values > 1e-6 * np.sqrt(len(design))
    return (right[kept].T / values[kept]) @ left[:, kept].T
