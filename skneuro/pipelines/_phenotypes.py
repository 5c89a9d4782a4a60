"""Text phenotypes as numbers, for the ready-made pipelines."""

from operator import methodcaller
from typing import Any

from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder


def one_hot(**options: Any) -> Pipeline:
    """Encode each column's values as text. ``options`` go to ``OneHotEncoder``.

    The encoder alone fails on ``pd.NA``, on words among numbers, and on a batch of new
    subjects that all lack the value, since their column is then one of floats.
    """
    as_text = FunctionTransformer(methodcaller("astype", str), feature_names_out="one-to-one")
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False, **options)
    return make_pipeline(as_text, encoder)
