"""Recomputing a study from nothing, and comparing it with its build and expected results."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from ..errors import InputError
from .build import build_study
from .expected import check_expected_results, get_expected_path
from .record import RECORD, list_written_files
from .study import Study

RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE = 1e-3, 1e-4


def describe_difference(first: Path, second: Path) -> str:
    """Say how two CSV files differ: text at all, or numbers beyond the tolerances."""
    if not (first.is_file() and second.is_file()):
        return "only one build has it"
    if first.read_bytes() == second.read_bytes():
        return ""
    a, b = (pd.read_csv(p, dtype=str, keep_default_na=False) for p in (first, second))
    if a.shape != b.shape or list(a) != list(b):
        return f"its rows or columns differ: {a.shape} and {b.shape}"
    x, y = (t.apply(pd.to_numeric, errors="coerce").to_numpy(float) for t in (a, b))
    mismatches = np.argwhere(
        (a != b).to_numpy() & ~np.isclose(x, y, RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE)
    )
    if not len(mismatches):
        return ""
    row, col = mismatches[0]
    return (
        f"{len(mismatches)} values differ, first in line {row + 2}, {a.columns[col]}: "
        f"{a.iat[row, col]} and {b.iat[row, col]}"
    )


def _list_result_tables(study: Study) -> set[Path]:
    """Return every table of results. Times and versions are not results."""
    step_directories = [
        x for x in study.steps.iterdir() if x.name not in ("book", "record_provenance")
    ]
    paths = (
        path
        for step_directory in step_directories
        for path in list_written_files(step_directory)
        if path.suffix == ".csv"
    )
    return {path.relative_to(study.out) for path in paths}


def verify_study(study: Study) -> dict[str, str]:
    """Build the study again in a temporary directory, and return how each table differs."""
    if not (study.steps / "book" / RECORD).exists():
        raise InputError(f"{study.name} has not been built; run `make` first.")
    with TemporaryDirectory(prefix=".verify-", dir=study.derived.parent) as temporary_directory:
        second_study = replace(study, out=Path(temporary_directory))
        if build_study(second_study, ["record_provenance", "summarise"]):
            raise InputError("The second build failed.")
        names = sorted(_list_result_tables(second_study) | _list_result_tables(study))
        return {
            str(name): describe_difference(study.out / name, second_study.out / name)
            for name in names
        }


def _print_differences(differences: dict[str, str], conclusion: str) -> bool:
    """Print the non-empty ``differences`` and a count; return whether there is none."""
    mismatches = [f"{name}: {text}" for name, text in differences.items() if text]
    match_count = len(differences) - len(mismatches)
    print(*mismatches, f"{match_count} of {len(differences)} {conclusion}.", sep="\n", flush=True)
    return not mismatches


def print_verification(study: Study) -> bool:
    """Compare the build with its expected results and a second build; return whether all agree."""
    results_match = True
    if differences := check_expected_results(study):
        conclusion = f"headline results agree with {study.format_path(get_expected_path(study))}"
        results_match = _print_differences(differences, conclusion)
    conclusion = (
        f"tables agree, within {RELATIVE_TOLERANCE:g} of a value plus {ABSOLUTE_TOLERANCE:g}"
    )
    return _print_differences(verify_study(study), conclusion) and results_match
