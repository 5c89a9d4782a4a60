"""A CNN on brain summaries for the nodes, and radiomics for the edges, of one population graph."""

from collections.abc import Sequence
from typing import Any

from sklearn.pipeline import Pipeline

from skneuro import neural
from skneuro._base.cells import as_list
from skneuro._base.views import make_views
from skneuro.features import FisherSelector
from skneuro.graph import SqrtCosineGraph
from skneuro.radiomics import RadiomicsExtractor
from skneuro.summaries import BrainSummaries
from skneuro.summaries._subject import SUMMARIES

_PAPER: dict[str, Any] = {
    "views__nodes__cnn__mixup": 0.0,
    "views__nodes__cnn__average_weights": False,
    "views__edges__radiomics__normalize": None,
    "views__edges__select__alpha": None,
    "views__edges__encode__n_components": 150,
    "gcn__feature_views": "nodes",
    "gcn__root_weight": False,
    "gcn__n_networks": 1,
    "gcn__node_dropout": 0.0,
    "gcn__neighbor_pace": 1.0,
    "gcn__weight_decay": 0.005,
}


def make_radiomics_gcn(
    bold: str | Sequence[str] | None = "bold",
    t1: str = "t1",
    labels: str | None = "labels",
    *,
    summaries: str | Sequence[str] | None = None,
    t_r: float | None = None,
    mask_img: Any = None,
    network_maps: Any = None,
    labels_img: Any = None,
    regions: Any = None,
    paper: bool = False,
    class_weight: Any = None,
    on_missing: str = "raise",
    memory: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    random_state: Any = 0,
) -> Pipeline:
    """Build the radiomics GCN: BOLD gives each subject's features, and the T1 gives the graph.

    Nodes are the dense layer of a CNN on the brain summaries. Edges are the sqrt-cosine
    similarity of autoencoder codes of the best radiomic features. Up to 2,000 features
    and 150 codes are kept, and fewer for a small cohort.

    A CNN fits its training subjects far better than new ones, so the paper's GCN learns
    to trust it too much. By default the codes are therefore node features too, and the
    GCN's weights decay strongly.

    Parameters
    ----------
    bold : str, sequence of str or None, default="bold"
        The column of 4-D runs, and any columns of TRs, masks and confounds. With None,
        ``summaries`` names columns of ready-made maps, such as ABIDE's derivatives.
    t1 : str, default="t1"
        The column of structural images.
    labels : str or None, default="labels"
        The column of each subject's label image. It is not read if ``labels_img`` is given.
    summaries : str or sequence of str, default=None
        The summaries that the CNN reads. By default all ten, which are 19 maps.
    t_r, mask_img, network_maps
        As for :class:`~skneuro.BrainSummaries`.
    labels_img : path, image or "destrieux", default=None
        One atlas for all subjects, in the space of their T1s.
    regions : list of int, dict or "destrieux", default=None
        The labels to describe, by default all. ``"destrieux"`` is the paper's 148 parcels
        of FreeSurfer's ``aparc.a2009s+aseg.mgz``.
    paper : bool, default=False
        Use the paper's counts, node features and graph layers, without our regularisation.
    class_weight : dict or "balanced", default=None
        For the CNN and the GCN.
    on_missing : {"raise", "nan"}, default="raise"
        With ``"nan"``, a scan that a subject lacks is imputed from the training subjects.
    memory : path or joblib.Memory, default=None
        Where to cache each scan's features and each fitted CNN. Without it the summaries
        of all subjects are held in memory, and computed again in every fold.
    n_jobs : int, default=None
        The threads that read and summarise scans.
    verbose : int, default=0
        Show progress bars.
    random_state : int or RandomState, default=0

    Returns
    -------
    Pipeline
        With the steps ``"views"`` and ``"gcn"``. The view ``"nodes"`` has the steps
        ``"summaries"`` (unless ``bold`` is None) and ``"cnn"``. The view ``"edges"`` has
        ``"radiomics"``, ``"select"`` and ``"encode"``.

    Examples
    --------
    >>> from skneuro.datasets import make_cohort
    >>> from skneuro.pipelines import make_radiomics_gcn
    >>> X, y = make_cohort(12, n_regions=4, images=["t1", "bold"], voxel_size=20, random_state=0)
    >>> model = make_radiomics_gcn(["bold", "t_r"], summaries=["reho", "alff"])
    >>> model = model.set_params(views__nodes__cnn__n_filters=4, views__nodes__cnn__max_epochs=2)
    >>> model.fit(X, y).predict_proba(X).shape
    (12, 2)
    """
    if labels is None and labels_img is None:
        raise ValueError("Radiomics needs regions. Name a column in labels, or give labels_img.")
    reading: dict[str, Any] = {
        "on_missing": on_missing,
        "memory": memory,
        "n_jobs": n_jobs,
        "verbose": verbose,
    }
    training: dict[str, Any] = {"verbose": verbose, "random_state": random_state}

    classifying = training | {"class_weight": class_weight}
    nodes: list[tuple[str, Any]] = [("cnn", neural.BrainSummaryCNN(**reading | classifying))]
    if bold is None:
        functional = list(SUMMARIES) if summaries is None else as_list(summaries)
    else:
        functional = as_list(bold)
        summarise = BrainSummaries(summaries, t_r, mask_img, network_maps, **reading)
        nodes.insert(0, ("summaries", summarise))

    structural = [t1, labels] if labels_img is None else [t1]
    edges = [
        ("radiomics", RadiomicsExtractor(labels_img, regions, normalize="nonzero", **reading)),
        ("select", FisherSelector(k=2000, alpha=0.05)),
        ("encode", neural.StackedAutoencoder("auto", **training)),
    ]

    views = make_views(nodes=(Pipeline(nodes), functional), edges=(Pipeline(edges), structural))
    gcn = neural.PopulationGCNClassifier(
        SqrtCosineGraph(), "edges", ["nodes", "edges"], weight_decay=0.3, **classifying
    )
    model = Pipeline([("views", views), ("gcn", gcn)])
    return model.set_params(**_PAPER) if paper else model
