"""Tables drawn as heatmaps or bars."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.cluster.hierarchy import dendrogram, linkage

from .colors import Colors, choose_text_color, colors_of
from .style import add_colorbar, add_legend, apply_style, create_axes


@apply_style
def heatmap(
    table: pd.DataFrame,
    label: str = "",
    *,
    limit: float | None = None,
    text: pd.DataFrame | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a table of numbers as a heatmap.

    Parameters
    ----------
    table
        The numbers. Its index and columns label the rows and columns of the plot.
    label
        The label of the colour bar.
    limit
        Use a diverging colour scale from minus this value to plus this value.
    text
        A table of the same shape, whose values annotate the heatmap.
    ax
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The heatmap, with its colour bar.

    Examples
    --------
    >>> means = tf.tl.mean_participation(participation, adata.obs, "cell_type")
    >>> ax = tf.pl.heatmap(means, "Mean participation", text=means.map("{:.2f}".format))
    """
    cell_size = 0.17 if max(table.shape) > 16 else 0.24
    ax = create_axes(
        ax, (0.4 if text is not None else cell_size) * table.shape[1], cell_size * len(table)
    )
    color_scale: dict[str, Any]
    if limit:
        color_scale = {"cmap": "RdBu_r", "vmin": -limit, "vmax": limit}
    else:
        color_scale = {"cmap": "Blues", "vmin": np.nanmin(table.to_numpy(float), initial=0)}
    image = ax.imshow(table.to_numpy(float), aspect="auto", interpolation="none", **color_scale)
    ax.set_xticks(range(table.shape[1]), map(str, table.columns), rotation=90)
    ax.set_yticks(range(len(table)), map(str, table.index))
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    if text is not None:
        for (row, column), value in np.ndenumerate(text.to_numpy()):
            text_color = choose_text_color(image.to_rgba(table.to_numpy()[row, column]))
            ax.text(column, row, value, ha="center", va="center", fontsize=7, color=text_color)
    add_colorbar(ax, image, label)
    return ax


@apply_style
def topic_means(means: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw how much of each group of cells each topic makes up, as a heatmap.

    Parameters
    ----------
    means
        Groups x topics, from `tl.mean_participation`.
    ax
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        A row for each topic, beside the group that has most of it. A field shows its percentage
        from 5% on, or from 1% on if there are under seven groups.

    Examples
    --------
    >>> ax = tf.pl.topic_means(tf.tl.mean_participation(participation, adata.obs, "mouse"))
    """
    table = 100 * means.T.iloc[np.argsort(means.to_numpy().argmax(axis=0), kind="stable")]
    annotation_threshold = 0.5 if len(means) < 7 else 5
    text = table.map(
        lambda percentage: f"{percentage:.0f}" if percentage > annotation_threshold else ""
    )
    ax = create_axes(ax, (0.3 if len(means) < 12 else 0.22) * len(means), 0.19 * len(table))
    heatmap(table, "Mean participation (%)", text=text, ax=ax)
    return ax


@apply_style
def topic_traits(correlations: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw the correlations of topics with traits, as in the paper's Fig. 2C and 3B.

    Parameters
    ----------
    correlations
        Topics x traits, from `tl.trait_correlations`.
    ax
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        A heatmap with a row per topic, on a colour scale from -1 to 1.

    Examples
    --------
    >>> table = tf.tl.trait_correlations(participation, adata.obs, ["genotype", "cell_type"])
    >>> ax = tf.pl.topic_traits(table)
    """
    names = []
    for column in correlations:
        trait, separator, level = str(column).removeprefix("cell_type: ").partition(": ")
        if separator:
            trait = trait.replace("_", " ")
        names.append(trait + separator + level)
    return heatmap(correlations.set_axis(names, axis=1), "Spearman r", limit=1, ax=ax)


@apply_style
def clustermap(bulk: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw a clustered heatmap of genes in pseudobulk samples, as in the paper's Fig. 1F.

    Parameters
    ----------
    bulk
        Samples x genes, from `tl.pseudobulk`. Every gene gets a labelled row, so choose a few dozen
        at most.
    ax
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        A heatmap of each gene's z-scores across the samples. Both genes and samples are ordered by
        hierarchical clustering, and the samples' tree is drawn on top.

    Examples
    --------
    >>> bulk = tf.tl.pseudobulk(adata, "sample")
    >>> ax = tf.pl.clustermap(bulk[["Apoe", "Cst7", "Lpl", "P2ry12", "Tmem119", "Xist"]])
    """
    z_scores = ((bulk - bulk.mean()) / bulk.std().replace(0, 1)).fillna(0)
    if z_scores.shape[1] > 2:
        z_scores = z_scores.iloc[
            :, dendrogram(linkage(z_scores.T, "average"), no_plot=True)["leaves"]
        ]
    tree = dendrogram(linkage(z_scores, "average"), no_plot=True)
    ax = heatmap(z_scores.iloc[tree["leaves"]].T, "z-score", limit=2.5, ax=ax)
    dendrogram_axes = ax.inset_axes(
        (0, 1.01, 1, 2.5 / z_scores.shape[1]), xlim=(0, 10 * len(z_scores))
    )
    dendrogram_axes.plot(
        np.transpose(tree["icoord"]), np.transpose(tree["dcoord"]), color="#444444", lw=0.7
    )
    dendrogram_axes.set_axis_off()
    return ax


@apply_style
def bars(
    table: pd.DataFrame, label: str, *, colors: Colors | None = None, ax: Axes | None = None
) -> Axes:
    """Draw a table as stacked horizontal bars, as in the paper's Fig. 1C to E.

    Parameters
    ----------
    table
        The numbers, such as those of `tl.proportions` or `tl.cells_per_group`. Each row becomes a
        bar, and each column a segment of it.
    label
        The label of the horizontal axis.
    colors
        The colour of each column, by name. By default they come from `colors_of`.
    ax
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The bar chart, with a legend if the table has several columns.

    Examples
    --------
    >>> ax = tf.pl.bars(tf.tl.proportions(adata.obs, ["mouse"]), "Share of cells")
    """
    ax = create_axes(ax, 3.8, 0.2 * len(table) + 0.2)
    colors = colors or colors_of(table.columns)
    offsets = table.cumsum(axis=1) - table
    for name in table:
        ax.barh(range(len(table)), table[name], left=offsets[name], color=colors[str(name)])
    ax.set_yticks(range(len(table)), map(str, table.index))
    ax.set(xlabel=label, ylim=(len(table) - 0.4, -0.6))
    if table.shape[1] > 1:
        add_legend(ax, {str(name): colors[str(name)] for name in table})
    return ax
