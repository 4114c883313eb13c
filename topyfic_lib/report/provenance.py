"""The methods section and the list of inputs, from the records of a study's steps."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from .words import capitalise_first_letter, format_column_name, format_reference

Records = Mapping[str, Mapping[str, Any]]  # by step
_TITLES = {"curate_regulatory_genes": "regulatory genes", "compare_models": "models compared"}


def group_methods(chapters: Records) -> Iterator[tuple[str, list[list[str]]]]:
    """Yield the title and the paragraphs of each dataset, model and remaining step."""
    paragraphs: dict[str, list[list[str]]] = {}
    for step, record in chapters.items():
        kind, _, item = step.partition("-")
        if not item:
            title = _TITLES.get(kind, format_column_name(kind))
        elif kind == "preprocess":
            title = format_reference("dataset", item)
        else:
            title = format_reference("model", record.get("model", item))
        if record.get("methods"):
            paragraphs.setdefault(capitalise_first_letter(title), []).append(record["methods"])
    yield from paragraphs.items()


def tabulate_inputs(
    records: Records, chapters: Records, results_directory: str, study_file: list[str]
) -> pd.DataFrame:
    """Return the name and checksum of ``study_file``, and of each file that the steps read."""
    files = {tuple(study_file)}
    for record in records.values():
        for path, digest in record["reads"].items():
            if Path(path).resolve().is_relative_to(Path(results_directory).resolve()):
                continue
            # A directory outside the compendium is particular to this machine, and is not shown.
            is_external = path.startswith(("/", "../../"))
            files.add((Path(path).name if is_external else path.removeprefix("../"), digest))
    for record in chapters.values():
        files.update((f"download:{x}", digest) for x, digest in record.get("downloads", {}).items())
    return pd.DataFrame(sorted(files), columns=["file", "sha256"])
