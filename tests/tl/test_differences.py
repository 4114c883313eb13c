import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse

import topyfic_lib as tf
from benchmarks.gene_designs import simulate_planted_genes


@pytest.mark.parametrize(
    "design",
    [
        {"n_topics": 2, "n_cells": 500},
        {"n_topics": 2, "dispersion": 1.0},
        {"n_topics": 10, "n_cells": 3000, "dispersion": 0.3},
        {"n_topics": 4, "n_cells": 3000, "rare": 0.02},
        {"n_topics": 3, "n_donors": 6},
    ],
    ids=str,
)
def test_gene_test_controls_fdr_and_detects_fivefold_changes(fit, design):
    planted = simulate_planted_genes(n_genes=3000, seed=11, **design)
    score = planted.count_gene_calls(fit(planted.adata, design["n_topics"], n_runs=12))
    assert score["false"] <= 0.1 * score["called"]
    assert score["called"] - score["false"] >= 0.9 * score["planted"]


@pytest.fixture(scope="module")
def three_topic_fit(fit):
    planted = simulate_planted_genes(3, n_cells=1500, n_genes=2000, dispersion=0.3, seed=12)
    model = fit(planted.adata, 3)
    return planted, model, planted.match_topics(model)


def test_true_changes_rank_first_and_intervals_cover_true_value(three_topic_fit):
    planted, model, (topic_a, topic_b, _) = three_topic_fit
    table = tf.differential_genes(model, topic_a, topic_b)
    assert set(table.index[:40]) <= set(planted.upregulated_genes[0])
    assert set(table.index[-40:]) <= set(planted.upregulated_genes[1])
    upregulated = table.loc[planted.upregulated_genes[0]]
    assert ((upregulated["low"] < np.log2(5)) & (upregulated["high"] > np.log2(5))).mean() >= 0.85
    assert (
        table["p"].drop([*planted.upregulated_genes[0], *planted.upregulated_genes[1]]) < 0.05
    ).mean() < 0.05
    differential = tf.tl.clear_differences(table, topic_a, topic_b)
    assert ((differential["higher_in"] == topic_a) == (differential["M"] > 0)).all()
    assert (
        (differential["higher_in"] == topic_a)
        == (differential["level_a"] > differential["level_b"])
    ).all()
    reversed_table = tf.differential_genes(model, topic_b, topic_a).loc[table.index]
    np.testing.assert_allclose(reversed_table[["M", "low"]], -table[["M", "high"]], atol=1e-3)


def test_topic_genes_recovers_planted_genes(three_topic_fit):
    planted, model, topics = three_topic_fit
    for topic, upregulated in zip(topics, planted.upregulated_genes, strict=True):
        markers = tf.tl.topic_genes(model, topic).query("drives").index
        assert len(markers.symmetric_difference(upregulated)) <= 3


def test_gene_test_is_invariant_to_rename_select_and_combine(three_topic_fit):
    planted, model, (topic_a, topic_b, _) = three_topic_fit
    table = tf.differential_genes(model, topic_a, topic_b).drop(columns="n_topics")
    for derived_model in (
        model.rename({topic_a: "x"}).select(["x", topic_b]),
        tf.combine({"m": model.select([topic_a, topic_b])}),
    ):
        actual = tf.differential_genes(derived_model, 1, 2)[table.columns]
        pd.testing.assert_frame_equal(actual, table, atol=1e-3)
    single_topic_models = {"first": model.select([topic_a]), "second": model.select([topic_b])}
    combined_differential = tf.tl.clear_differences(
        tf.differential_genes(tf.combine(single_topic_models), 1, 2), "a", "b"
    )
    assert set(combined_differential.index[:20]) <= set(planted.upregulated_genes[0])


@pytest.mark.parametrize("donor_fraction", [0.6, 1.0])
@pytest.mark.parametrize("in_all_donor_cells", [True, False])
def test_donor_specific_gene_is_not_a_topic_marker(
    three_topic_fit, donor_fraction, in_all_donor_cells
):
    """Donor 0 has ``donor_fraction`` of the topic's cells, and only it expresses the gene."""
    planted, model, topics = three_topic_fit
    rng = np.random.default_rng(0)
    is_topic_cell = planted.participation[:, 0] > 0.3
    donor = np.where(
        is_topic_cell & (rng.random(1500) < donor_fraction), 0, rng.integers(6, size=1500)
    )
    donor_gene_counts = rng.poisson(3, 1500) * (donor == 0) * (is_topic_cell | in_all_donor_cells)
    X = sparse.hstack([planted.adata.X[:, :-1], donor_gene_counts[:, None]], format="csr")
    adata = AnnData(X, var=planted.adata.var)
    gene = planted.adata.var_names[-1]
    assert tf.tl.topic_genes(model.measure_genes(adata), topics[0])["drives"][gene]
    adata.obs["Patient_ID"] = donor
    donor_aware_model = model.measure_genes(adata)
    is_marker = tf.tl.topic_genes(donor_aware_model, topics[0])["drives"]
    # The gene is a true marker only if the topic is also specific to that donor.
    assert is_marker[gene] == (donor_fraction == 1 and not in_all_donor_cells)
    assert is_marker[planted.upregulated_genes[0]].mean() >= 0.9


def test_paper_preset_uses_ma_rule(adata, fit):
    model = fit(adata, preset="paper")
    table = tf.differential_genes(model, 1, 2)
    assert set(table["method"]) == {"paper's MA rule"}
    assert "fdr" not in table
    with pytest.raises(tf.InputError, match="default models"):
        tf.tl.topic_genes(model, 1)
