"""The subsets of cells on which stability and independent replication are measured."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

import topyfic_lib as tf

DROPPED_FRACTION = 0.01
SEED = 900  # not used to choose the defaults


def make_cell_masks(cell_count: int) -> dict[str, NDArray[np.bool_]]:
    """Return masks of two random 99% subsets, and of two disjoint halves."""
    rng = np.random.default_rng(SEED)
    is_first_half = rng.permutation(cell_count) % 2 == 0
    return {
        "subset_a": rng.random(cell_count) > DROPPED_FRACTION,
        "subset_b": rng.random(cell_count) > DROPPED_FRACTION,
        "half_a": is_first_half,
        "half_b": ~is_first_half,
    }


def compare_resampled_fits(fits: Mapping[str, NDArray[np.floating]]) -> dict[str, float]:
    """Return the stability and replication of participation matrices, keyed as the masks are."""
    return {
        "stability": tf.repeatability(fits["subset_a"], fits["subset_b"], 0.95),
        "replication": tf.repeatability(fits["half_a"], fits["half_b"], 0.9),
    }
