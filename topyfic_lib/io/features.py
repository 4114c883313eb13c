"""The columns of a count matrix: classifying features and resolving gene names."""

import re
from functools import lru_cache

import numpy as np
import pandas as pd

from ..errors import InputError, format_unknown_name_error, list_names

ENSEMBL = r"(?i)ENS[A-Z]*G\d{11}(?:\.\d+)?"
STABLE_ID = r"(?i)(?:WBGene|FBgn|ENS[A-Z]*G)\d+(?:\.\d+)?"
# Ensembl's ids of the human protein and rRNA genes, and of the mouse chromosome.
_MITOCHONDRIAL_IDS = (
    r"ENSG00000(?:198(?:888|763|804|712|899|938|840|886|786|695|727)|228253|212907|211459|210082)"
    r"|ENSMUSG000000(?:643(?:3[6-9]|[45]\d|6[013-9]|7[0-2])|65947)"
)
# MT-CO1, mt-Co1 and the fly's mt:CoI; R's MT.CO1; bare symbols, as NCBI's; and the worm's. Any can
# follow a genome or an id, as in GRCh38_MT-CO1.
MITOCHONDRIAL = (
    r"(?i)(?:.*[_|:-])?(?:mt[-:]|mt[._]?(?:nd[1-6]l?|cox?[1-3]|atp[68]|cyt?b|rnr[12])$)"
    r"|(?:nd[1-6]l?|cox[1-3]|atp[68]|cytb|nduo-[1-6]|ctc-[1-3]|ctb-1)$"
    rf"|(?:.*[_|:-])?(?:{_MITOCHONDRIAL_IDS})"
)
RIBOSOMAL = r"(?i)(?:.*[_|])?rp[sl](?:\d+[alxy]?\d?|p\d|a)$"

NON_GENE_PATTERNS = {
    # BioLegend's and BD's names. The worm has the genes adt-1 to adt-3.
    "antibodies": r"(?i:.*[_.-]TotalSeq.*|(?!adt[-._]\d$)(?:ADT|HTO)[_.-].+)|.*\|pAbO",
    "peaks": r"(?:\w+[_-])?(?:chr[\w.]+|\d+|[XY]|[A-Z]{2}\d{6}\.\d)[:_.-]\d+[_.-]\d{3,}",
    "spike-ins": r"(?i:g?ERCC[_.-]?\d{5}|SIRV\d+|gSpikein_.+)",
    # Xenium, MERSCOPE and CosMx.
    "control probes": r"(?i:(?:NegControl|Unassigned|Deprecated)(?:Probe|Codeword)[_.-].+"
    r"|(?:Blank|NegPrb|Negative|FalseCode|SystemControl)[_. -]?\d+|antisense_.+"
    r"|Intergenic[_-]Region[_-].+)",
    "coordinates": r"(?i:(?:center|centroid|min|max|global|spatial)[_. ]?[xyz](?:_\w+_px)?"
    r"|[xyz][_. ](?:centroid|location|coord\w*)|fov|volume|(?:cell_|nucleus_)?area)",
    "labels": r"(?i:cell[_. ]?(?:id|type)s?|clusters?|batch|sample|patient|tumou?r"
    r"|(?:non-)?malignant.*|n_?(?:counts?|genes|features?|umi)(?:_RNA)?|total_counts)",
    # htseq-count and STAR.
    "summary rows": r"(?:X?__)?(?:no_feature|ambiguous|too_low_aQual|not_aligned"
    r"|alignment_not_unique)|N_(?:unmapped|multimapping|noFeature|ambiguous)",
}
_NON_GENE = re.compile("|".join(f"({pattern})" for pattern in NON_GENE_PATTERNS.values()))

_ID_COLUMN = r"(?i)(?:gene|feature)[ _.]?ids?|ensembl.*|accession|id"
_SYMBOL_COLUMN = (
    r"(?i)(?:(?:gene|feature|hgnc|mgi)[ _.]?)?symbols?|(?:external_)?(?:gene|feature)[ _.]?"
    r"(?:short_)?names?|genes?|features|var_names|_index|(?:target_)?name"
)
_KEY_COLUMN = r"(?i).*(?:symbol|name|gene|ensembl|feature|accession|alias).*|id"
_TYPE_COLUMN = r"(?i)feature[ _]?types?|modality|type"
_GENE_TYPES = ["gene expression", "gex", "rna"]
MISSING_NAMES = ["", "nan", "NA", "None"]
_NAME_SAMPLE_SIZE = 500


def _get_text_columns(var: pd.DataFrame, pattern: str) -> dict[str, pd.Index]:
    return {
        str(name): pd.Index(values.astype(object).fillna(""), dtype=object).astype(str)
        for name, values in var.items()
        if values.dtype.kind == "O" and re.fullmatch(pattern, str(name))
    }


def _get_name_columns(var: pd.DataFrame, pattern: str) -> dict[str, pd.Index]:
    """Return the text columns that match ``pattern`` and can identify most rows."""
    columns = _get_text_columns(var, pattern)
    return {
        name: values
        for name, values in columns.items()
        if values.nunique() > len(var) / 2 and not match_majority(values, r"\d+")
    }


