"""Measures by which fits are compared."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_matrix

from ..lda.kernel import Floats
from ..parallel.blocks import replace_values


def standardise_columns(values: NDArray[np.floating]) -> Floats:
    """Centre columns and give them length 1, so that their products are correlations."""
    centred = values.astype(np.float32)
    centred -= centred.mean(axis=0, dtype=float).astype(np.float32)
    return np.asarray(centred / (np.linalg.norm(centred, axis=0) + np.float32(1e-12)))


def correlate_columns(a: NDArray[np.floating], b: NDArray[np.floating]) -> Floats:
    """Return Pearson's r between the columns of ``a`` and ``b``; 0 for a constant column."""
    return standardise_columns(a).T @ standardise_columns(b)


def repeatability(a: ArrayLike, b: ArrayLike, r: float = 0.95) -> float:
    """Measure the share of topics that two models have in common.

    The topics of the two models are paired one to one, so that the participation of the pairs
    correlates as well as possible. A topic counts as repeated if its pair reaches ``r``.

    Parameters
    ----------
    a, b
        The participation of the same cells under each model, as cells x topics. The models can have
        different numbers of topics.
    r
        The lowest Pearson correlation at which two topics count as the same.

    Returns
    -------
    float
        The share of all topics of both models that are repeated, from 0 to 1.

    Examples
    --------
    >>> other = tf.fit(adata, model.n_topics, seed=1)
    >>> share = tf.repeatability(participation, other.transform(adata))
    """
    matrix = correlate_columns(np.asarray(a), np.asarray(b))
    if matrix.shape == (1, 1):
        return 1.0
    paired = matrix[linear_sum_assignment(-matrix)]
    return float(2 * np.sum(paired >= r) / sum(matrix.shape))


def split_counts(X: csr_matrix, rng: np.random.Generator) -> tuple[csr_matrix, csr_matrix]:
    """Assign each count at random to one of two halves. A fractional part is not divided."""
    integer_part: NDArray[np.floating] = np.floor(X.data)
    draws = rng.binomial(integer_part.astype(np.int64), 0.5)
    first = (draws + (X.data - integer_part) * rng.integers(2, size=X.nnz)).astype(np.float32)
    return replace_values(X, first), replace_values(X, np.maximum(X.data - first, 0))
