"""A set of voxels on a grid, and the ways between it and images."""

from functools import cached_property
from itertools import product
from typing import Any

import nibabel as nib
import numpy as np
from nibabel.affines import apply_affine, from_matvec, voxel_sizes
from scipy import ndimage, sparse

from skneuro._base.remembered import remembered

# In millimetres. A point halfway between two voxels then goes the same way in any axis order.
_TIE_BREAK = 1e-3
_ALIGNED_BYTES_KEPT = 2**26  # most runs of a cohort share one grid
_FWHM_PER_SIGMA = np.sqrt(8 * np.log(2))


class Voxels:
    """The voxels of a mask, listed in the order in which NIfTI stores them."""

    def __init__(self, mask: np.ndarray, affine: np.ndarray) -> None:
        self.mask, self.affine = mask, affine
        self.where = np.nonzero(mask.T)[::-1]
        self.indices = np.column_stack(self.where)

    def __len__(self) -> int:
        return len(self.indices)

    @cached_property
    def numbers(self) -> np.ndarray:
        """Each voxel's place in the list, on the grid; -1 outside the mask."""
        numbers = np.full(self.mask.shape, -1, np.int32)
        numbers[self.where] = np.arange(len(self))
        return numbers

    @cached_property
    def positions(self) -> np.ndarray:
        """The (voxels, 3) world coordinates."""
        return apply_affine(self.affine, self.indices)

    def select(self, keep: np.ndarray) -> "Voxels":
        """Keep the voxels that are marked in a list of booleans."""
        mask = self.mask.copy()
        mask[self.where] = keep
        return Voxels(mask, self.affine)

    def interpolator(self, points: np.ndarray) -> sparse.csr_array:
        """Return the (points, voxels) weights of linear interpolation at world coordinates."""
        places = _places(points, self.affine)
        floor = np.floor(places).astype(int)
        rows, columns, weights = [], [], []
        for corner in product(*({0, int(axis.any())} for axis in (places - floor).T)):
            cells = floor + corner
            weight = np.prod(1 - np.abs(places - cells), axis=1)
            number = ndimage.map_coordinates(self.numbers, cells.T, order=0, cval=-1)
            used = np.flatnonzero((weight > 0) & (number >= 0))
            rows.append(used)
            columns.append(number[used])
            weights.append(weight[used])
        entries = np.concatenate(weights), (np.concatenate(rows), np.concatenate(columns))
        return sparse.csr_array(entries, shape=(len(points), len(self)))

    def sample(self, maps: np.ndarray, affine: np.ndarray) -> np.ndarray:
        """Interpolate a 4-D array of maps linearly at the voxels, giving (voxels, maps)."""
        return _interpolate(maps, _places(self.positions, affine).T)

    def to_images(self, maps: list[np.ndarray], fwhm: float | None) -> list[Any]:
        """Turn (voxels,) or (voxels, k) arrays into images, smoothed within the mask."""
        sigmas = (fwhm or 0) / _FWHM_PER_SIGMA / voxel_sizes(self.affine)
        corner = self.indices.min(axis=0)
        in_box = tuple((self.indices - corner).T)
        box = np.zeros(np.ptp(self.indices, axis=0) + 1, order="F")

        def smooth(values: np.ndarray | float) -> np.ndarray:
            box[in_box] = values
            return ndimage.gaussian_filter(box.T, sigmas[::-1], mode="constant").T[in_box]

        # Dividing by the smoothed mask keeps the zeros outside from darkening the rim.
        coverage = smooth(1.0)
        images = []
        for values in maps:
            data = np.zeros(self.mask.shape + values.shape[1:], np.float32, order="F")
            data[self.where] = (np.apply_along_axis(smooth, 0, values).T / coverage).T
            images.append(nib.Nifti1Image(data, self.affine))
            images[-1].header.set_xyzt_units("mm")
        return images


def nearest_on_grid(
    values: np.ndarray, affine: np.ndarray, grid_shape: tuple[int, ...], grid_affine: np.ndarray
) -> np.ndarray:
    """Give each voxel of a grid the nearest of a volume's values, or 0 outside the volume."""
    if values.shape == grid_shape and np.allclose(affine, grid_affine, atol=1e-4):
        return values
    nudged = from_matvec(np.eye(3), [_TIE_BREAK] * 3) @ grid_affine
    return _nearest(values, np.linalg.solve(affine, nudged), tuple(map(int, grid_shape)))


@remembered(_ALIGNED_BYTES_KEPT)
def _nearest(values: np.ndarray, to_values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return ndimage.affine_transform(values, to_values, 0, shape, order=0, mode="grid-constant")


@remembered(_ALIGNED_BYTES_KEPT)
def _interpolate(maps: np.ndarray, places: np.ndarray) -> np.ndarray:
    return np.column_stack(
        [ndimage.map_coordinates(m, places, float, order=1) for m in np.moveaxis(maps, 3, 0)]
    )


def _places(points: np.ndarray, affine: np.ndarray) -> np.ndarray:
    """Turn world coordinates into indices, undoing the rounding of headers."""
    places = apply_affine(np.linalg.inv(affine), points)
    whole = np.rint(places)
    return np.where(np.abs(places - whole) < 1e-3, whole, places)
