"""What holds for every public estimator. A new one is found here as soon as it is exported.

Files in ``tests/cases`` make the checks quick. Each may define ``PARAMS``, small settings by
estimator name, and ``CASES``, by name, a function of a folder that returns ``(estimator, X, y)``
for an estimator whose cells are scans.
"""

import copy
import io
import pickle
import runpy
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.utils import estimator_checks, get_tags

import skneuro
from skneuro._base.cells import is_image
from skneuro._base.estimator import FORMAT_VERSION
from skneuro._base.fingerprint import fingerprint

ESTIMATORS = [name for name in skneuro.__all__ if name[0].isupper()]

_WEIGHTS = {
    "check_sample_weight_equivalence_on_dense_data": (
        "As for SVC, a weight is not a repeated row: it scales C, and leaves the kernel's "
        "centring and the inner splits alone."
    )
}
EXPECTED_FAILURES = {
    "MultiKernelSVM": _WEIGHTS,
    "MultiKernelSVMCV": _WEIGHTS,
}

PARAMS, CASES = {}, {}
for _file in sorted(Path(__file__).with_name("cases").glob("*.py")):
    _defined = runpy.run_path(str(_file))
    PARAMS |= _defined.get("PARAMS", {})
    CASES |= _defined.get("CASES", {})

pytestmark = pytest.mark.filterwarnings("ignore:.*found no view names")


def build(name):
    estimator = getattr(skneuro, name)(**PARAMS.get(name, {}))
    if "random_state" in estimator.get_params():
        estimator.set_params(random_state=0)
    return estimator


def reads_scans(estimator):
    return not get_tags(estimator).input_tags.two_d_array


def numeric_case(name):
    rng = np.random.default_rng(0)
    y = np.arange(40) % 2
    columns = [f"{view}__{index}" for view in "ab" for index in range(6)]
    X = pd.DataFrame(rng.uniform(size=(40, 12)) + y[:, None] / 2, columns=columns)
    X["a__0"] = np.arange(40.0) // 10  # ComBat's sites
    return build(name), X.rename(index="sub-{:02d}".format), y


def outputs(estimator, X):
    """One array per subject and method."""
    methods = ["transform", "decision_function", "predict_proba"]
    results = [getattr(estimator, method)(X) for method in methods if hasattr(estimator, method)]
    assert results
    tables = [r.toarray() if sparse.issparse(r) else np.asarray(r) for r in results]
    return [
        np.concatenate([flatten(table[row]) for table in tables]).astype(float)
        for row in range(len(X))
    ]


def flatten(row):
    row = np.atleast_1d(row)
    if row.dtype != object:
        return row
    return np.concatenate([np.ravel(cell.dataobj if is_image(cell) else cell) for cell in row])


def assert_same(first, second):
    for a, b in zip(first, second, strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-5)


@pytest.fixture(scope="module", params=ESTIMATORS)
def case(request, tmp_path_factory):
    """A fitted estimator, its cohort, and its outputs."""
    name = request.param
    if name in CASES:
        estimator, X, y = CASES[name](tmp_path_factory.mktemp(name))
    else:
        assert not reads_scans(build(name)), f"Give {name} a small cohort in tests/cases."
        estimator, X, y = numeric_case(name)
    before = fingerprint(X), fingerprint(estimator)
    fitted = clone(estimator).fit(X, y)
    expected = outputs(fitted, X)
    assert (fingerprint(X), fingerprint(fitted)) == before, "fit changed its input or parameters"
    return fitted, X, y, expected


@pytest.mark.parametrize("name", ESTIMATORS)
def test_scikit_learn_checks(name):
    estimator = build(name)
    expected = EXPECTED_FAILURES.get(name, {})
    if reads_scans(estimator):
        estimator_checks.check_no_attributes_set_in_init(name, estimator)
        estimator_checks.check_parameters_default_constructible(name, estimator)
        estimator_checks.check_get_params_invariance(name, estimator)
        estimator_checks.check_set_params(name, estimator)
        return
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        results = estimator_checks.check_estimator(
            estimator, expected_failed_checks=expected, on_fail=None, on_skip=None
        )
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert not failed, "\n".join(f"{check}: {error!r}" for check, error in failed.items())


