"""Where an image's regions lie: under its labels, or in a grid of patches."""

from itertools import product
from typing import Any

import numpy as np
from nibabel.affines import voxel_sizes

from skneuro._base.volumes import Volume, cell_scaling


def place_labels(labels: dict[str, Any], image: Volume, located: bool) -> tuple[Volume, Volume]:
    """Put an image and its labels in one space, when either may be a bare array."""
    affine = labels["affine"]
    if not located or affine is None:
        if labels["shape"] == image.voxels.shape:
            affine = image.affine if affine is None else affine
            image = Volume(image.voxels, affine)
        elif affine is None and np.allclose(
            image.voxels.shape * voxel_sizes(image.affine), labels["shape"]
        ):
            affine = np.eye(4)  # The image was an array too, until a step made its grid finer.
        else:
            raise ValueError(
                f"the image has shape {image.voxels.shape} and its labels {labels['shape']}, and "
                "an array or a picture has no affine to align them by. Give both as NIfTI images."
            )
    return image, Volume(labels["voxels"], affine @ labels["to_whole"])


def patch_grid(image: Volume, grid: int) -> Volume:
    """Give labels 1, 2, ... that divide each long axis of the image into `grid` equal parts."""
    shape = np.array(image.voxels.shape)
    counts = np.where(shape > 1, grid, 1)
    if (shape < counts).any():
        raise ValueError(f"the image is under {grid} voxels across. Use a smaller grid.")
    voxels = np.arange(1, counts.prod() + 1, dtype=np.int32).reshape(counts)
    return Volume(voxels, image.affine @ cell_scaling(shape / counts))


def patch_names(grid: int, ndim: int) -> dict[int, str]:
    """Name the labels of `patch_grid` by their place along each axis."""
    places = product(map(str, range(grid)), repeat=ndim)
    return {label: "-".join(["patch", *place]) for label, place in enumerate(places, start=1)}
