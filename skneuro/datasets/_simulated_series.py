"""Simulated regional time series with planted connections."""

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter

Floats = NDArray[np.float64]

N_NETWORKS = 5


def slow_noise(rng: np.random.Generator, shape: tuple[int, int], t_r: float) -> Floats:
    """Draw (time, signals) of unit variance that decorrelate over about 2 s."""
    memory = np.exp(-t_r / 2.0)
    noise = rng.standard_normal(shape)
    noise[1:] *= np.sqrt(1 - memory**2)
    return lfilter([1], [1, -memory], noise, axis=0)


def share_out(by_class: Floats, n_targets: int) -> Floats:
    """Deal the patient classes' columns out in turn to edges or regions."""
    return by_class[:, np.arange(n_targets) % by_class.shape[1]]


def choose_edges(rng: np.random.Generator, n_regions: int, n_edges: int) -> NDArray[np.intp]:
    """Choose sorted pairs i < j, no two of which share a region."""
    edges = np.sort(rng.permutation(n_regions)[: 2 * n_edges].reshape(-1, 2), axis=1)
    return edges[np.argsort(edges[:, 0])]


def site_loadings(rng: np.random.Generator, n_regions: int, n_sites: int) -> Floats:
    """Draw how much each region follows each network, as (sites, networks, regions)."""
    shared = 0.7 * np.eye(N_NETWORKS)[:, rng.integers(N_NETWORKS, size=n_regions)]
    shared += rng.normal(0, 0.15, shared.shape)
    return shared + rng.normal(0, 0.1, (n_sites, *shared.shape))


def simulate_series(
    rng: np.random.Generator,
    loadings: Floats,
    edges: NDArray[np.intp],
    strengths: Floats,
    *,
    n_volumes: int,
    t_r: float,
    age: float,
    mean_fd: float,
) -> Floats:
    """Simulate one subject's (time, regions) series.

    ``strengths`` set the correlation between the private signals of each edge's two
    regions. No variance changes, so no other pair's correlation does.
    """
    n_regions = loadings.shape[1]
    private = slow_noise(rng, (n_volumes, n_regions), t_r)
    first, second = edges.T
    coupling = np.tanh(0.25 * strengths)
    private[:, second] *= np.sqrt(1 - coupling**2)
    private[:, second] += coupling * private[:, first]

    own_loadings = (loadings + rng.normal(0, 0.1, loadings.shape)) * (1.15 - age / 200)
    networks = slow_noise(rng, (n_volumes, N_NETWORKS), t_r) @ own_loadings
    motion = (0.2 + mean_fd) * slow_noise(rng, (n_volumes, 1), t_r)
    return private + networks + motion
