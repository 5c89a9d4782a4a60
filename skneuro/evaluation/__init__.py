"""Cross-validate models, check for leaks, and report the result."""

from ._evaluate import evaluate
from ._result import Evaluation

__all__ = ["Evaluation", "evaluate"]
