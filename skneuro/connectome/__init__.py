"""From regional time series to the edges of a connectome."""

from ._connectome import Connectome
from ._edges import edge_names, edges_to_matrices
from ._series import read_series

__all__ = ["Connectome", "edge_names", "edges_to_matrices", "read_series"]
