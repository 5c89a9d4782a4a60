"""Match subject IDs across the ways in which tables and tools spell them."""

import functools
import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np

from skneuro._base.messages import quote, shortlist

_NUMBER = re.compile(r"0*([0-9]+)(?:\.0+)?")
# Five digits or more, so that the 2 of "S01_2" is never taken for subject 2.
_SITE_AND_NUMBER = re.compile(r"[a-z].*_([0-9]{5,})")


@functools.lru_cache(2**16, typed=True)  # every table of a join spells the same IDs
def id_key(subject: Any) -> str:
    """Return what ``50002``, ``0050002``, ``50002.0`` and ``sub-0050002`` have in common."""
    label = unicodedata.normalize("NFKC", str(subject)).strip().casefold().removeprefix("sub-")
    number = _NUMBER.fullmatch(label)
    return number[1] if number else label


def check_unique_ids(ids: Iterable[Any], source: str, remedy: str = "Keep one of each.") -> None:
    """Raise if two IDs in ``source`` are the same subject's."""
    spellings: dict[str, list[Any]] = {}
    for subject in ids:
        spellings.setdefault(id_key(subject), []).append(subject)
    repeats = [
        " = ".join(map(quote, dict.fromkeys(same))) for same in spellings.values() if len(same) > 1
    ]
    if repeats:
        raise ValueError(f"{source} has duplicated IDs: {shortlist(repeats)}. {remedy}")


def match_ids(wanted: Iterable[Any], available: Iterable[Any], source: str) -> np.ndarray:
    """Return the position of each wanted ID among those of ``source``, or -1 if it has none.

    A bare number also matches a name such as ``Caltech_0051456``, if only one name ends in it.
    """
    available = list(available)
    check_unique_ids(available, source)
    positions = {id_key(subject): position for position, subject in enumerate(available)}
    keys = list(map(id_key, wanted))
    unmatched = set(keys) - set(positions)
    spare = set(positions) - set(keys)
    for number, name in _names_by_number(spare).items():
        if number in unmatched:
            positions[number] = positions[name]
    for number, name in _names_by_number(unmatched).items():
        if number in spare:
            positions[name] = positions[number]
    return np.array([positions.get(key, -1) for key in keys], dtype=int)


def _names_by_number(keys: Iterable[str]) -> dict[str, str]:
    names: dict[str, list[str]] = {}
    for key in keys:
        if found := _SITE_AND_NUMBER.fullmatch(key):
            names.setdefault(id_key(found[1]), []).append(key)
    return {number: same[0] for number, same in names.items() if len(same) == 1}
