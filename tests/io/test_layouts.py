"""Each pipeline's files, rebuilt from its documented layout, give the same counts."""

import gzip

import h5py
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import topyfic_lib as tf
from tests.io.layouts import (
    WRITERS,
    write_cell_ranger,
    write_cellxgene,
    write_h5ad,
    write_kallisto,
    write_lines,
)
from topyfic_lib.io.samples import name_sample_paths

RNG = np.random.default_rng(0)
SYMBOLS = ["Actb", "Apoe", "mt-Co1", "Cst7", "Lpl", "Hexb"]
IDS = [f"ENSMUSG{i:011}" for i in range(6)]
CELLS = ["".join(RNG.choice(list("ACGT"), 16)) for _ in range(60)]
COUNTS = pd.DataFrame(RNG.poisson(6, (60, 6)), CELLS, SYMBOLS)


IGNORE_TRANSFORMED_X = "ignore:X .* using the counts in"


@pytest.mark.filterwarnings(IGNORE_TRANSFORMED_X)
@pytest.mark.parametrize("write_layout", WRITERS)
@settings(max_examples=5)
@given(
    seed=st.integers(0, 2**32),
    shape=st.tuples(st.integers(3, 30), st.integers(3, 30)),
    dtype=st.sampled_from(["uint16", "int32", "int64", "float32", "float64"]),
)
def test_every_layout_round_trips_exact_counts(write_layout, tmp_path_factory, seed, shape, dtype):
    rng = np.random.default_rng(seed)
    symbols = rng.permutation(["Actb", *(f"Zfp{i}" for i in range(1, shape[1]))])
    values = rng.poisson(rng.gamma(1, 5, shape)) + np.eye(*shape)
    counts = pd.DataFrame(values.astype(dtype), CELLS[: shape[0]], symbols)
    adata = tf.read_counts(write_layout(tmp_path_factory.mktemp("t"), counts))
    assert (list(adata.obs_names), list(adata.var_names)) == (list(counts.index), list(symbols))
    np.testing.assert_array_equal(adata.X.toarray(), counts)


@given(order=st.permutations(range(6)), renamed_indices=st.sets(st.integers(0, 5), max_size=2))
def test_files_merge_by_id_and_are_indexed_by_symbol(tmp_path_factory, order, renamed_indices):
    directory = tmp_path_factory.mktemp("t")
    order = list(order)
    renamed_counts = COUNTS.set_axis(
        [f"{x}b" if i in renamed_indices else x for i, x in enumerate(SYMBOLS)], axis=1
    )
    paths = [
        write_h5ad(directory / "ids.h5ad", COUNTS, pd.DataFrame(index=[f"{x}.3" for x in IDS])),
        write_cell_ranger(directory / "old", COUNTS, IDS),
        write_cell_ranger(
            directory / "new", renamed_counts.iloc[:, order], [f"{IDS[i]}.7" for i in order]
        ),
    ]
    adata = tf.read_counts(paths)
    assert list(adata.var_names) == SYMBOLS
    np.testing.assert_array_equal(adata.X.toarray(), np.tile(COUNTS, (3, 1)))


def test_genes_are_not_matched_by_synthetic_id_or_row_number(tmp_path):
    synthetic_ids = [f"g{i}" for i in range(6)]
    paths = (
        write_cell_ranger(tmp_path / "a", COUNTS, synthetic_ids),
        write_cell_ranger(tmp_path / "b", COUNTS[SYMBOLS[::-1]], synthetic_ids),
    )
    np.testing.assert_array_equal(tf.read_counts(paths).X.toarray(), np.tile(COUNTS, (2, 1)))
    row_number_path = write_h5ad(tmp_path / "c.h5ad", COUNTS, pd.DataFrame(index=list("012345")))
    with pytest.raises(tf.InputError, match="'c' have no names"):
        tf.read_counts([row_number_path, paths[0]])


def test_cellranger_multi_reads_per_sample_matrices(tmp_path):
    write_cell_ranger(tmp_path / "outs/multi/count/raw_feature_bc_matrix", COUNTS * 0)
    for name, cells in {"a": COUNTS[:20], "b": COUNTS[20:]}.items():
        write_cell_ranger(
            tmp_path / f"outs/per_sample_outs/{name}/sample_filtered_feature_bc_matrix", cells
        )
    assert tf.read_counts(tmp_path).obs["sample"].tolist() == ["a"] * 20 + ["b"] * 40


