"""Images.

The T1s are real: Colin27 at 1 mm with the Destrieux atlas, and eight IXI scans at 2 mm with their
own labels, which are also thinned to 4 mm. pyradiomics runs ten regions of one scan, and is scaled
up. The BOLD runs are simulated, and sizes are voxel size x volumes. The atlas of labels is AAL at
1 mm, and the maps are Smith's ten. Files are `.nii.gz`.
"""

import functools
import tempfile
from dataclasses import replace
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from nilearn.image import resample_img
from nilearn.maskers import NiftiLabelsMasker, NiftiMapsMasker
from scipy import fft

from benchmarks.bench_radiomics import prepare_pyradiomics
from benchmarks.bench_summaries import half_product
from benchmarks.harness import Limit, OneCore, Peer, Race, real_data
from benchmarks.inputs import afresh, multiplications, single_thread
from benchmarks.srgan_peers import FiveLayerNetwork
from skneuro import (
    BrainSummaries,
    BrainSummaryCNN,
    CrossModalSRGAN,
    RadiomicsExtractor,
    RegionSeries,
)
from skneuro.datasets import make_cohort
from tests.radiomics import reference

THIN = "A layer of few channels moves more memory than it multiplies"
RESAMPLING = "A third is resampling, and the layers, on one scan at a time, are bound by memory"
BY_VOXEL = "Dual regression's p values, resampling and smoothing cost the same for a short run"
BY_PAIR = "Thresholding the pairs and the eigenvectors cost the same for a short run"


def in_memory(path, step=1):
    image = nib.load(path).slicer[::step, ::step, ::step]
    return nib.Nifti1Image(np.asarray(image.dataobj), image.affine)


def extraction(model, X):
    return afresh(lambda: model.fit_transform(X))


def reading(paths):
    return lambda: [np.asarray(nib.load(path).dataobj) for path in paths]


