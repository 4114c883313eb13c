"""Recovery of simulated programs by the default method."""

import numpy as np
import pytest
from anndata import AnnData
from scipy import sparse
from sklearn.metrics import average_precision_score

import topyfic_lib as tf
from benchmarks.gene_designs import simulate_planted_genes
from benchmarks.sets import simulate_cell_types
from topyfic_lib.consensus.measures import correlate_columns


def simulate_counts(truth, fold_change, *, n_genes=1000, n_markers=25, depth=1500, seed=0):
    """Simulate counts from cells x programs ``truth``, with markers scaled by ``fold_change``."""
    rng = np.random.default_rng(seed)
    programs = np.tile(rng.lognormal(0, 1, n_genes), (truth.shape[1], 1))
    for i, program_fold_change in enumerate(np.broadcast_to(fold_change, len(programs))):
        programs[i, i * n_markers : (i + 1) * n_markers] *= program_fold_change
    mean = truth @ (programs / programs.sum(axis=1, keepdims=True))
    return AnnData(sparse.csr_matrix(rng.poisson(mean * np.reshape(depth, (-1, 1)))))


def make_types(*sizes):
    return np.eye(len(sizes))[np.repeat(np.arange(len(sizes)), sizes)]


@pytest.fixture
def measure_recovery(fit):
    def compute_min_correlation(adata, truth, k, **options):
        """Return the minimum, over the true programs, of the best topic's correlation."""
        theta = fit(adata, k, n_runs=10, **options).transform(adata)
        return correlate_columns(truth, theta.to_numpy()).max(axis=1).min()

    return compute_min_correlation


def test_weak_types_are_found_among_noisy_genes(measure_recovery):
    truth, rng = make_types(300, 200, 100), np.random.default_rng(1)
    noise = rng.poisson(rng.gamma(0.5, 6, (600, 2500)))
    X = sparse.hstack([simulate_counts(truth, 5, n_genes=300, depth=600).X, noise], format="csr")
    assert measure_recovery(AnnData(X), truth, 3, n_genes=200) >= 0.95


def test_weak_markers_are_found_beside_abundant_genes(measure_recovery):
    truth, rng = make_types(300, 300, 60), np.random.default_rng(1)
    level = rng.uniform(0, 1, (660, 1))
    abundant = rng.poisson(200 * np.hstack([1 + level, 2 - level]).repeat(10, axis=1))
    X = sparse.hstack([simulate_counts(truth, 6, depth=1000).X, abundant], format="csr")
    assert measure_recovery(AnnData(X), truth, 3) >= 0.95


@pytest.mark.filterwarnings("ignore:.*cells have no counts")
def test_weak_types_are_found_beside_shallow_cells(fit):
    truth, is_deep = np.tile(make_types(100, 60, 40), (2, 1))[:320], np.arange(320) < 200
    adata = simulate_counts(truth, 4, depth=np.where(is_deep, 1500, 15))
    theta = fit(adata, 3, n_runs=10).transform(adata[is_deep])
    assert correlate_columns(truth[is_deep], theta.to_numpy()).max(axis=1).min() >= 0.9


def test_each_of_many_rare_types_is_found(measure_recovery):
    truth = make_types(400, 300, *[8] * 8)
    assert measure_recovery(simulate_counts(truth, 12), truth, 10) >= 0.95


def test_a_small_distinct_type_is_preferred_to_two_similar_ones(measure_recovery):
    truth = make_types(400, 400, 300, 300, 40)
    assert measure_recovery(simulate_counts(truth, [3, 3, 10, 10, 15]), truth[:, 2:], 4) >= 0.95


def test_a_rare_type_is_found_beside_an_activity(measure_recovery):
    adata, truth = tf.simulate.planted_programs("loglinear", n_cells=3000, n_genes=2500, seed=5)
    assert measure_recovery(adata, truth[["rare"]].to_numpy(), 7) >= 0.9


def test_participation_is_a_fraction_of_the_counts(fit):
    planted = simulate_planted_genes(2, n_cells=800, n_genes=2000, seed=3)
    theta = fit(planted.adata, 2, n_runs=4).transform(planted.adata).to_numpy()
    assert np.abs(theta - planted.participation[:, :1]).mean(axis=0).min() <= 0.03


def test_one_rare_type_is_found_among_identical_cells(measure_recovery):
    truth = make_types(2000, 20)
    assert measure_recovery(simulate_counts(truth, 10), truth, "auto") >= 0.95


def test_a_population_too_rare_for_the_sample_is_found_by_its_poor_fit(fit, monkeypatch):
    truth = make_types(20_000, 15_000, 5000, 12)[np.random.default_rng(0).permutation(40_012)]
    adata = simulate_counts(truth, 10, n_genes=500, depth=600)

    def measure_precision():
        theta = fit(adata, "auto", n_runs=10, max_cells=2000).transform(adata)
        return max(average_precision_score(truth[:, 3], theta[topic]) for topic in theta)

    assert measure_precision() >= 0.95
    monkeypatch.setattr(
        "topyfic_lib.model.training.resample_with_worst_fitted", lambda corpus, *_: corpus.sample
    )
    assert measure_precision() < 0.95


def test_too_small_k_gives_k_topics_and_reports_that_more_exist(fit):
    model = fit(simulate_cell_types(30), 5, n_runs=10)
    assert model.n_topics == 5
    assert "more than 5 topics" in repr(model)


def test_auto_k_exceeds_the_initial_axis_count(fit, monkeypatch):
    monkeypatch.setattr("topyfic_lib.pp.structure.INITIAL_AXIS_COUNT", 6)
    model = fit(simulate_cell_types(20), "auto")
    assert model.n_topics == 20


@pytest.mark.parametrize("cell_count", [6, 12, 25, 50, 100, 400])
@pytest.mark.parametrize(("gene_count", "dispersion"), [(1000, 0), (5000, 0), (1000, 0.5)])
def test_noise_gives_one_topic_at_every_size(fit, cell_count, gene_count, dispersion):
    size = {"n_cells": cell_count, "n_genes": gene_count, "dispersion": dispersion}
    for seed in range(6):
        with pytest.warns(tf.TopyficWarning, match="No structure"):
            assert fit(tf.simulate.no_structure(**size, seed=seed), "auto").n_topics == 1


@pytest.mark.parametrize("sizes", [(2, 2), (3, 2, 2), (5, 4), (12, 1)])
@pytest.mark.parametrize("k", [2, 4, "auto"])
@pytest.mark.filterwarnings("ignore::topyfic_lib.TopyficWarning")
def test_a_few_samples_with_unequal_donors_give_finite_evidence(fit, sizes, k):
    adata = simulate_counts(make_types(*sizes), 30, depth=200_000)
    adata.obs["donor"] = np.arange(adata.n_obs) == 0
    model = fit(adata, k, donor="donor")
    assert np.isfinite(model.topics.select_dtypes("number")).all(axis=None)
    assert np.isfinite(model.transform(adata)).all(axis=None)
    assert tf.select_k(adata, n_runs=4, progress=False).k >= 1
