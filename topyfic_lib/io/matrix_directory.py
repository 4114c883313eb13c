"""A Matrix Market file with its lists of barcodes and genes, in each pipeline's layout."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import csr_matrix

from ..errors import InputError
from . import sidecars
from .matrix_market import Header, read_header, read_matrix
from .samples import find_sidecar_file
from .text import read_lines, read_names, read_table

_BARCODE = r".*[ACGT]{8}.*"
_LIST_HEADER = r'(?i)"?(?:|x|0|V1|ids?|(?:cell|gene|feature|barcode)s?[ _.]?(?:ids?|names?)?)"?'


def _find_sibling_file(matrix_path: Path, *names: str) -> Path | None:
    """Return the first sibling of ``matrix_path`` that has one of ``names``, prefixed or not."""
    stem = re.sub(r"(?:count_)?(?:matrix|DGE)?\.mtx.*$", "", matrix_path.name)
    prefixes = stem, f"{stem}_", f"{stem}.", f"{stem.partition('.')[0]}.", ""
    candidates = (f"{p}{name}{gz}" for p in prefixes for name in names for gz in ("", ".gz"))
    return next(filter(Path.is_file, map(matrix_path.with_name, candidates)), None)


def _read_fields(path: Path) -> pd.DataFrame:
    rows = [line.rstrip("\n").split("\t") for line in read_lines(path) if line.strip()]
    return pd.DataFrame(rows or None, columns=None if rows else [0])


def _read_counts(
    matrix_path: Path, header: Header, cell_count: int, gene_count: int, *, transpose: bool
) -> csr_matrix:
    """Return cells x genes, if ``header.shape`` agrees with ``cell_count`` and ``gene_count``."""
    if header.shape != ((gene_count, cell_count) if transpose else (cell_count, gene_count)):
        raise InputError(
            f"{matrix_path} has {header.shape[0]} rows and {header.shape[1]} columns, but its "
            f"barcode and gene files list {cell_count} cells and {gene_count} genes."
        )
    return read_matrix(matrix_path, header, transpose=transpose)


def read_matrix_directory(matrix_path: Path) -> AnnData:
    """Read the matrix of Cell Ranger, STARsolo, split-pipe, kallisto or alevin-fry."""
    header = read_header(matrix_path)
    shape = header.shape
    if genes_path := _find_sibling_file(matrix_path, sidecars.SPLIT_PIPE_GENES_FILE):
        return _read_split_pipe(matrix_path, header, genes_path)
    genes_path = _find_sibling_file(matrix_path, *sidecars.GENE_FILES)
    barcodes_path = _find_sibling_file(matrix_path, *sidecars.BARCODE_FILES)
    if genes_path is None or barcodes_path is None:
        missing_file = "features.tsv or genes.tsv" if genes_path is None else "barcodes.tsv"
        raise InputError(f"{matrix_path} has no {missing_file} in its directory.")
    barcodes = _read_fields(barcodes_path)
    features = _read_fields(genes_path)
    obs = pd.DataFrame(index=pd.Index(barcodes[0]))
    if "quants_mat" in genes_path.name:
        X, features = _read_alevin(matrix_path, header, len(obs), features)
    elif ".txt" in genes_path.name and shape == (len(obs), len(features)):
        X, obs, features = _read_kallisto(matrix_path, header, obs, features)
    else:
        # A list that R or pandas wrote begins with a header.
        if len(obs) - 1 in shape and _has_header(obs.index):
            obs = obs[1:]
        if len(features) - 1 in shape and _has_header(features[0]):
            features = features[1:]
        transpose = shape != (len(obs), len(features)) or shape[0] == shape[1]
        X = _read_counts(matrix_path, header, len(obs), len(features), transpose=transpose)
    var = features.filter([0, 2]).rename(columns={0: "gene_ids", 2: "feature_types"})
    var.index = pd.Index(features.get(1, features[0]).replace("", None).fillna(features[0]))
    return AnnData(X, obs.rename_axis(None), var.rename_axis(None))


def _has_header(names: pd.Index | pd.Series) -> bool:
    """Return whether the first name is a header, or the only one that is not a barcode or an id."""
    first_name, *next_names = list(names[:3])
    patterns = _BARCODE, r".*\d.*"
    is_outlier = any(
        not re.fullmatch(pattern, first_name)
        and all(re.fullmatch(pattern, name) for name in next_names)
        for pattern in patterns
    )
    return bool(re.fullmatch(_LIST_HEADER, first_name)) or (is_outlier and bool(next_names))


def _read_split_pipe(matrix_path: Path, header: Header, genes_path: Path) -> AnnData:
    var = read_table(genes_path)
    var = var.set_index(var["gene_name"].fillna(var["gene_id"])).drop(columns="gene_name")
    if not (cells_path := _find_sibling_file(matrix_path, sidecars.SPLIT_PIPE_CELLS_FILE)):
        cell_count = min(header.shape[0], header.entry_count)  # each cell has at least one entry
        obs = pd.DataFrame(index=np.arange(cell_count).astype(str))
    else:
        obs = pd.read_csv(cells_path, index_col=0, dtype={"bc_wells": str, "sample": str})
    X = _read_counts(matrix_path, header, len(obs), len(var), transpose=False)
    return AnnData(X, obs.rename_axis(None), var.rename_axis(None))


def _read_kallisto(
    matrix_path: Path, header: Header, obs: pd.DataFrame, genes: pd.DataFrame
) -> tuple[csr_matrix, pd.DataFrame, pd.DataFrame]:
    """Add the symbols and sample prefixes. After the workflow `nac`, sum the splicing states."""
    X = _read_counts(matrix_path, header, len(obs), len(genes), transpose=False)
    if ".ambiguous." in matrix_path.name:
        for state in sidecars.KALLISTO_SPLICING_STATES:
            path = matrix_path.with_name(matrix_path.name.replace(".ambiguous.", f".{state}."))
            X = X + _read_counts(path, read_header(path), len(obs), len(genes), transpose=False)
    # After `--workflow nac --filter`, only the unfiltered directory has the file of symbols.
    unfiltered_directory = (
        matrix_path.absolute().parents[1] / sidecars.KALLISTO_UNFILTERED_DIRECTORY
    )
    for directory in (matrix_path.parent, unfiltered_directory):
        ids_path = _find_sibling_file(directory / matrix_path.name, sidecars.KALLISTO_GENES_FILE)
        symbols_path = _find_sibling_file(
            directory / matrix_path.name, sidecars.KALLISTO_SYMBOLS_FILE
        )
        if ids_path and symbols_path and 1 not in genes:
            genes[1] = genes[0].map(
                dict(zip(read_names(ids_path), read_names(symbols_path), strict=False))
            )
    # `kb count --batch-barcodes` writes the prefixes.
    if prefixes_path := _find_sibling_file(matrix_path, sidecars.KALLISTO_PREFIXES_FILE):
        prefixes = pd.Index(_read_fields(prefixes_path)[0])
        obs = pd.DataFrame(index=prefixes + obs.index)
        if not find_sidecar_file(matrix_path, sidecars.KALLISTO_SAMPLE_BARCODES_FILE):
            obs["sample"] = prefixes
    return csr_matrix(X), obs, genes


def _read_alevin(
    matrix_path: Path, header: Header, cell_count: int, genes: pd.DataFrame
) -> tuple[csr_matrix, pd.DataFrame]:
    """Sum each gene's spliced, unspliced and ambiguous columns, and add the symbols."""
    is_tripled = header.shape[1] == 3 * len(genes)
    column_count = 3 * len(genes) if is_tripled else len(genes)
    X = _read_counts(matrix_path, header, cell_count, column_count, transpose=False)
    gene_count, remainder = divmod(column_count, 3)
    unspliced = slice(gene_count, 2 * gene_count)
    if is_tripled or (not remainder and genes[0][unspliced].str.endswith("-U").all()):
        X = X[:, :gene_count] + X[:, unspliced] + X[:, 2 * gene_count :]
        genes = genes[:gene_count].copy()
    if symbols_path := find_sidecar_file(matrix_path, sidecars.ALEVIN_SYMBOLS_FILE):
        genes[1] = genes[0].map(dict(_read_fields(symbols_path)[[0, 1]].to_numpy()))
    return X, genes
