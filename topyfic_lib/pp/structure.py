"""How much of a count matrix is shared between genes, as opposed to noise.

The counts are turned into residuals from "one profile, varying depth" and scaled so that every
cell and gene has unit variance. The singular values of pure noise then end at a known edge
(Marchenko and Pastur; for counts, Landa, Zhang and Kluger 2022), and what lies above it is signal.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh, qr
from scipy.sparse import csr_matrix

from ..constants import (
    INITIAL_AXIS_COUNT,
    MAX_AXES,
    NOISE_MARGIN,
    SIGNIFICANCE_MARGIN,
    SPECTRUM_GENES,
)
from ..parallel.blocks import map_values, multiply_dense, multiply_transposed, take_columns
from .normalise import (
    compute_depths,
    compute_gene_moments,
    scale_cells,
    scale_genes,
    scale_to_depth,
)

Vector = NDArray[np.float64]


class Spectrum(NamedTuple):
    """The principal axes above the noise. N programs span N - 1 axes, and pure noise has none."""

    axes: NDArray[np.float32]  # cells x axes scores
    strengths: Vector  # per axis, its singular value as a multiple of the noise edge


def compute_spectrum(X: csr_matrix) -> Spectrum:
    """Return up to `MAX_AXES` significant axes of the raw counts ``X``, which has no empty cell."""
    n_cells = X.shape[0]
    mean, variance, _, is_usable = compute_gene_moments(scale_to_depth(X))
    usable_indices = np.flatnonzero(is_usable)
    # Ordered by dispersion and not by index, so that the order of the input has no effect.
    genes = usable_indices[
        np.argsort(-variance[usable_indices] / mean[usable_indices], kind="stable")[:SPECTRUM_GENES]
    ]
    if min(len(genes), n_cells) < 3:
        return Spectrum(np.zeros((n_cells, 0), np.float32), np.zeros(0))

    submatrix = take_columns(X, genes)
    profile = mean[genes]
    squares = map_values(lambda A, _, out: np.square(A.data, out=out), submatrix)
    size_factors = compute_depths(X) / mean.sum()
    row_weights = 1 / size_factors
    for _ in range(5):  # Sinkhorn's balancing of the squared residuals
        # In an unweighted mean, the shallow cells' noise would be an axis of all deep cells.
        profile = multiply_transposed(submatrix, row_weights * size_factors) / (
            row_weights @ size_factors**2
        )
        column_weights = n_cells / _sum_squared_residuals(
            multiply_transposed, submatrix, squares, profile, size_factors, row_weights
        )
        # A weighted size factor, or one abundant and noisy gene would seem to move all others.
        size_factors = multiply_dense(submatrix, column_weights * profile) / (
            column_weights @ profile**2
        )
        squared_errors = _sum_squared_residuals(
            multiply_dense, submatrix, squares, size_factors, profile, column_weights
        )
        # A cell's residuals are too small by its leverage on the profile.
        leverage = row_weights * size_factors**2 / (row_weights @ size_factors**2)
        row_weights = (
            len(genes)
            * (1 - leverage)
            / np.maximum(squared_errors, 0.01 * np.median(squared_errors))
        )
    scaled = scale_genes(scale_cells(submatrix, np.sqrt(row_weights)), np.sqrt(column_weights))
    offsets = size_factors * np.sqrt(row_weights), profile * np.sqrt(column_weights)
    max_axis_count = min(MAX_AXES, min(submatrix.shape) - 2)
    axis_count = INITIAL_AXIS_COUNT
    while True:
        U, S = compute_centred_svd(scaled, *offsets, min(axis_count, max_axis_count), 6)
        # Each axis is compared with the variance that remains after the stronger ones.
        row_df, column_df = (length - 1.0 - np.arange(len(S)) for length in submatrix.shape)
        residual_variance = np.maximum(
            row_weights @ squared_errors - np.cumsum(S**2.0) + S**2.0, 1e-9
        )
        strengths = S / (
            np.sqrt(residual_variance / (row_df * column_df))
            * (np.sqrt(row_df) + np.sqrt(column_df))
        )
        if axis_count >= max_axis_count or strengths[-1] <= SIGNIFICANCE_MARGIN:
            break
        axis_count *= 2
    # The second term is the scale on which the largest noise value varies (Tracy and Widom).
    is_significant = strengths > NOISE_MARGIN + 0.5 * np.minimum(row_df, column_df) ** (-2 / 3)
    rank = int(np.flatnonzero(is_significant).max(initial=-1)) + 1
    return Spectrum((U * S)[:, :rank].astype(np.float32), strengths[:rank])


def _sum_squared_residuals(
    multiply_matrix: Callable[[csr_matrix, Vector], Vector],
    A: csr_matrix,
    squares: csr_matrix,
    a: Vector,
    b: Vector,
    weights: Vector,
) -> Vector:
    """Return the weighted row sums of ``(A - outer(a, b)) ** 2``, given ``A ** 2``.

    ``multiply_matrix`` is `multiply_dense`, or `multiply_transposed` to use ``A.T`` for ``A``.
    """
    fitted = a**2 * (b**2 @ weights)
    sums = multiply_matrix(squares, weights) - 2 * a * multiply_matrix(A, b * weights) + fitted
    return np.asarray(np.maximum(sums, 1e-9 * fitted + 1e-30))


def compute_centred_svd(
    A: csr_matrix,
    left: NDArray[np.floating],
    right: NDArray[np.floating],
    n_components: int,
    max_iterations: int,
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Return ``n_components`` left singular vectors and values of ``A - outer(left, right)``.

    The difference is never formed. This is the block Krylov method (Musco and Musco 2015). At the
    same cost, power iteration leaves the axes near the noise edge dependent on its initialisation.
    """
    a = left.astype(np.float32)[:, None]
    b = right.astype(np.float32)[:, None]
    rank = min(A.shape)
    V = np.random.default_rng(0).standard_normal(
        (A.shape[1], min(n_components + 6, rank)), np.float32
    )
    basis = np.zeros((A.shape[0], 0), np.float32)
    projections: list[NDArray[np.float32]] = []
    while len(projections) < max_iterations and basis.shape[1] < rank:
        U = (multiply_dense(A, V) - a @ (b.T @ V))[:, : rank - basis.shape[1]]
        for _ in range(2):  # one orthogonalisation leaves too large an error in float32
            U = qr(U - basis @ (basis.T @ U), mode="economic", check_finite=False)[0]
        V = multiply_transposed(A, U) - b @ (a.T @ U)
        basis = np.hstack([basis, U])
        projections.append(V)
    projected = np.hstack(projections, dtype=float)
    eigenvalues, rotation = eigh(projected.T @ projected)
    S = np.sqrt(np.maximum(eigenvalues[::-1][:n_components], 0)).astype(np.float32)
    return basis @ rotation[:, ::-1][:, :n_components].astype(np.float32), S
