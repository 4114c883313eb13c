"""From counts to consensus: against Topyfic, on two cores against one, and as runs and K grow."""

from typing import Any

import numpy as np
import pandas as pd

import topyfic_lib as tf

from .common import (
    PAPER_SIZE,
    REAL_K,
    load_dataset,
    report_table,
    run_in_subprocess,
    tabulate_growth,
    time_call,
)
from .engine import measure_run
from .sets import simulate_cell_types


def time_consensus(name: str, k: int, n_jobs: int) -> dict[str, Any]:
    """Time `fit` and `transform`: the median of three seeds."""
    adata = load_dataset(name)
    tf.fit(adata[:400].copy(), k, n_runs=2, progress=False)  # compilation and imports

    def fit_and_transform(seed: int) -> None:
        tf.fit(adata, k, seed=seed, n_jobs=n_jobs, progress=False).transform(adata, n_jobs=n_jobs)

    return {"seconds": np.median([time_call(fit_and_transform, seed)[1] for seed in range(3)])}


def print_speedups() -> None:
    """Print the comparisons. Topyfic's time is estimated as only 100 runs of scikit-learn."""
    rows = []
    for name, k in [*REAL_K.items(), (PAPER_SIZE, 15)]:
        one_core, two_cores = (
            run_in_subprocess(time_consensus, name, k, n_jobs) for n_jobs in (1, 2)
        )
        sklearn_seconds = (
            measure_run(name, k, "paper preset")["scikit-learn, estimated"]
            if name == PAPER_SIZE
            else measure_run(name, k, "scikit-learn")["seconds"]
        )
        ratios = {
            "times Topyfic": 100 * sklearn_seconds / one_core["seconds"],
            "two cores, times one": one_core["seconds"] / two_cores["seconds"],
        }
        rows.append({"data": name, "K": k, **one_core, **ratios})
    print(pd.DataFrame(rows).to_string(index=False))


def report_growth() -> None:
    """Report how the time of a fit grows with its runs, and with K on data of many types."""
    options: dict[str, Any] = {"n_jobs": 1, "progress": False}
    adata = load_dataset("kang2018")
    tf.fit(adata, 15, n_runs=2, **options)
    seconds = {n: time_call(tf.fit, adata, 15, n_runs=n, **options)[1] for n in (10, 100, 1000)}
    report_table("growth-runs", tabulate_growth(pd.DataFrame(seconds, ["kang2018, K=15"]), "runs"))
    adata = simulate_cell_types(100)
    seconds = {}
    for k in (5, 25, 50, 100):
        tf.fit(adata, k, n_runs=1, **options)  # the kernel is compiled once per K
        seconds[k] = time_call(tf.fit, adata, k, **options)[1]
    report_table(
        "growth-k", tabulate_growth(pd.DataFrame(seconds, ["100 simulated types"]), "topics")
    )
