"""A store of results under ``memory``, safe to share, interrupt and fill up."""

import contextlib
import io
import os
import pickle
import uuid
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, TypeVar

import joblib
import numpy as np
import xxhash

import skneuro

from .cells import is_image
from .fingerprint import file_digest

Result = TypeVar("Result")

MEMORY_CONSTRAINT = [None, str, os.PathLike, joblib.Memory]
_CHECKSUM_BYTES = 16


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
    if has_images:
        with contextlib.suppress(OSError):  # another process has just cleared the cache
            return _load(entry)
    return result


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
    """Write the images, and then the entry that refers to them. Tell whether there were any."""
    buffer = io.BytesIO()
    pickler = _ImagePickler(buffer, entry)
    pickler.dump(result)
    with written_whole(entry) as partial, partial.open("wb") as file:
        file.write(buffer.getbuffer())
        # A rename is safe against a killed process, but not against a machine that loses power.
        file.write(xxhash.xxh3_128_digest(buffer.getbuffer()))
    return pickler.has_images


def _load(entry: Path) -> Any:
    data = entry.read_bytes()
    if xxhash.xxh3_128_digest(memoryview(data)[:-_CHECKSUM_BYTES]) != data[-_CHECKSUM_BYTES:]:
        raise OSError(f"{entry} is damaged.")
    return _ImageUnpickler(io.BytesIO(data), entry).load()


def _image_path(entry: Path, digest: str) -> Path:
    """Name an image by its content, so that no process can change it under another."""
    return entry.with_name(f"{entry.stem}-{digest}.nii")


class _ImagePickler(pickle.Pickler):
    """Write each image as an uncompressed NIfTI file beside the pickle."""

    def __init__(self, file: IO[bytes], entry: Path) -> None:
        super().__init__(file, protocol=5)
        self.entry = entry
        self.has_images = False

    def persistent_id(self, obj: Any) -> str | None:
        if not is_image(obj):
            return None
        import nibabel

        from .images import image_from_array

        self.has_images = True
        voxels = image_from_array(np.asarray(obj.dataobj)).dataobj
        # In the voxels' own dtype: a header copied from the input would round them to its own.
        data = nibabel.Nifti1Image(voxels, obj.affine, obj.header, dtype=voxels.dtype).to_bytes()
        digest = xxhash.xxh3_128_hexdigest(data)
        with written_whole(_image_path(self.entry, digest)) as partial:
            partial.write_bytes(data)
        return digest


class _ImageUnpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes], entry: Path) -> None:
        super().__init__(file)
        self.entry = entry

    def persistent_load(self, pid: Any) -> Any:
        import nibabel

        path = _image_path(self.entry, pid)
        if file_digest(path) != pid:
            raise OSError(f"{path} is missing or damaged.")
        return nibabel.load(path)
