import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.spatial.distance import cosine, jensenshannon

import topyfic_lib as tf


def make_model(weights):
    return tf.TopicModel.from_weights(weights, tf.Settings.of(trim=1), "test")


def test_differential_genes_reproduces_figure_4d(published):
    table = tf.differential_genes(published, 1, 22)
    assert (len(table), (table["z"] > 2).sum(), (table["z"] < -2).sum()) == (363, 93, 15)
    expected_fold_changes = {
        "Ank": 10.83,
        "Hif1a": 9.66,
        "Arid5b": 9.54,
        "Creb3l2": 9.02,
        "Srpk2": 8.88,
    }
    assert set(table["method"]) == {"paper's MA rule"}
    assert table["M"].head().round(2).to_dict() == expected_fold_changes


def test_topic_compared_with_itself_has_zero_z_scores(model):
    table = tf.differential_genes(model, 1, "topic1")
    assert len(table)
    assert (table["z"] == 0).all()


def test_distinctive_genes_are_neither_housekeeping_nor_noise():
    genes = ["house", "marker", "faint", "other", *(f"g{i}" for i in range(50))]
    weights = pd.DataFrame(
        {"a": [9000, 600, 3, 5, *[300] * 50], "b": [9000, 5, 0, 600, *[300] * 50]}, genes
    )
    model = make_model(weights)
    assert tf.tl.top_genes(model, 1).loc[1].tolist() == ["marker", "other"]
    assert tf.tl.top_genes(model, 1, distinctive=False).loc[1].tolist() == ["house", "house"]
    assert tf.tl.find_topic(model, ["OTHER"]) == "b"
    assert tf.tl.weights_and_ranks(model, ["marker"])["rank"][0] == 2
    fractions = tf.tl.composition(model, pd.Series({"house": "kept"}))
    assert fractions.loc["a", "kept"] == pytest.approx(9000 / weights["a"].sum())


def test_trait_correlations_equal_spearman_without_missing_values(theta, adata):
    obs = adata.obs.assign(age=np.r_[np.nan, np.arange(599) % 7], lab="ours")
    with pytest.warns(tf.TopyficWarning, match="'lab' has 1 level"):
        table = tf.tl.trait_correlations(theta, obs.iloc[::-1], ["batch", "age", "lab"])
    expected = stats.spearmanr(theta["topic1"], obs["age"], nan_policy="omit").statistic
    assert table.loc["topic1", "age"] == pytest.approx(expected, abs=1e-4)
    assert list(table) == ["batch: a", "batch: b", "age"]


def test_rounding_error_in_unused_topic_gives_zero_correlation(theta, adata):
    obs = adata.obs.assign(age=np.arange(600) % 7)
    near_constant = theta.astype(float).assign(topic1=3.2e-4 + 1e-11 * obs["age"])
    assert tf.tl.trait_correlations(near_constant, obs, ["age"]).loc["topic1", "age"] == 0


def test_group_means_and_top_cells_match_direct_computation(theta, adata):
    obs = adata.obs.assign(day=np.arange(600) % 3 * 5)
    assert tf.tl.over_time(theta, obs, "day").loc[10].tolist() == pytest.approx(
        theta[2::3].mean().tolist()
    )
    assert tf.tl.mean_participation(theta, obs, ["batch", "day"]).index[1] == "a, 5"
    assert tf.tl.top_cells(theta, obs, "topic2", 1).index[0] == ("topic2", theta["topic2"].idxmax())
    assert tf.tl.top_topic(theta)["topic"].tolist() == theta.idxmax(axis=1).tolist()


def test_topic_report_flags_mitochondrial_and_single_sample_topics(model, theta, adata):
    samples = np.where(
        theta["topic3"] > 0.3, "dominant", np.array(["x", "y", "z"])[np.arange(600) % 3]
    )
    obs = tf.pp.cell_metrics(adata).assign(sample=samples, mito_share=theta["topic2"])
    report = tf.tl.topic_report(model, theta, obs, sample="sample")
    assert report["flags"][["topic1", "topic2", "topic3"]].tolist() == [
        "",
        "mitochondrial",
        "one sample",
    ]
    assert report["n_samples"]["topic3"] == 1


def test_similarities_use_only_shared_genes(model):
    weights_a = model.weights.iloc[:600]
    weights_b = model.weights.iloc[:299:-1].rename(index=str.upper)
    row = (
        tf.tl.all_similarities({"a": make_model(weights_a), "b": make_model(weights_b)})
        .query("model_a != model_b")
        .iloc[1]
    )
    x = weights_a["topic1"].iloc[300:]
    y = model.weights["topic2"].iloc[300:600]
    expected = [
        300,
        1 - cosine(x, y),
        stats.pearsonr(x, y)[0],
        stats.spearmanr(x, y)[0],
        1 - jensenshannon(x, y, 2) ** 2,
    ]
    assert row.iloc[4:].tolist() == pytest.approx(expected)


def test_enrichment_ranks_marker_set_first(model):
    markers = tf.tl.top_genes(model, 20)["topic1"].tolist()
    rng = np.random.default_rng(0)
    gene_sets = {"markers": markers, "marker subset": markers[:15]}
    for index in range(20):
        gene_sets[f"r{index}"] = list(rng.choice(model.genes.index, 60))
    table = tf.tl.over_representation(model, gene_sets)
    top_row = table.iloc[0]
    assert (top_row["topic"], top_row["term"], top_row["n_overlap"]) == ("topic1", "markers", 20)
    assert top_row["p"] == pytest.approx(
        stats.hypergeom.sf(19, top_row["n_background"], 20, top_row["n_matched"])
    )
    assert tf.tl.collapse_terms(table, fdr=1e-6)["term"].tolist() == ["markers"]
    assert table["fdr"][1] < 1e-6
    assert tf.tl.gsea(model, 1, gene_sets)["term"][0] == "markers"
    with pytest.raises(tf.InputError, match="no gene in common"):
        tf.tl.over_representation(model, {"x": ["Apoe"]})
