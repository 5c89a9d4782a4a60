"""Read the TR from the JSON files that describe a scan."""

import functools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any


class Sidecars:
    """Follows BIDS's rule of inheritance. Make one for each pass: it lists each folder once."""

    def __init__(self) -> None:
        self._listed = functools.cache(_list_sidecars)

    def repetition_time(self, scan: Path, *roots: Path) -> tuple[Any, Path] | None:
        """Return the nearest ``RepetitionTime`` and its file.

        ``roots`` are the scan's dataset and those it derives from. By default there is only
        the first, marked by its ``dataset_description.json``.
        """
        for sidecar in self._find(scan.absolute(), roots):
            try:
                value = json.loads(sidecar.read_bytes()).get("RepetitionTime")
            except (ValueError, AttributeError) as error:
                raise ValueError(
                    f"{sidecar.name} is not a valid sidecar ({error}). Correct its JSON."
                ) from error
            if value is not None:
                return value, sidecar
        return None

    def _find(self, scan: Path, roots: tuple[Path, ...]) -> Iterator[Path]:
        stem = Path(scan.name.removesuffix(".gz")).stem
        if (own := scan.with_name(f"{stem}.json")).is_file():
            yield own
        above = scan.parents[:4]  # func, session, subject, dataset
        roots = roots or tuple(f for f in above if (f / "dataset_description.json").is_file())[:1]
        parts = stem.split("_")
        for root in roots:
            for folder in scan.relative_to(roots[0]).parents:
                for sidecar in self._listed(root / folder, parts[-1]):
                    if set(sidecar.stem.split("_")) <= set(parts):
                        yield sidecar


def _list_sidecars(folder: Path, suffix: str) -> list[Path]:
    return sorted(folder.glob(f"*{suffix}.json"), key=lambda file: -len(file.name))
