"""Run Topyfic itself from counts to a combined model. This runs in Topyfic's own environment.

python run_topyfic.py INPUT.npz OUTPUT.npz
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import scanpy as sc
import Topyfic
from anndata import AnnData
from scipy import sparse


def normalise_counts(X: sparse.csr_matrix) -> AnnData:
    """Apply PFlog1pPF, as the authors' notebooks do."""
    adata = AnnData(X.copy(), var=pd.DataFrame(index=[f"g{i}" for i in range(X.shape[1])]))
    sc.pp.normalize_total(adata, target_sum=adata.X.sum(axis=1).mean())
    sc.pp.log1p(adata)
    sc.pp.normalize_total(adata, target_sum=adata.X.sum(axis=1).mean())
    return adata


def main(source: Path, target: Path) -> None:
    """Train each group separately and combine, once per Leiden seed. Topyfic's default is 0."""
    inputs = np.load(source)
    X = sparse.csr_matrix((inputs["data"], inputs["indices"], inputs["indptr"]), inputs["shape"])
    seeds = inputs["seeds"].tolist()
    k = int(inputs["k"])
    all_cells = normalise_counts(X)
    trains = []
    for group in np.unique(inputs["groups"]):
        cells = normalise_counts(X[inputs["groups"] == group])
        train = Topyfic.Train(f"group{group}", k, len(seeds), seeds)
        train.run_LDA_models(cells, n_thread=2)
        trains.append((train, cells))
    results = {}
    leiden = sc.tl.leiden
    for seed in range(int(inputs["leiden_seeds"])):
        sc.tl.leiden = lambda *args, seed=seed, **kwargs: leiden(*args, random_state=seed, **kwargs)
        models = [Topyfic.calculate_leiden_clustering([train], cells)[0] for train, cells in trains]
        model = Topyfic.combine_topModels(models, data=all_cells)[0].model
        results[f"weights{seed}"] = model.components_.T.astype(np.float32)
        results[f"participation{seed}"] = model.transform(all_cells.X).astype(np.float16)
    np.savez_compressed(target, **results)


if __name__ == "__main__":
    paths = [Path(name).absolute() for name in sys.argv[1:]]
    with tempfile.TemporaryDirectory() as working_directory:
        os.chdir(working_directory)  # Topyfic saves figures in the working directory
        main(*paths)
