"""Every network trains on a GPU, and then predicts in a process that has none."""

import joblib
import numpy as np
import pytest
import torch
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from skneuro import neural
from tests.test_common import CASES, numeric_case, outputs

PREDICT = """
import os
os.environ["CUDA_VISIBLE_DEVICES"] = ""
import joblib
from tests.test_common import outputs
model, X = joblib.load("model.joblib")
joblib.dump(outputs(model, X), "outputs.joblib")
"""


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.filterwarnings("ignore:.*found no view names")
@pytest.mark.parametrize("name", neural.__all__)
def test_trained_on_a_gpu_it_predicts_without_one(name, tmp_path, run_python, monkeypatch, request):
    estimator, X, y = CASES[name](tmp_path) if name in CASES else numeric_case(name)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    model = make_pipeline(clone(estimator).set_params(device="cuda")).fit(X, y)
    assert torch.cuda.max_memory_allocated() > before

    joblib.dump((model, X), tmp_path / "model.joblib")
    monkeypatch.setenv("PYTHONPATH", str(request.config.rootpath))
    run_python(PREDICT)
    for there, here in zip(
        joblib.load(tmp_path / "outputs.joblib"), outputs(model, X), strict=True
    ):
        np.testing.assert_allclose(there, here, atol=0.02 * np.abs(here).max())
