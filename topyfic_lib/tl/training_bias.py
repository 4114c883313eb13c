"""Keeping out of a test the replicates that shaped its topics under the tested labels."""

from collections.abc import Sequence

import pandas as pd

from ..columns import get_column
from ..model.training_cells import read_training_groups

UNTESTABLE_NOTE = "cannot be tested: the groups were trained apart, and no animals were held out"


def biased_cells(
    obs: pd.DataFrame, groups: pd.Series, tested: Sequence[str | None], animal: str
) -> pd.Series:
    """Mark the cells of animals that shaped the topics under the very labels that are tested.

    Topics that are trained apart on two groups suit each group's own animals best, so those
    animals would differ between the groups even if the labels were random.
    `tl.compare_conditions` applies this by itself to the participation of a combined model.

    Parameters
    ----------
    obs, groups
        The cells of a test, and the group that each was trained in, if it was.
    tested, animal
        The columns that are tested, and the one that identifies the animal.

    Returns
    -------
    pandas.Series
        True for each cell that the test must leave out.

    Examples
    --------
    >>> biased = pipeline.biased_cells(adata.obs, adata.obs["sex"], ["sex"], "mouse")
    """
    animals = get_column(obs, animal)
    if groups.nunique() < 2:
        return pd.Series(False, obs.index)
    # Models of single animals treat all animals alike, whatever their labels.
    pools_animals = animals.groupby(groups, observed=True).nunique().max() > 1
    is_separated = False
    for labels in (get_column(obs, name) for name in tested if name):
        has_own_model = groups.groupby(labels, observed=True).nunique().max() < 2
        is_pure = labels.groupby(groups, observed=True).nunique().max() < 2
        is_separated = is_separated or has_own_model or (is_pure and pools_animals)
    return animals.isin(animals[groups.notna()]) & is_separated


def exclude_training_animals(
    participation: pd.DataFrame, obs: pd.DataFrame, tested: Sequence[str], animal: str
) -> tuple[pd.Series, bool]:
    """Mark the cells to leave out of a test, and return whether it is valid on the others.

    If fewer than two levels of ``tested[0]`` would remain, no cell is marked and it is not valid.
    """
    is_biased = biased_cells(obs, read_training_groups(participation), tested, animal)
    if is_biased.any() and get_column(obs, tested[0])[~is_biased].nunique() < 2:
        return pd.Series(False, obs.index), False
    return is_biased, True
