"""CPU time of building a user's book, compared with a plain scanpy clustering of the same file."""

import os
import resource
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from topyfic_lib.io.counts import subsample_indices

from .common import ROOT, load_dataset, report_table

SCANPY_SCRIPT = """
import sys
import scanpy as sc
adata = sc.read_h5ad(sys.argv[1])
sc.pp.normalize_total(adata)
sc.pp.log1p(adata)
sc.pp.highly_variable_genes(adata, n_top_genes=2000)
sc.pp.pca(adata)
sc.pp.neighbors(adata)
sc.tl.leiden(adata, flavor="igraph", n_iterations=2)
sc.tl.umap(adata)
"""


def _measure_cpu_seconds(
    *command: str | Path, cwd: Path = ROOT, **environment_variables: str
) -> float:
    env = {k: v for k, v in os.environ.items() if k not in ("STUDY", "PYTHON", "MAKEFLAGS")}
    env.pop("TOPYFIC_MAKE_VARIABLES", None)
    usage_before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(
        command, cwd=cwd, env=env | environment_variables, check=True, stdout=subprocess.DEVNULL
    )
    usage_after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (
        usage_after.ru_utime + usage_after.ru_stime - usage_before.ru_utime - usage_before.ru_stime
    )


def report_build_times() -> None:
    """Report the CPU time of a first build on 2,000 real cells, two edits, and the demo."""
    topyfic_command = sys.executable, "-m", "topyfic_lib"
    with TemporaryDirectory() as temporary_directory:
        counts, root = Path(temporary_directory, "counts.h5ad"), Path(temporary_directory, "mine")
        adata = load_dataset("kang2018")
        adata[subsample_indices(adata.n_obs, 2000)].copy().write_h5ad(counts)
        seconds = {
            "plain scanpy script": _measure_cpu_seconds(sys.executable, "-c", SCANPY_SCRIPT, counts)
        }
        init_seconds = _measure_cpu_seconds(*topyfic_command, "init", root, "--counts", counts)
        seconds["init and make"] = init_seconds + _measure_cpu_seconds("make", cwd=root)
        seconds["make, with nothing changed"] = _measure_cpu_seconds("make", cwd=root)
        notebook = root / "notebooks" / "01_preprocess.ipynb"
        for title, old, new in [
            ("a changed word in the first notebook", "This chapter", "This page"),
            ("a restyled UMAP in it", "frameon=False", "frameon=True"),
        ]:
            notebook.write_text(notebook.read_text().replace(old, new, 1))
            seconds[title] = _measure_cpu_seconds("make", cwd=root)
        seconds["the simulated demo"] = _measure_cpu_seconds(
            *topyfic_command, "build", "demo", TOPYFIC_OUT=temporary_directory
        )
    table = pd.Series(seconds, name="CPU seconds").rename_axis("work").reset_index()
    table["times the script"] = table["CPU seconds"] / seconds["plain scanpy script"]
    report_table("books", table)
