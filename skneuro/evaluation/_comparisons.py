"""Paired tests between the models of an evaluation."""

from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from skneuro.metrics._comparison import Comparison, corrected_ttest, delong_test, two_sided

from ._cohort import Cohort
from ._folds import Folds
from ._scoring import Scoring


def compare_models(by_fold: Mapping[str, Scoring], cohort: Cohort, folds: Folds) -> pd.DataFrame:
    """Return one row for each pair of models and each test that the folds allow."""
    rows: list[tuple[Any, ...]] = [
        (first, second, metric, test, result.difference, result.statistic, result.pvalue)
        for first, second in combinations(by_fold, 2)
        for metric, test, result in _tests(by_fold[first], by_fold[second], cohort, folds)
    ]
    columns = ["model_a", "model_b", "metric", "test", "difference", "statistic", "pvalue"]
    table = pd.DataFrame(rows, columns=columns)
    table["pvalue_holm"] = table.groupby(["metric", "test"])["pvalue"].transform(_holm)
    return table


def _tests(
    first: Scoring, second: Scoring, cohort: Cohort, folds: Folds
) -> Iterator[tuple[str, str, Comparison]]:
    n_train, n_test = np.mean([list(map(len, split)) for split in folds.splits], axis=0)
    for metric in ("auc", "accuracy"):
        both = first.by_part[metric], second.by_part[metric]
        if len(folds.splits) > 1 and not np.isnan(both).any():
            yield metric, "corrected t", corrected_ttest(*both, n_train, n_test)
    if cohort.positive is not None:
        is_positive = first.truth == cohort.positive
        if all(len(set(first.people[side])) > 1 for side in (is_positive, ~is_positive)):
            scores = (np.nan_to_num(each.scores[:, cohort.positive]) for each in (first, second))
            plain = delong_test(is_positive, *scores, groups=first.people)
            variance = plain.standard_error**2 * first.inflation
            yield "auc", "corrected DeLong", two_sided(plain.difference, variance, np.inf)
            yield "auc", "DeLong", plain


def _holm(pvalues: pd.Series) -> pd.Series:
    ordered = pvalues.sort_values()
    return (ordered * np.arange(len(ordered), 0, -1)).cummax().clip(upper=1)[pvalues.index]
