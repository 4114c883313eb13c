"""Plots of quality control, embeddings and pseudobulk samples."""

import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from ..columns import sort_levels
from ..io.counts import subsample_indices
from .colors import Colors, colors_of
from .grids import bars
from .style import (
    BLUE,
    GREY,
    RED,
    add_colorbar,
    add_legend,
    apply_style,
    create_axes,
    create_panels,
    format_log_ticks,
    format_percent_ticks,
    get_figure,
    label_points,
)

_MAX_POINTS = 20_000
_MARKERS = "os^DvP*X"
# Zero is light grey, so that the few cells of a rare topic are visible.
_SEQUENTIAL_COLORMAP = LinearSegmentedColormap.from_list(
    "sequential", ["#dddddd", "#56b4e9", "#08306b"]
)


def _list_positive_limits(limits: ArrayLike | None) -> list[float]:
    return [limit for limit in np.unique(np.asarray(limits, float)) if limit > 0]


@apply_style
def knee(
    table: pd.DataFrame, min_counts: ArrayLike | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw the knee plot: the depth of each sample's barcodes against their rank.

    Parameters
    ----------
    table
        The result of `pp.depth_ranks`, or `pp.Cleaned.knee`.
    min_counts
        The lower limit of UMIs, or one limit for each sample. Each is drawn as a dashed line.
    ax
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The plot, with a curve per sample on logarithmic axes.

    Examples
    --------
    >>> ax = tf.pl.knee(tf.pp.depth_ranks(adata.obs, adata.obs["sample"]), min_counts=500)
    """
    ax = create_axes(ax)
    for _, sample in table[table["n_counts"] > 0].groupby("sample"):
        ax.loglog(sample["rank"], sample["n_counts"], color=BLUE, alpha=0.6, lw=1)
    for limit in _list_positive_limits(min_counts):
        ax.axhline(limit, color=RED, ls="--", lw=1)
    format_log_ticks(ax.xaxis, ax.yaxis)
    ax.set(xlabel="Rank of barcode in its sample", ylabel="UMIs")
    return ax


@apply_style
def doublets(scores: pd.Series, limit: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Draw a histogram of doublet scores.

    Parameters
    ----------
    scores
        Each cell's Scrublet score, as from `pp.call_doublets`.
    limit
        The highest score allowed, or several such limits. Each is drawn as a dashed line.
    ax
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The histogram, with the number of cells on a logarithmic axis.

    Examples
    --------
    >>> calls = tf.pp.call_doublets(adata, adata.obs["cell_type"])
    >>> ax = tf.pl.doublets(calls["score"], calls["limit"])
    """
    ax = create_axes(ax, height=2)
    ax.hist(scores.dropna(), np.linspace(0, 1, 51).tolist(), color=BLUE, log=True)
    for value in _list_positive_limits(limit):
        ax.axvline(value, color=RED, ls="--", lw=1)
    format_log_ticks(ax.yaxis)
    ax.set(xlabel="Scrublet score", ylabel="Cells")
    return ax


@apply_style
def embedding(
    points: pd.DataFrame, color: pd.Series, *, colors: Colors | None = None, ax: Axes | None = None
) -> Axes:
    """Draw cells on an embedding such as a UMAP, coloured by a category or a number.

    Parameters
    ----------
    points
        Cells x 2 coordinates. The names of the columns label the axes.
    color
        A value for each cell, in the order of ``points``. Floating-point numbers get a colour scale
        that starts at 0. Anything else, including integers, is treated as categories.
    colors
        The colour of each category, by name. By default they come from `colors_of`.
    ax
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The scatter plot. Of more than 20,000 cells, a sample of that size is drawn.

    Examples
    --------
    >>> adata.obsm["X_umap"] = tf.pp.umap(tf.pp.principal_components(adata))
    >>> points = adata.obsm.to_df()[["X_umap1", "X_umap2"]]
    >>> ax = tf.pl.embedding(points, adata.obs["cell_type"])
    >>> ax = tf.pl.embedding(points, participation["topic1"])
    """
    ax = create_axes(ax, 4, 4)
    indices = subsample_indices(len(points), _MAX_POINTS)
    axes_height = ax.get_position().height * get_figure(ax).get_figheight()
    marker_size = float(np.clip(2600 * axes_height / len(indices), 1.2, 25))
    x, y = points.to_numpy().T
    scatter_options: dict[str, Any] = {"s": marker_size, "linewidths": 0, "rasterized": True}
    if color.dtype.kind == "f":
        indices = indices[np.argsort(color.to_numpy()[indices], kind="stable")]
        image = ax.scatter(
            x[indices],
            y[indices],
            c=color.iloc[indices],
            cmap=_SEQUENTIAL_COLORMAP,
            vmin=0,
            **scatter_options,
        )
        add_colorbar(ax, image, str(color.name))
    else:
        levels = sort_levels(color).cat.remove_unused_categories()
        colors = colors or colors_of(levels.cat.categories)
        legend_colors = {str(level): colors[str(level)] for level in levels.cat.categories}
        indices = np.random.default_rng(0).permutation(indices)
        point_colors = np.array([*legend_colors.values(), GREY])[
            levels.cat.codes.to_numpy()[indices]
        ]
        ax.scatter(x[indices], y[indices], c=point_colors, **scatter_options)
        add_legend(ax, legend_colors, str(color.name), max_rows=28)
    ax.set(xlabel=points.columns[0], ylabel=points.columns[1], xticks=[], yticks=[])
    return ax


@apply_style
def sample_pca(scores: pd.DataFrame, traits: pd.DataFrame, *, ax: Any = None) -> Any:
    """Draw samples on their first principal components, as in the paper's Fig. 1G.

    Parameters
    ----------
    scores
        Samples x components, from `tl.pseudobulk_pca`.
    traits
        Samples x traits, from `tl.sample_traits`. The first trait sets the colour of a point, and
        the second, if there is one, its shape.
    ax
        An array of axes, one for each panel. By default a new figure is made.

    Returns
    -------
    numpy.ndarray
        The axes of the panels: the first component against the second and, if there is a third, the
        second against the third.

    Examples
    --------
    >>> scores = tf.tl.pseudobulk_pca(tf.tl.pseudobulk(adata, "sample"))
    >>> traits = tf.tl.sample_traits(adata.obs, ["sample"], ["genotype", "sex"])
    >>> axes = tf.pl.sample_pca(scores, traits)
    """
    component_pairs = [(0, 1), (1, 2)][: min(scores.shape[1] - 1, 2)]
    axes = create_panels(ax, len(component_pairs), 2, 2.5, 2.5, 0.3)
    hue = traits.iloc[:, 0].astype(str)
    shape = traits.iloc[:, 1].astype(str) if traits.shape[1] > 1 else pd.Series("", traits.index)
    colors = colors_of(sorted(set(hue)))
    markers = {level: _MARKERS[i % len(_MARKERS)] for i, level in enumerate(sorted(set(shape)))}
    for panel, (x, y) in zip(axes, component_pairs, strict=True):
        for level, marker in markers.items():
            level_scores = scores[shape == level]
            panel.scatter(
                level_scores.iloc[:, x],
                level_scores.iloc[:, y],
                c=hue[level_scores.index].map(colors),
                marker=marker,
                s=24,
            )
        panel.set(xlabel=scores.columns[x], ylabel=scores.columns[y])
    handles = {level: Line2D([], [], color=color, lw=6) for level, color in colors.items()}
    for level, marker in markers.items():
        if level:
            handles[level] = Line2D([], [], color="#555555", marker=marker, ls="")
    axes[-1].legend(
        handles.values(), handles, loc="upper left", bbox_to_anchor=(1, 1), handlelength=1
    )
    return axes


@apply_style
def depth_by_type(medians: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw each cell type's depth in one group against another, as in the paper's Fig. 1H and I.

    Parameters
    ----------
    medians
        The result of `tl.median_depths`, with at least two groups. The first two are drawn.
    ax
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The scatter plot. Cell types with more cells have larger points, and a line marks equal
        depth.

    Examples
    --------
    >>> ax = tf.pl.depth_by_type(tf.tl.median_depths(adata.obs, "genotype"))
    """
    ax = create_axes(ax, 4.6, 4.2)
    points = medians.iloc[:, :2].dropna()
    sizes = 12 + 200 * (medians["n_cells"] / medians["n_cells"].max())[points.index]
    ax.scatter(points.iloc[:, 0], points.iloc[:, 1], s=sizes, color=BLUE, alpha=0.6, linewidths=0)
    mean_depth = float(medians.iloc[:, :2].stack().mean())
    ax.axline((mean_depth, mean_depth), slope=1, color=GREY, lw=1, zorder=0)
    label_points(ax, points, italic=False)
    ax.set(xlabel=f"Median UMIs, {points.columns[0]}", ylabel=f"Median UMIs, {points.columns[1]}")
    return ax


@apply_style
def activity(
    points: pd.DataFrame | None,
    participation: pd.Series,
    means: Mapping[str, pd.Series],
    *,
    color: str = BLUE,
    ax: Any = None,
) -> Any:
    """Draw where one topic is active: on an embedding, and as its mean in groups of cells.

    Parameters
    ----------
    points
        Cells x 2 coordinates, as in `embedding`, or None to draw only the means.
    participation
        Each cell's participation in the topic, in the order of ``points``.
    means
        For each way of grouping the cells, the topic's mean in each group. That is one column of
        `tl.mean_participation`.
    color
        The colour of the bars.
    ax
        An array of axes, one for each panel. By default a new figure is made.

    Returns
    -------
    numpy.ndarray
        The axes of the panels: the embedding, and then a bar chart for each entry of ``means``.

    Examples
    --------
    >>> adata.obsm["X_pca"] = tf.pp.principal_components(adata)
    >>> points = adata.obsm.to_df()[["X_pca1", "X_pca2"]]
    >>> means = tf.tl.mean_participation(participation, adata.obs, "genotype")
    >>> axes = tf.pl.activity(points, participation["topic1"], {"genotype": means["topic1"]})
    """
    first_bar_index = 0 if points is None else 1
    panel_count = first_bar_index + len(means)
    axes = create_panels(ax, panel_count, panel_count, 1.7, 1.7)
    if points is not None:
        embedding(points, participation.rename(""), ax=axes[0])
        axes[0].set_title("Participation", fontsize=7.5)
        format_percent_ticks(axes[0].child_axes[0].yaxis)
    left = 0.0  # in inches; each panel is offset by the width of its tick labels
    width = get_figure(axes).get_figwidth()
    for panel, (title, values) in zip(axes[first_bar_index:], means.items(), strict=True):
        bars(values.to_frame("mean"), "Mean participation", colors={"mean": color}, ax=panel)
        format_percent_ticks(panel.xaxis)
        panel.locator_params(axis="x", nbins=2)
        panel.set_title(textwrap.fill(title, 22), fontsize=7.5)
        panel.tick_params(labelsize=7.5)
        if ax is None:
            left += 0.066 * max(len(str(name)) for name in values.index) + 0.25
            height = min(max(len(values), 3) / 10, 1)
            panel.set_position((left / width, 1 - height, 1 / width, height))
            left += 1.1
    if ax is None and points is not None:
        # The means come first, because a narrow screen shows only the left of a figure.
        axes[0].set_position(((left + 0.45) / width, 0, 1.7 / width, 1))
    return axes
