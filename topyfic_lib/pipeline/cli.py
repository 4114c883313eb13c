"""The `topyfic` command."""

import argparse
import io
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import InputError, format_unknown_name_error

MAX_BUILD_PASSES = 2
_MAKE_VARIABLES = [
    "STUDY",
    "PYTHON",
    "ENV",
    "TOPYFIC_MIRROR",
    "TOPYFIC_OUT",
    "PYTEST_ARGS",
    "BENCH_ARGS",
]


def _create_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("topyfic", description="Topic models, from counts to a book.")
    commands = parser.add_subparsers(dest="command", required=True)
    init = commands.add_parser("init", help="write a compendium around your count files")
    init.add_argument("folder", type=Path)
    init.add_argument("--counts", type=Path, nargs="+", required=True, metavar="PATH")
    init.add_argument("--samples", type=Path, metavar="SHEET", help="a row per sample")
    init.add_argument("--layer", help="the matrix of counts: X, raw or the name of a layer")
    init.add_argument("--gene-column", metavar="COLUMN", help="the column of gene names")
    init.add_argument("--genes-in", choices=["rows", "columns"], help="of a text table")
    init.add_argument(
        "--normalised", action="store_true", help="take the values as they are, though not counts"
    )
    commands.add_parser("upgrade", help="renew the notebooks and rules of this compendium")
    for name, text in {
        "check": "list every problem of a study and its data",
        "build": "bring a study's book up to date; `make` calls this",
        "clean": "remove what a study's builds wrote",
        "verify": "compute a study again, and compare it with this build and the expected results",
        "expected": "record a built study's headline results as the expected ones",
    }.items():
        command = commands.add_parser(name, help=text)
        command.add_argument("study", nargs="?", default="", help="a name or a path")
    task = commands.add_parser("task", help="run a step that has no notebook; the rules call this")
    task.add_argument("name", choices=["simulate", "book"])
    task.add_argument("parameters", type=Path)
    return parser


def _run_task(name: str, parameters: Path) -> None:
    import yaml

    values = yaml.safe_load(parameters.read_text("utf-8"))
    if name == "book":
        from .book import build_book

        build_book(**values)
    else:
        from ..simulate.raw_files import write_study

        write_study(Path(values.pop("out")), **values)


def _run_command(args: argparse.Namespace) -> int:
    from .shipped import require_current_edition, upgrade_compendium
    from .study import find_compendium_root, read_study

    for name in os.environ.pop("TOPYFIC_MAKE_VARIABLES", "").split():
        if name not in _MAKE_VARIABLES:
            raise InputError(format_unknown_name_error("make variable", name, _MAKE_VARIABLES))
    if args.command == "init":
        from .scaffold import create_compendium

        keys = "layer", "gene_column", "genes_in", "normalised"
        options = {key: getattr(args, key) for key in keys}
        study_file = create_compendium(args.folder, args.counts, args.samples, options)
        print(f"Wrote {study_file}.\nLook it over, then run `make` in {args.folder}.")
        return 0
    if args.command == "upgrade":
        backup_directory = upgrade_compendium(find_compendium_root())
        print(
            f"Renewed the notebooks and rules. The files that were replaced are in "
            f"{backup_directory}; copy any edits of yours from there."
            if backup_directory
            else "The notebooks and rules are up to date."
        )
        return 0
    require_current_edition(find_compendium_root())
    study = read_study(Path(args.study).absolute() if Path(args.study).is_file() else args.study)
    if args.command == "check":
        from .check import check_study

        problems, designs = check_study(study)
        verdict = [f"- {problem}" for problem in problems] or [
            f"{study.path.name}: no problem problems."
        ]
        print(*designs, *verdict, sep="\n")
        return int(bool(problems))
    if args.command == "expected":
        from .expected import write_expected_results

        print(f"Wrote {study.format_path(write_expected_results(study))}.")
        return 0
    if args.command == "verify":
        from .verify import print_verification

        return 0 if print_verification(study) else 1
    from .build import build_study, clean_study, is_up_to_date

    if args.command == "clean":
        clean_study(study)
        return 0
    missing = [study.describe_missing_files(name) for name in study.spec.datasets]
    if study.simulated and any(missing):
        print("Simulated files stand in for the real ones.", *missing, sep="\n")
    for _ in range(MAX_BUILD_PASSES):
        if status := build_study(study):
            return status
        study = read_study(study.path)
        if is_up_to_date(study):
            print(f"The book is up to date: {study.format_path(study.book / 'index.html')}")
            return 0
        print("An input changed during the build.", flush=True)
    raise InputError("The book is out of date, as its inputs keep changing. Run `make` again.")


@contextmanager
def report_errors() -> Iterator[None]:
    """Print warnings as notes, and end with a plain message if an input or a disk is at fault."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda text, *_, **__: print(f"Note: {text}", file=sys.stderr)
            yield
    except (InputError, OSError) as error:
        print(error, file=sys.stderr)
        raise SystemExit(1) from None


def main(argv: list[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    args = _create_parser().parse_args(argv)
    with report_errors():
        if args.command != "task":
            return _run_command(args)
        _run_task(args.name, args.parameters)
    return 0
