"""Reducing cells to units, so that a test's cost depends on the replicates and not on the cells.

A unit is the cells that share a replicate and a level of every categorical column of the test.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse, stats

Array = NDArray[np.float64]
_MIN_SHARE = 2e-4  # added to every mean, so that traces of a topic have no large fold change
_MAX_BIASED_COUNT = 20  # above this expected count, log(count + 0.5) is unbiased


class Observations(NamedTuple):
    """The responses of a linear model."""

    values: Array  # rows x responses
    residual_squares: Array  # per response, the sum of squares of the cells about their rows


class Units(NamedTuple):
    """Weighted rows that give every linear model of their columns the fit that the cells give it.

    A unit is one row, or two for each numeric column that varies within units. Those rows have the
    mean and covariance of the unit's cells in these columns, and the values that a regression of
    the cells predicts there.
    """

    table: pd.DataFrame  # the columns of the test
    weights: Array  # the number of cells that each row stands for
    values: Array  # rows x topics
    means: Array  # rows x topics: the mean of the row's unit
    sizes: Array  # the number of cells of the row's unit
    squares: Array  # rows x topics: the row's part of its unit's residual sum of squares
    residual_df: float

    @property
    def observations(self) -> Observations:
        """The values on their original scale."""
        return Observations(self.values, self.squares.sum(axis=0))

    @property
    def overall_means(self) -> Array:
        """Each topic's mean over all cells."""
        return np.asarray(self.weights @ self.values / self.weights.sum())


def encode_groups(codes: NDArray[np.integer], group_count: int = 0) -> sparse.csr_array:
    """Return the groups x rows indicator matrix of the integer ``codes``."""
    shape = max(group_count, codes.max(initial=-1) + 1), len(codes)
    return sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))), shape)


def reduce_to_units(cells: pd.DataFrame, values: Array) -> Units:
    """Reduce the cells x topics ``values``. The columns of ``cells`` are categories or numbers."""
    categories = list(cells.select_dtypes("category"))
    codes = cells.groupby(categories, observed=True).ngroup().to_numpy()
    members, sizes = encode_groups(codes), np.bincount(codes).astype(float)
    means = members @ values / sizes[:, None]
    squares = np.maximum(members @ np.square(values) - sizes[:, None] * means**2, 0)
    table = cells.iloc[np.unique(codes, return_index=True)[1]].reset_index(drop=True)
    numbers = cells.drop(columns=categories)
    varying = [x for x in numbers if (numbers[x].to_numpy() != table[x].to_numpy()[codes]).any()]
    if not varying:
        return Units(table, sizes, means, means, sizes, squares, len(cells) - len(table))

    scale = numbers[varying].std().to_numpy()
    centres = members @ numbers[varying].to_numpy() / sizes[:, None]
    centred = (numbers[varying].to_numpy() - centres[codes]) / scale
    scatter = np.stack([members @ (centred * x[:, None]) for x in centred.T], axis=1)
    products = np.stack([members @ (values * x[:, None]) for x in centred.T], axis=1)
    eigenvalues, axes = np.linalg.eigh(scatter)  # per unit, with an axis in each column
    is_axis = eigenvalues > 1e-9
    lengths = np.sqrt(np.where(is_axis, eigenvalues, 0))[..., None]
    scores = axes.mT @ products / np.where(is_axis[..., None], lengths, np.inf)
    squares = np.maximum(squares - np.square(scores).sum(axis=1), 0)

    def mirror_offsets(offsets: Array) -> Array:
        offsets = offsets * np.sqrt(len(varying) / sizes)[:, None, None]
        return np.concatenate([offsets, -offsets], axis=1).reshape(-1, offsets.shape[2])

    row_count = 2 * len(varying)
    units = np.arange(len(table)).repeat(row_count)
    table = table.iloc[units].reset_index(drop=True)
    table[varying] = centres[units] + mirror_offsets(axes.mT * lengths) * scale
    return Units(
        table,
        sizes[units] / row_count,
        means[units] + mirror_offsets(scores),
        means[units],
        sizes[units],
        squares[units] / row_count,
        len(cells) - len(sizes) - int(is_axis.sum()),
    )


def transform_to_log(units: Units) -> Observations:
    """Return the logarithm of each unit's mean, and the rows' relative deviations from that mean.

    A mean of ``n`` cells is treated as ``dispersion / n`` times a Poisson count, which is exact for
    the share of a cell type, and half a count is added to it. Where under `_MAX_BIASED_COUNT` are
    expected, the logarithm still depends on ``n``, and that bias is subtracted. Otherwise groups
    with unequal numbers of cells would seem to differ in a rare topic.
    """
    overall_means = np.maximum(units.overall_means, 1e-12)
    variances = units.squares.sum(axis=0) / max(units.residual_df, 1)
    count_sizes = variances / overall_means / units.sizes[:, None]
    shifted = np.maximum(units.means, 0) + count_sizes / 2 + _MIN_SHARE
    logs = np.log(shifted)

    rows, topics = np.nonzero(overall_means < _MAX_BIASED_COUNT * count_sizes)
    counts = np.arange(3 * _MAX_BIASED_COUNT)
    count_size, mean = count_sizes[rows, topics, None], overall_means[topics, None]
    probabilities = stats.poisson.pmf(counts, mean / count_size)
    expected_logs = probabilities * np.log(count_size * (counts + 0.5) + _MIN_SHARE)
    logs[rows, topics] -= expected_logs.sum(axis=1) - np.log(mean[:, 0] + _MIN_SHARE)
    squares = (units.squares / shifted**2).sum(axis=0)
    return Observations(logs + (units.values - units.means) / shifted, squares)
