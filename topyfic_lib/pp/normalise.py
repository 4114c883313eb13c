"""Depth normalisation (PF and PFlog1pPF, Booeshaghi et al. 2022) and sums over sparse counts."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from ..io.counts import convert_to_csr
from ..parallel.blocks import map_blocks, map_values, sum_blocks

_Ints = NDArray[np.integer]
_Floats = NDArray[np.float32]
_MIN_DETECTION_COUNT = 5


def compute_depths(X: csr_matrix) -> NDArray[np.float64]:
    """Return each cell's total count."""

    def process_block(block: csr_matrix, _: slice) -> NDArray[np.float64]:
        totals = np.zeros(block.shape[0])
        is_nonempty = np.diff(block.indptr) > 0
        totals[is_nonempty] = np.add.reduceat(block.data, block.indptr[:-1][is_nonempty])
        return totals

    return np.concatenate(map_blocks(process_block, X))


@njit(nogil=True, cache=True)
def _scale_rows(indptr: _Ints, values: _Floats, factors: _Floats, out: _Floats) -> None:
    for row, factor in enumerate(factors):
        for j in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            out[j] = values[j] * factor


def scale_cells(X: csr_matrix, factors: NDArray[np.floating]) -> csr_matrix:
    """Multiply each cell by its factor."""
    row_factors = factors.astype(np.float32)
    return map_values(lambda A, rows, out: _scale_rows(A.indptr, A.data, row_factors[rows], out), X)


def scale_genes(X: csr_matrix, factors: NDArray[np.floating]) -> csr_matrix:
    """Multiply each gene by its factor."""
    column_factors = factors.astype(np.float32)
    return map_values(lambda A, _, out: np.multiply(A.data, column_factors[A.indices], out=out), X)


def compute_mean_depths(
    totals: NDArray[np.float64], datasets: NDArray[np.integer] | None = None
) -> NDArray[np.float64]:
    """Return for each cell the mean total of its dataset's cells that are not empty."""
    codes = np.zeros(len(totals), int) if datasets is None else datasets
    means = np.bincount(codes, totals) / np.maximum(np.bincount(codes, totals > 0), 1)
    return np.asarray(means[codes])


def scale_to_depth(X: csr_matrix, depth: float | NDArray[np.float64] | None = None) -> csr_matrix:
    """Scale every cell to ``depth``, by default the mean. Empty cells stay empty."""
    totals = compute_depths(X)
    target = compute_mean_depths(totals) if depth is None else depth
    return scale_cells(X, target / np.where(totals > 0, totals, 1))


def apply_pflog1p(X: csr_matrix, depth: float | NDArray[np.float64] | None = None) -> csr_matrix:
    """Take log1p after `scale_to_depth`."""
    scaled = scale_to_depth(X, depth)
    # NumPy's float32 logarithm differs between processors in its last digit.
    np.log1p(scaled.data, out=scaled.data, dtype=np.float64)
    return scaled


def pflog1ppf(X: csr_matrix) -> csr_matrix:
    """Normalise counts by PFlog1pPF (Booeshaghi et al. 2022), as the paper does.

    Every cell is scaled to the mean depth, log1p is taken, and every cell is scaled again to the
    new mean total. You need not call this before `fit`, which takes raw counts.

    Parameters
    ----------
    X
        Cells x genes raw counts. They are not changed.

    Returns
    -------
    scipy.sparse.csr_matrix
        Cells x genes normalised values, as float32.

    Examples
    --------
    >>> adata.layers["pflog1ppf"] = tf.pp.pflog1ppf(adata.X)
    """
    return scale_to_depth(apply_pflog1p(convert_to_csr(X)))


def sum_by_group(
    X: csr_matrix, groups: NDArray[np.integer], group_count: int = 0
) -> NDArray[np.float64]:
    """Return groups x genes sums of the cells, whose groups are numbered from 0."""
    shape = (group_count or groups.max() + 1, len(groups))
    membership = csr_matrix(
        (np.ones(len(groups), X.dtype), (groups, np.arange(len(groups)))), shape
    )
    return np.asarray((membership @ X).toarray(), dtype=float)


class Moments(NamedTuple):
    """Statistics of each gene over the cells."""

    mean: NDArray[np.float64]
    variance: NDArray[np.float64]
    detection_counts: NDArray[np.float64]  # number of cells with a stored value
    is_usable: NDArray[np.bool_]  # has nonzero variance and is detected in enough cells


@njit(nogil=True, cache=True)
def _compute_power_sums(genes: _Ints, values: _Floats, n_genes: int) -> NDArray[np.float64]:
    sums = np.zeros((n_genes, 3))
    for j in range(len(genes)):
        gene = np.uint64(genes[j])
        value = np.float64(values[j])
        sums[gene, 0] += 1
        sums[gene, 1] += value
        sums[gene, 2] += value * value
    return sums


def compute_gene_moments(X: csr_matrix) -> Moments:
    """Return the mean, variance and detection count of each column of ``X``."""
    n_cells, n_genes = X.shape
    detection_counts, sums, square_sums = sum_blocks(
        lambda A, _: _compute_power_sums(A.indices, A.data, n_genes), X
    ).T
    mean = sums / n_cells
    variance = np.maximum(square_sums / n_cells - mean**2, 0)
    is_usable = (detection_counts >= min(_MIN_DETECTION_COUNT, n_cells // 2)) & (
        variance > 1e-6 * mean**2
    )
    return Moments(mean, variance, detection_counts, is_usable)
