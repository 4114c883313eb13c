"""The structure plot: each cell a stacked bar of its topics."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from ..columns import convert_to_categories, join_columns
from ..tl.traits import align_obs, structure_order
from .colors import Colors, choose_text_color, colors_of, generate_palette, merge_small_topics
from .style import add_legend, apply_style, create_axes, get_figure

_TRACK_HEIGHT = 0.09  # in units of participation
_CHARACTER_WIDTH = 0.062  # inches


@apply_style
def structure(
    participation: pd.DataFrame,
    obs: pd.DataFrame | None = None,
    groups: str | Sequence[str] = (),
    *,
    traits: Sequence[str] = (),
    colors: Colors | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each cell as a stacked bar of its topics, as in the paper's Fig. 2E, 3D and 4C.

    Cells are sorted by group. Within a group, Ward's hierarchical clustering puts similar cells
    next to each other. Of a large data set, about 1,500 cells are drawn. Topics that are too
    small to see in them are drawn together in grey.

    Parameters
    ----------
    participation
        Cells x topics, from `TopicModel.transform`.
    obs
        The cells' annotation, which ``groups`` and ``traits`` need.
    groups
        The columns to sort by, from the outermost to the innermost. Each is shown as a track under
        the bars.
    traits
        Further columns to show as tracks, without sorting by them.
    colors
        The colour of each topic, by name. By default they come from `colors_of`.
    ax
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The structure plot with its tracks.

    Examples
    --------
    >>> ax = tf.pl.structure(participation, adata.obs, ["genotype", "sex"], traits=["cell_type"])
    """
    obs = participation[[]] if obs is None else align_obs(participation, obs)
    groups = [groups] if isinstance(groups, str) else list(groups)
    order = structure_order(participation, obs, groups)
    bar_values = participation.iloc[order]
    tracks = convert_to_categories(obs, [*groups, *traits]).iloc[order]
    colors = colors or colors_of(participation.columns)
    bar_count = len(bar_values)
    bar_values, topic_colors = merge_small_topics(bar_values, colors)
    ax = create_axes(
        ax, 5.4, max(2.4 * (1 + _TRACK_HEIGHT * tracks.shape[1]), 0.16 * min(len(topic_colors), 26))
    )
    steps = np.vstack([bar_values, bar_values.iloc[-1:]]).T
    ax.stackplot(
        np.arange(bar_count + 1),
        steps,
        colors=list(topic_colors.values()),
        step="post",
        linewidth=0,
        antialiased=False,
        rasterized=True,
    )
    for boundary in np.flatnonzero(np.diff(join_columns(tracks, groups).cat.codes)) + 1:
        ax.plot([boundary, boundary], [0, 1], color="white", lw=0.9, solid_capstyle="butt")
    track_positions = -_TRACK_HEIGHT * (np.arange(tracks.shape[1]) + 0.75)
    track_legends = {
        str(name).replace("_", " "): _draw_track(ax, tracks[name], y, len(colors))
        for y, name in zip(track_positions, tracks, strict=True)
    }
    ax.set_yticks(
        [*track_positions, 0.25, 0.5, 0.75, 1], [*track_legends, "25%", "50%", "75%", "100%"]
    )
    needs_prefix = sum(map(bool, track_legends.values())) > 1
    track_colors = {}
    for track_name, level_colors in track_legends.items():
        prefix = f"{track_name}: " if needs_prefix else ""
        for level, color in level_colors.items():
            track_colors[prefix + level] = color
    y_min = -_TRACK_HEIGHT * (len(track_positions) + 0.25) if len(track_positions) else 0
    ax.set(xlim=(0, bar_count), ylim=(y_min, 1), xticks=[])
    count_text = f"{len(participation):,}"
    if bar_count < len(participation):
        count_text = f"{bar_count:,} of {count_text}"
    ax.set_title(f"One bar for each of {count_text} cells", loc="left", fontsize=8)
    ax.set_ylabel("Participation")
    ax.spines[:].set_visible(False)
    if track_colors:  # the tracks have a separate legend below them
        column_count = max(int(5.4 / (0.055 * max(map(len, track_colors)) + 0.3)), 1)
        legend_axes = ax.inset_axes((0, -0.02, 1, 0.001))
        legend_axes.set_axis_off()
        handles = [Patch(color=color) for color in track_colors.values()]
        options: dict[str, Any] = {"fontsize": 7, "handlelength": 1, "columnspacing": 1}
        legend_axes.legend(
            handles, track_colors, loc="upper left", ncols=column_count, borderaxespad=0, **options
        )
    add_legend(ax, dict(reversed(topic_colors.items())), "Topic", max_rows=26)
    return ax


def _draw_track(ax: Axes, values: pd.Series, y: float, topic_color_count: int) -> Colors:
    """Draw one track at ``y``; return the colours of the levels whose label fits in no segment."""
    levels = list(values.cat.categories)
    codes = values.cat.codes.to_numpy()
    starts = np.flatnonzero(np.diff(codes, prepend=-1))
    widths = np.diff(starts, append=len(codes))
    widths_in_inches = widths / len(codes) * ax.get_position().width * get_figure(ax).get_figwidth()
    label_fits = (
        widths_in_inches
        > _CHARACTER_WIDTH * np.array([len(levels[code]) for code in codes[starts]]) + 0.04
    )
    # Up to four levels are grey. More levels use the palette after the topics' colours.
    greys = ["#dddddd", "#555555", "#999999", "#111111"]
    level_colors: Sequence[str] = greys
    if len(levels) > len(greys):
        level_colors = generate_palette(topic_color_count + len(levels))[topic_color_count:]
    spans = list(zip(starts.tolist(), widths.tolist(), strict=True))
    ax.broken_barh(
        spans,
        (y - 0.45 * _TRACK_HEIGHT, 0.9 * _TRACK_HEIGHT),
        facecolors=[level_colors[c] for c in codes[starts]],
    )
    for start, width in zip(starts[label_fits], widths[label_fits], strict=True):
        text_color = choose_text_color(level_colors[codes[start]])
        ax.text(
            start + width / 2,
            y,
            levels[codes[start]],
            ha="center",
            va="center",
            fontsize=7,
            color=text_color,
        )
    unlabelled_codes = sorted(set(codes) - set(codes[starts[label_fits]]))
    return {levels[code]: level_colors[code] for code in unlabelled_codes}
