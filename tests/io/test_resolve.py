"""Selection of the count matrix and of the gene names, on disk and in memory."""

import warnings

import anndata
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import topyfic_lib as tf
from topyfic_lib.io.features import classify_non_genes
from topyfic_lib.io.resolve import resolve_counts

SYMBOLS = ["Actb", *(f"Zfp{i}" for i in range(199))]
IDS = [f"ENSMUSG{i:011}" for i in range(200)]
VAR_TABLES = {
    "symbols": pd.DataFrame(index=SYMBOLS),
    "ids": pd.DataFrame({"feature_name": SYMBOLS}, IDS),
    "row numbers": pd.DataFrame({"feature_id": IDS, "feature_name": SYMBOLS}).rename(index=str),
    "unusual column": pd.DataFrame({"Label": SYMBOLS}).rename(index=str),
}


def scale_cells(X, total):
    return total * X / X.sum(axis=1, keepdims=True)


def compute_fpkm(X, rng):
    return scale_cells(X, 1e6) / rng.lognormal(0.7, 0.7, X.shape[1])


TRANSFORMS = {
    "log": lambda X, _: np.log1p(X),
    "log2": lambda X, _: np.log2(X + 1),
    "square root": lambda X, _: np.sqrt(X),
    "arcsinh": lambda X, _: np.arcsinh(X),
    "per 10,000": lambda X, _: scale_cells(X, 1e4),
    "log-normalised": lambda X, _: np.log1p(scale_cells(X, 1e4)),
    "root-normalised": lambda X, _: np.sqrt(scale_cells(X, 1e4)),
    "size factors": lambda X, rng: X / rng.lognormal(0, 0.2, (len(X), 1)),
    "centred": lambda X, _: X - X.mean(axis=0),
    "FPKM": compute_fpkm,
    "FPKM near 1": lambda X, rng: X / rng.lognormal(0, 0.7, X.shape[1]),
    "log TPM": lambda X, rng: np.log2(scale_cells(compute_fpkm(X, rng), 1e5) + 1),
    "smoothed": lambda X, rng: rng.dirichlet(np.ones(len(X)), len(X)) @ X,
    "zeros imputed": lambda X, _: np.where(X > 0, X, X.mean(axis=0) / 3 + 0.01),
    "half normalised": lambda X, _: np.vstack([X[:40], np.log1p(scale_cells(X[40:], 1e4))]),
}


def simulate_counts(rng, depth=1.0):
    return rng.poisson(depth * rng.gamma(0.5, 2, 200) * rng.lognormal(0, 0.3, (60, 1)))


def read_with_each_interface(adata, path):
    """Yield functions that return the counts from a file, from memory, backed and lazily."""
    adata.write_h5ad(path)
    yield lambda: tf.read_counts(path)
    yield lambda: resolve_counts(adata).to_anndata()
    yield lambda: resolve_counts(tf.read_counts(path, backed=True)).to_anndata()
    yield lambda: resolve_counts(anndata.read_h5ad(path, backed="r")).to_anndata()
    if adata.raw is None:  # anndata cannot read raw lazily
        yield lambda: resolve_counts(anndata.experimental.read_lazy(path)).to_anndata()


@pytest.mark.filterwarnings("ignore:X .* using the counts in", "ignore::ResourceWarning")
@settings(max_examples=60)
@given(
    seed=st.integers(0, 2**32),
    depth=st.sampled_from([0.3, 1, 20]),
    transform=st.sampled_from(list(TRANSFORMS)),
    location=st.sampled_from(["X", "counts", "other layer", "raw", "ambiguous", "nowhere"]),
    var=st.sampled_from(list(VAR_TABLES)),
    layout=st.sampled_from([np.asarray, sparse.csr_matrix, sparse.csc_matrix]),
    dtype=st.sampled_from(["uint16", "int32", "int64", "float16", "float32", "float64"]),
)
def test_counts_round_trip_exactly_or_are_rejected(
    tmp_path_factory, seed, depth, transform, location, var, layout, dtype
):
    rng = np.random.default_rng(seed)
    counts = np.minimum(simulate_counts(rng, depth), 2000)
    order = rng.permutation(200)
    count_matrix = (np.asarray if dtype == "float16" else layout)(counts.astype(dtype))
    table = VAR_TABLES[var].iloc[order]
    table = table.reset_index(drop=True).rename(index=str) if table.index[0].isdigit() else table
    X = count_matrix if location == "X" else layout(TRANSFORMS[transform](counts, rng).astype("f4"))
    adata = AnnData(X, var=table)
    if location == "raw":
        adata.raw = AnnData(count_matrix, var=table)
    elif location not in ("X", "nowhere"):
        adata.layers[location] = count_matrix
    for read_counts in read_with_each_interface(adata, tmp_path_factory.mktemp("t") / "x.h5ad"):
        if location in ("ambiguous", "nowhere"):
            with pytest.raises(tf.InputError, match=r"X (holds|looks|is|has) .* no layer or raw"):
                read_counts()
            continue
        result = read_counts()
        assert list(result.var_names) == [SYMBOLS[i] for i in order]
        np.testing.assert_array_equal(result.X.toarray(), counts)


