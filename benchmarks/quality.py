"""`make bench-quality`: quality and CPU time compared with cNMF, on real and simulated data."""

import argparse
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from joblib import Parallel, delayed
from numpy.typing import NDArray
from scipy.stats import gmean
from threadpoolctl import threadpool_limits

import topyfic_lib as tf
from topyfic_lib.consensus.measures import correlate_columns
from topyfic_lib.io.files import write_atomically

from .common import OUTPUT_DIRECTORY, report_table
from .peers import CNMF_DEFAULT_RUNS, fit_cnmf, make_sklearn_lda, time_cnmf
from .resampling import compare_resampled_fits, make_cell_masks
from .sets import LabelledSet, list_labelled_sets

GENERATORS = ("mixture", "gamma", "loglinear")
FIRST_SEED = 301  # no seed from this one on was used to choose the defaults
MIN_PEER_RUNS = 50
RESAMPLED_CNMF_RUNS = 15  # for each of the four fits to a real set


def fit_and_project(
    method: str, adata: AnnData, k: Any, peer_runs: int, seed: int, query: AnnData
) -> NDArray[np.floating]:
    """Fit ``adata`` on one thread, and return the participation of the cells of ``query``."""
    warnings.simplefilter("ignore")
    if method == "cNMF":
        with threadpool_limits(1):
            return fit_cnmf(adata, k, peer_runs, query)
    n_runs = peer_runs if method == "paper" else None
    model = tf.fit(adata, k, seed=seed, preset=method, n_runs=n_runs, n_jobs=1, progress=False)
    return model.transform(query, n_jobs=1).to_numpy()


def measure_method(dataset: LabelledSet, method: str, k: Any, peer_runs: int) -> dict[str, Any]:
    """Return one method's row for ``dataset``. cNMF's fits are cached, but never its time."""
    adata = dataset.load_counts()
    row = {"data": dataset.name, "method": method, "K": str(k)}
    if method == "scikit-learn":
        X = tf.pp.pflog1ppf(adata.X)
        start = time.process_time()
        with threadpool_limits(1):
            make_sklearn_lda(k).fit(X)
        return row | {"seconds": time.process_time() - start}
    fits = {}
    seconds = {}
    for seed, (name, mask) in enumerate(make_cell_masks(adata.n_obs).items(), FIRST_SEED):
        training = adata[mask].copy()
        start = time.process_time()
        if method == "cNMF":
            cache_path = (
                OUTPUT_DIRECTORY / "cnmf" / f"{dataset.name}-k{k}-{name}-{RESAMPLED_CNMF_RUNS}.npy"
            )
            if not cache_path.exists():
                usage = fit_and_project(method, training, k, RESAMPLED_CNMF_RUNS, seed, adata)
                with write_atomically(cache_path) as temporary_path:
                    np.save(temporary_path, usage)
            fits[name] = np.load(cache_path)
        else:
            fits[name] = fit_and_project(method, training, k, peer_runs, seed, adata)
            seconds[name] = time.process_time() - start
    with threadpool_limits(1):  # the time of subset_a can include compilation
        row["seconds"] = time_cnmf(adata, k) if method == "cNMF" else seconds["subset_b"]
    row["topics"] = " ".join(str(fit.shape[1]) for fit in fits.values())
    subsets = (pd.DataFrame(fits[name], adata.obs_names) for name in ("subset_a", "subset_b"))
    scores = pd.DataFrame(dataset.score_labels(adata, theta) for theta in subsets).mean()
    return row | scores.to_dict() | compare_resampled_fits(fits)


def format_range(values: pd.Series, is_ratio: bool) -> str:
    """Return the mean of ``values``, geometric if ``is_ratio``, followed by their range."""
    values = values.dropna()
    mean = gmean(values) if is_ratio else values.mean()
    return f"{mean:.3g} ({values.min():.3g} to {values.max():.3g})" if len(values) else ""


