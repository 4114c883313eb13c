"""Participation by topic, group and time."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..io.counts import subsample_indices
from .colors import Colors, colors_of, merge_small_topics
from .style import (
    add_legend,
    apply_style,
    create_axes,
    create_panels,
    format_percent_ticks,
)


@apply_style
def violins(top: pd.DataFrame, *, colors: Colors | None = None, ax: Axes | None = None) -> Axes:
    """Draw each topic's participation in the cells where it is the largest topic.

    This is the plot of the paper's Fig. 2C, 3A and 4B.

    Parameters
    ----------
    top
        The result of `tl.top_topic`.
    colors
        The colour of each topic, by name. By default they come from `colors_of`.
    ax
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        A violin for each topic, labelled with its number of cells. Fewer than ten cells are drawn
        as dots.

    Examples
    --------
    >>> ax = tf.pl.violins(tf.tl.top_topic(participation))
    """
    topics = list(top["topic"].cat.categories)
    ax = create_axes(ax, 3.4, 0.2 * len(topics) + 0.3)
    colors = colors or colors_of(topics)
    cell_counts = top["topic"].value_counts()
    for row, topic in enumerate(topics):
        values = top["participation"][top["topic"] == topic].to_numpy()
        values = values[subsample_indices(len(values), 2000)]
        if len(values) >= 10 and np.ptp(values) > 0:
            artists: Any = ax.violinplot(
                values, [row], orientation="horizontal", widths=0.9, showextrema=False
            )
            artists["bodies"][0].set(color=colors[topic], alpha=1)
        else:
            ax.plot(values, np.full(len(values), row), "o", color=colors[topic], ms=3)
    ax.set_yticks(range(len(topics)), [f"{topic} (n = {cell_counts[topic]:,})" for topic in topics])
    ax.set(xlabel="Participation where the topic is the largest", xlim=(0, 1.02))
    format_percent_ticks(ax.xaxis)
    ax.set_ylim(len(topics) - 0.4, -0.6)
    return ax


@apply_style
def pies(means: pd.DataFrame, *, colors: Colors | None = None, ax: Any = None) -> Any:
    """Draw each group's mean participation as a pie chart, as in the paper's Fig. 2D and 3C.

    Parameters
    ----------
    means
        Groups x topics, from `tl.mean_participation`.
    colors
        The colour of each topic, by name. By default they come from `colors_of`.
    ax
        An array of axes, one for each group. By default a new figure is made.

    Returns
    -------
    numpy.ndarray
        The axes of the pies, one for each group. Of many topics, the twelve that are largest in any
        group have a colour, and the others are drawn together in grey.

    Examples
    --------
    >>> axes = tf.pl.pies(tf.tl.mean_participation(participation, adata.obs, "genotype"))
    """
    axes = create_panels(ax, len(means), 4, 1.15, 1.15, 0.45)
    colors = colors or colors_of(means.columns)
    means, legend_colors = merge_small_topics(means, colors, max_count=12)
    for panel, (group, group_means) in zip(axes, means.iterrows(), strict=True):
        panel.pie(
            group_means,
            colors=list(legend_colors.values()),
            startangle=90,
            counterclock=False,
            radius=1.2,
        )
        lines = (textwrap.fill(line, 20) for line in str(group).splitlines())
        panel.set_title("\n".join(lines), fontsize=8)
    add_legend(axes[min(len(axes), 4) - 1], legend_colors)
    return axes


@apply_style
def over_time(
    means: pd.DataFrame,
    *,
    margins: pd.DataFrame | None = None,
    colors: Colors | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each topic's mean participation over time.

    Parameters
    ----------
    means
        Time points x topics, from `tl.over_time`.
    margins
        The result of `tl.compute_time_margins`, which is drawn as a band around each line.
    colors
        The colour of each topic, by name. By default they come from `colors_of`.
    ax
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The plot, with a line for each topic.

    Examples
    --------
    >>> ages = dict(zip(adata.obs["mouse"].unique(), [2, 4, 8, 12, 2, 4, 8, 12]))
    >>> adata.obs["months"] = adata.obs["mouse"].map(ages)
    >>> ax = tf.pl.over_time(tf.tl.over_time(participation, adata.obs, "months"))
    """
    ax = create_axes(ax)
    colors = colors or colors_of(means.columns)
    times = means.index if means.index.dtype.kind in "iuf" else means.index.astype(str)
    for topic in means:
        ax.plot(times, means[topic], "o-", color=colors[str(topic)], ms=3)
        if margins is not None:
            bounds = means[topic] - margins[topic], means[topic] + margins[topic]
            ax.fill_between(
                times, *np.clip(bounds, 0, 1), color=colors[str(topic)], alpha=0.2, lw=0
            )
    ax.set(xlabel=means.index.name, ylabel="Mean participation", ylim=0)
    format_percent_ticks(ax.yaxis)
    add_legend(ax, {str(topic): colors[str(topic)] for topic in means})
    return ax
