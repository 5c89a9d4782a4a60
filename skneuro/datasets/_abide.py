"""ABIDE I, as the Preprocessed Connectomes Project publishes it."""

import os
from collections.abc import Sequence
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from skneuro._base.cells import as_list
from skneuro._base.messages import shortlist
from skneuro._base.sklearn_private import Interval, StrOptions, validate_params

from ._download import dataset_folder, download_missing

URL = "https://s3.amazonaws.com/fcp-indi/data/Projects/ABIDE_Initiative"
PHENOTYPES = "Phenotypic_V1_0b_preprocessed1.csv"

ATLASES = ["aal", "cc200", "cc400", "dosenbach160", "ez", "ho", "tt"]
IMAGES = [
    *("alff", "falff", "reho", "lfcd", "vmhc", "dual_regression"),
    *("degree_binarize", "degree_weighted", "eigenvector_binarize", "eigenvector_weighted"),
    *("func_mask", "func_mean", "func_preproc"),
]
SUFFIXES = {f"rois_{atlas}": ".1D" for atlas in ATLASES} | dict.fromkeys(IMAGES, ".nii.gz")
FREESURFER = {"t1": "brainmask.mgz", "destrieux": "aparc.a2009s+aseg.mgz"}

PASSES_QUALITY_CHECK = {
    "qc_rater_1": ["OK"],
    "qc_anat_rater_2": ["OK", "maybe"],
    "qc_func_rater_2": ["OK", "maybe"],
    "qc_anat_rater_3": ["OK"],
    "qc_func_rater_3": ["OK"],
}
# Clinical scores are left out on purpose: they give the diagnosis away.
COLUMNS = {"SITE_ID": "site", "AGE_AT_SCAN": "age", "SEX": "sex", "FIQ": "fiq"} | {
    name: name for name in ["func_mean_fd", "func_num_fd", "func_perc_fd", *PASSES_QUALITY_CHECK]
}


