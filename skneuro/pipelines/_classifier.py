"""The model to reach for first."""

from collections.abc import Sequence
from typing import Any

from sklearn.pipeline import Pipeline

from skneuro._base.cells import as_list
from skneuro._base.views import make_views
from skneuro.connectome import Connectome
from skneuro.svm import MultiKernelSVMCV

from ._phenotypes import encode_phenotypes

AGE_NAMES = {"age", "age_at_scan", "age_years", "age_months", "interview_age"}


def make_classifier(
    series: str | Sequence[str] | None = "series",
    morphometry: str | Sequence[str] | None = None,
    phenotypes: str | Sequence[str] | None = None,
    *,
    age: str | None = "auto",
    class_weight: Any = None,
    on_missing: str = "raise",
    memory: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    random_state: Any = 0,
) -> Pipeline:
    """Build the recommended classifier, which tunes itself on its training subjects.

    Each atlas gives a kernel of shrunk tangent connectomes. Given age, each also gives that
    kernel times a similarity in age, since a disorder's pattern changes as the brain develops.
    Morphometry and the other phenotypes give one linear kernel each. Inner folds choose the
    kernels' weights and the C of a least-squares SVM, and calibrate its probabilities.

    Parameters
    ----------
    series : str, sequence of str or None, default="series"
        The column of series, or one for each atlas. ``None`` if the cohort has no fMRI.
    morphometry : str or sequence of str, default=None
        Columns of numbers, such as thicknesses and volumes. They may have gaps.
    phenotypes : str or sequence of str, default=None
        Columns of numbers or text, such as age and sex. They may have gaps.
    age : str or None, default="auto"
        The column of ages. ``"auto"`` takes a phenotype named, in any case, ``age``,
        ``age_at_scan``, ``age_years``, ``age_months`` or ``interview_age``.
    class_weight, random_state
        As for :class:`~skneuro.MultiKernelSVMCV`.
    on_missing, memory, n_jobs, verbose
        As for :class:`~skneuro.Connectome`.

    Returns
    -------
    Pipeline
        With the steps ``"views"`` and ``"svm"``. An atlas's view is named after its column.

    Examples
    --------
    >>> from skneuro.datasets import make_cohort
    >>> from skneuro.pipelines import make_classifier
    >>> X, y = make_cohort(40, random_state=0)
    >>> model = make_classifier(["series"], phenotypes=["age", "sex"]).fit(X, y)
    >>> list(model["svm"].kernel_weights_)
    ['series', 'phenotypes', 'age', 'series*age']
    """
    atlases, phenotypes = as_list(series), as_list(phenotypes)
    if age == "auto":
        age = next((name for name in phenotypes if str(name).lower() in AGE_NAMES), None)

    reading: dict[str, Any] = {
        "on_missing": on_missing,
        "memory": memory,
        "n_jobs": n_jobs,
        "verbose": verbose,
    }
    views = {name: (Connectome("tangent", shrinkage=0.6, **reading), name) for name in atlases}
    measures: dict[str, Any] = {}
    if as_list(morphometry):
        measures["morphometry"] = "passthrough", as_list(morphometry)
    if others := [name for name in phenotypes if name != age]:
        measures["phenotypes"] = encode_phenotypes("passthrough"), others
    if age is not None:
        measures["age"] = "passthrough", age

    svm = MultiKernelSVMCV(
        Cs=[0.5, 1, 2, 4, 8],
        scoring="roc_auc",
        loss="squared",
        kernel="linear" if age is None else {"age": "rbf"},
        gamma=1.0,
        products=None if age is None else [(name, "age") for name in atlases],
        scaling=dict.fromkeys(atlases, "shared") | dict.fromkeys(measures, "standard"),
        class_weight=class_weight,
        probability=True,
        tol=1e-3,
        random_state=random_state,
    )
    return Pipeline([("views", make_views(**views, **measures)), ("svm", svm)])