def pyradiomics(image, labels, n_subjects):
    labels = resample_img(labels, image.affine, image.shape, "nearest")
    voxels = np.asarray(labels.dataobj).astype(np.int32)
    found, sizes = np.unique(voxels, return_counts=True)
    regions = found[(found > 0) & (sizes > 8)]
    sample = regions[:: len(regions) // 10]
    features = RadiomicsExtractor().fit([(image, labels)]).features_
    bands = reference.pyradiomics_bands(reference.as_itk(image.get_fdata(), (1, 1, 1)))

    def run():
        reference.pyradiomics_regions(bands, voxels, sample, features, binCount=32)

    return Peer("pyradiomics", run, n_subjects * len(regions) / len(sample))


def radiomics(folder):
    prepare_pyradiomics()
    t1 = real_data() / "radiomics/t1_mni/colin27_brain_1mm.nii.gz"
    atlas = real_data() / "atlases/destrieux_aseg_1mm.nii.gz"
    ours = extraction(RadiomicsExtractor(atlas), [t1])
    peer = pyradiomics(nib.load(t1), nib.load(atlas), 1)
    yield Race("`RadiomicsExtractor`, one 1 mm file", ours, peer)

    t1s, labels = (sorted(real_data().glob(f"ixi/*_{kind}*"))[:8] for kind in ("T1brain", "dlmuse"))
    files = list(zip(t1s, labels, strict=True))
    for step in (2, 1):
        X = [tuple(in_memory(path, step) for path in pair) for pair in files]
        ours = extraction(RadiomicsExtractor(), X)
        yield Race(f"`RadiomicsExtractor`, 8 scans at {2 * step} mm", ours, pyradiomics(*X[0], 8))
    from_files = extraction(RadiomicsExtractor(), files)
    yield Race("The same from files", from_files, Limit("from memory", ours))
    two = extraction(RadiomicsExtractor(n_jobs=2), files)
    yield Race("The same on two cores", two, OneCore(from_files))
    cached = extraction(RadiomicsExtractor(memory=folder), files)
    yield Race(
        "The same, cached by `memory`", cached, Peer("reading the files", reading(t1s + labels))
    )


def simulated_run(voxel_size, n_volumes):
    settings = {"n_volumes": 3 * n_volumes // 2, "voxel_size": voxel_size, "random_state": 1}
    X, _, truth = make_cohort(1, n_regions=100, images="bold", return_truth=True, **settings)
    image = X["bold"].iloc[0]
    voxels = np.asfortranarray(image.dataobj[..., :n_volumes])
    return nib.Nifti1Image(voxels, image.affine, image.header), truth.mask_img


def one_size(voxel_size, n_volumes, folder):
    labels = in_memory(real_data() / "atlases/aal116_1mm.nii.gz")
    maps = nib.load(real_data() / "atlases/smith09_rsn10.nii.gz")
    run, mask = simulated_run(voxel_size, n_volumes)
    size = f"{voxel_size} mm x {n_volumes:,}"
    path = str(folder / "bold.nii.gz")
    nib.save(run, path)

    def nilearn(masker, X):
        return Peer(f"`{type(masker).__name__}`", lambda: list(map(masker.fit(X[0]).transform, X)))

    masker = NiftiLabelsMasker(labels, standardize=None)
    for source, X in [("4 runs", [run] * 4), ("one file", [path])]:
        ours = extraction(RegionSeries(labels), X)
        yield Race(f"`RegionSeries`, {source}, {size}", ours, nilearn(masker, X))
    ours = extraction(RegionSeries(maps_img=maps), [run] * 2)
    peer = nilearn(NiftiMapsMasker(maps, standardize=None), [run] * 2)
    yield Race(f"`RegionSeries` of maps, 2 runs, {size}", ours, peer)

    series = run.dataobj[np.asarray(mask.dataobj) > 0].astype(np.float32)

    def summaries(*names):
        return extraction(BrainSummaries(list(names) or None, 2, mask, maps), [run])

    local = summaries("reho", "alff", "falff", "vmhc", "dual_regression")
    passes = Limit(
        "`argsort` and `rfft`", lambda: (series.argsort(), fft.rfft(series.astype(float)))
    )
    yield Race(f"`BrainSummaries` without the graph's, {size}", local, passes, BY_VOXEL)
    product, scale = half_product(series)
    limit = Limit("half a matrix product", product, scale)
    yield Race(f"`BrainSummaries`, all 19 maps, {size}", summaries(), limit, BY_PAIR)


def networks():
    t1s = sorted(real_data().glob("ixi/*_T1brain*"))[:8]
    X, y = pd.DataFrame({"t1": list(map(in_memory, t1s))}), np.arange(8) % 2
    cnn = BrainSummaryCNN(voxel_size=4, recenter=True, max_epochs=3, early_stopping=False)
    one, fit = X.iloc[:1], lambda: cnn.fit(X, y)
    work = "`BrainSummaryCNN`, 3 epochs on 8 scans, from 2 mm to 4 mm"
    yield Race(work, fit, multiplications(fit), THIN)
    forward = multiplications(lambda: cnn.predict(one))
    for work, run, n_passes, cause in [
        ("Its `predict`, 8 scans", lambda: cnn.predict(X), 8, RESAMPLING),
        ("Its `predict`, one scan", lambda: cnn.predict(one), 1, RESAMPLING),
        ("Its `saliency_maps`", lambda: cnn.saliency_maps(one), 16, THIN),
    ]:
        yield Race(work, run, replace(forward, scale=n_passes * forward.scale), cause)
    occlude = functools.partial(cnn.occlusion_maps, one, box_size=60)
    yield Race("Its `occlusion_maps`, in boxes of 60 mm", occlude, multiplications(occlude), THIN)

    files = [real_data() / f"multicontrast/patient07_{name}.nii.gz" for name in ("T2", "T1")]
    fine = [tuple(in_memory(path, 2).slicer[:88, :108] for path in files)]
    srgan = CrossModalSRGAN(max_epochs=4, random_state=0)
    yield Race(
        "`CrossModalSRGAN`, 4 epochs at 2 mm",
        lambda: srgan.fit(fine),
        multiplications(lambda: srgan.fit(fine)),
        THIN,
    )
    coarse = srgan.degrade(fine)
    peer = Peer("five-layer network", lambda: FiveLayerNetwork().transform(coarse))
    yield Race("Its `transform`, to 2 mm", lambda: srgan.transform(coarse), peer)


def run():
    with single_thread(), tempfile.TemporaryDirectory() as folder:
        yield from radiomics(Path(folder))
        for size in [(4, 80), (4, 1200), (2, 80)]:
            yield from one_size(*size, Path(folder))
        yield from networks()
