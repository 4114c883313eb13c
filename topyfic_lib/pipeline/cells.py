"""The cells that one notebook leaves for the next."""

import os
from collections import namedtuple
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote

import anndata
import pandas as pd
from anndata import AnnData

from ..columns import get_column, join_columns
from ..io.files import PathLike, convert_text_to_object, make_slug, write_atomically
from ..io.merge import merge_samples
from ..io.resolve import resolve_counts
from ..io.samples import infer_sample_name
from ..io.sheets import add_sample_sheet

if TYPE_CHECKING:  # its annotation stays quoted, as help() and Sphinx would evaluate it
    from .study import Study

Applied = namedtuple("Applied", ["participation", "obs", "umap"])


def _has_file_prefixes(obs: pd.DataFrame) -> bool:
    """Return whether ``obs["sample"]`` only names the files that `merge_samples` stacked."""
    return "sample" in obs and all(name.startswith(f"{x}:") for name, x in obs["sample"].items())


def name_samples(
    obs: pd.DataFrame,
    dataset: str,
    counts: Any,
    sheet: PathLike | None,
    sample_column: str,
    new_columns: Mapping[str, Sequence[str]],
    assay: str,
) -> pd.DataFrame:
    """Add the sample sheet, the study's new columns, ``sample`` and ``dataset`` to barcodes.

    Parameters
    ----------
    obs, dataset
        The barcodes' annotation, and the name of their dataset.
    counts, sheet, sample_column, new_columns, assay
        The dataset's keys in the study file. A single file gives its name to its sample.

    Returns
    -------
    pandas.DataFrame
        A copy of ``obs`` with these columns. If the samples did not come from the data's own
        column ``sample``, ``attrs["sample_source"]`` says where they came from.

    Examples
    --------
    >>> obs = pipeline.name_samples(adata.obs, "data", "a.h5ad", None, "sample", {}, "cells")
    """
    obs, source = obs.copy(), None
    if assay == "bulk" and sample_column == "sample" and _has_file_prefixes(obs):
        names = pd.Index([name.partition(":")[2] for name in obs.index])
        obs["sample"] = names if names.is_unique else obs.index
        source = "names of the bulk samples"
    elif assay == "bulk" and sample_column not in (*obs, *new_columns):
        obs[sample_column], source = obs.index, "names of the bulk samples"
    elif "sample" not in obs and sample_column == "sample":
        is_single_path = isinstance(counts, str | os.PathLike)
        obs["sample"] = infer_sample_name(counts) if is_single_path else dataset
        source = "file name" if is_single_path else "name of the dataset"
    elif sample_column != "sample" and sample_column in (*obs, *new_columns):
        source = f"column {sample_column!r}"
    if sheet:
        key = sample_column if sample_column in obs or "sample" not in obs else "sample"
        obs[sample_column] = get_column(obs, key)
        obs = add_sample_sheet(obs, sheet, sample_column)
    for new, sources in new_columns.items():
        obs[new] = join_columns(obs, sources)
    obs = obs.assign(
        sample=get_column(obs, sample_column, complete=True).astype(str), dataset=dataset
    )
    obs.attrs["sample_source"] = source
    return obs


def write_cells(adata: AnnData, path: PathLike) -> None:
    """Store cells as h5ad, with any column that is not numbers as categories.

    Parameters
    ----------
    adata, path
        The cells, and the file.

    Examples
    --------
    >>> pipeline.write_cells(adata, "cells.h5ad")
    """
    stored = AnnData(
        adata.X, convert_text_to_object(adata.obs), convert_text_to_object(adata.var), uns=adata.uns
    )
    stored.obsm = adata.obsm
    for table in (stored.obs, stored.var):
        for name in table.select_dtypes(exclude=["number", "bool", "category"]):
            table[name] = table[name].astype(str).where(table[name].notna()).astype("category")
        # HDF5 cannot hold a / in a name.
        table.columns = pd.Index([quote(str(name), " ()[]:,+") for name in table])
    with write_atomically(path) as scratch:
        stored.write_h5ad(scratch)


def open_cells(path: PathLike) -> AnnData:
    """Open what `write_cells` stored.

    Parameters
    ----------
    path
        The file.

    Returns
    -------
    anndata.AnnData
        The cells, with their matrix left on disk.

    Examples
    --------
    >>> cells = pipeline.open_cells(datasets["data"])
    """
    adata = anndata.read_h5ad(path, backed="r")
    adata.obs.columns = adata.obs.columns.map(unquote)
    return adata


def read_obs(datasets: Mapping[str, PathLike]) -> pd.DataFrame:
    """Read the annotation of preprocessed cells.

    Parameters
    ----------
    datasets
        Their files, by the name of the dataset.

    Returns
    -------
    pandas.DataFrame
        A row per cell. ``cell_key`` is ``dataset:barcode``, and so is the index for several files.

    Examples
    --------
    >>> obs = pipeline.read_obs(datasets)
    """
    tables = {name: open_cells(path).obs for name, path in datasets.items()}
    obs = pd.concat(x.assign(cell_key=f"{name}:" + x.index) for name, x in tables.items())
    return obs.set_axis(obs["cell_key"].to_numpy()) if len(tables) > 1 else obs


def read_cells(datasets: Mapping[str, PathLike], obs: pd.DataFrame) -> AnnData:
    """Read the counts of some preprocessed cells, and of no others.

    Parameters
    ----------
    datasets, obs
        The files, and those rows of their `read_obs` to read.

    Returns
    -------
    anndata.AnnData
        These cells, with the genes of all the datasets that they come from.

    Examples
    --------
    >>> cells = pipeline.read_cells(datasets, pipeline.read_obs(datasets).head(100))
    """
    parts: dict[str, AnnData] = {}
    keys: list[str] = []
    for name in [name for name in datasets if (obs["dataset"] == name).any()]:
        counts = resolve_counts(open_cells(datasets[name]))
        dataset_keys = f"{name}:" + counts.obs.index
        is_selected = dataset_keys.isin(obs["cell_key"])
        parts[name] = counts.select_cells(is_selected).to_anndata()
        keys.extend(dataset_keys[is_selected])
    adata = merge_samples(parts)
    adata.obs = obs.iloc[pd.Index(obs["cell_key"]).get_indexer(pd.Index(keys))].copy()
    return adata


def stored_applied(study: "Study | PathLike", comparison: str = "") -> Applied:  # noqa: UP037
    """Read the cells of a comparison, as its chapter stored them.

    Parameters
    ----------
    study, comparison
        The study and the comparison's name, or only the path of its ``cells.h5ad``.

    Returns
    -------
    tuple of pandas.DataFrame
        The cells' ``participation``, their annotation ``obs``, and their ``umap``.

    Examples
    --------
    >>> participation, obs, umap = pipeline.stored_applied(pipeline.read_study(), "topic")
    """
    if not isinstance(study, str | os.PathLike):
        study = study.derived / f"analyse-{make_slug(comparison)}" / "cells.h5ad"
    adata = open_cells(study)
    umap = pd.DataFrame(adata.obsm["X_umap"], adata.obs_names.rename("cell"), ["UMAP 1", "UMAP 2"])
    participation = pd.DataFrame(adata.X[:], adata.obs_names, adata.var_names)
    participation.attrs = dict(adata.uns)
    return Applied(participation, adata.obs, umap)
