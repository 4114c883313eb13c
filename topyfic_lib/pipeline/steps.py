"""From a study file to its steps, each with the parameters of its notebook."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import requires, version
from itertools import takewhile
from pathlib import Path
from platform import python_version
from typing import Any

import yaml
from pydantic import BaseModel

from ..consensus.settings import Settings
from ..errors import InputError, format_unknown_name_error
from ..io.files import make_slug
from .record import CHAPTER, EXECUTED, PARAMETERS, RECORD, read_code_cells
from .schema import Regulatory, Scoreboard
from .study import Study

TASKS = ("simulate", "book")  # steps without a notebook
USER_PART = "Further analyses"
# The parts of the book, with the notebooks that come with the library.
PARTS = {
    "Data": ["preprocess", "describe_samples", "curate_regulatory_genes", "gene_sets"],
    "Models": ["select_k", "train", "name_topics"],
    "Results": ["analyse", "test_conditions", "compare_topics", "compare_models"],
    "Topics": ["describe_topics", "look_up_genes"],
    USER_PART: [],
    "Checks": ["check_truth", "score_claims", "record_provenance", "summarise"],
}
PART_OF = {kind: part for part, kinds in PARTS.items() for kind in kinds}
# These notebooks store their results beside those of another, and inherit its `parameters`.
_PARENT_OF = {"name_topics": "train", "test_conditions": "analyse", "compare_topics": "analyse"}


@dataclass(frozen=True)
class File:
    """A path that the step ``producer`` writes or, without one, whose content does not matter."""

    path: Path
    producer: str = ""


@dataclass
class Step:
    """One run of a notebook, or one of `TASKS`. Each `Path` in ``parameters`` is an input."""

    kind: str
    item: str = ""  # the dataset, model or comparison
    parameters: dict[str, Any] = field(default_factory=dict)
    enabled: bool = True  # a notebook that the study does not call for can still be run by hand
    also_reads: list[Path | File] = field(default_factory=list)

    @property
    def name(self) -> str:
        """The name of the rule and the page. It never needs quoting."""
        return make_slug(self.kind) + (f"-{make_slug(self.item)}" if self.item else "")

    @property
    def directory_name(self) -> str:
        """The name of the directory of its results."""
        return Step(_PARENT_OF.get(self.kind, self.kind), self.item).name


@cache
def get_versions() -> dict[str, str]:
    """Return the versions of Python, this package and those that it depends on."""
    names = [re.split(r"[^\w-]", x)[0] for x in requires("topyfic_lib") or [] if "extra" not in x]
    return {"python": python_version()} | {x: version(x) for x in ["topyfic_lib", *names]}


def find_notebooks(study: Study) -> dict[str, Path]:
    """Return the compendium's notebooks in running order, by name without the number."""
    notebooks: dict[str, Path] = {}
    for path in sorted((study.root / "notebooks").glob("[!.]*.ipynb")):
        kind = re.sub(r"^\d+[a-z]?_", "", path.stem)
        if kind in notebooks or kind in TASKS or not path.name.isprintable():
            raise InputError(f"notebooks/{path.name} needs another name: {kind!r} is taken.")
        notebooks[kind] = path
    for kind in study.spec.parameters.keys() - notebooks.keys():
        raise InputError(f"parameters: {format_unknown_name_error('notebook', kind, notebooks)}")
    return notebooks


def _read_declared_parameters(notebook: Path) -> dict[str, str]:
    """Return the first character of each value in the parameters cell of ``notebook``."""
    code = "\n".join(text for text, tags in read_code_cells(notebook) if "parameters" in tags)
    return dict(re.findall(r"(?m)^(\w+)\s*(?::[^=\n]+)?=\s*(.)", code))


def get_parameter_overrides(study: Study, kind: str, notebooks: dict[str, Path]) -> dict[str, Any]:
    """Return the study file's ``parameters`` for the notebook ``kind``, after checking them."""
    declared = _read_declared_parameters(notebooks[kind])
    valid_keys = set(declared)
    for child, path in notebooks.items():
        if _PARENT_OF.get(child) == kind:
            valid_keys.update(_read_declared_parameters(path))
    texts = study.spec.parameters.get(kind, {})
    for key in texts.keys() - valid_keys:
        message = format_unknown_name_error("parameter", key, sorted(valid_keys))
        raise InputError(f"{notebooks[kind].name}: {message}")
    texts = {**study.spec.parameters.get(_PARENT_OF.get(kind, kind), {}), **texts}
    values = {
        key: text if declared[key] in "'\"" else yaml.safe_load(text)
        for key, text in texts.items()
        if key in declared
    }
    if kind not in PART_OF and "study" in declared:
        values["study"] = study.path
    return values


