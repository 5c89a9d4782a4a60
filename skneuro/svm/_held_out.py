"""What held-out decisions tell: the kernels' weights, and the best C."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from ._pairs import class_votes, n_classes_of

CHANCE_Z = 2.5  # above the usual 1.96, as overlapping training sets widen the null


def weights_from_evidence(decisions: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """Weigh each kernel by a floor, plus what its z^2 has beyond the reach of chance.

    z is the Mann-Whitney statistic of the kernel's own held-out decisions. Weak evidence leaves
    the weights near uniform, and strong evidence starves the rest. The floor runs from 1 down
    to 1/2 for a kernel whose margins vanish on held-out subjects: it only memorises, and so
    would absorb labels that the others should learn from.
    """
    auc, n_first, n_second = _pairwise_auc(decisions, signs)
    z = (auc - 0.5) * np.sqrt(12 * n_first * n_second / (n_first + n_second + 1))
    spread = decisions.std(axis=1).mean(axis=-1) + 1e-9
    floor = (1 + spread / spread.max()) / 2
    evidence = floor + (np.maximum(z, CHANCE_Z) ** 2 - CHANCE_Z**2).mean(axis=-1)
    return evidence / evidence.sum()


def score_by_C(
    decisions: np.ndarray,
    codes: np.ndarray,
    signs: np.ndarray,
    sizes: Sequence[int],
    scoring: str,
) -> np.ndarray:
    """Average the score over the splits, or pool them if one lacks a class."""
    n_classes = n_classes_of(decisions)
    parts = np.split(np.arange(len(codes)), np.cumsum(sizes)[:-1])
    if any(len(set(codes[part])) < n_classes for part in parts):
        parts = [np.arange(len(codes))]
    if scoring == "roc_auc":
        aucs = [_pairwise_auc(decisions[:, part], signs[:, part])[0] for part in parts]
        return np.mean(aucs, axis=(0, 2))
    correct = np.array([class_votes(values).argmax(axis=1) == codes for values in decisions])
    scores = []
    for part in parts:
        balance = 1 / np.bincount(codes[part])[codes[part]]
        weights = balance if scoring == "balanced_accuracy" else None
        scores.append(np.average(correct[:, part], axis=1, weights=weights))
    return np.mean(scores, axis=0)


def mean_loss(
    decisions: np.ndarray, signs: np.ndarray, costs: np.ndarray, squared: bool
) -> np.ndarray:
    """Return, for each C, the mean of the SVM's own loss."""
    shortfall = 1 - decisions * signs.T
    losses = shortfall**2 if squared else np.maximum(shortfall, 0)
    weights = np.abs(signs.T) * costs[:, None]
    return (losses * weights).sum(axis=(1, 2)) / weights.sum()


def _pairwise_auc(decisions: np.ndarray, signs: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the AUCs (model, pair), and each pair's numbers of first and second subjects."""
    n_first, n_second = (signs < 0).sum(axis=1), (signs > 0).sum(axis=1)
    auc = np.full((len(decisions), len(signs)), 0.5)
    for pair in np.flatnonzero(n_first * n_second):
        inside = signs[pair] != 0
        ranks = stats.rankdata(decisions[:, inside, pair], axis=1)[:, signs[pair, inside] > 0]
        auc[:, pair] = (ranks.mean(axis=1) - (n_second[pair] + 1) / 2) / n_first[pair]
    return auc, n_first, n_second
