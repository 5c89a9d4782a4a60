"""What the neural classifiers share: their labels and class weights."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.class_weight import compute_class_weight

from skneuro._base.validation import encode_labels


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
