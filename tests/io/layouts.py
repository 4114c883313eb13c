"""Writers of each tool's layout. Each takes a directory and cells x genes counts by symbol."""

import gzip
from zlib import crc32

import anndata
import h5py
import hdf5plugin
import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse
from scipy.io import mmwrite


def make_ids(counts):
    return [f"ENSMUSG{crc32(symbol.encode()):011}" for symbol in counts.columns]


def split_thirds(counts):
    return counts // 3, counts // 3, counts - counts // 3 * 2


def write_lines(path, *columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join("\t".join(row) + "\n" for row in zip(*columns, strict=True)))


def write_matrix(path, values):
    path.parent.mkdir(parents=True, exist_ok=True)
    mmwrite(path, sparse.coo_matrix(np.asarray(values)), symmetry="general")


def write_cell_ranger(directory, counts, ids=None):
    write_lines(directory / "barcodes.tsv", counts.index)
    ids = ids or make_ids(counts)
    write_lines(directory / "features.tsv", ids, counts.columns, ["chr1"] * len(ids))
    write_matrix(directory / "matrix.mtx", counts.T)
    return directory


def write_gzipped_cell_ranger(directory, counts):
    write_cell_ranger(directory / "outs/raw_feature_bc_matrix", counts + 1)
    for path in write_cell_ranger(directory / "outs/filtered_feature_bc_matrix", counts).glob("*"):
        path.with_name(f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()
    return directory


def write_lists_with_headers(directory, counts):
    write_cell_ranger(directory, counts)
    write_lines(directory / "barcodes.tsv", ["x", *counts.index])
    write_lines(directory / "features.tsv", ["id", *make_ids(counts)], ["symbol", *counts.columns])
    return directory


def write_cell_ranger_h5(directory, counts):
    X = sparse.csr_matrix(counts.assign(CD3=9))
    features = {"id": [*make_ids(counts), "ab"], "name": [*counts.columns, "CD3"]}
    features["genome"] = ["mm10"] * X.shape[1]
    features["feature_type"] = ["Gene Expression"] * counts.shape[1] + ["Antibody Capture"]
    with h5py.File(directory / "filtered_feature_bc_matrix.h5", "w") as file:
        for name in ("data", "indices", "indptr"):
            file[f"matrix/{name}"] = getattr(X, name)
        file["matrix/shape"] = X.shape[::-1]
        file["matrix/barcodes"] = np.array(counts.index, "S")
        for name, values in features.items():
            file[f"matrix/features/{name}"] = np.array(values, "S")
    for name in ("raw_feature_bc_matrix.h5", "molecule_info.h5"):
        (directory / name).touch()
    return directory


def write_kallisto(directory, counts, subdirectory="counts_unfiltered", *, nac=False):
    prefix = directory / subdirectory / "cells_x_genes"
    names = {"barcodes": counts.index, "genes": make_ids(counts), "genes.names": counts.columns}
    for name, values in names.items():
        write_lines(prefix.with_suffix(f".{name}.txt"), values)
    matrices = {"": counts}
    if nac:
        matrices = dict(
            zip([".mature", ".nascent", ".ambiguous"], split_thirds(counts), strict=True)
        )
    for suffix, values in matrices.items():
        write_matrix(prefix.with_suffix(f"{suffix}.mtx"), values)
    return directory


def write_kallisto_nac_filtered(directory, counts):
    """`kb count --workflow nac --filter --cellranger`."""
    write_kallisto(directory, counts + 1, nac=True)
    write_kallisto(directory, counts, "counts_filtered", nac=True)
    (directory / "counts_filtered/cells_x_genes.genes.names.txt").unlink()
    write_cell_ranger(directory / "counts_filtered/cellranger_processed", counts // 3)
    return directory


def write_alevin_fry(directory, counts):
    ids = make_ids(counts)
    quant_directory = directory / "simpleaf_quant" / "af_quant"
    columns = [name + suffix for suffix in ("", "-U", "-A") for name in ids]
    write_lines(quant_directory / "alevin/quants_mat_rows.txt", counts.index)
    write_lines(quant_directory / "alevin/quants_mat_cols.txt", columns)
    write_lines(quant_directory / "gene_id_to_name.tsv", ids, counts.columns)
    write_matrix(quant_directory / "alevin/quants_mat.mtx", np.hstack(split_thirds(counts)))
    return directory


def write_simpleaf_h5ad(directory, counts):
    var = pd.DataFrame({"gene_symbol": counts.columns}, make_ids(counts))
    path = directory / "af_quant/alevin/quants.h5ad"
    path.parent.mkdir(parents=True)
    AnnData(sparse.csr_matrix(counts), counts[[]], var).write_h5ad(path)
    with h5py.File(path, "r+") as file:
        file.create_dataset("X/data", data=np.array(file.pop("X/data")), **hdf5plugin.Blosc())
    return directory


def write_split_pipe(directory, counts):
    genes = pd.DataFrame({"gene_id": make_ids(counts), "gene_name": counts.columns, "genome": "m"})
    matrices = {
        "all-sample/DGE_filtered": counts,
        "all-sample/DGE_unfiltered": counts + 1,
        "a/DGE_filtered": counts[:2],
        "b/DGE_filtered": counts[2:],
    }
    for name, values in matrices.items():
        write_matrix(directory / name / "count_matrix.mtx", values)
        genes.to_csv(directory / name / "all_genes.csv", index=False)
        cells = values[[]].assign(sample="a").rename_axis("bc_wells")
        cells.to_csv(directory / name / "cell_metadata.csv")
    return directory


def write_mudata(directory, counts):
    with h5py.File(directory / "x.h5mu", "w") as file:
        anndata.io.write_elem(file, "obs", counts[[]].assign(donor=1))
        for name, values in {"prot": counts.iloc[:, :1], "rna": counts}.items():
            anndata.io.write_elem(file.require_group("mod"), name, AnnData(values))
    return directory / "x.h5mu"


def write_loom(directory, counts, cell_key="obs_names", gene_key="var_names"):
    with h5py.File(directory / "x.loom", "w") as file:
        file["matrix"] = counts.T.to_numpy()
        file["layers/spliced"] = counts.T.to_numpy() // 2
        file[f"row_attrs/{gene_key}"] = np.array(counts.columns, "S")
        file[f"col_attrs/{cell_key}"] = np.array(counts.index, "S")
    return directory / "x.loom"


def write_kallisto_loom(directory, counts):
    return write_loom(directory, counts, "barcode", "target_name")


def write_h5ad(path, counts, var):
    AnnData(sparse.csr_matrix(np.asarray(counts)), counts[[]], var).write_h5ad(path)
    return path


def write_seurat_disk(directory, counts):
    path = write_h5ad(directory / "x.h5ad", counts - 6.5, counts.T[[]])
    with h5py.File(path, "a") as file:
        file.attrs.clear()
        file.pop("raw", None)
        anndata.io.write_elem(file.require_group("raw"), "X", sparse.csr_matrix(counts))
        file.create_dataset("raw/var/_index", data=list(counts), dtype=h5py.string_dtype())
        file["raw/var"].attrs["_index"] = "_index"
    return path


def write_cellxgene(directory, counts):
    var = pd.DataFrame({"feature_name": counts.columns, "feature_type": "lncRNA"}, make_ids(counts))
    return write_h5ad(directory / "x.h5ad", counts, var)


def write_antibodies_by_name(directory, counts):
    counts = counts.assign(CD3_TotalSeqB=500)
    return write_h5ad(directory / "x.h5ad", counts, counts.T[[]])


def write_table_with_summary_rows(directory, counts):
    table = counts.T.rename_axis("gene_name").reset_index()
    table.index = pd.Index(make_ids(counts), name="gene_id")
    table.loc["__no_feature"] = ["", *[9000] * len(counts)]
    table.to_csv(directory / "x.tsv", sep="\t")
    return directory / "x.tsv"


def write_table_with_coordinates(directory, counts):
    extra_columns = {"center_x": np.linspace(-9.5, 9.25, len(counts)), "Blank-7": 1}
    counts.assign(**extra_columns).rename_axis("cell").to_csv(directory / "x.csv")
    return directory / "x.csv"


WRITERS = [
    write_cell_ranger,
    write_gzipped_cell_ranger,
    write_lists_with_headers,
    write_cell_ranger_h5,
    write_kallisto,
    write_kallisto_nac_filtered,
    write_kallisto_loom,
    write_alevin_fry,
    write_simpleaf_h5ad,
    write_split_pipe,
    write_mudata,
    write_loom,
    write_seurat_disk,
    write_cellxgene,
    write_antibodies_by_name,
    write_table_with_summary_rows,
    write_table_with_coordinates,
]
