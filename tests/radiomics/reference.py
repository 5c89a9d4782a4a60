"""pyradiomics at its best: the wavelet once, then its feature classes on each cropped region."""

import numpy as np
import radiomics
import SimpleITK
from radiomics import imageoperations
from scipy import ndimage


def as_itk(array, spacing):
    image = SimpleITK.GetImageFromArray(np.ascontiguousarray(array.T))
    image.SetSpacing([float(size) for size in spacing])
    return image


def pyradiomics_bands(image, wavelet="coif1"):
    bands = imageoperations.getWaveletImage(image, image, wavelet=wavelet)
    return {name: band for band, name, _ in bands}


def pyradiomics_regions(bands, labels, regions, features, **settings):
    """Give {column: value}. `features` lists the names of each class."""
    boxes = ndimage.find_objects(labels)
    spacing = next(iter(bands.values())).GetSpacing()
    columns = {}
    for region in regions:
        box = boxes[region - 1]
        mask = as_itk((labels[box] == region).astype(np.uint8), spacing)
        for band, image in bands.items():
            crop = image[tuple(slice(int(span.start), int(span.stop)) for span in box)]
            for feature_class, names in features.items():
                calculator = radiomics.getFeatureClasses()[feature_class](crop, mask, **settings)
                for name in names:
                    calculator.enableFeatureByName(name)
                for name, value in calculator.execute().items():
                    columns[f"{region}_{band}_{feature_class}_{name}"] = float(value)
    return columns
