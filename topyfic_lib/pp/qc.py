"""Quality control of single barcodes, by their depth and mitochondrial share."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..columns import get_column
from ..errors import InputError
from .cutoffs import (
    compute_cluster_mito_thresholds,
    compute_mito_threshold,
    compute_outlier_bounds,
    find_knee_threshold,
)
from .limits import Limits
from .qc_rules import KEPT, LIMIT_OF_RULE, evaluate_rule, make_depth_rules, make_mito_rules

_PER_BARCODE_LIMITS = ("min_counts", "max_counts", "min_genes", "max_mito")
_MIN_RETAINED_FRACTION = 0.2  # of the barcodes with enough counts


def compute_sample_cutoffs(
    metrics: pd.DataFrame, samples: pd.Series, limits: Limits
) -> pd.DataFrame:
    """Return samples x limits of depth and mitochondrial share, with the ``knee`` of each.

    A disabled limit is NaN.
    """
    requested_limits = limits.model_dump(include=set(_PER_BARCODE_LIMITS))
    fixed_limits = {key: value for key, value in requested_limits.items() if value != "auto"}
    rows = {}
    for sample, barcodes in metrics.groupby(samples.to_numpy()):
        knee = find_knee_threshold(barcodes["n_counts"], barcodes["n_genes"])
        min_counts = knee if limits.min_counts == "auto" else limits.min_counts or 0
        cells = barcodes[(barcodes["n_counts"] >= min_counts) & (barcodes["n_counts"] > 0)]
        cutoffs = dict.fromkeys(_PER_BARCODE_LIMITS, np.nan)
        if len(cells):
            lower_bound, upper_bound = compute_outlier_bounds(cells["n_counts"])
            cutoffs = {
                "min_counts": max(knee, lower_bound),
                "max_counts": upper_bound,
                "min_genes": compute_outlier_bounds(cells["n_genes"])[0],
                "max_mito": compute_mito_threshold(cells["mito_share"]),
            }
        rows[sample] = {"knee": knee, **cutoffs, **fixed_limits}
    return pd.DataFrame(rows, dtype=float).T.rename_axis("sample")


def qc_limits(obs: pd.DataFrame, limits: Limits, *, sample: str = "sample") -> pd.DataFrame:
    """Compute the limits of depth and mitochondrial share that apply to each barcode.

    Limits that would remove nearly every barcode raise an `InputError` that names the limit.

    Parameters
    ----------
    obs
        A row per barcode, with the columns of `cell_metrics`.
    limits
        The requested limits. A limit that is "auto" is estimated from each sample's barcodes.
    sample
        The column that names each barcode's sample.

    Returns
    -------
    pandas.DataFrame
        A row per barcode, with ``min_counts``, ``max_counts``, ``min_genes`` and ``max_mito``,
        which are NaN if disabled. Barcodes with fewer UMIs than ``knee`` are empty droplets.

    Examples
    --------
    >>> obs = tf.pp.cell_metrics(adata).assign(sample=adata.obs["sample"])
    >>> limits = tf.pp.qc_limits(obs, tf.pp.Limits(max_mito=0.1))
    """
    samples = get_column(obs, sample, complete=True).astype(str)
    cutoffs = compute_sample_cutoffs(obs, samples, limits).loc[samples].set_axis(obs.index)
    _check_retained_fraction(obs, predict_fates(obs, cutoffs, limits), cutoffs)
    return cutoffs


def mito_limits(obs: pd.DataFrame, clusters: ArrayLike, limit: pd.Series) -> pd.Series:
    """Raise the mitochondrial limit for clusters of intact cells that are rich in mitochondria.

    Parameters
    ----------
    obs
        A row per cell, with the columns of `cell_metrics`.
    clusters
        Each cell's cluster.
    limit
        The limit of each cell's sample, indexed by cell name.

    Returns
    -------
    pandas.Series
        For each cell, the limit of its sample or of its cluster, whichever is higher.

    Examples
    --------
    >>> obs = tf.pp.cell_metrics(adata).assign(sample=adata.obs["sample"])
    >>> limit = tf.pp.qc_limits(obs, tf.pp.Limits())["max_mito"]
    >>> limit = tf.pp.mito_limits(obs, adata.obs["cell_type"], limit)
    """
    return limit[obs.index].clip(lower=compute_cluster_mito_thresholds(obs, clusters))


def predict_fates(obs: pd.DataFrame, cutoffs: pd.DataFrame, limits: Limits) -> pd.Series:
    """Return each barcode's first failed rule, or "kept", by the rules that need no clusters.

    ``obs`` has the columns of `cell_metrics`, and ``cutoffs`` is the result of `qc_limits`.
    """
    rules = make_depth_rules(obs, cutoffs)
    if limits.max_mito != "auto":
        rules.update(make_mito_rules(cutoffs["max_mito"]))
    failures = [np.asarray(evaluate_rule(obs, rule)) for rule in rules.values()]
    return pd.Series(np.select(failures, list(rules), KEPT), obs.index, object)


def _check_retained_fraction(
    metrics: pd.DataFrame, fates: pd.Series, cutoffs: pd.DataFrame
) -> None:
    """Raise if ``cutoffs`` would remove nearly every barcode that has enough counts."""
    fate = fates.replace(LIMIT_OF_RULE).to_numpy()
    has_enough_counts = ~np.isin(fate, ["min_counts", "min_genes"])
    cell_count = has_enough_counts.sum()
    retained_count = np.sum(fate == KEPT)
    min_cell_count = min(0.01 * len(fate), 20)
    if retained_count > _MIN_RETAINED_FRACTION * cell_count and cell_count >= min_cell_count:
        return
    is_candidate = has_enough_counts if retained_count < cell_count else np.ones(len(fate), bool)
    limit_name = str(pd.Series(fate[is_candidate & (fate != KEPT)]).mode()[0])
    column = {"min_genes": "n_genes", "max_mito": "mito_share"}.get(limit_name, "n_counts")
    median = np.median(metrics[column].to_numpy()[is_candidate])
    hint = " If these are whole cells, set `assay: cells`." if limit_name == "max_mito" else ""
    raise InputError(
        f"QC would keep {retained_count} of {len(fate)} barcodes. Most fail {limit_name} = "
        f"{np.median(cutoffs[limit_name]):g}, as the median is {median:.3g}. Change it under "
        f"`qc`.{hint}"
    )


def count_losses(fate: pd.Series, groups: ArrayLike) -> pd.DataFrame:
    """Count the removed cells of each group; see `Cleaned.losses`."""
    rows = {}
    for group, fates in fate.groupby(np.asarray(groups, object)):
        removal_reasons = fates[fates != KEPT]
        rows[group] = (
            len(fates),
            len(removal_reasons),
            len(removal_reasons) / len(fates),
            removal_reasons.mode().get(0, ""),
        )
    table = pd.DataFrame(list(rows.values()), list(rows), ["cells", "removed", "share", "mostly"])
    return table.astype({"cells": int, "removed": int, "share": float})


def depth_ranks(metrics: pd.DataFrame, samples: pd.Series) -> pd.DataFrame:
    """Rank the barcodes of each sample by depth, for `pl.knee`.

    Parameters
    ----------
    metrics
        A row per barcode, with the column ``n_counts``.
    samples
        Each barcode's sample.

    Returns
    -------
    pandas.DataFrame
        The ``sample``, ``rank`` and ``n_counts`` of barcodes, at up to 200 ranks a sample.

    Examples
    --------
    >>> ranks = tf.pp.depth_ranks(tf.pp.cell_metrics(adata), adata.obs["sample"])
    """
    tables = []
    for sample, counts in metrics["n_counts"].groupby(samples, observed=True):
        ranks = np.unique(np.geomspace(1, len(counts), 200).round().astype(int))
        depths = np.sort(counts.to_numpy())[::-1][ranks - 1]
        tables.append(pd.DataFrame({"sample": sample, "rank": ranks, "n_counts": depths}))
    return pd.concat(tables, ignore_index=True)
