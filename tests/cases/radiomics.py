import nibabel as nib
import numpy as np
import pandas as pd

from skneuro import RadiomicsExtractor


def radiomics_case(folder):
    rng = np.random.default_rng(0)
    labels = np.ones((8, 9, 10), np.uint8)
    labels[4:] = 2
    nib.save(nib.Nifti1Image(labels, np.eye(4)), folder / "labels.nii")
    X = pd.DataFrame(index=[f"sub-{number}" for number in range(4)])
    X["t1"] = [str(folder / f"{subject}.nii.gz") for subject in X.index]
    X["labels"] = str(folder / "labels.nii")
    for path in X["t1"]:
        nib.save(nib.Nifti1Image(rng.uniform(50, 100, labels.shape), np.eye(4)), path)
    return RadiomicsExtractor(), X, np.arange(4) % 2


CASES = {"RadiomicsExtractor": radiomics_case}
