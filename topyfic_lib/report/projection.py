"""Reporting how the cells of a comparison use the topics."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from ..model.model import Projection, TopicModel
from .headlines import Headline, Rank
from .words import (
    format_count,
    format_percent,
    format_reference,
    format_subset_size,
    pluralise_noun,
)

MIN_MEDIAN_FIT = 0.7


def describe_projection(model_name: str, projections: Mapping[str, Projection], noun: str) -> str:
    """Return the methods text of ``projections``, by dataset, whose rows ``noun`` names."""
    row_count = sum(len(projection.fit) for projection in projections.values())
    return (
        f"With the topics of {format_reference('model', model_name)} held fixed, we inferred the "
        f"participation of {format_count(row_count, noun)} of "
        f"{format_reference('dataset', *projections)}."
    )


def describe_poor_fits(model: TopicModel, obs: pd.DataFrame) -> list[str]:
    """Return a caution for each ``dataset`` of ``obs`` in which the median ``fit`` is low."""
    return [
        f"The topics describe {format_reference('dataset', str(dataset))} poorly: its median fit "
        f"is {fit:.2f}, where 1 is perfect. Read its participation with care."
        for dataset, fit in obs.groupby("dataset", observed=True)["fit"].median().items()
        if fit < MIN_MEDIAN_FIT and model.n_topics > 1
    ]


def tabulate_projections(
    projections: Mapping[str, Projection],
) -> tuple[pd.DataFrame, str, pd.DataFrame]:
    """Return a row per dataset, the caption, and the table as the page shows it."""
    rows = [
        (dataset, len(x.fit), x.n_matched, x.lost.median(), x.lost.max(), x.fit.median())
        for dataset, x in projections.items()
    ]
    lost_columns = ["median_weight_lost", "most_weight_lost"]
    columns = ["dataset", "cells", "genes_matched", *lost_columns, "median_fit"]
    table = pd.DataFrame(rows, columns=columns).round(3)
    caption = (
        "How well the model suits each dataset. The fit runs from 0 to 1, and is low for cells "
        "that are unlike those of the training."
    )
    if not table[lost_columns].any(axis=None):
        return table, caption, table.drop(columns=lost_columns)
    caption += " A topic loses weight where the data lack its genes."
    return table, caption, table.assign(**table[lost_columns].map(format_percent))


def make_mixture_headline(top_topics: pd.DataFrame, noun: str) -> Headline:
    """Summarise a result of `tl.top_topic`, whose rows ``noun`` names."""
    shares = top_topics["topic"].value_counts(normalize=True)
    ending = ", and no other leads more of them." if shares.iloc[0] <= 0.5 else "."
    text = (
        f"In a typical {noun}, the largest topic explains "
        f"{top_topics['participation'].median():.0%} of the counts. The topic {shares.index[0]} is "
        f"the largest in {format_percent(shares.iloc[0])} of the {noun}s{ending}"
    )
    return Headline(Rank.MIXTURE, "mixture", "How cells mix the topics", "structure", text)


def make_cell_type_headline(means: pd.DataFrame) -> Headline | None:
    """Summarise cell types x topics mean participation, if there are several cell types."""
    if len(means) < 2:
        return None
    purity = means.max(axis=1).sort_values(ascending=False)
    text = (
        "The largest topic explains over half of the counts in "
        f"{format_subset_size((purity > 0.5).sum(), len(purity), 'cell type')}. The purest type is "
        f"{purity.index[0]} ({purity.iloc[0]:.0%} in one topic), and the most mixed is "
        f"{purity.index[-1]} ({purity.iloc[-1]:.0%}). The model was not told the cell types."
    )
    return Headline(Rank.CELL_TYPES, "cell types", "Topics and cell types", "cell_types", text)


def make_donor_headline(model: TopicModel, replicate: str) -> Headline | None:
    """Say how many topics come from a single ``replicate``, if any does."""
    if not (count := (model.topics["donor"] != "").sum()):
        return None
    text = (
        f"For {format_subset_size(count, model.n_topics, 'topic')}, most of the cells that use the "
        f"topic come from a single {replicate}. Such a topic may be real, as a tumour's own "
        "program is, or an effect of handling. It says little about a condition."
    )
    title = f"Topics of a single {replicate}"
    return Headline(Rank.DONOR_SPECIFIC_TOPICS, "private topics", title, "replicates", text)


def describe_means_figure(group: str, *, omits_topics: bool) -> str:
    """Return the caption of the mean participation of each ``group``."""
    caption = f"The share of each {group}'s counts that each topic explains."
    return f"{caption} Topics that reach 0.5% in none are left out." if omits_topics else caption


def describe_violin_figure(model: TopicModel, top_topics: pd.DataFrame) -> str:
    """Return the caption of the violins of a result of `tl.top_topic`."""
    caption = "Participation of each topic in the n cells where it is the largest."
    if count := model.n_topics - top_topics["topic"].nunique():
        caption += f" Not shown: {format_count(count, 'topic')} that no cell has as its largest."
    return caption


def format_pie_titles(sizes: pd.Series, noun: str) -> dict[Any, str]:
    """Return each group's title, with its number in ``sizes`` of the rows that ``noun`` names."""
    return {group: f"{group}\n({format_count(size, noun)})" for group, size in sizes.items()}


def describe_time_figure(time: str, cells: str, margins: pd.DataFrame, replicate: str) -> str:
    """Return the caption of `pl.over_time` with ``margins``, for the cells that ``cells`` names."""
    caption = f"Mean participation over {time} in {cells}."
    if margins.notna().any(axis=None):
        caption += f" The bands are 95% intervals of the mean over {pluralise_noun(replicate)}."
    return caption
