"""Tests of participation between conditions, with the animal or donor as the replicate."""

from collections.abc import Sequence
from typing import Literal, get_args

import numpy as np
import pandas as pd
from scipy import stats

from ..columns import Where, convert_to_categories, get_column, get_replicates, matching
from ..errors import (
    InputError,
    format_unknown_name_error,
    issue_warning,
    list_names,
    require_integer,
)
from .ambient import estimate_ambient_profiles
from .contrast_tests import ContrastTests
from .design import MIN_CELLS, build_design_table, compute_group_sizes
from .training_bias import UNTESTABLE_NOTE, exclude_training_animals
from .traits import align_obs

_COLUMNS = """
    within topic contrast kind effect low high p fdr df group_mean reference_mean group_animals
    reference_animals group_cells reference_cells n_animals design paired note group reference place
    interaction_group interaction_reference fold_change fold_low fold_high relative_to n_agreeing
    n_compared
""".split()  # noqa: SIM905
Scale = Literal["fold change", "difference"]


def animal_means(
    participation: pd.DataFrame,
    obs: pd.DataFrame,
    animal: str,
    by: Sequence[str] = (),
    *,
    min_cells: int | None = None,
) -> pd.DataFrame:
    """Average the participation of each animal's cells.

    Parameters
    ----------
    participation
        Cells x topics, from `TopicModel.transform`.
    obs
        The cells' annotation, such as ``adata.obs``.
    animal
        The column that identifies the animal or donor.
    by
        Further columns, whose levels are averaged separately. Cells that lack a value in them are
        left out.
    min_cells
        Means of fewer cells are left out. The default is as in `compare_conditions`.

    Returns
    -------
    pandas.DataFrame
        A column per topic, and a row for each combination of ``animal`` and ``by``.

    Examples
    --------
    >>> means = tf.tl.animal_means(participation, adata.obs, "mouse", ["genotype"])
    """
    obs = align_obs(participation, obs)
    keys = [
        get_replicates(obs, animal),
        *(get_column(obs, x) for x in dict.fromkeys(by) if x != animal),
    ]
    groups = participation.groupby(keys, observed=True)
    size = groups.size()
    return groups.mean()[size >= _resolve_min_cells(size, min_cells)]


def _resolve_min_cells(sizes: pd.Series, min_cells: int | None) -> int:
    if min_cells is not None:
        return require_integer("min_cells", min_cells, 1, 10**9)
    return MIN_CELLS if sizes.max() >= MIN_CELLS else 1


