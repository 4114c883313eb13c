"""The last step of a build: the executed notebooks and their files become the book."""

import shutil
from pathlib import Path

from ..errors import InputError
from ..io.files import write_text
from ..report.book import Page, render_book
from .record import CHAPTER, compute_code_digest, list_written_files, read_json
from .steps import PARTS

_DOWNLOAD_SUFFIXES = (".csv", ".gmt", ".js")


def _copy_downloads(step_directory: Path, directory_name: str, html_directory: Path) -> None:
    """Copy the figures and tables of a step, whose results are in ``directory_name``."""
    for path in list_written_files(step_directory):
        is_table = path.parent == step_directory.parents[1] / directory_name
        if is_table and path.name == "model.h5ad":
            name = f"tables/{directory_name}/{directory_name.removeprefix('train-')}-model.h5ad"
        elif is_table and path.suffix in _DOWNLOAD_SUFFIXES:
            name = f"tables/{directory_name}/{path.name}"
        elif not is_table and path.name.startswith(f"{directory_name}."):
            name = f"figures/{path.name}"
        else:
            continue
        (html_directory / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, html_directory / name)


def build_book(
    out: str, book: str, steps: str, title: str, pages: list[dict[str, str]], simulated: bool
) -> None:
    """Build the book of ``pages`` in ``out/html``, with the settings in the directory ``book``."""
    chapters = []
    for page in pages:
        source, executed = Path(page["source"]), Path(page["executed"])
        if compute_code_digest(source) != compute_code_digest(executed):
            raise InputError(f"notebooks/{source.name} changed during the build. Run `make` again.")
        record = read_json(Path(steps, page["name"], CHAPTER))
        if not record.get("is_omitted"):
            chapters.append(
                Page(page["name"], page["item"], page["part"], source, executed, record)
            )
    render_book(chapters, list(PARTS), Path(book), Path(out), title, is_simulated=simulated)
    for page in pages:
        _copy_downloads(Path(steps, page["name"]), page["directory"], Path(out, "html"))
    if simulated:
        for directory in ("", "figures", "html/figures", "html/tables"):
            path = Path(out, directory, "SIMULATED.txt")
            write_text(path, "Everything here comes from simulated data.\n")
