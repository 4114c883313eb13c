"""Checking a study's data against its study file, before anything slow runs."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..columns import Where, get_column, get_replicates, matching
from ..errors import InputError, issue_warning
from ..genesets.gmt import read_gmt
from ..io.counts import NORMALISED
from ..io.read import read_counts
from ..io.text import read_gene_list, require_path
from ..model.read import read_model
from ..model.training_cells import attach_training_groups
from ..pp.genes import cell_metrics
from ..pp.qc import count_losses, predict_fates, qc_limits
from ..report.designs import describe_design, describe_question
from ..report.inputs import (
    describe_omitted_features,
    list_input_decisions,
    tabulate_input_decisions,
)
from ..report.qc import describe_heavy_losses
from ..tl.design import MIN_CELLS
from ..tl.training_bias import UNTESTABLE_NOTE
from .cells import name_samples
from .condition_tests import run_condition_test
from .schema import Comparison, Test
from .steps import find_notebooks, get_parameter_overrides
from .study import BUILTIN_SOURCES, DOWNLOAD, Study

_COMPUTED_COLUMNS = [
    "n_counts",
    "n_genes",
    "mito_share",
    "ribo_share",
    "doublet_score",
    "qc_cluster",
    "fit",
]
ColumnReference = tuple[str, list[str], list[str | None], list[Where]]


def _inspect_dataset(study: Study, name: str) -> tuple[pd.DataFrame, list[str]]:
    """Return a dataset's columns as preprocessing will leave them, and how it was interpreted."""
    spec, counts = study.spec.datasets[name], study.get_count_paths(name)
    if problem := study.describe_missing_files(name):
        raise InputError(problem)
    backed = getattr(counts, "suffix", "") in (".h5ad", ".zarr")
    options = spec.model_dump(include={"layer", "gene_column", "genes_in", "normalised"})
    adata = read_counts(counts, backed=backed, **options)
    columns = spec.model_dump(include={"sample_column", "new_columns", "assay"})
    obs = name_samples(adata.obs, name, counts, study.resolve_file(spec.samples), **columns)
    requested_limits = spec.qc.apply_defaults(
        spec.assay, normalised=bool(adata.uns.get(NORMALISED))
    )
    metrics = cell_metrics(adata).assign(sample=obs["sample"])
    limits = qc_limits(metrics, requested_limits)
    fates = predict_fates(metrics, limits, requested_limits)
    types = obs.get(getattr(spec.cell_types, "column", None) or "cell_type")
    cells = obs["sample"].mask(metrics["n_counts"] < limits["knee"])
    loss_tables = count_losses(fates, pd.Series(types, fates.index)), count_losses(fates, cells)
    if warning := describe_heavy_losses(*loss_tables, subject="Quality control will remove"):
        issue_warning(f"{name}: {warning}")
    obs = obs.assign(**dict.fromkeys(_COMPUTED_COLUMNS))
    if rule := spec.cell_types:
        is_from_data = rule.column and not rule.reference
        obs["cell_type"] = get_column(obs, str(rule.column)) if is_from_data else None
    decisions = tabulate_input_decisions(adata, obs)
    return obs, [*list_input_decisions(decisions), *describe_omitted_features(adata)]


def _iterate_column_references(study: Study) -> Iterator[ColumnReference]:
    """Yield each key path of the study file with its datasets, columns and selections."""
    if view := study.spec.overview:
        yield "overview", view.datasets, [*view.groups, *view.pseudobulk, view.condition], []
    for name, model in study.spec.models.items():
        traits = [{k: [v] for k, v in rule.trait.items()} for rule in model.names.values()]
        columns = [model.train_apart, model.batch, model.condition]
        yield f"models.{name}", model.datasets, columns, [model.cells, model.hold_out, *traits]
    for name, comparison in study.comparisons.items():
        columns, selections = (
            [*comparison.traits, *comparison.groups, comparison.animal, comparison.time],
            [comparison.cells, comparison.focus],
        )
        for test in comparison.tests:
            columns += [test.condition, test.interaction, test.within, *test.covariates]
            selections += [test.cells, {test.condition: [test.reference]} if test.reference else {}]
        yield f"comparisons.{name}", comparison.datasets, columns, list(selections)


def _iterate_input_files(study: Study) -> Iterator[tuple[str | None, Callable[..., object]]]:
    for dataset in study.spec.datasets.values():
        yield getattr(dataset.cell_types, "reference", None), require_path
    for model in study.spec.models.values():
        yield model.file, read_model
        yield None if model.genes in ("all", "regulatory") else model.genes, read_gene_list
    if genes := study.regulatory:
        yield from ((name, read_gene_list) for name in (genes.source, genes.compare_with))
    yield from ((name, read_gmt) for name in study.gene_sets)


