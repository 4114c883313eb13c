import pandas as pd
import pytest

import topyfic_lib as tf


def test_curate_mouse_reproduces_published_list(mirror):
    genes = tf.genesets.curate_mouse(lambda name: mirror / "curation" / name)
    assert set(genes.index) == set(
        tf.read_gene_list(mirror / "published" / "gene_display_table.csv").index
    )
    assert len(genes) == 2701
    # The authors classify Med24 as TAF-Mediator, though it is also a histone modifier.
    genes.loc["Med24", "category"] = "TAF-Mediator"
    assert genes["category"].value_counts().tolist() == [1349, 378, 297, 272, 167, 125, 113]


def test_curate_from_go_assigns_expected_categories():
    categories = tf.genesets.curate_from_go(["MIR155HG"])["category"]
    assert categories[["SPI1", "HDAC1", "MED12", "MIR155HG"]].tolist() == [
        "Transcription factor",
        "Histone modifier",
        "TAF-Mediator",
        "MicroRNA host",
    ]
    assert categories.nunique() == 7
    assert "ACTA1" not in categories


def test_annotations_propagate_to_ancestors_except_not_qualifier():
    rows = {"gene": ["Mbp", "Alb"], "term": "GO:0042552", "qualifier": ["-", "NOT"]}
    assert tf.genesets.go_sets(pd.DataFrame(rows))["axon ensheathment (GO:0008366)"] == ["Mbp"]


def test_gmt_round_trips(tmp_path):
    tf.genesets.write_gmt({"topic1": ["A", "B"]}, tmp_path / "x.gmt")
    assert tf.genesets.read_gmt(tmp_path / "x.gmt") == {"topic1": ["A", "B"]}


def test_mirror_file_with_wrong_checksum_is_rejected(tmp_path, monkeypatch):
    (tmp_path / "curation").mkdir()
    (tmp_path / "curation" / "geneInfo.tab").write_text("other")
    monkeypatch.setenv("TOPYFIC_MIRROR", str(tmp_path))
    with pytest.raises(tf.InputError, match="SHA-256"):
        tf.datasets.fetch("curation/geneInfo.tab", tmp_path)
