"""The initial topics of a run."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from sklearn.cluster import kmeans_plusplus
from threadpoolctl import threadpool_limits

from ..constants import N_BATCHES, N_NEIGHBOURS, SEED_CANDIDATE_RANGE, SEED_CELL_WEIGHT
from ..parallel.blocks import multiply_transposed
from ..pp.normalise import compute_depths, scale_cells, scale_genes, sum_by_group
from ..pp.structure import compute_centred_svd
from .kernel import Floats, Ints


def draw_random_start(
    n_topics: int, n_genes: int, state: np.random.RandomState
) -> NDArray[np.float64]:
    """Draw scikit-learn's start: the same numbers from the same random state."""
    return state.gamma(100.0, 0.01, (n_topics, n_genes))


def compute_gene_means(X: csr_matrix) -> Floats:
    """Return each gene's mean."""
    return multiply_transposed(X, np.full(X.shape[0], 1 / X.shape[0], np.float32))


def initialise_from_cells(
    X: csr_matrix, cells: Ints, axes: Floats, mean: Floats, k: int, rng: np.random.Generator
) -> Floats:
    """Start ``k`` topics at small groups of similar cells that lie far from each other.

    ``axes`` has the principal axes of the rows ``cells`` of ``X``, and ``mean`` is its mean row.
    With every axis at one variance, a rare cell type lies far out and often gets a topic.
    """
    points = np.ascontiguousarray(axes / (axes.std(axis=0) + np.float32(1e-12)))
    size = min(N_NEIGHBOURS + 1, max(len(points) // k, 1))
    centres = kmeans_plusplus(points, k, random_state=rng.integers(2**31))[0]
    distance = np.square(points).sum(axis=1) - 2 * centres @ points.T
    groups = cells[np.argpartition(distance, size - 1, axis=1)[:, :size]]
    profiles = (sum_by_group(X[groups.ravel()], np.arange(k).repeat(size)) / size).astype(
        np.float32
    )
    return np.asarray(
        (SEED_CELL_WEIGHT * profiles + (1 - SEED_CELL_WEIGHT) * mean) * (X.shape[0] / k) + 0.1
    )


def estimate_principal_axes(
    X: csr_matrix, mean: Floats, k: int, rng: np.random.Generator
) -> tuple[Ints, Floats]:
    """Return some cells and ``k`` of their principal axes, for data whose axes are not known."""
    n = max(int(np.clip(X.shape[0] // N_BATCHES, *SEED_CANDIDATE_RANGE)), 4 * k)
    cells = np.sort(rng.permutation(X.shape[0])[:n])
    part, scale = X[cells], 1 / np.sqrt(mean + mean.mean())
    part = scale_genes(scale_cells(part, 1 / (compute_depths(part) + 1e-9)), scale)
    with threadpool_limits(1):  # sums in BLAS depend on its number of threads
        return cells, compute_centred_svd(
            part, np.ones(len(cells)), compute_gene_means(part), k, 2
        )[0][:, :k]
