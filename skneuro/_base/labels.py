"""Label images: reading them, checking them and naming them."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from .limits import check_limit
from .messages import about
from .volumes import Volume, has_affine, read_volume

MAX_REGIONS = 10_000
# FreeSurfer numbers each hemisphere's parcels 1 to 75, and 42 is the medial wall.
DESTRIEUX = [side + parcel for side in (11100, 12100) for parcel in range(1, 76) if parcel != 42]
_INTENSITY_REMEDY = "Pass the image first and its labels second, and check that they are labels."


def read_labels(cell: Any) -> dict[str, Any]:
    """Read a label image into plain data, cropped to its labels.

    ``voxels`` is the crop, and ``to_whole`` maps its indices to those of the whole
    image, which has ``shape`` and ``affine``. An array or a picture has no affine.
    """
    whole = read_volume(cell)
    labels = Volume(whole.voxels, np.eye(4))
    if labels.voxels.flags.f_contiguous:
        labels = labels.transpose(2, 1, 0)
    voxels, to_whole = labels.crop(_nonzero_box(labels.voxels))
    voxels = _whole_numbers(voxels)
    if _looks_like_intensities(voxels):
        raise ValueError(
            "the label image looks like an intensity image: its values are scattered, "
            f"and form no regions. {_INTENSITY_REMEDY}"
        )
    affine = whole.affine if has_affine(cell) else None
    return {"voxels": voxels, "to_whole": to_whole, "shape": whole.voxels.shape, "affine": affine}


def label_values(voxels: np.ndarray) -> np.ndarray:
    """Give the sorted labels that occur, without the background's 0."""
    flat = voxels.reshape(-1)
    values = np.union1d(flat[:1], flat[1:][flat[1:] != flat[:-1]])
    return values[values != 0].astype(np.int64)


def check_region_count(count: int) -> None:
    """Refuse more regions than any atlas has."""
    check_limit(count, MAX_REGIONS, "regions", "Choose some with labels, or a coarser atlas.")


def open_atlas(labels_img: Any) -> tuple[dict[str, Any], dict[int, str]]:
    """Read an atlas, and name its regions: by number, unless their names are known."""
    names = {}
    if isinstance(labels_img, str) and labels_img == "destrieux":
        from nilearn.datasets import fetch_atlas_destrieux_2009

        fetched = fetch_atlas_destrieux_2009(verbose=0)
        labels_img, names = fetched.maps, dict(enumerate(fetched.labels))
    with about("labels_img"):
        atlas = read_labels(labels_img)
    regions = {
        label: names.get(label, str(label)) for label in label_values(atlas["voxels"]).tolist()
    }
    return atlas, {label: name for label, name in regions.items() if "Medial_wall" not in name}


def chosen_regions(labels: Any, known: Mapping[int, str]) -> dict[int, str]:
    """Turn the ``labels`` parameter into a name for each label."""
    values = DESTRIEUX if isinstance(labels, str) else list(dict.fromkeys(labels))
    if not all(isinstance(value, Real) and float(value).is_integer() for value in values):
        raise ValueError("labels must be the label image's numbers, or a dict {number: name}.")
    names = labels if isinstance(labels, Mapping) else known
    regions = {int(value): str(names.get(value, int(value))) for value in values if value != 0}
    if not regions or len(set(regions.values())) < len(regions):
        raise ValueError("labels needs at least one label other than 0, and no name twice.")
    return regions


def _nonzero_box(voxels: np.ndarray) -> tuple[slice, ...]:
    # Zero has no set bit in any byte order, so this scan needs no conversion.
    bits = voxels.view(f"u{voxels.itemsize}")
    rows = bits.max(axis=2)
    if not rows.any():
        raise ValueError("the label image is empty: every voxel is 0. Check the segmentation.")
    first, second = _span(rows.any(axis=1)), _span(rows.any(axis=0))
    return first, second, _span(bits[first, second].max(axis=0).any(axis=0))


def _span(occupied: np.ndarray) -> slice:
    where = np.flatnonzero(occupied)
    return slice(where[0], where[-1] + 1)


def _whole_numbers(voxels: np.ndarray) -> np.ndarray:
    if voxels.dtype.kind == "f":
        voxels = np.where(np.isnan(voxels), 0, voxels)
        whole = np.rint(voxels)
        # Labels saved as scaled integers come back a little off.
        if not np.abs(voxels - whole).max() < 0.1 or not whole.any():
            raise ValueError(
                "the label image holds fractions, as an intensity image or a probabilistic "
                f"atlas does. {_INTENSITY_REMEDY}"
            )
        voxels = whole
    if not np.can_cast(voxels.dtype, np.int32) and np.abs(voxels).max() >= 2**31:
        raise ValueError("the label image has values past 2**31. Renumber its regions.")
    return np.array(voxels, dtype=np.int32, order="C")


def _looks_like_intensities(voxels: np.ndarray) -> bool:
    """Tell whether many values each lie all over the image, and seldom beside themselves."""
    lines = voxels.reshape(-1, voxels.shape[2] if voxels.shape[2] > 1 else voxels.shape[1])
    step = 1 + 2 * (voxels.size // 100_000)
    line, column = np.nonzero(lines[::step, :-1])
    line *= step
    sample = lines[line, column]
    _, group, sizes = np.unique(sample, return_inverse=True, return_counts=True)
    if len(sizes) <= 16 or np.mean(sample == lines[line, column + 1]) > 0.5:
        return False
    places = np.array(np.unravel_index(line * lines.shape[1] + column, voxels.shape))
    centres = np.array([np.bincount(group, place) / sizes for place in places])
    within = np.sum((places - centres[:, group]) ** 2) / max(len(sample) - len(sizes), 1)
    return bool(within > 0.6 * places.var(axis=1).sum() or len(sample) == len(sizes))
