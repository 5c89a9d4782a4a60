"""Figures for a paper, in the style of scikit-learn's displays.

Each display is built by a ``from_...`` method, keeps its data, and draws again with
``plot``. Its ``ax_`` and ``figure_`` are matplotlib's, to restyle or save.
"""

from ._brain import ConnectomeMatrixDisplay, GlassBrainDisplay, RegionValuesDisplay
from ._population import PopulationGraphDisplay
from ._scores import (
    CalibrationCurvesDisplay,
    ConfusionDisplay,
    RocCurvesDisplay,
    SiteScoresDisplay,
)
from ._training import TrainingCurvesDisplay

__all__ = [
    "CalibrationCurvesDisplay",
    "ConfusionDisplay",
    "ConnectomeMatrixDisplay",
    "GlassBrainDisplay",
    "PopulationGraphDisplay",
    "RegionValuesDisplay",
    "RocCurvesDisplay",
    "SiteScoresDisplay",
    "TrainingCurvesDisplay",
]
