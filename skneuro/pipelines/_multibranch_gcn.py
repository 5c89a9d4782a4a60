"""Connectivity, morphometry and phenotypes as branches of one network on the site graph."""

from collections.abc import Sequence
from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from skneuro import neural
from skneuro._base.cells import as_list
from skneuro._base.views import make_views
from skneuro.connectome import Connectome
from skneuro.features import FisherSelector
from skneuro.graph import PhenotypeGraph

from ._phenotypes import encode_phenotypes

_PAPER_TRAINING: dict[str, Any] = {
    "scaling": "standard",
    "n_networks": 1,
    "node_dropout": 0.0,
    "optimizer": "sgd",
    "learning_rate": 1e-3,
    "weight_decay": 1.0,
    "max_epochs": 200,
    "early_stopping": False,
}


def make_multibranch_gcn(
    series: str | Sequence[str] = "series",
    morphometry: str | Sequence[str] | None = None,
    phenotypes: str | Sequence[str] | None = None,
    site: str = "site",
    *,
    paper: bool = False,
    class_weight: Any = None,
    on_missing: str = "raise",
    memory: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    random_state: Any = 0,
) -> Pipeline:
    """Build the multi-branch Chebyshev network with attention, on the graph of sites.

    The defaults depart from the paper, because its settings score lower when nothing
    sees the test subjects: they take all tangent edges, and average five networks
    trained by Adam with early stopping. Prediction is inductive either way; set
    ``gcn__transductive=True`` for the paper's form.

    Parameters
    ----------
    series : str or sequence of str, default="series"
        The column of series, or one for each atlas. Each becomes a branch.
    morphometry : str or sequence of str, default=None
        Numeric columns, as from :func:`~skneuro.datasets.read_freesurfer_tables`.
    phenotypes : str or sequence of str, default=None
        Columns of numbers or text, such as age and sex.
    site : str, default="site"
        The column whose equal values link subjects.
    paper : bool, default=False
        Take the paper's inputs and training: 4,000 Pearson edges and 1,200 measures
        (chosen here by Fisher score), and one network trained by SGD for 200 epochs.
    class_weight : dict or "balanced", optional
    on_missing, memory, n_jobs, verbose
        As for :class:`~skneuro.Connectome`.
    random_state : int or RandomState, default=0

    Returns
    -------
    Pipeline
        With the steps ``"views"`` and ``"gcn"``. The views are ``connectome`` (or
        ``connectome_{column}`` for several), ``morphometry``, ``phenotypes`` and ``site``.

    Examples
    --------
    >>> from skneuro.datasets import make_cohort
    >>> from skneuro.pipelines import make_multibranch_gcn
    >>> X, y = make_cohort(30, random_state=0)
    >>> model = make_multibranch_gcn("series", phenotypes=["age", "sex"])
    >>> model.set_params(gcn__max_epochs=5).fit(X, y)["gcn"].feature_views_
    ['connectome', 'phenotypes']
    """
    views: dict[str, tuple[Any, Any]] = {}
    columns = as_list(series)
    for column in columns:
        kind = "pearson" if paper else "tangent"
        edges = Connectome(
            kind, on_missing=on_missing, memory=memory, n_jobs=n_jobs, verbose=verbose
        )
        if paper:
            edges = Pipeline([("edges", edges), ("select", FisherSelector(k=4000))])
        views["connectome" if len(columns) == 1 else f"connectome_{column}"] = edges, column
    if morphometry := as_list(morphometry):
        views["morphometry"] = FisherSelector(k=1200) if paper else "passthrough", morphometry
    if phenotypes := as_list(phenotypes):
        views["phenotypes"] = encode_phenotypes(StandardScaler(), drop="if_binary"), phenotypes
    training = _PAPER_TRAINING if paper else {}
    gcn = neural.MultiBranchGCNClassifier(
        PhenotypeGraph(),
        "site",
        class_weight=class_weight,
        verbose=verbose,
        random_state=random_state,
        **training,
    )
    return Pipeline([("views", make_views(**views, site=("passthrough", site))), ("gcn", gcn)])
