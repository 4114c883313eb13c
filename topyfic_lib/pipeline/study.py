"""A study file, read and checked, and where its inputs and results lie."""

import os
from dataclasses import dataclass
from functools import cached_property
from glob import glob
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from ..errors import InputError, format_unknown_name_error, list_names
from ..io.files import PathLike, compute_checksum, make_slug
from ..io.yaml_text import read_yaml
from .schema import Comparison, Overview, Regulatory, StudyFile

DOWNLOAD = "download:"
BUILTIN_SOURCES = ("go", "mouse", "go-mouse", "reactome-mouse", "reactome-human", "hallmark-human")
_IMPORTED = {"file", "origin", "description", "names", "datasets", "cells"}
MAX_STUDY_BYTES = 1_000_000


@dataclass(frozen=True)
class Study:
    """A study within a compendium. Results go under ``out``, which is usually ``root``."""

    path: Path
    root: Path
    out: Path
    spec: StudyFile
    checksum: str  # of the file as it was read

    @property
    def name(self) -> str:
        """The name of its directories."""
        return make_slug(self.path.stem)

    @property
    def derived(self) -> Path:
        """The results, in a directory per step."""
        return self.out / "data" / "derived" / self.name

    @property
    def figures(self) -> Path:
        """Each figure as PNG and PDF, with its numbers as CSV."""
        return self.out / "figures" / self.name

    @property
    def book(self) -> Path:
        """The built pages."""
        return self.out / "book" / "_build" / self.name / "html"

    @property
    def downloads(self) -> Path:
        """Where registered files are kept."""
        return self.root / "data" / "raw" / "downloads"

    @property
    def steps(self) -> Path:
        """A directory per step, with its parameters, its executed notebook and its record."""
        return self.derived / "steps"

    def locate_path(self, name: str) -> Path:
        """Return a path of the study file, which is relative to that file."""
        return Path(os.path.normpath(self.path.parent / Path(name).expanduser()))

    def format_path(self, path: Path) -> str:
        """Write a path for readers, without directories that are this machine's own."""
        for base in (self.out, self.root, self.path.parent):
            if path.is_relative_to(base):
                return path.relative_to(base).as_posix()
        return path.name

    def resolve_file(self, name: str | None) -> Any:
        """Do as `locate_path`, but fetch ``download:<name>`` and leave a source's name as it is."""
        if name and name.startswith(DOWNLOAD):
            from ..datasets.registry import fetch

            return fetch(name.removeprefix(DOWNLOAD), self.downloads)
        return name if not name or name in BUILTIN_SOURCES else self.locate_path(name)

    def get_count_paths(self, dataset: str) -> dict[str, Path] | list[Path] | Path:
        """Return a dataset's own files as `read_counts` takes them, with patterns expanded."""
        counts = self.spec.datasets[dataset].counts
        if isinstance(counts, dict):
            return {sample: self.locate_path(name) for sample, name in counts.items()}
        paths = []
        for name in counts:
            literal = self.locate_path(name).exists()
            matches = [] if literal else sorted(glob(name, root_dir=self.path.parent))  # noqa: PTH207
            paths += [self.locate_path(match) for match in matches or [name]]
        return paths[0] if len(paths) == 1 else paths

    def list_count_paths(self, dataset: str) -> list[Path]:
        """Return `get_count_paths` as a list."""
        paths = self.get_count_paths(dataset)
        if isinstance(paths, dict):
            return list(paths.values())
        return paths if isinstance(paths, list) else [paths]

    def describe_missing_files(self, dataset: str) -> str:
        """Say which of a dataset's files are absent and where they come from, if any is."""
        absent = [
            self.format_path(path) for path in self.list_count_paths(dataset) if not path.exists()
        ]
        origin = self.spec.datasets[dataset].origin
        return f"Missing: {', '.join(absent)}. {origin}".strip() if absent else ""

    @cached_property
    def simulated(self) -> bool:
        """Whether the simulation stands in: it is asked for, and no real file is there."""
        simulated_names = [
            name for name, dataset in self.spec.datasets.items() if dataset.simulated
        ]
        return bool(simulated_names) and not any(
            p.exists() for name in simulated_names for p in self.list_count_paths(name)
        )

    def is_bulk(self, names: list[str]) -> bool:
        """Return whether all of these datasets are bulk samples."""
        return all(
            self.spec.datasets[name].assay == "bulk" for name in self.resolve_datasets(names)
        )

    def resolve_datasets(self, names: list[str]) -> list[str]:
        """Return the datasets ``names`` or, if that is empty, all."""
        return names or list(self.spec.datasets)

    @property
    def regulatory(self) -> Regulatory | None:
        """The regulatory vocabulary, if the study has or needs one."""
        needed = any(model.genes == "regulatory" for model in self.spec.models.values())
        return self.spec.regulatory_genes or (Regulatory() if needed else None)

    @property
    def overview(self) -> Overview:
        """How to describe the samples."""
        return self.spec.overview or Overview()

    @property
    def gene_sets(self) -> list[str]:
        """The collections for enrichment."""
        default_names = [] if self.spec.organism == "other" else ["go"]
        return default_names if self.spec.gene_sets is None else self.spec.gene_sets

    @cached_property
    def comparisons(self) -> dict[str, Comparison]:
        """The comparisons with their defaults filled in."""
        comparisons, models = dict(self.spec.comparisons), self.spec.models
        applied_models = {comparison.model or name for name, comparison in comparisons.items()}
        for name, model in models.items():
            if name not in applied_models and not model.file:
                comparisons.setdefault(name, Comparison())
        for name, comparison in comparisons.items():
            model = models[comparison.model or name]
            update: dict[str, Any] = {
                "model": comparison.model or name,
                "groups": comparison.groups or comparison.traits[:2],
            }
            if not comparison.datasets:
                update["datasets"] = self.resolve_datasets(model.datasets)
                update["cells"] = {**model.cells, **comparison.cells}
            comparisons[name] = comparison.model_copy(update=update)
        return comparisons


