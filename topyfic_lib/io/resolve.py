"""Interpreting an AnnData: its matrix of counts, its genes and its samples."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from ..errors import InputError, format_unknown_name_error, issue_warning, list_names
from .count_evidence import Assessment, assess_values
from .counts import (
    DECISIONS,
    ESTIMATED,
    FLAGS,
    NON_GENES,
    NORMALISED,
    Cells,
    Counts,
    check_sparse_indices,
    convert_to_csr,
    load_csr,
)
from .features import classify_non_genes, is_row_numbers, resolve_gene_names
from .gene_matching import GeneMatch
from .samples import resolve_samples

DEFAULT_NAME = "data"  # of the row of decisions, until the name of the file is known
SAMPLED_CELL_COUNT = 300
COUNT_LAYER = r"(?i)(?:raw|umi)?[_. ]?counts?(?:[_. ]?(?:raw|rna))?|raw|umis?"
# velocyto, scVelo, kallisto and alevin-fry store the reads of each splicing state in a layer.
PARTIAL_LAYER = r"(?i).*(?:spliced|ambiguous|mature|nascent|spanning).*"
_LAYER_HINT = (
    "`layer` (an argument of `read_counts`, a key of the study file, and --layer for `topyfic "
    "init`)"
)
_NORMALISED_HINT = (
    "To use non-negative values unchanged, declare them: `normalised: true` in the study file, "
    '--normalised for `topyfic init`, adata.uns["normalised"] = True in Python.'
)


def _load_table(table: Any) -> pd.DataFrame:
    """Return ``obs`` or ``var`` in memory; `anndata.experimental.read_lazy` leaves them on disk."""
    return table if isinstance(table, pd.DataFrame) else table.to_memory()


@dataclass
class GeneTable:
    """The features of a matrix, with their names resolved and the non-genes identified.

    Names are resolved on first use, so an ambiguous ``var`` of an unused matrix raises no error.
    """

    source_var: pd.DataFrame
    requested_gene_column: str | None

    @cached_property
    def _resolution(self) -> tuple[pd.DataFrame, str | None]:
        return resolve_gene_names(_load_table(self.source_var), self.requested_gene_column)

    @property
    def var(self) -> pd.DataFrame:
        """``source_var``, indexed by the resolved names."""
        return self._resolution[0]

    @property
    def gene_column(self) -> str | None:
        """The column that supplied the names, or None for the index."""
        return self._resolution[1]

    @cached_property
    def non_genes(self) -> pd.Series:
        """The result of `classify_non_genes`."""
        return classify_non_genes(self.var)

    @cached_property
    def gene_indices(self) -> Cells:
        """The indices of the genes among the features."""
        return np.delete(np.arange(len(self.var)), self.non_genes.index.to_numpy(int))


@dataclass(eq=False)
class Candidate:
    """A matrix of an AnnData that could hold the counts. ``name`` is its value of ``layer``."""

    name: str
    label: str
    matrix: Any
    genes: GeneTable

    @cached_property
    def sample(self) -> sparse.csr_matrix:
        """The genes' values in evenly spaced cells."""
        check_sparse_indices(self.matrix, self.label, rows_only=True)
        rows = np.unique(np.linspace(0, self.matrix.shape[0] - 1, SAMPLED_CELL_COUNT).astype(int))
        sample = load_csr(self.matrix[rows], self.label).astype(float)
        sample = sample[:, self.genes.gene_indices] if len(self.genes.non_genes) else sample
        sample.sum_duplicates()
        sample.eliminate_zeros()
        return sample

    @cached_property
    def assessment(self) -> Assessment:
        """The result of `assess_values`."""
        return assess_values(self.sample)

    def has_same_values(self, other: Candidate) -> bool:
        """Return whether the sampled cells are equal in both matrices."""
        return self.sample.shape == other.sample.shape and not (self.sample != other.sample).nnz


def _list_candidates(adata: AnnData, gene_column: str | None) -> list[Candidate]:
    genes = GeneTable(adata.var, gene_column)
    candidates = [] if adata.X is None else [Candidate("X", "X", adata.X, genes)]
    for name, matrix in adata.layers.items():
        if name is not None:
            candidates.append(Candidate(name, f"layers[{name!r}]", matrix, genes))
    if adata.raw is not None:
        raw_var = _load_table(adata.raw.var)
        if raw_var.index.equals(adata.var_names):  # writers often drop the columns of raw.var
            raw_var = _load_table(adata.var).assign(**dict(raw_var.items()))
        candidates.append(Candidate("raw", "raw", adata.raw.X, GeneTable(raw_var, gene_column)))
    return candidates


def _select_matrix(candidates: list[Candidate], count_kinds: tuple[str, ...]) -> Candidate:
    """Return the one candidate that holds the counts, or raise an error that lists them all.

    The first tier that has a matrix of the required kind decides, and its matrices must be equal.
    """
    complete_candidates = [x for x in candidates if not re.fullmatch(PARTIAL_LAYER, x.name)]
    count_layers = [
        x
        for x in complete_candidates
        if x.label != "raw" and re.fullmatch(f"{COUNT_LAYER}|X", x.name)
    ]
    primary_layers = [x for x in count_layers if x.name in ("X", "counts")]
    tiers = [
        (primary_layers, ("integer",)),
        (count_layers, ("integer",)),
        ([x for x in complete_candidates if x.label == "raw"], ("integer",)),
        (primary_layers, count_kinds),
        (complete_candidates, ("integer",)),
        (complete_candidates, count_kinds),
    ]
    for tier, kinds in tiers:
        if matches := [x for x in tier if x.assessment.kind in kinds]:
            if not all(map(matches[0].has_same_values, matches[1:])):
                labels = " or ".join(x.label for x in matches)
                raise InputError(
                    f"The counts could be {labels}, which differ. Choose one of "
                    f"{list_names(x.name for x in matches)} with {_LAYER_HINT}."
                )
            return matches[0]
    raise InputError(_describe_missing_counts(candidates, complete_candidates))


