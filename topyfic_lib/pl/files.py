"""Saving a figure for the screen and for print."""

from pathlib import Path
from typing import Any
from unittest.mock import patch

import matplotlib.pyplot as plt
from fontTools.subset import Options
from matplotlib.transforms import Bbox

from .style import STYLE, get_figure

_DPI = 170
# A PDF positions each glyph itself, and never reads these tables of a font. Subsetting them would
# take longer than drawing the figure, and matplotlib has no setting that drops them.
_DROPPED_FONT_TABLES = [*Options().drop_tables, "GDEF", "GPOS", "GSUB", "MATH", "kern"]


def save_figure(axes: Any, stem: Path, mark: str = "") -> tuple[float, float]:
    """Write ``stem.png`` and ``stem.pdf`` with ``mark`` in a corner; return its size in inches."""
    figure = get_figure(axes)
    with plt.rc_context(STYLE):
        box = figure.get_tightbbox()
        if mark:
            # In figure coordinates, as a position in inches would not move with the cropping.
            x, y = (box.x0, box.y1 + 0.08) / figure.get_size_inches()
            text = figure.text(x, y, mark, color="#666666", fontsize=7, va="bottom")
            box = Bbox.union(
                [box, text.get_window_extent().transformed(figure.dpi_scale_trans.inverted())]
            )
        box = box.padded(0.1)  # with it given, savefig does not draw a second time to measure
        figure.savefig(f"{stem}.png", dpi=_DPI, bbox_inches=box)
        with patch.object(Options, "_drop_tables_default", _DROPPED_FONT_TABLES, create=True):
            metadata = {"CreationDate": None}
            figure.savefig(f"{stem}.pdf", dpi=_DPI, bbox_inches=box, metadata=metadata)
    plt.close(figure)
    return float(box.width), float(box.height)