@pytest.mark.parametrize(
    ("pattern", "table", "expected"),
    [
        ("{cell}-{n}", "library_id,molecule_h5\nKO,a\nWT,b\n", ["KO", "WT"]),
        ("{cell}-{n}", None, ["run-1", "run-2"]),
        ("{cell}-1_CTRL{n}", None, ["CTRL1", "CTRL2"]),
        ("mouse{n}_{cell}-1", None, ["mouse1", "mouse2"]),
    ],
)
def test_samples_are_inferred_from_barcode_affixes(tmp_path, pattern, table, expected):
    names = [pattern.format(cell=cell, n=i // 30 + 1) for i, cell in enumerate(CELLS)]
    write_cell_ranger(
        tmp_path / "run/outs/count/filtered_feature_bc_matrix", COUNTS.set_axis(names)
    )
    if table:
        (tmp_path / "run/outs/aggregation.csv").write_text(table)
    assert tf.read_counts(tmp_path / "run/outs").obs["sample"].tolist() == list(
        np.repeat(expected, 30)
    )


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        (["judge_1.h5ad", "straw.csv", "sprouts.loom"], ["judge_1", "straw", "sprouts"]),
        (["a/outs/filtered_gene_bc_matrices/mm10", "b_DGE.mtx", "c_raw.h5"], ["a", "b", "c"]),
        (["a/cells.h5ad", "b/cells.h5ad"], ["a", "b"]),
    ],
)
def test_sample_names_are_inferred_from_paths(paths, names):
    assert list(name_sample_paths(paths)) == names


def test_htseq_files_merge_without_summary_rows(tmp_path):
    for name, row in zip("ab", COUNTS.to_numpy(), strict=False):
        write_lines(tmp_path / f"{name}.txt", [*SYMBOLS, "__ambiguous"], [*map(str, row), "900"])
    adata = tf.read_counts([tmp_path / "a.txt", tmp_path / "b.txt"])
    np.testing.assert_array_equal(adata.X.toarray(), COUNTS[:2])
    assert adata.uns["features_left_out"] == ["__ambiguous"]


@pytest.mark.parametrize("separator", [",", "\t"])
def test_separator_is_detected_in_wide_table(tmp_path, separator):
    table = pd.DataFrame(RNG.poisson(1, (6, 9000)), SYMBOLS).add_prefix(CELLS[0] + "_")
    table.to_csv(tmp_path / "x.txt", sep=separator)
    np.testing.assert_array_equal(tf.read_counts(tmp_path / "x.txt").X.toarray(), table.T)


@pytest.mark.parametrize(("is_log_transformed", "message"), [(True, "log"), (False, "one total")])
def test_tpm_of_gene_subset_is_rejected(adata, tmp_path, is_log_transformed, message):
    values = adata.X[:40].toarray() / RNG.lognormal(0, 0.5, adata.n_vars)
    tpm = (1e6 * values / values.sum(axis=1, keepdims=True))[:, 40:]
    AnnData(np.log2(tpm + 1) if is_log_transformed else tpm).write_h5ad(tmp_path / "x.h5ad")
    with pytest.raises(tf.InputError, match=message):
        tf.read_counts(tmp_path / "x.h5ad")


@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_matrix])
@pytest.mark.parametrize("index", [-1, 10**9])
def test_out_of_bounds_sparse_indices_are_rejected(tmp_path, layout, index):
    AnnData(layout(COUNTS)).write_h5ad(path := tmp_path / "x.h5ad")
    with h5py.File(path, "r+") as file:
        file["X/indices"][-1] = index
    with pytest.raises(tf.InputError, match="damaged"):
        tf.read_counts(path)


def test_gzipped_h5ad_is_rejected(tmp_path):
    (tmp_path / "x.h5ad.gz").write_bytes(
        gzip.compress(write_cellxgene(tmp_path, COUNTS).read_bytes())
    )
    with pytest.raises(tf.InputError, match="Unpack"):
        tf.read_counts(tmp_path / "x.h5ad.gz")


