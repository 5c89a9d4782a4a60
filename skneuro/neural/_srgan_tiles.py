"""Sharpen a scan of any size, tile by tile."""

import itertools
from typing import Any

import numpy as np
import torch

from skneuro._base.limits import MAX_VOXELS, check_limit

from ._slice_stacks import TISSUE_LEVEL, Stack, intensity_range, read_guides, standardised
from ._srgan_networks import WINDOW, Generator

_BATCH_VOXELS = 2**17  # output voxels in one pass, so that the fine layers stay in the cache
_MASKED_SHARE = 0.01


def sharpen(generator: Generator, low: Stack, guide_images: list[Any], tile_size: int) -> Stack:
    """Return the scan on the finer grid, in its own units."""
    scale = generator.scale
    remedy = "transform takes the coarse scans: degrade or crop this one, or use scale=2."
    check_limit(low.slices.size * scale**2, MAX_VOXELS, "output voxels", remedy)
    grid = low.grid.finer(scale)
    floor, span = intensity_range(low.slices)
    inputs = standardised(low.slices, floor, span)
    guides = read_guides(guide_images, grid, inputs > TISSUE_LEVEL, scale)

    # NaN and a masked-out background have no detail to restore.
    background = low.slices == floor
    flat = ~np.isfinite(low.slices) | (background & (background.mean() >= _MASKED_SHARE))
    sharp = _in_tiles(generator, inputs[:, None], guides, ~flat, tile_size)
    sharp *= span
    sharp += floor
    n_slices, n_rows, n_columns = flat.shape
    blocks = sharp.reshape(n_slices, n_rows, scale, n_columns, scale)
    np.copyto(blocks, low.slices[:, :, None, :, None], where=flat[:, :, None, :, None])
    return Stack(sharp, grid)


@torch.inference_mode()
def _in_tiles(
    generator: Generator, low: np.ndarray, guides: np.ndarray, wanted: np.ndarray, tile_size: int
) -> np.ndarray:
    """Run the generator wherever a tile holds a ``wanted`` voxel.

    Tiles start on the graph windows and overlap by the generator's whole
    reach, so the result is that of one pass.
    """
    scale, device = generator.scale, generator.encoder.weight.device
    n_slices, *plane = wanted.shape
    sharp = np.zeros((n_slices, plane[0] * scale, plane[1] * scale), np.float32)
    tile, halo = _whole_windows(tile_size), _whole_windows(generator.halo)
    for corner in itertools.product(*(range(0, size, tile) for size in plane)):
        start = np.array(corner)
        stop = np.minimum(start + tile, plane)
        first, last = np.maximum(start - halo, 0), np.minimum(stop + halo, plane)
        padding = [(0, 0), (0, 0), *((0, gap) for gap in (first - last) % WINDOW)]
        batch_size = max(1, _BATCH_VOXELS // ((last - first).prod() * scale**2))
        busy = np.flatnonzero(wanted[..., *_box(start, stop)].any(axis=(1, 2)))
        for slices in (busy[at : at + batch_size] for at in range(0, len(busy), batch_size)):
            inputs = (
                np.pad(
                    image[slices, :, *_box(first, last, zoom)], np.multiply(padding, zoom), "edge"
                )
                for image, zoom in ((low, 1), (guides, scale))
            )
            output = generator(*(torch.from_numpy(image).to(device) for image in inputs))
            core = output[:, 0, *_box(start - first, stop - first, scale)]
            sharp[slices, *_box(start, stop, scale)] = core.cpu().numpy()
    return sharp


def _whole_windows(size: int) -> int:
    return size + -size % WINDOW


def _box(start: np.ndarray, stop: np.ndarray, zoom: int = 1) -> tuple[slice, slice]:
    rows, columns = map(slice, start * zoom, stop * zoom)
    return rows, columns
