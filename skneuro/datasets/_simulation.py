"""A simulated cohort whose only link to the diagnosis is a planted effect."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from ._simulated_series import choose_edges, simulate_series, site_loadings


def make_cohort(
    n_subjects: int = 100,
    *,
    n_regions: int = 20,
    n_sites: int = 3,
    n_classes: int = 2,
    weights: Sequence[float] | None = None,
    effect_size: float = 1.0,
    return_truth: bool = False,
    random_state: int | np.random.RandomState | None = None,
) -> tuple[Any, ...]:
    """Simulate a multi-site cohort with a planted effect."""
    if isinstance(random_state, np.random.RandomState):
        random_state = int(random_state.randint(2**31))
    rng = np.random.default_rng(random_state)
    shares = np.ones(n_classes) if weights is None else np.asarray(weights, float)
    bounds = np.round(np.cumsum(shares) / shares.sum() * n_subjects).astype(int)
    classes = rng.permutation(
        np.repeat(np.arange(n_classes), np.diff(bounds, prepend=0))
    )
    sites = rng.permutation(np.arange(n_subjects) % n_sites)
    t_r = np.resize([2.0, 2.5, 1.5], n_sites)[sites]
    n_volumes = rng.integers(130, 220, n_sites)[sites] - rng.integers(0, 12, n_subjects)
    age = np.clip(
        rng.uniform(20, 40, n_sites)[sites] + rng.normal(0, 8, n_subjects), 7, 80
    ).round(1)
    mean_fd = rng.lognormal(np.log(0.12), 0.5, n_subjects).round(3)
    edges = choose_edges(rng, n_regions)
    loadings = site_loadings(rng, n_regions, n_sites)
    k = np.arange(len(edges))
    shifts = (classes[:, None] == 1 + k % (n_classes - 1)) - 0.5
    strengths = (-1.0) ** k * effect_size * shifts + rng.standard_normal(shifts.shape)
    index = pd.Index([f"sub-{i + 1:04d}" for i in range(n_subjects)], name="subject")
    series = [
        simulate_series(
            rng,
            loadings[sites[i]],
            edges,
            strengths[i],
            n_volumes=n_volumes[i],
            t_r=t_r[i],
            age=age[i],
            mean_fd=mean_fd[i],
        )
        for i in range(n_subjects)
    ]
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
    return (X, y, Bunch(edges=edges)) if return_truth else (X, y)
