import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse

import topyfic_lib as tf
from benchmarks.gene_designs import simulate_planted_genes
from topyfic_lib.consensus.measures import correlate_columns


@pytest.fixture(scope="module")
def cohort():
    """Eight donors, each with donor-specific upregulated genes. Half also respond in 50 genes."""
    planted = simulate_planted_genes(3, n_cells=1600, n_genes=1200, seed=5)
    rng = np.random.default_rng(0)
    donor = np.arange(1600) % 8
    genes = np.argsort(planted.adata.X.sum(axis=0).A1)[-600:]
    shifts = rng.lognormal(0, 0.15, (8, 1200))
    for donor_shifts, donor_genes in zip(shifts, rng.choice(genes, (8, 30)), strict=True):
        donor_shifts[donor_genes] *= 5
    shifts[4:, rng.choice(genes, 50, replace=False)] *= 8
    X = sparse.csr_matrix(rng.poisson(planted.adata.X.toarray() * shifts[donor]))
    obs = planted.adata.obs.assign(donor=donor, treated=np.where(donor < 4, "no", "yes"))
    return AnnData(X, obs, planted.adata.var), planted.participation


def test_batch_correction_removes_donor_effects_and_preserves_response(cohort, fit):
    adata, true_participation = cohort
    uncorrected, corrected = (
        fit(adata, 8, batch=batch).transform(adata) for batch in (None, "donor")
    )

    def compute_max_donor_fraction(theta):
        return (theta.groupby(adata.obs["donor"]).sum() / theta.sum()).max(axis=None)

    assert compute_max_donor_fraction(corrected) < 0.4 < compute_max_donor_fraction(uncorrected)
    assert correlate_columns(true_participation, corrected.to_numpy()).max(axis=1).min() > 0.6
    largest_effect = tf.tl.compare_conditions(
        corrected, adata.obs, "treated", animal="donor"
    ).nlargest(1, "effect")
    assert largest_effect["effect"].item() > 0.2
    assert largest_effect["fdr"].item() < 0.001


def test_condition_does_not_affect_participation(cohort, fit):
    without_condition, with_condition = (
        fit(cohort[0], batch="donor", condition=x) for x in (None, "treated")
    )
    pd.testing.assert_frame_equal(
        with_condition.transform(cohort[0]), without_condition.transform(cohort[0])
    )


def test_condition_with_single_batch_warns(cohort, fit):
    adata = cohort[0][cohort[0].obs["donor"] < 5]
    with pytest.warns(tf.TopyficWarning, match="'yes' in 'treated' is a single donor"):
        fit(adata, batch="donor", condition="treated")


def test_per_sample_batch_correction_preserves_interferon_response(real, fit):
    adata = real("kang2018")
    shifts = [
        fit(adata, 10, n_runs=20, batch=batch)
        .transform(adata)
        .groupby(adata.obs["condition"])
        .mean()
        .diff()
        .loc["STIM"]
        for batch in (None, "sample")
    ]
    assert shifts[1].max() >= 0.9 * shifts[0].max()
    assert shifts[1].abs().sum() >= 0.9 * shifts[0].abs().sum()