def compare_conditions(
    participation: pd.DataFrame,
    obs: pd.DataFrame,
    condition: str,
    *,
    animal: str,
    reference: str | float | None = None,
    covariates: Sequence[str] = (),
    interaction: str | None = None,
    within: str | None = None,
    min_cells: int | None = None,
    cells: Where | None = None,
    topics: Sequence[str] | None = None,
    scale: Scale = "fold change",
) -> pd.DataFrame:
    """Test each topic for a fold change between conditions, with the animal as the replicate.

    A rise of one topic lowers the shares of all others, so each fold change is relative to the
    topics that do not change. Pass the participation in all topics: a part of its columns has no
    such reference, and the fold changes are then those of the shares.

    An animal with few cells counts for less. The standard error of an effect is measured by how
    much the animals disagree about it, and is stabilised by that of the other topics. If `combine`
    joined models that were trained on the tested groups, their training animals are left out.

    Parameters
    ----------
    participation
        Cells x topics, from `TopicModel.transform`.
    obs
        The cells' annotation. Cells that lack a value in a column of the test are left out.
    condition
        The column to test. It may describe whole animals or single cells. For a column of numbers,
        the slope is tested. For a pooled screen, it is the column of up to 5,000 targets.
    animal
        The column that identifies the animal or donor. Each animal needs a name of its own: mice
        that are numbered 1 to 3 in each group are taken for three mice that were measured in both
        groups. In a screen it is the column of guides. Cells with a label such as "doublet" or
        "unassigned" are left out.
    reference
        The level that the others are compared with, by default the first. If you give it for a
        column of numbers, each number is treated as a level.
    covariates
        Columns to adjust for. They may describe the animal (sex) or the cell (tissue, depth).
        Integers that animals share, such as the numbers of batches, are taken as labels.
    interaction
        Test whether the condition's effect differs between the levels of this column. The table
        then also has the condition's effect in each level, as rows of the kind "simple effect".
    within
        Test separately in each level of this column, such as the cell type.
    min_cells
        An animal needs this many cells in a group to count in that group. The default is 5, or 1 if
        no animal has 5 rows in any group, as with bulk samples.
    cells
        Test only these cells, as in ``{"cell_type": ["Microglia"]}``. With this or ``within``, the
        other cells show what the ambient RNA holds, and a shift that it explains is not called.
    topics
        Test only these topics; the others still serve as the reference. If the cells use only two
        topics, their shift is reported for the one that is listed first.
    scale
        ``"difference"`` tests each topic's difference in participation instead, on its own. That
        suits values that can be negative.

    Returns
    -------
    pandas.DataFrame
        A row for each level of ``within``, each ``contrast`` and each ``topic``. The ``kind`` of a
        contrast is "difference", "slope", "interaction" or "simple effect". ``group`` and
        ``reference`` are the two levels, and ``place`` says where a simple effect was measured.
        An interaction compares ``interaction_group`` with ``interaction_reference``.

        ``fold_change`` has a 95% interval from ``fold_low`` to ``fold_high``, and ``relative_to``
        names its reference. For a slope it is per unit, and for an interaction it is the ratio of
        two fold changes. ``p`` is under 0.05 exactly if that interval excludes 1. It is from a t
        distribution with ``df`` degrees of freedom, and ``fdr`` corrects it over all rows of one
        kind. ``note`` says why a row has no p-value. Of ``n_compared`` pairs, ``n_agreeing`` change
        in the direction of the fold change. Without pairs, these count the group's animals, and
        those that lie on that side of the reference's mean.

        ``effect`` is the difference in units of participation, and its 95% interval runs from
        ``low`` to ``high``. It includes the fall that another topic's rise causes.

        ``group_mean`` and ``reference_mean`` are plain means over the animals. The effect is
        weighted and adjusted, so it need not equal their difference. ``group_animals``,
        ``group_cells``, ``reference_animals`` and ``reference_cells`` give the size of each side,
        and ``n_animals`` counts the animals of both. ``design`` is "unpaired", "paired" or "partly
        paired", and ``paired`` is True for the last two.

    Examples
    --------
    >>> table = tf.tl.compare_conditions(
    ...     participation, adata.obs, "genotype", animal="mouse", reference="WT", covariates=["sex"]
    ... )
    >>> significant = table[table["fdr"] < 0.05]
    """
    if scale not in get_args(Scale):
        raise InputError(format_unknown_name_error("scale", scale, get_args(Scale)))
    obs, values = align_obs(participation, obs), participation.to_numpy(float)
    _check_values(values, participation.columns, scale)
    topic_ranks = pd.Series(np.inf, participation.columns)
    for rank, topic in enumerate([topics] if isinstance(topics, str) else topics or []):
        topic_ranks[get_column(participation, topic).name] = rank
    tested = [condition, interaction] if interaction else [condition]
    covariates = [covariates] if isinstance(covariates, str) else list(covariates)
    if within in (*tested, animal):
        raise InputError(f"{within!r} is part of the test, which cannot also be within its levels.")
    rows = np.flatnonzero(matching(obs, cells or {}))
    is_biased, is_valid = exclude_training_animals(
        participation.iloc[rows, :0], obs.iloc[rows], tested, animal
    )
    if is_biased.any():
        issue_warning(
            f"The test of {condition!r} leaves out the animals that trained the model, as its "
            "parts were trained apart on the tested groups."
        )
    rows = rows[~is_biased.to_numpy()]
    selected_obs = obs if len(rows) == len(obs) else obs.iloc[rows]
    labels = get_column(selected_obs, animal)
    unassigned = labels[get_replicates(selected_obs, animal).isna()].dropna()
    if len(unassigned):
        issue_warning(
            f"{len(unassigned):,} cells are left out of the test, as their {animal!r} is "
            f"{list_names(unassigned.unique())}, which names no single replicate."
        )
    table = build_design_table(selected_obs, animal, tested, covariates, reference)
    parts = pd.Series("all", table.index, "category")
    if within is not None:
        parts = convert_to_categories(selected_obs, within)[within].iloc[table.index]
        parts.index = table.index
    sizes = compute_group_sizes(table.assign(**{"": parts}), ["", animal, *tested])
    min_cells = _resolve_min_cells(sizes, min_cells)
    if sizes.max() < min_cells:
        raise InputError(f"No animal has {min_cells} cells in any group of {list_names(tested)}.")

    ambient = None
    is_membership = (participation.dtypes == "bool").all()  # ambient RNA does not change a label
    if (within or cells) and scale == "fold change" and not is_membership:
        categories = [name for name in (animal, *tested) if table[name].dtype == "category"]
        ambient = estimate_ambient_profiles(values, obs, categories)
    results = []
    for part in parts.cat.categories:
        part_table = table[(parts == part) & (sizes >= min_cells)]
        indices = rows[part_table.index]
        part_ambient = None if ambient is None else ambient[indices]
        tests = ContrastTests(
            part_table, values[indices], part_ambient, topic_ranks, animal, tested
        )
        tables = tests.iterate_tables(min_cells, tests_fold_changes=scale == "fold change")
        results.append(pd.concat(tables).assign(within=part))
    result = pd.concat(results, ignore_index=True).reindex(columns=_COLUMNS)
    if topics:
        result = result[np.isfinite(result["topic"].map(topic_ranks))].reset_index(drop=True)
    if not is_valid:
        result[["low", "high", "p", "df", "fold_low", "fold_high"]] = np.nan
        result["note"] = UNTESTABLE_NOTE
    result["relative_to"] = result["relative_to"].astype(object).fillna("")
    return _add_fdr(result.assign(paired=result["design"] != "unpaired"))


def _check_values(values: np.ndarray, topics: pd.Index, scale: Scale) -> None:
    if not np.isfinite(values).all():
        raise InputError("The participation has missing or infinite values.")
    if scale == "fold change" and (is_negative := values.sum(axis=0) < 0).any():
        raise InputError(
            f"A fold change needs positive values, but the mean of "
            f'{list_names(topics[is_negative])} is negative. Pass scale="difference".'
        )


def _add_fdr(table: pd.DataFrame) -> pd.DataFrame:
    """Return a table of tests with ``fdr``: its ``p``, corrected within each ``kind``."""
    tested = table[table["p"].notna()]
    return table.assign(fdr=tested.groupby("kind")["p"].transform(stats.false_discovery_control))
