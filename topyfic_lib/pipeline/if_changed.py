"""Run a rule's command unless its results are current, and then store what it wrote.

    python -m topyfic_lib.pipeline.if_changed STEP_DIRECTORY COMMAND...

The command writes into a scratch directory, so a step that fails leaves the stored results whole.
"""

import filecmp
import json
import os
import shutil
import sys
import time
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..io.files import write_atomically, write_text
from ..io.resources import PACKAGE
from . import record
from .cli import main, report_errors
from .fork_server import ADDRESS_VARIABLE, configure_imports, submit_rule


def run_step(step_directory: Path, job: dict[str, Any], command: list[str]) -> None:
    """Run the command, store its files, and record what it read."""
    configure_imports()
    out, start_time = Path(job["out"]), time.perf_counter()
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir()
    inputs = record.list_job_inputs(job)
    library = [record.make_portable_path(path) for path in PACKAGE.rglob("*.py")]
    initial_states = {path: record.get_file_state(path) for path in (*inputs, *library)}
    result: dict[str, Any] = {"settings": job["settings"], "code": None}
    result["reads"] = record.compute_digests(step_directory, inputs)
    chapter = {}
    if job["notebook"]:
        from .execute import run_papermill

        os.environ["TOPYFIC_STEP_OUT"] = str(out.absolute())  # for a notebook without parameters
        run_papermill(command[1:], step_directory.name)
        result["code"] = record.compute_code_digest(out / record.EXECUTED)
        chapter = {"library": library} | record.read_json(out / record.CHAPTER)
        library = chapter.pop("library")
        write_text(out / record.CHAPTER, json.dumps(chapter))
    else:
        main(command[1:])
        library = record.list_loaded_code()
    for path in (*inputs, *library):
        if path in initial_states and initial_states[path] != record.get_file_state(path):
            raise InputError(
                f"{path} changed while {step_directory.name} was reading it. Run `make` again."
            )
    result["library"] = record.compute_digests(step_directory, library)
    result["writes"] = record.compute_digests(
        step_directory, map(str, _store_outputs(step_directory, out, job["stores"]))
    )
    result["seconds"] = time.perf_counter() - start_time
    write_text(step_directory / record.RECORD, json.dumps(result, indent=1))
    messages = [f"{result['seconds']:6.1f} s  {step_directory.name}", *chapter.get("notes", [])]
    print("\n    ".join(messages), flush=True)


def _store_outputs(step_directory: Path, out: Path, stores: dict[str, str]) -> list[Path]:
    """Move the new files to where they belong. A stored file that is the same stays untouched."""
    targets, previous_files = {}, record.list_written_files(step_directory)
    for file in sorted(filter(Path.is_file, out.rglob("*"))):
        first, *rest = (name := file.relative_to(out)).parts
        targets[Path(stores[first], *rest) if first in stores else stores[""] / name] = file
    (step_directory / record.RECORD).unlink(missing_ok=True)
    record.record_written_files(step_directory, previous_files | set(targets))
    for target, file in targets.items():
        if not (target.is_file() and filecmp.cmp(file, target, shallow=False)):
            with write_atomically(target) as scratch:
                shutil.move(file, scratch)
    record.remove_files(previous_files - set(targets))
    record.record_written_files(step_directory, targets)
    shutil.rmtree(out)
    out.mkdir()  # papermill needs it when a person repeats the rule
    return list(targets)


def run_rule(arguments: list[str]) -> None:
    """Run the step of a rule. ``arguments`` are its directory, followed by its command."""
    directory = Path(arguments[0])
    with report_errors():
        run_step(directory, record.read_json(directory / record.JOB), arguments[1:])


def run_rule_if_changed(arguments: list[str]) -> int:
    """Do as `run_rule` unless the step is current, on the fork server if there is one."""
    directory = Path(arguments[0])
    job = record.read_json(directory / record.JOB)
    if record.is_current(directory, job):
        return 0
    if not (job["notebook"] and ADDRESS_VARIABLE in os.environ):
        run_rule(arguments)
        return 0
    if (status := submit_rule(os.environ[ADDRESS_VARIABLE], arguments)) is None:
        raise InputError(f"The step {directory.name} was killed.")
    return status


if __name__ == "__main__":
    with report_errors():
        sys.exit(run_rule_if_changed(sys.argv[1:]))
