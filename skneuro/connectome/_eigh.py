"""LAPACK's symmetric eigensolver in single precision, called through numba.

NumPy's would promote the matrix to double, and SciPy's would hold the GIL.
"""

import numpy as np

from skneuro._base.compiled import kernel


@kernel()
def single_eigh(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rising eigenvalues and their eigenvectors."""
    return np.linalg.eigh(matrix)
