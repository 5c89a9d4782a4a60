"""Refuse input that is far beyond real use, before anything is allocated for it."""

MAX_VOXELS = 2**28  # one volume: 645 voxels a side
MAX_IMAGE_VALUES = 2**32  # voxels x volumes: four times an HCP run
MAX_ARRAY_BYTES = 2**30  # a file of series or confounds
MAX_OUTPUT_VALUES = 2**33  # subjects x features, from one call of an extractor
MAX_CLASSES = 50


def check_limit(count: int, limit: int, what: str, remedy: str) -> None:
    """Raise if there are more than ``limit`` of ``what``, a plural noun."""
    if count > limit:
        raise ValueError(f"{count:,} {what} are past the limit of {limit:,}. {remedy}")
