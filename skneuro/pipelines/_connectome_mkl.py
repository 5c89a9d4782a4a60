"""Several connectomes of one scan, fused by a multi-kernel SVM."""

from collections.abc import Sequence
from typing import Any

from sklearn.pipeline import Pipeline

from skneuro._base.cells import as_list
from skneuro._base.views import make_views
from skneuro.connectome import Connectome
from skneuro.features import FisherSelector
from skneuro.svm import MultiKernelSVMCV


def make_connectome_mkl(
    series: str | Sequence[str] = "series",
    *,
    kinds: str | Sequence[str] = ("pearson", "sparse", "granger"),
    weights: str = "cv",
    cv: Any = 5,
    scoring: str = "neg_loss",
    class_weight: Any = None,
    on_missing: str = "raise",
    memory: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    random_state: Any = 0,
) -> Pipeline:
    """Build the multi-connectome SVM: one view for each kind, selection at p < 0.05, tuned C.

    Three defaults depart from the paper. Its SimpleMKL weights (``weights="simplemkl"``) favour
    wide views even when they are noise. Its inner leave-one-out (``cv=LeaveOneOut()``) takes a
    time that grows with the cube of the cohort. Choosing C by ``scoring="accuracy"`` is noisy.

    Parameters
    ----------
    series : str or sequence of str, default="series"
        The column of series, or one for each atlas.
    kinds : str or sequence of str, default=("pearson", "sparse", "granger")
        The kinds of :class:`~skneuro.Connectome`.
    weights, cv, scoring, class_weight, random_state
        As for :class:`~skneuro.MultiKernelSVMCV`.
    on_missing, memory, n_jobs, verbose
        As for :class:`~skneuro.Connectome`.

    Returns
    -------
    Pipeline
        With the steps ``"views"`` and ``"svm"``. Views are named by kind, or as
        ``{column}_{kind}`` if there are several columns.

    Examples
    --------
    >>> from skneuro.datasets import make_cohort
    >>> from skneuro.pipelines import make_connectome_mkl
    >>> X, y = make_cohort(30, random_state=0)
    >>> list(make_connectome_mkl("series").fit(X, y)["svm"].kernel_weights_)
    ['pearson', 'sparse', 'granger']
    """
    columns = as_list(series)
    views = {}
    for column in columns:
        for kind in as_list(kinds):
            name = kind if len(columns) == 1 else f"{column}_{kind}"
            connectome = Connectome(
                kind, on_missing=on_missing, memory=memory, n_jobs=n_jobs, verbose=verbose
            )
            views[name] = connectome, column
    svm = MultiKernelSVMCV(
        cv=cv,
        scoring=scoring,
        weights=weights,
        selector=FisherSelector(alpha=0.05),
        class_weight=class_weight,
        random_state=random_state,
    )
    return Pipeline([("views", make_views(**views)), ("svm", svm)])
