"""`make bench-paper`: our paper preset compared with Topyfic itself, with the same seeds."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.optimize import linear_sum_assignment
from sklearn.metrics.pairwise import cosine_similarity

import topyfic_lib as tf
from topyfic_lib.consensus.runs import derive_run_seeds

from .common import OUTPUT_DIRECTORY, ROOT, load_dataset, report_table

REFERENCE_PATH = ROOT / "tests" / "data" / "simulated-topyfic.npz"
N_GENES = 2000  # the most highly expressed genes of a real set, as Topyfic makes the matrix dense
LEIDEN_SEEDS = 6
FitResult = tuple[np.ndarray, np.ndarray]  # genes x topics trimmed weights, and participation


def simulate_case() -> tuple[AnnData, np.ndarray, int, int]:
    """Return the simulated counts, each cell's group, K and the number of runs."""
    adata = tf.simulate.planted_programs(n_cells=600, n_genes=400, n_types=4, rare=0.15)[0]
    return adata, adata.obs["batch"].cat.codes.to_numpy(), 5, 20


def load_real_case(name: str, column: str, k: int) -> tuple[AnnData, np.ndarray, int, int]:
    """Return a public set as `simulate_case` does."""
    adata = load_dataset(name)
    genes = np.sort(np.argsort(-adata.X.sum(axis=0).A1, kind="stable")[:N_GENES])
    return adata[:, genes].copy(), pd.factorize(adata.obs[column], sort=True)[0], k, 20


def fit_paper_preset(adata: AnnData, groups: np.ndarray, k: int, n_runs: int) -> FitResult:
    """Train each group separately with the paper's preset, and combine."""
    options: dict[str, Any] = {"n_runs": n_runs, "preset": "paper", "progress": False}
    models = {str(g): tf.fit(adata[groups == g], k, **options) for g in np.unique(groups)}
    model = tf.combine(models, adata, twins=None)
    return model.gene_weights.to_numpy(), model.transform(adata).to_numpy()


def run_topyfic(
    python: str, target: Path, adata: AnnData, groups: np.ndarray, k: int, n_runs: int
) -> None:
    """Train and combine with Topyfic in the interpreter ``python``; write to ``target``."""
    X = adata.X.astype(np.float32)
    source = OUTPUT_DIRECTORY / "topyfic-input.npz"
    arrays = {"data": X.data, "indices": X.indices, "indptr": X.indptr, "shape": X.shape}
    np.savez(
        source,
        **arrays,
        groups=groups,
        k=k,
        leiden_seeds=LEIDEN_SEEDS,
        seeds=derive_run_seeds(0, n_runs),
    )
    command = [python, str(Path(__file__).with_name("run_topyfic.py")), str(source), str(target)]
    env = os.environ | {"MPLBACKEND": "agg", "OMP_NUM_THREADS": "1", "PYTHONWARNINGS": "ignore"}
    subprocess.run(command, check=True, env=env, stdout=subprocess.DEVNULL)


def measure_agreement(first_fit: FitResult, second_fit: FitResult) -> dict[str, Any]:
    """Pair two models' topics by cosine, and measure the models' differences."""
    similarities = cosine_similarity(first_fit[0].T, second_fit[0].T)
    first_indices, second_indices = linear_sum_assignment(similarities, maximize=True)
    retained_gene_counts = [
        (weights > weights.min(axis=0)).sum(axis=0)
        for weights in (first_fit[0][:, first_indices], second_fit[0][:, second_indices])
    ]
    overlap = np.minimum(first_fit[1][:, first_indices], second_fit[1][:, second_indices]).sum(
        axis=1
    )
    return {
        "topics": f"{similarities.shape[0]} and {similarities.shape[1]}",
        "lowest cosine": round(float(similarities[first_indices, second_indices].min()), 4),
        "largest gap in kept genes": float(
            np.abs(retained_gene_counts[0] / retained_gene_counts[1] - 1).max()
        ),
        "total variation": float(np.abs(1 - overlap).mean()),
    }


def main(python: str) -> None:
    """Compare on two real sets and the simulation, whose result is stored for a test."""
    OUTPUT_DIRECTORY.mkdir(parents=True, exist_ok=True)
    cases = {
        "simulated": simulate_case(),
        "nugent2020": load_real_case("nugent2020", "sample", 5),
        "kang2018": load_real_case("kang2018", "condition", 8),
    }
    rows = []
    for name, case in cases.items():
        path = REFERENCE_PATH if name == "simulated" else OUTPUT_DIRECTORY / "topyfic.npz"
        run_topyfic(python, path, *case)
        with np.load(path) as results:
            reference_fit, *repeated_fits = (
                (results[f"weights{i}"], results[f"participation{i}"]) for i in range(LEIDEN_SEEDS)
            )
        rows.append(
            {"data": name, "Topyfic against": "our preset"}
            | measure_agreement(reference_fit, fit_paper_preset(*case))
        )
        worst_agreement = max(
            (measure_agreement(reference_fit, x) for x in repeated_fits),
            key=lambda row: row["total variation"],
        )
        rows.append({"data": name, "Topyfic against": "itself"} | worst_agreement)
    report_table("topyfic", pd.DataFrame(rows))


if __name__ == "__main__":
    main(sys.argv[1])
