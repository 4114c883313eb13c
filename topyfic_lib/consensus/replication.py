"""Replication: whether fits to disjoint halves of the cells, each from its own runs, agree."""

from collections.abc import Sequence
from functools import partial
from itertools import batched, combinations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..constants import (
    HALF_CONVERGENCE,
    MIN_DONORS_FOR_REPLICATION,
    PRUNING_CONVERGENCE,
    REPLICATION_SPLITS,
    RUNS_PER_HALF,
)
from ..lda.kernel import Floats
from ..lda.variational import infer_approximate_participation
from ..parallel.threads import map_in_threads
from ..progress import track_progress
from .converge import fit_until_converged
from .corpus import Corpus
from .measures import standardise_columns
from .pruning import average_run_clusters, select_topics
from .runs import Trainer
from .topics import EVIDENCE, Consensus

Mask = NDArray[np.bool_]


def split_cells(corpus: Corpus) -> list[Mask]:
    """Return the first half's mask for each of `REPLICATION_SPLITS` random splits of the cells."""
    rng = np.random.default_rng(0)
    return [rng.permutation(len(corpus.sample)) % 2 == 0 for _ in range(REPLICATION_SPLITS)]


def get_donor_codes(corpus: Corpus) -> NDArray[np.intp]:
    """Return each sampled cell's donor as an integer from 0; all are 0 if no donor is known."""
    if corpus.donor is None:
        return np.zeros(len(corpus.sample), np.intp)
    donors = corpus.counts.obs[corpus.donor].iloc[corpus.sample]
    return np.asarray(pd.factorize(donors.astype(str), sort=True, use_na_sentinel=False)[0])


def split_donors(donor_codes: NDArray[np.intp]) -> list[Mask]:
    """Return the first half's mask for up to `REPLICATION_SPLITS` splits of two or more donors.

    Donors are paired in descending order of their cell count, and a pair has one in each half.
    Split ``s`` swaps the members of every second block of ``2 ** (s - 1)`` pairs.
    """
    ranks = np.argsort(np.argsort(-np.bincount(donor_codes), kind="stable"))
    split_count = min(REPLICATION_SPLITS, int(ranks.max()).bit_length())
    swaps = [np.zeros_like(ranks), *(ranks >> split for split in range(1, split_count))]
    return [((ranks + swap) % 2 == 0)[donor_codes] for swap in swaps]


def fit_start_weights(half: Corpus, topic_count: int) -> Floats:
    """Return the cluster means of `RUNS_PER_HALF` new runs of ``topic_count`` on ``half``."""
    trainer, topic_count = Trainer(half), min(topic_count, len(half.sample))
    return average_run_clusters(
        [trainer.fit_run((topic_count, seed, 0)) for seed in range(RUNS_PER_HALF)]
    )


def prune_half(half: Corpus, weights: Floats, k: int) -> Floats:
    """Reduce ``weights`` to ``k`` converged topics of ``half``, in larger steps than `Pruning`."""
    while (surplus_count := len(weights) - k) > 0:
        run = fit_until_converged(half.matrix, weights, half.settings, *HALF_CONVERGENCE)
        weights = run.weights[select_topics(*run, half.mean, k + surplus_count // 3)]
    return fit_until_converged(half.matrix, weights, half.settings, *PRUNING_CONVERGENCE).weights


def infer_scores(corpus: Corpus, weights: Floats) -> Floats:
    """Return the standardised participation of all cells of ``corpus`` under ``weights``."""
    prior = corpus.settings.schedule.get_priors(len(weights))[0]
    return standardise_columns(infer_approximate_participation(corpus.matrix, weights, prior))


def measure_replication(
    corpus: Corpus, participation: Floats, run_topic_count: int, splits: Sequence[Mask]
) -> NDArray[np.float64]:
    """Return the replication of each topic of the cells x topics ``participation``.

    Each half of each of ``splits`` is fitted from its own runs, and all cells are projected on the
    result. A topic and its best match in either half give three correlations. Its replication is
    the lowest of them, averaged over the splits.
    """
    scores = standardise_columns(participation)

    def match_topics(mask: Mask) -> Floats:
        half = corpus.select_cells(np.flatnonzero(mask))
        weights = prune_half(half, fit_start_weights(half, run_topic_count), scores.shape[1])
        half_scores = infer_scores(corpus, weights)
        return half_scores[:, (half_scores.T @ scores).argmax(axis=0)]

    masks = [mask for is_first_half in splits for mask in (is_first_half, ~is_first_half)]
    matches = track_progress(
        map_in_threads(match_topics, masks), "Measuring replication", len(masks)
    )
    minima = [
        np.min([(a * b).sum(axis=0) for a, b in combinations((scores, *pair), 2)], axis=0)
        for pair in batched(matches, 2, strict=True)
    ]
    return np.asarray(np.mean(minima, axis=0, dtype=float))


def add_replication(corpus: Corpus, consensus: Consensus, run_topic_count: int) -> Consensus:
    """Add ``replication`` and, with two donors or more, ``donor_replication`` to the evidence."""
    evidence, donor_codes = consensus.evidence.copy(), get_donor_codes(corpus)
    measure = partial(measure_replication, corpus, consensus.participation, run_topic_count)
    if donor_codes.any():
        evidence["donor_replication"] = measure(split_donors(donor_codes))
    unit = "donors" if donor_codes.max() + 1 >= MIN_DONORS_FOR_REPLICATION else "cells"
    if unit == "donors":
        evidence["replication"] = evidence["donor_replication"]
    else:
        evidence["replication"] = measure(split_cells(corpus))
    return consensus._replace(evidence=evidence.filter(EVIDENCE), replication_unit=unit)
