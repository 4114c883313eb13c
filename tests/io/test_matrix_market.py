import pytest

import topyfic_lib as tf

BANNER = b"%%MatrixMarket matrix coordinate integer general\n"


@pytest.fixture
def read_matrix(tmp_path):
    def read_content(content):
        (tmp_path / "barcodes.tsv").write_text("AAACCCGGGTTTAA\nAAACCCGGGTTTCC\n")
        (tmp_path / "genes.tsv").write_text("Actb\nApoe\nLpl\n")
        (tmp_path / "matrix.mtx").write_bytes(content)
        return tf.read_counts(tmp_path).X.toarray().tolist()

    return read_content


@pytest.mark.parametrize(
    "text",
    [
        b"%a comment\n3 2 2\n1 1 5\n3 2 100000",
        b"3 2 2\r\n1\t1\t5\r\n\r\n  3 2 100000 \r\n",
        b"3 2 2\n1 1 5.0\n3 2 1e+05\n",
    ],
)
def test_valid_format_variants_give_equal_counts(read_matrix, text):
    assert read_matrix(BANNER + text) == [[5, 0, 0], [0, 0, 100_000]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"3 2 2\n1 1 5\n3 2 1" + bytes(50), "entry 2 is"),
        (b"3 2 2\n1 1 5\n3 2 1x7\n", "entry 2 is '3 2 1x7'"),
        (b"3 2 2\n1 1 5 7\n3 2 1\n", "entry 1 is"),
        (b"3 2 2\n1 1 5\n", "declares 2 entries, and has 1"),
        (b"3 2 99999999999999\n1 1 5\n", "declares"),
        (b"3 99999999999999 1\n1 1 5\n", "list 2 cells and 3 genes"),
        (b"3 2 1\n4 1 5\n", "damaged"),
        (b"3 2\n1 1 5\n", "no Matrix Market header"),
    ],
)
def test_malformed_matrix_error_states_cause(read_matrix, text, message):
    with pytest.raises(tf.InputError, match=message):
        read_matrix(BANNER + text)
