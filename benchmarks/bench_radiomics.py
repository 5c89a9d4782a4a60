"""Radiomics.

The 48,544 features of FreeSurfer's sample subject: a real 1 mm T1 of 256^3 voxels and its 148
Destrieux parcels, through `transform`, on one core and in memory unless a row says otherwise. The
peer is pyradiomics 3.0.1 at its best: the wavelet once, then its first-order and GLCM classes on
each cropped region. Peak memory is that of a whole new process. First use is a first `transform`
with an empty numba cache, less a second one.
"""

import logging
import tempfile
from pathlib import Path

import nibabel as nib
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.harness import Row, best_time, in_new_process, real_data
from skneuro import RadiomicsExtractor
from tests.radiomics import reference

BINS = {
    "bin width 25": ({"bin_width": 25}, {"binWidth": 25}),
    "32 bins (default)": ({}, {"binCount": 32}),
}
FIRST_USE = """
import os, time
os.environ["NUMBA_CACHE_DIR"] = {cache!r}
from skneuro import RadiomicsExtractor
def seconds():
    start = time.perf_counter()
    for bins in (None, 25):
        RadiomicsExtractor(labels="destrieux", bin_width=bins).fit_transform({X!r})
    return time.perf_counter() - start
print(seconds() - seconds())
"""


def bert():
    folder = real_data() / "radiomics/freesurfer_bert/mri"
    images = nib.load(folder / "brain.mgz"), nib.load(folder / "aparc.a2009s+aseg.mgz")
    return tuple(nib.Nifti1Image(np.asarray(each.dataobj), each.affine) for each in images)


def seconds(X, repeat=5, **settings):
    extractor = RadiomicsExtractor(labels="destrieux", **settings).fit(X)
    return best_time(lambda: extractor.transform(X), repeat)


def prepare_pyradiomics():
    """Keep it quiet, and on one thread."""
    logging.getLogger("radiomics").setLevel(logging.ERROR)
    reference.SimpleITK.ProcessObject.SetGlobalDefaultNumberOfThreads(1)


def against_pyradiomics(subject):
    prepare_pyradiomics()
    image = reference.as_itk(subject[0].get_fdata(caching="unchanged"), (1, 1, 1))
    labels = np.asarray(subject[1].dataobj, dtype=np.int32)
    fitted = RadiomicsExtractor(labels="destrieux").fit([subject])
    for name, (ours, theirs) in BINS.items():

        def peer(settings=theirs):
            bands = reference.pyradiomics_bands(image)
            reference.pyradiomics_regions(
                bands, labels, fitted.regions_, fitted.features_, **settings
            )

        yield Row(name, seconds([subject], **ours), "pyradiomics", best_time(peer, 1), "25x")


def two_cores(work, X, **settings):
    one, two = (seconds(X, n_jobs=n_jobs, **settings) for n_jobs in (1, 2))
    cause = "Reading the labels is serial, and between kernels each region waits for the GIL"
    return Row(f"Two cores, {work}", two, "one core", one, "1.7x", cause=cause)


def run():
    subject = bert()
    with threadpool_limits(1):
        yield from against_pyradiomics(subject)
    yield two_cores("one subject", [subject])
    yield two_cores("one subject, bin width 25", [subject], bin_width=25)
    yield two_cores("8 subjects", [subject] * 8, repeat=2)

    with tempfile.TemporaryDirectory() as folder:
        X = [tuple(str(Path(folder, f"{name}.nii.gz")) for name in ("t1", "labels"))]
        for image, path in zip(subject, X[0], strict=True):
            nib.save(image, path)
        for name, (ours, _) in BINS.items():
            yield Row(f"From `.nii.gz`, {name}", seconds(X, **ours))
        yield two_cores("8 subjects from `.nii.gz`", X * 8, repeat=1)
        yield Row("From `.nii.gz`, cached by `memory`", seconds(X, memory=folder))
        _, peak_gb, compiling = in_new_process(FIRST_USE.format(cache=folder, X=X))
        yield Row("First use: compiling", float(compiling), goal="30 s, 1 GB", peak_gb=peak_gb)
