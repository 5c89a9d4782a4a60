"""Keys that depend on the content of scans and parameters, never on their location."""

import functools
import hashlib
import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
import xxhash

from .cells import cell_path, is_image, is_path

_OTHER_HALF = {".hdr": ".img", ".img": ".hdr"}
_COARSEST_CLOCK_NS = 2 * 10**9  # FAT and some network file systems


def fingerprint(value: Any) -> str:
    """Hash a value by content. Text that names a file stands for that file's bytes."""
    if is_image(value):
        return _combine("image", _image_parts(value))
    if is_path(value):
        path = os.path.expanduser(value)  # noqa: PTH111 - any text may arrive here
        return _file_digest(Path(path)) if os.path.isfile(path) else repr(path)  # noqa: PTH113
    if isinstance(value, pd.DataFrame | pd.Series):
        return _combine("table", [*(axis.tolist() for axis in value.axes), value.to_numpy()])
    if isinstance(value, np.ndarray):
        if value.dtype == object:
            return _combine(f"objects {value.shape}", value.ravel())
        fortran = value.flags.f_contiguous and not value.flags.c_contiguous
        data = value.T if fortran else np.ascontiguousarray(value)
        digest = xxhash.xxh3_128_hexdigest(data.reshape(-1).view(np.uint8).data)
        return f"{value.dtype.str} {value.shape} {fortran} {digest}"
    if isinstance(value, Mapping):
        return _combine(f"mapping {list(value)}", value.values())
    if isinstance(value, list | tuple):
        return _combine("sequence", value)
    if hasattr(value, "get_params") and not isinstance(value, type):
        return _combine(repr(type(value)), [value.get_params(deep=False)])
    if value is None or isinstance(value, int | float):
        return repr(value)
    return str(joblib.hash(value))


def file_state(path: Path) -> tuple[Any, ...] | None:
    """Return what changes whenever the file does, or ``None`` if it is too fresh to tell.

    Two writes within one tick of the file system's clock leave the same times.
    """
    stat = path.stat()
    if time.time_ns() - max(stat.st_ctime_ns, stat.st_mtime_ns) < _COARSEST_CLOCK_NS:
        return None
    return stat.st_dev, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


def _combine(kind: str, parts: Any) -> str:
    return xxhash.xxh3_128_hexdigest("\0".join([kind, *map(fingerprint, parts)]).encode())


def _image_parts(image: Any) -> list[Any]:
    path = cell_path(image)
    on_disk = path is not None and not isinstance(image.dataobj, np.ndarray)
    voxels = path if on_disk else np.asarray(image.dataobj)
    return [voxels, image.affine, np.array(image.header.get_zooms())]


def _file_digest(path: Path) -> str:
    other_half = path.with_suffix(_OTHER_HALF.get(path.suffix, path.suffix))
    digests = []
    for file in sorted({path, other_half}):
        if file.is_file():
            state = file_state(file)
            digests.append(_remembered_digest(file, state) if state else _read_digest(file))
    return "".join(digests)


@functools.lru_cache(maxsize=2**18)
def _remembered_digest(path: Path, state: tuple[Any, ...]) -> str:
    return _read_digest(path)


def _read_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()  # type: ignore[arg-type]
