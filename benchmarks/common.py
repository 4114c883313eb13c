"""The data sets, timing and reporting that the benchmarks share."""

import multiprocessing
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import anndata
import pandas as pd
from anndata import AnnData

import topyfic_lib as tf
from topyfic_lib.io.files import write_atomically, write_text
from topyfic_lib.io.merge import merge_samples
from topyfic_lib.report.html import format_number

ROOT = Path(__file__).parents[1]
MANUAL_PAGE = ROOT / "book" / "manual" / "8-benchmarks.md"
OUTPUT_DIRECTORY = ROOT / "data" / "derived" / "benchmarks"
REAL_K = {"pbmc_facs": 10, "kang2018": 15, "nugent2020": 8, "sousa2018": 8, "zeisel2018": 10}
PAPER_SIZE = "simulated, 26,000 cells"


def simulate_nuclei(n_cells: int) -> AnnData:
    """Return simulated single nuclei with 20,000 genes and about 2,000 nonzeros each."""
    samples = tf.simulate.brain_samples(round(n_cells / 0.9), 80, 20_000, 2600)
    nuclei = {}
    for sample in samples:
        name = sample.obs["sample"].iloc[0]
        if "Sorted" not in name:
            nuclei[name] = sample[sample.obs["kind"] == "cell"].copy()
    return merge_samples(nuclei)[:n_cells].copy()


def load_dataset(name: str) -> AnnData:
    """Return a public set or `PAPER_SIZE`, cached as an h5ad file."""
    path = OUTPUT_DIRECTORY / f"{name}.h5ad"
    if not path.exists():
        adata = simulate_nuclei(26_000) if name == PAPER_SIZE else tf.datasets.load_public(name)
        with write_atomically(path) as temporary_path:
            adata.write_h5ad(temporary_path)
    return anndata.read_h5ad(path)


def time_call(function: Callable[..., Any], *args: Any, **kwargs: Any) -> tuple[Any, float]:
    """Return the result of ``function`` and its wall time in seconds."""
    start = time.perf_counter()
    return function(*args, **kwargs), time.perf_counter() - start


def _measure_peak_memory(function: Callable[..., dict[str, Any]], *args: Any) -> dict[str, Any]:
    row = function(*args)
    unit = 1 if sys.platform == "darwin" else 1024
    return row | {"peak GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9}


def run_in_subprocess(function: Callable[..., dict[str, Any]], *args: Any) -> dict[str, Any]:
    """Return the row that ``function`` computes in a new process, with its peak memory."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(_measure_peak_memory, function, *args).result()


def tabulate_growth(seconds: pd.DataFrame, unit: str) -> pd.DataFrame:
    """Label a table whose columns are sizes, and add each row's maximum growth.

    That is the ratio of two neighbouring times over the ratio of their sizes: 1 is linear.
    """
    seconds = seconds.sort_index(axis=1)
    seconds_per_unit = seconds / seconds.columns
    max_growth = (seconds_per_unit / seconds_per_unit.shift(axis=1)).max(axis=1)
    table = seconds.rename(columns=lambda n: f"{n:,} {unit}").assign(growth=max_growth)
    return table.rename_axis("seconds").reset_index()


def report_table(name: str, table: pd.DataFrame) -> None:
    """Print ``table``, and write it after the marker ``name`` in the manual."""
    rows = [list(table.columns), ["---"] * table.shape[1], *table.astype(object).to_numpy()]
    text = "".join(f"| {' | '.join(map(format_number, row))} |\n" for row in rows)
    print(text, flush=True)
    text_before, start_marker, text_after = MANUAL_PAGE.read_text("utf-8").partition(
        f"<!-- {name} -->\n"
    )
    write_text(
        MANUAL_PAGE,
        f"{text_before}{start_marker}\n{text}\n{text_after[text_after.index('<!-- end -->') :]}",
    )
