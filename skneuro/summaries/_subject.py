"""The summary maps of one run."""

from typing import Any

import numpy as np

from skneuro._base.limits import check_limit
from skneuro._base.volumes import Volume

from ._centrality import centralities
from ._confounds import read_confounds
from ._correlation import UnitSeries, critical_correlation
from ._dual_regression import dual_regression
from ._local import lfcd, neighbourhoods, reho, vmhc
from ._run import Run, gather_masks, varies
from ._spectrum import Spectra, remove_confounds
from ._voxels import Voxels

AMPLITUDES = ("alff", "falff")
DEGREES = ("degree_binarize", "degree_weighted")
EIGENVECTORS = ("eigenvector_binarize", "eigenvector_weighted")
SUMMARIES = ("reho", *AMPLITUDES, *DEGREES, *EIGENVECTORS, "lfcd", "vmhc", "dual_regression")
MAX_GRAPH_VOXELS = 1_000_000


def brain_summaries(
    bold: Any,
    t_r: float | None,
    own_mask: Any,
    confounds_table: Any,
    *,
    summaries: list[str],
    mask: dict[str, np.ndarray] | None,
    networks: dict[str, np.ndarray] | None,
    denoise_strategy: Any,
    detrend: bool,
    high_pass: float | None,
    low_pass: float | None,
    smoothing_fwhm: float | None,
    r_threshold: float | None,
    lfcd_threshold: float,
    reho_neighbors: int,
    alff_method: str,
    alff_band: tuple[float, float],
    graph_memory: float,
    n_jobs: int,
) -> list[Any]:
    """Return an image for each of ``summaries``."""
    voxels, series = _read_series(Run(bold), gather_masks(mask, own_mask), n_jobs)
    wanted, maps = set(summaries), {}
    if wanted & {*DEGREES, *EIGENVECTORS, "lfcd"}:
        remedy = "Pass a tighter mask, or resample the run to larger voxels."
        check_limit(len(voxels), MAX_GRAPH_VOXELS, "voxels in the mask", remedy)

    confounds = read_confounds(confounds_table, denoise_strategy, series.shape[1])
    times = np.flatnonzero(confounds.kept)
    if len(times) < series.shape[1]:
        series = series.take(confounds.span.start + times, axis=1)
    if t_r is not None:  # it is only looked up when something here needs it
        spectra = Spectra(confounds.kept, t_r)
    # This comes first, since regression puts the confounds' own fast changes into the series.
    if "falff" in wanted and spectra.looks_filtered(series, spectra.band(*alff_band)):
        raise ValueError(
            "the run is already band-passed, so its fALFF is meaningless. Give the unfiltered run "
            "with high_pass and low_pass, or leave 'falff' out of summaries."
        )
    if detrend or confounds_table is not None:
        regressors = confounds.regressors[times]
        regressors = np.column_stack([regressors, times]) if detrend else regressors
        series = remove_confounds(series, regressors, n_jobs)
    if wanted & set(AMPLITUDES):
        band = spectra.band(*alff_band)
        maps["alff"], maps["falff"] = spectra.alff(series, band, alff_method, n_jobs)
    if (high_pass or low_pass) and wanted - set(AMPLITUDES):
        series = spectra.band_pass(series, spectra.band(high_pass, low_pass), n_jobs)

    if "reho" in wanted:
        maps["reho"] = reho(series, neighbourhoods(voxels, reho_neighbors), n_jobs)
    if networks is not None:
        at_voxels = voxels.sample(networks["voxels"], networks["affine"])
        maps["dual_regression"] = dual_regression(series, at_voxels, n_jobs)
    if wanted & {*DEGREES, *EIGENVECTORS, "lfcd", "vmhc"}:
        unit = UnitSeries(series, n_jobs)
        del series
    if "lfcd" in wanted:
        maps["lfcd"] = lfcd(unit, voxels, lfcd_threshold, n_jobs)
    if "vmhc" in wanted:
        maps["vmhc"] = vmhc(unit, voxels, n_jobs)
    if wanted & {*DEGREES, *EIGENVECTORS}:
        maps |= centralities(
            unit,
            critical_correlation(len(times)) if r_threshold is None else r_threshold,
            eigenvectors=bool(wanted & set(EIGENVECTORS)),
            max_bytes=graph_memory * 1e9,
            n_jobs=n_jobs,
        )
    return voxels.to_images([maps[name] for name in summaries], smoothing_fwhm)


def _read_series(run: Run, masks: list[Volume], n_jobs: int) -> tuple[Voxels, np.ndarray]:
    """Read the voxels that lie in every mask, are finite and vary."""
    voxels, series = run.within(masks or [run.brain()], "mask", n_jobs)
    usable = varies(series)
    return (voxels, series) if usable.all() else (voxels.select(usable), series[usable])
