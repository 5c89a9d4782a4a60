"""scikit-learn's private names, imported in this one place."""

from sklearn.base import _fit_context as fit_context
from sklearn.utils import _safe_indexing as safe_indexing
from sklearn.utils._indexing import _get_column_indices as get_column_indices
from sklearn.utils._param_validation import HasMethods, Interval, Options, StrOptions
from sklearn.utils._param_validation import validate_params as validate_params
from sklearn.utils.multiclass import _ovr_decision_function as ovr_decision_function
from sklearn.utils.parallel import _get_threadpool_controller as threadpool_controller
from sklearn.utils.validation import _check_feature_names_in as check_feature_names_in
from sklearn.utils.validation import _check_sample_weight as check_sample_weight

__all__ = [
    "HasMethods",
    "Interval",
    "Options",
    "StrOptions",
    "check_feature_names_in",
    "check_sample_weight",
    "fit_context",
    "get_column_indices",
    "ovr_decision_function",
    "safe_indexing",
    "threadpool_controller",
    "validate_params",
]
