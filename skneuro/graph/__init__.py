"""Population graphs: transformers from subjects to their affinities with the training subjects."""

from ._neighbors import NeighborsGraph
from ._phenotype import PhenotypeGraph
from ._sqrt_cosine import SqrtCosineGraph

__all__ = ["NeighborsGraph", "PhenotypeGraph", "SqrtCosineGraph"]
