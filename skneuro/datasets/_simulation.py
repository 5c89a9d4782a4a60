"""A simulated cohort whose only link to the diagnosis is a planted effect."""

import os
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils import Bunch

from skneuro._base.cells import as_list
from skneuro._base.limits import check_limit
from skneuro._base.sklearn_private import Interval, validate_params

from ._simulated_series import choose_edges, share_out, simulate_series, site_loadings

N_PLANTED_EDGES = 10
TYPICAL_N_VOLUMES = 170
MAX_VALUES_IN_MEMORY = 2 * 10**9


@validate_params(
    {
        "n_subjects": [Interval(Integral, 1, 100_000, closed="both")],
        "n_regions": [Interval(Integral, 2, 1000, closed="both")],
        "n_volumes": [Interval(Integral, 20, 5000, closed="both")],
        "n_sites": [Interval(Integral, 1, 1000, closed="both")],
        "n_classes": [Interval(Integral, 2, None, closed="left")],
        "weights": ["array-like", None],
        "effect_size": [Interval(Real, 0, 20, closed="both")],
        "images": [str, list, tuple],
        "voxel_size": [Interval(Real, 2, 20, closed="both")],
        "data_dir": [str, os.PathLike, None],
        "return_truth": ["boolean"],
        "random_state": ["random_state"],
    },
    prefer_skip_nested_validation=True,
)
def make_cohort(
    n_subjects: int = 100,
    *,
    n_regions: int = 20,
    n_volumes: int = TYPICAL_N_VOLUMES,
    n_sites: int = 3,
    n_classes: int = 2,
    weights: Sequence[float] | None = None,
    effect_size: float = 1.0,
    images: str | Sequence[str] = (),
    voxel_size: float = 8.0,
    data_dir: str | os.PathLike[str] | None = None,
    return_truth: bool = False,
    random_state: int | np.random.RandomState | None = None,
) -> tuple[Any, ...]:
    """Simulate a multi-site cohort with a planted effect.

    Sites differ in repetition time, scan length, age and connectivity. Subjects
    differ in all but the first, and in motion. None of that is related to ``y``:
    only the planted effects are.

    Parameters
    ----------
    n_subjects : int, default=100
        The number of rows, at most 100,000.
    n_regions : int, default=20
        The number of regions in the series and in the label image, at most 1,000.
    n_volumes : int, default=170
        The typical length of a scan. Lengths vary by up to 30 % around it.
    n_sites : int, default=3
        The number of sites, which are equal in size.
    n_classes : int, default=2
        Class 0 is the controls. The other classes share out the planted edges and
        regions, so that each has its own.
    weights : sequence of float, default=None
        The relative size of each class. By default they are equal.
    effect_size : float, default=1.0
        How far patients lie from controls, in standard deviations between subjects
        (Cohen's d), in the strength of each planted edge, of the structural effect
        and of the functional effect. These strengths vary independently. At 0,
        nothing in ``X`` is related to ``y``.
    images : {"t1", "bold"} or a sequence of them, default=()
        The images to simulate as well, in MNI space. The structural effect makes
        regions of the T1 darker and rougher. The functional effect makes other
        regions of the BOLD run fluctuate more, and more in step. Each region of the
        run follows its column of ``series``, so the run holds the planted edges too.
    voxel_size : float, default=8.0
        The voxel size of the BOLD run, from 2 to 20 mm; the T1's is half of it. At 3,
        the grid is that of ABIDE's derivatives.
    data_dir : path, default=None
        The folder to write the images to. By default they stay in memory.
    return_truth : bool, default=False
        Whether to return what was planted, and where.
    random_state : int or RandomState, default=None
        The seed.

    Returns
    -------
    X : DataFrame
        One row per subject, with ``series`` of shape (time, regions), ``site``,
        ``age``, ``sex`` and ``mean_fd``. ``"t1"`` adds ``t1`` and ``labels``, and
        ``"bold"`` adds ``bold``, ``t_r`` and ``mask``.
    y : Series
        The classes, from 0.
    truth : Bunch
        Only with ``return_truth``. ``edges`` holds the planted pairs of regions
        i < j, one a row. With ``images`` there are also ``labels_img``, where region
        i has the label i + 1, ``mask_img``, ten ``network_maps``, and the planted
        ``structural_labels`` and ``functional_labels``.

    Examples
    --------
    >>> from skneuro.datasets import make_cohort
    >>> X, y, truth = make_cohort(10, return_truth=True, random_state=0)
    >>> list(X.columns)
    ['series', 'site', 'age', 'sex', 'mean_fd']
    >>> truth.edges.shape
    (10, 2)
    """
    images = as_list(images)
    if not set(images) <= {"t1", "bold"}:
        raise ValueError(f"images may hold 't1' and 'bold', got {images}.")
    if n_regions < 2 * (n_classes - 1):
        raise ValueError(
            f"{n_classes} classes need n_regions of at least {2 * (n_classes - 1)}, so "
            "that each has an effect of its own."
        )
    n_values = n_subjects * n_volumes * n_regions
    if data_dir is None:
        n_voxels = (200 / voxel_size) ** 3
        n_maps = n_volumes * ("bold" in images) + 8 * ("t1" in images)
        n_values += int(n_subjects * n_voxels * n_maps)
    remedy = "Make the cohort smaller, or pass data_dir to write its images to files."
    check_limit(n_values, MAX_VALUES_IN_MEMORY, "values in memory", remedy)
    if isinstance(random_state, np.random.RandomState):
        random_state = int(random_state.randint(2**31 - 1))
    rng = np.random.default_rng(random_state)

    classes = rng.permutation(_class_labels(n_subjects, n_classes, weights))
    sites = rng.permutation(np.arange(n_subjects) % n_sites)
    t_r = np.resize([2.0, 2.5, 1.5], n_sites)[sites]
    lengths = rng.integers(130, 220, n_sites)[sites] - rng.integers(0, 12, n_subjects)
    lengths = lengths * n_volumes // TYPICAL_N_VOLUMES
    age = rng.uniform(20, 40, n_sites)[sites] + rng.normal(0, 8, n_subjects)
    age = age.clip(7, 80).round(1)
    mean_fd = rng.lognormal(np.log(0.12), 0.5, n_subjects).round(3)

    # One column per class of patients: who belongs to it, in effect sizes.
    shifts = effect_size * ((classes[:, None] == np.arange(1, n_classes)) - 0.5)
    n_edges = min(max(N_PLANTED_EDGES, n_classes - 1), n_regions // 2)
    edges = choose_edges(rng, n_regions, n_edges)
    loadings = site_loadings(rng, n_regions, n_sites)
    strengths = share_out(shifts, n_edges) * np.resize([1, -1], n_edges)
    strengths += rng.standard_normal(strengths.shape)
    series = [
        simulate_series(
            rng,
            loadings[sites[i]],
            edges,
            strengths[i],
            n_volumes=lengths[i],
            t_r=t_r[i],
            age=age[i],
            mean_fd=mean_fd[i],
        )
        for i in range(n_subjects)
    ]

    index = pd.Index([f"sub-{i + 1:04d}" for i in range(n_subjects)], name="subject")
    X = pd.DataFrame(
        {
            "series": pd.Series(series, index=index, dtype=object),
            "site": [f"site-{site + 1}" for site in sites],
            "age": age,
            "sex": rng.choice(["F", "M"], n_subjects),
            "mean_fd": mean_fd,
        },
        index=index,
    )
    y = pd.Series(classes, index=index, name="diagnosis")
    truth = Bunch(edges=edges)
    if images:
        from ._simulated_images import simulate_images  # nilearn takes a second to import

        gains = rng.lognormal(0, 0.04, n_sites)[sites]
        subjects = X.assign(t_r=t_r, gain=gains)
        columns, planted = simulate_images(
            rng, subjects, shifts, images, float(voxel_size), data_dir
        )
        X = X.join(columns)
        truth.update(planted)
    return (X, y, truth) if return_truth else (X, y)


def _class_labels(
    n_subjects: int, n_classes: int, weights: Sequence[float] | None
) -> NDArray[np.intp]:
    """List each subject's class, in order, with sizes as near ``weights`` as can be."""
    shares = np.ones(n_classes) if weights is None else np.asarray(weights, float)
    if shares.shape != (n_classes,) or not np.all((shares > 0) & np.isfinite(shares)):
        raise ValueError(
            f"weights must be {n_classes} positive numbers, one for each class, got {weights}."
        )
    bounds = np.round(np.cumsum(shares) / shares.sum() * n_subjects).astype(int)
    return np.repeat(np.arange(n_classes), np.diff(bounds, prepend=0))
