"""Batch effects as one factor per gene and batch, measured between similar cells."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.optimize import nnls
from scipy.sparse import csr_matrix
from scipy.stats import median_abs_deviation
from sklearn.cluster import KMeans

from ..constants import (
    ALIGNMENT_CLIP_DEVIATIONS,
    BATCH_PRIOR_COUNTS,
    MAX_PEER_BATCHES,
    MIN_BATCHES_FOR_REPLICATION,
    OUTLIER_DEVIATIONS,
    RESPONSE_VARIANCE_FRACTION,
)
from ..parallel.blocks import replace_values
from .normalise import compute_depths, sum_by_group
from .structure import compute_spectrum


def align_batches(points: NDArray[np.floating], batch: NDArray[np.integer]) -> NDArray[np.float64]:
    """Align the rows of ``points`` across batches with Harmony."""
    from harmonypy import run_harmony

    batch_table = pd.DataFrame({"batch": batch.astype(str)})
    n_clusters = np.clip(len(batch) // 30, 2, 100)
    harmony = run_harmony(
        points.astype(float), batch_table, "batch", nclust=int(n_clusters), verbose=False, ncores=1
    )
    return np.asarray(harmony.Z_corr)


def estimate_batch_factors(X: csr_matrix, batch: NDArray[np.integer]) -> NDArray[np.float64]:
    """Return batches x genes factors by which to divide the counts ``X``.

    Cells are clustered on Harmony-aligned axes. Within those groups, a Poisson model
    separates the batch from the group, so that a batch with more of a cell type keeps that type's
    markers. Conditions are not used: factors fitted within a condition would make its donors
    similar, and a later test of that condition would then find differences in random labels.
    """
    group = np.zeros(len(batch), int)
    # Harmony cannot align very distant batches, so their means are first divided out. Large
    # shifts are clipped, as they may be the markers of a population that a batch has more of.
    log_factors = np.log(_compute_factors(X, batch, group))
    is_measured = _select_measured_genes(np.asarray(X.sum(axis=0)).ravel())
    limit = ALIGNMENT_CLIP_DEVIATIONS * _compute_deviations(log_factors, is_measured)
    initial_factors = np.exp(np.clip(log_factors, -limit, limit))
    axes = compute_spectrum(remove_batches(X, batch, initial_factors)).axes
    if axes.shape[1] > 1:
        aligned = align_batches(axes, batch)
        aligned /= np.linalg.norm(aligned, axis=1, keepdims=True) + 1e-9
        n_groups = int(np.clip(len(batch) // (20 * (batch.max() + 1)), 1, 3 * axes.shape[1]))
        group = KMeans(n_groups, n_init=1, random_state=0).fit_predict(aligned)
    return _compute_factors(X, batch, group)


def _select_measured_genes(totals: NDArray[np.floating]) -> NDArray[np.bool_]:
    """Mark the quarter of the detected genes with the highest ``totals``."""
    return np.asarray(totals >= np.quantile(totals[totals > 0], 0.75))


def _compute_deviations(
    log_factors: NDArray[np.float64], is_measured: NDArray[np.bool_]
) -> NDArray[np.float64]:
    """Return a column with the robust standard deviation of each batch's log factors."""
    return np.asarray(
        median_abs_deviation(log_factors[:, is_measured], axis=1, scale="normal")[:, None]
    )


def _compute_factors(
    X: csr_matrix, batch: NDArray[np.integer], group: NDArray[np.integer]
) -> NDArray[np.float64]:
    group_sums = sum_by_group(X, group)
    batch_sums = sum_by_group(X, batch)
    exposure = np.zeros((len(group_sums), len(batch_sums)))
    np.add.at(exposure, (group, batch), compute_depths(X))
    factors = np.ones_like(batch_sums)
    for _ in range(30):
        rates = group_sums / (exposure @ factors + 1e-12)
        factors = (batch_sums + BATCH_PRIOR_COUNTS) / (exposure.T @ rates + BATCH_PRIOR_COUNTS)
    is_measured = _select_measured_genes(batch_sums.sum(axis=0))
    log_factors = np.log(factors) - np.log(factors).mean(axis=0)
    log_factors -= np.median(log_factors[:, is_measured], axis=1, keepdims=True)
    return np.exp(_remove_responses(log_factors, is_measured))


def _remove_responses(
    log_factors: NDArray[np.float64], is_measured: NDArray[np.bool_]
) -> NDArray[np.float64]:
    """Subtract the estimated biological responses from the batches x genes ``log_factors``.

    A batch effect shifts many genes a little, and a response shifts a few genes a lot. A pattern
    that a batch shares with other batches is therefore left uncorrected, to the extent that it
    consists of strongly shifted genes. With fewer than `MIN_BATCHES_FOR_REPLICATION` batches, a
    condition may be a single batch, so the correction of each gene is also clipped.
    """
    measured_factors = log_factors[:, is_measured]
    limit = OUTLIER_DEVIATIONS * _compute_deviations(log_factors, is_measured)
    similarity = measured_factors @ measured_factors.T
    shared_effects = np.zeros_like(log_factors)
    np.fill_diagonal(similarity, -np.inf)
    peer_count = min(len(similarity) - 1, MAX_PEER_BATCHES)
    for batch, peer_similarity in enumerate(similarity):
        peers = np.argsort(-peer_similarity, kind="stable")[:peer_count]
        coefficients = nnls(measured_factors[peers].T, measured_factors[batch])[0]
        shared_effects[batch] = coefficients @ log_factors[peers]
    is_strong = np.abs(shared_effects) > limit
    squares = np.square(shared_effects) * is_measured
    strong_fraction = (squares * is_strong).sum(axis=1) / (squares.sum(axis=1) + 1e-12)
    response_weights = np.where(
        is_strong, 1, np.minimum(strong_fraction / RESPONSE_VARIANCE_FRACTION, 1)[:, None]
    )
    batch_effects = log_factors - response_weights * shared_effects
    if len(log_factors) < MIN_BATCHES_FOR_REPLICATION:
        batch_effects = np.clip(batch_effects, -limit, limit)
    return np.asarray(batch_effects)


def shows_batch_effects(
    observed: NDArray[np.floating], expected: NDArray[np.floating], factors: NDArray[np.floating]
) -> bool:
    """Return whether ``factors`` bring the batches x genes ``expected`` closer to ``observed``."""
    ratio = np.log((observed + BATCH_PRIOR_COUNTS) / (expected + BATCH_PRIOR_COUNTS))
    shift = np.log((expected * factors + BATCH_PRIOR_COUNTS) / (expected + BATCH_PRIOR_COUNTS))
    return bool((ratio - shift).var(axis=1).sum() <= ratio.var(axis=1).sum())


def remove_batches(
    X: csr_matrix, batch: NDArray[np.integer], factors: NDArray[np.floating]
) -> csr_matrix:
    """Divide each cell by its batch's factors. Cells whose ``batch`` is -1 are unchanged."""
    divisors = np.vstack([factors, np.ones(X.shape[1])]).astype(np.float32)
    return replace_values(X, X.data / divisors[np.repeat(batch, np.diff(X.indptr)), X.indices])
