"""Phenotypes as numbers, for the ready-made pipelines."""

from operator import methodcaller
from typing import Any

from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder


def encode_phenotypes(numbers: Any, **options: Any) -> ColumnTransformer:
    """Give numbers to the ``numbers`` step, and the rest to a ``OneHotEncoder(**options)``."""
    # The encoder alone fails on pd.NA, on words among numbers, and on a batch of new subjects
    # that all lack the value, since their column is then one of floats.
    as_text = FunctionTransformer(methodcaller("astype", str), feature_names_out="one-to-one")
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False, **options)
    return ColumnTransformer(
        [("numbers", numbers, make_column_selector(dtype_include=["number", "bool"]))],
        remainder=make_pipeline(as_text, encoder),
        verbose_feature_names_out=False,
    )
