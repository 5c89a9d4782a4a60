"""Harmonisation.

One core, through `fit_transform`, on the 871 real ABIDE subjects: the Pearson edges of CC200, and
the Desikan-Killiany thicknesses. skneuro gets one DataFrame with the site, age and sex in it, and
its peers get ready arrays. The benchmark checks that the results agree.
"""

import contextlib
import io

import numpy as np
import pandas as pd
from neuroCombat import neuroCombat
from sklearn.linear_model import LinearRegression
from threadpoolctl import threadpool_limits

from benchmarks.harness import Row, best_time, real_data
from skneuro import ComBat, ConfoundRegressor, Connectome
from skneuro.datasets import fetch_abide, read_freesurfer_tables


def beside(work, ours, peer, theirs):
    expected = theirs()
    assert (np.abs(ours() - expected) < 1e-3 * expected.std(axis=0)).all()
    cause = "Finding, checking and encoding three columns takes 3 ms, which the peer is spared"
    return Row(work, best_time(ours), peer, best_time(theirs, repeat=2), "2x", cause=cause)


def peers(values, people):
    """Return neuroCombat's adjustment and a regression's residuals, as work on ready arrays."""
    design = pd.get_dummies(people, drop_first=True).to_numpy(float)

    def neurocombat():
        with contextlib.redirect_stdout(io.StringIO()):
            return neuroCombat(values.T, people, "site", ["sex"], ["age"])["data"].T

    return neurocombat, lambda: values - LinearRegression().fit(design, values).predict(design)


def compare(name, features, people):
    table, values = features.join(people), features.to_numpy()
    size = f"{features.shape[1]:,} {name}"
    neurocombat, residuals = peers(values, people)
    combat, regressor = ComBat("site", ["age", "sex"]), ConfoundRegressor(list(people))
    yield beside(f"ComBat, {size}", lambda: combat.fit_transform(table), "neuroCombat", neurocombat)
    yield beside(
        f"ConfoundRegressor, {size}",
        lambda: regressor.fit_transform(table),
        "scikit-learn's LinearRegression",
        lambda: residuals() + values.mean(axis=0),
    )


def run():
    X, _ = fetch_abide("rois_cc200")
    people = X[["site", "age", "sex"]]
    edges = Connectome().set_output(transform="pandas").fit_transform(X[["rois_cc200"]])
    tables = (real_data() / "abide/freesurfer").glob("?h.aparc_table_thickness.tsv")
    thickness = read_freesurfer_tables(sorted(tables), X.index)
    with threadpool_limits(1):
        yield from compare("edges", edges, people)
        yield from compare("thicknesses", thickness.fillna(thickness.mean()), people)