@pytest.mark.parametrize("name", ESTIMATORS)
def test_every_parameter_is_constrained_and_documented(name):
    estimator = build(name)
    for parameter in estimator.get_params(deep=False):
        assert parameter in estimator._parameter_constraints
        assert parameter in estimator.__doc__
    assert ">>>" in estimator.__doc__


def test_refit_repeats_itself_and_leaves_the_global_random_state(case):
    fitted, X, y, expected = case
    state = fingerprint(list(np.random.get_state()))  # noqa: NPY002
    assert_same(outputs(clone(fitted).fit(X, y), X), expected)
    assert fingerprint(list(np.random.get_state())) == state  # noqa: NPY002


def test_a_subject_does_not_depend_on_its_batch(case):
    fitted, X, _, expected = case
    assert_same(outputs(fitted, X.iloc[::-1]), expected[::-1])
    assert_same(outputs(fitted, X.iloc[[1]]), expected[1:2])


def test_unfitted_use_is_an_error(case):
    fitted, X, _, _ = case
    with pytest.raises(NotFittedError):
        outputs(clone(fitted), X)


def test_other_columns_are_an_error(case):
    fitted, X, _, _ = case
    with pytest.raises(ValueError, match="feature names"):
        outputs(fitted, X.rename(columns="other_{}".format))


def test_pickle_holds_public_names_and_plain_data(case):
    fitted, X, _, expected = case
    names = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            names.add((module, name))
            return super().find_class(module, name)

    saved = pickle.dumps(fitted)
    assert_same(outputs(Recorder(io.BytesIO(saved)).load(), X), expected)
    for module, name in names:
        assert module.partition(".")[0] not in {"torch", "skorch", "numba"}
        if module.startswith("skneuro"):
            assert module == "skneuro" and name in skneuro.__all__
    assert fitted.__getstate__()["skneuro_format"] == FORMAT_VERSION
    if isinstance(X.index[0], str):
        assert X.index[0].encode() not in saved


def test_a_newer_format_is_refused(case):
    state = case[0].__getstate__() | {"skneuro_format": FORMAT_VERSION + 1}
    with pytest.raises(ValueError, match="Upgrade skneuro"):
        clone(case[0]).__setstate__(state)


def test_pandas_output_has_names_and_subjects(case):
    fitted, X, _, _ = case
    if not hasattr(fitted, "transform"):
        assert is_classifier(fitted)
        return
    output = copy.deepcopy(fitted).set_output(transform="pandas").transform(X)
    if sparse.issparse(output):  # graphs stay sparse
        assert output.shape == (len(X), len(X))
    else:
        assert list(output.columns) == list(fitted.get_feature_names_out())
        assert output.index.equals(X.index)


def test_search_in_two_processes(case):
    fitted, X, y, expected = case

    def first_output(estimator, X, y):
        return np.nanmean(outputs(estimator, X)[0])

    everyone = np.arange(len(X))
    search = GridSearchCV(
        clone(fitted),
        {},
        scoring=first_output,
        cv=[(everyone, everyone)] * 2,
        n_jobs=2,
        refit=False,
        error_score="raise",
    )
    assert_same([search.fit(X, y).best_score_], [np.nanmean(expected[0])])


def test_connectome_users_do_not_import_torch(run_python):
    code = "import sys; from skneuro import Connectome, MultiKernelSVM, evaluate, pipelines; "
    code += "pipelines.make_connectome_mkl(); print('torch' in sys.modules)"
    assert run_python(code).strip() == "False"


def test_a_saved_network_predicts_without_importing_the_training_loop(run_python, tmp_path):
    estimator, X, y = numeric_case("MultiBranchGCNClassifier")
    (tmp_path / "model").write_bytes(pickle.dumps((estimator.fit(X, y), X)))
    code = "import pickle, sys; model, X = pickle.load(open('model', 'rb')); model.predict(X); "
    assert run_python(code + "print('skorch' in sys.modules)").strip() == "False"
