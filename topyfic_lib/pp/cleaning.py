"""From raw barcodes to clustered cells, in the paper's order of steps."""

from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike

from ..columns import get_column
from ..io.counts import Counts
from ..io.resolve import resolve_counts
from .doublets import call_doublets
from .embedding import cluster_cells, leiden, principal_components, umap
from .filters import Filters
from .genes import cell_metrics
from .limits import RULES, Assay, Limits
from .qc import count_losses, depth_ranks, mito_limits, qc_limits
from .qc_rules import LIMIT_OF_RULE, make_depth_rules, make_doublet_rules, make_mito_rules


class Cleaned(NamedTuple):
    """The result of `clean`: the cells that were kept, and a record of those that were removed.

    Attributes
    ----------
    adata : anndata.AnnData
        The kept cells. ``obs`` has the columns of `cell_metrics`, the ``doublet_score`` and the
        ``qc_cluster``, and ``obsm`` has ``X_umap``. Bulk samples get no clusters and no UMAP.
    barcodes : pandas.DataFrame
        A row for every barcode, with its metrics, its ``sample``, whether it is ``empty`` (below
        its sample's knee), and its ``fate``: the limit that removed it, or "kept".
    limits : Limits
        The requested limits.
    cutoffs : pandas.DataFrame
        Samples x limits, with the values that were applied. A disabled limit is NaN.

    Examples
    --------
    >>> cleaned = tf.pp.clean(adata, limits=tf.pp.Limits(max_doublet_score=None))
    >>> adata = cleaned.adata
    >>> cleaned.removed.to_csv("removed.csv")
    """

    adata: AnnData
    barcodes: pd.DataFrame
    limits: Limits
    cutoffs: pd.DataFrame

    @property
    def removed(self) -> pd.DataFrame:
        """Each sample's number of barcodes, and how many each limit removed or were kept."""
        table = pd.crosstab(self.barcodes["sample"], self.barcodes["fate"])
        table = table.reindex(columns=[*RULES, "kept"], fill_value=0).rename_axis(columns=None)
        return pd.concat([table.sum(axis=1).rename("barcodes"), table], axis=1)

    @property
    def knee(self) -> pd.DataFrame:
        """The barcodes of each sample ranked by depth, for `pl.knee`."""
        return depth_ranks(self.barcodes, self.barcodes["sample"])

    def losses(self, groups: ArrayLike) -> pd.DataFrame:
        """Count the removed cells of each group, such as each cell type.

        Parameters
        ----------
        groups
            A label for each input barcode of `clean`. Barcodes with a missing label are ignored.

        Returns
        -------
        pandas.DataFrame
            By group, its number of ``cells``, how many were ``removed``, that ``share``, and the
            limit that removed most of them (``mostly``).

        Examples
        --------
        >>> cleaned = tf.pp.clean(adata, limits=tf.pp.Limits(max_doublet_score=None))
        >>> table = cleaned.losses(adata.obs["cell_type"])
        """
        return count_losses(self.barcodes["fate"], groups)


def clean(
    adata: AnnData,
    assay: Assay = "cells",
    limits: Limits | Literal["paper"] | None = None,
    *,
    sample: str = "sample",
) -> Cleaned:
    """Remove empty droplets, damaged cells and doublets, and cluster the cells that remain.

    Parameters
    ----------
    adata
        Barcodes x genes raw counts, filtered or not. It is not changed.
    assay
        "cells", "nuclei" or "bulk". Bulk samples get their metrics, but by default no limits.
    limits
        By default each sample gets limits from its own barcodes. "paper" gives the paper's fixed
        limits, and `Limits` lets you set any of them.
    sample
        The column of ``obs`` that names each barcode's sample.

    Returns
    -------
    Cleaned
        The kept cells as ``adata``, the outcome for every barcode, and the limits that were
        applied.

    Examples
    --------
    >>> cleaned = tf.pp.clean(adata, limits=tf.pp.Limits(max_mito=0.1))
    >>> adata = cleaned.adata
    """
    counts = resolve_counts(adata)
    requested_limits = Limits.model_validate(limits or {}).apply_defaults(
        assay, normalised=counts.normalised
    )
    samples = get_column(counts.obs, sample, complete=True).astype(str)
    metrics = cell_metrics(counts).assign(doublet_score=np.nan)
    # The filters act on a table indexed by barcode number, so that no matrix is copied.
    barcode_index = pd.RangeIndex(len(counts)).astype(str)
    barcodes = AnnData(obs=metrics.assign(sample=samples.to_numpy()).set_axis(barcode_index))
    cutoffs = qc_limits(barcodes.obs, requested_limits)
    filters = Filters(barcodes)
    cutoffs_by_sample = cutoffs.drop(columns="knee").groupby(barcodes.obs["sample"]).first()

    def select_counts(cells: AnnData) -> Counts:
        return counts.select_cells(cells.obs_names.astype(int).to_numpy())

    cells = filters.drop(barcodes, make_depth_rules(barcodes.obs, cutoffs))
    if assay != "bulk":
        cells.obsm["X_pca"] = principal_components(select_counts(cells))
        cells.obs["rough_cluster"] = leiden(cells.obsm["X_pca"])
        if requested_limits.max_mito == "auto":
            rough_clusters = cells.obs["rough_cluster"]
            cutoffs["max_mito"] = mito_limits(cells.obs, rough_clusters, cutoffs["max_mito"])
    cells = filters.drop(cells, make_mito_rules(cutoffs["max_mito"]))
    if assay != "bulk" and requested_limits.max_doublet_score:
        doublets = call_doublets(
            select_counts(cells),
            cells.obs["rough_cluster"],
            requested_limits.max_doublet_score,
            most_in_cluster=requested_limits.max_cluster_doublets,
            sample=sample,
        ).set_axis(cells.obs_names)
        cells.obs["doublet_score"] = doublets["score"]
        metrics["doublet_score"] = doublets["score"].reindex(barcode_index).to_numpy()
        cutoffs_by_sample["max_doublet_score"] = (
            doublets["limit"].groupby(cells.obs["sample"], observed=True).max()
        )
        cells = filters.drop(cells, make_doublet_rules(doublets))

    indices = cells.obs_names.astype(int).to_numpy()
    filtered_adata = counts.select_cells(indices).to_anndata()
    filtered_adata.obs[list(metrics)] = metrics.iloc[indices].set_axis(filtered_adata.obs_names)
    if assay != "bulk":
        filtered_adata.obs["qc_cluster"] = cluster_cells(cells.obsm["X_pca"])
        filtered_adata.obsm["X_umap"] = umap(cells.obsm["X_pca"])
    barcode_table = metrics.assign(
        sample=samples.to_numpy(),
        empty=metrics["n_counts"] < cutoffs["knee"].to_numpy(),
        fate=filters.fate.replace(LIMIT_OF_RULE).to_numpy(),
    )
    return Cleaned(filtered_adata, barcode_table, requested_limits, cutoffs_by_sample)
