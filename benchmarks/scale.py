"""How time and memory grow: each notebook of a study, and a million cells on disk."""

import shutil
import subprocess
import sys
import time
from contextlib import suppress
from typing import Any

import anndata
import h5py
import numpy as np
import pandas as pd
import psutil
import yaml
from scipy import sparse
from sklearn.metrics import average_precision_score

import topyfic_lib as tf
from topyfic_lib.pipeline import read_study

from .common import (
    OUTPUT_DIRECTORY,
    PAPER_SIZE,
    ROOT,
    load_dataset,
    report_table,
    run_in_subprocess,
    tabulate_growth,
    time_call,
)


def _time_study_build(n_nuclei: int) -> dict[str, float]:
    """Build the demo study from scratch with ``n_nuclei``, and poll its processes' memory."""
    spec = yaml.safe_load((ROOT / "data" / "studies" / "demo.yml").read_text())
    spec["simulate"] = {
        "n_nuclei": n_nuclei,
        "n_cells": max(n_nuclei // 20, 800),
        "n_genes": 20_000,
        "depth": 2600,
    }
    del spec["scoreboard"]
    if n_nuclei < 10_000:  # too few microglia for these analyses
        for block in (*spec["models"].values(), *spec["comparisons"].values()):
            for key in ("names", "pairs", "tests"):
                block.pop(key, None)
    path = OUTPUT_DIRECTORY / f"scale-{n_nuclei}.yml"
    path.write_text(yaml.safe_dump(spec, sort_keys=False))
    study = read_study(path)
    shutil.rmtree(study.derived, ignore_errors=True)
    start = time.perf_counter()
    peak_bytes = 0
    process = psutil.Popen(
        [sys.executable, "-m", "topyfic_lib", "build", str(path)], stdout=subprocess.DEVNULL
    )
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak_bytes = max(
                peak_bytes, sum(p.memory_info().rss for p in process.children(recursive=True))
            )
        time.sleep(0.25)
    if process.returncode:
        raise RuntimeError(f"{path} failed.")
    step_seconds = pd.read_csv(study.derived / "record_provenance/times.csv", index_col=0)[
        "seconds"
    ]
    total = {"whole build": time.perf_counter() - start, "peak GB": peak_bytes / 1e9}
    shutil.rmtree(study.derived / "simulate")
    return {
        **step_seconds.groupby(
            step_seconds.index.str.partition("-").get_level_values(0), sort=False
        ).sum(),
        **total,
    }


def print_notebook_times(sizes: list[int]) -> None:
    """Print the seconds of each notebook, summed over its datasets or models."""
    seconds_by_size = {}
    for nucleus_count in sizes:  # printed after every size, as a build is slow
        seconds_by_size[nucleus_count] = _time_study_build(nucleus_count)
        print(
            tabulate_growth(pd.DataFrame(seconds_by_size), "nuclei").to_string(index=False),
            flush=True,
        )


_RARE_CELLS_PER_COPY = 5


def _write_million_cells() -> dict[str, Any]:
    """Write thinned copies of the paper-sized simulation, about 1,000 nonzeros a cell.

    The first five cells of each copy become a separate population, with 60 marker genes.
    """
    source = load_dataset(PAPER_SIZE)[:25_000].copy()
    rng = np.random.default_rng(0)
    is_marker = np.isin(np.arange(source.n_vars), rng.choice(source.n_vars, 60, replace=False))
    with h5py.File(OUTPUT_DIRECTORY / "million.h5ad", "w") as file:
        cells = pd.DataFrame(index=np.arange(40 * source.n_obs).astype(str))
        anndata.io.write_elem(file, "/", anndata.AnnData(obs=cells, var=source.var))
        for copy_index in range(40):
            X = source.X.astype(np.float32)
            X.data *= rng.integers(2, size=X.nnz, dtype=np.int8)
            rare_cells = X[:_RARE_CELLS_PER_COPY] + sparse.csr_matrix(
                rng.poisson(3.0 * is_marker, (_RARE_CELLS_PER_COPY, len(is_marker)))
            )
            X = sparse.vstack(
                [rare_cells, X[_RARE_CELLS_PER_COPY:]], format="csr", dtype=np.float32
            )
            X.eliminate_zeros()
            if copy_index:
                anndata.io.sparse_dataset(file["X"]).append(X)
            else:
                anndata.io.write_elem(
                    file, "X", X, dataset_kwargs={"indptr_dtype": np.int64, "chunks": (2**16,)}
                )
    return {}


def _fit_million_cells() -> dict[str, Any]:
    adata = tf.read_counts(OUTPUT_DIRECTORY / "million.h5ad", backed=True)
    model, fit_seconds = time_call(tf.fit, adata, 15, progress=False)
    theta, transform_seconds = time_call(model.transform, adata)
    file_gigabytes = (OUTPUT_DIRECTORY / "million.h5ad").stat().st_size / 1e9
    is_rare = np.arange(len(theta)) % 25_000 < _RARE_CELLS_PER_COPY
    best_topic = theta[is_rare].mean().idxmax()
    return {
        "cells": len(theta),
        "file GB": file_gigabytes,
        "topics": model.n_topics,
        "precision for the 200 rare cells": average_precision_score(is_rare, theta[best_topic]),
        "fit seconds": fit_seconds,
        "transform seconds": transform_seconds,
    }


def report_million_cells() -> None:
    """Report a fit and a projection that read their cells from disk."""
    run_in_subprocess(_write_million_cells)
    report_table("million", pd.DataFrame([run_in_subprocess(_fit_million_cells)]))
    (OUTPUT_DIRECTORY / "million.h5ad").unlink()
