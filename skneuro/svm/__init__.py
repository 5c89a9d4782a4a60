"""Support vector machines that combine one kernel for each view."""

from ._estimators import MultiKernelSVM, MultiKernelSVMCV

__all__ = ["MultiKernelSVM", "MultiKernelSVMCV"]
