"""How a model depends on K, the number of runs and other settings."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ..consensus.selection import Selection
from ..errors import InputError
from .colors import colors_of
from .style import BLUE, GREY, add_legend, apply_style, create_axes, create_panels

_PARAMETER_LABELS = {
    "cells": "Cells",
    "min_participation": "Participation threshold",
    "min_replication": "Replication threshold",
    "resolution": "Leiden resolution",
}


@apply_style
def k_selection(selections: Selection | Mapping[str, Selection], *, ax: Any = None) -> Any:
    """Draw the measures by which the number of topics, K, is chosen.

    Parameters
    ----------
    selections
        The result of `select_k`, or several of them by name.
    ax
        An array of three axes. By default a new figure is made.

    Returns
    -------
    numpy.ndarray
        The axes of three panels, which show against K the number of consensus topics, the held-out
        perplexity and the repeatability. A ring marks the recommended K.

    Examples
    --------
    >>> axes = tf.pl.k_selection(tf.select_k(adata))
    """
    selections_by_name = selections if isinstance(selections, Mapping) else {"": selections}
    axes = create_panels(ax, 3, 3, 1.9, 1.9, 0.45)
    colors = colors_of(selections_by_name)
    metric_labels = {
        "n_topics": "Consensus topics, N",
        "perplexity": "Held-out perplexity",
        "repeatability": "Repeatability",
    }
    for panel, (metric, label) in zip(axes, metric_labels.items(), strict=True):
        for name, (k, _, table) in selections_by_name.items():
            panel.plot(table[metric].dropna(), "o-", color=colors[name], ms=3, lw=1)
            panel.plot(k, table[metric][k], "o", color=colors[name], ms=10, mfc="none")
        panel.set(xlabel="Topics asked for, K", ylabel=label)
        panel.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        panel.ticklabel_format(useOffset=False)
        panel.margins(0.1)
    axes[0].axline((k, k), slope=1, color=GREY, lw=1, zorder=0)
    axes[0].yaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    axes[2].set_ylim(-0.05, 1.08)
    if len(selections_by_name) > 1:
        add_legend(axes[2], colors)
    return axes


@apply_style
def topic_splits(selection: Selection, *, ax: Axes | None = None) -> Axes:
    """Draw how topics split as K grows.

    Each topic is a line, which branches off from the topic that its cells belonged to at the next
    lower K. A line is thicker where the topic has more participation, and is labelled by the
    topic's leading genes at the highest K.

    Parameters
    ----------
    selection
        The result of `select_k`. It must be of the default method, and have at least two topics.
    ax
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The tree of topics. A dashed line marks the recommended K.

    Examples
    --------
    >>> ax = tf.pl.topic_splits(tf.select_k(adata))
    """
    if (splits := selection.splits) is None:
        raise InputError(
            "selection.splits is None: it requires the default method and at least two topics."
        )
    k_values = sorted(splits["k"].unique())
    order = list[int]()
    for topic, parent in splits.drop_duplicates("topic")[["topic", "parent"]].to_numpy():
        order.insert(order.index(parent) + 1 if parent in order else len(order), topic)
    row_of_topic = {topic: i for i, topic in enumerate(order)}
    previous_k = dict(zip(k_values[1:], k_values, strict=False))
    ax = create_axes(ax, 4, 0.4 + 0.19 * len(order))
    nodes = splits[["k", "topic", "parent", "mean_participation"]].to_numpy()
    for k, topic, parent, mean_participation in nodes:
        start = previous_k.get(k, k - 0.5)
        if topic == parent:
            style = {"color": BLUE, "lw": 0.6 + 9 * mean_participation**0.7}
        else:
            style = {"color": GREY, "lw": 0.6}
        ax.plot(
            [start, k], [row_of_topic[parent], row_of_topic[topic]], solid_capstyle="butt", **style
        )
        ax.plot(k, row_of_topic[topic], "o", color=BLUE, ms=2)
    ax.axvline(selection.k, color="black", ls="--", lw=0.8)
    genes = splits.drop_duplicates("topic", keep="last").set_index("topic")["genes"]
    ax.set_yticks(range(len(order)), genes[order], fontstyle="italic")
    ax.yaxis.tick_right()
    ax.spines["left"].set_visible(False)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(xlabel="Number of topics, K", ylim=(len(order) - 0.5, -0.7))
    return ax


@apply_style
def runs_needed(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw how well the topics from fewer LDA runs agree with those from all runs.

    Parameters
    ----------
    table
        The result of `topyfic_lib.runs_needed`.
    ax
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The agreement, from 0 to 1, against the number of runs.

    Examples
    --------
    >>> ax = tf.pl.runs_needed(tf.runs_needed(adata, 4, n_runs=20))
    """
    ax = create_axes(ax, 3, 1.9)
    ax.plot(table["agreement"], "o-", color=BLUE, ms=4)
    ax.set(xlabel="Runs", ylabel="Agreement with all runs", ylim=(-0.05, 1.08), xlim=0)
    return ax


@apply_style
def sensitivity(table: pd.DataFrame, *, ax: Any = None) -> Any:
    """Draw how the number of topics depends on each parameter, as in the paper's Fig. S1B to D.

    Parameters
    ----------
    table
        The result of `topyfic_lib.sensitivity`.
    ax
        An array of axes, one for each parameter. By default a new figure is made.

    Returns
    -------
    numpy.ndarray
        The axes of the panels, one for each parameter.

    Examples
    --------
    >>> axes = tf.pl.sensitivity(tf.sensitivity(adata, 4, n_runs=10))
    """
    groups = table.groupby("parameter", sort=False)
    axes = create_panels(ax, len(groups), 3, 1.9, 1.9)
    for panel, (name, rows) in zip(axes, groups, strict=True):
        panel.plot(rows["value"], rows["n_topics"], "o-", color=BLUE, ms=4)
        panel.set(xlabel=_PARAMETER_LABELS[str(name)], ylabel="Topics, N")
        panel.set_ylim(0, table["n_topics"].max() * 1.1)
        panel.yaxis.set_major_locator(MaxNLocator(5, integer=True))
        panel.locator_params(axis="x", nbins=4)
    return axes
