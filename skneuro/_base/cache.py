"""A store of results under ``memory``, safe to share, interrupt and fill up."""

import contextlib
import os
import pickle
import uuid
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, TypeVar

import joblib

import skneuro

from .cells import is_image

Result = TypeVar("Result")

MEMORY_CONSTRAINT = [None, str, os.PathLike, joblib.Memory]


def cache_folder(memory: Any, name: str) -> Path | None:
    """Return the folder for one kind of result, where ``joblib.Memory.clear`` will find it."""
    location = getattr(memory, "location", memory)
    if location is None:
        return None
    # joblib adds a "joblib" folder to a location given as text, but not to a Path.
    root = Path(location, "joblib") if isinstance(location, str) else Path(location)
    return root.expanduser().absolute() / f"skneuro-{skneuro.__version__}" / name


def cached(folder: Path | None, key: str, compute: Callable[[], Result]) -> Result:
    """Return the result stored under ``key``, computing it first if need be.

    Images within the result come back file-backed, so they take no memory.
    """
    if folder is None:
        return compute()
    entry = folder / f"{key}.pickle"
    with contextlib.suppress(Exception):  # absent or damaged: either way, compute it
        return _load(entry)
    result = compute()
    try:
        has_images = _store(entry, result)
    except OSError as error:
        warnings.warn(
            f"Results are not being cached in {folder}: {error.strerror or error}. "
            "Free some space, or point memory elsewhere.",
            stacklevel=1,
        )
        return result
    return _load(entry) if has_images else result


@contextlib.contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Give a temporary path that becomes ``path`` only once the block has finished."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}-{path.name}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _store(entry: Path, result: Any) -> bool:
    with written_whole(entry) as partial, partial.open("wb") as file:
        pickler = _ImagePickler(file, entry)
        pickler.dump(result)
    return pickler.n_images > 0


def _load(entry: Path) -> Any:
    with entry.open("rb") as file:
        return _ImageUnpickler(file, entry).load()


class _ImagePickler(pickle.Pickler):
    """Write each image as an uncompressed NIfTI file beside the pickle."""

    def __init__(self, file: IO[bytes], entry: Path) -> None:
        super().__init__(file, protocol=5)
        self.entry = entry
        self.n_images = 0

    def persistent_id(self, obj: Any) -> str | None:
        if not is_image(obj):
            return None
        import nibabel

        self.n_images += 1
        name = f"{self.entry.stem}-{self.n_images}.nii"
        with written_whole(self.entry.with_name(name)) as partial:
            nibabel.save(nibabel.Nifti1Image.from_image(obj), partial)
        return name


class _ImageUnpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes], entry: Path) -> None:
        super().__init__(file)
        self.entry = entry

    def persistent_load(self, pid: Any) -> Any:
        import nibabel

        return nibabel.load(self.entry.with_name(pid))