def find_compendium_root() -> Path:
    """Return the directory, here or above, that has the compendium's Makefile."""
    here = Path.cwd()
    return next((p for p in (here, *here.parents) if (p / "study.mk").is_file()), here)


def read_study(study: PathLike = "") -> Study:
    """Read a study file, and report all of its mistakes at once.

    Parameters
    ----------
    study
        A path, or a name in ``data/studies``. By default it is ``$STUDY``, or the first there.

    Returns
    -------
    Study
        Its settings as ``spec``, and the directories ``derived`` and ``figures`` of its results.

    Examples
    --------
    >>> study = pipeline.read_study()
    """
    root = find_compendium_root()
    study_paths = {path.stem: path for path in sorted((root / "data" / "studies").glob("*.y*ml"))}
    study = str(study or os.environ.get("STUDY") or next(iter(study_paths), ""))
    path = study_paths.get(study, root / Path(study).expanduser())
    if not path.is_file():
        raise InputError(
            format_unknown_name_error("study", study, study_paths)
            + " Or give the path of a study file."
        )
    try:
        spec = StudyFile.model_validate(read_yaml(path, MAX_STUDY_BYTES))
        problems = _find_invalid_references(spec)
    except ValidationError as error:
        problems = list(dict.fromkeys(map(_format_validation_error, error.errors())))
    if problems:
        raise InputError("\n- ".join([f"{path.name} has mistakes:", *problems]))
    return Study(path, root, root / os.environ.get("TOPYFIC_OUT", ""), spec, compute_checksum(path))


def find_schema_block(annotation: Any) -> type[BaseModel] | None:
    """Return the block of the schema that a field holds, however it is wrapped."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(find_schema_block, get_args(annotation))), None)


def _format_validation_error(error: Any) -> str:
    key_path = [
        str(part)
        for part in error["loc"]
        if "[" not in str(part) and "constrained" not in str(part)
    ]
    if error["type"] != "extra_forbidden":
        input_text = f", not {error['input']!r}" if isinstance(error["input"], str) else ""
        return f"{'.'.join(key_path)}: {error['msg'].removeprefix('Value error, ')}{input_text}"
    block: type[BaseModel] = StudyFile
    for part in key_path[:-1]:
        if part in block.model_fields:
            block = find_schema_block(block.model_fields[part].annotation) or block
    message = format_unknown_name_error("key", key_path[-1], block.model_fields)
    return f"{'.'.join(key_path[:-1]) or 'top level'}: {message}"


def _find_invalid_references(spec: StudyFile) -> list[str]:
    problems: list[str] = []

    def check_names(where: str, kind: str, names: Any, valid: Any) -> None:
        problems.extend(
            f"{where}: {format_unknown_name_error(kind, n, valid)}" for n in names if n not in valid
        )

    check_names(
        "overview", "dataset", spec.overview.datasets if spec.overview else [], spec.datasets
    )
    for name, model in spec.models.items():
        check_names(f"models.{name}", "dataset", model.datasets, spec.datasets)
        if model.condition and not model.batch:
            problems.append(
                f"models.{name}: `condition` is checked against a `batch`, and there is none."
            )
        if model.file and (invalid_keys := model.model_fields_set - _IMPORTED):
            problems.append(
                f"models.{name}: an imported model cannot have {list_names(sorted(invalid_keys))}."
            )
    for name, comparison in spec.comparisons.items():
        where = f"comparisons.{name}"
        check_names(where, "dataset", comparison.datasets, spec.datasets)
        check_names(where, "model", [comparison.model or name], spec.models)
        if applied_model := spec.models.get(comparison.model or name):
            topics = [
                *(t for pair in comparison.pairs for t in pair),
                *(t for x in comparison.tests for t in x.topics),
            ]
            check_names(
                where, "topic name (see `names` under the model)", topics, applied_model.names
            )
    return problems
