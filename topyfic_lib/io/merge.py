"""Stacking the cells of several files over the genes that all of them could have counted."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray
from scipy import sparse

from ..errors import InputError, issue_warning, list_names
from .counts import DECISIONS, DROPPED_GENES, FLAGS, NON_GENES, NORMALISED
from .features import MITOCHONDRIAL, RIBOSOMAL, is_row_numbers
from .gene_matching import GeneMatch, unite_genes
from .samples import FILE_NAME_SOURCE

MIN_SHARED_GENE_FRACTION = 0.3
EXPRESSED_FACTOR = 30
"""Minimum expected total of a gene that a file should contain, in multiples of the file's lowest
non-zero total."""
NEAR_ZERO_FACTOR = 5
"""Maximum observed total of a gene that is nearly absent from a file, in the same unit."""
MIN_MISSING_GENE_COUNT = 10
"""Number of expressed genes whose absence biology alone can explain, such as sex or a transgene."""
MIN_MISSING_GENE_FRACTION = 0.01
"""Fraction of the expressed genes whose absence biology alone can explain."""


def _omits_only_undetected_genes(
    totals: NDArray[np.float64], expected_totals: NDArray[np.float64], names: pd.Index
) -> bool:
    """Return whether a file could have counted the genes that it does not list.

    ``totals`` is the file's total count of each gene of ``names``, and NaN if it is not listed.
    ``expected_totals`` is the total that the gene's frequency in the other files predicts.
    """
    is_absent = np.isnan(totals)
    min_total = max(np.min(totals[totals > 0], initial=np.inf), 1)
    is_expressed = expected_totals >= EXPRESSED_FACTOR * min_total
    # A file that lists its undetected genes lists all the genes of its reference.
    if np.sum(totals == 0) > np.sum(is_absent & ~is_expressed):
        return False
    missing_genes = names[is_absent & is_expressed]
    if missing_genes.str.match(MITOCHONDRIAL).any() or missing_genes.str.match(RIBOSOMAL).sum() > 3:
        return False  # every cell expresses these; RPS4Y1 and RPS4Y2 depend on sex
    # Where biology silences genes, about as many have a few counts as have none.
    near_zero_count = np.sum(is_expressed & (totals <= NEAR_ZERO_FACTOR * min_total))
    max_missing_count = max(MIN_MISSING_GENE_COUNT, MIN_MISSING_GENE_FRACTION * is_expressed.sum())
    return bool(len(missing_genes) <= max_missing_count + 2 * near_zero_count)


def _find_uncounted_genes(
    adatas: Mapping[str, AnnData], matches: list[GeneMatch], names: pd.Index
) -> pd.DataFrame:
    """Return genes x files, True where the file could not have counted the gene."""
    is_present = np.array([match.is_matched for match in matches])
    is_uncounted = ~is_present
    if is_uncounted.any():
        totals = np.array(
            [
                np.bincount(match.reference_indices, np.ravel(adata.X.sum(axis=0)), len(names))
                for adata, match in zip(adatas.values(), matches, strict=True)
            ]
        )
        depths = totals[:, is_present.all(axis=0)].sum(axis=1) + 1
        all_totals = totals.sum(axis=0)
        all_depths = depths @ is_present
        for index in np.flatnonzero(is_uncounted.any(axis=1)):
            background_depths = np.maximum(all_depths - depths[index] * is_present[index], 1)
            expected_totals = depths[index] * (all_totals - totals[index]) / background_depths
            observed_totals = np.where(is_present[index], totals[index], np.nan)
            if _omits_only_undetected_genes(observed_totals, expected_totals, names):
                is_uncounted[index] = False
    return pd.DataFrame(is_uncounted.T, names, list(adatas))


def _match_file_genes(adatas: Mapping[str, AnnData]) -> tuple[pd.DataFrame, list[GeneMatch]]:
    """Return the union of the files' genes, and each file's match to it."""
    if files_without_gene_names := [
        name for name, adata in adatas.items() if is_row_numbers(adata.var_names)
    ]:
        raise InputError(
            f"The genes of {list_names(files_without_gene_names)} have no names, so they cannot "
            "be matched."
        )
    var, all_indices = unite_genes([adata.var for adata in adatas.values()])
    matches = [GeneMatch(x, np.isin(np.arange(len(var)), x)) for x in all_indices]
    for (name, adata), match in zip(adatas.items(), matches, strict=True):
        is_in_first_file = matches[0].is_matched
        is_in_file = match.is_matched
        shared_fraction = np.sum(is_in_first_file & is_in_file) / min(
            is_in_first_file.sum(), is_in_file.sum()
        )
        if shared_fraction < MIN_SHARED_GENE_FRACTION:
            raise InputError(
                f"{name!r} shares {shared_fraction:.0%} of its genes with {next(iter(adatas))!r}: "
                f"it has {list_names(adata.var_names, 3)}, not {list_names(var.index, 3)}. Use "
                "one type of gene name in all files, or select the names with `gene_column`."
            )
    return var, matches


def _merge_annotation(adatas: Mapping[str, AnnData]) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Return ``obs`` and ``uns``. A column ``sample`` that is constant over all is replaced."""
    samples = [adata.obs["sample"] for adata in adatas.values() if "sample" in adata.obs]
    is_constant = len(samples) == len(adatas) > 1 and pd.concat(samples).nunique() == 1
    has_single_rows = all(adata.n_obs == 1 for adata in adatas.values())
    tables = []
    decisions = []
    for name, adata in adatas.items():
        uses_file_name = is_constant or "sample" not in adata.obs
        obs = adata.obs.assign(sample=name) if uses_file_name else adata.obs
        if len(adatas) > 1:
            obs = obs.set_axis(pd.Index([name]) if has_single_rows else f"{name}:" + obs.index)
        tables.append(obs)
        if DECISIONS in adata.uns:
            rows = adata.uns[DECISIONS]
            rows = rows.assign(samples=FILE_NAME_SOURCE) if uses_file_name else rows
            decisions.append(rows.set_axis([name] if len(rows) == 1 else f"{name}:" + rows.index))
    uns: dict[str, Any] = {
        flag: True for flag in FLAGS if any(x.uns.get(flag) for x in adatas.values())
    }
    for key in (NON_GENES, DROPPED_GENES):
        uns[key] = list(
            dict.fromkeys(x for adata in adatas.values() for x in adata.uns.get(key, []))
        )
    if decisions:
        table = pd.concat(decisions).astype(object)
        uns[DECISIONS] = table.set_axis(table.index.astype(object))
    return pd.concat(tables), uns


