"""How well probabilities match the frequencies that follow."""

import numpy as np
import pandas as pd

_MAX_BINS, _MIN_BIN_SIZE = 10, 15


def reliability(truth: np.ndarray, probabilities: np.ndarray, positive: int | None) -> pd.DataFrame:
    """Bin the positive class's probability, or else the likeliest class's, by quantiles."""
    claimed = probabilities.argmax(axis=1) if positive is None else positive
    stated = probabilities[np.arange(len(truth)), claimed]
    n_bins = np.clip(len(truth) // _MIN_BIN_SIZE, 2, _MAX_BINS)
    bins = np.searchsorted(np.quantile(stated, np.arange(1, n_bins) / n_bins), stated)
    rows = pd.DataFrame({"predicted": stated, "observed": truth == claimed}).groupby(bins)
    return rows.mean().assign(n=rows.size()).reset_index(drop=True)


def calibration_scores(
    truth: np.ndarray, probabilities: np.ndarray, positive: int | None
) -> dict[str, float]:
    """Return the Brier score, the log loss and the expected calibration error."""
    is_true = np.eye(probabilities.shape[1], dtype=bool)[truth]
    errors = np.mean((probabilities - is_true) ** 2, axis=0)
    bins = reliability(truth, probabilities, positive)
    gaps = abs(bins["predicted"] - bins["observed"])
    return {
        "brier": errors.sum() if positive is None else errors[positive],
        "log_loss": -np.log(probabilities[is_true].clip(np.finfo(float).eps)).mean(),
        "calibration_error": np.average(gaps, weights=bins["n"]),
    }
