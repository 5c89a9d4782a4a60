"""Super-resolution of scans, guided by other modalities."""

from collections.abc import Iterable
from functools import partial
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from skneuro._base.cells import as_table, object_column
from skneuro._base.extractor import Extractor, validate_table
from skneuro._base.limits import check_limit
from skneuro._base.messages import quote, shortlist
from skneuro._base.sklearn_private import Interval, Options, check_feature_names_in, fit_context
from skneuro._base.splits import own_random_state
from skneuro._base.subject_map import find_present
from skneuro.metrics import psnr

from ._parameters import TRAINING_CONSTRAINTS
from ._slice_stacks import Stack, open_scans
from ._srgan_networks import Generator
from ._srgan_patches import cut_patches
from ._srgan_tiles import sharpen
from ._srgan_training import Patches, train_generator
from ._state import device_at_hand, export_weights, resolve_device, restore, seeded
from ._stopping import stopping_groups, stopping_split

MAX_GUIDES = 8
MAX_PATCHES = 2**14  # held in memory, whatever the cohort: 67 MB for each modality
_WEIGHT = Interval(Real, 0, None, closed="left")


class CrossModalSRGAN(Extractor):
    """Sharpen scans in plane, with the help of other modalities.

    The first column of ``X`` holds the images to sharpen, and any others hold
    guides: T1 for T2, MRI for PET. They are volumes or 2-D slices, as paths (PNG
    and JPEG too), nibabel images or arrays. Guides are aligned in world
    coordinates; an array or a picture is taken to show the same field of view.

    ``fit`` degrades the images by block means and learns to restore them, or
    learns from real pairs if ``target`` is set. ``transform`` makes the first two
    axes ``scale`` times finer. Its output keeps the input's units and field of
    view, and each block of it averages exactly to the input's voxel.

    Parameters
    ----------
    scale : {2, 4}, default=4
    target : str or int, default=None
        A column of high-resolution images of the first column's contrast.
        ``transform`` neither needs nor reads it.
    n_filters : int, default=32
        The generator's width, 512 at most.
    n_blocks : int, default=4
        The generator's residual blocks, 64 at most.
    perceptual_weight : float, default=0.02
        The weight of the distance between the discriminator's features.
    adversarial_weight : float, default=0.002
        The weight of fooling the discriminator. With both weights at 0 there is none.
    leak_weight : float, default=0.375
        The penalty for copying a lesion that only a guide shows. Lower values
        trust the guides more.
    learning_rate : float, default=0.004
        Adam's greatest step size. It rises for 5 % of the steps and then falls to 0.
    batch_size : int, default=16
        Patches of 8 x 8 input voxels, 1,024 at most.
    max_epochs : int, default=100
        An epoch draws enough patches to cover the tissue, and 1,024 at most.
        The discriminator joins halfway.
    early_stopping : bool, default=False
        Keep the epoch with the least pixel loss on held-out subjects. It turns off
        when there is only one.
    validation_fraction : float, default=0.1
    patience : int, default=30
        Epochs without improvement after which training stops.
    tile_size : int, default=128
        The input voxels along a side of a tile. It bounds memory, and does not
        change the result.
    device : str, default="auto"
        A torch device; ``"auto"`` is a CUDA GPU if there is one. A fitted model
        runs on the CPU where its device is absent.
    on_missing : {"raise", "nan"}, default="raise"
        With ``"nan"``, a subject who lacks a scan is left out of training, and
        gets an empty cell.
    memory : path or joblib.Memory, default=None
        Where to cache fitted networks and sharpened images, which are then file-backed.
    n_jobs : int, default=None
        Threads over subjects. The networks use torch's own threads.
    verbose : int, default=0
        Show progress bars.
    random_state : int or RandomState, default=None

    Attributes
    ----------
    scale_ : int
    weights_ : dict of str to ndarray
        The generator's. The discriminator is not kept.
    history_ : dict of str to ndarray
        ``"train_loss"`` and ``"discriminator_loss"`` by epoch, and ``"valid_loss"``
        with early stopping.

    Examples
    --------
    >>> from skneuro import CrossModalSRGAN
    >>> from skneuro.datasets import make_slice_cohort
    >>> X, _ = make_slice_cohort(4, n_slices=1, size=32, random_state=0)
    >>> model = CrossModalSRGAN(scale=2, max_epochs=2, random_state=0).fit(X[["pet", "mri"]])
    >>> X["pet"].iloc[0].shape, model.transform(X[["pet", "mri"]])["pet"].iloc[0].shape
    ((8, 8), (16, 16))
    """

    __metadata_request__fit = {"groups": True}

    _parameter_constraints: dict[str, Any] = {
        **Extractor._parameter_constraints,
        **{name: rule for name, rule in TRAINING_CONSTRAINTS.items() if name != "weight_decay"},
        "scale": [Options(Integral, {2, 4})],
        "target": [None, str, Integral],
        "n_filters": [Interval(Integral, 1, 512, closed="both")],
        "n_blocks": [Interval(Integral, 1, 64, closed="both")],
        "perceptual_weight": [_WEIGHT],
        "adversarial_weight": [_WEIGHT],
        "leak_weight": [_WEIGHT],
        "batch_size": [Interval(Integral, 1, 1024, closed="both")],
        "tile_size": [Interval(Integral, 1, 1024, closed="both")],
    }

    def __init__(
        self,
        scale: int = 4,
        *,
        target: str | int | None = None,
        n_filters: int = 32,
        n_blocks: int = 4,
        perceptual_weight: float = 0.02,
        adversarial_weight: float = 0.002,
        leak_weight: float = 0.375,
        learning_rate: float = 0.004,
        batch_size: int = 16,
        max_epochs: int = 100,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        patience: int = 30,
        tile_size: int = 128,
        device: str = "auto",
        on_missing: str = "raise",
        memory: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        self.scale = scale
        self.target = target
        self.n_filters = n_filters
        self.n_blocks = n_blocks
        self.perceptual_weight = perceptual_weight
        self.adversarial_weight = adversarial_weight
        self.leak_weight = leak_weight
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.max_epochs = max_epochs
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.patience = patience
        self.tile_size = tile_size
        self.device = device
        self.on_missing = on_missing
        self.memory = memory
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    @fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Train the generator against the discriminator.

        Parameters
        ----------
        X : DataFrame, Series or list
            The images, then any guides, and the ``target`` column if one is named.
        y : None
            Ignored.
        groups : array-like of shape (n_subjects,), default=None
            People with several scans, who stay on one side of the validation split.

        Returns
        -------
        self
        """
        table = self._scans(X, reset=True, with_target=True)
        if self.target is not None and table.shape[1] == self.n_features_in_:
            raise ValueError(
                f"target={self.target!r} is not among the columns "
                f"{shortlist(map(quote, table.columns))}. Add it to X, or leave target out."
            )
        check_limit(self.n_features_in_ - 1, MAX_GUIDES, "guides", "Pass only columns of images.")
        present = find_present(table, self.on_missing)
        if not present:
            raise ValueError("No subject has its scans, so there is nothing to fit. Check X.")
        groups = stopping_groups(self, groups, table.index, present)
        table = table.iloc[present]

        self.scale_ = int(self.scale)
        inputs = [self._settings("tile_size"), table.to_numpy(object), groups]
        learn = partial(self._learn, table, groups)
        self.history_, self.weights_ = self._cached("srgan_fit", inputs, learn)
        return self

    def transform(self, X: Any) -> pd.DataFrame:
        """Sharpen each subject's image.

        Parameters
        ----------
        X : DataFrame, Series or list
            The images to sharpen, then the same guides as in ``fit``.

        Returns
        -------
        DataFrame of shape (n_subjects, 1)
            float32 ``Nifti1Image`` objects, under the first column's name.
        """
        check_is_fitted(self, "weights_")
        table = self._scans(X, reset=False)
        generator, tile_size = self._generator(), self.tile_size

        def sharpened(*cells: Any, weights: Any) -> Any:
            image, *guides = open_scans(*cells)
            return sharpen(generator, Stack.read(image), guides, tile_size).to_image()

        # The weights are passed only to enter the cache's key.
        images = _cells(self._map(sharpened, table, {"weights": self.weights_}))
        return pd.DataFrame({self.get_feature_names_out()[0]: images}, index=table.index)

    def degrade(self, X: Any) -> pd.DataFrame:
        """Replace the first column by its block means, as ``fit`` and ``score`` do.

        It needs no fit. Where a side is no multiple of ``scale``, the last blocks
        overhang it, and repeat the edge.

        Parameters
        ----------
        X : DataFrame, Series or list
            The images, then any guides.

        Returns
        -------
        DataFrame
            The same columns as nibabel images, ready for ``transform``.
        """
        self._validate_params()
        table = as_table(X)
        rows = list(self._map(_degraded, table, {"scale": self.scale}, memory=None))
        columns = [_cells(row and row[at] for row in rows) for at in range(table.shape[1])]
        return pd.DataFrame(dict(zip(table.columns, columns, strict=True)), index=table.index)

    def score(self, X: Any, y: Any = None) -> float:
        """Return the mean PSNR in dB, after degrading and restoring each image.

        If ``X`` has the ``target`` column, its images are the truth instead, and the
        first column is sharpened as it is.

        Parameters
        ----------
        X : DataFrame, Series or list
        y : None
            Ignored.

        Returns
        -------
        float
        """
        check_is_fitted(self, "weights_")
        table = self._scans(X, reset=False, with_target=True)
        generator, tile_size = self._generator(), self.tile_size
        n_guides = self.n_features_in_ - 1

        def restored(*cells: Any) -> float:
            image, *others = open_scans(*cells)
            guides, targets = others[:n_guides], others[n_guides:]
            source = Stack.read(image)
            if targets:
                sharp = sharpen(generator, source, guides, tile_size)
                return psnr(Stack.read(*targets).on(sharp.grid), sharp.slices)
            sharp = sharpen(generator, source.degraded(self.scale_), guides, tile_size)
            return psnr(source.slices, sharp.on(source.grid))

        scores = self._map(restored, table, memory=None)
        return float(np.mean([score for score in scores if score is not None]))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the one column, after the image that was sharpened."""
        check_is_fitted(self, "weights_")
        if input_features is not None:
            input_features = [name for name in input_features if name != self.target]
        return check_feature_names_in(self, input_features)[:1]

    def _scans(self, X: Any, *, reset: bool, with_target: bool = False) -> pd.DataFrame:
        """Validate the image and its guides. The target goes last, if it is there and wanted."""
        table = as_table(X)
        if self.target is None or self.target not in table.columns:
            return validate_table(self, table, reset=reset)
        scans = validate_table(self, table.drop(columns=self.target), reset=reset)
        return table[[*scans.columns, self.target]] if with_target else scans

    def _learn(self, table: pd.DataFrame, groups: np.ndarray | None) -> tuple[Any, Any]:
        device = resolve_device(self.device)
        random_state = own_random_state(self.random_state)
        cutting = {
            "scale": self.scale_,
            "paired": self.target is not None,
            "max_patches": max(1, MAX_PATCHES // len(table)),
        }
        seeds = random_state.randint(2**31 - 1) + np.arange(len(table))
        seeded_table = pd.DataFrame(np.column_stack([seeds, table.to_numpy(object)]), table.index)
        patches = list(self._map(cut_patches, seeded_table, cutting, memory=None))
        kept = np.flatnonzero([subject is not None for subject in patches])
        if not len(kept):
            raise ValueError("Every image is blank, so there is nothing to learn. Check X.")
        people = None if groups is None else groups[kept]
        split = stopping_split(self, np.zeros_like(kept), people, random_state)
        sides = [kept[side] for side in split] if split else [kept]
        pools = [Patches.pooled([patches[row] for row in side]) for side in sides]
        del patches  # the pools are copies
        with seeded(random_state, device):
            generator = Generator(
                self.scale_, self.n_features_in_ - 1, self.n_filters, self.n_blocks
            )
            history = train_generator(generator, *pools, settings=self, device=device)
        return history, export_weights(generator)

    def _generator(self) -> Generator:
        n_filters = len(self.weights_["encoder.bias"])
        n_blocks = sum(name.endswith(".gate.bias") for name in self.weights_)
        build = partial(Generator, self.scale_, self.n_features_in_ - 1, n_filters, n_blocks)
        device = device_at_hand(self.device)
        return restore(build, self.weights_).to(device)


def _degraded(*cells: Any, scale: int) -> list[Any]:
    image, *guides = open_scans(*cells)
    return [Stack.read(image).degraded(scale).to_image(), *guides]


def _cells(images: Iterable[Any]) -> np.ndarray:
    return object_column(np.nan if image is None else image for image in images)