@validate_params(
    {
        "derivatives": [str, "array-like"],
        "pipeline": [StrOptions({"cpac", "ccs", "dparsf", "niak"})],
        "band_pass_filtering": ["boolean"],
        "global_signal_regression": ["boolean"],
        "quality_checked": ["boolean"],
        "n_subjects": [None, Interval(Integral, 1, None, closed="left")],
        "data_dir": [None, str, os.PathLike],
        "url": [None, str],
        "verbose": ["verbose"],
    },
    prefer_skip_nested_validation=True,
)
def fetch_abide(
    derivatives: str | Sequence[str] = ("rois_cc200",),
    *,
    pipeline: str = "cpac",
    band_pass_filtering: bool = True,
    global_signal_regression: bool = False,
    quality_checked: bool = True,
    n_subjects: int | None = None,
    data_dir: str | os.PathLike[str] | None = None,
    url: str | None = None,
    verbose: int = 1,
    **filters: Any,
) -> tuple[pd.DataFrame, pd.Series]:
    """Return the ABIDE I cohort, downloading only the files that are missing.

    Files are kept where nilearn's ``fetch_abide_pcp`` keeps them, so the two share
    downloads. The data are for non-commercial use (CC BY-NC-SA 3.0): credit ABIDE
    (Di Martino et al. 2014) and the Preprocessed Connectomes Project (Craddock et al. 2013).

    Parameters
    ----------
    derivatives : str or sequence of str, default=("rois_cc200",)
        Series such as ``"rois_aal"``, maps such as ``"reho"``, or FreeSurfer's
        skull-stripped ``"t1"`` and its ``"destrieux"`` labels. Each becomes a column of paths.
    pipeline : {"cpac", "ccs", "dparsf", "niak"}, default="cpac"
        The preprocessing pipeline.
    band_pass_filtering : bool, default=True
        Whether to take the data that were band-passed.
    global_signal_regression : bool, default=False
        Whether to take the data from which the global signal was removed.
    quality_checked : bool, default=True
        Whether to keep only the 871 subjects that pass every rater.
    n_subjects : int, default=None
        Keep only the first subjects.
    data_dir : path, default=None
        The download folder. By default ``NILEARN_DATA``, or ``~/nilearn_data``.
    url : str, default=None
        A mirror of the data.
    verbose : int, default=1
        Whether to show the progress of downloads.
    **filters
        By column of the publisher's table: a value, a list of values, or for numbers a tuple
        ``(least, most)``. For example ``SITE_ID=["NYU", "USM"], AGE_AT_SCAN=(6, 18)``.

    Returns
    -------
    X : DataFrame
        Indexed by subject ID, with ``site``, ``age``, ``sex`` (1 male, 2 female), ``fiq``,
        the motion and quality ratings, and the derivatives.
    y : Series
        1 for autism and 0 for control.

    Examples
    --------
    >>> from skneuro.datasets import fetch_abide
    >>> X, y = fetch_abide(["rois_cc200"])  # doctest: +SKIP
    """
    derivatives = as_list(derivatives)
    known = [*SUFFIXES, *FREESURFER]
    if unknown := [name for name in derivatives if name not in known]:
        raise ValueError(f"ABIDE has no {shortlist(unknown)}. Choose from {', '.join(known)}.")
    folder, url = dataset_folder("ABIDE_pcp", data_dir), (url or URL).rstrip("/")
    download_missing({folder / PHENOTYPES: f"{url}/{PHENOTYPES}"}, verbose)

    table = pd.read_csv(folder / PHENOTYPES, na_values=["-9999"], dtype={"SUB_ID": str})
    table = table[table["FILE_ID"] != "no_filename"].set_index("SUB_ID", drop=False)
    table = _filtered(table, (PASSES_QUALITY_CHECK if quality_checked else {}) | filters)
    table = table.iloc[:n_subjects].rename_axis("subject")

    strategy = "filt" if band_pass_filtering else "nofilt"
    strategy += "_global" if global_signal_regression else "_noglobal"
    X = table[list(COLUMNS)].rename(columns=COLUMNS)
    sources: dict[Path, str] = {}
    for name in derivatives:
        places = [_places(name, file_id, f"{pipeline}/{strategy}") for file_id in table["FILE_ID"]]
        X[name] = [str(folder / local) for local, _ in places]
        sources |= {folder / local: f"{url}/Outputs/{remote}" for local, remote in places}
    download_missing(sources, verbose)
    return X, (table["DX_GROUP"] == 1).astype(int).rename("autism")


def _places(derivative: str, file_id: str, variant: str) -> tuple[str, str]:
    """Return a file's place in the download folder, and on the server."""
    if derivative in FREESURFER:
        place = f"freesurfer/5.1/{file_id}/mri/{FREESURFER[derivative]}"
        return place, place.replace("+", "%2B")  # S3 reads a plus as a space
    name = f"{file_id}_{derivative}{SUFFIXES[derivative]}"
    return f"{variant}/{name}", f"{variant}/{derivative}/{name}"


def _filtered(table: pd.DataFrame, filters: dict[str, Any]) -> pd.DataFrame:
    for column, wanted in filters.items():
        if column not in table:
            raise ValueError(
                f"'{column}' is neither a parameter nor a column of {PHENOTYPES}. "
                "Filter on columns such as SITE_ID, SEX or AGE_AT_SCAN."
            )
        values = table[column].astype(int) if column == "SUB_ID" else table[column]
        if isinstance(wanted, tuple) and pd.api.types.is_numeric_dtype(values):
            if len(wanted) != 2:
                raise ValueError(f"{column}={wanted} is no (least, most). Give values as a list.")
            least, most = wanted
            outside = values.isna() | (values < (-np.inf if least is None else least))
            table = table[~(outside | (values > (np.inf if most is None else most)))]
        elif column == "SUB_ID":
            table = table[values.isin(np.atleast_1d(wanted).astype(int))]
        else:
            table = table[values.isin(np.atleast_1d(wanted))]
    if table.empty:
        raise ValueError(f"No subject of ABIDE passes {filters}. Check the values' spelling.")
    return table
