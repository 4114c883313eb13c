"""Adding ambient RNA to real cells, to see whether a test within cell types reports it."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

import topyfic_lib as tf


def add_ambient_counts(adata: AnnData, fraction: float, rng: np.random.Generator) -> AnnData:
    """Return ``adata`` with ``fraction`` more counts per cell, drawn from the sum of all cells."""
    X = sparse.csr_matrix(adata.X)
    profile = X.sum(axis=0).A1.astype(float)
    cells = np.arange(adata.n_obs).repeat(rng.poisson(fraction * X.sum(axis=1).A1))
    genes = rng.choice(adata.n_vars, len(cells), p=profile / profile.sum())
    ambient = sparse.csr_matrix((np.ones(len(cells), X.dtype), (cells, genes)), X.shape)
    return AnnData(X + ambient, adata.obs, adata.var)


def compare_contaminated_donors(
    model: tf.TopicModel, adata: AnnData, donor: str, fraction: float, study_count: int, seed: int
) -> list[pd.DataFrame]:
    """Test within cell types, with ``fraction`` more ambient RNA in a random half of the donors."""
    rng, donors = np.random.default_rng(seed), np.array(adata.obs[donor].unique())
    clean = model.transform(adata)
    contaminated = model.transform(add_ambient_counts(adata, fraction, rng))
    tables = []
    for _ in range(study_count):
        obs = adata.obs.assign(label=adata.obs[donor].isin(rng.permutation(donors)[::2]))
        values = clean.mask(obs["label"], contaminated, axis=0)
        tables.append(
            tf.tl.compare_conditions(values, obs, "label", animal=donor, within="cell_type")
        )
    return tables
