"""From BOLD runs to summary maps and to regional series."""

from ._brain_summaries import BrainSummaries
from ._region_series import RegionSeries

__all__ = ["BrainSummaries", "RegionSeries"]