def _describe_planned_test(
    study: Study, comparison: Comparison, test: Test, obs: pd.DataFrame
) -> str:
    """Describe a test as the annotation lays it out. QC may yet remove some cells."""
    model, animal = study.spec.models[str(comparison.model)], comparison.animal
    column_names = [test.condition, test.interaction, animal, *test.covariates]
    if any(get_column(obs, name).isna().all() for name in filter(None, column_names)):
        return "The design depends on a column that preprocessing makes; the book will state it."
    for where in (comparison.cells, test.cells):  # a cell type may not be known yet
        obs = obs[
            matching(obs, {k: v for k, v in where.items() if get_column(obs, k).notna().any()})
        ]
    trained = obs["dataset"].isin(study.resolve_datasets(model.datasets))
    trained &= matching(obs, model.cells, strict=False)
    if model.hold_out:
        trained &= ~matching(obs, model.hold_out, strict=False)
    noise = pd.DataFrame({"noise": np.random.default_rng(0).random(len(obs))}, obs.index)
    attach_training_groups(
        noise, pd.Series(obs.get(model.train_apart or ""), obs.index).where(trained)
    )
    options = test.model_dump(include={"condition", "reference", "covariates", "interaction"})
    min_cells = 1 if study.is_bulk(comparison.datasets) else MIN_CELLS
    labels = obs[list(dict.fromkeys(filter(None, column_names)))]
    result = run_condition_test(options, noise, labels, animal=animal, min_cells=min_cells)
    table, excluded_count = result.topics, result.excluded_count
    if (table["note"] == UNTESTABLE_NOTE).all():
        return "It cannot be tested, as the model is trained apart on these groups. Set `hold_out`."
    notes = [f"{x.contrast} {x.note}." for x in table.itertuples() if x.note]
    if missing_count := get_replicates(obs, animal).isna().sum():
        notes.append(f"{missing_count:,} barcodes have no {animal}, and are left out.")
    return " ".join([describe_design(table, test.condition, animal, excluded_count), *notes])


def check_study(study: Study) -> tuple[list[str], list[str]]:
    """Return the problems of the study, and the interpretation of its inputs and tests.

    Nothing is downloaded.
    """
    problems: list[str] = []
    designs: list[str] = []
    tables: dict[str, Any] = {}

    def record_errors(where: str, action: Callable[[], Any]) -> Any:
        try:
            return action()
        except InputError as error:
            problems.append(f"{where}: {error}")
            return None

    def concatenate_annotation(datasets: list[str]) -> pd.DataFrame | None:
        parts: list[Any] = [tables.get(name) for name in study.resolve_datasets(datasets)]
        if not all(isinstance(part, pd.DataFrame) for part in parts):
            return None
        return pd.concat(parts, ignore_index=True)

    notebooks = record_errors("notebooks", partial(find_notebooks, study)) or {}
    for kind in notebooks:
        record_errors("parameters", partial(get_parameter_overrides, study, kind, notebooks))
    for name, dataset in study.spec.datasets.items():
        if not dataset.public and not (study.simulated and dataset.simulated):
            result = record_errors(f"datasets.{name}", partial(_inspect_dataset, study, name))
            tables[name], decisions = result or (None, [])
            designs += [f"datasets.{name}: {line}" for line in decisions]
    for file, reader in _iterate_input_files(study):
        if file and file not in BUILTIN_SOURCES and not file.startswith(DOWNLOAD):
            record_errors(file, partial(reader, study.locate_path(file)))
    for where, datasets, columns, selections in _iterate_column_references(study):
        if (obs := concatenate_annotation(datasets)) is None:
            continue
        for name in filter(
            None, [*columns, *(key for selection in selections for key in selection)]
        ):
            record_errors(where, partial(get_column, obs, name))
        for name, levels in (item for selection in selections for item in selection.items()):
            if name in obs and obs[name].notna().any():
                record_errors(where, partial(matching, obs, {name: levels}))
    for name, comparison in study.comparisons.items():
        obs, where = concatenate_annotation(comparison.datasets), f"comparisons.{name}"
        for test in comparison.tests:
            if obs is not None and (
                description := record_errors(
                    where, partial(_describe_planned_test, study, comparison, test, obs)
                )
            ):
                designs.append(f"{where}, {describe_question(dict(test))}. {description}")
    return list(dict.fromkeys(problems)), designs
