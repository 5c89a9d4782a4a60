"""The constraints on the parameters that the networks share."""

from numbers import Integral, Real
from typing import Any

from skneuro._base.sklearn_private import Interval, StrOptions

COUNT = Interval(Integral, 1, None, closed="left")
RATE = Interval(Real, 0, 1, closed="left")

TRAINING_CONSTRAINTS: dict[str, Any] = {
    "max_epochs": [COUNT],
    "learning_rate": [Interval(Real, 0, None, closed="neither")],
    "weight_decay": [Interval(Real, 0, None, closed="left")],
    "early_stopping": ["boolean"],
    "validation_fraction": [Interval(Real, 0, 0.5, closed="right")],
    "patience": [COUNT],
    "device": [str],
    "random_state": ["random_state"],
    "verbose": ["verbose"],
}
CLASSIFIER_CONSTRAINTS = TRAINING_CONSTRAINTS | {
    "class_weight": [None, dict, StrOptions({"balanced"})]
}


def positive_integers(value: Any, parameter: str) -> list[int]:
    """Read a parameter that is one count, or one count for each layer."""
    counts = [value] if isinstance(value, Integral) else list(value)
    if not counts or not all(map(COUNT.is_satisfied_by, counts)):
        raise ValueError(f"{parameter}={value} is not valid. Give positive integers.")
    return [int(count) for count in counts]
