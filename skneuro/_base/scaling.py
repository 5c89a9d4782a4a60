"""Impute, centre and scale one view."""

import numpy as np

from .blocks import column_blocks

SCALINGS = {"auto", "shared", "standard"}


def fit_scaling(X: np.ndarray, scaling: str = "auto") -> dict[str, np.ndarray]:
    """Learn the ``mean`` and ``scale`` that give the columns a mean variance of 1.

    ``"standard"`` scales each column. ``"shared"`` gives all columns one scale,
    which suits features in one unit, such as edges: standardising those
    magnifies the quiet, noisy ones. ``"auto"`` shares unless the units differ.
    """
    mean, deviation = column_moments(X)
    varies = deviation > 0
    scale = np.ones_like(mean)
    if varies.any():
        standardise = scaling == "standard" or (scaling == "auto" and mixes_units(X, deviation))
        scale[varies] = deviation[varies] if standardise else np.mean(deviation[varies] ** 2) ** 0.5
    # A column that never varied says nothing, whatever a new subject holds there.
    scale[~varies] = np.inf
    return {"mean": mean, "scale": scale}


def apply_scaling(
    X: np.ndarray, scaling: dict[str, np.ndarray], dtype: type = np.float64
) -> np.ndarray:
    """Return a centred and scaled copy, with the training mean in place of NaN."""
    scaled = np.subtract(X, scaling["mean"], out=np.empty(X.shape, dtype), casting="same_kind")
    scaled /= scaling["scale"].astype(dtype)
    scaled[np.isnan(scaled)] = 0
    return scaled


def column_moments(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's mean and SD without its NaNs. An empty column has 0 and 0."""
    mean, deviation = np.empty((2, X.shape[1]))
    for columns in column_blocks(*X.shape):
        # In one layout, so that a table and an array round alike.
        block = X[:, columns].astype(np.float64, order="C")
        missing = np.isnan(block)
        count = np.maximum(len(block) - missing.sum(axis=0), 1)
        block[missing] = 0
        mean[columns] = block.sum(axis=0) / count
        block -= mean[columns]
        block[missing] = 0
        deviation[columns] = np.sqrt(np.einsum("ij,ij->j", block, block) / count)
    deviation[deviation <= 1e-12 * np.abs(mean)] = 0  # rounding in the mean of a constant
    return mean, deviation


def mixes_units(X: np.ndarray, deviation: np.ndarray) -> bool:
    """Tell whether the columns' SDs span more than a factor of ten.

    A wide view that is mostly zeros is exempt: there, a small SD marks a rare feature.
    """
    low, high = np.quantile(deviation[deviation > 0], [0.05, 0.95], method="nearest")
    if high <= 10 * low:
        return False
    return not (X.shape[1] >= 100 and np.count_nonzero(X) < 0.75 * X.size)
