"""Models saved by earlier releases still open, and predict what they did.

``python -m tests.test_saved_models`` adds the files of a new format. Older ones never change.
"""

import warnings
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from packaging.version import Version

from skneuro import pipelines
from skneuro._base.cells import is_image, object_column
from skneuro._base.estimator import FORMAT_VERSION
from skneuro._base.images import image_from_array
from skneuro.datasets import make_cohort, make_slice_cohort

FOLDER = Path(__file__).with_name("saved_models")


def as_arrays(image):
    return {"voxels": np.array(image.dataobj), "affine": image.affine}


def scores(model, X):
    method = "predict_proba" if hasattr(model, "predict_proba") else "decision_function"
    return getattr(model, method)(X)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.parametrize("name", pipelines.__all__)
def test_a_saved_model_predicts_what_it_did(name, version):
    folder = FOLDER / f"format_{version}"
    saved = joblib.load(folder / f"{name}_expected.joblib")
    if Version(sklearn.__version__).release[:2] < Version(saved["sklearn"]).release[:2]:
        pytest.skip("scikit-learn does not open the steps of its later versions")
    X = pd.DataFrame(
        {
            column: object_column(
                image_from_array(**c) if isinstance(c, dict) else c for c in cells
            )
            for column, cells in saved["X"].items()
        }
    ).infer_objects()
    model = joblib.load(folder / f"{name}.joblib")
    np.testing.assert_allclose(scores(model, X), saved["scores"], atol=1e-4)
    assert model.get_params()  # every step has all of today's parameters


def small_models():
    """Yield each pipeline's name, a small form of it, and a simulated cohort."""
    cohort = make_cohort(20, n_regions=6, n_volumes=40, effect_size=2, random_state=0)
    phenotypes = ["age", "sex", "site"]
    yield "make_classifier", pipelines.make_classifier(phenotypes=phenotypes), *cohort
    yield "make_connectome_mkl", pipelines.make_connectome_mkl(), *cohort
    model = pipelines.make_multibranch_gcn(phenotypes=["age", "sex"])
    yield "make_multibranch_gcn", model.set_params(gcn__n_networks=2), *cohort

    X, y, truth = make_cohort(
        12,
        n_regions=4,
        n_volumes=40,
        effect_size=3,
        images=["t1", "bold"],
        voxel_size=20,
        return_truth=True,
        random_state=0,
    )
    model = pipelines.make_radiomics_gcn(["bold", "t_r"], network_maps=truth.network_maps)
    model.set_params(
        views__nodes__cnn__n_filters=2,
        views__nodes__cnn__n_blocks=2,
        views__nodes__cnn__dense_units=8,
        views__nodes__cnn__max_epochs=5,
        views__edges__radiomics__bands="original",
        views__edges__select__k=12,
        gcn__n_networks=2,
    )
    yield "make_radiomics_gcn", model, X, y

    model = pipelines.make_cross_srgan("pet", "mri", target="pet_fine", grid=2)
    cohort = make_slice_cohort(12, n_slices=1, size=32, random_state=0)
    model.set_params(
        sharpen__srgan__n_filters=8,
        sharpen__srgan__n_blocks=1,
        sharpen__srgan__max_epochs=3,
        fuse__n_components=10,
        gcn__n_networks=2,
        **{f"views__{view}__bands": "original" for view, *_ in model["views"].transformers},
    )
    yield "make_cross_srgan", model, *cohort


def add_current_format():
    warnings.simplefilter("ignore")
    folder = FOLDER / f"format_{FORMAT_VERSION}"
    folder.mkdir(parents=True)
    for name, model, X, y in small_models():
        joblib.dump(model.fit(X, y), folder / f"{name}.joblib", compress=("xz", 6))
        few = X.iloc[:2]
        cells = {key: [as_arrays(c) if is_image(c) else c for c in few[key]] for key in few}
        saved = {"X": cells, "scores": scores(model, few), "sklearn": sklearn.__version__}
        joblib.dump(saved, folder / f"{name}_expected.joblib", compress=("xz", 6))
        print(name, saved["scores"].ravel())


if __name__ == "__main__":
    add_current_format()
