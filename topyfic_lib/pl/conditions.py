"""The replicates and the results of tests between conditions."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FixedLocator, FuncFormatter, MaxNLocator, NullFormatter

from ..columns import join_columns
from .grids import heatmap
from .style import BLUE, GREY, RED, add_legend, apply_style, create_axes, format_percent_ticks


@apply_style
def animals(means: pd.Series, *, ax: Axes | None = None) -> Axes:
    """Draw one topic's mean participation in each animal, by group.

    Parameters
    ----------
    means
        One column of `tl.animal_means`. The columns that were given there as ``by`` form the
        groups.
    ax
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        A row for each group, with a dot per animal and a line at the mean of the animals. A
        grey line joins the dots of an animal that is in several groups.

    Examples
    --------
    >>> means = tf.tl.animal_means(participation, adata.obs, "mouse", ["genotype"])
    >>> ax = tf.pl.animals(means["topic1"])
    """
    design = means.index.to_frame(index=False)
    groups = join_columns(design, list(design.columns[1:])).cat
    ax = create_axes(ax, 3.4, 0.36 * len(groups.categories) + 0.2)
    values, heights = means.to_numpy(), np.zeros(len(means))
    for row in range(len(groups.categories)):
        is_member = groups.codes.to_numpy() == row
        heights[is_member] = row + np.linspace(-0.25, 0.25, is_member.sum() + 2)[1:-1]
        ax.plot([values[is_member].mean()] * 2, [row - 0.35, row + 0.35], color="black", lw=1)
    for indices in design.groupby(design.columns[0], observed=True).indices.values():
        if len(indices) > 1:
            path = indices[np.argsort(heights[indices])]
            ax.plot(values[path], heights[path], color=GREY, lw=0.7, zorder=1)
    ax.plot(values, heights, "o", color=BLUE, ms=4)
    ax.set_yticks(range(len(groups.categories)), groups.categories)
    ax.set(xlabel=f"Mean participation of {means.name}", ylim=(len(groups.categories) - 0.4, -0.6))
    ax.set_xlim(left=-0.02 * means.max())
    format_percent_ticks(ax.xaxis)
    return ax


@apply_style
def effects(tests: pd.DataFrame, *, most: int = 20, ax: Axes | None = None) -> Axes:
    """Draw the largest fold changes between conditions, with their 95% confidence intervals.

    Parameters
    ----------
    tests
        The result of `tl.compare_conditions`. If it has no fold changes, the differences in
        participation are drawn.
    most
        The maximum number of effects to draw.
    ax
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        A row for each effect. It is red if the FDR is under 0.05, blue if it is not, and grey if
        the effect could not be tested.

    Examples
    --------
    >>> tests = tf.tl.compare_conditions(participation, adata.obs, "genotype", animal="mouse")
    >>> ax = tf.pl.effects(tests)
    """
    has_folds = "fold_change" in tests and tests["fold_change"].notna().any()
    estimate, low, high = (
        ("fold_change", "fold_low", "fold_high") if has_folds else ("effect", "low", "high")
    )
    sizes = np.log(tests[estimate]) if has_folds else tests[estimate]
    priority = pd.DataFrame({"called": tests["fdr"] < 0.05, "size": sizes.abs()}).dropna()
    rows = tests.loc[priority.sort_values(["called", "size"]).index[-most:]].sort_values(estimate)
    ax = create_axes(ax, 3.2, 0.2 * len(rows) + 0.3)
    colors = np.where(rows["fdr"] < 0.05, RED, np.where(rows["p"].isna(), GREY, BLUE))
    ax.hlines(range(len(rows)), rows[low], rows[high], colors=list(colors), lw=1.2)
    ax.scatter(rows[estimate], range(len(rows)), c=colors, s=16, zorder=3)
    ax.axvline(1 if has_folds else 0, color=GREY, lw=1, zorder=0)
    label_columns = ["topic", *(x for x in ("within", "contrast") if tests[x].nunique() > 1)]
    ax.set_yticks(range(len(rows)), [", ".join(row) for row in rows[label_columns].to_numpy()])
    label = "Fold change" if has_folds else "Difference in participation"
    if "contrast" not in label_columns:
        label += f"\n{tests['contrast'].iloc[0]}"
    ax.set(xlabel=label, ylim=(-0.6, len(rows) - 0.4))
    if has_folds:
        ax.set_xscale("log", base=2)
        ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.3g}"))
        ax.xaxis.set_minor_formatter(NullFormatter())
        ax.set_xlim(min(ax.get_xlim()[0], 0.48), max(ax.get_xlim()[1], 2.1))
        exponents = MaxNLocator(6, integer=True).tick_values(*np.log2(ax.get_xlim()))
        ax.xaxis.set_major_locator(FixedLocator(list(np.exp2(exponents))))
    else:
        format_percent_ticks(ax.xaxis)
    legend_colors = {"FDR < 0.05": RED, "Not significant": BLUE, "Not tested": GREY}
    add_legend(
        ax,
        {name: color for name, color in legend_colors.items() if color in colors} or legend_colors,
    )
    return ax


@apply_style
def target_heatmap(tests: pd.DataFrame, *, max_targets: int = 40, ax: Axes | None = None) -> Axes:
    """Draw the fold changes of a pooled screen as a heatmap of targets by topics.

    Parameters
    ----------
    tests
        The result of `tl.compare_conditions` for a column of targets.
    max_targets
        The maximum number of targets to draw. Those with the lowest p-values come first.
    ax
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        A row for each target. A dot marks an FDR under 0.05, and an untested field is blank.

    Examples
    --------
    >>> tests = tf.tl.compare_conditions(participation, adata.obs, "genotype", animal="mouse")
    >>> ax = tf.pl.target_heatmap(tests)
    """
    targets = tests["group"]
    if tests["within"].nunique() > 1:
        targets = targets + ", " + tests["within"]
    table = tests.set_index([targets, "topic"])
    order = table["p"].groupby(level=0).min().sort_values(kind="stable").index[:max_targets]

    def arrange_column(values: pd.Series) -> pd.DataFrame:
        return values.unstack().loc[order, tests["topic"].unique()]

    log_folds = arrange_column(np.log2(table["fold_change"]).where(table["p"].notna()))
    marks = arrange_column((table["fdr"] < 0.05).map({True: "•", False: ""}))
    limit = np.nanmax(log_folds.abs().to_numpy(), initial=1)
    ax = create_axes(ax, 0.22 * log_folds.shape[1], 0.17 * len(log_folds))
    label = f"log2 fold change\nagainst {tests['reference'].iloc[0]}"
    return heatmap(log_folds, label, limit=limit, text=marks, ax=ax)
