"""The score that site, age, sex and motion reach with no imaging."""

from typing import Any

import numpy as np
import pandas as pd

from skneuro._base.cells import as_list
from skneuro._base.limits import check_limit
from skneuro._base.messages import quote, shortlist
from skneuro._base.scaling import apply_scaling, fit_scaling

from ._cohort import SITE_COLUMNS, Cohort, check_order, columns_named
from ._findings import Finding
from ._fitting import Predictions
from ._folds import Folds
from ._scoring import Scoring, must_pool, score_table

MAX_CONFOUND_COLUMNS = 2000
_USUAL_CONFOUNDS = {
    *("age", "age_at_scan", "sex", "gender"),
    *("motion", "fd", "mean_fd", "fd_mean", "func_mean_fd", "func_num_fd", "func_perc_fd"),
}
_TOGETHER = "all together"
_FALSE_ALARM_RATE = 0.01


def find_confounds(confounds: Any, table: pd.DataFrame, cohort: Cohort) -> pd.DataFrame:
    """Return the confounds' columns, with the site as text, whatever its codes look like."""
    if isinstance(confounds, pd.DataFrame | pd.Series):
        if len(confounds) != len(table):
            raise ValueError(f"confounds has {len(confounds)} rows, and X has {len(table)}.")
        check_order("confounds", confounds, table.index)
        found = pd.DataFrame(confounds)
    elif confounds is None:
        found = table[columns_named(table, _USUAL_CONFOUNDS)]
        if cohort.sites is not None:
            found = found.assign(site=cohort.sites)[["site", *found.columns]]
    else:
        names = as_list(confounds)
        if unknown := [name for name in names if name not in table.columns]:
            raise ValueError(
                f"X lacks the confounds {shortlist(map(quote, unknown))}. Name its columns, or "
                "pass a DataFrame."
            )
        found = table[names]
    return found.astype(dict.fromkeys(columns_named(found, SITE_COLUMNS), str))


def score_confounds(
    confounds: pd.DataFrame, cohort: Cohort, folds: Folds, confidence: float
) -> tuple[pd.DataFrame, Finding]:
    """Classify from each confound and from all, on the same folds; warn if that beats chance."""
    if not confounds.shape[1]:
        return pd.DataFrame(), Finding(
            "not run", "X has no column for site, age, sex or motion. Pass confounds."
        )
    blocks = {name: _encode(cells) for name, cells in confounds.items()}
    if len(blocks) > 1:
        blocks[_TOGETHER] = np.hstack(list(blocks.values()))
    pooled = must_pool(cohort, folds)
    scorings = {
        name: Scoring.of(predictions, cohort, folds, pooled)
        for name, predictions in zip(
            blocks, _ridge(list(blocks.values()), cohort, folds), strict=True
        )
    }
    scores = score_table(scorings, confidence).rename_axis("confound")

    strict = 1 - 2 * _FALSE_ALARM_RATE / len(scorings)
    telling = [name for name in scorings if scorings[name].intervals(strict)["auc", "low"] > 0.5]
    aucs = shortlist(f"{name} {scorings[name].means()['auc']:.2f}" for name in telling or scorings)
    if not telling:
        return scores, Finding("passed", f"No confound clearly beats chance. AUC: {aucs}.")
    return scores, Finding(
        "warning",
        f"Confounds predict the label with no imaging. AUC: {aucs}. A model may be reading them "
        "from the scans: compare with these scores, match the groups, or use ComBat and "
        "ConfoundRegressor.",
    )


def _encode(cells: pd.Series) -> np.ndarray:
    cells = cells.infer_objects()
    if pd.api.types.is_numeric_dtype(cells):
        values = cells.to_numpy(float, na_value=np.nan)[:, None]
        return np.where(np.isfinite(values), values, np.nan)
    codes, categories = pd.factorize(cells)
    remedy = f"If {quote(cells.name)} holds numbers, convert it; else pass confounds without it."
    check_limit(len(categories), MAX_CONFOUND_COLUMNS, "categories of a confound", remedy)
    return (codes[:, None] == np.arange(len(categories))).astype(float)


def _ridge(blocks: list[np.ndarray], cohort: Cohort, folds: Folds) -> list[Predictions]:
    """Run a ridge classifier on each standardised block, in closed form for leave-one-out."""
    design = blocks[-1]  # the only block, or all the others side by side
    stops = np.cumsum([block.shape[1] for block in blocks[:-1]], dtype=int)
    columns = [*map(slice, [0, *stops], stops), slice(None)]
    targets = np.eye(len(cohort.classes))[cohort.codes]
    results: list[list[Predictions]] = [[] for _ in blocks]
    for train, test in folds.splits:
        scaled = apply_scaling(design, fit_scaling(design[train], "standard"))
        known, priors = scaled[train], targets[train].mean(axis=0)
        gram, moments = known.T @ known + np.eye(known.shape[1]), known.T @ targets[train]
        for result, block in zip(results, columns, strict=True):
            # Ranking without the priors keeps a left-out subject's class out of its own score.
            scores = scaled[test, block] @ np.linalg.solve(gram[block, block], moments[block])
            result.append(Predictions((scores + priors).argmax(axis=1), scores.round(12)))
    return [Predictions.join(result) for result in results]
