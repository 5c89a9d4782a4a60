"""Harmonise features across sites."""

import warnings
from collections.abc import Hashable, Iterator
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from skneuro._base.blocks import column_blocks
from skneuro._base.limits import check_limit
from skneuro._base.messages import quote, shortlist
from skneuro._base.views import resolve_views

from ._covariates import (
    COLUMNS_CONSTRAINT,
    Adjuster,
    Table,
    category_codes,
    find_columns,
    get_column,
)
from ._site_model import SiteModel, fit_site_model, shrink_site_effects

MAX_SITES = 1000
_BATCH_CELLS = 2**12


class ComBat(Adjuster):
    """Remove each site's shift and scale from the features, and keep the covariates' effects.

    The model is ``x = intercept + covariates @ coef + shift[site] + scale[site] * noise``
    (Johnson, Li and Rabinovic 2007; Fortin et al. 2018), estimated on the training subjects
    alone. A subject whose site is missing, or has fewer than two training subjects, is returned
    unchanged, with a warning. Constant features pass through, and missing values stay missing.

    Parameters
    ----------
    site : str or int, default="site"
        The column of ``X`` that holds the site or scanner, of which there may be 1,000.
        ``"site"`` also finds ``view__site``.
    covariates : str, int or list of them, default=None
        The columns whose effects are kept, named in the same way or by their view. Text and
        pandas categories get an effect for each value. A missing value or a new category
        counts as average. The target is refused.
    empirical_bayes : bool, default=True
        Whether to shrink a site's effects towards their mean over the features of a view.
    mean_only : bool, default=False
        Whether to leave the scales alone.
    reference_site : str or number, default=None
        A site that stays as it is, and that the others are moved to. By default all move to
        the pooled mean and variance.

    Attributes
    ----------
    sites_ : ndarray of shape (n_sites,)
        The sites that are harmonised.
    shift_, scale_ : ndarray of shape (n_sites, n_features_out)
        Each site's shift, in the feature's unit, and its factor on the standard deviation.
    intercept_ : ndarray of shape (n_features_out,)
        The mean at average covariates.
    coef_ : ndarray of shape (n_terms, n_features_out)
        The effect of one standard deviation of each covariate or category.
    covariates_ : list of dict
        Each covariate's ``column``, ``categories``, ``mean`` and ``scale``.
    site_column_ : int
        The position of the site in ``X``.
    feature_columns_ : ndarray of shape (n_features_out,)
        The positions of the features in ``X``. The output holds these alone.

    Examples
    --------
    >>> import pandas as pd
    >>> from skneuro import ComBat
    >>> X = pd.DataFrame({"thickness": [2.0, 2.2, 3.0, 3.2], "site": ["A", "A", "B", "B"]})
    >>> ComBat().fit_transform(X).ravel().round(2)
    array([2.53, 2.67, 2.53, 2.67])
    """

    _parameter_constraints: dict[str, Any] = {
        "site": [str, Integral],
        "covariates": [*COLUMNS_CONSTRAINT, None],
        "empirical_bayes": ["boolean"],
        "mean_only": ["boolean"],
        "reference_site": [Hashable],
    }

    def __init__(
        self,
        site: str | int = "site",
        covariates: Any = None,
        *,
        empirical_bayes: bool = True,
        mean_only: bool = False,
        reference_site: Hashable = None,
    ) -> None:
        self.site = site
        self.covariates = covariates
        self.empirical_bayes = empirical_bayes
        self.mean_only = mean_only
        self.reference_site = reference_site

    def _fit(self, X: Table, y: Any) -> tuple[np.ndarray, np.ndarray]:
        site = find_columns(X, self.site, "site")
        if len(site) > 1:
            raise ValueError(f"site={quote(self.site)} is a view of several columns. Name one.")
        (self.site_column_,) = site
        covariates = find_columns(X, self.covariates, "covariates")
        self._fit_columns(X, y, [column for column in covariates if column not in site], site)
        features, design = self._features(X), self._design(X)

        column = get_column(X, self.site_column_)
        sizes = column.value_counts()
        self.sites_ = np.array(sorted(sizes.index[sizes > 1].tolist(), key=str), dtype=object)
        check_limit(len(self.sites_), MAX_SITES, "sites", "Check that site names the right column.")
        if self.reference_site is not None and self.reference_site not in self.sites_.tolist():
            raise ValueError(
                f"reference_site={quote(self.reference_site)} has fewer than two training "
                f"subjects. Choose one of {shortlist(map(quote, self.sites_))}."
            )
        model = fit_site_model(
            features, design, category_codes(column, self.sites_), len(self.sites_)
        )
        named = X.iloc[:0, self.feature_columns_] if isinstance(X, pd.DataFrame) else features
        self._fit_site_effects(model, list(resolve_views(named).values()))
        return features, design

    def _adjust(self, X: Table, features: np.ndarray, design: np.ndarray) -> np.ndarray:
        column = get_column(X, self.site_column_)
        sites = category_codes(column, self.sites_)
        if (sites < 0).any():
            unknown = column[sites < 0]
            warnings.warn(
                f"ComBat leaves subjects {shortlist(map(quote, unknown.index), 5)} unchanged, as "
                "it was fitted on fewer than two subjects of their site: "
                f"{shortlist(map(quote, unknown.unique().tolist()))}.",
                stacklevel=4,
            )
        # Written as a change to x, which is exactly 0 for a constant or an unknown site (-1).
        gain = np.pad(1 / self.scale_ - 1, ((0, 1), (0, 0)))
        offset = gain * self.intercept_ + np.pad(self.shift_ / self.scale_, ((0, 1), (0, 0)))
        adjusted = np.empty_like(features)
        for block in column_blocks(*features.shape):
            values = np.array(features[:, block], dtype=np.float64, order="C")
            change = values - design @ self.coef_[:, block]
            change *= gain[sites, block]
            change -= offset[sites, block]
            adjusted[:, block] = np.add(values, change, out=values)
        return adjusted

    def _fit_site_effects(self, model: SiteModel, views: list[np.ndarray]) -> None:
        is_reference = np.array([site == self.reference_site for site in self.sites_], dtype=bool)
        pooled = is_reference if is_reference.any() else ~is_reference
        n_values = model.counts[pooled].sum(axis=0)
        self.coef_ = model.coef
        self.intercept_ = (model.counts * model.means)[pooled].sum(axis=0) / np.maximum(n_values, 1)
        deviation = np.sqrt(model.squares[pooled].sum(axis=0) / np.maximum(n_values, 1))

        rounding = 1e-10 * (np.abs(self.intercept_) + np.abs(self.coef_).sum(axis=0))
        adjusted = (model.counts > 0) & (n_values > 0) & ~is_reference[:, None]
        shift = model.means - self.intercept_
        self.shift_ = np.where(adjusted & (np.abs(shift) > rounding), shift, 0)
        self.scale_ = np.ones_like(shift)
        for cells in _site_batches(adjusted & (deviation > rounding), views):
            sites, columns = cells
            unit, counts = deviation[columns], model.counts[cells]
            location = shift[cells] / unit
            variance = model.squares[cells] / (counts - 1) / unit**2
            # A feature that is flat at this site has no scale to correct.
            variance[(variance < 1e-16) | self.mean_only] = 1
            if self.empirical_bayes:
                location, variance = shrink_site_effects(
                    location, variance, counts, sites, self.mean_only
                )
            self.shift_[cells], self.scale_[cells] = location * unit, np.sqrt(variance)


def _site_batches(
    wanted: np.ndarray, views: list[np.ndarray]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the wanted (site, column) cells of each view, for as many sites as suit the cache."""
    for view in views:
        step = 1 + _BATCH_CELLS // len(view)
        for first in range(0, len(wanted), step):
            sites, places = np.nonzero(wanted[first : first + step, view])
            yield first + sites, view[places]
