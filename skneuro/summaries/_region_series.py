"""The estimator that turns BOLD runs into the series of an atlas's regions."""

from typing import Any, Self

import numpy as np
import pandas as pd
from nilearn import signal
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from skneuro._base.cells import object_column
from skneuro._base.labels import check_region_count, chosen_regions, open_atlas
from skneuro._base.messages import about, shortlist
from skneuro._base.sklearn_private import check_feature_names_in, fit_context
from skneuro._base.subject_map import warn_subject
from skneuro._base.volumes import Volume

from ._bold_extractor import IMAGE_CONSTRAINT, BoldExtractor
from ._confounds import read_confounds
from ._run import Run, gather_masks, read_maps, varies


class RegionSeries(BoldExtractor):
    """Turn BOLD runs into a column of (time, regions) series, for :class:`Connectome`.

    The first column of ``X`` holds 4-D images. Up to three more, in any order, hold
    each run's TR in seconds, its mask, and its confounds as a file, a DataFrame or an
    array. The series are those of nilearn's ``NiftiLabelsMasker`` or ``NiftiMapsMasker``,
    and nilearn cleans them, but no column or row is ever dropped: a region that a run lacks
    is a column of NaN, and a censored volume is a row of NaN.

    A run may have up to 20,000 volumes, and an atlas 10,000 labels or 2,048 maps.

    Parameters
    ----------
    labels_img : path or image, default=None
        An atlas of labels in the runs' space, on any grid. Each region's series is its mean.
    labels : list or dict, default=None
        The labels to use, in order, or a dict that also names them. By default, all in
        rising order.
    maps_img : path or image, default=None
        In place of ``labels_img``, a 4-D atlas of maps, which are fitted by least squares.
    t_r : float, default=None
        The TR in seconds of the runs that have none in ``X``. Without it the TR comes from
        the BIDS sidecar, or else from the header. Only filters need it.
    mask_img : path or image, default=None
        A mask for every run, on any grid, which is intersected with any mask in ``X``.
        With neither, fMRIPrep's mask beside the run is used if it is there. Voxels that
        hold a NaN are always left out.
    denoise_strategy : str, list or dict, default="auto"
        Which confounds to use: nilearn's ``"simple"``, ``"scrubbing"`` or ``"compcor"``, a dict
        of arguments to its ``load_confounds_strategy``, or a list of columns. ``"auto"`` is
        ``"simple"`` for fMRIPrep's table, and every column of any other.
    detrend : bool, default=False
        Whether to remove a linear trend.
    high_pass, low_pass : float, default=None
        The cut-offs of a Butterworth filter, in hertz.
    on_missing : {"raise", "nan"}, default="raise"
        Whether a subject without its run, mask or confounds is an error or a NaN cell.
    memory : path or joblib.Memory, default=None
        Where to cache each subject's series.
    n_jobs : int, default=None
        The number of threads.
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    regions_ : dict
        The name of each label, or of each map from 1, in the order of the series' columns.
    column_roles_ : list of str
        What each column of ``X`` holds: ``"bold"``, ``"t_r"``, ``"mask"`` or ``"confounds"``.
    atlas_, mask_ : dict or None
        Copies of the images, as ``voxels`` and ``affine``.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from skneuro import Connectome, RegionSeries
    >>> from skneuro.datasets import make_cohort
    >>> X, y, truth = make_cohort(3, images="bold", voxel_size=12, return_truth=True)
    >>> edges = make_pipeline(RegionSeries(truth.labels_img), Connectome())
    >>> edges.fit_transform(X["bold"]).shape
    (3, 190)
    """

    _parameter_constraints: dict[str, Any] = {
        **BoldExtractor._parameter_constraints,
        "labels_img": IMAGE_CONSTRAINT,
        "labels": [None, dict, "array-like"],
        "maps_img": IMAGE_CONSTRAINT,
    }

    def __init__(
        self,
        labels_img: Any = None,
        labels: Any = None,
        *,
        maps_img: Any = None,
        t_r: float | None = None,
        mask_img: Any = None,
        denoise_strategy: Any = "auto",
        detrend: bool = False,
        high_pass: float | None = None,
        low_pass: float | None = None,
        on_missing: str = "raise",
        memory: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.labels_img = labels_img
        self.labels = labels
        self.maps_img = maps_img
        self.t_r = t_r
        self.mask_img = mask_img
        self.denoise_strategy = denoise_strategy
        self.detrend = detrend
        self.high_pass = high_pass
        self.low_pass = low_pass
        self.on_missing = on_missing
        self.memory = memory
        self.n_jobs = n_jobs
        self.verbose = verbose

    @fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: Any, y: Any = None) -> Self:
        """Copy the atlas and the mask, and note what each column holds. No run is read.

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
        if (self.labels_img is None) == (self.maps_img is None):
            raise ValueError("RegionSeries needs one atlas. Pass either labels_img or maps_img.")
        self._fit_columns(X)
        if self.maps_img is None:
            atlas, known = open_atlas(self.labels_img)
            voxels, affine = atlas["voxels"], atlas["affine"] @ atlas["to_whole"]
        else:
            with about("maps_img"):
                voxels, affine = read_maps(self.maps_img).values()
            known = {number: str(number) for number in range(1, voxels.shape[3] + 1)}
        regions = known if self.labels is None else chosen_regions(self.labels, known)
        if absent := [label for label in regions if label not in known]:
            raise ValueError(f"The atlas has no region {shortlist(absent)}. Correct labels.")
        check_region_count(len(regions))
        self.atlas_, self.regions_ = {"voxels": voxels, "affine": affine}, regions
        return self

    def transform(self, X: Any) -> pd.DataFrame:
        """Extract and clean each subject's series.

        Parameters
        ----------
        X : DataFrame, Series or list
            The same columns as in ``fit``.

        Returns
        -------
        DataFrame
            One column, ``series``, of (time, regions) arrays.
        """
        check_is_fitted(self, "regions_")
        table = self._inputs(X, needs_t_r=bool(self.high_pass or self.low_pass))
        labels = np.array(list(self.regions_))
        voxels, affine = self.atlas_["voxels"], self.atlas_["affine"]
        covered = np.isin(voxels, labels) if voxels.ndim == 3 else voxels.any(axis=3)
        params = self._denoising() | {
            "atlas": Volume(voxels, affine),
            "covered": Volume(covered.view(np.uint8), affine),
            "labels": labels,
        }
        results = self._map(region_series, table, params, n_required=1, share_jobs=True)
        cells = object_column(np.nan if series is None else series for series in results)
        return pd.DataFrame({"series": cells}, index=table.index)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the one column."""
        check_is_fitted(self, "regions_")
        check_feature_names_in(self, input_features, generate_names=False)
        return np.array(["series"], dtype=object)


