"""Kernels of scaled views, and of products of views."""

import functools
from collections.abc import Mapping, Sequence

import numpy as np

Term = tuple[str, ...]  # the views whose kernels are multiplied; most often just one


def view_kernel(
    queries: np.ndarray, subjects: np.ndarray, gamma: float | None, out: np.ndarray | None = None
) -> np.ndarray:
    """Return the linear kernel, or given ``gamma`` the RBF, both per feature."""
    products = np.matmul(queries, subjects.T, out=out)
    products /= max(queries.shape[1], 1)
    if gamma is None:
        return products
    products *= 2
    products -= _mean_squares(queries)[:, None]
    products -= _mean_squares(subjects)
    products *= gamma
    return np.exp(products, out=products)


def stack_kernels(
    queries: Mapping[str, np.ndarray],
    subjects: Mapping[str, np.ndarray],
    gammas: Mapping[str, float],
    terms: Sequence[Term],
    out: np.ndarray | None = None,
) -> np.ndarray:
    """Return (terms, queries, subjects). Each view's own term comes before its products."""
    shape = (len(next(iter(views.values()))) for views in (queries, subjects))
    kernels = np.empty((len(terms), *shape)) if out is None else out
    for kernel, term in zip(kernels, terms, strict=True):
        if len(term) == 1:
            view_kernel(queries[term[0]], subjects[term[0]], gammas.get(term[0]), out=kernel)
        else:
            factors = (kernels[terms.index((view,))] for view in term)
            functools.reduce(functools.partial(np.multiply, out=kernel), factors)
    return kernels


def unit_scales(kernels: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return the factors that give each kernel, once centred on ``rows``, a mean diagonal of 1.

    The centring itself is never needed: an SVM's duals sum to zero, which cancels it.
    """
    share = np.bincount(rows, minlength=kernels.shape[1]) / len(rows)
    diagonal = kernels.diagonal(axis1=1, axis2=2) @ share
    variance = diagonal - kernels @ share @ share
    return 1 / np.where(variance > 1e-12 * diagonal, variance, np.inf)


def _mean_squares(X: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", X, X) / max(X.shape[1], 1)
