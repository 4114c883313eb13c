"""The fraction of real, already filtered cells that default QC removes."""

import warnings
from pathlib import Path

import anndata
import pandas as pd
from sklearn.metrics import roc_auc_score

import topyfic_lib as tf

from .common import report_table

LABEL_COLUMNS = ("celltype", "cluster", "cell_type", "snn_cluster", "cell_line")  # by precedence


def report_losses(input_directory: Path) -> None:
    """Report each labelled set's losses, and its doublet calls if genotypes identify doublets."""
    rows = []
    doublet_rows = []
    for path in sorted(input_directory.glob("*.h5ad")):
        adata = anndata.read_h5ad(path)
        if not (label_columns := list(adata.obs.filter(LABEL_COLUMNS))):
            continue
        adata.obs["sample"] = adata.obs.get("sample", "one")
        with warnings.catch_warnings(action="ignore", category=tf.TopyficWarning):
            cleaned = tf.pp.clean(adata)
        max_loss = (
            cleaned.losses(adata.obs[label_columns[0]]).query("cells >= 40").nlargest(1, "share")
        )
        rows.append(
            {
                "data": path.stem,
                "cells": adata.n_obs,
                "removed": f"{1 - cleaned.adata.n_obs / adata.n_obs:.1%}",
                "most of a type of 40 cells or more": f"{max_loss['share'].item():.1%}",
            }
        )
        if "demuxlet_cls" in adata.obs:
            is_doublet = adata.obs["demuxlet_cls"] == "DBL"
            scores = cleaned.barcodes["doublet_score"]
            is_called = cleaned.barcodes["fate"].str.contains("doublet")
            doublet_rows.append(
                {
                    "data": path.stem,
                    "doublets by genotype": is_doublet.sum(),
                    "called": is_called.sum(),
                    "called and true": (is_called & is_doublet).sum(),
                    "AUROC of the score": roc_auc_score(
                        is_doublet[scores.notna()], scores.dropna()
                    ),
                }
            )
    report_table("qc-losses", pd.DataFrame(rows))
    if doublet_rows:
        report_table("qc-doublets", pd.DataFrame(doublet_rows))
