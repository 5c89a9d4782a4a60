"""Words that errors and warnings share."""

from collections.abc import Iterable
from typing import Any


def quote(name: Any) -> str:
    """Quote a text label, and leave a number bare."""
    return f"'{name}'" if isinstance(name, str) else str(name)


def shortlist(items: Iterable[Any], most: int = 10) -> str:
    """Join the first few items, and count the rest."""
    words = [str(item) for item in items]
    rest = f" and {len(words) - most:,} more" if len(words) > most else ""
    return ", ".join(words[:most]) + rest
