"""Colours that are distinguishable by readers with and without colour blindness."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import to_hex, to_rgb
from numpy.typing import NDArray

Colors = dict[str, str]
_OKABE_ITO = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442")
# Linear RGB as seen with normal vision, protanopia and deuteranopia (Machado et al. 2009).
_VISION_MATRICES = np.array(
    [
        np.eye(3),
        [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
        [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    ]
)
# Linear RGB to cone responses, and their cube roots to Oklab (Ottosson 2020).
_RGB_TO_LMS = np.array([[0.412, 0.536, 0.051], [0.212, 0.681, 0.107], [0.088, 0.282, 0.630]])
_LMS_TO_OKLAB = np.array([[0.210, 0.794, -0.004], [1.978, -2.429, 0.451], [0.026, 0.783, -0.809]])


def convert_to_perceived_colors(rgb: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return vision types x colours x Oklab coordinates, which are perceptually uniform."""
    linear_rgb = np.clip(rgb**2.2 @ _VISION_MATRICES.transpose(0, 2, 1), 0, 1)
    return np.asarray(np.cbrt(linear_rgb @ _RGB_TO_LMS.T) @ _LMS_TO_OKLAB.T)


@cache
def generate_palette(color_count: int) -> tuple[str, ...]:
    """Return ``color_count`` colours: Okabe and Ito's, extended by farthest-point sampling."""
    grid = np.stack(np.meshgrid(*[np.linspace(0.08, 0.96, 12)] * 3), axis=-1).reshape(-1, 3)
    lightness = convert_to_perceived_colors(grid)[0, :, 0]
    rgb = np.vstack([[to_rgb(c) for c in _OKABE_ITO], grid[(lightness > 0.3) & (lightness < 0.9)]])
    perceived_colors = convert_to_perceived_colors(rgb)
    min_distances = np.full(len(rgb), np.inf)
    selected_indices = []
    for index in range(color_count):
        selected_indices.append(index if index < len(_OKABE_ITO) else int(min_distances.argmax()))
        distances = np.linalg.norm(
            perceived_colors - perceived_colors[:, selected_indices[-1:]], axis=2
        )
        min_distances = np.minimum(
            min_distances, np.minimum(distances.min(axis=0), 0.6 * distances[0])
        )
    return tuple(to_hex(rgb[index]) for index in selected_indices)


def colors_of(names: Iterable[object]) -> Colors:
    """Choose a colour for each name, from a palette that suits readers with colour blindness too.

    A colour depends only on the name's position in the list. Pass the colours of all of a model's
    topics to each plot, and a topic keeps its colour even where only some topics are shown.

    Parameters
    ----------
    names
        The names of topics or of other categories.

    Returns
    -------
    dict
        The hexadecimal colour of each name.

    Examples
    --------
    >>> colors = tf.pl.colors_of(participation.columns)
    >>> colors["topic1"]
    '#0072b2'
    """
    labels = [str(name) for name in names]
    return dict(zip(labels, generate_palette(len(labels)), strict=True))


OTHER_TOPICS = "Other topics"


def merge_small_topics(
    participation: pd.DataFrame, colors: Colors, max_count: float = np.inf
) -> tuple[pd.DataFrame, Colors]:
    """Merge the negligible topics of ``participation``; return the table and its legend colours."""
    is_small = (participation.mean() < 0.01) & ((participation > 0.3).mean() < 0.003)
    is_small |= participation.max().rank(ascending=False, method="first") > max_count
    legend_colors = {str(topic): colors[str(topic)] for topic in participation}
    if is_small.sum() < 2 or OTHER_TOPICS in legend_colors:
        return participation, legend_colors
    merged = participation.loc[:, ~is_small].assign(
        **{OTHER_TOPICS: participation.loc[:, is_small].sum(axis=1)}
    )
    return merged, {str(topic): legend_colors.get(str(topic), "#cccccc") for topic in merged}


def choose_text_color(color: Any) -> str:
    """Return black or white, whichever has more contrast with the background ``color``."""
    return "black" if np.dot(to_rgb(color), (0.3, 0.59, 0.11)) > 0.5 else "white"