@pytest.mark.parametrize("empty_layout", ["no matrix", "no barcodes"])
def test_cellranger_multi_skips_empty_sample(tmp_path, empty_layout):
    samples = tmp_path / "outs/per_sample_outs"
    write_cell_ranger(samples / "a/count/sample_filtered_feature_bc_matrix", COUNTS)
    (samples / "b").mkdir()
    if empty_layout == "no barcodes":
        write_cell_ranger(samples / "b/count/sample_filtered_feature_bc_matrix", COUNTS[:0])
    with pytest.warns(tf.TopyficWarning, match="'b' have no cells"):
        assert tf.read_counts(tmp_path).obs["sample"].tolist() == ["a"] * 60


def test_directory_with_filtered_and_raw_samples_is_rejected(tmp_path):
    write_cell_ranger(tmp_path / "a/filtered_feature_bc_matrix", COUNTS)
    write_cell_ranger(tmp_path / "b/raw_feature_bc_matrix", COUNTS)
    with pytest.raises(tf.InputError, match="several matrices"):
        tf.read_counts(tmp_path)


def test_samples_are_inferred_from_kallisto_batch_barcodes(tmp_path):
    write_kallisto(tmp_path, COUNTS.set_axis(CELLS[:30] * 2))
    prefixes = ["A" * 16, "A" * 15 + "C"]
    write_lines(tmp_path / "counts_unfiltered/cells_x_genes.barcodes.prefix.txt", prefixes * 30)
    assert tf.read_counts(tmp_path).obs["sample"].tolist() == prefixes * 30
    write_lines(tmp_path / "matrix.sample.barcodes", prefixes)
    write_lines(tmp_path / "matrix.cells", ["WT", "KO"])
    assert tf.read_counts(tmp_path).obs["sample"].tolist() == ["WT", "KO"] * 30


@pytest.mark.parametrize(
    ("name", "header", "row"),
    [
        ("{}/quant.genes.sf", "Name Length EffectiveLength TPM NumReads", "{} 900 700.5 3.25 {}"),
        (
            "{}.genes.results",
            "gene_id transcript_id(s) length effective_length expected_count TPM FPKM",
            "{} t1,t2 900.00 700.50 {} 3.25 2.75",
        ),
        (
            "{}.isoforms.results",
            "transcript_id gene_id length effective_length expected_count TPM FPKM IsoPct",
            "t{0} {0} 900 700.50 {1} 3.25 2.75 100.00",
        ),
        ("{}_ReadsPerGene.out.tab", "N_unmapped 9000 9000 9000", "{0} 99 0 {1}"),
        ("{}ReadsPerGene.out.tab", "N_unmapped 9000 9000 9000", "{0} {1} 2 2"),
        ("{}.txt", "__no_feature 9000", "{} {}"),
    ],
)
def test_quantifier_table_is_read_as_one_sample(tmp_path, name, header, row):
    for sample, values in zip(["WT1", "KO1"], COUNTS.to_numpy(), strict=False):
        lines = [header, *map(row.format, IDS, values, strict=True)]
        write_lines(tmp_path / name.format(sample), [line.replace(" ", "\t") for line in lines])
    adata = tf.read_counts([tmp_path / name.format(sample) for sample in ["WT1", "KO1"]])
    assert list(adata.obs_names) == list(adata.obs["sample"]) == ["WT1", "KO1"]
    assert list(adata.var_names) == IDS
    np.testing.assert_array_equal(adata.X.toarray(), COUNTS[:2])


def test_ambiguous_strandedness_requires_layer(tmp_path):
    path = tmp_path / "a_ReadsPerGene.out.tab"
    path.write_text("N_unmapped\t5\t5\t5\nActb\t100\t70\t30\nApoe\t10\t7\t3\n")
    with pytest.raises(tf.InputError, match=r"70%.*'stranded_first'.*`layer`"):
        tf.read_counts(path)
    assert tf.read_counts(path, layer="stranded_first").X.toarray().tolist() == [[70, 7]]


def test_transcript_level_table_is_rejected(tmp_path):
    header = "Name\tLength\tEffectiveLength\tTPM\tNumReads\n"
    (tmp_path / "quant.sf").write_text(f"{header}ENST00000456328.2\t900\t700.5\t3.25\t7\n")
    with pytest.raises(tf.InputError, match="counts transcripts"):
        tf.read_counts(tmp_path)
