"""The default method and Topyfic's."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..constants import (
    DEFAULT_RUNS,
    INFERENCE_DOC_TOPIC_PRIOR,
    INITIAL_AXIS_COUNT,
    MAX_RUN_TOPIC_FACTOR,
    SHALLOW_DEPTH_FRACTION,
    SURPLUS_TOPICS,
)
from ..io.counts import subsample_indices
from ..lda.kernel import MAX_TOPICS, Floats, Ints
from ..lda.variational import Run
from . import default, topyfic
from .cell_order import Hashes, sort_by_hash
from .corpus import Corpus
from .edges import remove_topic_baseline
from .method import Array, Method, SensitivityRow
from .replication import add_replication, measure_replication, split_cells
from .runs import Runner, derive_run_seeds
from .selection import Selection, compare_k_by_paper_rule, compare_k_by_pruning
from .settings import Settings
from .topics import Consensus, find_used_topics
from .weights import fit_all_gene_weights

SWEEP_RUNS = 30  # for each of many fits, as when the paper's method compares values of K


class DefaultMethod(Method):
    """Runs on subsamples, whose topics are clustered, converged and pruned."""

    adds_rare_cells = needs_spectrum = subsamples_runs = gives_distinct_topics = True
    trains_batches_separately = False
    sweep_run_count = DEFAULT_RUNS

    def select_sample(self, cell_hashes: Hashes, max_cells: int | None) -> Ints:
        """Take cells in the order of their hashes, so that the input's order has no effect."""
        return sort_by_hash(np.arange(len(cell_hashes)), cell_hashes)[:max_cells]

    def estimate_topic_memory(self, k: int | None, cells: int, genes: int) -> tuple[int, int]:
        """Topics are clustered by their participation."""
        return max(k or 0, INITIAL_AXIS_COUNT), 8 * cells

    def compute_cell_weights(self, depths: Array) -> Array:
        """Return weights that average 1. They are equal, but lower for the shallowest cells."""
        weights = np.minimum(depths / (SHALLOW_DEPTH_FRACTION * np.median(depths)), 1)
        return np.asarray(weights / weights.mean())

    def get_run_topic_count(self, corpus: Corpus, k: int | None) -> int:
        """Add `SURPLUS_TOPICS` to the programs that the significant axes can hold.

        At most `MAX_RUN_TOPIC_FACTOR` times ``k + 1`` programs count. Without any axis it is 1.
        """
        program_count = corpus.count_programs()
        if 1 in (k, program_count):
            return 1
        if k:
            program_count = min(program_count, MAX_RUN_TOPIC_FACTOR * (k + 1))
        return min(program_count + SURPLUS_TOPICS, len(corpus.sample), MAX_TOPICS - 1)

    def resolve_k(
        self, corpus: Corpus, k: int | None, seed: int, runner: Runner
    ) -> tuple[int | None, list[str]]:
        """Leave K to the pruning, and note if the data have no structure."""
        return k, [] if corpus.axes.shape[1] else [default.NO_STRUCTURE_NOTE]

    def compare_k(
        self, corpus: Corpus, ks: Sequence[int] | None, seeds: list[int], runner: Runner
    ) -> Selection:
        """Prune one pool of runs to each K."""
        return compare_k_by_pruning(corpus, ks, seeds, runner)

    def cluster_runs(self, corpus: Corpus, runs: list[Run], k: int | None) -> Consensus:
        """Return at most ``k`` topics, or the recommended number."""
        return default.find_consensus(corpus, runs, k)

    def add_evidence(self, corpus: Corpus, consensus: Consensus, k: int | None) -> Consensus:
        """Measure replication in halves of the cells."""
        return add_replication(corpus, consensus, self.get_run_topic_count(corpus, k))

    def mark_used_topics(self, participation: Floats, threshold: float) -> NDArray[np.bool_]:
        """Compare the exact means."""
        return np.asarray(participation.mean(axis=0) >= threshold)

    def extend_weights(self, corpus: Corpus, weights: Floats) -> Array:
        """Fit all genes, and remove each topic's baseline."""
        return remove_topic_baseline(corpus, fit_all_gene_weights(corpus, weights))

    def get_inference_prior(self, settings: Settings, topic_count: int) -> float:
        """Return a prior that is weaker than that of training."""
        return INFERENCE_DOC_TOPIC_PRIOR

    def vary_threshold(
        self, corpus: Corpus, runs: list[Run], k: int, participation: Floats
    ) -> list[SensitivityRow]:
        """Count the topics that reach each ``min_replication``."""
        if participation.shape[1] == 1:
            return []
        topic_count = self.get_run_topic_count(corpus, k)
        replication = measure_replication(corpus, participation, topic_count, split_cells(corpus))
        return [("min_replication", x, int(np.sum(replication >= x))) for x in (0.8, 0.9, 0.95)]


