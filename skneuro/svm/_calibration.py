"""Probabilities, from held-out decisions."""

import numpy as np
from scipy import optimize, special

from ._pairs import n_classes_of, pair_signs


def no_calibration(n_classes: int) -> np.ndarray:
    """Return the slope and offsets that leave the margins as they are."""
    return np.r_[1.0, np.zeros(n_classes)]


def fit_calibration(decisions: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Fit a slope and each class's offset, on Platt's smoothed targets.

    The slope stays positive, so probabilities rank subjects as the margins do, even where
    held-out decisions are noise.
    """
    margins = _class_margins(decisions)
    n_classes = margins.shape[1]
    members = np.eye(n_classes)[codes]
    doubt = 1 / (members.sum(axis=0)[codes, None] + 2)
    targets = members * (1 - doubt) + (1 - members) * doubt / (n_classes - 1)
    share = weights[:, None] / weights.sum()

    def loss(calibration: np.ndarray) -> tuple[float, np.ndarray]:
        log_p = special.log_softmax(calibration[0] * margins + calibration[1:], axis=1)
        error = share * (np.exp(log_p) - targets)
        return -np.sum(share * targets * log_p), np.r_[np.sum(error * margins), error.sum(axis=0)]

    bounds = [(1e-3, None)] + [(None, None)] * n_classes
    return optimize.minimize(loss, no_calibration(n_classes), jac=True, bounds=bounds, tol=1e-12).x


def calibrated_logits(decisions: np.ndarray, calibration: np.ndarray) -> np.ndarray:
    """Apply what :func:`fit_calibration` returned."""
    return calibration[0] * _class_margins(decisions) + calibration[1:]


def _class_margins(decisions: np.ndarray) -> np.ndarray:
    return decisions @ pair_signs(n_classes_of(decisions))
