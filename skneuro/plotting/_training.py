"""The figure of how networks trained."""

from dataclasses import dataclass
from typing import Any, Self

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from skneuro.inspection import training_history

from ._display import Display, colours, literal


@dataclass(eq=False)
class TrainingCurvesDisplay(Display):
    """Losses by epoch, with one line for each fold.

    Parameters
    ----------
    history : DataFrame
        From :func:`skneuro.inspection.training_history`.

    Examples
    --------
    >>> import numpy as np
    >>> from skneuro import StackedAutoencoder
    >>> from skneuro.plotting import TrainingCurvesDisplay
    >>> network = StackedAutoencoder(2, max_epochs=3).fit(np.random.default_rng(0).random((20, 8)))
    >>> TrainingCurvesDisplay.from_estimator(network).ax_.get_xlabel()
    'Epoch'
    """

    history: pd.DataFrame

    @classmethod
    def from_estimator(
        cls, fitted: Any, model: str | None = None, *, ax: Axes | None = None
    ) -> Self:
        """Draw the networks of a fitted model, a list of them, or one model of an evaluation."""
        history = training_history(fitted, model)
        if history.empty:
            raise ValueError("No step has a history_. Pass a fitted model with a network in it.")
        return cls(history).plot(ax)

    from_evaluation = from_estimator

    @property
    def figsize(self) -> tuple[float, float]:
        """The size in inches that suits curves."""
        return 4.6, 3.0

    def _draw(self, ax: Axes) -> None:
        curves = self.history.groupby(["network", "curve"], sort=False)
        several = self.history["network"].nunique() > 1
        for ((network, curve), rows), colour in zip(curves, colours(len(curves)), strict=True):
            runs = rows.pivot(index="epoch", columns=["fold", "run"], values="value")
            lines = ax.plot(runs, color=colour, linewidth=1, alpha=max(1 / runs.shape[1], 0.5))
            name = str(curve).replace("_", " ")
            lines[0].set_label(literal(f"{network}, {name}" if several else name))
        ax.set(xlabel="Epoch", ylabel="Loss")
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        ax.spines[["top", "right"]].set_visible(False)
        ax.legend(frameon=False, fontsize="small")