def report_real(datasets: list[LabelledSet], peers: list[str], peer_runs: int) -> None:
    """Report every fit, and a summary by whether the defaults were tuned on the set."""
    jobs = [
        (dataset, method, k)
        for dataset in sorted(datasets, key=lambda dataset: -dataset.load_counts().X.nnz)
        for method, k in [
            *((peer, dataset.k) for peer in peers),
            ("default", dataset.k),
            ("default", "auto"),
            ("scikit-learn", 15),
        ]
    ]
    parallel = Parallel(-1, batch_size=1)
    rows = pd.DataFrame(parallel(delayed(measure_method)(*job, peer_runs) for job in jobs))
    rows = rows.set_index("data").loc[[dataset.name for dataset in datasets]]
    columns = ["method", "K", "topics", "error", "AUROC", "stability", "replication", "seconds"]
    report_table("quality-real", rows.loc[rows["method"] != "scikit-learn", columns].reset_index())

    is_default = rows["method"] == "default"
    is_auto = rows["K"] == "auto"
    fixed_k_rows = rows[is_default & ~is_auto]
    auto_k_rows = rows[is_auto]
    cnmf_rows, sklearn_rows = (rows[rows["method"] == name] for name in ("cNMF", "scikit-learn"))
    means = {
        f"{measure}{suffix}": table[measure]
        for measure in ("stability", "replication")
        for suffix, table in (
            ("", fixed_k_rows),
            (" at K auto", auto_k_rows),
            (" of cNMF", cnmf_rows),
        )
    }
    ratios = {
        "error, as a share of cNMF's": fixed_k_rows["error"] / cnmf_rows["error"],
        "error at K auto, as a share of that at the given K": auto_k_rows["error"]
        / fixed_k_rows["error"],
        "times as fast as cNMF": cnmf_rows["seconds"] / fixed_k_rows["seconds"],
        "times as fast as cNMF at K auto": cnmf_rows["seconds"] / auto_k_rows["seconds"],
        "time at K auto, in scikit-learn runs": auto_k_rows["seconds"] / sklearn_rows["seconds"],
    }
    is_tuned = pd.Series({dataset.name: dataset.tuned_on for dataset in datasets})
    summary = {}
    groups = {
        "not tuned on": ~is_tuned,
        "tuned on": is_tuned,
        "all": pd.Series(True, is_tuned.index),
    }
    for title, mask in groups.items():
        if mask.any():
            summary[f"{title} ({mask.sum()} sets)"] = {
                measure: format_range(values[mask], measure in ratios)
                for measure, values in (means | ratios).items()
            }
    report_table("quality-summary", pd.DataFrame(summary).rename_axis("measure").reset_index())


def score_simulation(
    generator: str, seed: int, method: str, k: Any, peer_runs: int
) -> dict[str, Any]:
    """Score one fit against seven planted programs."""
    adata, truth = tf.simulate.planted_programs(generator, seed=seed)
    correlations = correlate_columns(
        truth.to_numpy(), fit_and_project(method, adata, k, peer_runs, 0, adata)
    )
    best_correlations = correlations.max(axis=1).astype(float)
    row = {
        "generator": generator,
        "method": method,
        "K": str(k),
        "topics": correlations.shape[1],
    }
    return row | {
        "identity r": best_correlations[:-2].min(),
        "rare r": best_correlations[-2],
        "activity r": best_correlations[-1],
    }


def report_simulated(simulation_count: int, peers: list[str], peer_runs: int) -> None:
    """Report ``simulation_count`` simulations."""
    fits = [("default", 7), ("default", 14), ("default", "auto"), *((peer, 7) for peer in peers)]
    cases = [(GENERATORS[i % 3], 100 + i) for i in range(simulation_count)]
    rows = Parallel(-1)(
        delayed(score_simulation)(*case, *fit, peer_runs) for case in cases for fit in fits
    )
    groups = pd.DataFrame(rows).groupby(["generator", "method", "K"], sort=False)
    table = groups["topics"].agg(lambda counts: " ".join(map(str, counts))).to_frame()
    for measure in ("identity r", "rare r", "activity r"):
        table[measure] = groups[measure].agg(lambda r: f"{r.mean():.3f} ({r.min():.3f})")
    report_table("quality-simulated", table.reset_index())


def main() -> None:
    """Run the chosen tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="real, simulated, or by default both")
    parser.add_argument("--folder", type=Path, help="directory of labelled h5ad files to use")
    parser.add_argument("--peer-runs", type=int, default=CNMF_DEFAULT_RUNS)
    parser.add_argument("--paper", action="store_true", help="also score the paper's method")
    parser.add_argument("--simulations", type=int, default=9)
    args = parser.parse_args()
    if args.peer_runs < MIN_PEER_RUNS:
        parser.error(f"--peer-runs must be at least {MIN_PEER_RUNS} for a fair comparison")
    if set(args.parts) - {"real", "simulated"}:
        parser.error("the parts are real and simulated")
    peers = ["cNMF", "paper"] if args.paper else ["cNMF"]
    if "real" in (args.parts or ["real"]):
        report_real(list_labelled_sets(args.folder), peers, args.peer_runs)
    if "simulated" in (args.parts or ["simulated"]):
        report_simulated(args.simulations, peers, args.peer_runs)


if __name__ == "__main__":
    main()
