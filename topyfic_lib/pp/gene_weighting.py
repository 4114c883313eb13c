"""Selection and weighting of the genes that a model is trained on."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from ..constants import (
    AXIS_WEIGHT_EXPONENT,
    BULK_COUNT_THRESHOLD,
    MAX_BULK_FACTOR,
    MIN_CELL_TOTAL,
    MIN_SIGNAL_Z_SCORE,
    MIN_TRAINING_GENES,
    NOISE_MARGIN,
    RARE_GENE_POWER,
)
from ..parallel.blocks import map_values, multiply_transposed
from .normalise import compute_gene_moments
from .structure import Spectrum


def compute_signal_fractions(
    normalised: csr_matrix, spectrum: Spectrum
) -> tuple[NDArray[np.float64], float]:
    """Return the fraction of each gene's log variance that the axes explain, and its null SD.

    An axis has weight 0 at the noise edge and approaches 1 above it. The fractions are therefore
    continuous in the data, even where an axis crosses the edge.
    """
    cell_count = normalised.shape[0]
    log_counts = map_values(lambda block, _, out: np.log1p(block.data, out=out), normalised)
    basis = np.linalg.qr(spectrum.axes - spectrum.axes.mean(axis=0))[0]
    axis_weights = np.maximum(1 - (NOISE_MARGIN / spectrum.strengths) ** AXIS_WEIGHT_EXPONENT, 0)
    explained_variance = np.square(multiply_transposed(log_counts, basis)) @ axis_weights
    fractions = (
        explained_variance / (compute_gene_moments(log_counts).variance + 1e-12)
        - axis_weights.sum()
    )
    return fractions / cell_count, float(np.sqrt(2 * axis_weights @ axis_weights) / cell_count)


def compute_gene_scale(
    normalised: csr_matrix, spectrum: Spectrum, gene_count: int
) -> NDArray[np.float64]:
    """Return the factor by which each gene of the depth-normalised counts enters training.

    The ``gene_count`` genes with the most explained overdispersion get the factor
    sqrt(signal fraction / mean), and the others 0. The scaled nonzeros average 1, so that the
    priors have the same weight at any depth.
    """
    mean, variance, detection_counts, is_usable = compute_gene_moments(normalised)
    signal, null_deviation = compute_signal_fractions(normalised, spectrum)
    candidates = np.flatnonzero(is_usable & (signal > MIN_SIGNAL_Z_SCORE * null_deviation))
    if len(candidates) < MIN_TRAINING_GENES:
        candidates = np.flatnonzero(is_usable & (signal > 0))
    scores = (signal * variance)[candidates] / mean[candidates] ** (1 + RARE_GENE_POWER)
    genes = candidates[np.argsort(-scores, kind="stable")[:gene_count]]
    scale = np.zeros(normalised.shape[1])
    scale[genes] = np.sqrt(signal[genes] / mean[genes])

    cell_count = normalised.shape[0]
    median_count = np.median(normalised[:: cell_count // 200 + 1, genes].data if len(genes) else 1)
    bulk_factor = np.clip(median_count / BULK_COUNT_THRESHOLD, 1, MAX_BULK_FACTOR)
    cell_total = max(bulk_factor * detection_counts[genes].sum() / cell_count, MIN_CELL_TOTAL)
    return np.asarray(scale * cell_total / (scale @ mean or 1))
