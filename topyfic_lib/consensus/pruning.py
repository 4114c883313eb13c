"""From the topics of many runs to a nested series of converged solutions, one for each K."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls
from sklearn.cluster import KMeans
from sklearn.utils.extmath import randomized_svd

from ..constants import (
    DUPLICATE_CORRELATION_THRESHOLD,
    FINAL_CONVERGENCE,
    MIN_IMPORTANCE,
    PEAK_CELLS,
    PRUNED_FRACTION,
    PRUNING_CONVERGENCE,
    SIGNIFICANCE_MARGIN,
    STRONG_MARGIN,
)
from ..lda.kernel import Floats, Ints
from ..lda.variational import Run
from ..progress import track_progress
from .cache import load_or_fit
from .converge import fit_until_converged
from .corpus import Corpus
from .measures import correlate_columns, standardise_columns


class TopicSolution(NamedTuple):
    """The converged topics at one K."""

    weights: Floats  # topics x training genes
    participation: Floats  # cells x topics
    clusters: Ints  # per topic, the index of the cluster that it descends from


def average_run_clusters(runs: Sequence[Run]) -> Floats:
    """Cluster the runs' topics by k-means on their participation; return the mean weights."""
    if len(runs) == 1:
        return runs[0].weights
    weights = np.vstack([run.weights for run in runs])
    topic_count = len(runs[0].weights)
    scores = np.vstack([standardise_columns(run.participation).T for run in runs])
    U, S, _ = randomized_svd(scores, min(2 * topic_count, *scores.shape), n_iter=1, random_state=0)
    cluster_count = min(topic_count, len(np.unique(np.round(U * S, 4), axis=0)))
    labels = KMeans(cluster_count, n_init=10, random_state=0).fit_predict(U * S)
    return np.array([weights[labels == label].mean(axis=0) for label in np.unique(labels)])


def compute_distinctness(weights: Floats, mean: Floats) -> NDArray[np.float64]:
    """Return each topic's squared chi-square distance from the nearest mixture of the others."""
    profiles = weights / weights.sum(axis=1, keepdims=True) / np.sqrt(mean / mean.sum() + 1e-12)
    R, topic_count = np.asarray(np.linalg.qr(profiles.T.astype(float), mode="r")), len(weights)
    return np.square(
        [nnls(np.delete(R, k, 1), R[:, k], maxiter=99 * topic_count)[1] for k in range(topic_count)]
    )


def compute_prominence(participation: Floats) -> NDArray[np.float64]:
    """Return each topic's standard deviation times its mean excess in its `PEAK_CELLS` top cells.

    For a population of m cells this grows as sqrt(m). The variance would grow as m, and would rank
    a part of a large population above a small and distinct one.
    """
    centred = participation - participation.mean(axis=0, dtype=float)
    peak_cell_count = int(np.clip(len(centred) // 10, 1, PEAK_CELLS))
    peak = np.partition(centred, -peak_cell_count, axis=0)[-peak_cell_count:].mean(axis=0)
    return np.asarray(centred.std(axis=0) * peak)


def select_topics(weights: Floats, participation: Floats, mean: Floats, k: int) -> Ints:
    """Return the indices of ``k`` topics, after removing the least important one at a time.

    A topic's importance is its distinctness from the remaining topics times its prominence.
    """
    retained, prominence = np.arange(len(weights)), compute_prominence(participation)
    while len(retained) > k:
        importance = compute_distinctness(weights[retained], mean) * prominence[retained]
        retained = np.delete(retained, importance.argmin())
    return retained


def find_duplicate_topics(participation: Floats) -> NDArray[np.bool_]:
    """Mark the topics whose participation duplicates that of an earlier topic."""
    upper_triangle = np.triu(correlate_columns(participation, participation), 1)
    return np.asarray((upper_triangle > DUPLICATE_CORRELATION_THRESHOLD).any(axis=0))


def get_pruning_schedule(max_k: int) -> list[int]:
    """Return the values of K below ``max_k`` at which pruning refits, in descending order."""
    ks = [1]
    while ks[-1] < max_k:
        ks.append(ks[-1] + max(int(PRUNED_FRACTION * ks[-1]), 1))
    return ks[-2::-1]


class Pruning:
    """The solutions of ``corpus`` at every K, from the distinct topics of ``runs`` downwards."""

    def __init__(self, corpus: Corpus, runs: Sequence[Run]) -> None:
        self.corpus, weights = corpus, average_run_clusters(runs)
        solution = self._refit_topics(weights, np.arange(len(weights)))
        while (is_duplicate := find_duplicate_topics(solution.participation)).any():
            solution = self._refit_topics(
                solution.weights[~is_duplicate], solution.clusters[~is_duplicate]
            )
        self._initial_k = len(solution.weights)
        self._solutions = {self._initial_k: solution}
        self.max_k = min(self._initial_k, corpus.count_programs())

    @cached_property
    def recommended_k(self) -> int:
        """The largest K at which every topic has `MIN_IMPORTANCE`, within the spectrum's bounds.

        The bounds are the numbers of programs above `STRONG_MARGIN` and above
        `SIGNIFICANCE_MARGIN`.
        """
        min_k = max(self.corpus.count_programs(STRONG_MARGIN), 2)
        k = min(max(self.corpus.count_programs(SIGNIFICANCE_MARGIN), 2), self.max_k)
        while k > min_k:
            weights, participation, _ = self.prune_to(k)
            distinctness = compute_distinctness(weights, self.corpus.mean)
            weak_count = np.sum(distinctness * compute_prominence(participation) < MIN_IMPORTANCE)
            if not weak_count:
                break
            k = max(k - max(int(weak_count) // 4, 1), min_k)
        return k

    def get_solution(self, k: int) -> TopicSolution:
        """Return ``min(k, max_k)`` topics at `FINAL_CONVERGENCE`."""
        solution = self.prune_to(k)
        return self._refit_topics(solution.weights, solution.clusters, FINAL_CONVERGENCE)

    def prune_to(self, k: int) -> TopicSolution:
        """Return ``min(k, max_k)`` topics at `PRUNING_CONVERGENCE`."""
        k, solution = min(k, self.max_k), self._solutions[self._initial_k]
        steps = [*(step for step in get_pruning_schedule(self._initial_k) if step > k), k]
        for step in track_progress(steps, f"Pruning to {k} topics", len(steps)):
            if step not in self._solutions:
                weights, participation, clusters = solution
                retained = select_topics(weights, participation, self.corpus.mean, step)
                self._solutions[step] = self._refit_topics(weights[retained], clusters[retained])
            solution = self._solutions[step]
        return solution

    def _refit_topics(
        self, weights: Floats, clusters: Ints, limits: tuple[float, int] = PRUNING_CONVERGENCE
    ) -> TopicSolution:
        # `select_k` and a later `fit` of the same cells thus share their pruning.
        corpus, settings = self.corpus, self.corpus.settings
        path = corpus.get_cache_path("solution", weights, limits, settings.schedule, settings.pull)
        run = load_or_fit(
            path, lambda: fit_until_converged(corpus.matrix, weights, settings, *limits)
        )
        return TopicSolution(run.weights, run.participation, clusters)
