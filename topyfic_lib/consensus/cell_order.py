"""A canonical order of cells, so that a fit does not depend on the order of its input."""

import numpy as np
import pandas as pd
from numba import njit
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from ..lda.kernel import Ints

Hashes = NDArray[np.uint64]


@njit(nogil=True, cache=True)
def _hash_rows(indptr: Ints, genes: Ints, value_bits: Ints, gene_hashes: Hashes) -> Hashes:
    hashes = np.zeros(len(indptr) - 1, np.uint64)
    for row in range(len(hashes)):
        for index in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            product = gene_hashes[np.uint64(genes[index])] * np.uint64(value_bits[index])
            hashes[row] += product ^ (product >> np.uint64(32))
    return hashes


def hash_genes(names: pd.Index) -> Hashes:
    """Return a 64-bit hash of each gene name that is the same on every machine."""
    return np.asarray(pd.util.hash_array(names.astype(str).to_numpy(object), categorize=False))


def hash_cells(X: csr_matrix, gene_hashes: Hashes) -> Hashes:
    """Return a hash of each row of the float32 matrix ``X`` that ignores the order of its genes."""
    return _hash_rows(X.indptr, X.indices, X.data.view(np.uint32), gene_hashes)


def sort_by_hash(cells: Ints, cell_hashes: Hashes) -> Ints:
    """Return the indices ``cells`` in canonical order. Any prefix of it is a uniform sample."""
    return cells[np.argsort(cell_hashes[cells], kind="stable")]
