"""Support: how often a topic recurs in the runs, each of which saw a subsample of the cells."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..constants import SUPPORT_CORRELATION_THRESHOLD
from ..lda.kernel import Floats, Ints
from ..lda.variational import Run
from ..parallel.threads import map_in_threads
from .measures import standardise_columns
from .topics import tabulate_run_evidence


def correlate_with_run(run: Run, scores: Floats) -> tuple[Floats, Ints]:
    """Correlate each topic with the nearest topic of ``run``, or with the sum of its parts there.

    ``scores`` is the topics' standardised participation. Also returns each topic's part count.
    """
    run_participation = run.participation.astype(np.float32)
    r = standardise_columns(run_participation).T @ scores
    is_part = (r == r.max(axis=1, keepdims=True)).astype(np.float32)
    summed = (standardise_columns(run_participation @ is_part) * scores).sum(axis=0)
    return np.maximum(r.max(axis=0), summed), is_part.sum(axis=0).astype(np.intp)


def measure_support(
    runs: Sequence[Run], participation: Floats
) -> tuple[pd.DataFrame, NDArray[np.intp]]:
    """Return each topic's support and tightness, and one row of its counts of run topics."""
    scores = standardise_columns(participation)
    results = map_in_threads(lambda run: correlate_with_run(run, scores), runs)
    r, part_counts = (np.array(column) for column in zip(*results, strict=True))
    is_found = r >= SUPPORT_CORRELATION_THRESHOLD
    return tabulate_run_evidence(r, is_found), (part_counts * is_found).sum(axis=0, keepdims=True)
