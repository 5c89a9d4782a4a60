"""Read a BIDS dataset's participants and its fMRIPrep and XCP-D derivatives."""

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from skneuro._base.cells import as_list
from skneuro._base.messages import quote, shortlist
from skneuro._base.sklearn_private import StrOptions, validate_params

from ._bids_files import BidsFile, Run, index_derivatives
from ._bids_selection import SCANS, assign_files, choose_columns, list_runs
from ._cohort import add_columns, check_has_ids
from ._ids import id_key, match_ids
from ._roster import ON_MISSING, Roster, split_target
from ._sidecars import Sidecars
from ._tables import FilePath, find_column, read_table

PERSON = "participant_id"


@validate_params(
    {
        "root": [str, os.PathLike],
        "target": [str, None],
        "derivatives": [str, os.PathLike, list, tuple, None],
        "scans": [str, list, tuple, None],
        "space": [str],
        "task": [str, None],
        "atlas": [str, None],
        "filters": [Mapping, None],
        "participants": [str, os.PathLike, pd.DataFrame],
        "on_missing": [StrOptions(ON_MISSING)],
    },
    prefer_skip_nested_validation=True,
)
def read_bids(
    root: FilePath,
    target: str | None,
    *,
    derivatives: FilePath | Sequence[FilePath] | None = None,
    scans: str | Sequence[str] | None = None,
    space: str = "MNI152NLin2009cAsym",
    task: str | None = None,
    atlas: str | None = None,
    filters: Mapping[str, Any] | None = None,
    participants: FilePath | pd.DataFrame = "participants.tsv",
    on_missing: str = "drop",
) -> tuple[pd.DataFrame, pd.Series | None]:
    """Join a BIDS dataset's participants with their preprocessed scans, one row for each run.

    Whoever is left out is named in one warning, with the reason. Where a person has several
    sessions or runs, pass ``groups=X["participant_id"]`` to whatever splits the cohort.

    Parameters
    ----------
    root : path
        The dataset's folder, which holds ``participants.tsv``.
    target : str or None
        The column of labels, in ``participants.tsv`` or in the ``*_sessions.tsv`` files.
    derivatives : path or list of paths, default=None
        The output folders of fMRIPrep and XCP-D, relative to ``root``. By default they are
        looked for in ``root`` and ``root/derivatives``.
    scans : {"bold", "series", "t1"} or list of them, default=None
        What to read; by default, all that is there. ``"bold"`` gives the columns ``bold``,
        ``t_r``, ``confounds`` and ``mask``. ``"t1"`` gives ``t1`` and, if FreeSurfer ran,
        ``labels``. ``"series"`` gives XCP-D's ``series``, or several ``series_<atlas>``.
    space : str, default="MNI152NLin2009cAsym"
        The space of the images. ``"T1w"`` is each subject's own.
    task : str, default=None
        The task, if there are several.
    atlas : str, default=None
        The atlas of the series, such as ``"Gordon"``. By default, all.
    filters : dict, default=None
        Further entities that a run's name must have, such as ``{"ses": "01", "res": 2}``.
        ``None`` asks that it lacks one.
    participants : path or DataFrame, default="participants.tsv"
        The table of subjects, relative to ``root``. A DataFrame holds its IDs in its index.
    on_missing : {"drop", "nan", "raise"}, default="drop"
        What becomes of a row that lacks a file. One that lacks its label is never kept.

    Returns
    -------
    X : DataFrame
        ``participant_id``, any ``session`` and ``run``, the table's columns and the paths. It is
        indexed by participant, or by names such as ``sub-01_ses-2_run-1`` if anyone has several
        rows. ``X.attrs["left_out"]`` maps what was left out to the reason.
    y : Series or None
        The labels as written.

    Examples
    --------
    >>> from skneuro.datasets import read_bids
    >>> X, y = read_bids("ds000030", "diagnosis", task="rest")  # doctest: +SKIP
    """
    root = Path(root).expanduser().absolute()
    filters = dict(filters or {}) | ({"task": task} if task else {})
    scans = None if scans is None else as_list(scans)
    if scans is not None and not (scans and set(scans) <= set(SCANS)):
        raise ValueError(f"scans may hold {shortlist(map(quote, SCANS))}, got {scans}.")
    if isinstance(participants, pd.DataFrame):
        check_has_ids(participants, "participants")
    else:
        participants = read_table(root / Path(participants).expanduser())

    columns = choose_columns(index_derivatives(root, derivatives), scans, space, atlas, filters)
    roster = Roster(on_missing)
    runs, X = _join_participants(list_runs(columns), participants, roster)
    X = _add_sessions(X, runs, root)
    for name, candidates in columns.items():
        files = assign_files(runs, candidates, filters)
        cells: dict[str, Any] = {name: [str(file.path) if file else np.nan for file in files]}
        if name == "bold":
            cells["t_r"] = _repetition_times(files, root)
        X = add_columns(X, pd.DataFrame(cells, index=X.index), "the derivatives folder")
        roster.lack(X.index[X[name].isna()], f"no {name} file")

    if target is not None:
        target = find_column(X.columns, target, "The table of participants")
        roster.lack(X.index[X[target].isna()], f"no {target}", essential=True)
    X = roster.settle(X)
    if X[PERSON].duplicated().any():
        warnings.warn(
            f"{X[PERSON].nunique():,} people have {len(X):,} rows. Pass groups=X['{PERSON}'] and a "
            "splitter that takes groups, or a person will be tested on their own training scans.",
            stacklevel=3,
        )
    return (X, None) if target is None else split_target(X, target)


