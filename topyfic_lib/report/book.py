"""From executed notebooks to a Jupyter Book that opens from disk and needs no network."""

import json
import shutil
from html import escape
from pathlib import Path
from typing import Any, NamedTuple

import nbformat
import yaml
from jupyter_book.sphinx import build_sphinx
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from ..errors import InputError
from ..io.files import write_text
from .html import escape_markdown

_SIMULATED_BANNER = "Simulated data: nothing in this study is a measurement."
_FIRST_PAGE = "summarise"


class Page(NamedTuple):
    """A step's notebook, and what its run recorded."""

    name: str
    item: str  # the dataset, model or comparison, if the title needs it
    part: str
    source: Path
    executed: Path
    record: dict[str, Any]


def _read_cells(notebook: Path) -> list[Any]:
    cells = nbformat.read(notebook, 4).cells
    return [cell for cell in cells if "injected-parameters" not in cell.metadata.get("tags", [])]


def _split_sections(page: Page, code_tag: str) -> list[list[Any]]:
    """Give the notebook's present prose the outputs of its last run, and split it at ``##``."""
    outputs = (cell.outputs for cell in _read_cells(page.executed) if cell.cell_type == "code")
    sections: list[list[Any]] = [[]]
    for cell in _read_cells(page.source):
        if cell.cell_type != "code":
            if cell.source.startswith("## "):
                sections.append([])
            sections[-1].append(cell)
            continue
        tags, section = cell.metadata.get("tags", []), sections[-1]
        cell.outputs = [output for output in next(outputs) if output.get("name") != "stderr"]
        cell.metadata = {"tags": [*{*tags, "remove-cell" if "parameters" in tags else code_tag}]}
        if section and section[-1].metadata == cell.metadata and _has_no_output(section[-1:]):
            cell.source = f"{section.pop().source}\n\n{cell.source}"  # one fold for both
        section += _split_markdown_outputs(cell)
    return sections


def _split_markdown_outputs(cell: Any) -> list[Any]:
    """Make each Markdown output a cell of its own, so that the contents list its heading."""
    cells, outputs, cell.outputs = [cell], cell.outputs, []
    for output in outputs:
        if text := output.get("data", {}).get("text/markdown"):
            cells += [
                new_markdown_cell(text),
                new_code_cell("pass", metadata={"tags": ["remove-input"]}),
            ]
        else:
            cells[-1].outputs.append(output)
    return cells


def _has_no_output(section: list[Any]) -> bool:
    code = [cell for cell in section if cell.cell_type == "code"]
    return bool(code) and not any(cell.outputs for cell in code)


def _make_admonition(kind: str, title: str, sentences: list[str] | None) -> list[Any]:
    body = "\n\n".join(map(escape_markdown, sentences or []))
    if not body:
        return []
    return [new_markdown_cell(f":::{{admonition}} {title}\n:class: {kind}\n\n{body}\n:::")]


def _make_chapter(page: Page, book_title: str) -> Any:
    """Return a notebook with its findings first, its code folded, and no section without output."""
    head, *rest = _split_sections(
        page, "remove-input" if page.name == _FIRST_PAGE else "hide-input"
    )
    cells = [*head, *(cell for section in rest if not _has_no_output(section) for cell in section)]
    title, introduction = escape_markdown(page.name.replace("_", " ").capitalize()), ""
    if cells and cells[0].cell_type == "markdown" and cells[0].source.startswith("# "):
        title, _, introduction = cells.pop(0).source[2:].partition("\n")
    if page.name == _FIRST_PAGE:
        title = escape_markdown(book_title)
    elif page.item:
        title += f": {escape_markdown(page.item)}"
    cells = [
        new_markdown_cell(f"# {title}"),
        *_make_admonition("tip", "What we found", page.record.get("findings")),
        new_markdown_cell(introduction),
        *cells,
        *_make_admonition("note", "Notes on these data", page.record.get("notes")),
    ]
    language = {"language_info": {"name": "python", "pygments_lexer": "ipython3"}}
    return new_notebook(cells=cells, metadata=language)


def _escape_search_titles(path: Path) -> None:
    """Escape the plain-text entries of the search index, which Sphinx's search shows as HTML."""
    prefix = "Search.setIndex("
    index = json.loads(path.read_text("utf-8").removeprefix(prefix).removesuffix(")"))
    for key in ("alltitles", "indexentries"):
        index[key] = {escape(title, quote=False): x for title, x in index[key].items()}
    write_text(path, f"{prefix}{json.dumps(index)})")


def render_book(
    pages: list[Page],
    part_names: list[str],
    settings_directory: Path,
    output_directory: Path,
    title: str,
    *,
    is_simulated: bool,
) -> None:
    """Write the book to ``output_directory/html``. Any warning of Sphinx is an error."""
    source, html = output_directory / "source", output_directory / "html"
    shutil.copytree(settings_directory / "_static", source / "_static")
    parts: dict[str, list[str]] = {part: [] for part in part_names}
    for page in pages:
        name = "index" if page.name == _FIRST_PAGE else page.name
        nbformat.write(_make_chapter(page, title), source / f"{name}.ipynb")
        if page.name != _FIRST_PAGE:
            parts[page.part].append(name)
    if (manual := settings_directory / "manual").is_dir():
        shutil.copytree(manual, source / "manual")
        parts["Manual"] = [f"manual/{path.stem}" for path in sorted(manual.glob("*.md"))]
    entries = [
        {"caption": part, "chapters": [{"file": name} for name in names]}
        for part, names in parts.items()
        if names
    ]
    contents = {"format": "jb-book", "root": "index", "parts": entries}
    write_text(source / "_toc.yml", yaml.safe_dump(contents))
    config = yaml.safe_load((settings_directory / "_config.yml").read_text("utf-8"))
    config["title"] = escape(title, quote=False)  # the theme does not escape it
    theme_options = config["sphinx"]["config"]["html_theme_options"]
    theme_options["announcement"] = _SIMULATED_BANNER if is_simulated else ""
    write_text(source / "_config.yml", yaml.safe_dump(config))
    # The theme writes each page's title, unescaped, into a heading for print.
    layout = '{% extends "!layout.html" %}{% set pagetitle = (pagetitle or "")|e %}'
    write_text(source / "_templates" / "layout.html", layout)

    options: dict[str, Any] = {
        "path_config": source / "_config.yml",
        "doctreedir": source / ".doctrees",
        **dict.fromkeys(["noconfig", "quiet", "warningiserror", "keep_going"], True),
    }
    if build_sphinx(source, html, confoverrides={"latex_individualpages": False}, **options):
        raise InputError("The book did not build, for the reason above.")
    _escape_search_titles(html / "searchindex.js")
    shutil.rmtree(html / "_sources", ignore_errors=True)
    shutil.rmtree(source)
