"""What the runs of the paper's preset cost at the size of the paper's study."""

import time

import pandas as pd

import topyfic_lib as tf
from topyfic_lib.consensus.selection import PAPER_KS

from .common import report_table, simulate_nuclei

CELL_COUNT, GROUP_COUNT, RUN_COUNT = 26_000, 2, 100
TIMED_KS = (5, 15, 30, 50)


def report_sweep_time() -> None:
    """Time single runs with the settings of the study `paper`, and scale them to a sweep of K."""
    X = tf.pp.pflog1ppf(simulate_nuclei(CELL_COUNT).X)
    seconds = {}
    for k in TIMED_KS:
        estimator = tf.LDA.paper(k, batch_size=128, max_iter=5, random_state=0)
        estimator.fit(X[:128])  # compiles the kernel
        start_time = time.process_time()
        estimator.fit(X)
        seconds[k] = time.process_time() - start_time
    sweep_seconds = pd.Series(seconds).reindex(PAPER_KS).interpolate("index").sum()
    row = {f"CPU seconds at K = {k}": value for k, value in seconds.items()}
    row["CPU hours of the sweep"] = sweep_seconds * GROUP_COUNT * RUN_COUNT / 3600
    report_table("paper-runs", pd.DataFrame([row]))
