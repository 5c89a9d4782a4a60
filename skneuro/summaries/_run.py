"""Read the series of one BOLD run, within its mask."""

from typing import Any

import nibabel as nib
import numpy as np
from nibabel.arrayproxy import ArrayProxy

from skneuro._base.images import load_image, read_voxels
from skneuro._base.limits import check_limit
from skneuro._base.subject_map import warn_subject
from skneuro._base.volumes import Volume, check_affine, read_volume

from ._chunks import by_rows
from ._voxels import Voxels, nearest_on_grid

MIN_VOLUMES = 5
MAX_VOLUMES = 20_000
MAX_MAPS = 2048
LARGEST_BRAIN_MM3 = 3e6


def open_run(cell: Any) -> Any:
    """Open a 4-D image and check its header."""
    image = load_image(cell, ndim=4)
    n_volumes = image.shape[3]
    check_limit(n_volumes, MAX_VOLUMES, "volumes", "Split the run.")
    if n_volumes < MIN_VOLUMES:
        raise ValueError(
            f"the run has {n_volumes} volumes, and at least {MIN_VOLUMES} are needed. Check that "
            "the first column holds the BOLD runs."
        )
    check_affine(image.affine)
    if image.get_data_dtype().kind not in "iuf":
        raise ValueError("the voxels are colours or complex numbers. Save the magnitude alone.")
    return image


def read_mask(cell: Any) -> Volume:
    """Read a binary image, in any coding."""
    voxels, affine = read_volume(cell)
    # Scaled integers leave a background that is only nearly zero.
    sizes = np.abs(np.nan_to_num(voxels), dtype=np.float32)
    mask = sizes > 0.01 * sizes.max()
    if not mask.any():
        raise ValueError("the mask is empty: every voxel is 0. Check the mask.")
    if sizes[mask].min() < 0.99 * sizes.max():
        raise ValueError(
            "the mask is not binary: it looks like an intensity, probability or label image. "
            "Threshold it, for example with nilearn.image.binarize_img."
        )
    return Volume(mask.view(np.uint8), affine)


def gather_masks(shared: dict[str, np.ndarray] | None, own: Any) -> list[Volume]:
    """List whichever there are of the fitted mask and the subject's own."""
    return ([Volume(**shared)] if shared else []) + ([] if own is None else [read_mask(own)])


def read_maps(cell: Any) -> dict[str, np.ndarray]:
    """Copy one map or a 4-D image of maps into plain arrays, with 0 where they are not finite."""
    image = load_image(cell, ndim=(3, 4))
    check_limit(int(np.prod(image.shape[3:])), MAX_MAPS, "maps", "Check that these are maps.")
    voxels = np.nan_to_num(read_voxels(image, np.float32), posinf=0, neginf=0)
    return {"voxels": voxels.reshape(*image.shape[:3], -1), "affine": np.array(image.affine)}


class Run:
    """The voxels of a 4-D image, read once and left in their stored type."""

    def __init__(self, cell: Any) -> None:
        image = open_run(cell)
        self.affine, self.shape = image.affine, tuple(image.shape[:3])
        self.slope, self.intercept = 1.0, 0.0
        if type(proxy := image.dataobj) is ArrayProxy:
            # Scaling the whole image would take four times the memory of its 16-bit integers.
            self.slope, self.intercept = float(proxy.slope), float(proxy.inter)
            unscaled = ArrayProxy(proxy.file_like, (proxy.shape, proxy.dtype, proxy.offset, 1, 0))
            image = nib.Nifti1Image(unscaled, self.affine, dtype=proxy.dtype)
        self.stored = read_voxels(image)

    def on_grid(self, volume: Volume) -> np.ndarray:
        """Bring a mask or labels to the run's grid."""
        return nearest_on_grid(*volume, self.shape, self.affine)

    def within(self, masks: list[Volume], what: str, n_jobs: int) -> tuple[Voxels, np.ndarray]:
        """Return the voxels that lie in every mask, and their (voxels, time) values."""
        voxels = Voxels(np.all([self.on_grid(mask) for mask in masks], axis=0), self.affine)
        x, y, z = voxels.where
        is_scaled = (self.slope, self.intercept) != (1, 0)
        dtype = np.result_type(self.stored.dtype, np.float64 if is_scaled else np.float32)

        def gather(rows: slice) -> np.ndarray:
            values = self.stored[x[rows], y[rows], z[rows]].astype(dtype, copy=False)
            return values * self.slope + self.intercept if is_scaled else values

        series = by_rows(gather, (len(voxels), self.stored.shape[3]), n_jobs)
        self._check_overlap(int(varies(series).sum()), masks, what)
        return voxels, series

    def brain(self) -> Volume:
        """Mark the voxels that vary, without the dark background if they are too many."""
        mask = varies(self.stored)
        if not mask.any():
            raise ValueError("no voxel varies over time without a NaN. Check the scan.")
        if mask.sum() * _volume(self.affine) > LARGEST_BRAIN_MM3:
            warn_subject(
                "the scan reaches beyond the brain and has no mask, so the maps may include the "
                "scalp. Pass mask_img, or add a column of masks."
            )
            before, last = (self.stored[..., -2:][mask] * self.slope + self.intercept).T
            bright = np.percentile(last, 98)
            if bright > 10 * np.median(np.abs(last - before)):  # not once the mean is removed
                means = self.stored.mean(axis=3)[mask] * self.slope + self.intercept
                mask[mask] = means > bright / 10
        return Volume(mask.view(np.uint8), self.affine)

    def _check_overlap(self, n_varying: int, masks: list[Volume], what: str) -> None:
        """Refuse masks that mostly miss the scan, unless they hold most of it."""
        smallest = min(np.count_nonzero(voxels) * _volume(affine) for voxels, affine in masks)
        share = n_varying * _volume(self.affine) / smallest
        is_suspect = share < 0.5 and min(self.shape) > 1
        if not n_varying or (is_suspect and n_varying < varies(self.stored).sum() / 2):
            raise ValueError(
                f"{share:.0%} of the {what} lies on voxels that vary over time. The scan and the "
                f"{what} may be in different spaces: register one to the other."
            )


def varies(series: np.ndarray) -> np.ndarray:
    """Tell which series, along the last axis, are finite and not constant."""
    lowest, highest = series.min(axis=-1), series.max(axis=-1)
    return (-np.inf < lowest) & (lowest < highest) & (highest < np.inf)


def _volume(affine: np.ndarray) -> float:
    return abs(float(np.linalg.det(affine)))
