import gzip

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.io import mmwrite

import topyfic_lib as tf

GENES = ["Actb", "Apoe", "mt-Co1", "Cst7"]
CELLS = [f"AAACCCGGGTT{x}" for x in "ACG"]
COUNTS = pd.DataFrame(np.arange(12).reshape(3, 4) % 5, CELLS, GENES)


def convert_to_frame(adata):
    return pd.DataFrame(adata.X.toarray(), list(adata.obs_names), list(adata.var_names))


@given(
    values=st.lists(st.integers(0, 40) | st.just(2.25), min_size=12, max_size=12).filter(
        lambda v: max(v) > 22
    ),
    separator=st.sampled_from(",;\t "),
    title=st.sampled_from(["", "Counts\n\n", "# made by a pipeline\n"]),
    newline=st.sampled_from(["\n", "\r\n", "\n\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    flags=st.tuples(*[st.booleans()] * 3),
)
def test_table_round_trips_in_every_dialect_and_encoding(
    tmp_path_factory, values, separator, title, newline, encoding, flags
):
    is_transposed, is_gzipped, has_index_name = flags
    counts = pd.DataFrame(np.reshape(values, (3, 4)), CELLS, GENES, dtype=np.float32)
    options = {
        "sep": separator,
        "decimal": "," if separator == ";" else ".",
        "index_label": "id" if has_index_name else False,
    }
    text = title + (counts.T if is_transposed else counts).to_csv(**options).replace("\n", newline)
    path = tmp_path_factory.mktemp("t") / ("x.txt.gz" if is_gzipped else "x.txt")
    content = text.encode(encoding)
    path.write_bytes(gzip.compress(content) if is_gzipped else content)
    pd.testing.assert_frame_equal(convert_to_frame(tf.read_counts(path)), counts)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gene,c1,c2\nActb,1,2\n2-Sep,3,4\n", "are dates"),
        ("gene,c1,c2\nActb,1,\nApoe,3,4\n", "missing value"),
        ("gene,c1,c2\nActb,1,2\nApoe,3,x\n", "the text 'x'"),
        ("gene,c1,c2\nActb,1,2\nApoe,3,4\nCst7,3\n", "has 2 fields"),
        ('gene,c1,c2\nActb,"1,234",2\nApoe,3,4\n', "thousands"),
        ("gene,c1,c2\nActb,1,2\nTotal,1,2\n", "totals"),
        (",a,b\nc,1,2\nd,3,4\n", "genes_in"),
        ("", "empty"),
        ('gene,c1,c2\nActb,1,"\nApoe,3,4\nLpl,5,6\n', "quotation mark"),
        ("gene,c1,c2\nActb,1,2\nApoe,3,4_0\n", "the text '4_0'"),
        ("gene,c1c2,c3\nActb,1,2,3\nApoe,3,4,5\n", "one column fewer"),
        ("gene,c1,,c3,c4\nActb,1,2,3,4\nApoe,3,4,5,6\n", "column 3 holds numbers"),
        ("Actb,1,0,0\nApoe,3,4,5\n", "no header"),
    ],
)
def test_invalid_table_error_states_cause(tmp_path, text, message):
    (tmp_path / "x.csv").write_text(text)
    with pytest.raises(tf.InputError, match=message):
        tf.read_counts(tmp_path / "x.csv")


def test_prefixed_10x_files_merge_with_aligned_genes_and_without_antibodies(tmp_path):
    for prefix, table in (("GSM1_a_", COUNTS), ("GSM2_b_", COUNTS[GENES[:0:-1]])):
        mmwrite(tmp_path / f"{prefix}matrix.mtx", sparse.coo_matrix(table.assign(CD3=9).T))
        (tmp_path / f"{prefix}barcodes.tsv").write_text("\n".join(CELLS))
        features = [*(f"id{g}\t{g}\tGene Expression" for g in table), "ab\tCD3\tAntibody Capture"]
        (tmp_path / f"{prefix}features.tsv.gz").write_bytes(
            gzip.compress("\n".join(features).encode())
        )
    adata = tf.read_counts(sorted(tmp_path.glob("*.mtx")))
    np.testing.assert_array_equal(
        convert_to_frame(adata), pd.concat([COUNTS, COUNTS.assign(Actb=0)])
    )
    assert adata.obs_names.is_unique
    assert adata.obs["sample"].unique().tolist() == ["GSM1_a", "GSM2_b"]
    with pytest.raises(tf.InputError, match="several matrices"):
        tf.read_counts(tmp_path)


@pytest.mark.parametrize("location", ["layer", "raw", "nowhere"])
@pytest.mark.parametrize("scaled", [False, True])
def test_counts_are_read_from_layer_or_raw_if_x_is_normalised(adata, location, scaled, tmp_path):
    values = tf.pp.pflog1ppf(adata.X)
    normalised_adata = AnnData(
        values.toarray() - 0.5 if scaled else values, adata.obs.copy(), adata.var
    )
    if location == "layer":
        normalised_adata.layers["counts"] = adata.X
    elif location == "raw":
        normalised_adata.raw = adata
    normalised_adata.write_h5ad(path := tmp_path / "x.h5ad")
    if location != "nowhere":
        with pytest.warns(tf.TopyficWarning, match="using the counts in"):
            assert (tf.read_counts(path).X != adata.X).nnz == 0
        return
    with pytest.raises(tf.InputError, match="no layer or raw holds counts"):
        tf.read_counts(path)
    if not scaled:
        assert (values != tf.read_counts(path, normalised=True).X).nnz == 0


def test_fractional_expected_counts_are_accepted(adata, tmp_path):
    X = adata.X.astype(np.float32)
    X.data *= np.random.default_rng(0).uniform(0.5, 1, X.nnz).astype(np.float32)
    AnnData(X).write_h5ad(tmp_path / "x.h5ad")
    assert (tf.read_counts(tmp_path / "x.h5ad").X != X).nnz == 0


@pytest.mark.parametrize("name", ["x.h5ad", "x.h5", "x.loom", "x.csv.gz", "x.rds", "x.mtx"])
def test_corrupt_file_error_includes_file_name(tmp_path, name):
    (tmp_path / name).write_bytes(bytes(range(256)))
    with pytest.raises(tf.InputError, match=name):
        tf.read_counts(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("10x/1.2.0/filtered_gene_bc_matrices", (12, 343)),
        ("10x/1.2.0/filtered_gene_bc_matrices_h5.h5", (12, 343)),
        ("10x/3.0.0/filtered_feature_bc_matrix", (1107, 507)),
        ("10x/3.0.0/filtered_feature_bc_matrix.h5", (1107, 507)),
        ("starsolo", (20, 20)),
        ("parse", (5000, 266)),
        ("loom/mouseBrain_toy.loom", (200, 862)),
    ],
)
def test_real_pipeline_outputs_have_expected_shape(mirror, name, shape):
    if not (path := mirror.parent / "layouts" / name).exists():
        pytest.skip("needs sample files of each layout beside the mirror")
    assert tf.read_counts(path).shape == shape
