"""What the sweeps share: simulated inputs of any size, and fair conditions."""

import contextlib

import numpy as np
import pandas as pd
import torch
from threadpoolctl import threadpool_limits
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.harness import Limit, best_time
from skneuro.connectome import _connectome, _series
from skneuro.datasets import _ids, make_cohort
from skneuro.summaries import _voxels

REMEMBERED = [
    _series._parse_text,
    _connectome._remembered_tangent_edges,
    _connectome._whitening,
    _voxels._nearest,
    _voxels._interpolate,
    _ids.id_key,
]


@contextlib.contextmanager
def single_thread():
    """Give BLAS and torch one thread."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        torch.set_num_threads(before)


def afresh(function):
    """Make each call start without what a process remembers from the last."""

    def run():
        for kept in REMEMBERED:
            kept.cache_clear()
        return function()

    return run


def series_cohort(n_subjects, n_regions, n_volumes):
    """Return a cohort whose series all have exactly this shape."""
    X, y = make_cohort(
        n_subjects, n_regions=n_regions, n_volumes=3 * n_volumes // 2, n_sites=5, random_state=1
    )
    return X.assign(series=X["series"].map(lambda series: series[:n_volumes].copy())), y


def feature_table(n_subjects, n_columns):
    """Return two views of correlated features with a weak effect, phenotypes, and labels."""
    rng = np.random.default_rng(1)
    y = np.arange(n_subjects) % 2
    values = rng.standard_normal((n_subjects, n_columns))
    values += rng.standard_normal((n_subjects, 10)) @ rng.normal(0, 0.3, (10, n_columns))
    values[:, :: n_columns // 20] += 0.4 * y[:, None]
    names = [f"{'ab'[2 * column // n_columns]}__{column}" for column in range(n_columns)]
    people = pd.DataFrame(
        {
            "site": rng.permutation(np.arange(n_subjects) % min(n_subjects // 10, 20)).astype(str),
            "age": rng.uniform(8, 60, n_subjects),
            "sex": rng.choice(["F", "M"], n_subjects),
        }
    )
    return pd.DataFrame(values, columns=names), people, y


def multiplications(function):
    """Return the limit of a network: its products, at the speed of a large matrix product."""
    with FlopCounterMode(display=False) as counter:
        function()
    square = torch.ones(1024, 1024)
    best_time(lambda: square @ square, 1)
    return Limit("its multiplications", lambda: square @ square, counter.get_total_flops() / 2**31)
