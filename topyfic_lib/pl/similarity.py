"""Topics against the topics of other models."""

import math

import igraph
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..tl.similarity import mirror_pairs
from .colors import colors_of
from .grids import heatmap
from .style import GREY, add_legend, apply_style, create_axes


@apply_style
def similarity_heatmap(pairs: pd.DataFrame, a: str, b: str, *, ax: Axes | None = None) -> Axes:
    """Draw the similarity between the topics of two models as a heatmap.

    Parameters
    ----------
    pairs
        The result of `tl.compare_topics`.
    a
        The name of the model whose topics are the rows.
    b
        The name of the model whose topics are the columns.
    ax
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The heatmap. Its columns are ordered so that the best matches lie near the diagonal.

    Examples
    --------
    >>> pairs = tf.tl.compare_topics({"fine": model, "coarse": tf.fit(adata, 3)})
    >>> ax = tf.pl.similarity_heatmap(pairs, "fine", "coarse")
    """
    rows = mirror_pairs(pairs).query("model_a == @a and model_b == @b")
    table = rows.pivot_table("similarity", "topic_a", "topic_b", sort=False)
    table = table.iloc[:, np.argsort(table.to_numpy().argmax(axis=0), kind="stable")]
    ax = heatmap(table, "Similarity", limit=1 if (table < 0).any(axis=None) else None, ax=ax)
    ax.set(xlabel=b, ylabel=a)
    return ax


@apply_style
def similarity_graph(
    pairs: pd.DataFrame, threshold: float = 0.9, *, ax: Axes | None = None
) -> Axes:
    """Draw a graph that joins similar topics, as in the paper's Fig. 4E and F.

    Parameters
    ----------
    pairs
        The result of `tl.compare_topics`.
    threshold
        Two topics are joined if their similarity is above this. Topics that are joined to no other
        are left out.
    ax
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The graph, with the topics coloured by model. Each connected component is laid out as a
        ring, so that no two labels overlap.

    Examples
    --------
    >>> pairs = tf.tl.compare_topics({"fine": model, "coarse": tf.fit(adata, 3)})
    >>> ax = tf.pl.similarity_graph(pairs, threshold=0.9)
    """
    edges = pairs[pairs["similarity"] > threshold].itertuples()
    graph = igraph.Graph.TupleList(((e.model_a, e.topic_a), (e.model_b, e.topic_b)) for e in edges)
    colors = colors_of(dict.fromkeys([*pairs["model_a"], *pairs["model_b"]]))
    names = graph.vs["name"] if graph.vcount() else []
    positions = np.zeros((len(names), 2))
    sides = np.zeros(len(names))
    x = y = max_height = 0.0
    for component in sorted(graph.connected_components(), key=len, reverse=True):
        row_count = math.ceil(len(component) / 2)
        margin = 0.07 * max(len(names[node][1]) for node in component) + 0.15
        height = 0.2 * row_count + 0.25
        width = 0.12 * row_count + 0.25 + 2 * margin
        if x and x + width > 7:
            x = 0.0
            y -= max_height
            max_height = 0.0
        for index, node in enumerate(sorted(component, key=names.__getitem__)):
            row = index % row_count
            sides[node] = 1 if index >= row_count else -1
            relative_y = (row + 0.5) / row_count * 2 - 1
            x_offset = (width / 2 - margin) * np.sqrt(1 - relative_y**2)
            positions[node] = x + width / 2 + sides[node] * x_offset, y - 0.2 * row
        x += width
        max_height = max(max_height, height)
    ax = create_axes(ax, 7, max(max_height - y, 0.5))
    for edge in graph.get_edgelist():
        ax.plot(*positions[list(edge)].T, color=GREY, lw=0.7, zorder=0)
    for (model, topic), position, side in zip(names, positions, sides, strict=True):
        ax.plot(*position, "o", color=colors[model], ms=7)
        ax.text(
            position[0] + 0.09 * side,
            position[1],
            topic,
            ha="left" if side > 0 else "right",
            va="center",
            fontsize=7.5,
        )
    if not names:
        ax.text(0, 0, f"No two topics are more alike than {threshold:g}.")
    ax.set(xlim=(0, 7), ylim=(min(y - max_height, -0.5) + 0.2, 0.2))
    ax.set_axis_off()
    add_legend(ax, colors, "Model")
    return ax
