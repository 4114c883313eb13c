import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import topyfic_lib as tf
from topyfic_lib.tl.automatic_names import _find_mitochondrial_copies

PROGRAMS = tf.genesets.known_programs()
PROGRAM_GENES = sorted({gene for genes in PROGRAMS["genes"] for gene in genes})


def make_model(*topic_markers, seed=0, excluded_genes=()):
    """Return a model of the program genes and 3,000 others, with a topic per list of markers."""
    genes = pd.Index([*PROGRAM_GENES, *(f"G{i}" for i in range(3000))]).drop(list(excluded_genes))
    genes = genes.append(
        pd.Index([gene for markers in topic_markers for gene in markers], str)
    ).unique()
    weights = np.random.default_rng(seed).lognormal(3, 0.2, (len(genes), len(topic_markers)))
    weights *= 1 + 30 * np.array([genes.isin(markers) for markers in topic_markers]).T
    table = pd.DataFrame(weights, genes.str.capitalize())
    return tf.TopicModel.from_weights(table.add_prefix("t"), tf.Settings(), "test")


def test_programs_determine_names_and_kinds_and_names_are_unique():
    interferon, b_cells = PROGRAMS["genes"][["Interferon response", "B cells"]]
    b_cells = b_cells + PROGRAMS["genes"]["MHC class II"]
    names = tf.tl.name_topics(make_model(interferon[:20], interferon[20:], b_cells, ["G1"]))
    assert names["name"].iloc[[0, 2]].tolist() == ["Interferon response", "B cells"]
    assert names["name"].iloc[1].startswith("Interferon response (")
    assert names["name"].iloc[3].startswith("G1+")
    assert names["kind"].iloc[:3].tolist() == ["activity", "activity", "identity"]
    assert "Schoggins" in names["evidence"].iloc[0]


@given(st.integers(0, 1000))
def test_random_weights_match_no_program(seed):
    names = tf.tl.name_topics(make_model([], [], [], seed=seed))["name"]
    assert names.str.count(r"\+").eq(2).all()


def test_single_topic_has_no_program_and_no_regulators():
    model = make_model([*PROGRAMS["genes"]["Heat shock"], "KLF1"])
    assert tf.tl.name_topics(model)["name"].tolist() == ["Mean profile"]
    assert tf.tl.regulators(model).empty


def test_macrophages_outside_the_brain_are_not_dam():
    dam, microglia = PROGRAMS["genes"][["DAM", "Homeostatic microglia"]]
    assert tf.tl.name_topics(make_model(dam, microglia))["name"].iloc[0] == "DAM"
    assert (
        tf.tl.name_topics(make_model(dam, ["G1"], excluded_genes=microglia))["name"].iloc[0]
        != "DAM"
    )


def test_name_topics_uses_labels_markers_and_donors():
    model = make_model(["G1", "G2"], ["G3"], ["G4"])
    theta = pd.DataFrame(np.eye(3)[np.arange(90) % 3], columns=model.weights.columns)
    obs = pd.DataFrame({"cell_type": ["a", "Beta", "a"] * 30, "patient": list("xyzyxzxxz") * 10})
    assert tf.tl.name_topics(model, markers={"Alpha": ["g1", "g2"]})["name"].iloc[0] == "Alpha"
    names = tf.tl.name_topics(model, theta, obs)
    assert names["name"].iloc[:2].tolist() == ["a cells", "Beta"]
    assert names["kind"].tolist() == ["identity", "identity", "one donor's (z)"]


def test_the_kind_of_a_topic_does_not_depend_on_the_number_of_cells():
    model = make_model(["G1"], ["G2"], ["G3"], ["G4"])
    cell_profiles = 0.85 * np.eye(4) + 0.15 / 4
    for repeat_count in (4, 400):
        theta = pd.DataFrame(
            np.repeat(cell_profiles, repeat_count, axis=0), columns=model.weights.columns
        )
        assert set(tf.tl.name_topics(model, theta)["kind"]) == {"identity"}


def test_ribosomal_pseudogenes_are_technical():
    pseudogenes = ["RPS18P9", "RPL13AP6", "RPLP0P2", "RPSAP58", "RPL13-PS3", "RPS4XP11"]
    first_topic = tf.tl.name_topics(make_model(pseudogenes, ["G1"])).iloc[0]
    assert first_topic[["name", "kind"]].tolist() == ["Ribosomal pseudogenes", "technical"]


