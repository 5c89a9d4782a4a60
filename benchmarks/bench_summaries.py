"""fMRI summaries.

One simulated run from `make_cohort`: 70,000 voxels of 3 mm and 200 volumes, with a global signal
added so that a fifth of the voxel pairs are above the threshold. Times are those of `transform`
with default settings, on one core and in memory unless a row says otherwise. The limit for all 19
maps is half of the float32 product of the series with themselves, scaled up from its fastest
blocks; a ratio of 0.5x is within twice that limit. Peak memory is that of a whole new process.
First use is a first `transform` with an empty numba cache, less a second one.
"""

import tempfile
from pathlib import Path

import nibabel as nib
import numpy as np
from nilearn.maskers import NiftiLabelsMasker
from scipy import ndimage
from threadpoolctl import threadpool_limits

from benchmarks.harness import Row, best_time, in_new_process
from skneuro import BrainSummaries, RegionSeries
from skneuro.datasets import make_cohort

N_VOXELS, N_VOLUMES = 70_000, 200
GLOBAL_SIGNAL = 4.3
FROM_FILES = """
import time
from skneuro import BrainSummaries
from threadpoolctl import threadpool_limits
from benchmarks.bench_summaries import compile_kernels
compile_kernels()
threadpool_limits(1)
model = BrainSummaries(mask_img={mask!r}, network_maps={networks!r}).fit([{run!r}])
start = time.perf_counter()
model.transform([{run!r}])
print(time.perf_counter() - start)
"""
FIRST_USE = """
import os
os.environ["NUMBA_CACHE_DIR"] = {cache!r}
from benchmarks.bench_summaries import best_time, compile_kernels
print(best_time(compile_kernels, 1) - best_time(compile_kernels, 1))
"""


def compile_kernels():
    noise = np.random.default_rng(0).standard_normal((4, 4, 4, 50), np.float32)
    networks = nib.Nifti1Image(noise[..., :2], np.eye(4))
    run = nib.Nifti1Image(noise, nib.affines.from_matvec(np.eye(3), [-1, 0, 0]))
    BrainSummaries(t_r=2, network_maps=networks).fit_transform([run])


def simulate():
    """Return a run, laid out as nibabel reads one, and its mask, networks and labels."""
    X, _, truth = make_cohort(
        1,
        n_regions=200,
        n_volumes=280,
        images="bold",
        voxel_size=3,
        return_truth=True,
        random_state=0,
    )
    image, rng = X["bold"].iloc[0], np.random.default_rng(0)
    brain = truth.mask_img.get_fdata() > 0
    rim = np.flatnonzero(ndimage.binary_dilation(brain) & ~brain)
    mask = brain.copy()
    mask.flat[rim[: N_VOXELS - brain.sum()]] = True
    data = np.asfortranarray(image.dataobj[..., :N_VOLUMES], np.float32)
    data[mask] += rng.standard_normal((N_VOXELS, N_VOLUMES))
    data[mask] += GLOBAL_SIGNAL * np.outer(rng.uniform(0, 2, N_VOXELS), rng.normal(size=N_VOLUMES))
    run = nib.Nifti1Image(data, image.affine, image.header, dtype=np.float32)
    mask_img = nib.Nifti1Image(mask.astype(np.uint8), image.affine)
    return run, mask_img, truth.network_maps, truth.labels_img


def half_product(series, size=4096):
    """Return a function that multiplies one block, and how many blocks half the product has."""
    block = np.empty((size, size), np.float32)
    first, second = series[:size], series[size : 2 * size]
    return lambda: np.matmul(first, second.T, out=block), (len(series) / size) ** 2 / 2


def seconds(model, X, repeat=1):
    model.fit(X)
    return best_time(lambda: model.transform(X), repeat)


def run():
    compile_kernels()
    bold, mask, networks, labels = simulate()
    series = bold.dataobj[mask.get_fdata() > 0]
    joined = np.mean(np.corrcoef(series[::20]) > 0.231)
    everything = BrainSummaries(mask_img=mask, network_maps=networks)
    reho = BrainSummaries("reho", mask_img=mask)
    with threadpool_limits(1):
        one_block, n_blocks = half_product(series)
        limit, one_core = n_blocks * best_time(one_block, 10), seconds(everything, [bold])
        work = f"All 19 maps, {joined:.0%} of pairs joined"
        yield Row(work, one_core, "half a matrix product", limit, "0.5x")
        argsort = best_time(lambda: np.argsort(series), 5)
        yield Row("ReHo", seconds(reho, [bold], 5), "`np.argsort`", argsort, "0.4x")
        masker = NiftiLabelsMasker(labels, standardize=None).fit(bold)
        peer = best_time(lambda: masker.transform(bold), 2)
        ours = seconds(RegionSeries(labels), [bold], 3)
        yield Row("`RegionSeries`, 200 regions", ours, "`NiftiLabelsMasker`", peer, "2x")

        everything.set_params(n_jobs=2)
        yield Row(
            "Two cores, one subject", seconds(everything, [bold]), "one core", one_core, "1.7x"
        )
        two_subjects = seconds(everything, [bold] * 2)
        yield Row("Two cores, two subjects", two_subjects, "one core", 2 * one_core, "1.7x")

    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        images = {"run": bold, "mask": mask, "networks": networks}
        paths = {name: str(Path(folder, f"{name}.nii.gz")) for name in images}
        for name, image in images.items():
            nib.save(image, paths[name])
        _, peak_gb, elapsed = in_new_process(FROM_FILES.format(**paths))
        yield Row("All 19 maps from `.nii.gz`", float(elapsed), goal="3 GB", peak_gb=peak_gb)
        yield Row("ReHo from `.nii.gz`", seconds(reho, [paths["run"]]))
        compiling = in_new_process(FIRST_USE.format(cache=folder))[2]
        yield Row("First use: compiling", float(compiling), goal="30 s")