def _get_step_file(study: Study, kind: str, item: str, file: str) -> File:
    step = Step(kind, item)
    return File(study.derived / step.directory_name / file, step.name)


def _get_cell_files(study: Study, datasets: list[str]) -> dict[str, File]:
    names = study.resolve_datasets(datasets)
    return {name: _get_step_file(study, "preprocess", name, "cells.h5ad") for name in names}


def _get_explicit_values(block: BaseModel, *without: str) -> dict[str, Any]:
    """Return the values that the study file sets. For the rest, the notebook's values apply."""
    return block.model_dump(mode="json", include=block.model_fields_set - set(without))


def _plan_preprocessing(study: Study, name: str) -> Step:
    dataset = study.spec.datasets[name]
    values = _get_explicit_values(dataset, "simulated", "cell_types")
    values["downloads"] = File(study.downloads)
    values["counts"] = study.get_count_paths(name)
    values["samples"] = study.resolve_file(dataset.samples)
    if "qc" in values:
        values["qc"] = dataset.qc.model_dump(exclude_unset=True)
    if rule := dataset.cell_types:
        values.update(label_column=rule.column, markers=rule.markers)
        values["reference"] = study.resolve_file(rule.reference)
    if not (study.simulated and dataset.simulated):
        return Step("preprocess", name, values)
    from ..simulate.raw_files import get_part_files

    layout = study.spec.simulate.layout
    counts, samples = get_part_files(study.derived / "simulate", dataset.simulated, layout)
    values.update(counts=counts, samples=samples, origin="")
    return Step(
        "preprocess", name, values, also_reads=[_get_step_file(study, "simulate", "", "raw")]
    )


def _plan_data_steps(study: Study) -> Iterator[Step]:
    spec, downloads = study.spec, File(study.downloads)
    size = spec.simulate.model_dump(exclude={"most_runs", "most_k"})
    yield Step("simulate", "", {**size, "seed": spec.seed}, study.simulated)
    for name in spec.datasets:
        yield _plan_preprocessing(study, name)
    values = _get_explicit_values(study.overview)
    values["datasets"] = _get_cell_files(study, study.overview.datasets)
    yield Step("describe_samples", "", values, bool(spec.overview))
    regulatory = study.regulatory or Regulatory()
    values = {
        "source": study.resolve_file(regulatory.source),
        "compare_with": study.resolve_file(regulatory.compare_with),
        "downloads": downloads,
        "datasets": _get_cell_files(study, []),
    }
    yield Step("curate_regulatory_genes", "", values, bool(study.regulatory))
    sets = {study.locate_path(name).name: study.resolve_file(name) for name in study.gene_sets}
    yield Step("gene_sets", "", {"downloads": downloads, "collections": sets}, bool(sets))


def _get_donor_parameter(study: Study, model: str) -> dict[str, str]:
    """Return the parameter ``donor``, if a comparison of ``model`` names a column of animals."""
    animals = (x.animal for x in study.comparisons.values() if x.model == model)
    return next(({"donor": column} for column in animals if column != "sample"), {})


def _get_seed_parameter(study: Study) -> dict[str, int]:
    return {"seed": study.spec.seed} if "seed" in study.spec.model_fields_set else {}


def _plan_training_steps(study: Study, name: str) -> Iterator[Step]:
    model, limits = study.spec.models[name], study.spec.simulate
    values = _get_explicit_values(
        model, "names", "origin", "description", "sensitivity", "k", "k_range", "sweep_runs"
    )
    values.update(_get_seed_parameter(study), datasets=_get_cell_files(study, model.datasets))
    values.update(runs=File(study.derived / "runs"), scheduler=study.spec.scheduler)
    if "genes" in values:
        values["genes"] = None if model.genes == "all" else study.resolve_file(model.genes)
    if model.genes == "regulatory":
        values["genes"] = _get_step_file(study, "curate_regulatory_genes", "", "genes.csv")
    values.update(_get_donor_parameter(study, name))
    settings, sweep_runs = Settings.of(model.preset, **model.settings), model.sweep_runs
    if study.simulated and model.n_runs != "auto":
        values["n_runs"] = min(model.n_runs or settings.default_runs, limits.most_runs)
        sweep_runs = min(sweep_runs, limits.most_runs)
    ks = [k for k in model.k_range if k <= limits.most_k or not study.simulated]
    # The default method compares K on the very runs that training then reuses.
    n_runs = sweep_runs if settings.consensus == "paper" else values.get("n_runs")
    step_values: dict[str, Any] = {"k_range": ks} if ks else {}
    if n_runs is not None:
        step_values["n_runs"] = None if n_runs in (1, "auto") else n_runs
    yield Step("select_k", name, values | step_values, model.k == "auto" or bool(model.k_range))
    step_values = {"bulk": study.is_bulk(model.datasets)}
    step_values.update(model.model_dump(include={"sensitivity", "sweep_runs"}, exclude_unset=True))
    if sweep_runs != model.sweep_runs:
        step_values["sweep_runs"] = sweep_runs
    if model.k == "auto":
        step_values["k_file"] = _get_step_file(study, "select_k", name, "k.json")
    else:
        step_values["k"] = model.k
    yield Step("train", name, values | step_values)


