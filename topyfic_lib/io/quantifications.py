"""The tables of one sample that bulk quantifiers write, in which one column holds the counts."""

from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

from ..errors import InputError, format_unknown_name_error, list_names
from .counts import ESTIMATED
from .features import classify_non_genes, match_majority
from .matrix_table import STAR_COLUMNS, MatrixTable
from .samples import infer_sample_name

SOURCE_COLUMN = "source_column"  # key of ``uns``
_ESTIMATE_COLUMNS = ["NumReads", "expected_count", "est_counts"]  # salmon, RSEM and kallisto
_TRANSCRIPT_ID = r"ENS[A-Z]*T\d{11}.*|[NX][MR]_\d+.*"
MIN_STRANDED_FRACTION = 0.8
"""Minimum fraction of the reads on the majority strand of a stranded library."""
MAX_UNSTRANDED_FRACTION = 0.6
"""Maximum fraction of the reads on the majority strand of an unstranded library."""


def is_quantification(table: MatrixTable) -> bool:
    """Return whether the columns of ``table`` are measures of one sample."""
    return table.columns.isin(_ESTIMATE_COLUMNS).sum() == 1 or set(STAR_COLUMNS) <= {*table.columns}


def _select_strand(table: MatrixTable, path: Path) -> str:
    """Return STAR's column for the strandedness of the library."""
    gene_indices = np.delete(
        np.arange(len(table.rows)), classify_non_genes(table.rows).index.to_numpy(int)
    )
    totals = pd.Series(np.ravel(table.X[gene_indices].sum(axis=0)), table.columns)[STAR_COLUMNS[1:]]
    fraction = totals.max() / max(totals.sum(), 1)
    if MAX_UNSTRANDED_FRACTION < fraction < MIN_STRANDED_FRACTION:
        raise InputError(
            f"{path}: one strand has {fraction:.0%} of the reads, so the library could be stranded "
            f"or unstranded. Choose one of {list_names(STAR_COLUMNS)} with `layer`."
        )
    return str(totals.idxmax()) if fraction >= MIN_STRANDED_FRACTION else STAR_COLUMNS[0]


def convert_quantification(table: MatrixTable, path: Path, column: str | None) -> AnnData:
    """Return ``column`` of ``table``, by default that of the counts, as one sample."""
    estimate_columns = table.columns.intersection(_ESTIMATE_COLUMNS)
    column = column or (
        estimate_columns[0] if len(estimate_columns) else _select_strand(table, path)
    )
    if column not in table.columns:
        raise InputError(f"{path}: {format_unknown_name_error('layer', column, table.columns)}")
    var = table.rows
    if table.index_name == "transcript_id" and "gene_id" in var:  # RSEM's isoforms, summed by gene
        var = pd.DataFrame(index=pd.Index(var["gene_id"].to_numpy()))
    if match_majority(var.index, _TRANSCRIPT_ID):
        raise InputError(
            f"{path} counts transcripts, such as {var.index[0]!r}, and not genes. Pass the table "
            "of genes (salmon writes quant.genes.sf with --geneMap), or sum them with tximport."
        )
    uns = {SOURCE_COLUMN: column, ESTIMATED: column in estimate_columns}
    X = table.X[:, [table.columns.get_loc(column)]].T.tocsr()
    obs = pd.DataFrame(index=[infer_sample_name(path)])
    return AnnData(X, obs, var.drop(columns="transcript_id(s)", errors="ignore"), uns=uns)
