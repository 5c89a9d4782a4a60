"""Keys that depend on the content of scans, parameters and code, never on their location."""

import functools
import hashlib
import inspect
import os
import sys
import time
import types
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
import xxhash

from .cells import is_image, is_path

# Formats that spread one image over several files.
_PARTS = [(".hdr", ".img", ".mat", ".hdr.gz", ".img.gz"), (".HEAD", ".BRIK", ".BRIK.gz")]
_COARSEST_CLOCK_NS = 2 * 10**9  # FAT and some network file systems
# Settings that change an estimator's results, and that get_params leaves out.
_HIDDEN_SETTINGS = ("_sklearn_output_config", "_metadata_request")


def fingerprint(value: Any) -> str:
    """Hash a value by content. Text that names a file stands for the file and its JSON sidecar.

    An estimator stands for its class and its settings, since a clone forgets the rest.
    """
    return _Fingerprinter().of(value)


def file_digest(path: str | os.PathLike[str]) -> str:
    """Hash the bytes of a file, and of the other files of the same image."""
    stem, suffix = _split_suffix(os.fspath(path))
    suffixes = next((parts for parts in _PARTS if suffix in parts), [suffix])
    return "".join(_digest_if_file(stem + part) for part in suffixes)


class _Fingerprinter:
    def __init__(self) -> None:
        self.code_seen: set[Any] = set()  # functions may refer to each other

    def of(self, value: Any) -> str:
        if value is None or isinstance(value, int | float):
            return repr(value)
        if is_path(value):
            return _text_key(value)
        if isinstance(value, np.ndarray):
            return self.array(value)
        if is_image(value):
            return self.image(value)
        if isinstance(value, pd.DataFrame | pd.Series):
            return self.table(value)
        if isinstance(value, Mapping):
            return self.join(f"mapping {list(value)}", value.values())
        if isinstance(value, list | tuple):
            return self.join("sequence", value)
        if isinstance(value, set | frozenset):
            return self.join("set", sorted(map(self.of, value)))
        if isinstance(value, type | types.FunctionType):
            return self.definition(value)
        if isinstance(value, functools.partial):
            return self.join("partial", [value.func, value.args, value.keywords])
        if hasattr(value, "get_params"):
            return self.estimator(value)
        return str(joblib.hash(value))

    def join(self, kind: str, parts: Iterable[Any]) -> str:
        text = "\0".join([kind, *map(self.of, parts)])
        return xxhash.xxh3_128_hexdigest(text.encode(errors="surrogatepass"))

    def array(self, array: np.ndarray) -> str:
        if array.dtype.kind in "OUT":
            return self.join(f"objects {array.shape}", array.ravel().tolist())
        if isinstance(array, np.ma.MaskedArray):
            return self.join("masked", [array.data, np.ma.getmaskarray(array)])
        fortran = array.flags.f_contiguous and not array.flags.c_contiguous
        data = array.T if fortran else np.ascontiguousarray(array)
        digest = xxhash.xxh3_128_hexdigest(data.reshape(-1).view(np.uint8).data)
        return f"{array.dtype.descr} {array.shape} {fortran} {digest}"

    def image(self, image: Any) -> str:
        # The image's own file name is where it was last saved, not where its voxels come from.
        proxy, header = image.dataobj, image.header
        file = getattr(proxy, "file_like", None)
        if is_path(file):
            voxels = [file, proxy.shape, float(proxy.slope), float(proxy.inter)]
        else:
            voxels = [np.asarray(proxy)]
        units = header.get_xyzt_units() if hasattr(header, "get_xyzt_units") else None
        return self.join(f"image {units}", [*voxels, image.affine, np.array(header.get_zooms())])

    def table(self, table: pd.DataFrame | pd.Series) -> str:
        """Hash the columns of each dtype at once. Labels are names, even if a file bears one."""
        frame = table.to_frame() if isinstance(table, pd.Series) else table
        codes, dtypes = pd.factorize(frame.dtypes)
        parts: list[Any] = [codes]
        for code, dtype in enumerate(dtypes):
            block = frame if len(dtypes) == 1 else frame.loc[:, codes == code]
            values = block.to_numpy(dtype if isinstance(dtype, np.dtype) else object)
            parts += [np.asfortranarray(values), getattr(dtype, "categories", None)]
        labels = [frame.index.tolist(), frame.columns.tolist()]
        return self.join(f"{type(table).__name__} {labels} {list(map(str, dtypes))}", parts)

    def estimator(self, estimator: Any) -> str:
        state = getattr(estimator, "__dict__", {})
        hidden = [str(state.get(name)) for name in _HIDDEN_SETTINGS]
        # A frozen estimator keeps what it has learned through a clone.
        keeps_state = type(estimator).__name__ == "FrozenEstimator"
        settings = joblib.hash(estimator) if keeps_state else estimator.get_params(deep=False)
        return self.join(f"estimator {hidden}", [type(estimator), settings])

    def definition(self, code: Any) -> str:
        """Hash a class or a function, so that editing it changes the key."""
        name = f"{code.__module__}.{code.__qualname__}"
        file = getattr(sys.modules.get(code.__module__), "__file__", None)
        if code.__module__ != "__main__" and "<" not in name and (file or isinstance(code, type)):
            package = sys.modules.get(code.__module__.partition(".")[0])
            return self.join(f"{name} {getattr(package, '__version__', '')}", [file])
        if code in self.code_seen:
            return name
        self.code_seen.add(code)
        if isinstance(code, type):
            members = (getattr(member, "__func__", member) for member in vars(code).values())
            methods = [inspect.unwrap(m) for m in members if isinstance(m, types.FunctionType)]
            return self.join(name, [code.__bases__, *(_instructions(m.__code__) for m in methods)])
        known = [code.__globals__.get(used) for used in _names(code.__code__)]
        known += [cell.cell_contents for cell in code.__closure__ or ()]
        known = [value for value in known if not isinstance(value, types.ModuleType)]
        defaults = [code.__defaults__, code.__kwdefaults__]
        return self.join(name, [_instructions(code.__code__), defaults, known])


