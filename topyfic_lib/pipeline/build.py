"""Writing a study's parameter files and Make rules, and handing them to Make."""

import fcntl
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from typing import IO, Any

import yaml

from ..errors import InputError
from ..io.files import write_text
from . import fork_server, record
from .duration import describe_duration
from .steps import PART_OF, TASKS, File, Step, find_notebooks, get_versions, plan_steps
from .study import Study

_THREAD_VARIABLES = (
    "LOKY_MAX_CPU_COUNT",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "NUMBA_NUM_THREADS",
)
_STORED_FIT = re.compile(r"(k\d+-seed\d+-part\d+|solution)\.npz")
_RULES_HEADER = """\
# Written by `make` from the study file. To repeat a step, run its command in notebooks/.
# IF_CHANGED skips a command unless the content of something that it reads has changed.
IF_CHANGED = @"$$TOPYFIC_PYTHON" -m topyfic_lib.pipeline.if_changed
"""


def resolve_step(study: Study, step: Step) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return a step's parameters with paths as text, and its job. Call it in ``notebooks/``."""
    inputs: list[str] = []
    prerequisites: list[str] = []

    def serialise_value(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: serialise_value(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [serialise_value(item) for item in value]
        if isinstance(value, File):
            if not value.producer:
                return record.make_portable_path(value.path)
            prerequisites.append(value.producer)
            value = value.path
        if isinstance(value, Path):
            inputs.append(record.make_portable_path(value))
            return inputs[-1]
        return value

    values = serialise_value(step.parameters)
    serialise_value(step.also_reads)
    # The scheduler does not change the results.
    settings = json.dumps([{**values, "scheduler": None}, get_versions()], default=str)
    step_directory = study.steps / step.name
    destinations = {
        "": study.derived / ("" if step.kind == "book" else step.directory_name),
        "html": study.book,
        "figures": study.figures,
        record.EXECUTED: step_directory / record.EXECUTED,
        record.CHAPTER: step_directory / record.CHAPTER,
    }
    job = {
        "settings": sha256(settings.encode()).hexdigest(),
        "reads": inputs,
        "needs": list(dict.fromkeys(prerequisites)),
        "out": record.make_portable_path(step_directory / step.directory_name),
        "stores": {name: record.make_portable_path(path) for name, path in destinations.items()},
        "notebook": None if step.kind in TASKS else find_notebooks(study)[step.kind].name,
    }
    if step.kind in (*PART_OF, *TASKS):
        values["out"] = job["out"]
    return values, job


def _format_rule(step: Step, job: dict[str, Any], step_directory: Path) -> str:
    parameter_file = str(step_directory / record.PARAMETERS)
    command = ["topyfic", "task", step.kind, parameter_file]
    if job["notebook"]:
        paths = f"./{job['notebook']}", f"{job['out']}/{record.EXECUTED}"
        command = ["papermill", *(re.sub("[{}]", r"\g<0>\g<0>", path) for path in paths)]
        command += ["-f", parameter_file, "-k", "python3", "-l", "python"]
    recipe = f"{shlex.quote(str(step_directory))} \\\n\t{shlex.join(command)}".replace("$", "$$")
    return f"\n{step.name}: {' '.join(job['needs'])}\n\t$(IF_CHANGED) {recipe}"


def write_rules(study: Study) -> Path:
    """Write each step's parameters and rule, and delete the steps that the study no longer has."""
    steps = [step for step in plan_steps(study) if step.enabled]
    names = [step.name for step in steps]
    rules = [_RULES_HEADER, f".PHONY: {' '.join(names)}"]
    for step in steps:
        values, job = resolve_step(study, step)
        step_directory = Path(record.make_portable_path(study.steps / step.name))
        write_text(step_directory / record.PARAMETERS, yaml.safe_dump(values, sort_keys=False))
        write_text(step_directory / record.JOB, json.dumps(job, indent=1))
        rules.append(_format_rule(step, job, step_directory))
    for path in study.steps.glob(f"*/{record.JOB}"):
        if path.parent.name not in names:
            _delete_step_outputs(path.parent)
    write_text(study.derived / "rules.mk", "\n".join(rules) + "\n")
    return study.derived / "rules.mk"


def _delete_step_outputs(step_directory: Path) -> None:
    """Delete what a step wrote, and its directory unless that holds other files."""
    job = record.read_json(step_directory / record.JOB)
    scratch_directory = step_directory / Path(job["out"]).name
    if not (step_directory / record.RECORD).exists():  # an interrupted step leaves partial results
        shutil.rmtree(scratch_directory, ignore_errors=True)
    (step_directory / record.RECORD).unlink(missing_ok=True)
    for path in record.list_written_files(step_directory):
        for scratch in path.parent.glob(".writing-*"):  # what a killed process left half written
            shutil.rmtree(scratch, ignore_errors=True)
        record.remove_files([path])
    with suppress(OSError):
        scratch_directory.rmdir()
    record.remove_files(
        step_directory / x for x in (record.PARAMETERS, record.DIGESTS, record.WRITTEN, record.JOB)
    )


def allocate_cores(makeflags: str, cores: int) -> tuple[int, int]:
    """Divide the cores between Make's jobs. Without ``-j``, two steps run at a time."""
    flags = makeflags.split(" -- ")[0]
    match = re.search(r"(?:^|\s)-?j(\d*)(?:\s|$)", flags)
    # Make before 4.2, as on macOS, passes -j2 on as a bare -j beside a job server.
    is_explicit = match and (match[1] or "--jobserver" not in flags)
    jobs = int(match[1] or cores) if match and is_explicit else min(cores, 2)
    return jobs, max(cores // jobs, 1)


@contextmanager
def _lock_study(study: Study) -> Iterator[IO[str]]:
    study.derived.mkdir(parents=True, exist_ok=True)
    with (study.derived / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print(f"Waiting for another make of {study.name}.", flush=True)
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield lock


def clean_study(study: Study) -> None:
    """Remove what the study's builds wrote, once no other make is building it."""
    if study.derived.is_dir():
        with _lock_study(study):
            for path in list(study.steps.glob(f"*/{record.JOB}")):
                _delete_step_outputs(path.parent)
            runs = [
                path for path in study.derived.glob("runs/*/*") if _STORED_FIT.fullmatch(path.name)
            ]
            record.remove_files([*runs, study.derived / "rules.mk"])


def _list_pending_steps(study: Study, steps: list[Step]) -> list[str]:
    """Return the names of ``steps`` that are out of date, or that depend on one that is."""
    pending: list[str] = []
    for step in steps:
        job = resolve_step(study, step)[1]
        step_directory = Path(record.make_portable_path(study.steps / step.name))
        if set(job["needs"]) & set(pending) or not record.is_current(step_directory, job):
            pending.append(step.name)
    return pending


def is_up_to_date(study: Study) -> bool:
    """Return whether every step's results are those of the present study file and inputs."""
    with _lock_study(study), chdir(study.root / "notebooks"):
        return not _list_pending_steps(study, [step for step in plan_steps(study) if step.enabled])


def build_study(study: Study, steps: Sequence[str] = ("book",)) -> int:
    """Bring ``steps`` up to date, and return Make's exit status."""
    from joblib import cpu_count

    for name, dataset in study.spec.datasets.items():
        if not (study.simulated and dataset.simulated) and study.describe_missing_files(name):
            raise InputError(study.describe_missing_files(name))
    jobs, threads = allocate_cores(os.environ.get("MAKEFLAGS", ""), cpu_count())
    if mirror := os.environ.get("TOPYFIC_MIRROR"):
        os.environ["TOPYFIC_MIRROR"] = str(Path(mirror).absolute())
    env = {**os.environ, **dict.fromkeys(_THREAD_VARIABLES, str(threads))}
    env.update(TOPYFIC_PYTHON=sys.executable, TOPYFIC_OUT=str(study.out))
    env.update(MAKEFLAGS="", STUDY=str(study.path))
    with _lock_study(study) as lock, chdir(study.root / "notebooks"):
        rules = record.make_portable_path(write_rules(study))
        plan = [step for step in plan_steps(study) if step.enabled]
        if duration := describe_duration(
            study, plan, _list_pending_steps(study, plan), cpu_count()
        ):
            print(duration, flush=True)
        command = ["make", "-s", f"-j{jobs}", "-f", rules, *steps]
        if fork_server.IS_FORK_SAFE:
            command = [sys.executable, "-m", fork_server.__name__, *command]
        # The steps inherit the lock, and so keep it if only this process is killed.
        return subprocess.call(command, env=env, pass_fds=[lock.fileno()])
