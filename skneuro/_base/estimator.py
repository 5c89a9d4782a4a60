"""The base of every estimator, which fixes what a saved model looks like."""

import functools
from collections.abc import Callable
from typing import Any

from sklearn.base import BaseEstimator

import skneuro

FORMAT_VERSION = 1


class Estimator(BaseEstimator):
    """An estimator whose pickle outlives refactoring.

    The pickle names the class as ``skneuro.<Name>``, wherever it is defined,
    and carries the format version. Fitted attributes must be plain data.
    A fit that fails leaves the estimator as it was.
    """

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if cls.__module__.startswith("skneuro.") and cls.__name__ in skneuro.__all__:
            cls.__module__ = "skneuro"
        for name in {"fit", "fit_transform"}.intersection(vars(cls)):
            setattr(cls, name, _all_or_nothing(vars(cls)[name]))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"skneuro_format": FORMAT_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        version = state.pop("skneuro_format")
        if version > FORMAT_VERSION:
            raise ValueError(
                f"This {type(self).__name__} was saved in format {version}, and skneuro "
                f"{skneuro.__version__} reads formats up to {FORMAT_VERSION}. Upgrade skneuro."
            )
        self.__dict__.update(state)


def _all_or_nothing(fit: Callable[..., Any]) -> Callable[..., Any]:
    """Undo a fit that fails, or the new scaling would be used with the old weights."""

    @functools.wraps(fit)
    def guarded(self: Estimator, *args: Any, **kwargs: Any) -> Any:
        before = dict(vars(self))
        try:
            return fit(self, *args, **kwargs)
        except BaseException:
            self.__dict__ = before
            raise

    return guarded
