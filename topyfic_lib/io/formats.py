"""One reader per layout of count files. Each returns cells x genes, uninterpreted."""

import re
import warnings
from pathlib import Path
from typing import Any, Literal

import anndata
import h5py
import hdf5plugin  # noqa: F401 (registers Blosc, with which simpleaf compresses its h5ad files)
import pandas as pd
from anndata import AnnData
from scipy import sparse

from ..errors import InputError, issue_warning, list_names
from .counts import load_csr
from .features import is_row_numbers
from .matrix_directory import read_matrix_directory
from .matrix_market import open_binary, read_header
from .matrix_table import MatrixTable, read_matrix_table
from .quantifications import convert_quantification, is_quantification
from .resolve import PARTIAL_LAYER
from .text import reject_dates

Orientation = Literal["rows", "columns"]
_GENE = re.compile(
    r"(?i)ENS[A-Z]*G\d+.*|mt-\w+|rp[sl]\d+\w?|actb|gapdh|malat1|b2m|cd\d+\w?|gene.?\d+"
)
_CELL = re.compile(r"(?i:cell|sample).*\d|.*[ACGTN]{10,}.*|GSM\d+.*|\d\d_\d\d_\d\d.*")
# The column of ``var`` for each dataset of Cell Ranger's HDF5. The column "" becomes the index.
_COLUMN_OF_DATASET = {
    "features/name": "",
    "gene_names": "",
    "features/genome": "genome",
    "features/id": "gene_ids",
    "genes": "gene_ids",
    "features/feature_type": "feature_types",
}


def is_empty_matrix(path: Path) -> bool:
    """Return whether the ``.mtx`` or ``.h5`` file that Cell Ranger wrote has no cells."""
    if path.suffix == ".h5":
        with h5py.File(path) as file:
            return not file["matrix/barcodes"].size
    with open_binary(path) as stream:
        return not stream.read(1) or 0 in read_header(path).shape


def read_file(path: Path, genes_in: Orientation | None, layer: str | None, backed: bool) -> AnnData:
    """Read ``path`` with the reader for its suffix."""
    suffix = path.suffix.lower()
    if re.search(
        r"(?i)\.(?:(?:h5ad|h5|hdf5|h5mu|loom|rds|xlsx|tar)\.gz|zip|tar|tgz|bz2)$", path.name
    ):
        raise InputError(f"{path} is compressed or an archive. Unpack it first.")
    if suffix == ".zarr":
        import zarr

        return (
            _open_anndata(zarr.open_group(path, mode="r"), path)
            if backed
            else anndata.read_zarr(path)
        )
    if suffix == ".h5ad":
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # warnings about old encodings and duplicate names
            return _open_anndata(h5py.File(path), path) if backed else _read_h5ad(path)
    if suffix == ".h5mu":
        return _read_mudata(path)
    if suffix in (".h5", ".hdf5"):
        return _read_cell_ranger_h5(path)
    if suffix == ".loom":
        return _read_loom(path, layer)
    if suffix in (".rds", ".rda", ".rdata", ".h5seurat"):
        raise InputError(
            f"{path} is an R object. Export its counts as the manual's page on inputs shows."
        )
    if ".mtx" in path.suffixes:
        return read_matrix_directory(path)
    return _read_text_table(path, genes_in, layer)


def _read_h5ad(path: Path) -> AnnData:
    adata = anndata.read_h5ad(path)
    if adata.raw is not None and is_row_numbers(adata.raw.var_names):
        # SeuratDisk does not encode raw/var as a data frame, so anndata ignores it.
        with h5py.File(path) as file:
            var = file.get("raw/var")
            index = var.get(var.attrs.get("_index", "_index")) if hasattr(var, "keys") else None
            if isinstance(index, h5py.Dataset):
                adata.raw = AnnData(adata.raw.X, var=pd.DataFrame(index=index.asstr()[:]))
    return adata


def _read_mudata(path: Path) -> AnnData:
    """Read the RNA of a MuData file, with the annotation that its modalities share."""
    with h5py.File(path) as file:
        names = list(file["mod"])
        rna_names = [
            name for name in names if re.fullmatch(r"(?i).*rna.*|gex|gene.?expression", name)
        ]
        if len(rna_names) != 1:
            raise InputError(f"{path} must have one modality of RNA, but has {list_names(names)}.")
        modality = file["mod"][rna_names[0]]
        shared_obs = anndata.io.read_elem(file["obs"])
        keys = ("X", "obs", "var", "layers", "raw")
        adata = AnnData(
            **{key: anndata.io.read_elem(modality[key]) for key in keys if key in modality}
        )
    new_columns = [name for name in shared_obs if name not in adata.obs and ":" not in name]
    adata.obs = adata.obs.join(shared_obs.loc[~shared_obs.index.duplicated(), new_columns])
    return adata


def _read_transposed(matrix: h5py.Dataset) -> sparse.csr_matrix:
    starts = range(0, matrix.shape[1], 512)
    return sparse.vstack([load_csr(matrix[:, i : i + 512].T) for i in starts], "csr")


