"""Expected results of the shipped studies. CI builds them before it runs the tests."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import topyfic_lib as tf
from topyfic_lib.pipeline import read_study
from topyfic_lib.pipeline.expected import check_expected_results
from topyfic_lib.simulate.brain_genes import DAM, HOMEOSTATIC, PROGRAMS, make_brain_programs

REFERENCE = r"(, relative to \w+,)?"
DERIVED_DIRECTORY = Path(__file__).parents[2] / "data" / "derived"


def read_table(study, name):
    if not (DERIVED_DIRECTORY / study / "steps" / "book" / "record.json").exists():
        pytest.skip(f"needs a built study: run `make STUDY={study}` first")
    return pd.read_csv(DERIVED_DIRECTORY / study / f"{name}.csv", index_col=0)


def test_demo_recovers_its_truth():
    removed_fractions = read_table("demo", "check_truth/removal")["removed"]
    assert removed_fractions["doublet of two types"] > 0.8
    assert removed_fractions[["dying", "empty"]].min() > 0.99
    assert removed_fractions["cell"] < 0.05
    types = read_table("demo", "check_truth/cell_types")
    assert types["correct"].min() > 0.9
    assert types["cells"]["Ependymal cells"] >= 20  # a sample has about one of them
    activation = read_table("demo", "check_truth/activation")
    assert (activation["r"][["asn", "rsn", "sc"]] > 0.9).all()
    assert (activation["topic"] == "DAM").all()
    assert (activation.loc[["asn", "rsn"]].eval("sex_by_strain > 0 and p < 0.05")).all()


@pytest.mark.parametrize("model", ["asn", "sc"])
def test_demo_finds_the_planted_genotype_effect_and_markers(model):
    tests = read_table("demo", f"analyse-{model}/test-1").set_index("topic")
    assert tests["effect"]["DAM"] > 0
    assert tests["fdr"]["DAM"] < 0.05
    genes = read_table("demo", f"analyse-{model}/genes-1")
    assert ((genes["M"] > 0) == (genes["higher_in"] == "DAM")).all()
    programs = make_brain_programs(4000, np.random.default_rng(0))
    for ranked_genes, program, reference_program in (
        (genes.index, DAM, HOMEOSTATIC),
        (genes.index[::-1], HOMEOSTATIC, DAM),
    ):
        assert (programs[program] / programs[reference_program])[ranked_genes[:10]].min() > 5
        assert ranked_genes[:4].isin(PROGRAMS[program].markers.split()).sum() >= 3
    levels = read_table("demo", f"train-{model}/gene_levels").loc[genes.index]
    assert levels["DAM"].tolist() == pytest.approx(genes["level_a"].tolist())


@pytest.mark.parametrize("study", ["demo", "paper"])
def test_every_panel_has_a_figure(study):
    panels = read_table(study, "score_claims/panels")
    figures = panels["figure"]
    assert panels["data"].drop("4A").str.contains("simulated").all()
    paths = [
        (DERIVED_DIRECTORY.parents[1] / "book" / "_build" / study / "html" / x).with_suffix(suffix)
        for x in figures
        for suffix in (".png", ".pdf", ".csv")
    ]
    assert not [path for path in paths if not path.is_file()]


def test_public_study_reproduces_the_published_claims():
    claims = read_table("public", "score_claims/claims")
    published_claims = claims[claims["basis"].str.contains("authors'")]
    assert published_claims["verdict"].tolist() == ["holds"] * 7
    assert published_claims["basis"].str.startswith("recomputed").sum() == 2
    assert claims["verdict"].filter(like=" identify ").tolist() == ["holds"] * 2
    dominant_topics = read_table("public", "analyse-rsn/participation").idxmax(axis=1)
    assert dominant_topics.value_counts(normalize=True).max() < 0.6


def test_pbmc_finds_interferon_in_unseen_donors():
    interferon_row = (
        read_table("pbmc", "analyse-all_genes/test-1").set_index("topic").loc["interferon"]
    )
    assert interferon_row["effect"] > 0
    assert interferon_row["p"] < 0.05
    terms = read_table("pbmc", "describe_topics-all_genes/terms").loc[["interferon"], "term"]
    assert terms.str.contains("(?i)interferon").any()


@pytest.mark.parametrize(
    ("study", "statement"),
    [
        (
            "demo",
            rf"topic DAM is [\d.]+-fold higher{REFERENCE} in 5xFAD mice .* in 4 of 4 mice",
        ),
        (
            "demo",
            rf"depends on strain .* In BL6, .*-fold lower{REFERENCE} in male mice",
        ),
        (
            "public",
            rf"Trem2 genotype.*DAM is .*lower{REFERENCE} in KO .* rests on one sample for",
        ),
        ("pbmc", r"interferon is \d+-fold higher when the condition is STIM .* in 8 of 8 donors"),
    ],
)
def test_the_first_page_states_the_result(study, statement):
    read_table(study, "summarise/topics")
    page = (
        DERIVED_DIRECTORY.parents[1] / "book" / "_build" / study / "html" / "index.html"
    ).read_text()
    assert re.search(statement, " ".join(page.split()))


def test_no_two_biological_topics_of_the_demo_are_one_planted_program():
    topics = read_table("demo", "train-sc/names")
    microglial = topics.filter(regex="(?i)microglia|homeostatic|DAM", axis=0)
    assert sorted(microglial.index[microglial["kind"] != "technical"]) == ["DAM", "homeostatic"]


def test_one_name_has_one_colour_and_no_mouse_gene_is_a_znf():
    read_table("demo", "summarise/topics")
    asn, rsn = (
        tf.read_model(DERIVED_DIRECTORY / f"demo/train-{x}/model.h5ad") for x in ("asn", "rsn")
    )
    shared_topics = asn.topics.index.intersection(rsn.topics.index)
    assert len(shared_topics) > 5
    assert asn.topics["color"][shared_topics].equals(rsn.topics["color"][shared_topics])
    assert not asn.genes.index.str.startswith("Znf").any()


@pytest.mark.parametrize("study", ["demo", "public", "pbmc", "paper"])
def test_the_headline_results_are_the_expected_ones(study, monkeypatch):
    read_table(study, "summarise/topics")
    monkeypatch.chdir(DERIVED_DIRECTORY.parents[1])
    differences = check_expected_results(read_study(study))
    assert len(differences) >= len(read_study(study).spec.datasets)
    assert not {name: text for name, text in differences.items() if text}
