"""`topyfic init`: a new compendium around a user's count files."""

import json
import os
import re
from pathlib import Path
from typing import Any

import pandas as pd
from anndata import AnnData

from ..errors import InputError, issue_warning, list_names
from ..io.files import make_slug, write_csv, write_text
from ..io.read import read_counts
from ..io.samples import CELL_TYPE_COLUMN, find_sample_column, name_sample_paths
from ..pp.cutoffs import find_knee_threshold
from ..pp.genes import cell_metrics
from .cells import name_samples
from .design_inference import CONDITION_COLUMN, MAX_TRAIT_LEVELS, InferredDesign, infer_design
from .shipped import PYTHON_LOOKUP, install_compendium

_STUDY = """\
# Paths are relative to this file. `make check` lists any mistakes; `make` builds the book.
title: {title}
organism: {organism}  # mouse, human or other

datasets:
  data:
    counts:{counts}
    samples: {sheet}  # a row per sample; add a column for each trait
    sample_column: {sample}
    assay: {assay}  # cells, nuclei or bulk
{reading}    # qc: {{max_mito: 0.1}}  # by default each sample gets limits from its own cells
    {cell_types}

models:
  topic:
    k: auto
    # names: {{activated: {{genes: [Apoe, Lpl]}}}}  # name topics by what they contain

comparisons:
  topic:
    traits: {traits}  # columns of the data or the sample sheet
    animal: {animal}  # the unit of replication
    {tests}

# gene_sets: [go-mouse, reactome-mouse]  # downloads, in place of the packaged human GO
"""


def _format_yaml_value(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)  # JSON is YAML, whatever a name holds


def _find_complete_column(obs: pd.DataFrame, pattern: str) -> str | None:
    return next(
        (c for c in obs.columns[obs.columns.str.fullmatch(pattern)] if obs[c].notna().all()), None
    )


def _infer_organism(adata: AnnData) -> str:
    names = adata.var_names
    mouse = names.str.fullmatch(r"ENSMUSG[\d.]+|[A-Z][a-z][a-z0-9]+").mean()
    human = names.str.fullmatch(r"ENSG[\d.]+|[A-Z][A-Z0-9]+").mean()
    symbols = names.str.upper().isin(["ACTB", "GAPDH", "B2M", "MALAT1", "TMSB4X", "RPLP0"]).any()
    return "other" if not symbols else "mouse" if mouse > human else "human"


def _infer_assay(adata: AnnData) -> str:
    """Infer the assay from depth and mitochondrial share."""
    metrics = cell_metrics(adata)
    if metrics["n_counts"].median() > 1e5 and len(metrics) < 200:
        return "bulk"
    cells = metrics[
        metrics["n_counts"] >= find_knee_threshold(metrics["n_counts"], metrics["n_genes"])
    ]
    return "nuclei" if 0 < cells["mito_share"].quantile(0.9) < 0.005 else "cells"


def _format_tests(design: InferredDesign) -> str:
    if design.test is None:
        return "# tests: [{condition: treatment}]"
    line = f"tests: {_format_yaml_value([design.test])}"
    if design.advice:
        return f"# {' '.join(design.advice.split())}\n    # {line}"
    return f"{line}  # each {_format_yaml_value(design.animal)} is one replicate"


def create_compendium(
    directory: Path, counts: list[Path], sheet: Path | None, options: dict[str, Any]
) -> Path:
    """Write a compendium into a directory that has none, and return its study file.

    ``options`` are keyword arguments of `read_counts`, which become keys of the study file.
    """
    directory = directory.absolute()
    existing_names = [
        name
        for name in ("Makefile", "study.mk", "notebooks", "book", "data/studies")
        if (directory / name).exists()
    ]
    if existing_names:
        raise InputError(
            f"{directory} already has {list_names(existing_names)}, which would be overwritten."
        )
    sample_paths = name_sample_paths([path.absolute() for path in counts])
    count_input = sample_paths if len(sample_paths) > 1 else counts[0]
    adata = read_counts(count_input, **options)
    assay, obs = _infer_assay(adata), adata.obs
    # A column with fewer values than there are files, such as Seurat's default, names no samples.
    sample = find_sample_column(obs, len(sample_paths) if len(sample_paths) > 1 else 2) or "sample"
    if len(sample_paths) == 1 and sample not in obs:
        sample = find_sample_column(obs, 1) or sample
    sample_obs = name_samples(obs, "data", count_input, sheet, sample, {}, assay)
    obs = sample_obs.drop(columns="dataset" if sample == "sample" else ["dataset", "sample"])
    cell_type, design = _find_complete_column(obs, CELL_TYPE_COLUMN), infer_design(obs, sample)
    if design.advice:
        issue_warning(design.advice)
    traits = [
        name
        for name in obs.columns.difference([sample, cell_type or "", design.animal], sort=False)
        if 2 <= obs[name].nunique() <= MAX_TRAIT_LEVELS and obs[name].dtype.kind != "f"
    ]
    traits.sort(key=lambda name: not re.fullmatch(CONDITION_COLUMN, name))  # figures use the first
    studies = directory / "data" / "studies"

    def format_path(path: Path) -> str:
        inside = path.absolute().is_relative_to(directory)
        return _format_yaml_value(
            os.path.relpath(path, studies) if inside else str(path.absolute())
        )

    paths = "".join(
        f"\n      {_format_yaml_value(name)}: {format_path(path)}"
        for name, path in sample_paths.items()
    )
    text = _STUDY.format(
        title=_format_yaml_value(f"Topics of {directory.name}"),
        organism=_infer_organism(adata),
        counts=paths if len(sample_paths) > 1 else f" {format_path(counts[0])}",
        sheet=format_path(sheet) if sheet else "samples.csv",
        sample=_format_yaml_value(sample),
        assay=assay,
        reading="".join(
            f"    {key}: {_format_yaml_value(value)}\n" for key, value in options.items() if value
        ),
        tests=_format_tests(design),
        cell_types=f"cell_types: {{column: {_format_yaml_value(cell_type)}}}"
        if cell_type
        else "# cell_types: {markers: {Microglia: [Hexb, Cx3cr1]}}",
        traits=_format_yaml_value(traits[:6]),
        animal=_format_yaml_value("sample" if design.animal == sample else design.animal),
    )
    install_compendium(directory)
    study = studies / f"{make_slug(directory.name)}.yml"
    write_text(directory / "Makefile", f"STUDY ?= {study.stem}\n{PYTHON_LOOKUP}include study.mk\n")
    if not sheet:
        write_csv(pd.DataFrame({sample: obs[sample].astype(str).unique()}), studies / "samples.csv")
    write_text(study, text)
    return study
