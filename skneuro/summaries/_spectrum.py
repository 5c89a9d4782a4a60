"""Regression and filtering over time, and the amplitude of slow fluctuations."""

import numpy as np
from scipy import fft, linalg

from ._chunks import by_rows

ALFF_BANDS = {"sd": (0.01, 0.1), "amplitude": (0.01, 0.08)}


def remove_confounds(series: np.ndarray, regressors: np.ndarray, n_jobs: int = 1) -> np.ndarray:
    """Regress a constant and the (time, k) regressors out of (voxels, time) series."""
    basis = _basis(regressors)
    return by_rows(lambda rows: _regress_out(series[rows], basis), series.shape, n_jobs)


def _basis(regressors: np.ndarray) -> np.ndarray:
    """Return orthonormal columns that span a constant and the (time, k) regressors."""
    varying = regressors[:, np.ptp(regressors, axis=0) > 0]
    # Squared rotations are a billionth of a tissue's signal, and must not be lost beside it.
    standard = (varying - varying.mean(axis=0)) / varying.std(axis=0)
    return linalg.orth(np.column_stack([np.ones(len(regressors)), standard]), rcond=1e-9)


def _regress_out(series: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Remove from each row what the basis spans. A row with only rounding left becomes 0."""
    centred = series - series.mean(axis=1, keepdims=True, dtype=np.float64)
    rest = centred - (centred @ basis) @ basis.T
    rest[np.vecdot(rest, rest) < 1e-20 * np.vecdot(centred, centred)] = 0
    return rest


class Spectra:
    """The Fourier transform of detrended series, whose censored volumes are interpolated."""

    def __init__(self, kept: np.ndarray, t_r: float) -> None:
        self.times, self.gaps = np.flatnonzero(kept), np.flatnonzero(~kept)
        self.n_volumes, self.t_r = len(kept), t_r
        self.frequencies = fft.rfftfreq(self.n_volumes, t_r)
        self.trend = _basis(self.times[:, None].astype(float))
        # Each frequency but 0 and Nyquist's stands for its negative too.
        self.copies = np.where(2 * np.arange(len(self.frequencies)) % self.n_volumes, 2, 1)

    def transform(self, series: np.ndarray) -> np.ndarray:
        """Return the (rows, frequencies) coefficients of series of the kept volumes."""
        series = _regress_out(series, self.trend)
        if len(self.gaps):
            after = np.searchsorted(self.times, self.gaps)
            share = np.interp(self.gaps, self.times, np.arange(len(self.times))) % 1
            filled = (1 - share) * series[:, after - 1] + share * series[:, after]
            series = np.insert(series, after, filled, axis=1)
        return fft.rfft(series, norm="forward")

    def band(self, low: float | None, high: float | None) -> np.ndarray:
        """Mark the frequencies other than 0 from ``low`` to ``high``, both included."""
        low, high = low or 0, high or np.inf
        rounded = self.frequencies.round(9)
        band = (rounded > 0) & (rounded >= low) & (rounded <= high)
        if not band.any():
            raise ValueError(
                f"{self.n_volumes} volumes at a TR of {self.t_r:g} s hold no frequency from "
                f"{low:g} to {high:g} Hz. Check the TR, or widen the band."
            )
        return band

    def band_pass(self, series: np.ndarray, band: np.ndarray, n_jobs: int = 1) -> np.ndarray:
        """Detrend the series, and remove every frequency outside the band."""

        def filter_rows(rows: slice) -> np.ndarray:
            passed = self.transform(series[rows]) * band
            return fft.irfft(passed, self.n_volumes, norm="forward")[:, self.times]

        return by_rows(filter_rows, series.shape, n_jobs)

    def alff(
        self, series: np.ndarray, band: np.ndarray, method: str, n_jobs: int = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return ALFF and fALFF, as standard deviations or as mean amplitudes."""
        weights = np.column_stack([band, self.frequencies > 0]) * self.copies[:, None]
        exponent = 2 if method == "sd" else 1
        within, overall = by_rows(
            lambda rows: np.abs(self.transform(series[rows])) ** exponent @ weights,
            series.shape,
            n_jobs,
        ).T
        share = within / np.where(overall > 0, overall, 1)
        return (np.sqrt(within), np.sqrt(share)) if method == "sd" else (within / band.sum(), share)

    def looks_filtered(self, series: np.ndarray, band: np.ndarray) -> bool:
        """Tell whether most series fill the band, and have next to nothing well above it."""
        above = self.frequencies > 1.25 * max(self.frequencies[band].max(), 0.1)
        if not above.any():
            return False
        power = np.abs(self.transform(series[:: 1 + len(series) // 500])) ** 2
        typical = np.median(power[:, band], axis=1)
        is_broad = typical > 0.1 * power[:, band].mean(axis=1)  # unlike a lone sinusoid
        return bool(np.mean(is_broad & (np.median(power[:, above], axis=1) < typical / 200)) > 0.5)
