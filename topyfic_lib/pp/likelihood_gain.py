"""Goodness of fit of each cell's counts to their expected values."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from ..constants import CELL_PROFILE_WEIGHT
from ..parallel.blocks import replace_values
from .normalise import compute_depths


def compute_log_likelihood_gain(
    X: csr_matrix, expected: NDArray[np.floating]
) -> NDArray[np.float64]:
    """Return each cell's log-likelihood gain per count from adding its leave-one-out profile.

    ``expected`` has, for each stored value of ``X``, that gene's expected fraction of the cell.
    """
    depth = compute_depths(X)
    remaining_depths = np.maximum(depth - 1, 1).astype(np.float32).repeat(np.diff(X.indptr))
    leave_one_out_fractions = np.maximum(X.data - 1, 0) / remaining_depths
    gain = X.data * np.log(
        np.float32(1 - CELL_PROFILE_WEIGHT)
        + np.float32(CELL_PROFILE_WEIGHT) * leave_one_out_fractions / expected
    )
    return compute_depths(replace_values(X, gain)) / np.maximum(depth, 1e-12)
