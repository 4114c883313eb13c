import anndata
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse
from sklearn.metrics import average_precision_score, roc_auc_score

import topyfic_lib as tf
from topyfic_lib.consensus.measures import correlate_columns
from topyfic_lib.consensus.selection import find_k_nearest_to_n


def compute_best_correlations(truth, theta):
    return correlate_columns(np.asarray(truth), np.asarray(theta)).max(axis=1)


def test_finds_planted_programs_and_their_sizes(planted, theta):
    r = correlate_columns(planted[1].to_numpy(), theta.to_numpy())
    assert r.max(axis=1).min() > 0.95
    # True activity is at most 0.7, which the model rescales to 1, so its mean is slightly high.
    np.testing.assert_allclose(theta.mean().iloc[r.argmax(axis=1)], planted[1].mean(), atol=0.06)
    np.testing.assert_allclose(theta.sum(axis=1), 1)


def test_twice_the_right_k_keeps_the_rare_program_and_adds_no_stable_topic(fit):
    adata, truth = tf.simulate.planted_programs("gamma", seed=7)
    model = fit(adata, 14, n_runs=40)
    theta = model.transform(adata).drop(columns=tf.tl.find_uncertain_topics(model))
    assert theta.shape[1] == 7
    assert compute_best_correlations(truth, theta).min() > 0.9
    assert theta.mean().min() < 0.012


def test_auto_k_and_auto_n_runs_are_selected_and_reported(adata, fit):
    model = fit(adata, "auto", n_runs="auto")
    assert abs(model.n_topics - 4) <= 1
    assert model.info["n_runs"] == 20
    assert f"K = {model.n_topics} was chosen" in repr(model)


@pytest.mark.parametrize(
    ("n", "k"),
    [([12, 17, 17, 16, 14, 14, 14, 15, 14, 14], 15), ([6, 5, 4, 3, 3, 1, 1, 2, 3, 1], 5)],
)
def test_the_papers_rule_gives_the_authors_choice(n, k):
    columns = {"n_topics": n, "perplexity": 9.0, "excess": 0.0, "repeatability": 1.0}
    selected_k, reason = find_k_nearest_to_n(pd.DataFrame(columns, range(5, 51, 5)))
    assert selected_k == k
    assert "never equals" in reason
    assert ("edge" in reason) == (k == 5)


@pytest.mark.parametrize("dispersion", [0, 0.3])
def test_no_structure_gives_one_topic_and_a_warning(fit, dispersion):
    noise = tf.simulate.no_structure(n_cells=500, n_genes=1000, dispersion=dispersion)
    with pytest.warns(tf.TopyficWarning, match="No structure"):
        model = fit(noise, 6)
    assert model.n_topics == 1
    assert "No structure" in repr(model)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_threads_do_not_change_the_model_and_seeds_share_no_runs(adata, fit, preset):
    serial, threaded = (fit(adata, preset=preset, n_jobs=n) for n in (1, 2))
    pd.testing.assert_frame_equal(serial.weights, threaded.weights, check_exact=True)
    assert not set(serial.info["seeds"]) & set(fit(adata, preset=preset, seed=1).info["seeds"])


def test_multiple_blocks_give_the_same_model_for_any_thread_count(adata, fit, theta, monkeypatch):
    monkeypatch.setattr("topyfic_lib.parallel.blocks.BLOCK_SIZE", 10_000)
    serial, threaded = (fit(adata, n_jobs=n) for n in (1, 2))
    pd.testing.assert_frame_equal(serial.weights, threaded.weights, check_exact=True)
    np.testing.assert_allclose(threaded.transform(adata), theta, atol=0.01)


def test_paper_preset_pools_trainings_trims_and_filters(adata, fit):
    model = fit(adata, preset="paper", batch="batch", n_runs=16)
    assert tf.tl.contributions(model).columns.tolist() == ["a", "b"]
    assert model.topics["mean_participation"].min() >= 0.01
    is_untrimmed = model.gene_weights == model.weights
    # Trimmed twice, as by Topyfic.
    assert (model.weights[is_untrimmed].sum() / model.weights.sum()).between(0.79, 0.82).all()
    np.testing.assert_allclose(
        model.gene_weights[~is_untrimmed].stack().dropna(), 1 / model.n_topics
    )


def test_batches_are_removed_and_a_condition_is_not(fit):
    adata, truth = tf.simulate.planted_programs(
        n_cells=1500, n_genes=1500, rare=0.1, batch_effect=0.5
    )
    is_batch_a = (adata.obs["batch"] == "a").to_numpy()
    cell_mask = (
        is_batch_a | (truth["activity"] == 0).to_numpy()
    )  # the activity is in one batch only
    adata, truth = adata[cell_mask].copy(), truth[cell_mask]
    uncorrected, corrected = (
        fit(adata, 12, n_runs=20, batch=b).transform(adata) for b in (None, "batch")
    )
    assert (
        compute_best_correlations(truth, corrected).min()
        > 0.9
        > compute_best_correlations(truth, uncorrected).min()
    )


