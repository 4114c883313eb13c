"""The consensus topics of a list of runs, by either method."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..lda.kernel import Floats
from ..lda.variational import Run
from .corpus import Corpus

EVIDENCE = ["replication", "donor_replication", "support", "tightness"]


class Consensus(NamedTuple):
    """Consensus topics on the training genes and the sampled cells."""

    weights: Floats  # topics x training genes
    participation: Floats  # sampled cells x topics
    evidence: pd.DataFrame  # by topic: support, tightness and what else the method measures
    members: NDArray[np.intp]  # trainings x topics: how many run topics each gave to each
    projection: NDArray[np.float64] | None = None  # the paper's method infers participation from it
    note: str = ""
    replication_unit: str | None = None  # "cells" or "donors", if replication was measured


def tabulate_run_evidence(r: Floats, is_found: NDArray[np.bool_]) -> pd.DataFrame:
    """Return each topic's support and tightness.

    Both arguments are runs x topics: how well the run's topic correlates with the consensus topic,
    and whether the run counts as having found it.
    """
    tightness = np.where(is_found, r, 0).sum(axis=0, dtype=float) / np.maximum(
        is_found.sum(axis=0), 1
    )
    return pd.DataFrame({"support": is_found.mean(axis=0), "tightness": tightness})


def make_single_topic(corpus: Corpus, note: str = "") -> Consensus:
    """Return the mean profile as the only topic. It needs no runs."""
    n = corpus.matrix.shape[0]
    weights = (corpus.mean * n + np.float32(1e-3))[None]
    evidence = pd.DataFrame({"support": [1.0], "tightness": [1.0]})
    members = np.zeros((1, 1), np.intp)
    return Consensus(weights, np.ones((n, 1), np.float32), evidence, members, note=note)


def find_consensus(corpus: Corpus, runs: list[Run], k: int | None) -> Consensus:
    """Return the consensus of ``runs`` at ``k``, which only the default method lets be None."""
    if k == 1 or len(runs[0].weights) == 1:
        return make_single_topic(corpus)
    return corpus.method.cluster_runs(corpus, runs, k)


def find_used_topics(corpus: Corpus, runs: list[Run], k: int | None) -> Run:
    """Do as `find_consensus`, and drop the topics under ``min_participation`` in the sample."""
    consensus = find_consensus(corpus, runs, k)
    participation = consensus.participation
    is_used = corpus.method.mark_used_topics(participation, corpus.settings.min_participation)
    is_used[participation.mean(axis=0).argmax()] = True
    return Run(consensus.weights[is_used], participation[:, is_used])