def _instructions(code: Any) -> Any:
    """Return what a code object does, without the lines on which it stands."""
    if not isinstance(code, types.CodeType):
        return code
    return [code.co_code, code.co_names, list(map(_instructions, code.co_consts))]


def _names(code: types.CodeType) -> list[str]:
    inner = (constant for constant in code.co_consts if isinstance(constant, types.CodeType))
    return [*code.co_names, *(name for constant in inner for name in _names(constant))]


def _text_key(text: Any) -> str:
    # os.path, since any text may arrive here, and pathlib raises on some.
    path = os.path.expanduser(text)  # noqa: PTH111
    if not os.path.isfile(path):  # noqa: PTH113
        return repr(path)
    stem, suffix = _split_suffix(path)
    # The suffix says how the bytes are read. A word without one may name a file only by chance.
    return f"{suffix or path!r} {file_digest(path)} {_digest_if_file(stem + '.json')}"


def _split_suffix(path: str) -> tuple[str, str]:
    stem = os.path.splitext(path.removesuffix(".gz"))[0]  # noqa: PTH122
    return stem, path[len(stem) :]


def _digest_if_file(path: str) -> str:
    if not os.path.isfile(path):  # noqa: PTH113
        return ""
    stat = os.stat(path)  # noqa: PTH116
    # Two writes within one tick of the file system's clock leave the same times.
    if time.time_ns() - max(stat.st_ctime_ns, stat.st_mtime_ns) < _COARSEST_CLOCK_NS:
        return _read_digest(path)
    state = stat.st_dev, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
    return _remembered_digest(path, state)


@functools.lru_cache(maxsize=2**18)
def _remembered_digest(path: str, state: tuple[int, ...]) -> str:
    return _read_digest(path)


def _read_digest(path: str) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()  # type: ignore[arg-type]
