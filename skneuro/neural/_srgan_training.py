"""Train the generator against the discriminator."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ._srgan_networks import Discriminator, Generator, bicubic
from ._srgan_patches import COVERS, varied, with_false_lesions
from ._training import Batch, History, Objective, Validation, train

if TYPE_CHECKING:
    from ._srgan import CrossModalSRGAN

_PIXEL_KNEE = 0.1  # errors past a tenth of the tissue's level count linearly
_LEAK_KNEE = 0.3
_STRIDE = 4  # the discriminator's, over all its layers
_MIN_BATCHES = 4
_DISCRIMINATOR_PACE = 0.25


@dataclass(frozen=True)
class Patches:
    """Coarse inputs, and their truths stacked with their guides."""

    low: Tensor
    fine: Tensor

    @classmethod
    def pooled(cls, subjects: list[tuple[np.ndarray, np.ndarray]]) -> Self:
        """Join the subjects' patches."""
        return cls(*(torch.from_numpy(np.concatenate(p)) for p in zip(*subjects, strict=True)))


@dataclass(frozen=True)
class _Epoch:
    """Random batches that together cover the tissue about once."""

    patches: Patches
    batch_size: int

    def __len__(self) -> int:
        return max(_MIN_BATCHES, len(self.patches.low) // (COVERS * self.batch_size))

    def __iter__(self) -> Iterator[Batch]:
        for rows in torch.randint(len(self.patches.low), (len(self), self.batch_size)):
            yield varied(self.patches.low[rows], self.patches.fine[rows])


def train_generator(
    generator: Generator,
    training: Patches,
    held_out: Patches | None = None,
    *,
    settings: "CrossModalSRGAN",
    device: torch.device,
) -> History:
    """Train ``generator`` in place."""
    discriminator = Discriminator()
    players = nn.ModuleList([generator, discriminator]).to(device)
    losses = _Losses(generator, discriminator, settings)
    epoch = _Epoch(training, settings.batch_size)
    n_steps = settings.max_epochs * len(epoch)

    rate = settings.learning_rate
    for_generator = torch.optim.Adam(generator.parameters(), rate, (0.9, 0.99), fused=True)
    for_discriminator = torch.optim.Adam(
        discriminator.parameters(), _DISCRIMINATOR_PACE * rate, (0.5, 0.99), fused=True
    )
    schedule = torch.optim.lr_scheduler.LambdaLR(
        for_generator, lambda step: min(20 * (step + 1) / n_steps, 1 - step / n_steps)
    )
    validation = None
    if held_out is not None:
        parts = zip(held_out.low.split(256), held_out.fine.split(256), strict=True)
        validation = Validation(losses.held_out, list(parts), settings.patience)
    return train(
        players,
        [
            Objective(losses.of_generator, for_generator, schedule, max_gradient_norm=1),
            Objective(losses.of_discriminator, for_discriminator, name="discriminator_loss"),
        ],
        epoch,
        validation,
        max_epochs=settings.max_epochs,
        device=device,
        verbose=settings.verbose,
        description=type(settings).__name__,
    )


@dataclass
class _Losses:
    """Both players' losses. The first half of the epochs is a warm-up without the discriminator."""

    generator: Generator
    discriminator: Discriminator
    settings: "CrossModalSRGAN"

    def of_generator(self, batch: Batch, epoch: int) -> Tensor:
        """Return the pixel loss plus the weighted leak, perceptual and adversarial losses."""
        settings = self.settings
        low, fine = batch
        truth, guides = fine[:, :1], fine[:, 1:]
        # Applied from the start, the leak loss teaches the generator to ignore its guides.
        leak_weight = settings.leak_weight * min(1, 3 * (epoch + 1) / settings.max_epochs - 0.5)
        if guides.shape[1] and leak_weight > 0:
            sharp, leak = self._sharpen_and_probe(low, guides)
            loss = _pixel_loss(sharp, truth) + leak_weight * leak
        else:
            sharp = self.generator(low, guides)
            loss = _pixel_loss(sharp, truth)
        if not self._contested(epoch):
            return loss

        # One pass over the truth serves the perceptual loss, and then the discriminator's.
        smooth = bicubic(low, self.generator.scale)
        truth, sharp, smooth = _jittered(truth, sharp, smooth)
        self._real_logits, real_features = self.discriminator(truth, smooth)
        self._forgery = sharp.detach(), smooth
        logits, features = self.discriminator(sharp, smooth)
        perceptual = sum(
            F.l1_loss(fake, real.detach()) / real.detach().abs().mean().clamp(min=1e-6)
            for fake, real in zip(features, real_features, strict=True)
        ) / len(features)
        adversarial = F.softplus(-logits).mean()
        loss = loss + settings.perceptual_weight * perceptual
        return loss + settings.adversarial_weight * adversarial

    def of_discriminator(self, batch: Batch, epoch: int) -> Tensor | None:
        """Return the cross-entropy on the patches that the generator has just been given."""
        if not self._contested(epoch):
            return None
        fake_logits, _ = self.discriminator(*self._forgery)
        return (F.softplus(-self._real_logits).mean() + F.softplus(fake_logits).mean()) / 2

    def held_out(self, batch: Batch) -> Tensor:
        """Return the pixel loss alone."""
        low, fine = batch
        return _pixel_loss(self.generator(low, fine[:, 1:]), fine[:, :1])

    def _contested(self, epoch: int) -> bool:
        weight = self.settings.perceptual_weight + self.settings.adversarial_weight
        return weight > 0 and epoch >= self.settings.max_epochs // 2

    def _sharpen_and_probe(self, low: Tensor, guides: Tensor) -> tuple[Tensor, Tensor]:
        """Also sharpen half of the batch with false lesions in its guides; measure the change."""
        half = -(-len(low) // 2)
        false_guides, lesions = with_false_lesions(guides[:half], self.generator.scale)
        both = self.generator(torch.cat([low, low[:half]]), torch.cat([guides, false_guides]))
        sharp, misled = both.split([len(low), half])
        return sharp, _leak_loss(misled - sharp[:half], lesions)


def _leak_loss(change: Tensor, lesions: Tensor) -> Tensor:
    """Measure what false lesions did to the output: their net contrast, and each voxel's."""
    shares = lesions / lesions.sum((2, 3), keepdim=True).clamp(min=1)
    net = (shares * change).sum((2, 3)).abs()
    by_voxel = F.smooth_l1_loss(change, torch.zeros_like(change), reduction="none", beta=_LEAK_KNEE)
    return (net + 3 * (shares * by_voxel).sum((2, 3))).mean()


def _jittered(*images: Tensor) -> list[Tensor]:
    """Crop at a random offset, so that the discriminator's strides favour no place in a block."""
    side = images[0].shape[-1] - _STRIDE
    top, left = torch.randint(_STRIDE + 1, (2,)).tolist()
    return [image[..., top : top + side, left : left + side] for image in images]


def _pixel_loss(sharp: Tensor, truth: Tensor) -> Tensor:
    return F.smooth_l1_loss(sharp, truth, beta=_PIXEL_KNEE)
