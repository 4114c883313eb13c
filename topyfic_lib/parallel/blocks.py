"""Multithreaded operations on blocks of rows of a sparse matrix.

The blocks depend only on the size of the input, so that no sum depends on the number of threads.
"""

from collections.abc import Callable
from functools import reduce
from itertools import pairwise
from operator import iadd
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix, vstack

from .threads import map_in_threads

# Stored values per block. With fewer, the overhead of a thread exceeds the time that it saves.
BLOCK_SIZE = 400_000
_MAX_LOG2_BLOCK_COUNT = 4


def split_rows(n_rows: int, n_values: int) -> list[slice]:
    """Split ``n_rows`` rows with ``n_values`` stored values into 1, 2, 4, 8 or 16 equal ranges."""
    n_blocks = 2 ** min(int(np.log2(max(n_values / BLOCK_SIZE, 1))), _MAX_LOG2_BLOCK_COUNT)
    boundaries = sorted({n_rows * i // n_blocks for i in range(1, n_blocks + 1)})
    return [slice(start, stop) for start, stop in pairwise([0, *boundaries])]


def get_data_slice(X: csr_matrix, rows: slice) -> slice:
    """Return the slice of ``X.data`` that holds ``rows``."""
    return slice(X.indptr[rows.start], X.indptr[rows.stop])


def view_rows(X: csr_matrix, rows: slice) -> csr_matrix:
    """Return ``X[rows]`` without the copy that scipy's slicing and constructor both make."""
    if rows.stop - rows.start == X.shape[0]:
        return X
    view = csr_matrix((rows.stop - rows.start, X.shape[1]))
    span = get_data_slice(X, rows)
    view.data = X.data[span]
    view.indices = X.indices[span]
    view.indptr = X.indptr[rows.start : rows.stop + 1] - span.start
    return view


def map_blocks[T](function: Callable[[csr_matrix, slice], T], X: csr_matrix) -> list[T]:
    """Return ``function(X[rows], rows)`` for each block."""
    return list(
        map_in_threads(
            lambda rows: function(view_rows(X, rows), rows), split_rows(X.shape[0], X.nnz)
        )
    )


def sum_blocks(
    function: Callable[[csr_matrix, slice], NDArray[Any]], X: csr_matrix
) -> NDArray[Any]:
    """Sum the results of `map_blocks`, accumulating in place in the first."""
    return np.asarray(reduce(iadd, map_blocks(function, X)))


def replace_values(X: csr_matrix, values: NDArray[np.floating]) -> csr_matrix:
    """Return a matrix that shares the structure of ``X`` and whose data are ``values``."""
    out = csr_matrix(X.shape)
    out.data = values
    out.indices = X.indices
    out.indptr = X.indptr
    return out


def map_values(
    write_values: Callable[[csr_matrix, slice, NDArray[Any]], Any], X: csr_matrix
) -> csr_matrix:
    """Return ``X`` with the float32 ``out`` that ``write_values(X[rows], rows, out)`` fills."""
    values = np.empty(X.nnz, np.float32)
    map_blocks(lambda block, rows: write_values(block, rows, values[get_data_slice(X, rows)]), X)
    return replace_values(X, values)


def multiply_dense(X: csr_matrix, dense: NDArray[Any]) -> NDArray[Any]:
    """Return ``X @ dense``."""
    dense = np.ascontiguousarray(dense)
    return np.concatenate(map_blocks(lambda block, _: block @ dense, X))


def multiply_transposed(X: csr_matrix, dense: NDArray[Any]) -> NDArray[Any]:
    """Return ``X.T @ dense``."""

    def process_block(block: csr_matrix, rows: slice) -> NDArray[Any]:
        return np.asarray(block.T @ dense[rows])

    return sum_blocks(process_block, X)


def take_columns(X: csr_matrix, columns: NDArray[Any]) -> csr_matrix:
    """Return ``X[:, columns]``."""
    return vstack(map_blocks(lambda block, _: block[:, columns], X), format="csr")


def take_rows(X: csr_matrix, rows: NDArray[np.integer]) -> csr_matrix:
    """Return ``X[rows]``."""
    out = csr_matrix((len(rows), X.shape[1]))
    out.indptr = np.r_[0, np.diff(X.indptr)[rows].cumsum()].astype(X.indptr.dtype)
    out.data = np.empty(out.nnz, X.dtype)
    out.indices = np.empty(out.nnz, X.indices.dtype)

    def copy_block(block: csr_matrix, block_rows: slice) -> None:
        source = X[rows[block_rows]]
        block.data[:] = source.data
        block.indices[:] = source.indices

    map_blocks(copy_block, out)
    return out
