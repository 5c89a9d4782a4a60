"""Cut training patches from scans, and vary them."""

from typing import Any

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage
from torch import Tensor
from torch.nn import functional as F

from skneuro._base.subject_map import warn_subject

from ._slice_stacks import (
    TISSUE_LEVEL,
    Stack,
    aligned,
    block_means,
    intensity_range,
    open_scans,
    read_guides,
    standardised,
)
from ._srgan_networks import WINDOW

PATCH = 2 * WINDOW  # input voxels along a side
COVERS = 16  # patches over each tissue voxel: one for each place within a 4 x 4 block
_LESIONS_PER_PATCH = 4


def cut_patches(
    seed: int, *cells: Any, scale: int, paired: bool, max_patches: int
) -> tuple[np.ndarray, np.ndarray] | None:
    """Return one subject's standardised patches: the inputs, and the truths with their guides.

    With ``paired``, the last cell is the truth. Otherwise the first is,
    and each patch is degraded on blocks of its own.
    """
    image, *others = open_scans(*cells)
    source = Stack.read(image)
    low = source if paired else source.degraded(scale)
    floor, span = intensity_range(low.slices)
    if not span:
        warn_subject("the image is blank, so it is left out of training.")
        return None
    low_slices = standardised(low.slices, floor, span)
    tissue = low_slices > TISSUE_LEVEL
    grid = low.grid.finer(scale)
    if paired:
        *others, target = others
        truth = aligned(target, grid, tissue, scale)
        tissue &= np.isfinite(block_means(truth, scale))
        truth = _in_units_of(low_slices, truth, scale)
    else:
        truth = standardised(source.on(grid), floor, span)
    fine = np.concatenate([truth[:, None], read_guides(others, grid, tissue, scale)], axis=1)

    rng = np.random.default_rng(seed)
    count = min(max_patches, -(-COVERS * int(tissue.sum()) // PATCH**2))
    slices, *centres = rng.choice(np.argwhere(tissue), count).T
    corners = np.array(centres) - PATCH // 2
    if paired:
        patches = _windows(fine, slices, scale * corners, scale * PATCH)
        return _windows(low_slices[:, None], slices, corners, PATCH), patches
    corners = scale * corners + rng.integers(scale, size=corners.shape)
    patches = _windows(fine, slices, corners, scale * PATCH)
    return block_means(patches[:, :1], scale), patches


def varied(low: Tensor, fine: Tensor) -> tuple[Tensor, Tensor]:
    """Flip and transpose a batch, and give each patch's modalities another gain and gamma."""
    *flips, transpose = (torch.rand(3) < 0.5).tolist()
    axes = [axis for axis, flip in zip((2, 3), flips, strict=True) if flip]
    low, fine = low.flip(axes), fine.flip(axes)
    if transpose:
        low, fine = low.mT.contiguous(), fine.mT.contiguous()
    gain, gamma = torch.exp(0.15 * torch.randn(2, *fine.shape[:2], 1, 1))
    changed = gain * fine.sign() * fine.abs() ** gamma
    scale = fine.shape[-1] // low.shape[-1]
    return low + F.avg_pool2d(changed[:, :1] - fine[:, :1], scale), changed


def with_false_lesions(guides: Tensor, scale: int) -> tuple[Tensor, Tensor]:
    """Draw ellipses of any size, sharpness and contrast into the guides.

    Also return their masks, of shape (patches, lesions, rows, columns). Most are
    small, since those are the ones that the coarse image is least able to refute.
    """
    n_patches, n_guides, side, _ = guides.shape
    shape = (n_patches, _LESIONS_PER_PATCH, 1, 1)
    radius = 0.3 * scale * 8 ** torch.rand(shape) ** 2
    half_height, half_width = radius * torch.exp(0.2 * torch.randn(2, *shape))
    rows, columns = torch.arange(side) - side * torch.rand(2, *shape)
    distance = torch.hypot(rows.mT / half_height, columns / half_width)
    blur = 0.01 + 2 * torch.rand(shape) ** 2
    lesions = ((1 - distance) * radius / blur + 0.5).clamp(0, 1).to(guides.device)
    contrast = 0.6 * torch.randn(n_patches, n_guides, _LESIONS_PER_PATCH).to(guides.device)
    in_tissue = guides > TISSUE_LEVEL
    drawn = guides + torch.einsum("ngl,nlij->ngij", contrast, lesions)
    # The darkest lesions become holes in the mask, which must not be trusted either.
    return torch.where(in_tissue, drawn.clamp(min=0), guides), lesions


def _windows(images: np.ndarray, slices: np.ndarray, corners: np.ndarray, side: int) -> np.ndarray:
    """Cut squares, moved inwards where they would overhang."""
    gaps = [(0, 0), (0, 0)] + [(0, max(side - size, 0)) for size in images.shape[2:]]
    if np.any(gaps):
        images = np.pad(images, gaps)
    rows, columns = corners.clip(0, np.subtract(images.shape[2:], side)[:, None])
    return sliding_window_view(images, (side, side), axis=(2, 3))[slices, :, rows, columns]


def _in_units_of(low: np.ndarray, truth: np.ndarray, scale: int) -> np.ndarray:
    """Match a target's gain and offset to the input, and let the input fill its gaps."""
    means = block_means(truth, scale)
    known = np.isfinite(means)
    # Smoothing first keeps the input's own noise and blur out of the gain.
    weight = ndimage.uniform_filter(known.astype(np.float32), (1, 3, 3))[known]
    wanted, found = (
        ndimage.uniform_filter(np.where(known, image, 0), (1, 3, 3))[known] / weight
        for image in (low, means)
    )
    if not np.ptp(found):
        raise ValueError("the target is blank where the image lies. Check the file and its space.")
    matched = (truth - found.mean()) * (wanted.std() / found.std()) + wanted.mean()
    return np.where(np.isfinite(matched), matched, low.repeat(scale, 1).repeat(scale, 2))
