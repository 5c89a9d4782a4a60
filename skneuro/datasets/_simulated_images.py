"""Simulated T1 and BOLD images on the MNI template that nilearn ships."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from nibabel import Nifti1Image
from nibabel.affines import apply_affine, from_matvec
from nilearn.datasets import load_mni152_template
from numpy.typing import NDArray
from scipy import ndimage
from scipy.cluster.vq import kmeans2, vq

from ._simulated_series import Floats, slow_noise

N_NETWORK_MAPS = 10
FIELD_OF_VIEW = np.array([180, 216, 180])
FIELD_CENTRE = np.array([0, -18, 18])


@dataclass(frozen=True)
class Brain:
    """The template on one grid. Arrays other than ``mask`` list the mask's voxels."""

    affine: Floats
    mask: NDArray[np.bool_]
    coordinates: Floats
    intensity: Floats

    def image(self, values: NDArray[np.generic]) -> Nifti1Image:
        """Put one value, or one row of values, per voxel into an image."""
        data = np.zeros(self.mask.shape + values.shape[1:], values.dtype)
        data[self.mask] = values
        image = Nifti1Image(data, self.affine)
        image.header.set_xyzt_units("mm", "sec")
        return image


@cache
def template_brain(voxel_size: float) -> Brain:
    """Sample the template on a grid symmetric about x = 0; at 3 mm it is ABIDE's."""
    shape = (FIELD_OF_VIEW // voxel_size).astype(int) + 1
    steps = np.array([-1, 1, 1]) * voxel_size
    affine = from_matvec(np.diag(steps), FIELD_CENTRE - steps * (shape - 1) / 2)
    template = load_mni152_template(resolution=1)
    blurred = ndimage.uniform_filter(
        np.asarray(template.dataobj, np.float32), 2 * int(voxel_size / 2) + 1
    )
    to_template = np.linalg.inv(template.affine) @ affine
    data = ndimage.affine_transform(blurred, to_template, output_shape=tuple(shape), order=1)
    mask = ndimage.binary_fill_holes(data > 0.25)
    return Brain(affine, mask, apply_affine(affine, np.argwhere(mask)), data[mask])


def spread_centres(points: Floats, n_centres: int) -> Floats:
    """Spread centres evenly among points, in the same way on every call."""
    start = np.random.default_rng(0).choice(points, n_centres, replace=False)
    return np.asarray(kmeans2(points, start, minit="matrix")[0])


def parcellate(brain: Brain, n_regions: int) -> NDArray[np.int16]:
    """Give each voxel a region from 0 to ``n_regions - 1``, alike on every grid."""
    centres = spread_centres(template_brain(8.0).coordinates, n_regions)
    return np.asarray(vq(brain.coordinates, centres)[0], np.int16)


def network_maps(brain: Brain) -> Floats:
    """Make (voxels, networks) maps, each a blob and its mirror image."""

    def folded(points: Floats) -> Floats:
        return np.column_stack([np.abs(points[:, 0]), points[:, 1:]])

    centres = spread_centres(folded(template_brain(8.0).coordinates), N_NETWORK_MAPS)
    distances = np.linalg.norm(folded(brain.coordinates)[:, None] - centres, axis=2)
    return np.asarray(np.exp(-0.5 * (distances / 16) ** 2))


def simulate_t1(
    rng: np.random.Generator,
    brain: Brain,
    regions: NDArray[np.int16],
    strengths: Floats,
    *,
    gain: float,
    age: float,
) -> Nifti1Image:
    """Simulate a T1 whose regions grow darker and rougher with their strength."""
    tissue = brain.intensity ** (1.1 - age / 300) * np.exp(-0.04 * strengths)[regions]
    roughness = 0.05 * np.exp(0.25 * strengths)[regions]
    bias_field = np.exp(brain.coordinates @ rng.normal(0, 2e-4, 3))
    values = 800 * gain * bias_field * tissue * rng.lognormal(0, roughness)
    return brain.image(np.clip(values, 1, 2**15 - 1).astype(np.int16))


def simulate_bold(
    rng: np.random.Generator,
    brain: Brain,
    regions: NDArray[np.int16],
    strengths: Floats,
    *,
    series: Floats,
    networks: Floats,
    gain: float,
    t_r: float,
) -> Nifti1Image:
    """Simulate a run whose regions follow ``series`` more closely with strength."""
    n_volumes = len(series)
    percent_change = rng.standard_normal((len(regions), n_volumes), np.float32)
    percent_change += (0.45 * np.exp(0.3 * strengths) * series).T[regions]
    percent_change += networks @ slow_noise(rng, (n_volumes, N_NETWORK_MAPS), t_r).T
    percent_change += np.linspace(0, rng.normal(0, 0.3), n_volumes)
    baseline = 1000 * gain * (1.5 - 0.5 * brain.intensity[:, None])
    values = baseline * (1 + percent_change / 100)
    image = brain.image(np.clip(values, 1, 2**15 - 1).astype(np.int16))
    image.header.set_zooms((*image.header.get_zooms()[:3], t_r))
    return image