class TopyficMethod(Method):
    """Runs of K topics on all cells, whose Leiden clusters are averaged, as in Topyfic 0.4.18."""

    adds_rare_cells = needs_spectrum = subsamples_runs = gives_distinct_topics = False
    trains_batches_separately = True
    sweep_run_count = SWEEP_RUNS

    def select_sample(self, cell_hashes: Hashes, max_cells: int | None) -> Ints:
        """Keep the input's order, on which Topyfic's numbers depend."""
        return subsample_indices(len(cell_hashes), max_cells)

    def estimate_topic_memory(self, k: int | None, cells: int, genes: int) -> tuple[int, int]:
        """Topics are clustered by their gene weights."""
        return k or INITIAL_AXIS_COUNT, 12 * genes

    def compute_cell_weights(self, depths: Array) -> None:
        """Weigh all cells equally."""

    def get_run_topic_count(self, corpus: Corpus, k: int | None) -> int:
        """Return ``k``, which `resolve_k` has set, or the number of cells if that is lower."""
        return min(k or 1, len(corpus.sample))

    def resolve_k(
        self, corpus: Corpus, k: int | None, seed: int, runner: Runner
    ) -> tuple[int, list[str]]:
        """Choose a K by the paper's rule unless one is given."""
        if k is not None:
            return k, []
        selection = self.compare_k(corpus, None, derive_run_seeds(seed, SWEEP_RUNS), runner)
        return selection.k, [selection.reason]

    def compare_k(
        self, corpus: Corpus, ks: Sequence[int] | None, seeds: list[int], runner: Runner
    ) -> Selection:
        """Make new runs for each K."""
        return compare_k_by_paper_rule(corpus, ks, seeds, runner)

    def cluster_runs(self, corpus: Corpus, runs: list[Run], k: int | None) -> Consensus:
        """Return one topic per cluster. Their number can be above or below ``k``."""
        return topyfic.find_consensus(corpus, runs)

    def add_evidence(self, corpus: Corpus, consensus: Consensus, k: int | None) -> Consensus:
        """Add nothing, as Topyfic measures no replication."""
        return consensus

    def mark_used_topics(self, participation: Floats, threshold: float) -> NDArray[np.bool_]:
        """Round each cell's participation first, as Topyfic does."""
        return topyfic.filter_by_participation(participation, threshold)

    def extend_weights(self, corpus: Corpus, weights: Floats) -> Array:
        """Keep ``weights`` if the runs used all cells and genes."""
        if len(corpus.sample) == len(corpus.counts) and np.all(corpus.scale == 1):
            return weights.astype(float)
        return fit_all_gene_weights(corpus, weights)

    def get_inference_prior(self, settings: Settings, topic_count: int) -> float:
        """Return the prior of training."""
        return settings.schedule.get_priors(topic_count)[0]

    def vary_threshold(
        self, corpus: Corpus, runs: list[Run], k: int, participation: Floats
    ) -> list[SensitivityRow]:
        """Count the topics at each Leiden ``resolution``."""
        rows: list[SensitivityRow] = []
        for resolution in (0.25, 1, 4):
            if resolution == corpus.settings.resolution:
                is_used = participation.mean(axis=0) >= corpus.settings.min_participation
                topic_count = int(is_used.sum())
            else:
                settings = corpus.settings.model_copy(update={"resolution": resolution})
                changed = replace(corpus, settings=settings)
                topic_count = len(find_used_topics(changed, runs, k).weights)
            rows.append(("resolution", resolution, topic_count))
        return rows


def get_method(settings: Settings) -> Method:
    """Return the method that ``settings.consensus`` names."""
    return {"default": DefaultMethod(), "paper": TopyficMethod()}[settings.consensus]
