"""Name the regions, and check that all subjects have the same ones."""

from typing import Any

import numpy as np


def name_regions(given: Any, result: dict[str, Any]) -> np.ndarray:
    """Take the names that are given, or else the header's, or else the positions."""
    n_regions, header = result["shape"][1], result["names"]
    if given is None:
        given = header if header and len(set(header)) == n_regions else range(n_regions)
    names = [str(name) for name in given]
    if len(names) != n_regions or len(set(names)) != n_regions:
        raise ValueError(
            f"region_names has {len(names)} names, {len(set(names))} of them distinct, but the "
            f"series have {n_regions} columns. Give each region one name, and store series as "
            "(time, regions)."
        )
    return np.array(names, dtype=object)


def disagreement(
    result: dict[str, Any], regions: np.ndarray, header: list[str] | None, source: str
) -> str | None:
    """Say how a subject's regions differ from those of ``source``, if they do."""
    shape, names = result["shape"], result["names"]
    if shape[1] != len(regions):
        return (
            f"the series has shape {shape}, so {shape[1]} regions, against {len(regions)} for "
            f"{source}. Series are (time, regions): transpose any that are stored as "
            "(regions, time), and use one atlas for everyone."
        )
    if names and names != regions.tolist() and set(names) == set(regions):
        return f"the header lists the regions in another order than for {source}. Reorder them."
    if names and header and names != header:
        # Tools leave out the regions that a scan lacks, which shifts the rest.
        for column, name in enumerate(names):
            if name != header[column] and name in header:
                return (
                    f"region '{name}' is column {column + 1}, but column {header.index(name) + 1} "
                    "for other subjects. Give everyone the same regions in the same order, with "
                    "NaN for any that a scan lacks."
                )
    return None
