"""Find a run's repetition time: as given, from its BIDS sidecars, or from its header."""

import json
from collections.abc import Iterator
from numbers import Real
from pathlib import Path
from typing import Any

from nibabel import MGHImage

from skneuro._base.cells import cell_path, is_blank

SHORTEST, LONGEST = 0.05, 20.0
_SECONDS = {"msec": 1e-3, "usec": 1e-6}
_REMEDY = "Pass t_r, or add a TR column."


def repetition_time(given: Any, cell: Any, image: Any) -> float:
    """Return the TR in seconds. There is no default: a doubtful value is an error."""
    if not is_blank(given):
        return _plausible(given, "the TR column", "Give it in seconds.")
    for sidecar in sidecars(cell_path(cell)):
        try:
            value = json.loads(sidecar.read_bytes()).get("RepetitionTime")
        except (ValueError, AttributeError) as error:
            raise ValueError(
                f"{sidecar.name} is not a valid sidecar ({error}). {_REMEDY}"
            ) from error
        if value is not None:
            return _plausible(value, sidecar.name, _REMEDY)
    value, unit = float(image.header.get_zooms()[3]), "sec"
    if isinstance(image, MGHImage):
        unit = "msec"
    elif hasattr(image.header, "get_xyzt_units"):
        unit = image.header.get_xyzt_units()[1]
    if value == 1:
        raise ValueError(
            "the header gives a TR of exactly 1, which is what programs write when they do not "
            f"know it. {_REMEDY}"
        )
    return _plausible(value * _SECONDS.get(unit, 1), "the header", _REMEDY)


def sidecars(path: Path | None) -> Iterator[Path]:
    """Yield the JSON files that describe a scan, nearest first, by BIDS's rule of inheritance."""
    if path is None:
        return
    stem = Path(path.name.removesuffix(".gz")).stem
    own = path.with_name(f"{stem}.json")
    if own.is_file():
        yield own
    *entities, suffix = stem.split("_")
    folders = path.absolute().parents[:4]  # func, session, subject, dataset
    is_root = [(folder / "dataset_description.json").is_file() for folder in folders]
    for folder in folders[: is_root.index(True) + 1] if any(is_root) else ():
        for file in sorted(folder.glob(f"*{suffix}.json"), key=lambda file: -len(file.name)):
            if set(file.stem.split("_")) <= {*entities, suffix}:
                yield file


def _plausible(value: Any, source: str, remedy: str) -> float:
    if not isinstance(value, Real):
        raise ValueError(f"{source} gives a TR of {value!r}, which is not a number. {remedy}")
    if not SHORTEST <= float(value) <= LONGEST:
        raise ValueError(f"{source} gives a TR of {value:g} s. {remedy}")
    return round(float(value), 6)  # a header's 0.72 is 0.72000003
