"""The blur that comes before sampling an image on a coarser grid."""

import numpy as np


def antialias_sigmas(to_source: np.ndarray) -> np.ndarray:
    """Return, by source axis, the SD that widens a source voxel to a target voxel's variance."""
    return np.sqrt(np.maximum(np.square(to_source[:3, :3]).sum(axis=1) - 1, 0) / 12)
