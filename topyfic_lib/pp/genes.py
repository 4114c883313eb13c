"""Selection of genes by name, and quality control metrics of cells."""

import re

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray

from ..io.counts import Counts
from ..io.features import ENSEMBL, MITOCHONDRIAL, RIBOSOMAL, list_gene_keys, match_majority
from ..io.gene_matching import normalise_gene_names
from ..io.resolve import resolve_counts

FRACTION_METRICS = ("mito_share", "ribo_share")  # columns of `cell_metrics` that range from 0 to 1


def find_gene_aliases(var: pd.DataFrame) -> pd.Index | None:
    """Return the Ensembl ids of genes named by symbol, or the symbols of genes named by id."""
    primary_key, *alternative_keys = list_gene_keys(var)
    is_id = match_majority(primary_key, ENSEMBL)
    return next((key for key in alternative_keys if match_majority(key, ENSEMBL) != is_id), None)


def match_gene_pattern(var: pd.DataFrame, pattern: str) -> NDArray[np.bool_]:
    """Mark the genes of which any name or id begins with the regular expression."""
    match_name = re.compile(pattern).match
    return np.any(
        [[bool(match_name(str(x))) for x in names] for names in list_gene_keys(var)], axis=0
    )


def mark_named_genes(
    var: pd.DataFrame, names: list[str]
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Mark the genes that have one of the names or ids, and the names that some gene has."""
    query = normalise_gene_names(pd.Index(names, dtype=object))
    keys = [normalise_gene_names(key) for key in list_gene_keys(var)]
    is_selected = np.any([key.isin(query) for key in keys], axis=0)
    return is_selected, np.any([query.isin(key) for key in keys], axis=0)


def cell_metrics(data: AnnData | Counts) -> pd.DataFrame:
    """Compute the standard quality control metrics of each cell.

    Parameters
    ----------
    data
        An AnnData of cells x genes raw counts. It is not changed.

    Returns
    -------
    pandas.DataFrame
        A row per cell, with its number of UMIs (``n_counts``) and of detected genes (``n_genes``),
        and the shares of its UMIs, from 0 to 1, that are from mitochondrial genes (``mito_share``)
        and from ribosomal protein genes (``ribo_share``).

    Examples
    --------
    >>> adata.obs = adata.obs.assign(**tf.pp.cell_metrics(adata))
    """
    counts = data if isinstance(data, Counts) else resolve_counts(data)
    patterns = ("", MITOCHONDRIAL, RIBOSOMAL)  # the empty pattern matches every gene
    indicators = np.array([match_gene_pattern(counts.var, x) for x in patterns], np.float32).T
    chunk_totals = counts.map_chunks(
        lambda X, _: np.column_stack([np.diff(X.indptr), X @ indicators])
    )
    gene_counts, depths, mito_counts, ribo_counts = np.vstack(list(chunk_totals)).T
    denominators = np.maximum(depths, 1e-12)
    columns = {
        "n_counts": depths,
        "n_genes": gene_counts.astype(int),
        "mito_share": mito_counts / denominators,
        "ribo_share": ribo_counts / denominators,
    }
    return pd.DataFrame(columns, counts.obs.index)
