"""Clusters and UMAP. Both are fitted on a subsample, and extended by nearest neighbours."""

import random

import igraph
import leidenalg
import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.acc import A
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from scipy.stats import mode
from sklearn.decomposition import PCA
from sklearn.neighbors import NearestNeighbors

from ..io.counts import Counts, subsample_indices
from ..io.features import MITOCHONDRIAL
from ..io.resolve import resolve_counts
from .genes import match_gene_pattern
from .normalise import apply_pflog1p, compute_gene_moments, scale_genes

Points = NDArray[np.floating]
_MAX_CLUSTERED_CELLS = 15_000
_MAX_EMBEDDED_CELLS = 3000
_N_GENES = 2000
_N_COMPONENTS = 30
_N_NEIGHBOURS = 15
_MAX_GRAPH_SIZE = 50_000
LOG_DEPTH = 2000.0


def select_variable_genes(log_counts: csr_matrix) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Return the indices of the most overdispersed genes, and factors that standardise them."""
    mean, variance, _, is_usable = compute_gene_moments(log_counts)
    usable_indices = np.flatnonzero(is_usable)
    bins = np.array_split(
        usable_indices[np.argsort(mean[usable_indices], kind="stable")],
        len(usable_indices) // 200 + 1,
    )
    relative_dispersion = np.zeros(len(mean))
    for genes in bins:
        dispersion = variance[genes] / mean[genes]
        relative_dispersion[genes] = dispersion / np.median(dispersion) if len(genes) else 0
    selected_indices = np.sort(
        usable_indices[np.argsort(-relative_dispersion[usable_indices], kind="stable")[:_N_GENES]]
    )
    return selected_indices, 1 / np.sqrt(variance[selected_indices] + 0.02)


def principal_components(adata: AnnData | Counts) -> Points:
    """Reduce cells to 30 principal components, without making the counts dense.

    The counts are scaled to one depth and log-transformed, and the 2,000 most variable genes are
    used. Mitochondrial genes are left out, so that a dying cell stays near its own type.

    Parameters
    ----------
    adata
        Cells x genes raw counts. It is not changed.

    Returns
    -------
    numpy.ndarray
        Cells x components.

    Examples
    --------
    >>> adata.obsm["X_pca"] = tf.pp.principal_components(adata)
    """
    counts = adata if isinstance(adata, Counts) else resolve_counts(adata)
    is_nuclear = ~match_gene_pattern(counts.var, MITOCHONDRIAL)
    if is_nuclear.any() and not is_nuclear.all():
        counts = counts.transform_genes(lambda X: X[:, is_nuclear], counts.var[is_nuclear])
    log_counts = apply_pflog1p(
        counts.select_cells(subsample_indices(len(counts), _MAX_CLUSTERED_CELLS)).load_matrix(),
        LOG_DEPTH,
    )
    genes, factors = select_variable_genes(log_counts)
    component_count = min(_N_COMPONENTS, len(genes) - 1, log_counts.shape[0] - 1)
    if component_count < 1:
        return np.zeros((len(counts), 1))

    def scale_features(X: csr_matrix) -> csr_matrix:
        # In float32, the rounding of BLAS changes some nearest neighbours between processors.
        return scale_genes(X[:, genes], factors).astype(np.float64)

    pca = PCA(component_count, svd_solver="arpack", random_state=0).fit(scale_features(log_counts))
    chunk_scores = counts.map_chunks(
        lambda X, _: pca.transform(scale_features(apply_pflog1p(X, LOG_DEPTH)))
    )
    return np.vstack(list(chunk_scores))


def _build_neighbour_graph(points: Points) -> tuple[igraph.Graph, Points, NearestNeighbors]:
    neighbour_index = NearestNeighbors(
        n_neighbors=min(_N_NEIGHBOURS, len(points) - 1), algorithm="brute"
    )
    distances, neighbours = neighbour_index.fit(points).kneighbors()
    edges = np.column_stack(
        [np.arange(len(neighbours)).repeat(neighbours.shape[1]), neighbours.ravel()]
    )
    return igraph.Graph(len(points), edges, directed=True), distances.ravel(), neighbour_index


def _extend_labels(
    labels: NDArray[np.intp], neighbour_index: NearestNeighbors, points: Points
) -> NDArray[np.intp]:
    """Return for each of ``points`` the modal label of its neighbours in ``neighbour_index``."""
    if len(labels) == len(points):
        return labels
    return np.asarray(mode(labels[neighbour_index.kneighbors(points, 5, False)], axis=1).mode)


def leiden(points: Points, resolution: float = 1.0) -> NDArray[np.intp]:
    """Cluster cells by the Leiden algorithm, on the graph of their 15 nearest neighbours.

    In data of more than 15,000 cells, a sample of that size is clustered, and each cell then takes
    the most common cluster of its nearest neighbours in the sample.

    Parameters
    ----------
    points
        Cells x components, as from `principal_components`.
    resolution
        A higher value gives more clusters.

    Returns
    -------
    numpy.ndarray
        Each cell's cluster, numbered from 0 for the largest.

    Examples
    --------
    >>> clusters = tf.pp.leiden(tf.pp.principal_components(adata))
    >>> adata.obs["cluster"] = clusters.astype(str)
    """
    if len(points) < 3:
        return np.zeros(len(points), np.intp)
    sample_indices = subsample_indices(len(points), _MAX_CLUSTERED_CELLS)
    graph, _, neighbour_index = _build_neighbour_graph(points[sample_indices])
    partition_type = leidenalg.RBConfigurationVertexPartition
    partition = leidenalg.find_partition(
        graph, partition_type, resolution_parameter=resolution, seed=0
    )
    return _extend_labels(np.array(partition.membership), neighbour_index, points)


def cluster_cells(
    points: Points, n_neighbours: int = 15, resolution: float = 1.0
) -> pd.Categorical:
    """Cluster cells by the Leiden algorithm, on the graph of their shared nearest neighbours.

    Cells that share neighbours are connected more strongly, which keeps a rare type apart. In data
    of more than 50,000 cells, a sample of that size is clustered, and each cell then takes the most
    common cluster of its nearest neighbours in the sample.

    Parameters
    ----------
    points
        Cells x components, as from `principal_components`.
    n_neighbours
        The number of nearest neighbours of each cell.
    resolution
        A higher value gives more clusters.

    Returns
    -------
    pandas.Categorical
        Each cell's cluster, numbered from "0" as in scanpy.

    Examples
    --------
    >>> adata.obs["cluster"] = tf.pp.cluster_cells(tf.pp.principal_components(adata))
    """
    import scanpy as sc

    if len(points) < 3:
        return pd.Categorical(["0"] * len(points))
    indices = subsample_indices(len(points), _MAX_GRAPH_SIZE)
    neighbour_count = min(n_neighbours, len(indices) - 1)
    neighbour_index = NearestNeighbors(n_neighbors=neighbour_count).fit(points[indices])
    graph = neighbour_index.kneighbors_graph()
    subset = AnnData(shape=(len(indices), 0))
    subset.obsp["neighbours"] = graph + graph.multiply(graph @ graph.T)
    options = {"flavor": "igraph", "n_iterations": 2, "directed": False, "resolution": resolution}
    sc.tl.leiden(subset, use=A.obsp["neighbours"], out=A.obs["cluster"], **options)
    clusters = subset.obs["cluster"].array
    codes = _extend_labels(clusters.codes, neighbour_index, points)
    return pd.Categorical.from_codes(codes, clusters.categories).remove_unused_categories()


def umap(points: Points) -> Points:
    """Embed cells in two dimensions with UMAP.

    This uses igraph's implementation, which needs no just-in-time compilation. In data of more
    than 3,000 cells, a sample of that size is embedded, and the coordinates of the other cells are
    interpolated from their nearest neighbours in the sample.

    Parameters
    ----------
    points
        Cells x components, as from `principal_components`.

    Returns
    -------
    numpy.ndarray
        Cells x 2 coordinates.

    Examples
    --------
    >>> adata.obsm["X_umap"] = tf.pp.umap(tf.pp.principal_components(adata))
    """
    points = np.asarray(points, dtype=float)
    if len(points) <= _N_NEIGHBOURS or not np.ptp(points, axis=0).any():
        coordinates = np.zeros((len(points), 2))
        coordinates[:, : points.shape[1]] = points[:, :2]
        return coordinates
    sample_indices = subsample_indices(len(points), _MAX_EMBEDDED_CELLS)
    graph, distances, neighbour_index = _build_neighbour_graph(points[sample_indices])
    initial_layout = np.random.default_rng(0).normal(0, 0.05, (len(sample_indices), 2))
    components = PCA(min(2, points.shape[1]), random_state=0).fit_transform(points[sample_indices])
    initial_layout[:, : components.shape[1]] += 5 * components / components.std(axis=0).max()
    igraph.set_random_number_generator(random.Random(0))
    try:
        layout = np.array(
            graph.layout_umap(
                dist=distances.tolist(), seed=initial_layout.tolist(), min_dist=0.3, epochs=120
            ).coords
        )
    finally:
        igraph.set_random_number_generator(random)
    neighbour_coordinates = layout[neighbour_index.kneighbors(points, 4, False)]
    # The median keeps a cell with neighbours in two clusters out of the empty space between them.
    farther_median = np.median(neighbour_coordinates[:, 1:], axis=1)
    nearer_median = np.median(neighbour_coordinates[:, :3], axis=1)
    coordinates = 0.7 * farther_median + 0.3 * nearer_median
    coordinates[sample_indices] = layout
    return np.asarray(coordinates)
