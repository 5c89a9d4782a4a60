"""Find each subject's file through a pattern such as ``derivatives/{id}/anat/{id}_T1w.nii.gz``."""

import glob
import os
import re
from pathlib import Path

import numpy as np
import pandas as pd

from skneuro._base.messages import quote, shortlist

from ._ids import id_key, match_ids
from ._tables import find_column

_FIELD = re.compile(r"\{([^{}]*)\}")
_PIECE = re.compile(r"(\{[^{}]*\}|\*\*/|\*|\?)")
_WILDCARDS = {"**/": "(?:.*/)?", "*": "[^/]*", "?": "[^/]"}
_WORD = re.compile(r"[^\W\d_]+|\d+")


def find_files(pattern: str, cells: pd.DataFrame, folder: Path) -> tuple[pd.Series, list[str]]:
    """Return each row's file or NaN, and the IDs in names of files that no row claims.

    ``{id}`` is the index of ``cells`` in any spelling, and any other field is a column as written.
    """
    fields = set(_FIELD.findall(pattern))
    if not fields:
        raise ValueError(f"The pattern '{pattern}' is the same for everyone. Put {{id}} in it.")
    columns = {name: find_column(cells.columns, name, "The table") for name in fields - {"id"}}
    pattern = Path(pattern.replace("\\", "/")).expanduser().as_posix()
    rows_by_values: dict[tuple[str, ...], list[int]] = {}
    for row, values in enumerate(cells[list(columns.values())].to_numpy(object).tolist()):
        rows_by_values.setdefault(tuple(values), []).append(row)

    paths = np.full(len(cells), np.nan, dtype=object)
    strangers: dict[str, str] = {}
    for values, rows in rows_by_values.items():
        literals = {f"{{{name}}}": value for name, value in zip(columns, values, strict=True)}
        pieces = [piece for piece in _PIECE.split(pattern) if piece]
        if not all(values):
            continue
        matches = _glob(pieces, literals, folder)
        subjects = cells.index[rows].tolist()
        if "id" not in fields:
            paths[rows] = _only(subjects[0], matches, folder, pattern)
            continue
        owners = _group_by_id(matches, pieces, literals, subjects)
        spellings = list(owners)
        positions = match_ids(subjects, spellings, f"The pattern '{pattern}'")
        for row, subject, position in zip(rows, subjects, positions, strict=True):
            if position >= 0:
                paths[row] = _only(subject, owners.pop(spellings[position]), folder, pattern)
        strangers |= {id_key(spelling): spelling for spelling in owners}
    known = set(map(id_key, cells.index))
    return pd.Series(paths, cells.index), [s for key, s in strangers.items() if key not in known]


def _glob(pieces: list[str], literals: dict[str, str], folder: Path) -> list[str]:
    wild = {"{id}": "?*"} | {piece: piece for piece in _WILDCARDS}
    text = "".join(wild.get(piece) or glob.escape(literals.get(piece, piece)) for piece in pieces)
    found = glob.glob(text, root_dir=folder, recursive="**/" in pieces)  # noqa: PTH207 - absolute too
    return sorted(match.replace(os.sep, "/") for match in found)


def _group_by_id(
    matches: list[str], pieces: list[str], literals: dict[str, str], subjects: list[str]
) -> dict[str, list[str]]:
    """Return the matches by the ID that they spell."""
    if _WILDCARDS.keys().isdisjoint(pieces):
        named = re.compile(_as_regex(pieces, literals).replace("(?P=id)", "(?P<id>[^/]+)", 1))
        spelled = [found["id"] if (found := named.fullmatch(path)) else None for path in matches]
    else:
        # Beside a wildcard the name does not show where the ID ends, so try the table's IDs.
        given = re.compile("(?P<id>[^\0]*)\0" + _as_regex(pieces, literals))
        keys = set(map(id_key, subjects))
        n_words = max(len(_WORD.findall(subject)) for subject in subjects) + 1
        spelled = [_known_id(path, given, keys, n_words) for path in matches]
    spellings: dict[str, str] = {}
    owners: dict[str, list[str]] = {}
    for spelling, path in zip(spelled, matches, strict=True):
        if spelling:
            owners.setdefault(spellings.setdefault(id_key(spelling), spelling), []).append(path)
    return owners


def _as_regex(pieces: list[str], literals: dict[str, str]) -> str:
    parts = []
    for before, piece, after in zip(["", *pieces], pieces, [*pieces[1:], ""], strict=False):
        if piece == "{id}":
            # Or "sub-{id}*" would give subject 1 the file of subject 10.
            start = r"(?<![^\W_])" if before == "*" else ""
            end = r"(?![^\W_])" if after == "*" else ""
            parts.append(f"{start}(?P=id){end}")
        else:
            parts.append(_WILDCARDS.get(piece) or re.escape(literals.get(piece, piece)))
    return "".join(parts)


def _known_id(path: str, given: re.Pattern[str], keys: set[str], n_words: int) -> str | None:
    words = list(_WORD.finditer(path))
    candidates = {
        path[first.start() : last.end()]
        for position, first in enumerate(words)
        for last in words[position : position + n_words]
    }
    fitting = [c for c in candidates if id_key(c) in keys and given.fullmatch(f"{c}\0{path}")]
    longest = max(fitting, key=len, default=None)
    if any(id_key(other) != id_key(longest) and other not in str(longest) for other in fitting):
        raise ValueError(
            f"{path} may belong to any of {shortlist(map(quote, sorted(fitting)))}. "
            "Spell out more of the pattern around {id}."
        )
    return longest


def _only(subject: str, matches: list[str], folder: Path, pattern: str) -> str | float:
    if len(matches) > 1:
        raise ValueError(
            f"Subject {quote(subject)} has {len(matches)} files that match '{pattern}': "
            f"{shortlist(matches, 4)}. Narrow the pattern."
        )
    return str(folder / matches[0]) if matches else np.nan