def match_majority(names: pd.Index, pattern: str) -> bool:
    """Return whether over half of an evenly spaced sample of ``names`` match ``pattern``."""
    sample = names[:: max(len(names) // _NAME_SAMPLE_SIZE, 1)].astype(str)
    return len(sample) > 0 and bool(np.mean(sample.str.fullmatch(pattern)) > 0.5)


def is_row_numbers(names: pd.Index) -> bool:
    """Return whether ``names`` are consecutive from 0 or 1, as AnnData's default names are."""
    start = str(names[0]) if len(names) else ""
    if start not in ("0", "1"):
        return False
    return names.astype(str).equals(pd.RangeIndex(int(start), int(start) + len(names)).astype(str))


@lru_cache(maxsize=4)
def _classify_names(names: tuple[str, ...]) -> tuple[tuple[int, str], ...]:
    """Return the index and category of each of ``names`` that matches `NON_GENE_PATTERNS`.

    The result is cached, because every function that takes an AnnData classifies its features.
    """
    categories = list(NON_GENE_PATTERNS)
    matches = enumerate(map(_NON_GENE.fullmatch, names))
    return tuple((i, categories[(match.lastindex or 1) - 1]) for i, match in matches if match)


def classify_non_genes(var: pd.DataFrame) -> pd.Series:
    """Return the category of each feature that is not a gene, by its row index in ``var``."""
    names = var.index.astype(str)
    result = dict(_classify_names(tuple(names.tolist())))
    # The fly has the genes y and z, but no gene x.
    for axes in (["x", "y", "z"], ["X", "Y", "Z"]):
        if axes[0] in names and axes[1] in names:
            result.update(dict.fromkeys(np.flatnonzero(names.isin(axes)), "coordinates"))
    for types in _get_text_columns(var, _TYPE_COLUMN).values():
        is_gene = types.str.casefold().isin(_GENE_TYPES)
        if is_gene.any():
            indices = np.flatnonzero(~is_gene & (types != ""))
            result.update(zip(indices, types[indices], strict=True))
    return pd.Series(result, dtype=object).sort_index()


def list_gene_keys(var: pd.DataFrame) -> list[pd.Index]:
    """Return the index and the columns of ``var`` that identify genes.

    An index of integers is a key only if there is no other, as it may be a subset of row numbers.
    """
    index = var.index.astype(str)
    columns = list(_get_name_columns(var, _KEY_COLUMN).values())
    return columns if columns and match_majority(index, r"\d+") else [index, *columns]


def find_stable_ids(var: pd.DataFrame) -> pd.Index | None:
    """Return the first key of ``var`` that holds stable ids, such as Ensembl's, if any does."""
    return next((key for key in list_gene_keys(var) if match_majority(key, STABLE_ID)), None)


def _select_gene_column(var: pd.DataFrame) -> str | None:
    """Return the column that should replace the index of ``var``, or None."""
    is_numeric = match_majority(var.index, r"\d+")
    if not is_numeric and not match_majority(var.index, STABLE_ID):
        return None
    columns = _get_name_columns(var, _SYMBOL_COLUMN)
    candidates = {name: x for name, x in columns.items() if not match_majority(x, STABLE_ID)}
    if not candidates and is_numeric:
        candidates = columns or _get_name_columns(var, _ID_COLUMN)
    if not candidates and is_row_numbers(var.index):
        candidates = _get_name_columns(var, ".*")
    if not candidates:
        return None
    first_names, *alternatives = (names.str.casefold() for names in candidates.values())
    if any(np.mean(first_names == names) < 0.5 for names in alternatives):
        examples = ", ".join(f"{name!r} ({list_names(x[:2])})" for name, x in candidates.items())
        raise InputError(
            f"The gene names could be any of the columns {examples}. Choose one with `gene_column`."
        )
    return next(iter(candidates))


def resolve_gene_names(
    var: pd.DataFrame, gene_column: str | None = None
) -> tuple[pd.DataFrame, str | None]:
    """Index ``var`` by ``gene_column`` or by symbol. Also return the column that was used.

    A gene without a value in that column keeps its id. Replaced ids move to ``gene_ids``.
    """
    if gene_column is not None and gene_column not in var:
        raise InputError(
            f"gene_column: {format_unknown_name_error('column of genes', gene_column, var.columns)}"
        )
    gene_column = gene_column or _select_gene_column(var)
    index = var.index.astype(str)
    if gene_column is None:
        return var.set_axis(index), None
    stable_ids = find_stable_ids(var)
    ids = index if stable_ids is None else stable_ids
    names = pd.Index(var[gene_column].astype(object).fillna("")).astype(str).rename(None)
    if "gene_ids" not in var and not match_majority(index, r"\d+"):
        var = var.assign(gene_ids=index)
    return var.set_axis(names.where(~names.isin(MISSING_NAMES), ids)), gene_column