@pytest.mark.parametrize(("n_nuclear_markers", "is_technical"), [(0, True), (30, False)])
def test_a_topic_that_only_adds_mitochondrial_rna_is_technical(n_nuclear_markers, is_technical):
    rng = np.random.default_rng(0)
    genes = [*(f"mt-Nd{i}" for i in range(1, 7)), *(f"G{i}" for i in range(400))]
    weights = rng.gamma(2, 50, (406, 2))[:, [0, 0, 1]]
    weights[: 6 + n_nuclear_markers, 1] *= 20
    counts = rng.poisson(np.repeat(3000 * (weights / weights.sum(axis=0)).T, 100, axis=0))
    adata = AnnData(sparse.csr_matrix(counts), var=pd.DataFrame(index=genes))
    table = pd.DataFrame(weights, genes, ["healthy", "damaged", "other"])
    model = tf.TopicModel.from_weights(table, tf.Settings(), "test").measure_genes(adata)
    expected = [model.topic(2)] if is_technical else []
    assert _find_mitochondrial_copies(model) == expected


def test_assign_names_matches_markers_or_raises():
    model = make_model(["G1"], ["G2"], ["G3"])
    assert tf.tl.assign_names(model, {"mine": ["G2"]}) == {model.topic(2): "mine"}
    with pytest.raises(tf.InputError, match="No free topic"):
        tf.tl.assign_names(model, {"mine": ["G2"], "again": ["G2"]})


def test_regulators_exclude_enzymes_and_histones():
    model = make_model(
        ["KLF1", "MPO", "ELANE", "H2AZ1", "HBB", "GPX4", "WNT4", "ACTN2"], ["PAX5"], []
    )
    regulators = tf.tl.regulators(model)
    assert regulators[["topic", "gene"]].to_numpy().tolist() == [
        [model.topic(1), "Klf1"],
        [model.topic(2), "Pax5"],
    ]


def test_regulators_of_a_tested_model_are_its_significant_genes(model):
    categories = pd.Series("any", model.genes.index)
    regulators = tf.tl.regulators(model, categories).set_index("topic").loc[model.topic(1)]
    tests = tf.tl.topic_genes(model, 1)
    assert set(tests.index[tests["drives"]]) <= set(regulators["gene"])
    assert (regulators["fdr"] < 0.05).all() and (regulators["low"] > 0).all()


def test_match_topics_is_invariant_to_cell_and_topic_order(theta):
    reordered = theta.iloc[::-1, ::-1].add_prefix("other ").iloc[:400]
    nearest = tf.tl.nearest_topics(tf.tl.match_topics({"a": theta, "b": reordered}))
    matches = nearest[nearest["model_a"] == "a"]
    assert (matches["topic_b"] == "other " + matches["topic_a"]).all()
    assert matches["similarity"].to_numpy() == pytest.approx(1)


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        ("nugent2020", ["DAM", "Homeostatic", "Interferon", "Immediate-early"]),
        ("kang2018", ["B cells", "T cells", "NK", "Monocytes"]),
        ("pbmc_facs", ["B cells", "T cells", "NK", "Monocytes"]),
    ],
)
def test_real_topics_are_named_without_labels(real, data, expected):
    names = tf.tl.name_topics(tf.fit(real(data), progress=False))["name"]
    assert [x for x in expected if names.str.startswith(x).any()] == expected


def test_rare_cell_cycle_topic_is_named_at_larger_k(real):
    names = tf.tl.name_topics(tf.fit(real("nugent2020"), 14, progress=False))["name"]
    assert names.str.startswith("Cell cycle").any()


def test_cell_type_confounded_with_sample_keeps_its_markers(real):
    model = tf.fit(real("pbmc_facs"), 10, donor="subpop", progress=False)
    top_genes = tf.tl.top_genes(model).rename(columns=tf.tl.name_topics(model)["name"])
    assert "CD79A" in top_genes["B cells"].tolist()
    assert {"T cells", "NK and cytotoxic T cells", "Monocytes"} <= set(top_genes)
