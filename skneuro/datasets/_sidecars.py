"""Find what lies beside a scan: the JSON files that give its TR, and its mask."""

import functools
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from skneuro._base.cells import cell_path


class Sidecars:
    """Follows BIDS's rule of inheritance. Make one for each pass: it lists each folder once."""

    def __init__(self) -> None:
        self._listed = functools.cache(_list_sidecars)

    def repetition_time(self, scan: Path, *roots: Path) -> tuple[Any, Path] | None:
        """Return the nearest ``RepetitionTime`` and its file.

        ``roots`` are the scan's dataset and those it derives from. By default there is only
        the first, marked by its ``dataset_description.json``.
        """
        for sidecar in self.find(scan.absolute(), roots):
            try:
                value = json.loads(sidecar.read_bytes()).get("RepetitionTime")
            except (ValueError, AttributeError) as error:
                raise ValueError(
                    f"{sidecar.name} is not a valid sidecar ({error}). Correct its JSON."
                ) from error
            if value is not None:
                return value, sidecar
        return None

    def find(self, scan: Path, roots: tuple[Path, ...] = ()) -> Iterator[Path]:
        """Yield the sidecars that apply to a scan, the nearest first."""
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


def fmriprep_mask(run: Path | None) -> Path | None:
    """Return the brain mask that fMRIPrep wrote beside a run, if there is one."""
    if run is None or "_desc-preproc_bold." not in run.name:
        return None
    mask = run.with_name(run.name.replace("_desc-preproc_bold.", "_desc-brain_mask."))
    return mask if mask.is_file() else None


def files_beside(cells: Iterable[Any]) -> list[list[Path | None]]:
    """Return, for each NIfTI file among the cells, the files that an extractor may find itself."""
    sidecars = Sidecars()
    paths = (path.absolute() for path in map(cell_path, cells) if path and ".nii" in path.name)
    return [[*sidecars.find(path), fmriprep_mask(path)] for path in paths]


def _list_sidecars(folder: Path, suffix: str) -> list[Path]:
    return sorted(folder.glob(f"*{suffix}.json"), key=lambda file: -len(file.name))
