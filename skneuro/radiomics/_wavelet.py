"""One level of the stationary wavelet transform, evaluated at chosen voxels."""

import math
from itertools import product

import numpy as np
import pywt

from skneuro._base.compiled import kernel


def wavelet_bands(ndim: int) -> list[str]:
    """Name the bands in the order of `filter_voxels`; the letters follow the axes."""
    return ["wavelet-" + "".join(letters) for letters in product("LH", repeat=ndim)]


def filter_banks(wavelet: str, ndim: int) -> tuple[np.ndarray, ...]:
    """Give the (filters, taps) of three axes. A slice lies in the last two."""
    bank = np.array(pywt.Wavelet(wavelet).filter_bank[:2])
    return (bank if ndim == 3 else np.ones((1, 1)), bank, bank)


def band_gains(wavelet: str, ndim: int) -> np.ndarray:
    """Give what an image of ones becomes: in the original, then in each wavelet band."""
    sums = [bank.sum(axis=1) for bank in filter_banks(wavelet, ndim)]
    return np.array([1.0, *(math.prod(gains) for gains in product(*sums))])


def with_margins(
    image: np.ndarray, box: tuple[slice, ...], banks: tuple[np.ndarray, ...]
) -> np.ndarray:
    """Copy a box of the image, and the periodic margins that the filters reach."""
    wrapped = {}
    for axis, (span, bank, size) in enumerate(zip(box, banks, image.shape, strict=True)):
        taps = bank.shape[1]
        start, stop = span.start - (taps - 1) // 2, span.stop + taps // 2
        if start >= 0 and stop <= size:
            image = image[(slice(None),) * axis + (slice(start, stop),)]
        else:
            # An odd axis gains one wrapped sample, which makes its period even.
            wrapped[axis] = np.arange(start, stop) % (size + size % 2) % size
    for axis, indices in wrapped.items():
        image = image[(slice(None),) * axis + (indices,)]
    return np.array(image, dtype=np.float64, order="C")


@kernel()
def _convolve(signal: np.ndarray, taps: np.ndarray, step: int, out: np.ndarray) -> None:
    """Filter a flat array along the axis whose samples lie `step` apart."""
    for i in range(len(out)):
        out[i] = 0.0
    for k in range(len(taps)):
        tap, shifted = taps[k], signal[(len(taps) - 1 - k) * step :]
        for i in range(len(out)):
            out[i] += tap * shifted[i]


@kernel()
def filter_voxels(
    block: np.ndarray, banks: tuple[np.ndarray, ...], slots: np.ndarray, values: np.ndarray
) -> None:
    """Write every band of voxel v to `values[:, slots[v]]`, unless its slot is negative.

    Along each axis, y[n] = sum_k h[k] x[n + len(h) // 2 - k]. `block` comes from
    `with_margins`. The work goes row by row, so no band is ever held whole, and
    sums run in PyWavelets' order, so that no rounding moves a voxel to another bin.
    """
    first, second, third = banks
    _, height, width = block.shape
    flat = block.reshape(-1)
    plane = np.empty((height, width))
    flat_plane = plane.reshape(-1)
    row = np.empty(width)
    last_tap = third.shape[1] - 1
    columns = np.empty(width, np.intp)
    for i in range(slots.shape[0]):
        for a in range(len(first)):
            for j in range(height):
                _convolve(flat[(i * height + j) * width :], first[a], height * width, plane[j])
            for j in range(slots.shape[1]):
                count = 0
                for k in range(slots.shape[2]):
                    columns[count] = k
                    count += slots[i, j, k] >= 0
                for b in range(2 if count else 0):
                    _convolve(flat_plane[j * width :], second[b], width, row)
                    band = 4 * a + 2 * b
                    for k in columns[:count]:
                        low = high = 0.0
                        for tap in range(last_tap + 1):
                            sample = row[np.uintp(k + last_tap - tap)]
                            low += third[0, tap] * sample
                            high += third[1, tap] * sample
                        values[band, slots[i, j, k]] = low
                        values[band + 1, slots[i, j, k]] = high
