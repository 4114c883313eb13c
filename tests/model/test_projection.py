import anndata
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse
from sklearn.metrics import roc_auc_score

import topyfic_lib as tf


def rename_genes(adata, names, **var):
    return AnnData(adata.X, adata.obs, pd.DataFrame(var, index=names))


def test_genes_are_matched_by_name(adata, model, theta):
    extra_gene = AnnData(
        sparse.csr_matrix(np.full((600, 1), 50)), adata.obs, pd.DataFrame(index=["new"])
    )
    for query in (
        adata[:, np.random.default_rng(0).permutation(adata.n_vars)],
        anndata.concat([extra_gene, adata], axis="var"),
        rename_genes(adata, adata.var_names.str.upper()),
        rename_genes(
            adata, [f"ENSG{i:011}.2" for i in range(adata.n_vars)], symbol=adata.var_names
        ),
    ):
        pd.testing.assert_frame_equal(model.transform(query), theta)


@pytest.mark.filterwarnings("ignore:Variable names are not unique")
def test_duplicated_genes_are_summed(adata, model, theta):
    half_counts = adata.X.copy()
    half_counts.data //= 2
    var = pd.DataFrame(index=[*adata.var_names] * 2)
    duplicated = AnnData(
        sparse.hstack([half_counts, adata.X - half_counts]).tocsr(), adata.obs, var
    )
    pd.testing.assert_frame_equal(model.transform(duplicated), theta)


def test_a_model_keeps_ensembl_ids_for_data_without_symbols(adata, fit, theta):
    ids = [f"ENSMUSG{i:011}" for i in range(adata.n_vars)]
    model = fit(rename_genes(adata, adata.var_names, gene_ids=ids))
    pd.testing.assert_frame_equal(
        model.transform(rename_genes(adata, [f"{x}.7" for x in ids])), theta
    )


def test_lost_weight_is_reported_and_too_much_is_refused(adata, model, theta):
    with pytest.warns(tf.TopyficWarning, match="lack genes"):
        projection = model.project(adata[:, ::2])
    assert projection.lost.between(0.3, 0.7).all()
    assert projection.participation.corrwith(theta).min() > 0.9
    with pytest.raises(tf.InputError, match="too little"):
        model.transform(adata[:, :50])
    with pytest.raises(tf.InputError, match="no genes in common"):
        model.transform(rename_genes(adata, "x" + adata.var_names))


def test_cells_with_permuted_gene_names_have_low_fit_scores(adata, model):
    permuted = rename_genes(adata, np.random.default_rng(0).permutation(adata.var_names))
    assert model.project(adata).fit.quantile(0.01) > 0.95
    assert model.project(permuted).fit.max() < 0.8


def test_a_type_that_training_lacked_fits_worse_than_held_out_cells(planted, fit):
    adata, truth = planted
    is_held_out = np.arange(adata.n_obs) % 3 == 0
    score = fit(adata[(truth["rare"] == 0) & ~is_held_out]).project(adata).fit
    assert score[truth["rare"] == 1].max() < score[(truth["rare"] == 0) & is_held_out].min()


def test_combining_or_selecting_all_topics_preserves_participation(adata, model, theta):
    for equivalent_model in (tf.combine({"a": model}, twins=None), model.select(list(theta))):
        np.testing.assert_allclose(equivalent_model.transform(adata), theta, atol=1e-5)


def test_annotate_writes_what_scanpy_plots(adata, model, theta):
    annotated = adata.copy()
    model.annotate(annotated)
    pd.testing.assert_frame_equal(annotated.obsm["topics"], theta)
    pd.testing.assert_frame_equal(annotated.varm["topics"], model.gene_weights)
    assert annotated.obs["topic1"].equals(theta["topic1"])


def test_annotate_overwrites_other_topics_only_on_request(adata, model, theta):
    annotated, subset_model = adata.copy(), model.select([2, 1]).rename("topic")
    model.annotate(annotated)
    model.annotate(annotated)
    with pytest.raises(tf.InputError, match="its own `key`"):
        subset_model.annotate(annotated)
    subset_model.annotate(annotated, "two")
    assert annotated.obs["topic1"].equals(theta["topic1"])
    assert annotated.obs["two_topic1"].equals(annotated.obsm["two"]["topic1"])
    subset_model.annotate(annotated, overwrite=True)
    assert annotated.obs["topic1"].equals(annotated.obs["two_topic1"])


def test_combining_merges_duplicate_topics_and_records_their_origin(adata, fit, theta):
    batch_models = {x: fit(adata[adata.obs["batch"] == x]) for x in "ab"}
    merged = tf.combine(batch_models, adata)
    assert merged.topics["origin"].str.fullmatch(r"a/topic\d \+ b/topic\d").all()
    assert tf.repeatability(merged.transform(adata), theta) == 1
    assert tf.combine(batch_models, twins=None).n_topics == 8


def test_published_duplicate_topics_merge_and_microglial_states_do_not(published):
    merged = tf.combine({"rsn": published})
    assert {"rsn/Topic_1", "rsn/Topic_22"} <= set(merged.topics["origin"])
    assert tf.tl.compare_topics({"rsn": merged})["similarity"].max() <= 0.95


def test_the_authors_model_finds_cell_types_of_an_atlas(published, real):
    adata = real("zeisel2018")
    projection = published.project(adata)
    theta, types = projection.participation, adata.obs["cell_type"]
    assert projection.n_matched == 2561
    assert roc_auc_score(types == "MGL1", theta["Topic_1"] + theta["Topic_22"]) >= 0.985
    assert roc_auc_score(types == "MOL1", theta["Topic_2"] + theta["Topic_14"]) >= 0.995
