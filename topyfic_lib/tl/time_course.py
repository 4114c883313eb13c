"""Mean participation over time points or a pseudotime."""

import numpy as np
import pandas as pd
from scipy import stats

from ..columns import get_column, get_replicates, sort_levels
from .traits import align_obs

MAX_TIME_POINTS, BIN_COUNT = 30, 12


def _get_time_points(obs: pd.DataFrame, time: str) -> pd.Series:
    """Return each cell's time point: its value or, for a continuous column, its bin's median."""
    times = get_column(obs, time)
    if times.dtype.kind == "O":
        return sort_levels(times)
    if times.dtype.kind in "iuf" and times.nunique() > MAX_TIME_POINTS:
        times = times.where(np.isfinite(times))  # scanpy gives inf to cells that it cannot reach
        bins = pd.qcut(times, BIN_COUNT, labels=False, duplicates="drop")
        return times.groupby(bins.to_numpy()).transform("median")
    return times


def _average_by_animal(
    participation: pd.DataFrame, obs: pd.DataFrame, time: str, animal: str
) -> pd.DataFrame:
    obs = align_obs(participation, obs)
    keys = [_get_time_points(obs, time), get_replicates(obs, animal)]
    return participation.groupby(keys, observed=True).mean().droplevel(1)


def over_time(
    participation: pd.DataFrame, obs: pd.DataFrame, time: str, *, animal: str | None = None
) -> pd.DataFrame:
    """Average the participation at each time point.

    Parameters
    ----------
    participation
        Cells x topics, from `TopicModel.transform`.
    obs
        The cells' annotation, such as ``adata.obs``.
    time
        The column of time points. Numbers stay numbers, so that a plot keeps their spacing, and
        categories keep their order. More than 30 distinct numbers, as of a pseudotime, are divided
        into 12 bins of equally many cells, each at its median.
    animal
        The column that identifies the animal or donor. With it, each animal counts equally, and
        without it each cell does.

    Returns
    -------
    pandas.DataFrame
        Time points x topics means.

    Examples
    --------
    >>> ages = dict(zip(adata.obs["mouse"].unique(), [2, 4, 8, 12, 2, 4, 8, 12]))
    >>> adata.obs["months"] = adata.obs["mouse"].map(ages)
    >>> means = tf.tl.over_time(participation, adata.obs, "months")
    """
    if animal is not None:
        means = _average_by_animal(participation, obs, time, animal)
        return means.groupby(level=0, observed=True).mean()
    times = _get_time_points(align_obs(participation, obs), time)
    return participation.groupby(times, observed=True).mean()


def compute_time_margins(
    participation: pd.DataFrame, obs: pd.DataFrame, time: str, *, animal: str
) -> pd.DataFrame:
    """Compute how precisely the animals determine each mean of `over_time`.

    Parameters
    ----------
    participation, obs, time, animal
        As for `over_time`.

    Returns
    -------
    pandas.DataFrame
        Time points x topics half-widths of the 95% intervals, for `pl.over_time`. They are missing
        at a time point that has only one animal.

    Examples
    --------
    >>> margins = tf.tl.compute_time_margins(participation, adata.obs, "n_counts", animal="mouse")
    """
    groups = _average_by_animal(participation, obs, time, animal).groupby(level=0, observed=True)
    return groups.sem().mul(stats.t.ppf(0.975, groups.size() - 1), axis=0)
