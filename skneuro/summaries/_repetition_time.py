"""Find a run's repetition time: as given, from its BIDS sidecars, or from its header."""

from numbers import Real
from typing import Any

from nibabel import MGHImage

from skneuro._base.cells import cell_path, is_blank
from skneuro.datasets._sidecars import Sidecars

SHORTEST, LONGEST = 0.05, 20.0
_SECONDS = {"msec": 1e-3, "usec": 1e-6}
_REMEDY = "Pass t_r, or add a TR column."


def repetition_time(given: Any, cell: Any, image: Any, sidecars: Sidecars) -> float:
    """Return the TR in seconds. There is no default: a doubtful value is an error."""
    if not is_blank(given):
        return _plausible(given, "the TR column", "Give it in seconds.")
    if (path := cell_path(cell)) and (found := sidecars.repetition_time(path)):
        value, sidecar = found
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


def _plausible(value: Any, source: str, remedy: str) -> float:
    if not isinstance(value, Real):
        raise ValueError(f"{source} gives a TR of {value!r}, which is not a number. {remedy}")
    if not SHORTEST <= float(value) <= LONGEST:
        raise ValueError(f"{source} gives a TR of {value:g} s. {remedy}")
    return round(float(value), 6)  # a header's 0.72 is 0.72000003
