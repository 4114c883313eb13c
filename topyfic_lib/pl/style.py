"""Helpers of all plots: fonts, figure sizes, legends and point labels."""

import math
from collections.abc import Callable, Mapping
from functools import wraps
from itertools import product
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter
from matplotlib.transforms import Bbox

GREY = "#b8b8b8"
BLUE = "#0072b2"
RED = "#d55e00"
STYLE: dict[Any, Any] = {
    "font.size": 8.5,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "pdf.fonttype": 42,  # text stays editable
    "text.parse_math": False,  # a $ in a label does not start mathtext
}


def apply_style[**P, R](plot: Callable[P, R]) -> Callable[P, R]:
    """Run ``plot`` under `STYLE`. If ``ax`` is None, resize the figure to fit all artists."""

    @wraps(plot)
    def draw_plot(*args: P.args, **kwargs: P.kwargs) -> R:
        with plt.rc_context(STYLE):
            result = plot(*args, **kwargs)
            if kwargs.get("ax") is None:
                _fit_figure_size(get_figure(result))
        return result

    return draw_plot


def get_figure(axes: Any) -> Figure:
    """Return the figure of one Axes or of an array of them."""
    figure: Figure = np.ravel(axes)[0].get_figure(root=True)
    return figure


def _fit_figure_size(figure: Figure) -> None:
    box = figure.get_tightbbox().padded(0.14)
    size = np.array(figure.get_size_inches())
    for ax in figure.axes:
        position = ax.get_position(original=True)
        corner = (position.p0 * size - box.p0) / box.size
        ax.set_position((*corner, *size * position.size / box.size))
    figure.set_size_inches(*box.size)


def create_axes(ax: Axes | None, width: float = 3.6, height: float = 3.0) -> Axes:
    """Return ``ax``, or new Axes of ``width`` x ``height`` inches if it is None."""
    return ax or plt.figure(figsize=(width, height)).add_axes((0, 0, 1, 1))


def create_panels(
    ax: Any, panel_count: int, column_count: int, width: float, height: float, gap: float = 0.4
) -> Any:
    """Return ``ax`` as ``panel_count`` Axes, or a new grid with panel sizes in inches."""
    if ax is not None:
        return np.ravel(ax)[:panel_count]
    column_count = min(column_count, panel_count)
    row_count = math.ceil(panel_count / column_count)
    size = (
        width * (column_count + gap * (column_count - 1)),
        height * (row_count + gap * (row_count - 1)),
    )
    grid = {"left": 0, "right": 1, "bottom": 0, "top": 1, "wspace": gap, "hspace": gap}
    axes = plt.subplots(row_count, column_count, figsize=size, gridspec_kw=grid, squeeze=False)[
        1
    ].ravel()
    for unused_axes in axes[panel_count:]:
        unused_axes.remove()
    return axes[:panel_count]


def add_legend(
    ax: Axes, colors: Mapping[str, str], title: str | None = None, max_rows: int = 20
) -> None:
    """Add a legend of ``colors`` to the right of ``ax``, with at most ``max_rows`` rows."""
    handles = [Patch(color=color) for color in colors.values()]
    position_options: dict[str, Any] = {
        "loc": "upper left",
        "bbox_to_anchor": (1.01, 1),
        "borderaxespad": 0,
    }
    column_count = math.ceil(len(colors) / max_rows)
    ax.legend(
        handles,
        list(colors),
        title=title,
        ncols=column_count,
        handlelength=1,
        alignment="left",
        **position_options,
    )


def add_colorbar(ax: Axes, image: ScalarMappable, label: str, *, offset: float = 0.12) -> None:
    """Add a colour bar of a fixed size ``offset`` inches to the right."""
    width, height = ax.get_position().size * get_figure(ax).get_size_inches()
    relative_height = max(min(1.3 / height, 1), 0.8 / height)
    colorbar_axes = ax.inset_axes(
        (1 + offset / width, 1 - relative_height, 0.12 / width, relative_height)
    )
    get_figure(ax).colorbar(image, cax=colorbar_axes, label=label)


def format_log_ticks(*axes: Axis) -> None:
    """Format the ticks of logarithmic ``axes`` in decimal notation."""
    for axis in axes:
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
        axis.set_minor_formatter(NullFormatter())


def format_percent_ticks(axis: Axis) -> None:
    """Format the fractions on ``axis`` as percentages, with at most four intervals."""
    axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{100 * value:.3g}%"))


def label_points(ax: Axes, points: pd.DataFrame, *, italic: bool = True) -> None:
    """Label ``points`` (x and y, indexed by label), each at the nearest unoccupied position."""
    ax.margins(0.14)
    ax.autoscale_view()
    pixels_per_point = get_figure(ax).dpi / 72
    scatter_pixels = np.vstack(
        [ax.transData.transform(collection.get_offsets()) for collection in ax.collections]
    )
    pixel_positions = ax.transData.transform(points.to_numpy(float))
    occupied_boxes = [
        Bbox([pixel - 2 * pixels_per_point, pixel + 2 * pixels_per_point])
        for pixel in pixel_positions
    ]
    angles = np.arange(12) * np.pi / 6
    for name, point, pixel in zip(points.index, points.to_numpy(), pixel_positions, strict=True):
        half_size = np.array([2.45 * len(str(name)) + 1, 4.6]) * pixels_per_point
        candidates = []
        for gap, direction in product(
            (3, 9, 17, 27, 40, 60), np.c_[np.cos(angles), np.sin(angles)]
        ):
            centre = (
                pixel
                + direction * gap * pixels_per_point
                + half_size * direction / np.abs(direction).max()
            )
            box = Bbox([centre - half_size, centre + half_size])
            conflict_count = (
                box.count_overlaps(occupied_boxes) + 2 - ax.bbox.count_contains(box.get_points())
            )
            cost = (
                1000 * conflict_count
                + gap
                + 8 * min(box.padded(pixels_per_point).count_contains(scatter_pixels), 10)
            )
            candidates.append((cost, gap, box))
        _, gap, box = min(candidates, key=lambda candidate: candidate[0])
        occupied_boxes.append(box)
        line_style = {"arrowstyle": "-", "color": "#777777", "linewidth": 0.4, "shrinkA": 0}
        text_options: dict[str, Any] = {
            "ha": "center",
            "va": "center",
            "fontsize": 7.5,
            "fontstyle": "italic" if italic else "normal",
            "textcoords": "offset points",
        }
        offset = tuple((box.p0 + half_size - pixel) / pixels_per_point)
        ax.annotate(
            name, tuple(point), offset, arrowprops=line_style if gap > 3 else None, **text_options
        )
