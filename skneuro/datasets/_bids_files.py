"""Index the files of BIDS derivatives."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from skneuro._base.messages import shortlist

from ._ids import id_key

# The entities that tell one run from another, in BIDS order.
RUN_ENTITIES = ("sub", "ses", "task", "acq", "ce", "rec", "dir", "run")
_KINDS = {
    ("anat", "preproc", "T1w"): "t1",
    ("anat", "aparcaseg", "dseg"): "labels",
    ("func", "preproc", "bold"): "bold",
    ("func", "brain", "mask"): "mask",
    ("func", "confounds", "timeseries"): "confounds",
    ("func", "confounds", "regressors"): "confounds",  # before fMRIPrep 20.2
}

Run = tuple[tuple[str, str], ...]


@dataclass
class BidsFile:
    """A file that can fill a cell. ``kind`` names its column, and ``root`` is its pipeline's."""

    path: Path
    root: Path
    kind: str
    entities: dict[str, str]

    @property
    def run(self) -> Run:
        """The entities that identify the run."""
        return tuple((name, self.entities[name]) for name in RUN_ENTITIES if name in self.entities)

    @property
    def atlas(self) -> str | None:
        """The parcellation, which XCP-D's releases call by two names."""
        return self.entities.get("seg") or self.entities.get("atlas")

    @property
    def space(self) -> str:
        """The space. An anatomical file in its own space names none, nor does a raw run."""
        return self.entities.get("space", "T1w" if self.path.parent.name == "anat" else "native")

    def fits(self, filters: Mapping[str, Any]) -> bool:
        """Tell whether each entity has the wanted value, or is absent where that is ``None``."""
        return all(
            id_key(self.entities.get(name)) == id_key(str(value).removeprefix(f"{name}-"))
            for name, value in filters.items()
        )


def index_derivatives(root: Path, derivatives: Any) -> list[BidsFile]:
    """Return the usable files of the given pipelines, or else of all that are in the dataset."""
    if derivatives is None:
        derivatives = [".", "derivatives", *sorted(root.glob("derivatives/*/"))]
    elif not isinstance(derivatives, list | tuple):
        derivatives = [derivatives]
    folders = [root / Path(folder).expanduser() for folder in derivatives]
    files = [file for folder in folders for file in _index_pipeline(folder)]
    if not files:
        raise ValueError(
            f"There is no output of fMRIPrep or XCP-D in {shortlist(folders, 5)}. Pass the folder "
            "that holds their sub-* folders as derivatives."
        )
    return files


def _index_pipeline(root: Path) -> Iterator[BidsFile]:
    places = itertools.product(["sub-*", "sub-*/ses-*"], ["anat", "func"])
    found = (root.glob(f"{subject}/{folder}/sub-*_*.*") for subject, folder in places)
    for path in sorted(itertools.chain(*found)):
        entities, suffix, extension = _parse(path)
        kind = _KINDS.get((path.parent.name, entities.get("desc", ""), suffix))
        if suffix == "timeseries" and not {"seg", "atlas"}.isdisjoint(entities):
            kind = "series"
        wanted = {"tsv"} if kind in {"series", "confounds"} else {"nii", "nii.gz"}
        if kind and extension in wanted:
            yield BidsFile(path, root, kind, entities)


def _parse(path: Path) -> tuple[dict[str, str], str, str]:
    from nilearn.interfaces.bids import parse_bids_filename  # a second to import

    if "." not in path.name.rpartition("_")[2]:
        return {}, "", ""
    parsed = parse_bids_filename(path)
    entities = {name: label for name, label in parsed["entities"].items() if label}
    return entities, parsed["suffix"], parsed["extension"]
