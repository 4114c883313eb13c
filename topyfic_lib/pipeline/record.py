"""What a step read and wrote, by content, and so whether it must run again.

Make checks this for every step, so the file imports nothing that is slow to load. Paths are
relative to ``notebooks/``, where the steps run, so that a compendium can be moved.
"""

import json
import os
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..io.files import compute_checksum, write_text
from ..io.resources import PACKAGE
from ..io.sidecars import list_sidecar_files

# The files of a step's directory. The record is written last, so a step without it is unfinished.
PARAMETERS, JOB, EXECUTED, CHAPTER = "parameters.yml", "job.json", "notebook.ipynb", "chapter.json"
DIGESTS, WRITTEN, RECORD = "digests.json", "written.json", "record.json"
_NEVER_READ = re.compile(r"\.(?:bam|bai|cram|bus|rad|cloupe|fastq|fq)(?:\.gz)?$|molecule_info")


def read_json(path: Path) -> Any:
    """Return what a file holds, or an empty dictionary if it is absent."""
    return json.loads(path.read_text("utf-8")) if path.is_file() else {}


def make_portable_path(path: Path) -> str:
    """Write a path relative to ``notebooks/``, if it lies within the compendium."""
    inside = path.is_relative_to(Path.cwd().parent)
    return os.path.relpath(path) if inside else str(path)


def list_files(path: Path) -> list[Path]:
    """Return the files that an input stands for: itself or a directory's, and their sidecars."""
    files, visited = [path, *list_sidecar_files(path)], set()
    for directory, subdirectories, names in path.walk(follow_symlinks=True):
        subdirectories.sort()
        if directory.resolve() in visited:  # a cycle of symbolic links
            subdirectories.clear()
            continue
        visited.add(directory.resolve())
        files += [directory / name for name in names if not _NEVER_READ.search(name)]
    return sorted(filter(Path.is_file, files))


def list_job_inputs(job: dict[str, Any]) -> list[str]:
    """Return the files that a job is to read."""
    return sorted({str(file) for path in job["reads"] for file in list_files(Path(path))})


def list_loaded_code() -> list[str]:
    """Return the files of the library, and of ``notebooks/``, that this process has imported."""
    names = (getattr(module, "__dict__", {}).get("__file__") for module in [*sys.modules.values()])
    modules = [
        Path(x) for x in names if x and x.startswith((str(PACKAGE), f"{Path.cwd()}{os.sep}"))
    ]
    # A module's data file shares its name, as go.json.xz does.
    return [
        make_portable_path(file) for path in modules for file in path.parent.glob(f"{path.stem}.*")
    ]


def read_code_cells(notebook: Path) -> list[tuple[str, list[str]]]:
    """Return the text and the tags of each cell of code."""
    try:
        cells = [cell for cell in read_json(notebook)["cells"] if cell["cell_type"] == "code"]
    except ValueError, KeyError:
        raise InputError(f"notebooks/{notebook.name} is not a notebook.") from None
    sources = (("".join(cell["source"]), cell["metadata"].get("tags", [])) for cell in cells)
    return [(text, tags) for text, tags in sources if "injected-parameters" not in tags]


def compute_code_digest(notebook: Path) -> str:
    """Digest a notebook's code. Its prose and outputs have no bearing on the results."""
    code = [(text, "parameters" in tags) for text, tags in read_code_cells(notebook)]
    return sha256(json.dumps(code).encode()).hexdigest()


def get_file_state(path: str) -> list[int]:
    """Return numbers that change whenever a file is written, even if its date is then put back."""
    status = Path(path).stat()
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def compute_digests(step_directory: Path, paths: Iterable[str]) -> dict[str, str]:
    """Return the SHA-256 of each file that exists. One that was not touched is not read again."""
    cached = read_json(step_directory / DIGESTS)
    digests = {}
    for path in filter(os.path.isfile, paths):
        state = get_file_state(path)
        if cached.get(path, [None])[0] != state:
            cached[path] = state, compute_checksum(path)
        digests[path] = cached[path][1]
    write_text(step_directory / DIGESTS, json.dumps(cached))
    return digests


def is_current(step_directory: Path, job: dict[str, Any]) -> bool:
    """Return whether the step in ``step_directory`` has run ``job``, with its results intact."""
    record = read_json(step_directory / RECORD)
    code = job["notebook"] and compute_code_digest(Path(job["notebook"]))
    if (record.get("settings"), record.get("code")) != (job["settings"], code):
        return False
    files = record["reads"] | record["library"] | record["writes"]
    return (
        list_job_inputs(job) == list(record["reads"])
        and compute_digests(step_directory, files) == files
    )


def list_written_files(step_directory: Path) -> set[Path]:
    """Return the files that a step has stored, whether or not its last run finished."""
    return {
        Path(os.path.normpath(step_directory / name))
        for name in read_json(step_directory / WRITTEN)
    }


def record_written_files(step_directory: Path, paths: Iterable[Path]) -> None:
    """Keep the list for `list_written_files`. Nothing that is not on it is ever removed."""
    write_text(
        step_directory / WRITTEN,
        json.dumps(sorted(os.path.relpath(x, step_directory) for x in paths)),
    )


def remove_files(paths: Iterable[Path]) -> None:
    """Remove files, and the directories that this leaves empty."""
    for path in paths:
        path.unlink(missing_ok=True)
        with suppress(OSError):  # the directory holds something else, or is a link
            os.removedirs(path.parent)
