"""Manifold fusion.

`ManifoldFusion.fit` on one core, on the 871 real ABIDE subjects and their 26,005 Pearson edges
(CC200 and Harvard-Oxford, a view each). The peer is scikit-learn's `MultiTaskLasso` at the same
penalty, which solves the same problem without the graphs and the view weights, and here stops
unconverged at its default of 1,000 iterations. The plain form solves for every feature in every
iteration: it is one such step, times the iterations taken. Peak memory is that of a whole new
process, the input included.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.linear_model import MultiTaskLasso
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

from benchmarks.harness import Row, best_time, in_new_process
from skneuro import Connectome, ManifoldFusion, make_views
from skneuro.datasets import fetch_abide
from skneuro.features._hmldw import solve_by_subjects

FIT = """
import pandas as pd
from skneuro import ManifoldFusion
ManifoldFusion().fit(*pd.read_pickle({path!r}))
"""


def abide_edges():
    """Give Pearson edges, which each subject's own series fix: no fold can leak into them."""
    atlases = ["rois_cc200", "rois_ho"]
    X, y = fetch_abide(atlases, verbose=0)
    return make_views(**{atlas: (Connectome(), atlas) for atlas in atlases}).fit_transform(X), y


def run():
    X, y = abide_edges()
    with threadpool_limits(1):
        fusion = ManifoldFusion()
        seconds = best_time(lambda: fusion.fit(X, y), 1)
        A, B = scale(X), scale(np.eye(2)[y], with_std=False)
        problem = A.T.copy(), sparse.eye_array(len(y)), B, np.ones(A.shape[1])
        plain = fusion.n_iter_ * best_time(lambda: solve_by_subjects(*problem), 1)
        lasso = MultiTaskLasso(fusion.sparsity * np.linalg.norm(A.T @ B, axis=1).max() / len(y))
        peer = best_time(lambda: lasso.fit(scale(X), B), 1)
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "edges.pickle"))
        pd.to_pickle((X, y), path)
        peak_gb = in_new_process(FIT.format(path=path))[1]
    yield Row("871 x 26,005", seconds, "the plain form", plain, "30 s, 2 GB", peak_gb)
    yield Row("871 x 26,005", seconds, "`MultiTaskLasso`, no graphs", peer, "2x")
