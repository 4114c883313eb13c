"""Matching genes between tables, and merging files that list different genes."""

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse

import topyfic_lib as tf
from topyfic_lib.io.gene_matching import match_genes
from topyfic_lib.io.merge import merge_samples

IDS = [f"ENSG{i:011}" for i in range(3)]


def make_table(names, **columns):
    return pd.DataFrame(columns, index=list(names))


@pytest.mark.parametrize(
    ("reference", "query", "expected"),
    [
        (["HLA-DRA", "0610007P14Rik"], make_table(["X0610007P14Rik", "HLA.DRA"]), [1, 0]),
        (["dl", "Dl", "Gcg"], make_table(["Dl", "GCG", "dl"]), [1, 2, 0]),
        (make_table("ABC", alias=IDS), make_table("BAZ", gene_ids=IDS), [0, 1, 2]),
        (make_table("ABC", alias=IDS), make_table("012", feature_id=IDS[::-1]), [2, 1, 0]),
        (make_table("ABC"), make_table("971", feature_name=list("CAB")), [2, 0, 1]),
        (make_table("129"), make_table("012"), [-1, -1, -1]),
        (make_table("0123"), make_table("012"), [-1, -1, -1]),
    ],
)
def test_genes_match_by_id_and_name_and_never_by_row_number(reference, query, expected):
    assert match_genes(reference, query).reference_indices.tolist() == expected


def simulate_sample(seed, silenced_count=0):
    """Return counts of 3,000 genes, many of them too rare to be detected in every sample."""
    means = np.sort(np.random.default_rng(0).lognormal(-4, 2.5, 3000))[::-1]
    means[100 : 100 + silenced_count] = 0
    X = sparse.csr_matrix(np.random.default_rng(seed).poisson(means, (200, 3000)).astype("f4"))
    return AnnData(X, var=make_table(["MT-CO1", *(f"ZNF{i}" for i in range(2999))]))


def filter_detected_genes(adata, min_cells):
    return adata[:, adata.X.getnnz(axis=0) >= min_cells].copy()


@pytest.mark.parametrize("min_cells", [1, 3])
def test_undetected_gene_is_zero_filled(min_cells):
    adatas = {"male": simulate_sample(1, silenced_count=8), "female": simulate_sample(2)}
    adatas = {name: filter_detected_genes(sample, min_cells) for name, sample in adatas.items()}
    merged = merge_samples(adatas)
    assert set(merged.var_names) == {*adatas["male"].var_names, *adatas["female"].var_names}
    assert merged.X.sum() == sum(sample.X.sum() for sample in adatas.values())


@pytest.mark.parametrize("min_cells", [0, 1, 3])
@pytest.mark.parametrize(
    "removed_slice", [slice(5, None, 10), slice(0, 1)], ids=["tenth", "MT-CO1"]
)
def test_gene_missing_from_one_reference_is_dropped(min_cells, removed_slice):
    complete_sample = simulate_sample(1)
    incomplete_sample = simulate_sample(2)
    absent_genes = incomplete_sample.var_names[removed_slice]
    adatas = {
        "a": complete_sample,
        "b": incomplete_sample[:, ~incomplete_sample.var_names.isin(absent_genes)],
    }
    adatas = {name: filter_detected_genes(sample, min_cells) for name, sample in adatas.items()}
    with pytest.warns(tf.TopyficWarning, match="because 'b' could not have counted"):
        merged = merge_samples(adatas)
    assert set(merged.var_names) == set(adatas["b"].var_names)
    assert set(merged.uns["genes_dropped"]) == {*adatas["a"].var_names} - {*adatas["b"].var_names}


def test_transform_matches_renumbered_genes_by_id(adata, fit):
    def renumber_genes(order):
        ids = [f"ENSG{i:011}" for i in order]
        var = pd.DataFrame({"feature_id": ids, "feature_name": adata.var_names[order]})
        return AnnData(adata.X[:, order], adata.obs, var.rename(index=str))

    training = renumber_genes(np.arange(adata.n_vars))
    model = fit(training, n_runs=2)
    assert model.weights.index.isin(adata.var_names).all()
    query = renumber_genes(np.random.default_rng(0).permutation(adata.n_vars))
    del query.var["feature_name"]
    np.testing.assert_allclose(model.transform(query), model.transform(training), atol=1e-5)


def test_combine_matches_genes_case_insensitively(model, adata, fit):
    uppercase = adata.copy()
    uppercase.var_names = uppercase.var_names.str.upper()
    combined = tf.combine({"a": model, "b": fit(uppercase)})
    assert combined.weights.index.equals(model.weights.index)
    assert combined.n_topics == model.n_topics
    assert combined.gene_levels.level.notna().all(axis=None)