def _get_model_files(study: Study) -> dict[str, File]:
    return {x: _get_step_file(study, "name_topics", x, "model.h5ad") for x in study.spec.models}


def _plan_naming(study: Study, name: str) -> Step:
    model, model_files = study.spec.models[name], _get_model_files(study)
    trained_model = _get_step_file(study, "train", name, "fitted.h5ad")
    values = {
        "model_file": study.resolve_file(model.file) or trained_model,
        "imported": bool(model.file),
        "origin": model.origin,
        "description": model.description,
        "by_genes": {topic: rule.genes for topic, rule in model.names.items() if rule.genes},
        "by_trait": {topic: rule.trait for topic, rule in model.names.items() if rule.trait},
        "earlier_models": [model_files[x] for x in takewhile(name.__ne__, model_files)],
        **_get_donor_parameter(study, name),
    }
    if not model.file or model.datasets or values["by_trait"]:
        values.update(datasets=_get_cell_files(study, model.datasets), cells=model.cells)
    if not model.file:
        values["excluded_cells"] = _get_step_file(study, "train", name, "excluded_cells.json")
    return Step("name_topics", name, values)


def _plan_comparison_steps(study: Study, name: str) -> Iterator[Step]:
    comparison = study.comparisons[name]
    model_name = str(comparison.model)
    model, explicit = study.spec.models[model_name], _get_explicit_values(comparison)

    def make_step(kind: str, keys: str, **values: Any) -> Step:
        values.update({key: explicit[key] for key in keys.split() if key in explicit})
        values.update(model_name=model_name, model_file=_get_model_files(study)[model_name])
        return Step(kind, name, {**values, "bulk": study.is_bulk(comparison.datasets)})

    excluded_cells = _get_step_file(study, "train", model_name, "excluded_cells.json")
    datasets = _get_cell_files(study, comparison.datasets)
    applied = _get_step_file(study, "analyse", name, "cells.h5ad")
    yield make_step(
        "analyse",
        "cells traits groups focus animal time",
        datasets=datasets,
        excluded_cells=None if model.file else excluded_cells,
    )
    yield make_step(
        "test_conditions",
        "cells animal tests",
        applied=applied,
        named_by_trait=[topic for topic, rule in model.names.items() if rule.trait],
    )
    yield make_step("compare_topics", "pairs genes", applied=applied, datasets=datasets)


def _plan_cards(study: Study, name: str, comparison: str | None) -> Step:
    """Plan the cards of the model ``name``, which show the cells of ``comparison``."""
    model = study.spec.models[name]
    collections = [study.locate_path(source).name for source in study.gene_sets]
    values = {
        "model_file": _get_model_files(study)[name],
        "collections": {
            x: _get_step_file(study, "gene_sets", "", f"{make_slug(x)}.gmt") for x in collections
        },
        "named": list(model.names),
        **_get_seed_parameter(study),
    }
    if comparison is not None:
        values.update(
            applied=_get_step_file(study, "analyse", comparison, "cells.h5ad"),
            bulk=study.is_bulk(study.comparisons[comparison].datasets),
            group_means=_get_step_file(study, "analyse", comparison, "means.json"),
            tested_means=_get_step_file(study, "test_conditions", comparison, "tested_means.json"),
        )
    if len(study.spec.models) > 1:
        values["nearest"] = _get_step_file(study, "compare_models", "", "nearest.csv")
    if model.genes == "regulatory":
        values["categories"] = _get_step_file(study, "curate_regulatory_genes", "", "genes.csv")
    return Step("describe_topics", name, values)


