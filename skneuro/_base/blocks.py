"""Cut a large table into blocks, so that the temporaries of each stay small."""

from collections.abc import Iterator

from sklearn.utils import gen_batches

_CACHED_VALUES = 2**16
_PAIRS_AT_ONCE = 2**21


def column_blocks(n_rows: int, n_columns: int) -> Iterator[slice]:
    """Yield slices of columns that stay in the processor's cache."""
    width = max(16, _CACHED_VALUES // max(n_rows, 1))
    return (slice(start, start + width) for start in range(0, n_columns, width))


def row_blocks(n_rows: int, n_others: int) -> Iterator[slice]:
    """Yield slices of subjects whose pairs with ``n_others`` take a few megabytes."""
    return gen_batches(n_rows, max(1, _PAIRS_AT_ONCE // n_others))
