"""One LDA run compared with scikit-learn's and tomotopy's, on one thread."""

from functools import cache
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

import topyfic_lib as tf
from topyfic_lib.consensus.measures import split_counts
from topyfic_lib.lda.variational import State, compute_log_likelihoods, infer_participation

from .common import PAPER_SIZE, REAL_K, load_dataset, report_table, run_in_subprocess, time_call
from .peers import estimate_sklearn_seconds, fit_tomotopy, make_sklearn_lda

TOMOTOPY_SWEEPS = 50
METHODS = ("default", "paper preset", "scikit-learn", "tomotopy")


def split_held_out(name: str) -> tuple[csr_matrix, ...]:
    """Return training cells, and two halves of the other cells' counts, each after PFlog1pPF."""
    X = load_dataset(name).X.astype(np.float32)
    rng = np.random.default_rng(0)
    is_held_out = rng.permutation(X.shape[0]) < min(X.shape[0] // 5, 1000)
    # The simulation is sorted by sample, which would bias online LDA without shuffling.
    training = X[rng.permutation(np.flatnonzero(~is_held_out))]
    return tuple(tf.pp.pflog1ppf(part) for part in (training, *split_counts(X[is_held_out], rng)))


def score_run(name: str, k: int, method: str) -> dict[str, Any]:
    """Time a fit and score it. Each estimator infers participation with its own prior."""
    X, inference_counts, test_counts = split_held_out(name)
    row = {}
    with threadpool_limits(1):
        if method == "tomotopy":
            weights, seconds = fit_tomotopy(X, k, TOMOTOPY_SWEEPS)
            # Adding 0.5 cancels exp(digamma). tomotopy is scored with the better of two priors.
            thetas = [
                infer_participation(inference_counts, weights + 0.5, alpha) for alpha in (0.1, 0.5)
            ]
        else:
            constructors = {
                "default": tf.LDA,
                "paper preset": tf.LDA.paper,
                "scikit-learn": make_sklearn_lda,
            }
            model = constructors[method](k).set_params(random_state=0)
            model.fit(X[:60])  # compilation is reported separately
            repeat_count = 3 if method == "default" else 1
            seconds = float(np.median([time_call(model.fit, X)[1] for _ in range(repeat_count)]))
            weights = model.components_
            thetas = [model.transform(inference_counts)]
        if method == "paper preset" and name == PAPER_SIZE:
            row["scikit-learn, estimated"] = estimate_sklearn_seconds(X, weights)
    log_likelihood = max(
        compute_log_likelihoods(test_counts, weights, theta).sum() for theta in thetas
    )
    return row | {
        "seconds": seconds,
        "perplexity": np.exp(-log_likelihood / test_counts.sum(dtype=float)),
    }


@cache
def measure_run(name: str, k: int, method: str) -> dict[str, Any]:
    """Return the cached result of `score_run` in a new process, with its peak memory."""
    return run_in_subprocess(score_run, name, k, method)


def report_runs(ks: list[int], peer_ks: list[int]) -> None:
    """Report the ratios of the methods' times, and their fit and memory.

    At paper size, where they take most of an hour, the peers are run only at the K ``peer_ks``.
    """
    speed_rows = []
    fit_rows = []
    for name, k in product([*REAL_K, PAPER_SIZE], ks):
        runs_peers = name in REAL_K or k in peer_ks
        methods = METHODS if runs_peers else METHODS[:2]
        results = {method: measure_run(name, k, method) for method in methods}
        seconds = pd.Series({method: row["seconds"] for method, row in results.items()}, METHODS)
        default_seconds, preset_seconds, sklearn_seconds, tomotopy_seconds = seconds
        if name == PAPER_SIZE:
            estimate = results["paper preset"]["scikit-learn, estimated"]
            print(f"scikit-learn at K={k}: {sklearn_seconds:.0f} s, estimated at {estimate:.0f} s")
            if not runs_peers:
                sklearn_seconds = estimate
        case = {"data": name if runs_peers else f"{name} (peer estimated)", "K": k}
        speed_rows.append(
            {
                **case,
                "default, seconds": default_seconds,
                "times scikit-learn": sklearn_seconds / default_seconds,
                "times tomotopy": tomotopy_seconds / default_seconds,
                "paper preset, times scikit-learn": sklearn_seconds / preset_seconds,
            }
        )
        template = "{perplexity:.1f} ({peak GB:.1f})"
        fit_rows.append(case | {method: template.format_map(x) for method, x in results.items()})
        # The tables are updated after every case, because the large sets are slow.
        report_table("engine", pd.DataFrame(speed_rows))
        report_table("engine-fit", pd.DataFrame(fit_rows))


def report_kernel_limits() -> None:
    """Report one sweep of the kernel against this core's matrix product and memory stream."""
    X = split_held_out(PAPER_SIZE)[0]
    rng = np.random.default_rng(0)
    square_matrix = rng.random((2000, 2000), np.float32)
    stream_vector = np.ones(2**27, np.float32)
    with threadpool_limits(1):
        flops = (
            2
            * 2000**3
            / min(time_call(np.matmul, square_matrix, square_matrix)[1] for _ in range(4))
        )
        bandwidth = stream_vector.nbytes / min(
            time_call(np.dot, stream_vector, stream_vector)[1] for _ in range(4)
        )
    rows = []
    for k in (5, 15, 50):
        state = State(X, rng.gamma(2, 50, (k, X.shape[1])), 0.5)
        timings = (
            time_call(state.update_cells, np.arange(X.shape[0]), 4, 0, collect=False)
            for _ in range(3)
        )
        seconds_per_nonzero = min(seconds for _, seconds in timings) / (4 * X.nnz)
        # A nonzero takes a dot product and a scaled sum over K, and 8 bytes of the matrix once.
        utilisation = {
            "share of arithmetic": 4 * k / seconds_per_nonzero / flops,
            "share of memory": 2 / seconds_per_nonzero / bandwidth,
        }
        rows.append(
            {
                "K": k,
                "ns per nonzero": seconds_per_nonzero * 1e9,
                **utilisation,
                "GFLOP/s limit": flops / 1e9,
                "GB/s limit": bandwidth / 1e9,
            }
        )
    report_table("kernel", pd.DataFrame(rows))
