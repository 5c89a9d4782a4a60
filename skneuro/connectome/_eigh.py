"""LAPACK's symmetric eigensolver, called through numba.

NumPy's would promote single precision to double, and SciPy's would hold the GIL.
"""

import numpy as np

from skneuro._base.compiled import kernel


@kernel()
def eigh(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rising eigenvalues and their eigenvectors, in the matrix's own precision."""
    return np.linalg.eigh(matrix)
