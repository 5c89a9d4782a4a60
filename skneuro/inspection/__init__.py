"""What fitted models rely on, traced back to named edges, regions and views."""

from ._choices import training_history, view_weights
from ._features import (
    consensus_connections,
    edge_importance,
    feature_importance,
    region_importance,
)
from ._networks import connection_matrix, group_networks, hubs

__all__ = [
    "connection_matrix",
    "consensus_connections",
    "edge_importance",
    "feature_importance",
    "group_networks",
    "hubs",
    "region_importance",
    "training_history",
    "view_weights",
]
