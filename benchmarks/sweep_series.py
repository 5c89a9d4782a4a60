"""Series.

`Connectome.fit_transform` on simulated series, in memory unless a row says otherwise. Sizes are
subjects x volumes x regions. The lasso peer solves 20 regions of one subject, and is scaled up.
"""

import tempfile
from pathlib import Path

import numpy as np
import xxhash
from nilearn.connectome import ConnectivityMeasure, vec_to_sym_matrix
from scipy import linalg

from benchmarks.bench_connectome import scikit_learn_lassos, statsmodels_pairs
from benchmarks.harness import Limit, OneCore, Peer, Race
from benchmarks.inputs import afresh, series_cohort, single_thread
from skneuro import Connectome
from skneuro.connectome import edge_names, edges_to_matrices, read_series

NILEARN_KINDS = {"pearson": "correlation", "partial": "partial correlation", "tangent": "tangent"}


def products(cohort):
    return [series.T @ series for series in cohort]


def inverses(cohort):
    return [linalg.lapack.dpotri(linalg.cholesky(product)) for product in products(cohort)]


def logarithms(cohort):
    for product in products(cohort):
        single = product.astype(np.float32)
        vectors = linalg.eigh(single @ single @ single, driver="evd")[1]
        vectors @ vectors.T


def lagged_products(cohort):
    return products(cohort), [series[1:].T @ series[:-1] for series in cohort]


def rival(kind, cohort):
    """Return a peer for small series, where arithmetic is the least of the cost, else a limit."""
    n_regions = cohort[0].shape[1]
    if kind == "sparse":
        scale = len(cohort) * n_regions / 20
        return Peer("`lasso_path`", lambda: scikit_learn_lassos(cohort[0], 0.05, 20), scale)
    if n_regions > 100:
        name, arithmetic = {
            "pearson": ("X'X", products),
            "partial": ("X'X and its inverse", inverses),
            "tangent": ("X'X, whitening and `eigh`", logarithms),
            "granger": ("X'X at lags 0 and 1", lagged_products),
        }[kind]
        return Limit(name, lambda: arithmetic(cohort))
    if kind == "granger":
        scale = len(cohort) * n_regions * (n_regions - 1) / 20
        return Peer("statsmodels", lambda: statsmodels_pairs(cohort[0], 20), scale)
    return Peer(
        "nilearn", lambda: ConnectivityMeasure(kind=NILEARN_KINDS[kind]).fit_transform(cohort)
    )


def extraction(kind, cohort, **settings):
    return lambda: Connectome(kind, **settings).fit_transform(cohort)


def sizes():
    every_kind = [*NILEARN_KINDS, "sparse", "granger"]
    for n_subjects, n_volumes, n_regions, kinds in [
        (30, 80, 39, every_kind),
        (10_000, 80, 39, ["pearson"]),
        (30, 400, 264, every_kind),
        (2, 1200, 1000, every_kind),
    ]:
        cohort = list(series_cohort(n_subjects, n_regions, n_volumes)[0]["series"])
        for kind in kinds:
            work = f"`Connectome('{kind}')`, {n_subjects:,} x {n_volumes:,} x {n_regions:,}"
            yield Race(work, afresh(extraction(kind, cohort)), rival(kind, cohort))


def files(cohort, folder):
    texts, arrays = ([folder / f"{i}{suffix}" for i in range(30)] for suffix in (".1D", ".npy"))
    for series, text, array in zip(cohort, texts, arrays, strict=True):
        np.savetxt(text, series, "%.6f", "\t")
        np.save(array, series)

    def hashes():
        return [xxhash.xxh3_128_digest(path.read_bytes()) for path in texts]

    yield Race(
        "`read_series`, 30 text files",
        afresh(lambda: list(map(read_series, texts))),
        Peer("`np.loadtxt`", lambda: list(map(np.loadtxt, texts))),
        "It also hashes the file, and looks for a header",
    )
    in_memory = Limit("from memory", extraction("pearson", cohort))
    yield Race("Pearson from `.npy`, 30 x 400 x 264", extraction("pearson", arrays), in_memory)
    yield Race("Pearson from text, in a later fold", extraction("pearson", texts), in_memory)
    cached = extraction("sparse", texts, memory=folder)
    cached()
    hashing, cause = Limit("hashing the files", hashes), "Each entry is also read and checked"
    yield Race("Sparse from text, cached by `memory`", cached, hashing, cause)
    for work, kind, source, cause in [
        ("Pearson from text", "pearson", texts, "Parsing holds the GIL"),
        (
            "tangent",
            "tangent",
            cohort,
            "joblib collects results every 10 ms, in each of two passes",
        ),
        ("sparse", "sparse", cohort[:8], ""),
    ]:
        one, two = (afresh(extraction(kind, source, n_jobs=n_jobs)) for n_jobs in (1, 2))
        yield Race(f"Two cores, {work}", two, OneCore(one), cause)


def run():
    with single_thread(), tempfile.TemporaryDirectory() as folder:
        yield from sizes()
        cohort = list(series_cohort(30, 264, 400)[0]["series"])
        fitted = Connectome("tangent").fit(cohort)
        one = cohort[:1]
        yield Race(
            "Tangent of one new subject, 400 x 264",
            lambda: fitted.transform(one),
            rival("tangent", one),
        )
        yield from files(cohort, Path(folder))

        edges = fitted.transform(cohort)
        peer = Peer("nilearn", lambda: vec_to_sym_matrix(edges, np.zeros((30, 264))))
        yield Race(
            "`edges_to_matrices`, 30 x 264 regions", lambda: edges_to_matrices(edges, 264), peer
        )
        pairs = np.transpose(np.triu_indices(1000, 1)).tolist()
        strings = Limit("making the strings", lambda: [f"{a}--{b}" for a, b in pairs])
        yield Race("`edge_names`, 1,000 regions", lambda: edge_names(range(1000)), strings)
