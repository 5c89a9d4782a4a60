"""What ``evaluate`` returns."""

from dataclasses import dataclass
from typing import Any

import pandas as pd


@dataclass(repr=False)
class Evaluation:
    """Scores, out-of-fold predictions and fitted models."""

    scores: pd.DataFrame
    predictions: pd.DataFrame
    estimators: dict[str, list[Any]]

    def __repr__(self) -> str:
        return self.scores.round(3).to_string()
