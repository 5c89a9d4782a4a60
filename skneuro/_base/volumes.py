"""Volumes in world coordinates."""

from typing import Any, NamedTuple

import numpy as np
from nibabel.affines import from_matvec

from .cells import cell_path, is_path
from .images import PICTURE_SUFFIXES, load_image, read_voxels


class Volume(NamedTuple):
    """Three axes of voxels, and the affine from their indices to millimetres."""

    voxels: np.ndarray
    affine: np.ndarray

    def transpose(self, *axes: int) -> "Volume":
        """Reorder the axes, leaving every voxel where it is in the world."""
        return Volume(self.voxels.transpose(axes), self.affine[:, [*axes, 3]])

    def crop(self, box: tuple[slice, ...]) -> "Volume":
        """Keep a box of voxels, leaving them where they are in the world."""
        affine = self.affine.copy()
        affine[:, 3] = self.affine @ [*(span.start for span in box), 1]
        return Volume(self.voxels[box], affine)


def read_volume(cell: Any) -> Volume:
    """Read a volume or a slice."""
    image = load_image(cell, ndim=(2, 3))
    affine = np.eye(4) if image.affine is None else np.array(image.affine, dtype=np.float64)
    check_affine(affine)
    voxels = np.atleast_3d(read_voxels(image))
    if voxels.dtype.kind not in "iuf":
        raise ValueError("the voxels are colours or complex numbers. Save one real value for each.")
    return Volume(voxels, affine)


def check_affine(affine: np.ndarray | None) -> None:
    """Refuse an affine that does not place the voxels in the world."""
    if affine is None or not (np.isfinite(affine).all() and np.linalg.det(affine)):
        raise ValueError("the header gives no usable position for the voxels. Repair its affine.")


def has_affine(cell: Any) -> bool:
    """Tell whether the cell says where it lies; arrays and pictures do not."""
    path = cell_path(cell) if is_path(cell) else None
    return not (isinstance(cell, np.ndarray) or (path and path.suffix.lower() in PICTURE_SUFFIXES))


def cell_scaling(steps: Any) -> np.ndarray:
    """Map indices of voxels ``steps`` times as large to the old ones, from the same corner."""
    steps = np.asarray(steps, float)
    return from_matvec(np.diag(steps), (steps - 1) / 2)
