"""Participation in relation to the cells' annotation.

Nothing here gives a p-value, because the cells of one animal are not independent replicates.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.stats import rankdata

from ..columns import convert_to_categories, get_column, join_columns
from ..consensus.measures import correlate_columns
from ..errors import InputError, issue_warning
from ..io.counts import subsample_indices

MAX_LEVELS = 60


def rank_participation(participation: pd.DataFrame) -> NDArray[np.float64]:
    """Rank the cells in each topic. Those that differ only by rounding error are tied."""
    return np.asarray(rankdata(participation.to_numpy(float).round(6), axis=0))


def compute_peak_participation(participation: pd.DataFrame) -> pd.Series:
    """Return what each topic reaches in five cells, or in the top hundredth if that is fewer."""
    n = min(5, max(len(participation) // 100, 1))
    return pd.Series(np.sort(participation.to_numpy(), axis=0)[-n], participation.columns)


def align_obs(participation: pd.DataFrame, obs: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of ``obs`` for the cells of ``participation``."""
    if obs.index.equals(participation.index):
        return obs
    if obs.index.has_duplicates or not participation.index.isin(obs.index).all():
        raise InputError("obs must have one row for each cell of the participation, by name.")
    return obs.loc[participation.index]


def trait_correlations(
    participation: pd.DataFrame, obs: pd.DataFrame, traits: Sequence[str]
) -> pd.DataFrame:
    """Correlate each topic's participation with traits of the cells.

    Each correlation is over the cells that have a value for the trait. There are no p-values, as
    cells are not independent replicates; for a test, use `compare_conditions`.

    Parameters
    ----------
    participation
        Cells x topics, from `TopicModel.transform`.
    obs
        The cells' annotation, such as ``adata.obs``.
    traits
        The columns to correlate with. A trait with a single level, or a categorical one with more
        than 60, is left out with a warning.

    Returns
    -------
    pandas.DataFrame
        Topics x traits Spearman correlations. A numeric trait has one column, and a categorical
        trait has one for each level, with a name such as "genotype: WT".

    Examples
    --------
    >>> table = tf.tl.trait_correlations(participation, adata.obs, ["genotype", "n_counts"])
    """
    obs = align_obs(participation, obs)
    correlations: dict[str, object] = {}
    all_ranks = rank_participation(participation)
    for name in traits:
        has_value = get_column(obs, name).notna().to_numpy()
        values = obs[name][has_value]
        numeric = values.dtype.kind in "iuf"
        if values.nunique() < 2 or (values.nunique() > MAX_LEVELS and not numeric):
            issue_warning(
                f"The trait {name!r} has {values.nunique()} level(s) here, and is left out."
            )
            continue
        if numeric:
            table = values.rank().to_frame()
        else:
            table = pd.get_dummies(convert_to_categories(values.to_frame(), name), prefix_sep=": ")
        ranks = all_ranks if has_value.all() else rank_participation(participation[has_value])
        correlations.update(
            zip(table, correlate_columns(table.to_numpy(float), ranks), strict=True)
        )
    return pd.DataFrame(correlations, participation.columns.rename("topic"), dtype=float)


def mean_participation(
    participation: pd.DataFrame, obs: pd.DataFrame, by: str | Sequence[str]
) -> pd.DataFrame:
    """Average the participation over the cells of each group.

    Parameters
    ----------
    participation
        Cells x topics, from `TopicModel.transform`.
    obs
        The cells' annotation, such as ``adata.obs``.
    by
        The column, or the columns, that name a group. A missing value counts as the level
        "unknown".

    Returns
    -------
    pandas.DataFrame
        Groups x topics means.

    Examples
    --------
    >>> means = tf.tl.mean_participation(participation, adata.obs, ["genotype", "sex"])
    """
    return participation.groupby(
        join_columns(align_obs(participation, obs), by), observed=True
    ).mean()


def top_topic(participation: pd.DataFrame) -> pd.DataFrame:
    """Find the topic in which each cell participates most.

    Parameters
    ----------
    participation
        Cells x topics, from `TopicModel.transform`.

    Returns
    -------
    pandas.DataFrame
        A row per cell, with that ``topic`` and the cell's ``participation`` in it.

    Examples
    --------
    >>> adata.obs["top_topic"] = tf.tl.top_topic(participation)["topic"]
    """
    first = pd.Categorical.from_codes(
        np.argmax(participation.to_numpy(), axis=1), participation.columns
    )
    return pd.DataFrame({"topic": first, "participation": participation.max(axis=1)})


def top_cells(
    participation: pd.DataFrame, obs: pd.DataFrame, topic: str | None = None, n: int = 10
) -> pd.DataFrame:
    """Find the cells that participate most in a topic.

    Parameters
    ----------
    participation
        Cells x topics, from `TopicModel.transform`.
    obs
        The cells' annotation, such as ``adata.obs``.
    topic
        The name of a topic. By default the cells of all_ranks topic are listed.
    n
        The number of cells for each topic.

    Returns
    -------
    pandas.DataFrame
        A row per topic and cell, from the highest participation down, with the columns of ``obs``
        and the ``participation``.

    Examples
    --------
    >>> cells = tf.tl.top_cells(participation, adata.obs, "topic2", n=5)
    """
    obs, tables = align_obs(participation, obs), {}
    for name in participation.columns if topic is None else [topic]:
        values = get_column(participation, name).to_numpy()
        top_indices = np.argsort(-values, kind="stable")[:n]
        tables[name] = obs.iloc[top_indices].assign(participation=values[top_indices])
    return pd.concat(tables, names=["topic", "cell"])


def structure_order(
    participation: pd.DataFrame, obs: pd.DataFrame, groups: Sequence[str] = (), most: int = 1500
) -> pd.Index:
    """Choose and order the cells for a structure plot, as `pl.structure` does.

    Cells are sorted by group. Within a group, Ward's hierarchical clustering puts cells of similar
    participation next to each other.

    Parameters
    ----------
    participation
        Cells x topics, from `TopicModel.transform`.
    obs
        The cells' annotation, such as ``adata.obs``.
    groups
        The columns to sort by, from the outermost to the innermost.
    most
        About how many cells to choose. Groups are sampled in proportion to their size, but a small
        group keeps up to 20 cells.

    Returns
    -------
    pandas.Index
        The positions of the chosen cells, in the order in which to draw them.

    Examples
    --------
    >>> order = tf.tl.structure_order(participation, adata.obs, ["genotype"], most=300)
    >>> drawn = participation.iloc[order]
    """
    keys, order = join_columns(align_obs(participation, obs), groups), []
    values, rate = participation.to_numpy(), most / len(participation)
    for code in range(len(keys.cat.categories)):
        cells = np.flatnonzero(keys.cat.codes == code)
        cells = cells[subsample_indices(len(cells), max(round(rate * len(cells)), 20))]
        if len(cells) > 2:
            cells = cells[
                leaves_list(linkage(values[cells], "ward", optimal_ordering=len(cells) < 400))
            ]
        order.append(cells)
    return pd.Index(np.concatenate(order))
