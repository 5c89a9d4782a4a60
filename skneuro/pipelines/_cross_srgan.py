"""Super-resolution, radiomics, manifold fusion and a population GCN."""

from collections.abc import Sequence
from typing import Any

from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

import skneuro
from skneuro._base.cells import as_list
from skneuro._base.views import make_views

FEATURE_CLASSES = ("firstorder", "glcm")


def make_cross_srgan(
    image: str,
    guides: str | Sequence[str] | None = None,
    *,
    target: str | None = None,
    labels: str | None = None,
    labels_img: Any = None,
    grid: int = 4,
    scale: int = 4,
    sharpen: bool = True,
    fuse: bool = True,
    class_weight: Any = None,
    on_missing: str = "raise",
    memory: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    random_state: Any = 0,
) -> Pipeline:
    """Build Cross-SRGAN + HMLDW: sharpen, extract features, fuse them, and classify.

    The paper names no features. Here they are the radiomics of the sharpened image
    and of each guide, with one view for each modality and feature class. The
    classifier is a three-layer population GCN with dropout 0.25, for any number of
    classes. If a person has several rows, pass ``groups`` to ``evaluate``.

    Parameters
    ----------
    image : str
        The column of volumes or slices to sharpen.
    guides : str or sequence of str, default=None
        Columns of other modalities.
    target : str, default=None
        A column of high-resolution versions of ``image``, to learn from real pairs.
        Its cells may be empty at prediction.
    labels : str, default=None
        A column of each subject's label image.
    labels_img : path or image, default=None
        An atlas, in place of ``labels``.
    grid : int, default=4
        With neither, the regions are this many patches along each axis.
    scale : {2, 4}, default=4
    sharpen, fuse : bool, default=True
        ``False`` gives the paper's ablations: no super-resolution, and no fusion.
    class_weight : dict or "balanced", default=None
    on_missing, memory, n_jobs, verbose
        As for :class:`~skneuro.CrossModalSRGAN` and :class:`~skneuro.RadiomicsExtractor`.
    random_state : int or RandomState, default=0

    Returns
    -------
    Pipeline
        With the steps ``"sharpen"``, ``"views"``, ``"fuse"`` and ``"gcn"``. The
        generator's parameters start with ``sharpen__srgan__``.

    Examples
    --------
    >>> from skneuro.datasets import make_slice_cohort
    >>> from skneuro.pipelines import make_cross_srgan
    >>> X, y = make_slice_cohort(12, n_slices=1, size=32, random_state=0)
    >>> model = make_cross_srgan("pet", "mri", target="pet_fine", grid=2)
    >>> model = model.set_params(sharpen__srgan__max_epochs=1, gcn__max_epochs=2).fit(X, y)
    >>> list(model["fuse"].view_weights_)
    ['pet_firstorder', 'pet_glcm', 'mri_firstorder', 'mri_glcm']
    """
    guides, own_labels = as_list(guides), as_list(labels)
    reading: dict[str, Any] = {
        "on_missing": on_missing,
        "memory": memory,
        "n_jobs": n_jobs,
        "verbose": verbose,
    }

    srgan = skneuro.CrossModalSRGAN(scale, target=target, random_state=random_state, **reading)
    sharpener = ColumnTransformer(
        [
            ("srgan", srgan, [image, *guides, *as_list(target)]),
            ("unchanged", "passthrough", guides + own_labels),
        ],
        verbose_feature_names_out=False,
    ).set_output(transform="pandas")

    regions = (
        {"grid": grid} if labels is None and labels_img is None else {"labels_img": labels_img}
    )
    views = {
        f"{column}_{kind}": (
            skneuro.RadiomicsExtractor(features=kind, **regions, **reading),
            [column, *own_labels],
        )
        for column in [image, *guides]
        for kind in FEATURE_CLASSES
    }
    fusion = skneuro.ManifoldFusion().set_output(transform="pandas")
    gcn = skneuro.PopulationGCNClassifier(
        hidden_units=(16, 16, 16),
        dropout=0.25,
        class_weight=class_weight,
        verbose=verbose,
        random_state=random_state,
    )
    return Pipeline(
        [
            ("sharpen", sharpener if sharpen else "passthrough"),
            ("views", make_views(**views)),
            ("fuse", fusion if fuse else "passthrough"),
            ("gcn", gcn),
        ]
    )
