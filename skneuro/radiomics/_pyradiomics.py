"""The feature classes that pyradiomics computes for us, on our bands and regions."""

import importlib
from typing import Any

import numpy as np

_CLASS_NAMES = {
    "shape": "RadiomicsShape",
    "shape2D": "RadiomicsShape2D",
    "glrlm": "RadiomicsGLRLM",
    "glszm": "RadiomicsGLSZM",
    "gldm": "RadiomicsGLDM",
    "ngtdm": "RadiomicsNGTDM",
}
BORROWED_CLASSES = tuple(_CLASS_NAMES)


def borrowed_names(feature_class: str) -> list[str]:
    """List the features that pyradiomics enables by default in a class."""
    names = _load(feature_class).getFeatureNames()
    return [name for name, deprecated in names.items() if not deprecated]


def borrowed_features(
    feature_class: str,
    names: list[str],
    voxels: np.ndarray,
    values: np.ndarray,
    spacing: np.ndarray,
    **settings: Any,
) -> np.ndarray:
    """Give (bands, names) for one region. `spacing` has a size for each axis of `voxels`."""
    calculator = _load(feature_class)
    import SimpleITK

    out = np.full((len(values), len(names)), np.nan)
    if voxels.shape[1] == 1:  # pyradiomics refuses a single voxel
        return out
    inside = voxels - voxels.min(axis=1, keepdims=True)

    def cropped(content: np.ndarray) -> Any:
        box = np.zeros(inside.max(axis=1) + 1, content.dtype)
        box[tuple(inside)] = content
        image = SimpleITK.GetImageFromArray(box.T)
        image.SetSpacing(spacing.tolist())
        return image

    mask = cropped(np.ones(voxels.shape[1], np.uint8))
    for band, content in enumerate(values):
        features = calculator(cropped(content), mask, **settings)
        for name in names:
            features.enableFeatureByName(name)
        results = features.execute()
        out[band] = [results.get(name, np.nan) for name in names]
    return out


def _load(feature_class: str) -> Any:
    try:
        module = importlib.import_module(f"radiomics.{feature_class}")
    except ImportError as error:
        raise ImportError(
            f"The '{feature_class}' features need pyradiomics. On Python 3.11, run: pip install "
            "numpy setuptools wheel && pip install --no-build-isolation pyradiomics==3.0.1"
        ) from error
    return getattr(module, _CLASS_NAMES[feature_class])
