"""Simulated axial slices of four diagnostic groups, in MRI and in coarse PET."""

from numbers import Integral, Real
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd
from nibabel.affines import from_matvec
from scipy import ndimage

from skneuro._base.cells import object_column
from skneuro._base.limits import check_limit
from skneuro._base.sklearn_private import Interval, Options, validate_params
from skneuro._base.splits import own_random_state

SHARES = {"AD": 0.22, "MCI": 0.51, "CN": 0.23, "EMCI": 0.04}
STAGES = {"CN": 0.0, "EMCI": 0.5, "MCI": 1.0, "AD": 2.0}
MAX_PIXELS = 2**29
_FIELD_OF_VIEW = 192.0  # mm


@validate_params(
    {
        "n_people": [Interval(Integral, 4, 100_000, closed="both")],
        "n_slices": [Interval(Integral, 1, 256, closed="both")],
        "size": [Interval(Integral, 16, 2048, closed="both")],
        "scale": [Options(Integral, {2, 4})],
        "effect_size": [Interval(Real, 0, 5, closed="both")],
        "random_state": ["random_state"],
    },
    prefer_skip_nested_validation=True,
)
def make_slice_cohort(
    n_people: int = 100,
    *,
    n_slices: int = 3,
    size: int = 64,
    scale: int = 4,
    effect_size: float = 2.0,
    random_state: int | np.random.RandomState | None = None,
) -> tuple[pd.DataFrame, pd.Series]:
    """Simulate brain slices of people with AD, MCI, early MCI or normal cognition.

    The groups hold 22, 51, 4 and 23 % of the people. With each stage of disease the
    ventricles widen and the cortex thins, and, independently, the posterior cortex
    takes up less tracer. A person's slices are alike, so split by ``X["person"]``.

    Parameters
    ----------
    n_people : int, default=100
        Each group gets at least one.
    n_slices : int, default=3
        The rows for each person.
    size : int, default=64
        The pixels along a side of the fine images, a multiple of ``scale``.
    scale : {2, 4}, default=4
        How many times coarser the PET is.
    effect_size : float, default=2.0
        The step from CN to MCI and from MCI to AD, in standard deviations between
        people. EMCI lies halfway up the first. At 0, ``X`` is unrelated to ``y``.
    random_state : int or RandomState, default=None

    Returns
    -------
    X : DataFrame of shape (n_people * n_slices, 4)
        ``person``, and the 2-D images ``mri``, ``pet`` and ``pet_fine``. ``pet`` is
        the block means of ``pet_fine``, plus noise.
    y : Series of str
        ``"AD"``, ``"MCI"``, ``"CN"`` or ``"EMCI"``.

    Examples
    --------
    >>> from skneuro.datasets import make_slice_cohort
    >>> X, y = make_slice_cohort(100, n_slices=1, size=16, random_state=0)
    >>> y.value_counts().to_dict()
    {'MCI': 51, 'CN': 23, 'AD': 22, 'EMCI': 4}
    """
    if size % scale:
        raise ValueError(f"size={size} must be a multiple of scale={scale}.")
    check_limit(n_people * n_slices * size**2, MAX_PIXELS, "pixels", "Lower n_people or size.")
    rng = own_random_state(random_state)
    counts = {name: max(1, round(share * n_people)) for name, share in SHARES.items()}
    counts["MCI"] += n_people - sum(counts.values())
    diagnoses = rng.permutation(np.repeat(list(counts), list(counts.values())))

    rows = []
    for diagnosis in diagnoses:
        atrophy, hypometabolism = effect_size * STAGES[diagnosis] + rng.standard_normal(2)
        for mri, pet in _person(n_slices, size, atrophy, hypometabolism, rng):
            coarse = pet.reshape(size // scale, scale, -1, scale).mean(axis=(1, 3))
            coarse += 0.02 * rng.standard_normal(coarse.shape) * (coarse > 0)
            rows.append([_as_image(pixels) for pixels in (mri, coarse, pet)])
    images = map(object_column, zip(*rows, strict=True))
    X = pd.DataFrame(dict(zip(["mri", "pet", "pet_fine"], images, strict=True)))
    X.insert(0, "person", np.repeat(np.arange(n_people), n_slices))
    return X, pd.Series(np.repeat(diagnoses, n_slices), name="diagnosis")


def _person(
    n_slices: int, size: int, atrophy: float, hypometabolism: float, rng: np.random.RandomState
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return each slice's MRI and PET."""
    across, along = (np.indices((size, size)) + 0.5) * 2 / size - 1
    width, length = (0.78, 0.9) * np.exp(0.03 * rng.standard_normal(2))
    mri_gain, pet_gain = np.exp(0.05 * rng.standard_normal(2))
    folds = ndimage.gaussian_filter(
        rng.standard_normal((n_slices, size, size)), (1, size / 32, size / 32)
    )

    def inside(margin: np.ndarray) -> np.ndarray:
        """Return each pixel's share of a region, from its distance to the border."""
        return np.clip(0.5 + margin * size / 2, 0, 1)

    slices = []
    for fold, height in zip(folds / folds.std(), np.linspace(0, 0.3, n_slices), strict=True):
        depth = np.sqrt(1 - height**2) - np.hypot(across / width, along / length)
        brain = inside(depth)
        below_pia = depth - 0.05 * np.abs(fold)
        tissue = inside(below_pia)
        white = inside(below_pia - 0.17 * np.exp(-0.08 * atrophy) - 0.04 * fold)
        horn = 0.08 * np.exp(0.1 * atrophy) * (1 - height)
        ventricles = inside(horn - np.hypot(np.abs(across) - 0.12, along / 2.5))
        grey, white = (tissue - white).clip(0) * (1 - ventricles), white * (1 - ventricles)
        posterior = np.exp(-((np.abs(across) - 0.5) ** 2 + (along + 0.45) ** 2) / 0.12)
        uptake = np.exp(-0.08 * hypometabolism * posterior)
        mri = 0.2 * brain + 0.4 * grey + 0.8 * white
        mri += 0.03 * brain * rng.standard_normal(brain.shape)
        slices.append(
            (400 * mri_gain * mri, pet_gain * (0.05 * brain + grey * uptake + 0.3 * white))
        )
    return slices


def _as_image(pixels: np.ndarray) -> Any:
    step = _FIELD_OF_VIEW / len(pixels)
    corner = (step - _FIELD_OF_VIEW) / 2
    affine = from_matvec(np.diag([step, step, 1]), [corner, corner, 0])
    return nib.Nifti1Image(pixels.astype(np.float32), affine)
