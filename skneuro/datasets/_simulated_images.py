"""Simulated T1 and BOLD images on the MNI template that nilearn ships."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from nibabel import Nifti1Image
from nibabel.affines import apply_affine, from_matvec
from nilearn.datasets import load_mni152_template
from numpy.typing import NDArray
from scipy import ndimage
from scipy.cluster.vq import kmeans2, vq
from sklearn.utils import Bunch

from ._simulated_series import Floats, share_out, slow_noise

N_NETWORK_MAPS = 10
N_PLANTED_REGIONS = 3
FIELD_OF_VIEW = np.array([180, 216, 180])
FIELD_CENTRE = np.array([0, -18, 18])


def simulate_images(
    rng: np.random.Generator,
    subjects: pd.DataFrame,
    shifts: Floats,
    images: Sequence[str],
    voxel_size: float,
    data_dir: str | os.PathLike[str] | None,
) -> tuple[pd.DataFrame, Bunch]:
    """Make the image columns, and tell where their effects lie."""

    def keep(image: Any, name: str) -> Any:
        if data_dir is None:
            return image
        # The prefix keeps a real scan in the same folder from being overwritten.
        path = Path(data_dir).expanduser().absolute() / f"simulated_{name}.nii.gz"
        path.parent.mkdir(parents=True, exist_ok=True)
        image.to_filename(path)
        return str(path)

    def region_strengths(rng: np.random.Generator, planted: NDArray[np.intp]) -> Floats:
        strengths = rng.normal(0, 0.3, (len(subjects), n_regions))
        own = shifts + rng.standard_normal(shifts.shape)
        strengths[:, planted] += share_out(own, len(planted))
        return strengths

    n_regions = subjects["series"].iloc[0].shape[1]
    n_planted = min(max(N_PLANTED_REGIONS, shifts.shape[1]), n_regions // 2)
    chosen = rng.permutation(n_regions)[: 2 * n_planted]
    structural, functional = np.sort(chosen.reshape(2, -1))
    fine = template_brain(voxel_size / 2)
    coarse = template_brain(voxel_size)
    fine_regions = parcellate(fine, n_regions)
    networks = network_maps(coarse)
    truth = Bunch(
        labels_img=keep(fine.image(fine_regions + 1), "labels"),
        mask_img=keep(coarse.image(np.ones(len(networks), np.uint8)), "mask"),
        network_maps=keep(coarse.image(networks.astype(np.float32)), "networks"),
        structural_labels=structural + 1,
        functional_labels=functional + 1,
    )

    # A stream each, so that one kind of image is the same with or without the other.
    t1_rng, bold_rng = rng.spawn(2)
    t1_strengths = region_strengths(t1_rng, structural)
    bold_strengths = region_strengths(bold_rng, functional)
    coarse_regions = parcellate(coarse, n_regions)
    rows = []
    for i, (name, subject) in enumerate(subjects.iterrows()):
        row: dict[str, Any] = {}
        if "t1" in images:
            t1 = simulate_t1(
                t1_rng,
                fine,
                fine_regions,
                t1_strengths[i],
                gain=subject["gain"],
                age=subject["age"],
            )
            row |= {"t1": keep(t1, f"{name}_T1w"), "labels": truth.labels_img}
        if "bold" in images:
            bold = simulate_bold(
                bold_rng,
                coarse,
                coarse_regions,
                bold_strengths[i],
                series=subject["series"],
                networks=networks,
                gain=subject["gain"],
                t_r=subject["t_r"],
            )
            row |= {
                "bold": keep(bold, f"{name}_bold"),
                "t_r": subject["t_r"],
                "mask": truth.mask_img,
            }
        rows.append(row)
    return pd.DataFrame(rows, index=subjects.index), truth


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
