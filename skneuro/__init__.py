"""Classify brain disorders from MRI with scikit-learn pipelines.

The public names are listed in ``__init__.pyi`` and imported on first use, so
that a connectome user never waits for torch.
"""

import lazy_loader

__version__ = "0.2.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
