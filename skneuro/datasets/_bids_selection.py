"""Choose the files of BIDS derivatives that fill each column and each row."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from skneuro._base.messages import quote, shortlist

from ._bids_files import BidsFile, Run

# Each kind of scan, with the files that come with it.
SCANS = {"bold": ("confounds", "mask"), "series": (), "t1": ("labels",)}

Columns = dict[str, list[BidsFile]]


def choose_columns(
    files: list[BidsFile],
    scans: Sequence[str] | None,
    space: str,
    atlas: str | None,
    filters: Mapping[str, Any],
) -> Columns:
    """Return the candidates for each column of files."""
    present = [scan for scan in SCANS if any(file.kind == scan for file in files)]
    if absent := set(scans or ()) - set(present):
        raise ValueError(f"The derivatives hold no {shortlist(absent)}, only {shortlist(present)}.")
    scans = [scan for scan in present if scan in (scans or present)]
    columns: Columns = {}
    for scan in scans:
        chosen = [file for file in files if file.kind == scan]
        if scan == "series":
            chosen = _keep(chosen, "atlas", atlas, lambda file: file.atlas) if atlas else chosen
            # Regional series mean the same in any space, surfaces included.
            chosen = [file for file in chosen if file.space == space] or chosen
        else:
            chosen = _keep(chosen, "space", space, lambda file: file.space)
        # A T1 serves every run, so the filters bind it only when it is read alone.
        if scan != "t1" or len(scans) == 1:
            chosen = _filter(chosen, filters)
        if "bold" in columns and scan == "t1":  # XCP-D holds copies of fMRIPrep's
            chosen = [file for file in chosen if file.root == columns["bold"][0].root] or chosen
        _check_one(chosen, scan, "derivatives", lambda file: str(file.root))
        _check_one(chosen, scan, "task", lambda file: file.entities.get("task"))
        columns |= _by_atlas(chosen) if scan == "series" else {scan: chosen}
        for kind in SCANS[scan]:
            companions = [
                file
                for file in files
                if file.kind == kind
                and file.root == chosen[0].root
                and (kind == "confounds" or file.space == space)
            ]
            columns |= {kind: companions} if companions else {}
    return columns


def list_runs(columns: Columns) -> list[Run]:
    """Return the functional runs or, if none is read, the anatomical sessions."""
    functional = [f for files in columns.values() for f in files if f.kind in {"bold", "series"}]
    if functional:
        runs = {file.run for file in functional}
    else:
        runs = {tuple(e for e in file.run if e[0] in {"sub", "ses"}) for file in columns["t1"]}
    return sorted(runs, key=lambda run: [(name, label.zfill(20)) for name, label in run])


def assign_files(
    runs: list[Run], candidates: list[BidsFile], filters: Mapping[str, Any]
) -> list[BidsFile | None]:
    """Return each run's file among the candidates for a column."""
    by_subject: dict[str, list[BidsFile]] = {}
    for file in candidates:
        by_subject.setdefault(file.entities["sub"], []).append(file)
    assigned = []
    for run in runs:
        entities = dict(run)
        own = by_subject.get(entities["sub"], [])
        if candidates[0].kind not in {"t1", "labels"}:
            own = [file for file in own if file.run == run]
        else:
            # fMRIPrep merges a person's T1s into one, and files it under a session only if it
            # came from one. Where each session has its own, none stands in for another's.
            same = [file for file in own if file.entities.get("ses") == entities.get("ses")]
            merged = [file for file in own if "ses" not in file.entities]
            n_sessions = len({file.entities.get("ses") for file in own})
            own = same or merged or (own if n_sessions == 1 else [])
        assigned.append(_only(own, filters))
    return assigned


def _keep(
    files: list[BidsFile], name: str, wanted: str, value: Callable[[BidsFile], Any]
) -> list[BidsFile]:
    kept = [file for file in files if value(file) == wanted]
    if not kept:
        raise ValueError(
            f"No {files[0].kind} file has {name}={quote(wanted)}. Choose one of "
            f"{shortlist(map(quote, sorted(set(map(value, files)))))}, or leave it out of scans."
        )
    return kept


def _filter(files: list[BidsFile], filters: Mapping[str, Any]) -> list[BidsFile]:
    for name, wanted in filters.items():
        values = {file.entities.get(name) for file in files}
        if values == {None} and files[0].kind == "series" and name in {"res", "cohort"}:
            continue  # these are meant for the images
        files = [file for file in files if file.fits({name: wanted})] or files
        if not files[0].fits({name: wanted}):
            raise ValueError(
                f"No {files[0].kind} file has {name}={quote(wanted)}. Their names, such as "
                f"{files[0].path.name}, have {shortlist(sorted(map(quote, values)))}."
            )
    return files


def _check_one(
    files: list[BidsFile], scan: str, parameter: str, value: Callable[[BidsFile], Any]
) -> None:
    values = sorted(map(quote, set(map(value, files))))
    if len(values) > 1:
        raise ValueError(
            f"There are {scan} files for each of {shortlist(values)}. Choose with {parameter}=."
        )


def _by_atlas(files: list[BidsFile]) -> Columns:
    # XCP-D may add a file that joins a session's runs, which would count them twice.
    joined = {
        tuple(entity for entity in file.run if entity[0] not in {"dir", "run"})
        for file in files
        if not {"dir", "run"}.isdisjoint(file.entities)
    }
    columns: Columns = {}
    for file in files:
        if file.run not in joined:
            columns.setdefault(f"series_{file.atlas}", []).append(file)
    return columns if len(columns) > 1 else {"series": columns.popitem()[1]}


def _only(files: list[BidsFile], filters: Mapping[str, Any]) -> BidsFile | None:
    for name, value in filters.items():
        files = [file for file in files if file.fits({name: value})] or files
    if len(files) > 1:
        raise ValueError(
            f"Subject 'sub-{files[0].entities['sub']}' has {len(files)} files for one "
            f"{files[0].kind} cell: {shortlist((file.path.name for file in files), 4)}. Choose by "
            "what differs in their names, as in filters={'res': 2}."
        )
    return files[0] if files else None
