"""What CrossModalSRGAN is compared with: bicubic interpolation, and a plain guided network."""

import itertools

import nibabel as nib
import numpy as np
import pandas as pd
import torch
from torch import nn
from torch.nn import functional as F

SCALE = 4


def slices(image):
    """Return (slices, 1, rows, columns)."""
    return torch.from_numpy(np.asarray(image.dataobj, np.float32).T.copy())[:, None]


def level(images):
    """Return the mean intensity of tissue."""
    return images[images > images.mean()].mean()


def bicubic(low):
    return F.interpolate(low, scale_factor=SCALE, mode="bicubic")


class Bicubic:
    """Takes the tables that CrossModalSRGAN takes, for one subject."""

    def fit(self, X):
        return self

    def sharpen(self, low):
        return bicubic(low)

    def transform(self, X):
        sharp = self.sharpen(*map(slices, X.iloc[0]))
        return pd.DataFrame({"sharp": [nib.Nifti1Image(sharp[:, 0].numpy().T, np.eye(4))]})


class FiveLayerNetwork(Bicubic):
    """Five 3 x 3 convolutions of 32 filters on the fine grid, added to bicubic interpolation."""

    def __init__(self, n_steps=2500):
        torch.manual_seed(0)
        self.n_steps = n_steps
        widths = [2, 32, 32, 32, 32, 1]
        layers = [(nn.Conv2d(a, b, 3, padding=1), nn.ReLU()) for a, b in itertools.pairwise(widths)]
        self.network = nn.Sequential(*list(itertools.chain(*layers))[:-1])
        self.network.to(memory_format=torch.channels_last)

    def forward(self, low, guide):
        smooth = bicubic(low)
        both = torch.cat([smooth, guide], 1).contiguous(memory_format=torch.channels_last)
        return smooth + self.network(both)

    def fit(self, X, batch_size=8, side=48):
        """Minimise the squared error on random patches, with random flips and gains."""
        scans = [slices(image) for image in X.iloc[0]]
        both = torch.cat([scan / level(F.avg_pool2d(scan, SCALE)) for scan in scans], 1)
        both = F.pad(both, [side // 2] * 4)
        tissue = np.argwhere(scans[0][:, 0].numpy() != 0)
        rng = np.random.default_rng(0)
        optimizer = torch.optim.Adam(self.network.parameters(), 2e-3, (0.9, 0.99))
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: min(20 * (step + 1) / self.n_steps, 1 - step / self.n_steps)
        )
        for _ in range(self.n_steps):
            corners = rng.choice(tissue, batch_size)
            batch = torch.stack([both[k, :, i : i + side, j : j + side] for k, i, j in corners])
            batch = batch.flip([axis for axis in (2, 3) if rng.random() < 0.5])
            batch = batch.mT if rng.random() < 0.5 else batch
            truth, guide = (batch * torch.exp(0.15 * torch.randn(batch_size, 2, 1, 1))).chunk(2, 1)
            optimizer.zero_grad()
            F.mse_loss(self.forward(F.avg_pool2d(truth, SCALE), guide), truth).backward()
            optimizer.step()
            schedule.step()
        return self

    @torch.inference_mode()
    def sharpen(self, low, guide):
        """Run slice by slice, skipping the empty ones."""
        unit, guide = level(low), guide / level(F.avg_pool2d(guide, SCALE))
        sharp = torch.zeros_like(guide)
        for k in low.flatten(1).any(1).nonzero():
            sharp[k] = unit * self.forward(low[k] / unit, guide[k])
        return sharp
