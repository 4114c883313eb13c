"""The HTML of the book's figures, tables and findings. All text is escaped here."""

import re
from collections.abc import Mapping
from html import escape

import pandas as pd

MAX_ROWS = 3000


def render_links(targets: Mapping[str, str]) -> str:
    """Return download links by their text."""
    anchors = (
        f'<a href="{escape(url)}" download>{escape(text)}</a>' for text, url in targets.items()
    )
    return f'<span class="downloads">{" ".join(anchors)}</span>'


def render_figure(stem: str, caption: str, width: int, height: int) -> str:
    """Return a figure whose files are at ``stem``. On a phone it scrolls, to stay legible."""
    files = render_links({kind.upper(): f"{stem}.{kind}" for kind in ("png", "pdf", "csv")})
    size = f'width="{width}" height="{height}" style="min-width: {round(0.7 * width)}px"'
    image = f'<img src="{stem}.png" alt="{escape(caption)}" {size} loading="lazy">'
    return (
        f'<figure id="{stem.rpartition("/")[2]}"><a class="scroll" href="{stem}.png">{image}</a>'
        f"<figcaption>{escape(caption)} {files}</figcaption></figure>"
    )


def escape_markdown(text: str) -> str:
    """Escape text for one line of Markdown."""
    return re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", " ".join(text.split()))


def format_number(value: object) -> str:
    """Write a value for a reader: three digits, or the whole number."""
    if pd.isna(value):
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return f"{value:,.0f}" if abs(value) >= 999.5 else f"{value:.3g}"
    return str(value)


def format_table_cells(frame: pd.DataFrame, link: str | None = None) -> pd.DataFrame:
    """Write a table's first rows as HTML text. The column ``link`` has an address for each row."""
    has_named_index = any(frame.index.names) and not isinstance(frame.index, pd.RangeIndex)
    shown = frame.reset_index(drop=not has_named_index).head(MAX_ROWS).dropna(axis=1, how="all")
    if "FDR" in shown.select_dtypes("float"):
        shown["FDR"] = shown["FDR"].map("{:.2g}".format, na_action="ignore")
    shown = shown.astype(object).map(lambda value: escape(format_number(value)))
    shown = shown.replace(r"(\w\+)(?=[A-Za-z])", r"\1<wbr>", regex=True)  # as in Apoe+Lpl+Cst7
    if link:
        targets, first = shown.pop(link), shown.iloc[:, 0]
        shown.iloc[:, 0] = ('<a href="' + targets + '">' + first + "</a>").where(
            targets != "", first
        )
    return shown.rename(columns=lambda name: escape(str(name).replace("_", " ")))
