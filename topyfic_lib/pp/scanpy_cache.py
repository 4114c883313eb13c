"""Letting numba find scanpy's compiled sparse kernels in its cache.

fast-array-utils 1.7 makes the numba type of a sparse matrix from a class that is pickled by value.
A stored signature then never equals a new one, and each process compiles Scrublet's kernels again,
for about 15 seconds.
"""

from functools import cache
from typing import Any

import numba
import numpy as np
from scipy.sparse import csc_matrix, csr_matrix


def _reduce_sparse_type(sparse_type: Any) -> tuple[Any, tuple[Any]]:
    """Pickle ``sparse_type`` as `numba.typeof` of an empty matrix, which any process can load."""
    matrix = sparse_type.cls((0, 0), dtype=str(sparse_type.data.dtype))
    matrix.indices = matrix.indices.astype(str(sparse_type.indices.dtype))
    matrix.indptr = matrix.indptr.astype(str(sparse_type.indices.dtype))
    return numba.typeof, (matrix,)


@cache
def enable_sparse_kernel_cache() -> None:
    """Give the numba types of sparse matrices a pickle that is the same in every process."""
    import scanpy  # noqa: F401  # it registers the types

    for matrix_class in (csr_matrix, csc_matrix):
        type_class: Any = type(numba.typeof(matrix_class((0, 0), dtype=np.float64)))
        type_class.__reduce__ = _reduce_sparse_type
