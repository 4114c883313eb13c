"""Reporting the matches between the topics of different models."""

import pandas as pd

from .words import format_subset_size

_HEADINGS = {
    "topic_a": "topic",
    "model_a": "of",
    "topic_b": "matches",
    "model_b": "in",
    "by": "by their",
    "similarity": "similarity",
}


def describe_match_count(first: str, second: str, is_matched: pd.Series) -> str:
    """Say how many topics of the model ``first`` have a match in the model ``second``."""
    count = format_subset_size(is_matched.sum(), len(is_matched), "topic")
    return f"The model {second} has a match for {count} of {first}."


def describe_matching_method(
    min_correlation: float, metric: str, threshold: float, min_shared_genes: int
) -> str:
    """Return the methods text of matching by cells and by genes."""
    return (
        "We matched topics across models by the Pearson correlation of their participation "
        f"(r above {min_correlation:g}) or, for models of different cells, by their gene weights "
        f"({metric} above {threshold:g}, with {min_shared_genes} or more of their 50 most "
        "distinctive genes in common)."
    )


def describe_heatmap(first: str, second: str, cell_count: int) -> str:
    """Return the caption of `pl.similarity_heatmap` for two models of the same cells."""
    return (
        f"Topics of {first} against those of {second}: the correlation of their participation in "
        f"{cell_count:,} cells."
    )


def describe_graph(metric: str, threshold: float) -> str:
    """Return the caption of `pl.similarity_graph`."""
    return (
        f"Topics of different models whose {metric} is above {threshold:g}. Other topics are left "
        "out."
    )


def format_match_table(nearest: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of ``nearest`` that are a ``match`` for the page, each pair once."""
    matches = nearest[nearest["match"]].reset_index(drop=True)
    pairs = [
        frozenset([(row.model_a, row.topic_a), (row.model_b, row.topic_b)])
        for row in matches.itertuples()
    ]
    shown = matches.loc[~pd.Index(pairs).duplicated(), list(_HEADINGS)]
    return shown.rename(columns=_HEADINGS).round(2)
