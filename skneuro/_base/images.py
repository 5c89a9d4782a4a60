"""Open an image cell, and read its voxels."""

import math
import zlib
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from isal import igzip
from isal.igzip_lib import IsalError
from nibabel.arrayproxy import ArrayProxy
from nibabel.filebasedimages import ImageFileError
from nibabel.freesurfer.mghformat import MGHError, MGHHeader
from nibabel.spatialimages import HeaderDataError, SpatialImage
from nibabel.volumeutils import apply_read_scaling
from nibabel.wrapstruct import WrapStructError
from PIL import Image

from .cells import cell_path, is_image, is_path
from .limits import MAX_IMAGE_VALUES, MAX_VOXELS, check_limit

PICTURE_SUFFIXES = {".png", ".jpg", ".jpeg"}
_DAMAGE: tuple[Any, ...] = (
    OSError,
    EOFError,
    zlib.error,
    IsalError,
    ImageFileError,
    HeaderDataError,
    WrapStructError,
)
_CHUNK_BYTES = 2**20
# The most that a file can unpack to, as a multiple of its size. Deflate cannot pass 1,032.
_EXPANSION = {".nii": 1, ".img": 1, ".mgh": 1, ".gz": 1032, ".mgz": 1032}


def load_image(cell: Any, ndim: int | tuple[int, ...] = (2, 3, 4)) -> Any:
    """Return a nibabel image with ``ndim`` axes, reading only the header of a scan.

    Arrays and pictures get unit voxels. Trailing axes of length 1 are dropped
    until the number of axes is one that ``ndim`` allows.
    """
    allowed = (ndim,) if isinstance(ndim, int) else ndim
    image = _open(cell)
    if not isinstance(image, SpatialImage):
        raise ValueError("the file holds surface data, such as CIFTI or GIFTI. Give a volume.")
    shape = tuple(map(int, image.shape))
    remedy = "Check that the header is not damaged, or crop or resample the image."
    check_limit(math.prod(shape[:3]), MAX_VOXELS, "voxels", remedy)
    check_limit(math.prod(shape), MAX_IMAGE_VALUES, "image values", remedy)
    while len(shape) > 3 and shape[-1] == 1:
        shape = shape[:-1]
    if len(shape) == 3 and shape[-1] == 1 and 3 not in allowed:
        shape = shape[:-1]
    if len(shape) not in allowed:
        needed = " or ".join(f"{count}-D" for count in allowed)
        raise ValueError(
            f"the image is {len(shape)}-D, of shape {shape}, where {needed} is needed. "
            "Check that the column names the right kind of scan."
        )
    if shape == tuple(image.shape):
        return image
    voxels: Any = image.dataobj  # an array or a proxy: both reshape without reading
    return nib.Nifti1Image(voxels.reshape(shape), image.affine, image.header)


def read_voxels(image: Any, dtype: Any = None) -> np.ndarray:
    """Return the scaled voxels without caching them on the image. Never write to the result."""
    try:
        voxels = image.dataobj
        if isinstance(voxels, ArrayProxy) and is_path(voxels.file_like):
            _check_file_size(voxels)
            if type(voxels) is ArrayProxy and str(voxels.file_like).endswith((".gz", ".mgz")):
                voxels = _decompress(voxels)
        return np.asarray(voxels, dtype=dtype)
    except _DAMAGE as error:
        raise _damaged(error) from error


def image_from_array(voxels: np.ndarray, affine: np.ndarray | None = None) -> Any:
    """Wrap an array of any real dtype as an image."""
    if voxels.dtype in (np.bool_, np.float16):
        voxels = voxels.astype(np.uint8 if voxels.dtype == np.bool_ else np.float32)
    return nib.Nifti1Image(voxels, np.eye(4) if affine is None else affine, dtype=voxels.dtype)


def _check_file_size(proxy: Any) -> None:
    """Refuse a file too small for its header's claim, which nibabel would allocate in full."""
    path, claimed = Path(proxy.file_like), math.prod(map(int, proxy.shape)) * proxy.dtype.itemsize
    if claimed > path.stat().st_size * _EXPANSION.get(path.suffix.lower(), math.inf):
        raise OSError(f"it is too small for the {claimed:,} bytes that its header claims")


def _decompress(proxy: Any) -> np.ndarray:
    """Read three times as fast as nibabel does, and on to the checksum, which it leaves out."""
    stored = np.empty(math.prod(map(int, proxy.shape)), proxy.dtype)
    with igzip.open(proxy.file_like) as file:
        file.seek(proxy.offset)
        for chunk in np.array_split(stored.view(np.uint8), 1 + stored.nbytes // _CHUNK_BYTES):
            if file.readinto(chunk) < len(chunk):
                raise EOFError("it ends before its last voxel")
        while file.read(_CHUNK_BYTES):
            pass
    stored = stored.reshape(proxy.shape, order=proxy.order)
    return apply_read_scaling(stored, np.float64(proxy.slope), np.float64(proxy.inter))


def _open(cell: Any) -> Any:
    if is_image(cell):
        return cell
    if isinstance(cell, np.ndarray):
        return image_from_array(cell)
    path = cell_path(cell) if is_path(cell) else None
    if path is None:
        raise ValueError(
            f"a {type(cell).__name__} is not an image. Give a path, a nibabel image or an array."
        )
    try:
        if path.suffix.lower() in PICTURE_SUFFIXES:
            with Image.open(path) as picture:
                return image_from_array(np.asarray(picture.convert("F")))
        return _open_mgz(path) if path.suffix == ".mgz" else nib.load(path)
    except FileNotFoundError:
        raise
    except (*_DAMAGE, Image.DecompressionBombError) as error:
        raise _damaged(error) from error


def _open_mgz(path: Path) -> Any:
    """Read the header with the faster decompressor, since it ends behind the voxels."""
    with igzip.open(path) as file:
        try:
            header = MGHHeader.from_fileobj(file)
        except (KeyError, TypeError, MGHError) as error:
            raise HeaderDataError("it has no MGH header") from error
    return nib.MGHImage(ArrayProxy(str(path), header), header.get_affine(), header)


def _damaged(error: Exception) -> ValueError:
    return ValueError(
        f"the file is truncated, damaged or not an image ({error}). Copy or download it again."
    )