def _describe_missing_counts(
    candidates: list[Candidate], complete_candidates: list[Candidate]
) -> str:
    reasons = [f"{x.label} {x.assessment.reason}" for x in complete_candidates]
    reasons += [
        f"{x.label} is only a part of the reads" for x in candidates if x not in complete_candidates
    ]
    return (
        f"{'; '.join(reasons) or 'X is missing'}, and no layer or raw holds counts. Use raw "
        f"counts. If a matrix does hold them, name it with {_LAYER_HINT}. {_NORMALISED_HINT}"
    )


def select_counts(
    adata: AnnData,
    layer: str | None = None,
    gene_column: str | None = None,
    normalised: bool = False,
) -> Candidate:
    """Return the matrix of ``adata`` that ``layer`` names or, by default, that holds the counts."""
    if not isinstance(adata, AnnData):
        raise InputError(f"Expected an AnnData of counts, not a {type(adata).__name__}.")
    if adata.n_obs == 0 or (adata.n_vars == 0 and adata.raw is None):
        raise InputError(f"The data have {adata.n_obs} cells and {adata.n_vars} genes.")
    candidates = _list_candidates(adata, gene_column)
    is_normalised = normalised or adata.uns.get(NORMALISED)
    if layer is None and not (is_normalised and adata.X is not None):
        count_kinds = ("estimated", "unknown") if adata.uns.get(ESTIMATED) else ("estimated",)
        selected = _select_matrix(candidates, count_kinds)
        if selected.label != "X":
            reason = "is missing" if adata.X is None else candidates[0].assessment.reason
            issue_warning(f"X {reason or 'holds fractions'}; using the counts in {selected.label}.")
        return selected
    matches = [x for x in candidates if x.name == (layer or "X")]
    if not matches:
        raise InputError(format_unknown_name_error("layer", layer, [x.name for x in candidates]))
    if not is_normalised and matches[0].assessment.kind == "transformed":
        raise InputError(f"{matches[0].label} {matches[0].assessment.reason}. {_NORMALISED_HINT}")
    return matches[0]


def _describe_decisions(
    selected: Candidate, flags: dict[str, Any], sample_source: str
) -> pd.DataFrame:
    var = selected.genes.var
    gene_column = selected.genes.gene_column
    gene_names = "row numbers" if is_row_numbers(var.index) else "row names"
    non_gene_counts = selected.genes.non_genes.value_counts()
    value_kind = "estimated counts" if ESTIMATED in flags else "whole counts"
    row = {
        "matrix": selected.label,
        "values": "declared as normalised" if NORMALISED in flags else value_kind,
        "gene_names": gene_names if gene_column is None else f"column {gene_column!r}",
        "left_out": ", ".join(f"{name}: {count:,}" for name, count in non_gene_counts.items())
        or "nothing",
        "samples": sample_source,
    }
    return pd.DataFrame(row, pd.Index([DEFAULT_NAME], dtype=object), dtype=object)


def resolve_selection(
    adata: AnnData, selected: Candidate, path: Path | None = None, normalised: bool = False
) -> Counts:
    """Return the genes of ``selected``, with the samples of ``adata``, read from ``path``."""
    var = selected.genes.var
    gene_indices = selected.genes.gene_indices
    non_genes = selected.genes.non_genes
    if not len(gene_indices):
        raise InputError(f"No feature is a gene; the data hold {list_names(non_genes.unique())}.")
    obs, sample_source = resolve_samples(_load_table(adata.obs), path)
    uns: dict[str, Any] = {flag: True for flag in FLAGS if adata.uns.get(flag)}
    if normalised:
        uns[NORMALISED] = True
    if NORMALISED not in uns and selected.assessment.kind != "integer":
        uns[ESTIMATED] = True
    uns[DECISIONS] = _describe_decisions(selected, uns, sample_source)
    uns[NON_GENES] = var.index[non_genes.index.to_numpy(int)].tolist()

    source = selected.matrix
    columns = gene_indices if len(non_genes) else None
    # The rows of a CSC file cannot be read a chunk at a time.
    if sparse.issparse(source) or getattr(source, "format", None) == "csc":
        source = convert_to_csr(source, "X") if columns is None else load_csr(source, "X")
    var = var.iloc[gene_indices]
    counts = Counts(source, np.arange(len(obs)), obs, var, uns, columns)
    if var.index.has_duplicates:
        unique_var = var[~var.index.duplicated()]
        match = GeneMatch(unique_var.index.get_indexer(var.index), np.ones(len(unique_var), bool))
        counts = counts.transform_genes(match.align_columns, unique_var)
    return counts


def resolve_counts(adata: AnnData) -> Counts:
    """Interpret ``adata``, which may be in memory, backed or lazy, without changing it.

    The counts are ``X``, a layer or ``raw``. Genes are named by symbol where there are symbols,
    genes of one name are summed, and other features are excluded.
    """
    return resolve_selection(adata, select_counts(adata))
