"""The model file: an h5ad of topics x genes. ``book/manual/6-model-format.md`` describes it."""

import json
from pathlib import Path
from urllib.parse import quote, unquote

import anndata
import h5py
import pandas as pd

from ..consensus.settings import Settings, migrate_settings
from ..errors import InputError
from ..io.files import PathLike, convert_text_to_object, write_atomically
from .gene_levels import TABLES, GeneLevels
from .parts import OPTIONAL_TABLES, InferenceMethod, ModelParts
from .training_cells import TrainingCells

FORMAT_VERSION = 3
_KEY = "topyfic_lib"


def write_model(model: ModelParts, path: PathLike) -> None:
    """Write ``model`` atomically."""
    # An HDF5 name cannot contain a slash.
    topics = convert_text_to_object(model.topics).rename(columns=lambda name: quote(name, " :"))
    stored = anndata.AnnData(
        model.weights.to_numpy().T, topics, convert_text_to_object(model.genes)
    )
    for name in OPTIONAL_TABLES:
        if (table := getattr(model, name)) is not None:
            stored.layers[name] = table.to_numpy().T
    batches = None
    if model.batch_factors is not None:
        stored.varm["batch_factors"] = model.batch_factors.to_numpy()
        batches = list(model.batch_factors.columns)
    level_metadata = None
    if levels := model.gene_levels:
        stored.layers.update({name: getattr(levels, name).to_numpy().T for name in TABLES})
        stored.obsp["correlation"] = levels.correlation.to_numpy()
        level_metadata = {
            "n_cells": levels.n_cells,
            "donor": levels.donor,
            "n_donors": levels.n_donors,
        }
    stored.uns[_KEY] = {
        "format_version": FORMAT_VERSION,
        "settings": model.settings.model_dump_json(),
        "info": json.dumps(model.info),
        "batches": json.dumps(batches),
        "gene_levels": json.dumps(level_metadata),
        "divides_batches": model.divides_batches,
        "training_parts": json.dumps(list(model.training_cells)),
    }
    for index, part in enumerate(model.training_cells.values()):
        stored.uns[_KEY][f"cell_hashes_{index}"] = part.cell_hashes
        stored.uns[_KEY][f"gene_hashes_{index}"] = part.gene_hashes.to_numpy()
    with write_atomically(path) as temporary_path:
        stored.write_h5ad(temporary_path, compression="gzip", convert_strings_to_categoricals=False)


def is_stored(path: Path) -> bool:
    """Return whether a file, whatever its name, is one that `write_model` wrote."""
    if not h5py.is_hdf5(path):
        return False
    with h5py.File(path) as file:
        return f"uns/{_KEY}" in file


def read_stored(path: Path) -> ModelParts:
    """Read what `write_model` wrote."""
    stored = anndata.read_h5ad(path, backed="r")
    try:
        if _KEY not in stored.uns:
            raise InputError(f"{path} is an h5ad file, but not a topic model.")
        header = stored.uns[_KEY]
        if header["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{path} has model format {header['format_version']}, and this topyfic_lib reads "
                f"up to {FORMAT_VERSION}. Upgrade topyfic_lib."
            )
        weights = pd.DataFrame(stored.X[:].T, stored.var_names, stored.obs_names)
    finally:
        stored.file.close()
    settings = Settings(**migrate_settings(json.loads(header["settings"])))
    batches = json.loads(header["batches"])
    factors = batches and pd.DataFrame(stored.varm["batch_factors"], stored.var_names, batches)
    layers = {
        name: pd.DataFrame(stored.layers[name].T, stored.var_names, stored.obs_names)
        for name in (*OPTIONAL_TABLES, *TABLES)
        if name in stored.layers
    }
    basis, trimmed, projection = (layers.pop(name, None) for name in OPTIONAL_TABLES)
    levels = None
    if level_metadata := json.loads(header.get("gene_levels", "null")):
        correlation = pd.DataFrame(stored.obsp["correlation"], stored.obs_names, stored.obs_names)
        levels = GeneLevels(**layers, correlation=correlation, **level_metadata)
    info = json.loads(header["info"])
    divides_batches = bool(header.get("divides_batches", True))
    topics = stored.obs.rename(columns=unquote) if header["format_version"] > 1 else stored.obs
    method: InferenceMethod = "lda"  # the file names it by the tables that it has
    if trimmed is not None:
        method = "topyfic"
    elif info.get("tool") == "cNMF":
        method = "cnmf"
    elif basis is not None:
        method = "basis"
    training_cells = {
        name: TrainingCells(
            header[f"cell_hashes_{index}"],
            pd.Series(header[f"gene_hashes_{index}"], stored.var_names),
        )
        for index, name in enumerate(json.loads(header.get("training_parts", "[]")))
    }
    return ModelParts(
        weights,
        stored.var,
        topics,
        settings,
        info,
        batch_factors=factors,
        basis=basis,
        gene_levels=levels,
        divides_batches=divides_batches,
        trimmed=trimmed,
        projection=projection,
        inference_method=method,
        training_cells=training_cells,
    )
