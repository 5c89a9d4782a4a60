import pytest

from skneuro import pipelines
from skneuro.inspection._steps import nested

SHARED = {
    "class_weight": "balanced",
    "on_missing": "nan",
    "memory": "cache",
    "n_jobs": 3,
    "verbose": 1,
    "random_state": 7,
}


@pytest.mark.parametrize("name", pipelines.__all__)
def test_every_pipeline_hands_the_shared_parameters_to_all_its_estimators(name):
    columns = ["pet"] if name == "make_cross_srgan" else []
    model = getattr(pipelines, name)(*columns, **SHARED)
    steps = [step.get_params(deep=False) for step in nested(model) if step.__module__ == "skneuro"]
    for parameter, value in SHARED.items():
        assert {step[parameter] for step in steps if parameter in step} == {value}