@pytest.mark.parametrize("form", ["float64", "dense", "csc", "view", "backed", "zarr"])
def test_every_input_format_gives_the_same_result(adata, model, theta, fit, form, tmp_path):
    X = {"float64": adata.X.astype(float), "dense": adata.X.toarray(), "csc": adata.X.tocsc()}
    input_adata = AnnData(X.get(form, adata.X).copy(), adata.obs, adata.var)
    if form == "view":
        input_adata = input_adata[np.arange(adata.n_obs)]
    elif form == "backed":
        input_adata.write_h5ad(tmp_path / "x.h5ad")
        input_adata = anndata.read_h5ad(tmp_path / "x.h5ad", backed="r")
    elif form == "zarr":
        input_adata.write_zarr(tmp_path / "x.zarr")
        input_adata = tf.read_counts(tmp_path / "x.zarr", backed=True)
    pd.testing.assert_frame_equal(fit(input_adata).weights, model.weights, check_exact=True)
    pd.testing.assert_frame_equal(model.transform(input_adata), theta)
    assert input_adata.is_view == (form == "view")


def test_the_callers_data_are_unchanged(adata, fit):
    input_adata = AnnData(adata.X.astype(np.float32), adata.obs.copy(), adata.var.copy())
    fit(input_adata, preset="paper").transform(input_adata)
    assert (input_adata.X != adata.X).nnz == 0
    assert list(input_adata.obs) == ["batch"]


def test_a_sample_of_cells_gives_weights_for_all(planted, model, fit, monkeypatch):
    monkeypatch.setattr("topyfic_lib.io.counts.CHUNK_SIZE", 128)
    sampled = fit(planted[0], max_cells=300)
    assert compute_best_correlations(planted[1], sampled.transform(planted[0])).min() > 0.93
    np.testing.assert_allclose(sampled.weights.sum().sum(), model.weights.sum().sum(), rtol=0.05)


@pytest.mark.parametrize(("value", "message"), [(-1, "negative"), (np.nan, "NaN"), (np.inf, "inf")])
def test_negative_and_non_finite_counts_are_rejected(adata, fit, value, message):
    X = adata.X.astype(float)
    X.data[-1] = value
    with pytest.raises(tf.InputError, match=message):
        fit(AnnData(X))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "whole number"),
        ({"k": 11}, "above the number of cells"),
        ({"genes": ["Apoe"]}, "no gene in common"),
        ({"resolutoin": 2}, "Did you mean 'resolution'"),
        ({"preset": "papre"}, "Did you mean 'paper'"),
        ({"batch": "Batch"}, "Did you mean 'batch'"),
        ({"n_runs": 10**6}, "from 1 to 1000"),
    ],
)
def test_invalid_arguments_raise_specific_errors(adata, fit, options, message):
    with pytest.raises(tf.InputError, match=message):
        fit(adata[:10], **options)


def test_a_fit_beyond_memory_is_refused_with_its_estimate(adata, fit, monkeypatch):
    monkeypatch.setattr("topyfic_lib.consensus.memory.get_memory_limit", lambda: 2e9)
    with pytest.raises(tf.InputError, match=r"needs about \d+\.\d GB"):
        fit(adata, 250, n_runs=1000)


def test_empty_cells_and_constant_genes_give_finite_results(adata, fit):
    X = sparse.hstack([adata.X, np.zeros((600, 1)), np.ones((600, 1))]).tolil()
    X[:3] = 0
    with pytest.warns(tf.TopyficWarning, match="3 empty cells"):
        model = fit(AnnData(X.tocsr()))
    with pytest.warns(tf.TopyficWarning, match="3 cells have no counts"):
        theta = model.transform(AnnData(X.tocsr()))
    assert np.isfinite(model.gene_weights).all(axis=None)
    np.testing.assert_allclose(theta.iloc[:3], 1 / model.n_topics)


def test_runs_needed_and_sensitivity_recover_the_planted_topic_count(adata):
    options = {"progress": False, "n_runs": 10}
    assert tf.runs_needed(adata, 4, **options)["agreement"].iloc[-2] == 1
    table = tf.sensitivity(adata, 4, **options).set_index(["parameter", "value"])["n_topics"]
    assert table["min_participation"].is_monotonic_decreasing
    assert table["cells"].iloc[-1] == table["min_replication"][0.9] == 4


def test_quality_on_real_blood_cells(real, fit):
    adata = real("kang2018")
    theta, other_seed_theta = (
        fit(adata, 15, n_runs=100, seed=seed).transform(adata) for seed in (0, 1)
    )
    types = adata.obs["cell_type"]
    common_types = types.value_counts().loc[lambda n: n >= 10].index
    precision = [
        max(average_precision_score(types == x, theta[t]) for t in theta) for x in common_types
    ]
    assert np.mean(precision) >= 0.8
    assert max(roc_auc_score(adata.obs["condition"] == "STIM", theta[t]) for t in theta) >= 0.97
    assert tf.repeatability(theta, other_seed_theta) >= 0.95


def test_real_microglia_have_a_dam_topic(real, fit):
    adata = real("nugent2020")
    model = fit(adata, 8, n_runs=100)
    dam = tf.tl.find_topic(model, ["Apoe", "Cst7", "Lpl", "Spp1"])
    assert (
        roc_auc_score(adata.obs["snn_cluster"] == "cluster_04", model.transform(adata)[dam]) >= 0.98
    )
    assert {"Apoe", "Cst7", "Lpl", "Spp1"} <= set(tf.tl.top_genes(model, 25)[dam])


def test_a_bulk_topic_separates_the_genotypes(real, fit):
    adata = real("encode_5xfad_bulk")
    theta = fit(adata, 5, n_runs=100, n_genes=2000).transform(adata)
    assert max(roc_auc_score(adata.obs["genotype"] == "5xFAD/CAST", theta[t]) for t in theta) == 1
