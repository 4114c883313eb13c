"""Comparing values of K: the number of topics that each gives, their fit, and how they split."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..io.counts import subsample_indices
from ..lda.kernel import MAX_TOPICS, Floats, Ints
from ..lda.variational import compute_log_likelihoods, infer_participation
from ..parallel.threads import map_in_threads
from ..pp.normalise import compute_depths
from ..progress import track_progress
from .corpus import Corpus, apply_gene_scale
from .default import describe_topic_count
from .measures import repeatability, split_counts
from .pruning import Pruning, TopicSolution, find_duplicate_topics, get_pruning_schedule
from .replication import fit_start_weights, infer_scores, prune_half, split_cells
from .runs import Runner
from .topics import find_used_topics

PAPER_KS = tuple(range(5, 51, 5))
_HELD_OUT_FRACTION = 0.1
_MAX_HELD_OUT_CELLS = 2000
_Measured = tuple[int, float, NDArray[np.float64]]  # N, repeatability, each held-out cell's score


@dataclass(frozen=True, eq=False)
class Selection:
    """What `select_k` found. It unpacks as ``k, reason, table``."""

    k: int
    reason: str
    table: pd.DataFrame
    """By K: ``n_topics`` (N), held-out ``perplexity``, its ``excess`` over the lowest in standard
    errors, and ``repeatability``: the share of K topics that independent fits to two halves of the
    cells both give, or two halves of the runs under the paper's preset."""
    splits: pd.DataFrame | None = None
    """A row for each ``k`` and ``topic``, with its ``mean_participation``, its leading ``genes``,
    and the ``parent`` that held its cells at the next lower K. None under the paper's preset."""

    def __iter__(self) -> Iterator[Any]:
        return iter((self.k, self.reason, self.table))


class _HeldOut:
    """Cells whose counts are split in two: participation in one half predicts the other."""

    def __init__(self, corpus: Corpus, cells: Ints) -> None:
        cells, self.schedule = corpus.sample[cells], corpus.settings.schedule
        halves = split_counts(
            corpus.counts.select_cells(cells).load_matrix(), np.random.default_rng(0)
        )
        self.observed, self.predicted = (
            apply_gene_scale(corpus.normaliser(X, cells), corpus.scale) for X in halves
        )

    def score_cells(self, weights: Floats) -> NDArray[np.float64]:
        theta = infer_participation(
            self.observed, weights, self.schedule.get_priors(len(weights))[0]
        )
        return compute_log_likelihoods(self.predicted, weights, theta)

    def tabulate_measures(self, measured: dict[int, _Measured]) -> pd.DataFrame:
        n_topics, agreement, scores = map(np.array, zip(*measured.values(), strict=True))
        gaps = scores[scores.sum(axis=1).argmax()] - scores
        columns = {
            "n_topics": n_topics,
            "perplexity": np.exp(
                -scores.sum(axis=1) / max(compute_depths(self.predicted).sum(), 1e-9)
            ),
            "excess": gaps.sum(axis=1) / (gaps.std(axis=1) * np.sqrt(gaps.shape[1]) + 1e-9),
            "repeatability": agreement,
        }
        return pd.DataFrame(columns, pd.Index(list(measured), name="k")).sort_index()


def compare_k_by_pruning(
    corpus: Corpus, ks: Sequence[int] | None, seeds: list[int], runner: Runner
) -> Selection:
    """Recommend the K at which the pruning of one pool of runs stops."""
    if (topic_count := corpus.get_run_topic_count(None)) == 1:
        table = pd.DataFrame({"n_topics": 1}, pd.Index(sorted(set(ks or [1])), name="k"))
        table[["perplexity", "excess", "repeatability"]] = np.nan
        return Selection(1, "K = 1 was chosen, as nothing stands above the noise.", table)
    return _compare_solutions(Pruning(corpus, runner.fit_runs(corpus, topic_count, seeds)), ks)


def _fit_half_at_each_k(half: Corpus, ks: list[int]) -> list[Floats]:
    """Return the weights of ``half`` at each of the descending ``ks``, from its own runs."""
    weights, fits = fit_start_weights(half, max(ks[0], half.get_run_topic_count(None))), []
    for k in track_progress(ks, "Comparing values of K", len(ks)):
        weights = prune_half(half, weights, k)
        fits.append(weights)
    return fits


def _count_replicated_topics(corpus: Corpus, fits: Sequence[Floats]) -> float:
    """Return how many distinct topics of two ``fits`` pair at ``min_replication`` or more."""
    distinct = []
    for weights in fits:
        scores = infer_scores(corpus, weights)
        distinct.append(scores[:, ~find_duplicate_topics(scores)])
    first, second = distinct
    share = repeatability(first, second, corpus.settings.min_replication)
    return share * (first.shape[1] + second.shape[1]) / 2


