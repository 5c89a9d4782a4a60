"""Brain-summary CNN.

The default network, in batches of 8 on 2 threads, on 19 simulated maps of 61 x 73 x 61
voxels in ten files a subject, masked to a brain's size. Times are for one subject and
epoch. Ours is a whole `fit` of 16 subjects for 6 epochs, which includes decompressing
the `.nii.gz` files and streaming. The peer is the same network from stock torch layers
on tensors already in memory, at its best step after a warm-up. The memory rows train for
one whole epoch in a new process, on 16 subjects' uncompressed files listed repeatedly.
"""

import tempfile
from itertools import pairwise
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import torch
from torch import nn

from benchmarks.harness import Row, best_time, in_new_process
from skneuro import BrainSummaryCNN

GRID = (61, 73, 61)
N_SUBJECTS, N_EPOCHS, BATCH_SIZE = 16, 6, 8

ONE_EPOCH = """
import numpy as np, pandas as pd, time, torch
from skneuro import BrainSummaryCNN
torch.set_num_threads(2)
rows = np.arange({n_subjects})
X = pd.read_csv({table!r})
start = time.perf_counter()
cnn = BrainSummaryCNN(max_epochs=1, early_stopping=False, device="cpu", n_jobs=2)
cnn.fit(X.iloc[rows % len(X)], rows % 2)
print(time.perf_counter() - start)
"""


def write_maps(folder, suffix):
    rng = np.random.default_rng(0)
    axes = np.meshgrid(*(np.linspace(-1, 1, side) for side in GRID), indexing="ij")
    mask = np.linalg.norm(axes, axis=0) < 0.81  # 72,000 voxels
    table = pd.DataFrame(index=range(N_SUBJECTS), columns=[f"map{i}" for i in range(10)])
    for subject, column in np.ndindex(table.shape):
        voxels = np.zeros((*GRID, 10) if column == 9 else GRID, np.float32)
        voxels[mask] = rng.standard_normal(voxels[mask].shape, np.float32)
        table.iloc[subject, column] = path = f"{folder}/{subject}-{column}{suffix}"
        nib.save(nib.Nifti1Image(voxels, np.diag([3.0, 3, 3, 1])), path)
    return table


def plain_seconds(device, batch_size, repeat):
    """Time a training step of the network as a PyTorch user writes it, for one subject."""
    layers = []
    for n_in, n_out in pairwise([19, 32, 32, 64, 128, 256]):
        layers += [nn.Conv3d(n_in, n_out, 3, padding=1), nn.ReLU(), nn.BatchNorm3d(n_out)]
        layers += [nn.MaxPool3d(2, ceil_mode=True)]
    layers += [nn.AdaptiveAvgPool3d(1), nn.Flatten(), nn.Linear(256, 1024), nn.ReLU()]
    network = nn.Sequential(*layers, nn.Dropout(0.5), nn.Linear(1024, 2)).to(device)
    optimizer = torch.optim.AdamW(network.parameters())
    volumes, labels = torch.randn(batch_size, 19, *GRID), torch.arange(batch_size) % 2

    def step():
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(network(volumes.to(device)), labels.to(device))
        loss.backward()
        optimizer.step()
        loss.item()

    return best_time(step, repeat + 1) / batch_size


def fit_seconds(table, device, n_epochs):
    """Time a whole fit, for one subject and epoch."""
    labels = np.arange(len(table)) % 2
    cnn = BrainSummaryCNN(max_epochs=1, early_stopping=False, device=device, n_jobs=2)
    cnn.fit(table.iloc[:2], labels[:2])  # loads the compiled kernels
    cnn.set_params(max_epochs=n_epochs)
    return best_time(lambda: cnn.fit(table, labels), 1) / len(table) / n_epochs


def speed_rows(folder):
    table = write_maps(folder, ".nii.gz")
    peer_seconds = plain_seconds("cpu", BATCH_SIZE, 2)
    seconds = fit_seconds(table, "cpu", N_EPOCHS)
    yield Row("Training on the CPU", seconds, "plain PyTorch loop", peer_seconds, "1.5x")
    if torch.cuda.is_available():
        peer_seconds = plain_seconds("cuda", BATCH_SIZE, 20)
        seconds = fit_seconds(table, "cuda", 500)
        work = f"Training for 500 epochs on {torch.cuda.get_device_name()}"
        yield Row(work, seconds, "plain float32 loop", peer_seconds, "2x")


def memory_rows(folder):
    table = str(Path(folder, "table.csv"))
    write_maps(folder, ".nii").to_csv(table, index=False)
    for n_subjects in (40, 400):
        _, peak_gb, seconds = in_new_process(ONE_EPOCH.format(n_subjects=n_subjects, table=table))
        work = f"First epoch, {n_subjects} subjects"
        yield Row(work, float(seconds) / n_subjects, goal="under 3 GB", peak_gb=peak_gb)


def run():
    torch.set_num_threads(2)
    with tempfile.TemporaryDirectory() as folder:
        yield from speed_rows(folder)
        yield from memory_rows(folder)
