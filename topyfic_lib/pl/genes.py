"""Gene weights of one topic or two."""

import textwrap

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ..tl.differences import mark_differential_genes
from ..tl.genes import strip_term_id
from .grids import heatmap
from .style import (
    BLUE,
    GREY,
    add_colorbar,
    apply_style,
    create_axes,
    format_log_ticks,
    label_points,
)


def _select_extremes(scores: pd.Series, gene_count: int = 6) -> pd.Index:
    return scores.nlargest(gene_count).index.union(scores.nsmallest(gene_count).index)


def _select_leading_genes(table: pd.DataFrame, gene_count: int = 6) -> pd.Index:
    """Return ``gene_count`` differential genes from each end of a `differential_genes` table."""
    differential = table[mark_differential_genes(table)]
    return differential.index[differential["z"] > 0][:gene_count].union(
        differential.index[differential["z"] < 0][-gene_count:]
    )


@apply_style
def weight_scatter(
    weights: pd.DataFrame,
    *,
    table: pd.DataFrame | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the genes of one topic against those of another, as in the paper's Fig. 2F.

    Parameters
    ----------
    weights
        Two columns of `TopicModel.compared_weights`. Genes that are above 1 in either are drawn.
    table
        The result of `differential_genes` for the two topics. Up to six differential genes of each
        topic are then labelled. Without it, the genes with the most extreme ratios are labelled.
    ax
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The scatter plot, on logarithmic axes.

    Examples
    --------
    >>> table = tf.differential_genes(model, "topic1", "topic2")
    >>> ax = tf.pl.weight_scatter(model.compared_weights[["topic1", "topic2"]], table=table)
    """
    ax = create_axes(ax, 4, 4)
    points = weights[weights.max(axis=1) > 1] + 1
    ax.scatter(
        points.iloc[:, 0],
        points.iloc[:, 1],
        s=5,
        color=BLUE,
        alpha=0.5,
        linewidths=0,
        rasterized=True,
    )
    ax.set(xscale="log", yscale="log")
    ax.axline((1, 1), (2, 2), color=GREY, lw=1)
    unit = "Counts per million" if table is not None and "fdr" in table else "Weight"
    ax.set(xlabel=f"{unit} + 1 in {points.columns[0]}", ylabel=f"{unit} + 1 in {points.columns[1]}")
    format_log_ticks(ax.xaxis, ax.yaxis)
    if table is None:
        labelled_genes = _select_extremes(points.iloc[:, 0] / points.iloc[:, 1])
    else:
        labelled_genes = _select_leading_genes(table)
    label_points(ax, points.loc[labelled_genes.intersection(points.index)])
    return ax


@apply_style
def ma(
    table: pd.DataFrame, topic_a: str = "a", topic_b: str = "b", *, ax: Axes | None = None
) -> Axes:
    """Draw an MA plot of the genes of two topics, as in the paper's Fig. 2G, 3E and 4D.

    Parameters
    ----------
    table
        The result of `differential_genes`.
    topic_a, topic_b
        The names of the two topics, for the label of the vertical axis.
    ax
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        Each gene's log2 ratio against its mean log2 expression. Differential genes are large
        circles, and up to six on each side are labelled. The colour shows in how many topics a gene
        has a weight above 1.

    Examples
    --------
    >>> ax = tf.pl.ma(tf.differential_genes(model, "topic1", "topic2"), "topic1", "topic2")
    """
    ax = create_axes(ax, 4.6, 3.8)
    is_differential = mark_differential_genes(table)
    max_topic_count = max(table["n_topics"].max(), 2) if len(table) else 2
    for rows, marker, size in (
        (table[~is_differential], "s", 3),
        (table[is_differential], "o", 12),
    ):
        image = ax.scatter(
            rows["A"],
            rows["M"],
            size,
            rows["n_topics"],
            marker=marker,
            vmin=1,
            vmax=max_topic_count,
            linewidths=0,
            rasterized=True,
        )
    ax.axhline(0, color=GREY, lw=1, zorder=0)
    unit = "counts per million" if "fdr" in table else "weight"
    ax.set(xlabel=f"A, mean log2 {unit}", ylabel=f"M, log2 ratio of\n{topic_a} to {topic_b}")
    label_points(ax, table.loc[_select_leading_genes(table), ["A", "M"]])
    add_colorbar(ax, image, "Topics that have the gene")
    image.colorbar.locator = MaxNLocator(4, integer=True)  # type: ignore[union-attr]
    return ax


@apply_style
def weights_and_ranks(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw the weight and rank of chosen genes in each topic, as in the paper's Fig. 2H and 3H.

    Parameters
    ----------
    table
        The result of `tl.weights_and_ranks`.
    ax
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        A heatmap of genes x topics. The colour is log2(weight + 1), and the number is the gene's
        rank in the topic.

    Examples
    --------
    >>> ax = tf.pl.weights_and_ranks(tf.tl.weights_and_ranks(model, ["Apoe", "Cst7", "P2ry12"]))
    """
    order = {"index": table["gene"].unique(), "columns": table["topic"].unique()}
    weight = table.pivot(index="gene", columns="topic", values="weight").reindex(**order)
    rank = table.pivot(index="gene", columns="topic", values="rank").reindex(**order)
    text = rank.map(lambda value: "" if np.isnan(value) else f"{value:.0f}")
    return heatmap((weight + 1).apply(np.log2), "log2(weight + 1)", text=text, ax=ax)


@apply_style
def terms(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw enriched gene sets as bars.

    Parameters
    ----------
    table
        The rows to draw, from `tl.over_representation` or `tl.gsea`.
    ax
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        A bar for each row, with the term written on it. Its length is -log10 FDR for
        over-representation, and the normalised enrichment score for GSEA.

    Examples
    --------
    >>> table = tf.tl.over_representation(model, tf.datasets.load_gene_sets("go"))
    >>> ax = tf.pl.terms(table.groupby("topic").head(3))
    """
    ax = create_axes(ax, 3.8, 0.21 * len(table) + 0.2)
    values = table["nes"] if "nes" in table else -np.log10(table["fdr"].clip(lower=1e-300))
    ax.barh(range(len(table)), values, color="#b5dcf3")
    for row, term in enumerate(table["term"]):
        text = textwrap.shorten(strip_term_id(term), 62, placeholder="...")
        ax.text(0.01, row, text, transform=ax.get_yaxis_transform(), va="center", fontsize=8)
    ax.set_yticks(
        range(len(table)), table["topic"].mask(table["topic"] == table["topic"].shift(), "")
    )
    ax.tick_params(axis="y", length=0)
    ax.set(
        xlabel="Normalised enrichment score" if "nes" in table else "-log10 FDR",
        ylim=(len(table) - 0.4, -0.6),
    )
    return ax
