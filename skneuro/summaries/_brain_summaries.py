"""The estimator that turns BOLD runs into summary maps."""

import functools
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from nilearn.datasets import fetch_atlas_smith_2009
from sklearn.utils.validation import check_is_fitted

from skneuro._base.cells import as_list, object_column
from skneuro._base.messages import about, quote, shortlist
from skneuro._base.sklearn_private import (
    Interval,
    Options,
    StrOptions,
    check_feature_names_in,
    fit_context,
)

from ._bold_extractor import IMAGE_CONSTRAINT, BoldExtractor
from ._run import read_maps
from ._spectrum import ALFF_BANDS
from ._subject import AMPLITUDES, SUMMARIES, brain_summaries


class BrainSummaries(BoldExtractor):
    """Turn resting-state runs into the 19 summary maps of ABIDE Preprocessed.

    The first column of ``X`` holds 4-D images. Up to three more, in any order, hold
    each run's TR in seconds, its mask, and its confounds as a file, a DataFrame or an
    array. Confounds are regressed out first, then ALFF and fALFF are taken, and then
    any band-pass is applied for the other maps. Nothing is learned from the runs.

    ``vmhc`` and the default networks take the runs to be in MNI space. A run may have
    up to 20,000 volumes, and for the centralities and lFCD 1,000,000 voxels in its mask.

    Parameters
    ----------
    summaries : str or list of str, default=None
        Any of ``reho``, ``alff``, ``falff``, ``degree_binarize``, ``degree_weighted``,
        ``eigenvector_binarize``, ``eigenvector_weighted``, ``lfcd``, ``vmhc`` and
        ``dual_regression``, which is a 4-D image of one map for each network. By default, all.
    t_r : float, default=None
        The TR in seconds of the runs that have none in ``X``. Without it the TR comes from
        the BIDS sidecar, or else from the header. Only ALFF, fALFF and filters need it.
    mask_img : path or image, default=None
        A mask for every run, on any grid, which is intersected with any mask in ``X``.
        With neither, fMRIPrep's mask beside the run is used if it is there. Voxels that
        are constant or hold a NaN are always left out.
    network_maps : path or image, default=None
        The 4-D image of networks for ``dual_regression``. By default, the ten of Smith
        et al. (2009), which nilearn downloads once.
    smoothing_fwhm : float or None, default=6.0
        The width in millimetres at which the finished maps are smoothed within the mask.
    r_threshold : float, default=None
        The correlation above which two voxels are joined, for the centralities. By
        default, that of a two-tailed p of 0.001 for the run's length.
    lfcd_threshold : float, default=0.6
        The correlation with the seed above which a voxel joins its patch.
    reho_neighbors : {7, 19, 27}, default=27
        The size of ReHo's neighbourhood.
    alff_method : {"sd", "amplitude"}, default="sd"
        Whether ALFF is the standard deviation within the band, or its mean amplitude.
    alff_band : pair of float, default=None
        In hertz. By default (0.01, 0.1) for ``"sd"`` and (0.01, 0.08) for ``"amplitude"``.
    denoise_strategy : str, list or dict, default="auto"
        Which confounds to use: nilearn's ``"simple"``, ``"scrubbing"`` or ``"compcor"``, a dict
        of arguments to its ``load_confounds_strategy``, or a list of columns. ``"auto"`` is
        ``"simple"`` for fMRIPrep's table, and every column of any other.
    detrend : bool, default=False
        Whether to remove a linear trend with the confounds. ALFF and filters always do.
    high_pass, low_pass : float, default=None
        The lowest and highest frequency to keep, in hertz.
    graph_memory : float, default=2.0
        The gigabytes of edges that each job may keep for the eigenvector centralities. The
        rest are computed again in each iteration, which is slower and gives the same maps.
    on_missing : {"raise", "nan"}, default="raise"
        Whether a subject without its run, mask or confounds is an error or a row of NaN.
    memory : path or joblib.Memory, default=None
        Where to cache each subject's maps. With it the images are file-backed.
    n_jobs : int, default=None
        The number of threads. Those beyond one for each subject share a subject's work.
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    summaries_ : list of str
        The output columns.
    column_roles_ : list of str
        What each column of ``X`` holds: ``"bold"``, ``"t_r"``, ``"mask"`` or ``"confounds"``.
    mask_, network_maps_ : dict or None
        Copies of the images, as ``voxels`` and ``affine``.

    Examples
    --------
    >>> from skneuro import BrainSummaries
    >>> from skneuro.datasets import make_cohort
    >>> X, y = make_cohort(2, images="bold", voxel_size=12, random_state=0)
    >>> maps = BrainSummaries(["alff", "vmhc"]).fit_transform(X[["bold", "t_r"]])
    >>> maps.loc["sub-0001", "alff"].shape
    (16, 19, 16)
    """

    _parameter_constraints: dict[str, Any] = {
        **BoldExtractor._parameter_constraints,
        "summaries": [None, str, "array-like"],
        "network_maps": IMAGE_CONSTRAINT,
        "smoothing_fwhm": [None, Interval(Real, 0, 100, closed="both")],
        "r_threshold": [None, Interval(Real, 0, 1, closed="left")],
        "lfcd_threshold": [Interval(Real, 0, 1, closed="left")],
        "reho_neighbors": [Options(Integral, {7, 19, 27})],
        "alff_method": [StrOptions(set(ALFF_BANDS))],
        "alff_band": [None, tuple, list],
        "graph_memory": [Interval(Real, 0, None, closed="left")],
    }

    def __init__(
        self,
        summaries: Any = None,
        t_r: float | None = None,
        mask_img: Any = None,
        network_maps: Any = None,
        smoothing_fwhm: float | None = 6.0,
        r_threshold: float | None = None,
        *,
        lfcd_threshold: float = 0.6,
        reho_neighbors: int = 27,
        alff_method: str = "sd",
        alff_band: tuple[float, float] | None = None,
        denoise_strategy: Any = "auto",
        detrend: bool = False,
        high_pass: float | None = None,
        low_pass: float | None = None,
        graph_memory: float = 2.0,
        on_missing: str = "raise",
        memory: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.summaries = summaries
        self.t_r = t_r
        self.mask_img = mask_img
        self.network_maps = network_maps
        self.smoothing_fwhm = smoothing_fwhm
        self.r_threshold = r_threshold
        self.lfcd_threshold = lfcd_threshold
        self.reho_neighbors = reho_neighbors
        self.alff_method = alff_method
        self.alff_band = alff_band
        self.denoise_strategy = denoise_strategy
        self.detrend = detrend
        self.high_pass = high_pass
        self.low_pass = low_pass
        self.graph_memory = graph_memory
        self.on_missing = on_missing
        self.memory = memory
        self.n_jobs = n_jobs
        self.verbose = verbose

    @fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: Any, y: Any = None) -> Self:
        """Copy the mask and the networks, and note what each column holds. No run is read.

        Parameters
        ----------
        X : DataFrame, Series or list
            Runs, and optionally their TRs, masks and confounds.
        y : None
            Ignored.

        Returns
        -------
        self
        """
        chosen = list(map(str, SUMMARIES if self.summaries is None else as_list(self.summaries)))
        if not chosen or set(chosen) - set(SUMMARIES):
            raise ValueError(
                f"summaries must be among {shortlist(map(quote, SUMMARIES))}, got {chosen}."
            )
        band = self.alff_band
        if band is not None and not (len(band) == 2 and 0 <= band[0] < band[1]):
            raise ValueError(f"alff_band must be a lower and a higher frequency, got {band}.")
        self._fit_columns(X)
        self.network_maps_ = None
        if "dual_regression" in chosen:
            networks = _smith_networks() if self.network_maps is None else self.network_maps
            with about("network_maps"):
                self.network_maps_ = read_maps(networks)
        self.summaries_ = list(dict.fromkeys(chosen))
        return self

    def transform(self, X: Any) -> pd.DataFrame:
        """Compute each subject's maps, reading its run once.

        Parameters
        ----------
        X : DataFrame, Series or list
            The same columns as in ``fit``.

        Returns
        -------
        DataFrame
            A column of float32 images for each summary, on the grids of their runs.
        """
        check_is_fitted(self, "summaries_")
        needs_t_r = self.high_pass or self.low_pass or set(self.summaries_) & set(AMPLITUDES)
        table = self._inputs(X, needs_t_r=bool(needs_t_r))
        params = self._denoising() | {
            "summaries": self.summaries_,
            "networks": self.network_maps_,
            "smoothing_fwhm": self.smoothing_fwhm,
            "r_threshold": self.r_threshold,
            "lfcd_threshold": self.lfcd_threshold,
            "reho_neighbors": self.reho_neighbors,
            "alff_method": self.alff_method,
            "alff_band": self.alff_band or ALFF_BANDS[self.alff_method],
        }
        # This changes no map, so it stays out of the cache's key.
        function = functools.partial(brain_summaries, graph_memory=self.graph_memory)
        functools.update_wrapper(function, brain_summaries)
        results = self._map(function, table, params, n_required=1, share_jobs=True)
        maps = np.full((len(table), len(self.summaries_)), np.nan, dtype=object)
        for row, images in zip(maps, results, strict=True):
            row[:] = np.nan if images is None else object_column(images)
        return pd.DataFrame(maps, index=table.index, columns=self.summaries_)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the columns, as ABIDE names its derivatives."""
        check_is_fitted(self, "summaries_")
        check_feature_names_in(self, input_features, generate_names=False)
        return np.array(self.summaries_, dtype=object)


def _smith_networks() -> str:
    try:
        return fetch_atlas_smith_2009(dimension=10, resting=True, verbose=0).maps
    except OSError as error:
        raise OSError(
            f"The Smith 2009 networks could not be downloaded ({error}). Pass a 4-D image as "
            "network_maps, or leave 'dual_regression' out of summaries."
        ) from error