def merge_samples(adatas: Mapping[str, AnnData]) -> AnnData:
    """Stack the cells of ``adatas``, each of which has CSR counts and unique gene names.

    A gene that an input omits because it was never detected is 0 there. Any other gene that an
    input lacks is dropped, and listed in ``uns["genes_dropped"]``.
    """
    if len({bool(adata.uns.get(NORMALISED)) for adata in adatas.values()}) > 1:
        raise InputError(f"Of {list_names(adatas)}, some are normalised and some are counts.")
    obs, uns = _merge_annotation(adatas)
    if len(adatas) == 1:
        (adata,) = adatas.values()
        return AnnData(adata.X, obs, adata.var, uns=uns)
    var, matches = _match_file_genes(adatas)
    is_uncounted = _find_uncounted_genes(adatas, matches, var.index)
    is_retained = ~is_uncounted.any(axis=1).to_numpy()
    if not is_retained.all():
        files = list_names(is_uncounted.columns[is_uncounted.any()], 4)
        if not is_retained.any():
            raise InputError(f"No gene could have been counted in all of {files}.")
        uns[DROPPED_GENES] += var.index[~is_retained].tolist()
        issue_warning(
            f"{np.sum(~is_retained):,} of {len(var):,} genes were dropped, because {files} could "
            f"not have counted them: {list_names(var.index[~is_retained], 3)}."
        )
    new_indices = np.where(is_retained, is_retained.cumsum() - 1, -1)
    blocks = [
        GeneMatch(
            new_indices[match.reference_indices], match.is_matched[is_retained]
        ).align_columns(adata.X)
        for adata, match in zip(adatas.values(), matches, strict=True)
    ]
    return AnnData(sparse.vstack(blocks, format="csr"), obs, var[is_retained], uns=uns)
