"""Super-resolution.

A real T2 is sharpened from 4 mm to 1 mm in plane, guided by its T1, on 2 threads. Blocks are
whole, so 182 x 218 x 182 comes out as 184 x 220 x 182. The peer is a five-layer guided network of
32 filters on the fine grid; both skip empty slices. The weights do not affect the time, so both
train briefly. The large slices are noise.
"""

import functools
import tempfile
from pathlib import Path

import joblib
import nibabel as nib
import numpy as np
import torch

from benchmarks.harness import Row, best_time, in_new_process, real_data
from benchmarks.srgan_peers import FiveLayerNetwork
from skneuro import CrossModalSRGAN

SCRIPT = """
import joblib, nibabel, torch
torch.set_num_threads(2)
sharp = joblib.load("{0}/model.joblib").transform([("{0}/low.nii.gz", "{1}")]).iat[0, 0]
nibabel.save(sharp, "{0}/sharp.nii")
"""


def in_memory(voxels, affine):
    return nib.Nifti1Image(np.asarray(voxels, np.float32), affine)


def beside_peer(work, model, X):
    peer = FiveLayerNetwork()
    ours, theirs = (best_time(functools.partial(each.transform, X)) for each in (model, peer))
    cause = "Half the time goes to small steps between convolutions, which threads hardly speed up"
    return Row(work, ours, "five-layer network", theirs, "2x", cause=cause)


def run():
    torch.set_num_threads(2)
    files = [real_data() / f"multicontrast/patient19_{name}.nii.gz" for name in ("T2", "T1")]
    t2, t1 = (
        in_memory(np.pad(image.dataobj, [(0, 2), (0, 2), (0, 0)]), image.affine)
        for image in map(nib.load, files)
    )
    model = CrossModalSRGAN(max_epochs=6, random_state=0)
    yield Row("Fit 6 of the default 100 epochs", best_time(lambda: model.fit([(t2, t1)]), 1))

    coarse = model.degrade([(t2, t1)])
    yield beside_peer("Sharpen a volume", model, coarse)
    with tempfile.TemporaryDirectory() as folder:
        joblib.dump(model, Path(folder, "model.joblib"))
        nib.save(coarse.iat[0, 0], Path(folder, "low.nii.gz"))
        seconds, peak, _ = in_new_process(SCRIPT.format(folder, files[1]))
    yield Row("The same in a new process, file to file", seconds, goal="under 15 s", peak_gb=peak)

    for side in (512, 2048):
        fine = in_memory(np.random.default_rng(0).uniform(size=(side, side, 1)), np.eye(4))
        X = model.degrade([(fine, fine)])
        yield beside_peer(f"Sharpen one slice to {side} x {side}", model, X)
