"""Read a FreeSurfer subjects directory."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from skneuro._base.cells import as_list
from skneuro._base.messages import quote, shortlist
from skneuro._base.sklearn_private import StrOptions, validate_params
from skneuro._base.subject_map import blame

from ._ids import match_ids
from ._roster import ON_MISSING, Roster
from ._tables import FilePath

# aparcstats2table's names for the columns of a cortical .stats file
MEASURES = {
    "thickness": "ThickAvg",
    "area": "SurfArea",
    "volume": "GrayVol",
    "thicknessstd": "ThickStd",
    "meancurv": "MeanCurv",
    "gauscurv": "GausCurv",
    "foldind": "FoldInd",
    "curvind": "CurvInd",
}
_SIZES = {"thickness", "area", "volume"}  # FreeSurfer writes 0 for a parcel that it did not find
# Names that changed between releases, so that a cohort of mixed releases has one column for each.
_SAME_STRUCTURE = {
    "Left-Thalamus-Proper": "Left-Thalamus",
    "Right-Thalamus-Proper": "Right-Thalamus",
    "lhCorticalWhiteMatterVol": "lhCerebralWhiteMatterVol",
    "rhCorticalWhiteMatterVol": "rhCerebralWhiteMatterVol",
    "CorticalWhiteMatterVol": "CerebralWhiteMatterVol",
    "ICV": "eTIV",
}


@validate_params(
    {
        "subjects_dir": [str, os.PathLike],
        "subjects": ["array-like", None],
        "atlases": [str, list, tuple, None],
        "measures": [str, list, tuple],
        "t1": [str, None],
        "labels": [str, None],
        "on_missing": [StrOptions(ON_MISSING)],
    },
    prefer_skip_nested_validation=True,
)
def read_freesurfer(
    subjects_dir: FilePath,
    subjects: Iterable[Any] | None = None,
    *,
    atlases: str | Sequence[str] | None = None,
    measures: str | Sequence[str] = ("thickness", "area", "volume"),
    t1: str | None = "brain.mgz",
    labels: str | None = "aparc.a2009s+aseg.mgz",
    on_missing: str = "drop",
) -> pd.DataFrame:
    """Read the morphometry in each subject's ``stats`` folder, and find its T1 and labels.

    Pass the result to ``read_cohort`` in ``tables`` to join it with the diagnoses.

    Parameters
    ----------
    subjects_dir : path
        FreeSurfer's ``SUBJECTS_DIR``.
    subjects : list, default=None
        The IDs to read, in any spelling. By default, every folder but the templates.
    atlases : str or list of str, default=None
        The ``.stats`` files to read: cortical ones such as ``"aparc"`` (Desikan-Killiany) or
        ``"aparc.a2009s"`` (Destrieux), and volumetric ones such as ``"aseg"``. By default, those
        of these three that any subject has.
    measures : str or list of str, default=("thickness", "area", "volume")
        The cortical measures, as ``aparcstats2table`` names them.
    t1, labels : str or None, default="brain.mgz" and "aparc.a2009s+aseg.mgz"
        The files in ``mri`` for the columns ``t1`` and ``labels``, which ``RadiomicsExtractor``
        reads. A column is left off if no subject has its file.
    on_missing : {"drop", "nan", "raise"}, default="drop"
        What becomes of a subject that lacks one of the files. One warning names them all.

    Returns
    -------
    DataFrame
        One row per subject, with columns such as ``lh_bankssts_thickness``,
        ``Left-Hippocampus`` and ``eTIV``. A parcel that FreeSurfer did not find is NaN.

    Examples
    --------
    >>> from skneuro.datasets import read_freesurfer
    >>> morphometry = read_freesurfer("derivatives/freesurfer")  # doctest: +SKIP
    """
    measures = as_list(measures)
    if not set(measures) <= set(MEASURES):
        raise ValueError(f"measures may hold {shortlist(map(quote, MEASURES))}, got {measures}.")
    roster = Roster(on_missing)
    folders = _find_subjects(Path(subjects_dir).expanduser().absolute(), subjects)
    found = {subject: folder for subject, folder in folders.items() if folder}
    roster.lack([subject for subject in folders if subject not in found], "no FreeSurfer folder")

    def anyone_has(file: str) -> bool:
        return any((folder / file).is_file() for folder in found.values())

    def stats_files(atlas: str) -> list[str]:
        sides = [f"stats/{side}.{atlas}.stats" for side in ("lh", "rh")]
        return sides if any(map(anyone_has, sides)) else [f"stats/{atlas}.stats"]

    if atlases is None:
        atlases = [a for a in ("aparc", "aparc.a2009s", "aseg") if anyone_has(stats_files(a)[0])]
    images = {"t1": f"mri/{t1}", "labels": f"mri/{labels}"}
    images = {column: file for column, file in images.items() if anyone_has(file)}

    rows: dict[Any, dict[str, Any]] = {subject: {} for subject in folders}
    for subject, folder in found.items():
        for column, file in images.items():
            if (folder / file).is_file():
                rows[subject][column] = str(folder / file)
            else:
                roster.lack([subject], f"no {file}")
    blocks = [pd.DataFrame(list(rows.values()))]
    for atlas in as_list(atlases):
        rows = {subject: {} for subject in folders}
        for file in stats_files(atlas):
            for subject, folder in found.items():
                if (folder / file).is_file():
                    with blame(subject, folder / file):
                        rows[subject] |= _read_stats(folder / file, measures)
                else:
                    roster.lack([subject], f"no {file}")
        block = pd.DataFrame(list(rows.values()))
        # Desikan-Killiany and its successor DKT share most names.
        taken = {column for earlier in blocks for column in earlier}
        blocks.append(block if taken.isdisjoint(block) else block.add_prefix(f"{atlas}_"))
    index = pd.Index(list(folders), name="subject")
    return roster.settle(pd.concat(blocks, axis=1).set_axis(index))


def _find_subjects(root: Path, subjects: Iterable[Any] | None) -> dict[Any, Path | None]:
    folders = [
        folder
        for folder in sorted(root.iterdir())
        if not folder.name.startswith(("fsaverage", "cvs_avg35", "lh.EC_", "rh.EC_"))
        and any((folder / part).is_dir() for part in ("mri", "stats"))
    ]
    if not folders:
        raise ValueError(
            f"{root} holds no FreeSurfer subject. Give the folder above the subjects' own, "
            "each of which has a stats or an mri folder."
        )
    if subjects is None:
        return {folder.name: folder for folder in folders}
    subjects = list(subjects)
    positions = match_ids(subjects, [folder.name for folder in folders], str(root))
    return {s: folders[i] if i >= 0 else None for s, i in zip(subjects, positions, strict=True)}


def _read_stats(path: Path, measures: list[str]) -> dict[str, float]:
    text = path.read_text("latin-1")  # only the paths in its comments can be other than ASCII
    lines = text.splitlines()
    notes = [line[1:].split() for line in lines if line.startswith("#")]
    rows = [line.split() for line in lines if line.strip() and not line.startswith("#")]
    settings = {words[0]: words[1:] for words in notes if words}
    header = settings.get("ColHeaders", [])
    n_rows = int(settings.get("NRows", [len(rows)])[0])
    whole = text.endswith("\n") and 0 < len(rows) == n_rows
    if not whole or "StructName" not in header or any(len(row) != len(header) for row in rows):
        raise ValueError("the file is cut short or is no .stats file. Run recon-all again.")
    table = dict(zip(header, zip(*rows, strict=True), strict=True))
    names = table["StructName"]
    if "Volume_mm3" in table:
        volumes = dict(zip(names, map(float, table["Volume_mm3"]), strict=True))
        totals = [line.split(", ") for line in lines if line.startswith("# Measure")]
        # The other totals are ratios and counts of surface defects, which rate the scan.
        volumes |= {total[1]: float(total[-2]) for total in totals if total[-1].strip() == "mm^3"}
        return {_SAME_STRUCTURE.get(name, name): volume for name, volume in volumes.items()}
    side = path.name.partition(".")[0]
    return {
        f"{side}_{name.replace('&', '_and_')}_{measure}": (
            np.nan if measure in _SIZES and not float(value) else float(value)
        )
        for measure in measures
        for name, value in zip(names, table[MEASURES[measure]], strict=True)
    }
