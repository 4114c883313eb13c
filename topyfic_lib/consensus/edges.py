"""Removing the baseline of each topic, so that participation is a share of a cell's counts."""

import numpy as np
from numpy.typing import NDArray

from ..constants import (
    BASELINE_CELL_FRACTION,
    INFERENCE_DOC_TOPIC_PRIOR,
    MAX_BASELINE_EXCESS,
    N_NEIGHBOURS,
)
from ..lda.variational import infer_approximate_participation, infer_participation
from ..parallel.blocks import take_columns
from .corpus import Corpus

Array = NDArray[np.float64]


def estimate_topic_baselines(corpus: Corpus, topics: Array) -> Array:
    """Estimate each topic's baseline: its participation in the cells that have least of it.

    ``topics`` is given on the training genes. Half of the genes are used to find those cells, and
    the other half to measure their participation. If the same genes did both, cells that are low by
    chance would make the baseline too low.
    """
    X, n = corpus.matrix, max(int(BASELINE_CELL_FRACTION * len(corpus.sample)), 1)
    by_mean = np.argsort(corpus.mean, kind="stable")  # independent of the input's gene order
    halves = (np.sort(by_mean[first::2]) for first in (0, 1))
    even, odd = (
        infer_participation(take_columns(X, half), topics[:, half], INFERENCE_DOC_TOPIC_PRIOR)
        for half in halves
    )
    pairs = (even, odd), (odd, even)
    sorted_participation = np.stack(
        [np.take_along_axis(a, b.argsort(axis=0), axis=0) for a, b in pairs]
    )
    baseline, minimum = (
        np.median(sorted_participation[:, :size], axis=1).mean(axis=0)
        for size in (n, N_NEIGHBOURS + 1)
    )
    return np.asarray(np.minimum(baseline, minimum + MAX_BASELINE_EXCESS), float)


def remove_topic_baseline(corpus: Corpus, weights: Array) -> Array:
    """Mix topics x all genes ``weights`` so that a cell which lacks a topic gets none of it.

    The strong prior of training leaves some of every topic in every cell. What all cells have in
    common goes into every topic instead, and each topic's total becomes the counts that it holds.
    """
    genes = corpus.scale > 0
    if len(weights) == 1 or genes.sum() < 2:
        return weights
    topics = (weights * corpus.scale)[:, genes]
    baselines, size = estimate_topic_baselines(corpus, topics), topics.sum(axis=1, keepdims=True)
    profiles = weights / size  # of one reweighted count
    profiles = baselines @ profiles + max(1 - baselines.sum(), BASELINE_CELL_FRACTION) * profiles
    topics = (profiles * size * corpus.scale)[:, genes]
    shares = infer_approximate_participation(
        corpus.matrix, topics, INFERENCE_DOC_TOPIC_PRIOR
    ) * profiles.sum(axis=1)
    totals = (shares / shares.sum(axis=1, keepdims=True)).mean(axis=0) * weights.sum()
    return np.asarray(profiles * (totals / profiles.sum(axis=1))[:, None])
