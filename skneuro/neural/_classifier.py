"""What the neural estimators share: their parameters, and a classifier's labels."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.class_weight import compute_class_weight

from skneuro._base.sklearn_private import Interval, StrOptions
from skneuro._base.validation import encode_labels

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


class NetworkClassifierMixin(ClassifierMixin):
    """Labels and class weights, for a classifier that defines ``predict_proba``."""

    class_weight: Any

    def _encode_target(self, y: Any, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """Set ``classes_``; return each subject's class code and each class's weight."""
        self.classes_, codes = encode_labels(y, X)
        weights = compute_class_weight(
            self.class_weight, classes=self.classes_, y=self.classes_[codes]
        )
        if not (weights > 0).all():
            raise ValueError(f"class_weight gives {weights}. Give every class a positive weight.")
        return codes, weights

    def predict(self, X: Any) -> np.ndarray:
        """Return each subject's most probable class."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]
