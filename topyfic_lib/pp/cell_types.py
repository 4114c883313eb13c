"""Cell types from marker genes or from a labelled reference."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from anndata import AnnData
from sklearn.linear_model import LogisticRegression

from ..columns import encode_levels, get_column
from ..errors import InputError, issue_warning, list_names
from ..io.counts import subsample_indices
from ..io.gene_matching import match_genes
from ..io.resolve import resolve_counts
from .embedding import LOG_DEPTH, select_variable_genes
from .normalise import apply_pflog1p, scale_genes, sum_by_group

UNKNOWN = "unknown"


def label_by_markers(
    adata: AnnData, markers: Mapping[str, Sequence[str]], *, cluster: str = "qc_cluster"
) -> pd.Series:
    """Label each cluster with the cell type whose marker genes it expresses most.

    A marker's level in a cluster is its mean log expression there, divided by that in the cluster
    where it is highest. The level is reduced for a marker that is low even there. A cell type's
    score is the mean level of its markers, and a cluster whose best score is under 0.3 is
    "unknown".

    Parameters
    ----------
    adata
        Cells x genes raw counts. It is not changed.
    markers
        The marker genes of each cell type. Genes missing from ``adata`` cause a warning.
    cluster
        The column of ``obs`` that has each cell's cluster. The default is the one that `clean`
        adds.

    Returns
    -------
    pandas.Series
        Each cell's type.

    Examples
    --------
    >>> adata.obs["cluster"] = tf.pp.leiden(tf.pp.principal_components(adata))
    >>> markers = {"Microglia": ["Hexb", "C1qa"], "Astrocytes": ["Aqp4", "Gja1"]}
    >>> adata.obs["label"] = tf.pp.label_by_markers(adata, markers, cluster="cluster")
    """
    counts = resolve_counts(adata)
    clusters = encode_levels(adata.obs, cluster)[0]
    genes = pd.Index(sorted({gene for type_markers in markers.values() for gene in type_markers}))
    match = match_genes(genes, counts.var)
    cluster_sizes = np.bincount(clusters)
    if not match.is_matched.any():
        raise InputError(f"The data have none of the marker genes, such as {list_names(genes, 3)}.")
    if not match.is_matched.all():
        issue_warning(f"The data lack the marker genes {list_names(genes[~match.is_matched])}.")
    chunk_sums = counts.map_chunks(
        lambda X, cells: sum_by_group(
            match.align_columns(apply_pflog1p(X, LOG_DEPTH)), clusters[cells], len(cluster_sizes)
        )
    )
    means = pd.DataFrame(
        sum(chunk_sums, np.zeros((len(cluster_sizes), len(genes)))) / cluster_sizes[:, None],
        columns=genes,
    )
    levels = (means / (means.max() + 0.1)).loc[:, match.is_matched]
    scores = pd.DataFrame(
        {
            cell_type: levels.filter(marker_genes).mean(axis=1)
            for cell_type, marker_genes in markers.items()
        }
    )
    cluster_labels = scores.fillna(0).idxmax(axis=1).where(scores.max(axis=1) >= 0.3, UNKNOWN)
    return pd.Series(cluster_labels.to_numpy()[clusters], adata.obs_names, name="cell_type")


def transfer_labels(adata: AnnData, reference: AnnData, label: str) -> pd.Series:
    """Predict each cell's type from a labelled reference.

    A logistic regression is trained on up to 300 reference cells of each label, and on the most
    variable of the genes that both data sets have. They must share at least 50 genes.

    Parameters
    ----------
    adata
        Cells x genes raw counts of the cells to label. It is not changed.
    reference
        Cells x genes raw counts of the labelled cells.
    label
        The column of ``reference.obs`` to predict. Cells without a value there are not used.

    Returns
    -------
    pandas.Series
        Each cell's most likely label, or "unknown" if its probability is under one half.

    Examples
    --------
    >>> reference = adata[adata.obs["genotype"] == "WT"]
    >>> adata.obs["predicted"] = tf.pp.transfer_labels(adata, reference, "cell_type")
    """
    counts = resolve_counts(adata)
    reference_counts = resolve_counts(reference)
    reference_counts = reference_counts.select_cells(
        get_column(reference_counts.obs, label).notna().to_numpy()
    )
    label_codes, label_names = encode_levels(reference_counts.obs, label)
    match = match_genes(reference_counts.var, counts.var)
    if match.is_matched.sum() < 50 or len(label_names) < 2:
        raise InputError(
            f"The reference has {len(label_names)} labels and {match.is_matched.sum()} genes in "
            "common with the data; at least 2 and 50 are needed."
        )
    indices_by_label = (np.flatnonzero(label_codes == code) for code in range(len(label_names)))
    training_indices = np.sort(
        np.concatenate([cells[subsample_indices(len(cells), 300)] for cells in indices_by_label])
    )
    log_counts = apply_pflog1p(
        reference_counts.select_cells(training_indices).load_matrix()[:, match.is_matched],
        LOG_DEPTH,
    )
    genes, factors = select_variable_genes(log_counts)
    factors *= 0.1**0.5  # equivalent to an L2 penalty 10 times the default
    classifier = LogisticRegression(max_iter=500, class_weight="balanced")
    classifier.fit(scale_genes(log_counts[:, genes], factors), label_codes[training_indices])
    query_counts = counts.transform_genes(
        lambda X: match.align_columns(X)[:, match.is_matched],
        reference_counts.var[match.is_matched],
    )
    chunk_probabilities = query_counts.map_chunks(
        lambda X, _: classifier.predict_proba(
            scale_genes(apply_pflog1p(X, LOG_DEPTH)[:, genes], factors)
        )
    )
    probabilities = np.vstack(list(chunk_probabilities))
    predictions = np.where(
        probabilities.max(axis=1) >= 0.5, label_names[probabilities.argmax(axis=1)], UNKNOWN
    )
    return pd.Series(predictions, adata.obs_names, name="cell_type")
