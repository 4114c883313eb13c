"""Distinguishing a change in the abundance of a cell type from a change within the type."""

from typing import Any

import pandas as pd

from ..columns import convert_to_categories, get_column, matching
from .animals import compare_conditions
from .traits import align_obs


def compare_proportions(
    obs: pd.DataFrame, condition: str, *, animal: str, cell_type: str = "cell_type", **design: Any
) -> pd.DataFrame:
    """Test each cell type's abundance for a fold change between conditions.

    The fold change is relative to the types that do not change, so one type's rise is not reported
    as a fall of all the others.

    Parameters
    ----------
    obs
        The cells' annotation, such as ``adata.obs``.
    condition
        The column to test.
    animal
        The column that identifies the animal or donor.
    cell_type
        The column of cell types. Cells without one count as the type "unknown".
    **design
        Any other keyword of `compare_conditions`, such as ``reference`` or ``covariates``.

    Returns
    -------
    pandas.DataFrame
        The table of `compare_conditions`, with the column ``cell_type`` in place of ``topic``.
        Effects and means are shares of the cells.

    Examples
    --------
    >>> table = tf.tl.compare_proportions(adata.obs, "genotype", animal="mouse", reference="WT")
    """
    members = pd.get_dummies(convert_to_categories(obs, cell_type)[cell_type]).rename(columns=str)
    table = compare_conditions(members, obs, condition, animal=animal, **design)
    return table.rename(columns={"topic": "cell_type"})


def split_effects(
    participation: pd.DataFrame,
    obs: pd.DataFrame,
    condition: str,
    *,
    animal: str,
    cell_type: str = "cell_type",
    **design: Any,
) -> pd.DataFrame:
    """Split each topic's change into one of cell type proportions and one within cell types.

    A topic can rise because the cells that use it have become more common, or because cells of one
    type use it more. The first part is the change that would be seen if every cell had the mean
    participation of its type. The second is the rest.

    Parameters
    ----------
    participation
        Cells x topics, from `TopicModel.transform`.
    obs
        The cells' annotation, such as ``adata.obs``.
    condition
        The column to test.
    animal
        The column that identifies the animal or donor.
    cell_type
        The column of cell types. Cells without one count as the type "unknown".
    **design
        Any other keyword of `compare_conditions`, such as ``reference`` or ``covariates``.

    Returns
    -------
    pandas.DataFrame
        The rows of `compare_conditions` on the scale of differences for each ``source``, which is
        "cell type proportions" or "within cell types". The columns of the groups' means and of fold
        changes are left out. The two effects add up to the topic's whole effect; this is exact if
        the animals have equally many cells.

    Examples
    --------
    >>> table = tf.tl.split_effects(participation, adata.obs, "genotype", animal="mouse")
    """
    obs = align_obs(participation, obs)
    types = convert_to_categories(obs, cell_type)[cell_type].cat.codes.to_numpy()
    is_tested = get_column(obs, condition).notna().to_numpy() & matching(
        obs, design.get("cells") or {}
    )
    type_means = participation[is_tested].groupby(types[is_tested]).mean()
    expected = type_means.reindex(types, fill_value=0).set_axis(participation.index)
    sources = {"cell type proportions": expected, "within cell types": participation - expected}
    tables = {}
    for source, values in sources.items():
        values.attrs = participation.attrs  # the cells that trained the model
        options = {**design, "animal": animal, "scale": "difference"}
        tables[source] = compare_conditions(values, obs, condition, **options)
    table = pd.concat(tables, names=["source"]).reset_index("source").reset_index(drop=True)
    return table.loc[:, :"interaction_reference"].drop(columns=["group_mean", "reference_mean"])
