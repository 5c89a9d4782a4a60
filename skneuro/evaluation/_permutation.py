"""Rerun the whole evaluation on shuffled labels."""

from dataclasses import replace

import numpy as np
import pandas as pd

from skneuro._base.messages import quote, shortlist

from ._cohort import Cohort
from ._findings import Finding
from ._fitting import Runner
from ._folds import Folds, Splitting
from ._scoring import Scoring, must_pool

_LEVEL = 0.05
_BATCH = 20  # permutations whose folds are held at once
_MAX_DRAWS = 100


def shuffle_labels(cohort: Cohort, rng: np.random.Generator) -> np.ndarray:
    """Swap labels among the people of a site, or within people whose labels differ."""
    people, codes = cohort.people, cohort.codes
    first = np.unique(people, return_index=True)[1]
    if not np.array_equal(codes[first][people], codes):
        return _shuffle_within(codes, people, rng)
    sites = np.zeros(len(first)) if cohort.sites is None else cohort.sites[first]
    return _shuffle_within(codes[first], sites, rng)[people]


def shuffled_aucs(
    runner: Runner, splitting: Splitting, cohort: Cohort, n_permutations: int
) -> pd.DataFrame:
    """Return each model's AUC under each permutation."""
    rng = np.random.default_rng(splitting.seed)
    rows = []
    for start in range(0, n_permutations, _BATCH):
        size = min(_BATCH, n_permutations - start)
        labellings = [_relabel(runner, splitting, cohort, rng) for _ in range(size)]
        for (shuffled, folds), results in zip(
            labellings, runner.run(labellings, False), strict=True
        ):
            pooled = must_pool(shuffled, folds)
            rows.append(
                {
                    name: Scoring.of(predictions, shuffled, folds, pooled).means()["auc"]
                    for name, predictions in results.items()
                }
            )
    return pd.DataFrame(rows).rename_axis(index="permutation", columns="model")


def permutation_table(aucs: pd.Series, shuffled: pd.DataFrame) -> pd.DataFrame:
    """Set each model's AUC against its AUCs on shuffled labels."""
    n_as_good = (shuffled >= aucs - 1e-12).sum()
    columns = {
        "auc": aucs,
        "shuffled_mean": shuffled.mean(),
        "shuffled_max": shuffled.max(),
        "pvalue": (1 + n_as_good) / (1 + len(shuffled)),
    }
    return pd.DataFrame(columns)


def check_permutation(table: pd.DataFrame, n_permutations: int) -> Finding:
    """Warn of a model that does no better than on shuffled labels."""
    # With few permutations, beating them all is the most that a model can do.
    failed = table[table["pvalue"] > max(_LEVEL, 1 / (1 + n_permutations))]
    pvalues = (failed if len(failed) else table)["pvalue"]
    listed = shortlist(f"{quote(name)} p = {pvalue:.3g}" for name, pvalue in pvalues.items())
    if len(failed):
        return Finding("warning", f"No better than on {n_permutations} shuffles: {listed}.")
    return Finding("passed", f"Better than on {n_permutations} shuffles: {listed}.")


def _shuffle_within(codes: np.ndarray, blocks: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    shuffled = np.empty_like(codes)
    shuffled[np.argsort(blocks, kind="stable")] = codes[
        np.lexsort((rng.random(len(codes)), blocks))
    ]
    return shuffled


def _relabel(
    runner: Runner, splitting: Splitting, cohort: Cohort, rng: np.random.Generator
) -> tuple[Cohort, Folds]:
    """Draw labels until, like the true ones, they leave each fold every class to learn."""
    for _ in range(_MAX_DRAWS):
        shuffled = replace(cohort, codes=shuffle_labels(cohort, rng))
        try:
            return shuffled, splitting.folds(runner.X, shuffled)
        except ValueError:
            continue
    raise ValueError("Shuffled labels keep leaving a fold without a class. Stratify the folds.")
