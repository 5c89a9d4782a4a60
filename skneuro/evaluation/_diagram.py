"""A model as nested boxes, for the report to draw."""

import re
import reprlib
from dataclasses import dataclass, field
from typing import Any

from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from skneuro._base.messages import quote, shortlist
from skneuro.inspection._steps import branches, is_estimator, nested

from ._fitting import is_search


@dataclass
class Box:
    """A step, or steps in ``series`` or in ``parallel``."""

    title: str
    detail: str = ""
    layout: str = "series"
    children: list["Box"] = field(default_factory=list)


def diagram(model: Any) -> Box:
    """Describe a model. scikit-learn's own diagram needs scripts and links to the web."""
    if isinstance(model, Pipeline):
        return Box("", children=[diagram(step) for _, step in model.steps])
    if not is_estimator(model):
        return Box(str(model))
    if steps := branches(model):
        children = [Box(name, children=[diagram(step)]) for name, step in steps]
        if isinstance(model, ColumnTransformer):
            for child, (*_, columns) in zip(children, model.transformers, strict=True):
                names = columns if isinstance(columns, list) else [columns]
                child.detail = f"reads {shortlist(map(quote, names), 6)}"
            if model.remainder != "drop":
                children.append(Box("other columns", children=[diagram(model.remainder)]))
        return Box("", layout="parallel", children=children)
    if is_search(model):
        grid = getattr(model, "param_grid", getattr(model, "param_distributions", ""))
        detail = f"{reprlib.repr(grid)}, cv={reprlib.repr(model.cv)}"
        return Box(type(model).__name__, detail, children=[diagram(model.estimator)])
    text = re.sub(r"<[\w.]*?(\w+) object at \w+>", r"<\1>", repr(model))
    name, _, parameters = " ".join(text.split()).partition("(")
    return Box(name, parameters.removesuffix(")"))


def seeds(model: Any) -> list[tuple[str, str]]:
    """Return each step that takes a seed, with the seed."""
    found = [
        (type(step).__name__, "not set" if step.random_state is None else str(step.random_state))
        for step in nested(model)
        if hasattr(step, "random_state")
    ]
    return list(dict.fromkeys(found))
