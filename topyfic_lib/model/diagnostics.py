"""How a model depends on K, on the number of runs, and on the settings of the paper's Fig. S1."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from ..consensus.measures import repeatability
from ..consensus.methods import SWEEP_RUNS
from ..consensus.selection import Selection
from ..consensus.topics import find_consensus, find_used_topics
from ..errors import require_integer
from ..io.counts import subsample_indices
from ..lda.kernel import MAX_TOPICS
from .training import MAX_RUNS, prepare_training


def select_k(
    adata: AnnData, ks: Sequence[int] | None = None, *, n_runs: int | None = None, **options: Any
) -> Selection:
    """Recommend a number of topics, K, and give the reason and the measures behind it.

    Parameters
    ----------
    adata
        Cells x genes raw counts. It is not changed.
    ks
        The values of K to measure. By default they run from 2 to about one and a half times the
        recommended K. Under the paper's preset they are 5, 10, ... 50, and the K that is nearest to
        its number of consensus topics, N, is recommended.
    n_runs
        The number of LDA runs in the pool, by default as in `fit`. Under the paper's preset it is
        the number of runs for each K, by default 30.
    **options
        Any other keyword of `fit`.

    Returns
    -------
    Selection
        An object with four attributes, which also unpacks as ``k, reason, table``. ``k`` is the K
        that ``fit(k="auto")`` takes, and ``reason`` explains it in words.

        ``table`` has a row per K, with ``n_topics`` (N), the ``perplexity`` of held-out cells, its
        ``excess`` over the lowest perplexity in standard errors, and the ``repeatability``. That is
        the share of K topics that independent fits to two halves of the cells both give or, under
        the paper's preset, two halves of the runs.

        ``splits`` records how the topics split as K grows, for `pl.topic_splits`. It is None under
        the paper's preset.

    Examples
    --------
    >>> selection = tf.select_k(adata)
    >>> k, reason, table = selection
    """
    ks = None if ks is None else [require_integer("k", k, 1, MAX_TOPICS - 1) for k in ks]
    if n_runs is not None:
        require_integer("n_runs", n_runs, 2, MAX_RUNS)
    with prepare_training(adata, max(ks) if ks else None, n_runs, **options) as training:
        corpus, runner, seeds, *_ = training
        run_count = n_runs or corpus.method.sweep_run_count
        return corpus.method.compare_k(corpus, ks, seeds[:run_count], runner)


def runs_needed(
    adata: AnnData, k: int, *, n_runs: int | None = None, **options: Any
) -> pd.DataFrame:
    """Measure how the topics depend on the number of LDA runs.

    Topics are built from the first 5%, 20% and 50% of the runs, and are compared with the topics
    from all of them.

    Parameters
    ----------
    adata
        Cells x genes raw counts. It is not changed.
    k
        The number of topics, as in `fit`.
    n_runs
        The largest number of runs, by default as in `fit`.
    **options
        Any other keyword of `fit`.

    Returns
    -------
    pandas.DataFrame
        A row per number of runs, with ``n_topics`` and the ``agreement`` with the topics from all
        runs, as `repeatability` measures it.

    Examples
    --------
    >>> table = tf.runs_needed(adata, 4, n_runs=20)
    """
    with prepare_training(adata, k, n_runs, **options) as (corpus, runner, seeds, *_):
        runs = runner.fit_runs(corpus, corpus.get_run_topic_count(k), seeds)
        sizes = sorted({max(round(len(seeds) * share), 1) for share in (0.05, 0.2, 0.5, 1)})
        parts = (runs[: n * corpus.n_trainings] for n in sizes)
        fits = [find_used_topics(corpus, part, k).participation for part in parts]
    rows = [(theta.shape[1], repeatability(theta, fits[-1])) for theta in fits]
    return pd.DataFrame(rows, pd.Index(sizes, name="n_runs"), ["n_topics", "agreement"])


def sensitivity(
    adata: AnnData, k: int, *, n_runs: int = SWEEP_RUNS, **options: Any
) -> pd.DataFrame:
    """Measure how the number of topics depends on the number of cells and on two thresholds.

    One parameter is varied at a time, as in the paper's Fig. S1: the number of ``cells``,
    ``min_participation`` and ``min_replication``. The last removes no topic, so its rows count the
    topics that reach it. Under the paper's preset, the Leiden ``resolution`` is varied instead.

    Parameters
    ----------
    adata
        Cells x genes raw counts. It is not changed.
    k
        The number of topics, as in `fit`.
    n_runs
        The number of LDA runs for each model.
    **options
        Any other keyword of `fit`.

    Returns
    -------
    pandas.DataFrame
        A row for each ``parameter`` and ``value``, with the resulting ``n_topics``.

    Examples
    --------
    >>> table = tf.sensitivity(adata, 4, n_runs=10)
    """
    with prepare_training(adata, k, n_runs, **options) as (corpus, runner, seeds, *_):
        n = len(corpus.sample)
        runs = runner.fit_runs(corpus, corpus.get_run_topic_count(k), seeds)
        rows: list[tuple[str, float, int]] = []
        for size in sorted({max(n // share, min(k + 2, n)) for share in (16, 4)} - {n}):
            part = corpus.select_cells(subsample_indices(n, size))
            part_runs = runner.fit_runs(part, part.get_run_topic_count(k), seeds)
            rows.append(("cells", size, len(find_used_topics(part, part_runs, k).weights)))
        participation = find_consensus(corpus, runs, k).participation
        mean = participation.mean(axis=0)
        rows.append(("cells", n, int(np.sum(mean >= corpus.settings.min_participation))))
        for threshold in (0, 0.005, 0.01, 0.02, 0.05, 0.1):
            rows.append(("min_participation", threshold, int(np.sum(mean >= threshold))))
        rows += corpus.method.vary_threshold(corpus, runs, k, participation)
    return pd.DataFrame(rows, columns=["parameter", "value", "n_topics"])