def region_series(
    bold: Any,
    t_r: float | None,
    own_mask: Any,
    confounds_table: Any,
    *,
    atlas: Volume,
    covered: Volume,
    labels: np.ndarray,
    mask: dict[str, np.ndarray] | None,
    denoise_strategy: Any,
    detrend: bool,
    high_pass: float | None,
    low_pass: float | None,
    n_jobs: int,
) -> np.ndarray:
    """Return one run's cleaned (time, regions) series."""
    run = Run(bold)
    voxels, series = run.within([covered, *gather_masks(mask, own_mask)], "atlas", n_jobs)
    if not (finite := np.isfinite(series).all(axis=1)).all():
        voxels, series = voxels.select(finite), series[finite]
    if atlas.voxels.ndim == 3:
        signals = _region_means(series, run.on_grid(atlas)[voxels.where], labels)
    else:
        signals = _fit_maps(series, voxels.sample(*atlas)[:, labels - 1])
    if np.isnan(signals).any():
        warn_subject("some regions have no voxel in the run, and their series are NaN.")

    confounds = read_confounds(confounds_table, denoise_strategy, len(signals))
    if t_r is not None and (high_pass or 0) >= 0.5 / t_r:
        raise ValueError(f"a TR of {t_r:g} s holds no frequency above high_pass. Check both.")
    result = np.full(signals.shape, np.nan)
    rows = confounds.span.start + np.flatnonzero(confounds.kept)
    # Cleaning a constant series would leave rounding error, which correlates like any noise.
    moving = varies(signals[rows].T)
    result[rows] = signals[rows]
    if moving.any():
        result[np.ix_(rows, moving)] = signal.clean(
            signals[confounds.span, moving],
            confounds=confounds.regressors if confounds.regressors.size else None,
            sample_mask=None if confounds.kept.all() else np.flatnonzero(confounds.kept),
            detrend=detrend,
            standardize=None,
            t_r=t_r,
            high_pass=high_pass,
            low_pass=low_pass,
        )
    return result


def _region_means(series: np.ndarray, voxel_labels: np.ndarray, labels: np.ndarray) -> np.ndarray:
    regions = pd.Index(labels).get_indexer(voxel_labels)
    members = sparse.csc_array(
        (np.ones(len(regions)), regions, np.arange(len(regions) + 1)), (len(labels), len(regions))
    )
    sizes = members.sum(axis=1)
    return (members @ series).T / np.where(sizes > 0, sizes, np.nan)


def _fit_maps(series: np.ndarray, maps: np.ndarray) -> np.ndarray:
    signals = np.linalg.pinv(maps.T @ maps, hermitian=True) @ (maps.T @ series)
    return np.where(maps.any(axis=0), signals.T, np.nan)