def _compare_solutions(pruning: Pruning, ks: Sequence[int] | None) -> Selection:
    """Measure each of ``ks`` in two halves; by default, up to well above the recommended K."""
    corpus, recommended_k = pruning.corpus, pruning.recommended_k
    max_k = min(recommended_k + max(recommended_k // 2, 3), MAX_TOPICS - 1)
    ks = sorted({*(ks or get_pruning_schedule(max_k + 1)[:-1]), recommended_k}, reverse=True)
    is_first_half = split_cells(corpus)[0]
    halves = [corpus.select_cells(np.flatnonzero(mask)) for mask in (is_first_half, ~is_first_half)]
    test_cells = np.flatnonzero(~is_first_half)
    held_out = _HeldOut(corpus, test_cells[subsample_indices(len(test_cells), _MAX_HELD_OUT_CELLS)])
    measured = {}
    for k, *fits in zip(
        ks, *map_in_threads(lambda half: _fit_half_at_each_k(half, ks), halves), strict=True
    ):
        share = _count_replicated_topics(corpus, fits) / k
        measured[k] = min(k, pruning.max_k), share, held_out.score_cells(fits[0])
    topic_counts = sorted({min(k, pruning.max_k) for k in ks}, reverse=True)
    splits = _trace_topic_splits(corpus, {k: pruning.prune_to(k) for k in topic_counts})
    reason = describe_topic_count(pruning, None)
    return Selection(recommended_k, reason, held_out.tabulate_measures(measured), splits)


def _trace_topic_splits(corpus: Corpus, solutions: dict[int, TopicSolution]) -> pd.DataFrame:
    """Find for each topic the parent that had its cells at the next lower K."""
    genes, mean = corpus.counts.var.index[corpus.scale > 0], corpus.mean / corpus.mean.sum()
    tables = {}
    for lower, k in pairwise([0, *sorted(solutions)]):
        weights, theta, clusters = solutions[k]
        parents = clusters
        if lower:
            parent_indices = (np.square(theta).T @ solutions[lower].participation).argmax(axis=1)
            is_retained = np.isin(clusters, solutions[lower].clusters)
            parents = np.where(is_retained, clusters, solutions[lower].clusters[parent_indices])
        beta = weights / weights.sum(axis=1, keepdims=True)
        top_genes = np.argsort(-beta * np.log(beta / (mean + 1e-12)), axis=1)[:, :3]
        columns = {"topic": clusters, "parent": parents, "mean_participation": theta.mean(axis=0)}
        tables[k] = pd.DataFrame(columns | {"genes": [", ".join(genes[x]) for x in top_genes]})
    splits = pd.concat(tables, names=["k"]).reset_index("k").reset_index(drop=True)
    numbers = {cluster: i + 1 for i, cluster in enumerate(splits["topic"].unique())}
    splits["topic"] = splits["topic"].map(numbers)
    return splits.assign(parent=splits["parent"].map(numbers))


def compare_k_by_paper_rule(
    corpus: Corpus, ks: Sequence[int] | None, seeds: list[int], runner: Runner
) -> Selection:
    """Fit each K to nine tenths of the cells, and score it on the rest."""
    n = len(corpus.sample)
    test_cells = subsample_indices(n, int(np.clip(_HELD_OUT_FRACTION * n, 1, _MAX_HELD_OUT_CELLS)))
    training = corpus.select_cells(np.setdiff1d(np.arange(n), test_cells) if n > 1 else test_cells)
    held_out, measured = _HeldOut(corpus, test_cells), {}
    for k in sorted({training.get_run_topic_count(k) for k in ks or PAPER_KS}):
        runs = runner.fit_runs(training, k, seeds)
        half = len(seeds) // 2 * training.n_trainings
        a, b, full = (find_used_topics(training, x, k) for x in (runs[:half], runs[half:], runs))
        agreement = repeatability(a.participation, b.participation)
        measured[k] = len(full.weights), agreement, held_out.score_cells(full.weights)
    table = held_out.tabulate_measures(measured)
    return Selection(*find_k_nearest_to_n(table), table)


def find_k_nearest_to_n(table: pd.DataFrame) -> tuple[int, str]:
    """Apply the paper's rule to a `Selection` table; return the K and the reason for it."""
    gap = (table["n_topics"] - table.index).abs()
    k = int(table[gap == gap.min()]["perplexity"].idxmin())
    row = table.loc[[k]].iloc[0]
    rule = f"gives N = {row['n_topics']:.0f} topics"
    rule += " (N never equals K in the range tried)" if gap.min() else ""
    above = row["perplexity"] / table["perplexity"].min() - 1
    fit = f"{100 * above:.2g}% above the lowest" if above else "the lowest"
    reason = (
        f"K = {k} {rule}. Its held-out perplexity is {fit}, and {row['repeatability']:.0%} of its "
        "topics recur between two halves of the runs."
    )
    if k == table.index.max() or k == table.index.min() > 2:
        side = "larger" if k == table.index.max() else "smaller"
        reason += f" It is at the edge of the range tried: try {side} values too."
    return k, reason
