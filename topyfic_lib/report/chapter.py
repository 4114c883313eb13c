"""What a notebook uses to show, save and report its results."""

import sys
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.display import HTML, Image, display

from ..io.files import make_slug, write_csv
from . import html

_MIN_SORTABLE_ROWS, _MIN_PAGED_ROWS = 13, 36
_PIXELS_PER_INCH = 110


class BaseChapter:
    """Writes results to the directory ``folder``, displays them, and lists them in ``record``.

    With ``is_preview``, figures are embedded in the notebook instead of being linked.
    """

    def __init__(self, kind: str, folder: Path, *, is_preview: bool = False) -> None:
        self.folder, self._is_preview = folder, is_preview
        self.figure_note = ""  # printed in the corner of each figure
        self.record: dict[str, Any] = {"kind": kind, "figures": {}, "tables": []}
        self.record.update(findings=[], methods=[], notes=[])
        self._has_table_scripts = False

    def _is_simulated(self) -> bool:
        return False

    def say(self, *sentences: str) -> None:
        """Show computed sentences in place.

        Parameters
        ----------
        *sentences
            Plain text. Empty ones are left out.

        Examples
        --------
        >>> chapter.say(f"There are {adata.n_obs:,} cells.")
        """
        if text := " ".join(filter(None, sentences)):
            display(HTML(f"<p>{escape(text)}</p>"))

    def add_finding(self, *sentences: str) -> None:
        """Report a result. The book puts it at the head of the chapter and on its first page.

        Parameters
        ----------
        *sentences
            As for `say`.

        Examples
        --------
        >>> chapter.add_finding(f"The model has {model.n_topics} topics.")
        """
        if text := " ".join(filter(None, sentences)):
            self.record["findings"].append(text)
            print(text, file=sys.stderr)  # the book leaves this stream out

    def add_method(self, *sentences: str) -> None:
        """Say what was done, here and in the book's methods section.

        Parameters
        ----------
        *sentences
            As for `say`.

        Examples
        --------
        >>> chapter.add_method(f"We used {adata.n_vars:,} genes.")
        """
        self.record["methods"] += filter(None, sentences)
        self.say(*sentences)

    def store(self, name: str, table: pd.DataFrame) -> str:
        """Save a table as CSV without showing it.

        Parameters
        ----------
        name, table
            The name of the file, and what it is to hold.

        Returns
        -------
        str
            Its address in the book.

        Examples
        --------
        >>> address = chapter.store("participation", participation)
        """
        write_csv(table, self.folder / f"{make_slug(name)}.csv")
        self.record["tables"].append(f"{self.folder.name}/{make_slug(name)}")
        return f"tables/{self.folder.name}/{make_slug(name)}.csv"

    def offer(self, name: str, table: pd.DataFrame, text: str) -> None:
        """Save a table as CSV, and show only a link to it.

        Parameters
        ----------
        name, table, text
            The name of the file, what it is to hold, and the words of the link.

        Examples
        --------
        >>> chapter.offer("participation", participation, "Participation of every cell")
        """
        display(HTML(f"<p>{html.render_links({f'{text} (CSV)': self.store(name, table)})}</p>"))

    def table(
        self,
        name: str,
        table: pd.DataFrame,
        caption: str,
        *,
        link: str | None = None,
        shown: pd.DataFrame | None = None,
    ) -> None:
        """Save a table and, if it has rows, show it. A long one can be sorted and searched.

        Parameters
        ----------
        name, table, caption
            The name of its file, the table, and a sentence on it.
        link, shown
            A column with an address for each row, and a shorter form to show in place of the table.

        Examples
        --------
        >>> chapter.table("cells", adata.obs.head(), "The first cells.")
        """
        download = html.render_links({"CSV": self.store(name, table)})
        shown = table if shown is None else shown
        if shown.empty:
            return
        cells = html.format_table_cells(shown, link)
        if len(cells) < len(shown):
            caption += f" The first {len(cells):,} of {len(shown):,} rows."
        display(HTML(f'<p class="table-caption">{escape(caption)} {download}</p>'))
        if len(cells) < _MIN_SORTABLE_ROWS:
            markup = cells.to_html(index=False, escape=False, border=0, classes="results")
            display(HTML(f'<div class="scroll">{markup}</div>'))
        else:
            self._show_sortable_table(cells)

    def _show_sortable_table(self, cells: pd.DataFrame) -> None:
        import itables

        if not self._has_table_scripts:
            itables.init_notebook_mode(all_interactive=False, connected=False)
            self._has_table_scripts = True
        is_paged = len(cells) >= _MIN_PAGED_ROWS
        options: dict[str, Any] = {
            "paging": is_paged,
            "classes": "results",
            "autoWidth": False,
            "layout": {"bottomStart": "info" if is_paged else None},
            "allow_html": True,
            "maxBytes": 0,
            "maxColumns": 0,
            "style": "width:100%",
        }
        itables.show(cells, showIndex=False, display_logo_when_loading=False, **options)

    def figure(self, name: str, axes: Any, numbers: pd.DataFrame | pd.Series, caption: str) -> None:
        """Save a plot as PNG and PDF with its numbers, and show it.

        Parameters
        ----------
        name, axes, numbers, caption
            The name of its files, the plot's Axes, the table that it draws, and a sentence on it.

        Examples
        --------
        >>> counted = adata.obs["sample"].value_counts().to_frame()
        >>> chapter.figure("cells", tf.pl.bars(counted, "Cells"), counted, "Cells by sample.")
        """
        from ..pl.files import save_figure

        stem = f"figures/{self.folder.name}.{make_slug(name)}"
        write_csv(pd.DataFrame(numbers), self.folder / f"{stem}.csv")
        self.record["tables"].append(f"{self.folder.name}/{make_slug(name)}")
        marks = ["Simulated data" if self._is_simulated() else "", self.figure_note]
        size = save_figure(axes, self.folder / stem, ". ".join(filter(None, marks)))
        width, height = (round(_PIXELS_PER_INCH * inches) for inches in size)
        figure = {"stem": stem, "caption": caption, "width": width, "height": height}
        self.record["figures"][name] = figure
        if self._is_preview:
            display(Image(self.folder / f"{stem}.png", width=width, alt=caption))
        else:
            display(HTML(html.render_figure(stem, caption, width, height)))