def _read_loom(path: Path, layer: str | None) -> AnnData:
    """Read a loom file a block of cells at a time. The key of the cell names varies by writer."""
    with h5py.File(path) as file:
        X = _read_transposed(file["matrix"])
        layers = {
            name: _read_transposed(matrix)
            for name, matrix in file.get("layers", {}).items()
            if name == layer or not re.fullmatch(PARTIAL_LAYER, name)
        }
        obs, var = (
            pd.DataFrame(
                {
                    name: values.asstr("utf-8")[:] if values.dtype.kind in "OS" else values[:]
                    for name, values in file[group].items()
                    if values.ndim == 1 and not values.dtype.names
                },
                pd.RangeIndex(row_count).astype(str),
            )
            for group, row_count in zip(("col_attrs", "row_attrs"), X.shape, strict=True)
        )
    if names := list(obs.filter(regex=r"(?i)^(?:cell_?(?:ids?|names?)|obs_names|barcodes?)$")):
        obs = obs.set_index(obs.pop(names[0]).astype(str)).rename_axis(None)
    return AnnData(X, obs, var, layers=layers)


def _open_anndata(store: Any, path: Path) -> AnnData:
    """Open X, layers and raw without reading them; anndata's own backed mode loads layers."""
    if "encoding-type" not in store.attrs:  # before anndata 0.8, when files were small
        return _read_h5ad(path) if path.is_file() else anndata.read_zarr(path)

    def open_matrix(item: Any) -> Any:
        return item if hasattr(item, "shape") else anndata.io.sparse_dataset(item)

    elements = {
        name: anndata.io.read_elem(store[name]) for name in ("obs", "var", "uns") if name in store
    }
    elements["layers"] = {
        name: open_matrix(store["layers"][name]) for name in store.get("layers", [])
    }
    if "raw/X" in store:
        elements["raw"] = {
            "X": open_matrix(store["raw/X"]),
            "var": anndata.io.read_elem(store["raw/var"]),
        }
    return AnnData(open_matrix(store["X"]) if "X" in store else None, **elements)


def _read_cell_ranger_h5(path: Path) -> AnnData:
    """Read Cell Ranger's HDF5: one group `matrix` or, before version 3, a group for each genome.

    `scanpy.read_10x_h5` raises an error for a file of the older format with several genomes.
    """
    with h5py.File(path) as file:
        groups = [x for x in file.values() if isinstance(x, h5py.Group) and "barcodes" in x]
        if not groups:
            raise InputError(f"{path} is an HDF5 file, but not Cell Ranger's.")
        if len(groups) > 1:
            issue_warning(
                f"{path.name} holds the genomes {list_names(file)}; the genes of all are kept."
            )
        genomes = []
        for group in groups:
            arrays = tuple(group[name][:] for name in ("data", "indices", "indptr"))
            var = pd.DataFrame(
                {
                    column: group[dataset].asstr()[:]
                    for dataset, column in _COLUMN_OF_DATASET.items()
                    if dataset in group
                }
            )
            obs = pd.DataFrame(index=group["barcodes"].asstr()[:])
            X = sparse.csr_matrix(arrays, (len(obs), len(var)))
            genomes.append(AnnData(X, obs, var.set_index("").rename_axis(None)))
    return genomes[0] if len(genomes) == 1 else anndata.concat(genomes, axis="var")


def _infer_orientation(table: MatrixTable, path: Path) -> Orientation:
    def score_names(names: pd.Index) -> int:
        return int(names.str.fullmatch(_GENE).any()) - int(names.str.fullmatch(_CELL).mean() > 0.5)

    score = score_names(table.rows.index) - score_names(table.columns)
    if not score:
        if re.search("(?i)gene|symbol", table.index_name):
            score += 1
        if re.search("(?i)cell|barcode|sample|fov", table.index_name):
            score -= 1
    if not score:
        raise InputError(
            f"{path}: are the genes the rows ({list_names(table.rows.index, 3)}) or the columns "
            f"({list_names(table.columns, 3)})? Set genes_in to rows or columns."
        )
    return "rows" if score > 0 else "columns"


def _read_text_table(path: Path, genes_in: Orientation | None, layer: str | None) -> AnnData:
    table = read_matrix_table(path)
    rows = table.rows
    columns = pd.DataFrame(index=table.columns)
    if is_quantification(table):
        adata = convert_quantification(table, path, layer)
    elif (genes_in or _infer_orientation(table, path)) == "rows":
        # A copy of the index as a column lets `gene_column` select it.
        if table.index_name and table.index_name not in rows and rows.shape[1]:
            rows = rows.assign(**{table.index_name: rows.index})
        adata = AnnData(table.X.T.tocsr(), columns, rows)
    else:
        if rows.index.has_duplicates and rows.shape[1]:  # CosMx numbers the cells of each field
            rows = rows.set_axis(rows.index + "_" + rows.iloc[:, 0].to_numpy())
        adata = AnnData(table.X, rows, columns)
    reject_dates(list(adata.var_names), path)
    return adata
