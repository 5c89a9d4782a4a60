"""Slow, obvious forms of the summaries, on a 4-D array and its mask."""

from itertools import product

import nibabel as nib
import numpy as np
from scipy import ndimage, signal, stats
from scipy.sparse.linalg import eigsh

from skneuro import BrainSummaries

WITHOUT_NETWORKS = [
    "reho",
    "alff",
    "falff",
    "degree_binarize",
    "degree_weighted",
    "eigenvector_binarize",
    "eigenvector_weighted",
    "lfcd",
    "vmhc",
]


def as_image(data, t_r=2.0):
    """An image of 3 mm voxels that is symmetric about x = 0."""
    affine = np.diag([-3.0, 3, 3, 1])
    affine[0, 3] = 3 * (data.shape[0] - 1) / 2
    image = nib.Nifti1Image(data, affine)
    image.header.set_zooms((3, 3, 3, t_r)[: data.ndim])
    return image


def smooth_run(seed=0, shape=(9, 8, 7), n_volumes=60):
    """Noise that is smooth in space, within a ragged mask."""
    rng = np.random.default_rng(seed)
    data = ndimage.gaussian_filter(rng.standard_normal((*shape, n_volumes)), (1, 1, 1, 0))
    mask = rng.uniform(size=shape) < 0.8
    return (100 + 10 * data) * mask[..., None], mask


def summarize(run, summaries=WITHOUT_NETWORKS, *cells, **params):
    """The unsmoothed maps of one run, as arrays by name."""
    run = as_image(run) if isinstance(run, np.ndarray) else run
    model = BrainSummaries(summaries, **{"smoothing_fwhm": None} | params)
    row = model.fit_transform([(run, *cells)]).iloc[0]
    return {name: image.get_fdata() for name, image in row.items()}


def assert_same_maps(first, second, tolerance=1e-5):
    for name in second:
        scale = np.abs(second[name]).max()
        np.testing.assert_allclose(first[name], second[name], atol=tolerance * scale, err_msg=name)


def reho(data, mask, size=27):
    most_steps = {7: 1, 19: 2, 27: 3}[size]
    steps = [s for s in product((-1, 0, 1), repeat=3) if np.abs(s).sum() <= most_steps]
    inside = {tuple(voxel) for voxel in np.argwhere(mask)}
    ranks, n = stats.rankdata(data, axis=3), data.shape[3]
    ties = {v: sum(g**3 - g for g in np.unique(data[v], return_counts=True)[1]) for v in inside}
    values = []
    for voxel in np.argwhere(mask):
        near = [v for v in map(tuple, voxel + steps) if v in inside]
        sums, k = sum(ranks[v] for v in near), len(near)
        most = k**2 * (n**3 - n) - k * sum(ties[v] for v in near)
        values.append(12 * np.sum((sums - sums.mean()) ** 2) / most)
    return np.array(values)


def band_pass(series, t_r, low, high):
    frequencies = np.abs(np.fft.fftfreq(series.shape[-1], t_r))
    band = (frequencies > low - 1e-9) & (frequencies < high + 1e-9)
    return np.fft.ifft(np.fft.fft(signal.detrend(series)) * band).real


def alff(series, t_r):
    within = band_pass(series, t_r, 0.01, 0.1).std(axis=1)
    return within, within / signal.detrend(series).std(axis=1)


def centralities(series, threshold=None):
    r, n = np.corrcoef(series), series.shape[1]
    if threshold is None:
        threshold = stats.beta(n / 2 - 1, n / 2 - 1, loc=-1, scale=2).isf(0.0005)
    joined = r > threshold
    maps = {"degree_binarize": joined.sum(1) - 1, "degree_weighted": (r * joined).sum(1) - 1}
    for name, graph in [("binarize", joined * 1.0), ("weighted", joined * (1 + r) / 2)]:
        maps[f"eigenvector_{name}"] = np.abs(eigsh(graph, 1, which="LA")[1][:, 0])
    return maps


def lfcd(data, mask, threshold=0.6):
    sizes = []
    for seed, r in enumerate(np.corrcoef(data[mask])):
        similar = np.zeros(mask.shape, bool)
        similar[mask] = r > threshold
        patches = ndimage.label(similar, np.ones((3, 3, 3)))[0][mask]
        sizes.append(np.sum(patches == patches[seed]))
    return np.array(sizes)


def vmhc(data, mask):
    """For a grid that is symmetric about x = 0."""
    z = np.zeros(mask.shape)
    for i, j, k in np.argwhere(mask & mask[::-1]):
        if 2 * i + 1 != len(mask):
            r = np.corrcoef(data[i, j, k], data[-1 - i, j, k])[0, 1]
            z[i, j, k] = np.arctanh(r) * np.sqrt(data.shape[3] - 3)
    return z[mask]


def dual_regression(series, networks):
    courses = np.linalg.lstsq(networks - networks.mean(axis=0), series)[0].T
    design = np.column_stack([stats.zscore(courses), np.ones(len(courses))])
    betas, squares = np.linalg.lstsq(design, series.T)[:2]
    freedom = len(design) - design.shape[1]
    errors = np.sqrt(np.outer(np.diag(np.linalg.inv(design.T @ design)), squares / freedom))
    t = (betas / errors)[:-1].T
    return np.sign(t) * stats.norm.isf(stats.t.sf(np.abs(t), freedom))


def all_maps(data, mask, t_r, networks):
    series = data[mask]
    return {
        "reho": reho(data, mask),
        **dict(zip(["alff", "falff"], alff(series, t_r), strict=True)),
        **centralities(series),
        "lfcd": lfcd(data, mask),
        "vmhc": vmhc(data, mask),
        "dual_regression": dual_regression(series, networks[mask]),
    }
