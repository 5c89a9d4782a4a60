"""Measure CrossModalSRGAN on two real patients: T2 at x4, guided by T1.

    python -m benchmarks.cross_srgan_quality [--train 07 --test 19] [--models guided ...]

Trained models are kept under --output, so a run can be resumed. The figure goes there too.
"""

import argparse
import time
from pathlib import Path

import joblib
import matplotlib.pyplot as plt
import nibabel as nib
import numpy as np
import pandas as pd
from scipy import ndimage
from skimage.filters import threshold_multiotsu

from benchmarks.harness import real_data
from benchmarks.srgan_peers import Bicubic, FiveLayerNetwork
from skneuro import CrossModalSRGAN
from skneuro.metrics import dice, psnr, ssim

NO_DISCRIMINATOR = {"perceptual_weight": 0, "adversarial_weight": 0}
MODELS = {
    "bicubic": (Bicubic(), ["T2"]),
    "unguided": (CrossModalSRGAN(random_state=0), ["T2"]),
    "five-layer": (FiveLayerNetwork(), ["T2", "T1"]),
    "pixel-only": (
        CrossModalSRGAN(**NO_DISCRIMINATOR, leak_weight=0, random_state=0),
        ["T2", "T1"],
    ),
    "no-discriminator": (CrossModalSRGAN(**NO_DISCRIMINATOR, random_state=0), ["T2", "T1"]),
    "guided": (CrossModalSRGAN(random_state=0), ["T2", "T1"]),
}
LESION_RADII = (2, 3, 5, 8)
LESIONS = {  # the contrast is a multiple of the median brain intensity
    "T1 only, faint": ("T1", -0.2),
    "T1 only, dark": ("T1", -0.5),
    "T1 only, black": ("T1", -9),
    "T1 only, bright": ("T1", 0.5),
    "T2 only, bright": ("T2", 0.5),
}


def patient(number):
    """Return the patient's scans, cropped to whole blocks."""
    files = {
        name: real_data() / f"multicontrast/patient{number}_{name}.nii.gz" for name in ["T2", "T1"]
    }
    return {name: nib.load(file).slicer[:180, :216] for name, file in files.items()}


def table(scans, columns):
    return pd.DataFrame({name: [scans[name]] for name in columns})


def trained(name, scans, folder):
    """Return the model and the CPU seconds that its training took."""
    file = folder / f"{name}.joblib"
    if not file.exists():
        model, columns = MODELS[name]
        start = time.process_time()
        model.fit(table(scans, columns))
        joblib.dump((model, time.process_time() - start), file)
    return joblib.load(file)


def restore(model, scans, columns):
    return model.transform(CrossModalSRGAN().degrade(table(scans, columns))).iat[0, 0].get_fdata()


def blocks(volume):
    return volume.reshape(len(volume) // 4, 4, -1, 4, volume.shape[2]).mean(axis=(1, 3))


def fine_energy(volume, brain):
    return np.mean((volume - ndimage.uniform_filter(volume, (3, 3, 1)))[brain] ** 2)


def quality(truth, restored):
    brain = truth != 0
    levels = threshold_multiotsu(truth[brain], classes=3)
    tissues = [brain * (1 + np.digitize(volume, levels)) for volume in (truth, restored)]
    return {
        "PSNR": psnr(truth, restored),
        "PSNR, brain": psnr(truth, restored, mask=brain),
        "SSIM": ssim(truth, restored),
        "SSIM, brain": ssim(truth, restored, mask=brain),
        "Dice": dice(*tissues),
        "fine detail": fine_energy(restored, brain) / fine_energy(truth, brain),
        "block error": np.abs(blocks(restored) - blocks(truth)).max() / np.ptp(truth),
    }


def spheres(brain, radius, count=24):
    """Return a mask of spheres at random places deep in the brain, well apart."""
    deep = np.argwhere(ndimage.minimum_filter(brain, 2 * radius + 5, mode="constant"))
    centres = []
    for point in np.random.default_rng(radius).choice(deep, 2000):
        if len(centres) < count and all(
            np.linalg.norm(point - c) > 2 * radius + 14 for c in centres
        ):
            centres.append(point)
    ball = np.argwhere(np.square(np.indices([2 * radius + 1] * 3) - radius).sum(0) <= radius**2)
    mask = np.zeros_like(brain)
    for centre in centres:
        mask[*(ball + centre - radius).T] = True
    return mask


def lesion_shares(model, scans, columns):
    """Return the output's change within drawn lesions, in % of their contrast: mean (RMS)."""
    slab = {name: image.slicer[:, :, 70:110] for name, image in scans.items()}
    brain = slab["T2"].get_fdata() != 0
    levels = {name: np.median(image.get_fdata()[brain]) for name, image in slab.items()}
    clean = restore(model, slab, columns)
    shares = {}
    for radius in LESION_RADII:
        lesions = spheres(brain, radius)
        for label, (name, contrast) in LESIONS.items():
            if name in columns:
                voxels = slab[name].get_fdata().copy()
                before = voxels[lesions]
                voxels[lesions] = np.maximum(before + contrast * levels[name], 0)
                drawn = slab | {name: nib.Nifti1Image(voxels, slab[name].affine)}
                change = (restore(model, drawn, columns) - clean)[lesions] / levels["T2"]
                share = 100 * change / np.mean((voxels[lesions] - before) / levels[name])
                mean, rms = abs(share.mean()), np.mean(share**2) ** 0.5
                shares[label, 2 * radius] = f"{mean:.1f} ({rms:.0f})"
    return pd.Series(shares).rename_axis([None, "diameter, mm"]).unstack()


def draw(truth, outputs, file):
    panels = {
        "input, 4 mm": blocks(truth).repeat(4, 0).repeat(4, 1),
        **outputs,
        "truth, 1 mm": truth,
    }
    figure, axes = plt.subplots(2, len(panels), figsize=(3 * len(panels), 7), layout="tight")
    top = np.percentile(truth[truth != 0], 99.5)
    for column, (title, volume) in zip(axes.T, panels.items(), strict=True):
        for axis, view in zip(
            column, (np.s_[20:160, 22:192, 96], np.s_[55:125, 40:125, 80]), strict=True
        ):
            axis.imshow(volume[view].T, cmap="gray", vmin=0, vmax=top, origin="lower")
            axis.set_axis_off()
        column[0].set_title(title)
    figure.supxlabel("Scans: Lesjak et al. 2017, CC BY", size="small")
    figure.savefig(file, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--train", default="07")
    parser.add_argument("--test", default="19")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--output", type=Path, default=Path("output/cross-srgan"))
    args = parser.parse_args()
    folder = args.output / f"trained-on-{args.train}"
    folder.mkdir(parents=True, exist_ok=True)

    training, test = patient(args.train), patient(args.test)
    truth = test["T2"].get_fdata()
    rows, outputs = {}, {}
    for name in args.models:
        model, seconds = trained(name, training, folder)
        columns = MODELS[name][1]
        outputs[name] = restore(model, test, columns)
        rows[name] = quality(truth, outputs[name]) | {"CPU seconds": seconds}
        print(f"\n{name}: lesions\n{lesion_shares(model, test, columns).to_string()}", flush=True)
    print(f"\n{pd.DataFrame(rows).T.to_string(float_format='{:.4g}'.format)}")
    draw(truth, outputs, folder / "figure.png")


if __name__ == "__main__":
    main()
