"""The paper's consensus, after Topyfic 0.4.18: Leiden clusters of the runs' topics, averaged."""

import igraph
import leidenalg
import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray
from scipy.special import digamma
from sklearn.decomposition import PCA

from ..lda.kernel import Ints
from ..lda.variational import Run, infer_from_table
from ..parallel.threads import map_in_threads
from ..pp.batches import align_batches
from .corpus import Corpus
from .measures import standardise_columns
from .topics import Consensus, tabulate_run_evidence


def _cluster_run_topics(runs: list[Run], resolution: float, n_trainings: int) -> Ints:
    import scanpy as sc

    logged = np.log1p(np.vstack([run.weights for run in runs]))
    if len(runs) == 1 or len(logged) < 3:
        return np.arange(len(logged)) % len(runs[0].weights)
    points = PCA(
        max(min(50, min(logged.shape) - 1), 1), svd_solver="arpack", random_state=0
    ).fit_transform(logged)
    if n_trainings > 1:
        training = np.arange(len(runs)).repeat(len(runs[0].weights)) % n_trainings
        points = align_batches(points, training)
    topics = AnnData(points)
    sc.pp.neighbors(topics, n_neighbors=min(15, len(points)))  # of X, as it has at most 50 columns
    partition = leidenalg.find_partition(
        igraph.Graph.Weighted_Adjacency(topics.obsp["connectivities"]),
        leidenalg.RBConfigurationVertexPartition,
        weights="weight",
        resolution_parameter=resolution,
        n_iterations=-1,
        seed=0,
    )
    return np.array(partition.membership)


def find_consensus(corpus: Corpus, runs: list[Run]) -> Consensus:
    """Average each cluster of the runs' topics."""
    settings = corpus.settings
    run_topic_count = len(runs[0].weights)
    labels = _cluster_run_topics(runs, settings.resolution, corpus.n_trainings)
    n_runs = (
        pd.Series(np.arange(len(labels)) // run_topic_count).groupby(labels).nunique().to_numpy()
    )
    labels = np.argsort(np.argsort(-n_runs, kind="stable"))[labels].reshape(-1, run_topic_count)
    weights = np.zeros((len(n_runs), runs[0].weights.shape[1]), np.float32)
    projection, size = np.zeros(weights.shape), np.bincount(labels.ravel())[:, None]
    for run, run_labels in zip(runs, labels, strict=True):
        np.add.at(weights, run_labels, run.weights)
        np.add.at(projection, run_labels, compute_gene_probabilities(run.weights))
    weights /= size
    projection /= size
    theta = infer_from_table(
        corpus.matrix, projection, settings.schedule.get_priors(run_topic_count)[0]
    )

    scores, members = standardise_columns(theta), labels[:, :, None] == np.arange(len(weights))
    r = np.array(
        list(map_in_threads(lambda run: standardise_columns(run.participation).T @ scores, runs))
    )
    evidence = tabulate_run_evidence(np.where(members, r, 0).max(axis=1), members.any(axis=1))
    member_counts = members.sum(axis=1).reshape(-1, corpus.n_trainings, len(weights)).sum(axis=0)
    return Consensus(weights, theta, evidence, member_counts, projection)


def trim_weights(weights: pd.DataFrame, share: float, *, inclusive: bool = False) -> pd.DataFrame:
    """Keep each topic's heaviest genes up to ``share`` of its weight, and give the others 1/N.

    Topyfic does this when it builds a model, again when it filters the topics, and again when it
    combines and filters models. Each time takes a tenth of what is left, so the steps matter.
    ``inclusive`` also keeps the gene that reaches ``share`` and its ties, which Topyfic drops.
    """
    if share == 1:
        return weights
    values = weights.to_numpy(float)
    order = np.argsort(-values, axis=0, kind="stable")
    ranked = np.take_along_axis(values, order, axis=0)
    cumulative, limit = ranked.cumsum(axis=0), share * ranked.sum(axis=0)
    if inclusive:
        last_rank = (cumulative < limit).sum(axis=0, keepdims=True)
        is_retained = values >= np.take_along_axis(ranked, last_rank, axis=0)
    else:
        is_retained = np.empty(values.shape, bool)
        np.put_along_axis(is_retained, order, cumulative <= limit, axis=0)
    return weights.where(is_retained, 1 / weights.shape[1])


def compute_gene_probabilities(weights: NDArray[np.floating]) -> NDArray[np.float64]:
    """Return exp(E[log beta]) of topics x genes weights, as scikit-learn's transform uses."""
    values = np.maximum(weights, 1e-10, dtype=float)
    return np.asarray(np.exp(digamma(values) - digamma(values.sum(axis=1, keepdims=True))))


def filter_by_participation(
    participation: NDArray[np.floating], min_participation: float
) -> NDArray[np.bool_]:
    """Mark the topics that Topyfic keeps. It rounds each cell's participation to hundredths."""
    return np.asarray(
        (np.round(participation, 2).mean(axis=0) > min_participation) | (min_participation == 0)
    )