def _repetition_times(runs: list[BidsFile | None], root: Path) -> list[Any]:
    """Return each run's TR from the derivatives' sidecars, or else the raw data's, or NaN."""
    sidecars = Sidecars()
    found = (run and sidecars.repetition_time(run.path, run.root, root) for run in runs)
    return [value[0] if value else np.nan for value in found]


def _join_participants(
    runs: list[Run], participants: pd.DataFrame, roster: Roster
) -> tuple[list[Run], pd.DataFrame]:
    """Return the participants' runs in the table's order, with a row for each.

    A participant without any gets an empty run, whose files are then reported missing.
    """
    by_subject: dict[str, list[Run]] = {}
    for run in runs:
        by_subject.setdefault(f"sub-{dict(run)['sub']}", []).append(run)
    subjects = list(by_subject)
    positions = match_ids(participants.index, subjects, "The derivatives folder")
    rows, runs = [], []
    for row, (person, position) in enumerate(zip(participants.index, positions, strict=True)):
        own = by_subject.pop(subjects[position]) if position >= 0 else []
        runs += own or [(("sub", str(person).removeprefix("sub-")),)]
        rows += [row] * max(len(own), 1)
    roster.ignore(by_subject, "scans, but no row in the table of participants")

    people = participants.index[rows]
    entities = pd.DataFrame(list(map(dict, runs)))
    varying = {"sub", *entities.columns[entities.nunique() > 1]}
    names = ["_".join(f"{key}-{label}" for key, label in run if key in varying) for run in runs]
    if len(set(names)) < len(names):  # one run has an entity that another lacks
        names = ["_".join(map("-".join, run)) for run in runs]
    described = entities.filter(["ses", "run"]).rename(columns={"ses": "session"})
    described.insert(0, PERSON, people)
    index = pd.Index(people if people.is_unique else names, name="subject")
    table = participants.iloc[rows].set_axis(index)
    # The table's own idea of a session need not be the file name's.
    table = table.rename(columns={name: f"participants_{name}" for name in ("session", "run")})
    return runs, add_columns(described.set_axis(index), table, "the table of participants")


def _add_sessions(X: pd.DataFrame, runs: list[Run], root: Path) -> pd.DataFrame:
    """Add what the sessions files say of each visit. It replaces what holds for the person."""
    visits = {}
    for path in root.glob("sub-*/sub-*_sessions.tsv"):
        for session, row in read_table(path, "session_id").to_dict("index").items():
            visits[id_key(path.parent.name), id_key(str(session).removeprefix("ses-"))] = row
    keys = [(id_key(run["sub"]), id_key(run.get("ses"))) for run in map(dict, runs)]
    table = pd.DataFrame([visits.get(key, {}) for key in keys], index=X.index)
    for name in table.columns.drop([PERSON, "session", "run"], errors="ignore"):
        column = table[name].astype(object)
        X[name] = column.where(column.notna(), X.get(name, np.nan)).infer_objects()
    return X