@pytest.mark.parametrize("depth", [0.3, 1, 20])
@pytest.mark.parametrize("transform", TRANSFORMS)
def test_transformed_values_are_rejected(transform, depth):
    rng = np.random.default_rng(1)
    with pytest.raises(tf.InputError, match="no layer or raw"):
        tf.read_counts(AnnData(TRANSFORMS[transform](simulate_counts(rng, depth), rng)))


@pytest.mark.parametrize("depth", [0.3, 1, 3, 1000])
def test_quantifier_estimates_are_accepted(depth):
    rng = np.random.default_rng(1)
    counts = simulate_counts(rng, depth)
    estimates = counts * np.where(rng.random(200) < 0.4, rng.uniform(0.2, 1, counts.shape), 1)
    adata = tf.read_counts(AnnData(estimates.round(3)))
    assert adata.uns["input_decisions"]["values"].item() == "estimated counts"


@pytest.mark.parametrize("depth", [0.3, 1, 3])
def test_ambient_corrected_counts_are_accepted(depth):
    counts = simulate_counts(np.random.default_rng(1), depth)
    corrected = np.maximum(counts - 0.05 * counts.mean(axis=0), 0).astype("f4")
    np.testing.assert_array_equal(tf.read_counts(AnnData(corrected)).X.toarray(), corrected)


def test_ambiguous_count_matrices_require_layer():
    counts = simulate_counts(np.random.default_rng(0))
    adata = AnnData(counts // 2, layers={"counts": counts})
    with pytest.raises(tf.InputError, match=r"X or layers\['counts'\].*`layer`"):
        tf.fit(adata)
    assert tf.read_counts(adata, layer="counts").X.sum() == counts.sum()
    assert tf.read_counts(adata, layer="X").X.sum() == (counts // 2).sum()
    with pytest.raises(tf.InputError, match="Did you mean 'counts'"):
        tf.read_counts(adata, layer="count")


def test_explicit_layer_is_accepted_until_transformed():
    rng = np.random.default_rng(0)
    adata = AnnData(simulate_counts(rng, 500) * rng.uniform(0.8, 1, (60, 200)))
    with pytest.raises(tf.InputError, match="do not resemble counts"):
        tf.read_counts(adata)
    selected_adata = tf.read_counts(adata, layer="X")
    assert len(tf.pp.cell_metrics(selected_adata)) == 60
    selected_adata.X = selected_adata.X.log1p()
    with pytest.raises(tf.InputError, match="log-normalised"):
        tf.pp.cell_metrics(selected_adata)


def test_ambiguous_name_columns_require_gene_column():
    var = pd.DataFrame({"symbol": SYMBOLS, "gene_name": SYMBOLS[::-1]}, IDS)
    adata = AnnData(simulate_counts(np.random.default_rng(0)), var=var)
    with pytest.raises(tf.InputError, match=r"'symbol'.*'gene_name'.*`gene_column`"):
        tf.read_counts(adata)
    assert list(tf.read_counts(adata, gene_column="gene_name").var_names) == SYMBOLS[::-1]


def test_input_decisions_round_trip_through_h5ad(tmp_path):
    counts = simulate_counts(np.random.default_rng(0))
    var = pd.DataFrame({"symbol": [*SYMBOLS[:-2], "ERCC-00002", "ERCC-00003"]}, IDS)
    adata = AnnData(np.log1p(counts), var=var, layers={"counts": counts})
    adata.obs["condition"] = ["case", "NA", "nan"] * 20
    adata.write_h5ad(tmp_path / "mouse1.h5ad")
    with warnings.catch_warnings(action="ignore", category=tf.TopyficWarning):
        tf.read_counts(tmp_path / "mouse1.h5ad").write_h5ad(tmp_path / "result.h5ad")
    result = anndata.read_h5ad(tmp_path / "result.h5ad")
    assert result.obs["condition"].isna().sum() == 40
    assert result.uns["input_decisions"].loc["mouse1"].to_dict() == {
        "matrix": "layers['counts'] of mouse1.h5ad",
        "values": "whole counts",
        "gene_names": "column 'symbol'",
        "left_out": "spike-ins: 2",
        "samples": "file name",
    }


def test_non_gene_patterns_match_only_non_genes():
    genes = "ERCC1 Ercc6l adt-1 y z MT-CO1 HLA-DRB1 1-Dec 5S_rRNA RP11-34P13.7 AC004.1 Y74C9A.2 "
    genes += "CHRNA7 Chrm1 MAX Max MAZ min-1 2L52.1 0610007P14Rik 7SK.2 ENSG00000000003.14 CHR24"
    assert classify_non_genes(pd.DataFrame(index=genes.split())).empty
    non_genes = "chr1:100-600 chrX-3094-3595 chr1_100_600 1:10109-10357 GL000194.1:55810-56645 "
    non_genes += (
        "ERCC-00002 ERCC.00002 Blank-12 BLANK_0006 NegControlProbe_00042 NegPrb3 Negative10 "
    )
    non_genes += "SystemControl7 UnassignedCodeword_0001 center_x CenterY_global_px ADT_CD3 fov x y"
    assert len(classify_non_genes(pd.DataFrame(index=non_genes.split()))) == len(non_genes.split())
