"""Matching genes between files, models and lists."""

from collections.abc import Iterable, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from .features import (
    MISSING_NAMES,
    STABLE_ID,
    find_stable_ids,
    is_row_numbers,
    list_gene_keys,
    match_majority,
)

Indices = NDArray[np.intp]


class GeneMatch(NamedTuple):
    """The result of `match_genes`."""

    reference_indices: Indices  # per query gene; -1 if it has no match
    is_matched: NDArray[np.bool_]  # per reference gene

    def align_columns(self, X: csr_matrix) -> csr_matrix:
        """Return cells x reference genes. Duplicates are summed and missing genes are 0."""
        indices = self.reference_indices
        shape = (X.shape[0], len(self.is_matched))
        if np.array_equal(indices, np.arange(len(indices))):
            csr_arrays = X.data, X.indices, X.indptr
            return X if X.shape == shape else csr_matrix(csr_arrays, shape)
        columns = np.flatnonzero(indices >= 0)
        columns = columns[np.argsort(indices[columns], kind="stable")]
        subset = X[:, columns]
        gene_indices = indices[columns].astype(subset.indices.dtype)[subset.indices]
        result = csr_matrix((subset.data, gene_indices, subset.indptr), shape)
        result.sum_duplicates()
        return result


def normalise_gene_names(names: pd.Index) -> pd.Index:
    """Remove differences of letter case, of Ensembl version, and those that R introduces.

    R's ``make.names`` turns HLA-DRA into HLA.DRA and 0610007P14Rik into X0610007P14Rik, and Seurat
    replaces underscores with hyphens.
    """
    normalised_names = names.astype(str).str.strip().str.casefold()
    normalised_names = normalised_names.str.replace(
        r"^(ens[a-z]*g\d+)\.\d+$|^x(?=\d)", r"\1", regex=True
    )
    return normalised_names.str.replace(r"[-_:/() ]", ".", regex=True)


def _find_first_indices(reference: pd.Index, query: pd.Index) -> Indices:
    valid_indices = np.flatnonzero(
        ~reference.duplicated() & ~reference.isin([*MISSING_NAMES, "none"])
    )
    return np.append(valid_indices, -1)[reference[valid_indices].get_indexer(query)]


def _match_keys(reference: pd.Index, query: pd.Index) -> Indices:
    """Match equal names, and then the remaining names after `normalise_gene_names`."""
    indices = _find_first_indices(reference, query)
    unmatched_indices = np.setdiff1d(np.arange(len(reference)), indices)
    if len(unmatched_indices) and (indices < 0).any():
        names = (
            normalise_gene_names(reference[unmatched_indices]),
            normalise_gene_names(query[indices < 0]),
        )
        indices[indices < 0] = np.append(unmatched_indices, -1)[_find_first_indices(*names)]
    return indices


def match_genes(reference: pd.DataFrame | Iterable[str], query: pd.DataFrame) -> GeneMatch:
    """Match the genes of two ``var`` tables by stable id, and then by name.

    Row numbers match only the identical row numbers of a table that has no names either.
    """
    if not isinstance(reference, pd.DataFrame):
        reference = pd.DataFrame(index=pd.Index(list(reference), dtype=object))
    pairs = list(product(list_gene_keys(reference), list_gene_keys(query)))
    pairs.sort(key=lambda pair: not all(match_majority(key, STABLE_ID) for key in pair))
    indices = np.full(len(query), -1)
    for reference_key, query_key in pairs:
        has_row_numbers = is_row_numbers(reference_key) or is_row_numbers(query_key)
        if (indices >= 0).all() or (has_row_numbers and not reference_key.equals(query_key)):
            continue
        candidates = _match_keys(reference_key, query_key)
        # A key that contradicts most earlier matches, such as sequential ids, is ignored.
        is_matched_twice = (indices >= 0) & (candidates >= 0)
        if (
            2 * np.sum(indices[is_matched_twice] == candidates[is_matched_twice])
            >= is_matched_twice.sum()
        ):
            indices = np.where(indices >= 0, indices, candidates)
    return GeneMatch(indices, np.isin(np.arange(len(reference)), indices))


def unite_genes(tables: Sequence[pd.DataFrame]) -> tuple[pd.DataFrame, list[Indices]]:
    """Return the union of the genes of ``tables``, and each table's indices in that union.

    The names within each table must be unique. A gene gets its first symbol, and its first id in
    the column ``gene_ids``.
    """
    union = tables[0]
    table_indices = [np.arange(len(tables[0]))]
    for table in tables[1:]:
        indices = match_genes(union, table).reference_indices
        is_new = indices < 0
        indices[is_new] = len(union) + np.arange(is_new.sum())
        ids = [_get_stable_ids(union), _get_stable_ids(table)]
        union = pd.concat([union, table[is_new]]) if is_new.any() else union
        if not table.index.equals(union.index):
            union = _fill_names(union, table.index, indices, ids)
        table_indices.append(indices)
    return union, table_indices


def _get_stable_ids(var: pd.DataFrame) -> pd.Series:
    ids = find_stable_ids(var)
    return pd.Series(np.asarray([] if ids is None else ids, object)).where(lambda x: x != "")


def _fill_names(
    union: pd.DataFrame, names: pd.Index, indices: Indices, ids: list[pd.Series]
) -> pd.DataFrame:
    """Fill the missing symbols and ids of the genes of ``union`` at ``indices``."""
    union_ids, table_ids = ids
    if len(table_ids):
        table_ids = table_ids.groupby(indices).first()
    all_ids = union_ids.combine_first(table_ids).reindex(range(len(union)))
    if all_ids.notna().any():
        union = union.assign(gene_ids=all_ids.to_numpy())
    lacks_symbol = union.index[indices].str.fullmatch(STABLE_ID) & ~names.str.fullmatch(STABLE_ID)
    is_renamed = lacks_symbol & ~names.isin(union.index)
    symbols = union.index.to_numpy(object, copy=True)
    symbols[indices[is_renamed]] = names[is_renamed]
    return union.set_axis(pd.Index(symbols))
