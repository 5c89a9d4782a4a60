"""The estimator that turns a column of images into radiomic features."""

import os
import warnings
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
import pywt
from nibabel.spatialimages import SpatialImage
from sklearn.utils.validation import check_is_fitted

from skneuro._base.extractor import Extractor, validate_table
from skneuro._base.images import load_image
from skneuro._base.labels import check_region_count, chosen_regions, open_atlas
from skneuro._base.limits import MAX_OUTPUT_VALUES, check_limit
from skneuro._base.messages import quote, shortlist
from skneuro._base.sklearn_private import Interval, StrOptions, check_feature_names_in, fit_context
from skneuro._base.subject_map import blame, find_present

from ._bins import MAX_LEVELS
from ._features import choose_bands, choose_features, region_columns
from ._labels import patch_names
from ._subject import NO_REGIONS, radiomic_features, subject_labels
from ._volume import count_axes

_DEFAULT_BIN_COUNT = 32
_POSITIVE = Interval(Real, 0, None, closed="neither")


class RadiomicsExtractor(Extractor):
    """Radiomic features of every region of an image, as pyradiomics defines them.

    ``X`` holds a column of volumes or 2-D slices: paths, nibabel images or arrays.
    The regions come from a second column, of each subject's own label image, or
    else from ``labels_img`` or ``grid``. Labels are aligned with the image in
    world coordinates, by nearest neighbour.

    Columns are named ``{region}_{band}_{class}_{Feature}``, and are fixed in
    ``fit``. What a subject's regions leave undefined is NaN, with one warning.

    Parameters
    ----------
    labels_img : path, image, array or "destrieux", default=None
        An atlas in the space of the images. ``"destrieux"`` downloads nilearn's,
        and declares the images to be in MNI space.
    labels : list of int, dict or "destrieux", default=None
        The labels to describe, or a dict that also names them. ``"destrieux"``
        is the 148 cortical parcels of FreeSurfer's ``aparc.a2009s+aseg.mgz``.
        By default, all labels of the atlas, or of the training subjects.
    bin_width : float, default=None
        The width of a grey level, in place of ``bin_count``. pyradiomics uses 25.
    bin_count : int, default=32
        The number of grey levels in each region and band, 1,024 at most.
    grid : int, default=None
        Without labels, divide each axis into this many equal patches.
    bands : str or list of str, default="wavelet"
        ``"original"``, ``"wavelet"``, or single bands such as ``"wavelet-LLH"``.
    features : str or list of str, default=("firstorder", "glcm")
        Classes, or single features such as ``"glcm_Imc1"``. The classes
        ``"shape"``, ``"glrlm"``, ``"glszm"``, ``"gldm"`` and ``"ngtdm"`` need pyradiomics.
    wavelet : str, default="coif1"
        A discrete wavelet of PyWavelets.
    normalize : {"nonzero", "image"}, default=None
        Z-score each image first, by its non-zero voxels or, as pyradiomics does, by all.
    normalize_scale : float, default=1.0
        The standard deviation of a normalised image.
    voxel_size : float or list of float, default=None
        Resample the image to this size in millimetres, by cubic splines.
    reorient : bool, default=True
        Turn the axes to RAS first, so that the order in which they were stored
        does not matter. ``False`` takes the array as stored, as pyradiomics does.
    on_missing : {"raise", "nan"}, default="raise"
        What to do with a subject that lacks a scan.
    memory : str, Path or joblib.Memory, default=None
        Where to cache each subject's features.
    n_jobs : int, default=None
        Threads, shared among the subjects and then among each subject's regions.
    verbose : int, default=0
        Show a progress bar.

    Attributes
    ----------
    regions_ : dict
        The name of each label, in the order of the columns.
    bands_ : list of str
    features_ : dict
        The names of the features of each class.
    ndim_ : int
        2 for slices, 3 for volumes.
    atlas_ : dict or None
        A copy of ``labels_img``.

    Examples
    --------
    >>> import numpy as np
    >>> from skneuro import RadiomicsExtractor
    >>> image = np.random.default_rng(0).uniform(50, 100, (8, 8, 8))
    >>> labels = np.ones((8, 8, 8), int)
    >>> labels[4:] = 2
    >>> extractor = RadiomicsExtractor(labels={1: "left", 2: "right"})
    >>> extractor.fit_transform([(image, labels)]).shape
    (1, 656)
    >>> extractor.get_feature_names_out()[0]
    'left_wavelet-LLL_firstorder_10Percentile'
    """

    _parameter_constraints: dict[str, Any] = Extractor._parameter_constraints | {
        "labels_img": [None, str, os.PathLike, SpatialImage, np.ndarray],
        "labels": [None, StrOptions({"destrieux"}), Mapping, "array-like"],
        "bin_width": [None, _POSITIVE],
        "bin_count": [None, Interval(Integral, 1, MAX_LEVELS, closed="both")],
        "grid": [None, Interval(Integral, 1, None, closed="left")],
        "bands": [str, "array-like"],
        "features": [str, "array-like"],
        "wavelet": [StrOptions(set(pywt.wavelist(kind="discrete")))],
        "normalize": [None, StrOptions({"nonzero", "image"})],
        "normalize_scale": [_POSITIVE],
        "voxel_size": [None, _POSITIVE, "array-like"],
        "reorient": ["boolean"],
    }

    def __init__(
        self,
        labels_img: Any = None,
        labels: Any = None,
        bin_width: float | None = None,
        bin_count: int | None = _DEFAULT_BIN_COUNT,
        *,
        grid: int | None = None,
        bands: Any = "wavelet",
        features: Any = ("firstorder", "glcm"),
        wavelet: str = "coif1",
        normalize: str | None = None,
        normalize_scale: float = 1.0,
        voxel_size: Any = None,
        reorient: bool = True,
        on_missing: str = "raise",
        memory: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.labels_img = labels_img
        self.labels = labels
        self.bin_width = bin_width
        self.bin_count = bin_count
        self.grid = grid
        self.bands = bands
        self.features = features
        self.wavelet = wavelet
        self.normalize = normalize
        self.normalize_scale = normalize_scale
        self.voxel_size = voxel_size
        self.reorient = reorient
        self.on_missing = on_missing
        self.memory = memory
        self.n_jobs = n_jobs
        self.verbose = verbose

    @fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: Any, y: Any = None) -> Self:
        """Fix the columns. No intensity is read, and nothing is learned from one.

        Parameters
        ----------
        X : DataFrame, Series or list
            Images, or pairs of an image and its labels.
        y : None
            Ignored.

        Returns
        -------
        self
        """
        table = validate_table(self, X, reset=True, max_columns=2)
        self._check_settings(table.shape[1])
        table = table.iloc[find_present(table, self.on_missing)]
        if table.empty:
            raise ValueError("No subject has its scans, so there is nothing to fit. Check X.")
        with blame(table.index[0], table.iat[0, 0]):
            self.ndim_ = count_axes(load_image(table.iat[0, 0], ndim=(2, 3)).shape)
        self.bands_ = choose_bands(self.bands, self.ndim_)
        self.features_ = choose_features(self.features, self.ndim_)
        self.atlas_, self.regions_ = self._find_regions(table)
        check_region_count(len(self.regions_))
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Extract each subject's features.

        Parameters
        ----------
        X : DataFrame, Series or list
            The same columns as in ``fit``.

        Returns
        -------
        ndarray of shape (n_subjects, n_features)
        """
        check_is_fitted(self, "regions_")
        table = validate_table(self, X, reset=False)
        # Each fold may find other labels, and must not key the cache on its own.
        takes_all = self.labels is None and table.shape[1] == 2
        params = {
            "atlas": self.atlas_,
            "grid": self.grid,
            "regions": None if takes_all else list(self.regions_),
            "ndim": self.ndim_,
            "bands": self.bands_,
            "features": self.features_,
            "wavelet": self.wavelet,
            "bin_width": self.bin_width,
            "bin_count": self.bin_count or _DEFAULT_BIN_COUNT,
            "normalize": self.normalize,
            "normalize_scale": self.normalize_scale,
            "voxel_size": self.voxel_size,
            "reorient": self.reorient,
        }
        regions = pd.Index(list(self.regions_))
        width = len(region_columns(self.bands_, self.features_))
        remedy = "Choose fewer labels, bands or features, or transform the cohort in parts."
        check_limit(len(table) * len(regions) * width, MAX_OUTPUT_VALUES, "feature values", remedy)
        out = np.full((len(table), len(regions), width), np.nan)
        undefined = np.zeros(out.shape[:2], bool)
        for row, result in enumerate(self._map(radiomic_features, table, params, share_jobs=True)):
            if result is not None:
                found, features = result
                places = regions.get_indexer(found)
                if (places < 0).all():
                    with blame(table.index[row], *table.iloc[row]):
                        raise ValueError(NO_REGIONS)
                out[row, places[places >= 0]] = features[places >= 0]
                undefined[row] = np.isnan(out[row]).any(axis=1)
        _warn_of_undefined(undefined, table.index, list(self.regions_.values()))
        return out.reshape(len(table), -1)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the columns, as in ``11101_wavelet-LLH_glcm_Contrast``."""
        check_is_fitted(self, "regions_")
        check_feature_names_in(self, input_features, generate_names=False)
        columns = region_columns(self.bands_, self.features_)
        names = [f"{region}_{column}" for region in self.regions_.values() for column in columns]
        return np.array(names, dtype=object)

    def _check_settings(self, n_columns: int) -> None:
        n_sources = (n_columns == 2) + (self.labels_img is not None) + (self.grid is not None)
        if n_sources != 1:
            raise ValueError(
                f"RadiomicsExtractor needs one source of regions, and got {n_sources}. Give "
                "either a second column with each subject's own labels, or an atlas as "
                "labels_img (labels_img='destrieux' for images in MNI space), or a grid."
            )
        if self.bin_width is not None and self.bin_count not in (None, _DEFAULT_BIN_COUNT):
            raise ValueError("bin_width and bin_count are both set. Choose one.")
        if self.voxel_size is not None and not np.all(np.greater(self.voxel_size, 0)):
            raise ValueError(f"voxel_size must be positive, not {self.voxel_size}.")

    def _find_regions(self, table: pd.DataFrame) -> tuple[dict[str, Any] | None, dict[int, str]]:
        atlas = None
        if self.grid is not None:
            check_region_count(self.grid**self.ndim_)
            known = patch_names(self.grid, self.ndim_)
        elif self.labels_img is not None:
            atlas, known = open_atlas(self.labels_img)
        elif self.labels is not None:
            return None, chosen_regions(self.labels, {})
        else:
            found = set().union(*self._map(subject_labels, table.iloc[:, [1]], title="Labels"))
            known = {int(label): str(label) for label in sorted(found)}

        is_named_atlas = isinstance(self.labels_img, str) and self.labels_img == "destrieux"
        if self.labels is None or (is_named_atlas and isinstance(self.labels, str)):
            return atlas, known
        regions = chosen_regions(self.labels, known)
        if absent := [label for label in regions if label not in known]:
            raise ValueError(
                f"labels asks for {shortlist(absent)}, but the atlas or grid has only "
                f"{shortlist(known)}. Leave them out of labels."
            )
        return atlas, regions


def _warn_of_undefined(undefined: np.ndarray, subjects: pd.Index, regions: list[str]) -> None:
    """Name the subjects and regions of a (subjects, regions) mask in one warning."""
    if undefined.any():
        rows, columns = map(np.unique, undefined.nonzero())
        warnings.warn(
            f"{len(rows)} of {len(subjects)} subjects "
            f"({shortlist(map(quote, subjects[rows]), 5)}): regions "
            f"{shortlist(np.take(regions, columns), 5)} are absent, or too small "
            "for some features, which are NaN. Impute them, or leave those regions out of labels.",
            stacklevel=4,
        )
