"""One region's features: choosing, naming and computing them."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from skneuro._base.cells import as_list
from skneuro._base.messages import quote, shortlist

from ._bins import grey_levels
from ._firstorder import FIRSTORDER, firstorder_features
from ._glcm import GLCM, glcm_features
from ._pyradiomics import BORROWED_CLASSES, borrowed_features, borrowed_names
from ._wavelet import wavelet_bands

OWN_CLASSES = {"firstorder": FIRSTORDER, "glcm": GLCM}
SHAPE_CLASSES = {3: "shape", 2: "shape2D"}
_ON_REQUEST = ("Imc1", "Imc2")


def all_bands(ndim: int) -> list[str]:
    """List every band, in the order in which they are computed."""
    return ["original", *wavelet_bands(ndim)]


def choose_bands(bands: Any, ndim: int) -> list[str]:
    """Expand the ``bands`` parameter into band names."""
    asked = _words(bands, "bands")
    known = all_bands(ndim)
    if unknown := [band for band in asked if band not in ["wavelet", *known]]:
        raise ValueError(
            f"{ndim}-D images have no band {shortlist(map(quote, unknown))}. "
            f"Choose from 'wavelet', {shortlist(map(quote, known))}."
        )
    return [band for band in known if band in asked or band.partition("-")[0] in asked]


def choose_features(features: Any, ndim: int) -> dict[str, list[str]]:
    """Expand the ``features`` parameter into the sorted feature names of each class."""
    chosen: dict[str, set[str]] = {}
    for word in _words(features, "features"):
        feature_class, _, name = word.partition("_")
        for own_class, names in OWN_CLASSES.items():
            if word in names:
                feature_class, name = own_class, word
        if feature_class not in (*OWN_CLASSES, *BORROWED_CLASSES):
            raise ValueError(
                f"features has no '{word}'. Give classes "
                f"({shortlist(map(quote, [*OWN_CLASSES, *BORROWED_CLASSES]))}), "
                "or single features such as 'glcm_Contrast'."
            )
        if feature_class in SHAPE_CLASSES.values():
            feature_class = SHAPE_CLASSES[ndim]
        known = OWN_CLASSES.get(feature_class) or borrowed_names(feature_class)
        if name and name not in known:
            raise ValueError(
                f"'{feature_class}' has no feature '{name}'. Choose from {', '.join(known)}."
            )
        added = {name} if name else set(known).difference(_ON_REQUEST)
        chosen.setdefault(feature_class, set()).update(added)
    return {feature_class: sorted(names) for feature_class, names in chosen.items()}


def region_columns(bands: list[str], features: dict[str, list[str]]) -> list[str]:
    """Name one region's columns: class by class, and band by band within each."""
    return [
        f"{band}_{feature_class}_{name}"
        for feature_class, names in features.items()
        for band in (["original"] if feature_class in SHAPE_CLASSES.values() else bands)
        for name in names
    ]


def region_features(
    voxels: np.ndarray,
    values: np.ndarray,
    features: dict[str, list[str]],
    spacing: np.ndarray,
    ndim: int,
    bin_width: float | None,
    bin_count: int,
) -> np.ndarray:
    """Compute `region_columns` from a region's (3, n) indices and (bands, n) values."""
    levels = grey_levels(values, bin_width, bin_count)
    blocks = []
    for feature_class, names in features.items():
        if feature_class == "firstorder":
            block = firstorder_features(values, levels, spacing.prod())
        elif feature_class == "glcm":
            block = glcm_features(voxels, levels, with_mcc="MCC" in names)
        else:
            block = borrowed_features(
                feature_class,
                names,
                voxels[-ndim:],
                values[:1] if feature_class in SHAPE_CLASSES.values() else values,
                spacing[-ndim:],
                **({"binWidth": bin_width} if bin_width else {"binCount": bin_count}),
            )
        if known := OWN_CLASSES.get(feature_class):
            block = block.take([known.index(name) for name in names], axis=1)
        blocks.append(block)
    return np.concatenate(blocks, axis=None)


def _words(value: str | Iterable[str], parameter: str) -> list[str]:
    words = list(map(str, as_list(value)))
    if not words:
        raise ValueError(f"{parameter} is empty. Name at least one.")
    return words