def _plan_result_steps(study: Study) -> Iterator[Step]:
    models = _get_model_files(study)
    for name, model in study.spec.models.items():
        if not model.file:
            yield from _plan_training_steps(study, name)
        yield _plan_naming(study, name)
    for name in study.comparisons:
        yield from _plan_comparison_steps(study, name)
    first_comparison = {str(x.model): name for name, x in reversed(study.comparisons.items())}
    applied = {
        name: _get_step_file(study, "analyse", first_comparison[name], "cells.h5ad")
        for name in models
        if name in first_comparison
    }
    values = {**_get_explicit_values(study.spec.similarity), "models": models, "applied": applied}
    yield Step("compare_models", "", values, len(models) > 1)
    for name in models:
        yield _plan_cards(study, name, first_comparison.get(name))
    yield Step("look_up_genes", "", {"models": models})


def _get_chapter_files(study: Study, steps: list[Step], file: str) -> dict[str, File]:
    names = [step.name for step in steps if step.enabled and step.kind not in TASKS]
    return {name: File(study.steps / name / file, name) for name in names}


def _list_result_directories(study: Study, steps: list[Step]) -> list[Path | File]:
    return [File(study.derived / step.directory_name, step.name) for step in steps if step.enabled]


def _plan_scoreboard(study: Study, scoreboard: Scoreboard, earlier_steps: list[Step]) -> Step:
    values = {
        **scoreboard.model_dump(),
        "claims": study.locate_path(scoreboard.claims),
        "chapters": _get_chapter_files(study, earlier_steps, CHAPTER),
        "parameters": _get_chapter_files(study, earlier_steps, PARAMETERS),
        "tables": File(study.derived),
        "figures": File(study.figures),
    }
    directories = _list_result_directories(study, earlier_steps)
    return Step("score_claims", "", values, also_reads=directories)


def _plan_summaries(study: Study, earlier_steps: list[Step]) -> Iterator[Step]:
    chapters = _get_chapter_files(study, earlier_steps, CHAPTER)
    values: dict[str, Any] = {
        "chapters": chapters,
        "records": _get_chapter_files(study, earlier_steps, RECORD),
        "versions": get_versions(),
        "study_file": [study.path.name, study.checksum],
        "results": File(study.derived),
    }
    yield Step("record_provenance", "", values)
    missing = [study.describe_missing_files(x) for x in study.spec.datasets if study.simulated]
    values = {"chapters": chapters, "description": study.spec.description, "missing": missing}
    yield Step("summarise", "", values)


def _plan_book(study: Study, steps: list[Step], notebooks: dict[str, Path]) -> Step:
    order, kinds = [*PART_OF, *notebooks], [step.kind for step in steps]
    executed = _get_chapter_files(study, steps, EXECUTED)
    chapters = [step for step in steps if step.name in executed]
    pages = [
        {
            "name": step.name,
            "item": step.item if kinds.count(step.kind) > 1 else "",
            "part": PART_OF.get(step.kind, USER_PART),
            "source": notebooks[step.kind],
            "executed": executed[step.name],
            "directory": step.directory_name,
        }
        for step in sorted(chapters, key=lambda step: order.index(step.kind))
    ]
    book = study.root / "book"
    values = {"title": study.spec.title, "pages": pages, "simulated": study.simulated}
    values.update(book=File(book), steps=File(study.steps))
    inputs = [book / name for name in ("_config.yml", "_static", "manual")]
    records = _get_chapter_files(study, steps, RECORD).values()
    return Step("book", "", values, also_reads=[*inputs, *records])


def plan_steps(study: Study) -> list[Step]:
    """Return every step, each after those whose files it reads."""
    steps = [*_plan_data_steps(study), *_plan_result_steps(study)]
    notebooks = find_notebooks(study)
    for kind in notebooks:
        if kind not in PART_OF:  # a notebook of the user's
            inputs = [study.path, *_list_result_directories(study, steps)]
            steps.append(Step(kind, also_reads=inputs))
    values = {
        "applied": {
            x: _get_step_file(study, "analyse", x, "cells.h5ad") for x in study.comparisons
        },
        "datasets": _get_cell_files(study, []),
        "truth": _get_step_file(study, "simulate", "", "truth/barcodes.csv.gz"),
    }
    steps.append(Step("check_truth", "", values, study.simulated and "check_truth" in notebooks))
    if study.spec.scoreboard:
        steps.append(_plan_scoreboard(study, study.spec.scoreboard, steps))
    steps += list(_plan_summaries(study, steps))
    for step in steps:
        if step.enabled and step.kind not in (*notebooks, *TASKS):
            raise InputError(f"This study needs a notebook NN_{step.kind}.ipynb in notebooks/.")
        if step.kind in PART_OF:
            step.parameters["simulated"] = study.simulated
        if step.item:
            step.parameters["name"] = step.item
        if step.kind in notebooks:
            step.parameters.update(get_parameter_overrides(study, step.kind, notebooks))
    return [*steps, _plan_book(study, steps, notebooks)]
