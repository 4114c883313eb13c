"""`make bench-ablation`: the default method with each of its steps disabled in turn."""

import argparse
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd
from anndata import AnnData
from joblib import Parallel, delayed
from scipy.stats import gmean

import topyfic_lib as tf
from topyfic_lib.pp.gene_weighting import compute_gene_scale

from .common import report_table
from .resampling import make_cell_masks
from .sets import LabelledSet, list_labelled_sets

SEEDS = {"subset_a": 401, "subset_b": 402}


class Ablation(NamedTuple):
    """How one step is disabled: by ``options`` of `fit`, or by patching ``target``."""

    options: dict[str, Any] | None = None
    target: str = ""
    replacement: Callable[..., Any] | float = 0

    def patch_target(self) -> AbstractContextManager[Any]:
        """Return a context in which ``target`` is ``replacement``."""
        return (
            patch(f"topyfic_lib.{self.target}", self.replacement) if self.target else nullcontext()
        )

    def fit_model(self, adata: AnnData, k: Any, **options: Any) -> tf.TopicModel:
        """Fit without the step."""
        # Replication changes no topic, and would only add to the time.
        no_replication = patch(
            "topyfic_lib.consensus.methods.add_replication", lambda _, topics, __: topics
        )
        with self.patch_target(), no_replication:
            return tf.fit(adata, k, n_jobs=1, progress=False, **options | (self.options or {}))


def _compute_uniform_gene_scale(*args: Any) -> np.ndarray:
    scale = compute_gene_scale(*args)
    mean = np.asarray(args[0].mean(axis=0)).ravel()
    return (scale > 0) * (scale @ mean) / mean[scale > 0].sum()


STEPS = {
    "nothing": Ablation(),
    "choice of genes": Ablation({"n_genes": None}),
    "weights of genes": Ablation(
        None, "consensus.corpus.compute_gene_scale", _compute_uniform_gene_scale
    ),
    "lower weight of shallow cells": Ablation(
        None, "consensus.methods.DefaultMethod.compute_cell_weights", staticmethod(np.ones_like)
    ),
    "starts at cells": Ablation({"init": "random"}),
    "all runs but one": Ablation({"n_runs": 1}),
    "surplus topics": Ablation(None, "consensus.methods.SURPLUS_TOPICS", 0),
    "strong prior": Ablation({"doc_topic_prior": 0.5}),
    "pull": Ablation({"pull": 0}),
    "distinctness in pruning": Ablation(
        None, "consensus.pruning.compute_distinctness", lambda weights, _: np.ones(len(weights))
    ),
    "refit under the weak prior": Ablation(
        None, "consensus.default.refit_with_weak_prior", lambda _, weights: weights
    ),
    "removal of the baseline": Ablation(
        None, "consensus.methods.remove_topic_baseline", lambda _, weights: weights
    ),
}


def measure_ablation(dataset: LabelledSet, step: str) -> dict[str, Any]:
    """Return the mean error and the stability of two fits without ``step``, at the set's K."""
    warnings.simplefilter("ignore")
    adata = dataset.load_counts()
    masks = make_cell_masks(adata.n_obs)
    fits = [
        STEPS[step]
        .fit_model(adata[masks[name]].copy(), dataset.k, seed=seed)
        .transform(adata, n_jobs=1)
        for name, seed in SEEDS.items()
    ]
    error = np.mean([dataset.score_labels(adata, theta)["error"] for theta in fits])
    return {
        "data": dataset.name,
        "step": step,
        "error": error,
        "stability": tf.repeatability(*fits),
    }


def main() -> None:
    """Report each step on the chosen labelled sets."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, help="directory of labelled h5ad files to use")
    parser.add_argument("--skip", nargs="*", default=[], help="names of sets to exclude")
    parser.add_argument("--sets", nargs="*", help="names of the only sets to use")
    args = parser.parse_args()
    datasets = [
        dataset for dataset in list_labelled_sets(args.folder) if dataset.name not in args.skip
    ]
    datasets = [
        dataset
        for dataset in datasets
        if dataset.label and dataset.name in (args.sets or [dataset.name])
    ]
    jobs = (delayed(measure_ablation)(dataset, step) for step in STEPS for dataset in datasets)
    rows = pd.DataFrame(Parallel(-1, batch_size=1)(jobs))
    errors = rows.pivot(index="step", columns="data", values="error")
    ratios = errors / errors.loc["nothing"]
    table = pd.DataFrame(
        {
            "error, as a multiple": ratios.apply(gmean, axis=1),
            "on the worst set": ratios.max(axis=1),
            "stability": rows.groupby("step")["stability"].mean(),
        }
    )
    report_table("ablation", table.loc[list(STEPS)].rename_axis("without").reset_index())


if __name__ == "__main__":
    main()
