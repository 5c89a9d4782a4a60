"""Words that errors and warnings share."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any


def quote(name: Any) -> str:
    """Quote a text label, and leave a number bare."""
    return f"'{name}'" if isinstance(name, str) else str(name)


def shortlist(items: Iterable[Any], most: int = 10) -> str:
    """Join the first few items, and count the rest."""
    words = [str(item) for item in items]
    rest = f" and {len(words) - most:,} more" if len(words) > most else ""
    return ", ".join(words[:most]) + rest


@contextlib.contextmanager
def about(parameter: str) -> Iterator[None]:
    """Put a parameter's name in front of any error in the block."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{parameter}: {error}") from error
    except FileNotFoundError as error:
        raise FileNotFoundError(f"{parameter}: {error}. Give an image or its path.") from error
