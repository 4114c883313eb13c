"""The replicate and the test that `topyfic init` writes."""

import numpy as np
import pandas as pd
import pytest

from topyfic_lib.pipeline.design_inference import infer_design

GENOTYPE_TEST = {"condition": "genotype", "reference": "WT"}
FOUR_MICE = np.repeat(list("abcd"), 3)


def make_obs(**columns):
    """Return 20 cells for each of 12 libraries, of which half are WT."""
    libraries = pd.DataFrame({"sample": range(12), "genotype": ["WT"] * 6 + ["KO"] * 6, **columns})
    return libraries.loc[libraries.index.repeat(20)].reset_index(drop=True)


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({}, "sample"),
        ({"sex": ["F", "M"] * 6, "batch": [1, 2, 3] * 4}, "sample"),
        ({"ear_tag": FOUR_MICE}, "ear_tag"),
        ({"Tier": [1, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, None]}, "Tier"),
        ({"mouse": [None, *FOUR_MICE[1:]]}, "mouse"),
        ({"mouse": FOUR_MICE, "cage": list("wwxxxxyyzzzz")}, "mouse"),
        ({"ear_tag": FOUR_MICE, "tissue": list("xyz") * 4}, "ear_tag"),
        ({"patient_id": list("abcdef") * 2}, "patient_id"),
    ],
)
def test_the_replicate_is_the_column_that_groups_libraries(columns, expected):
    assert infer_design(make_obs(**columns), "sample") == (expected, GENOTYPE_TEST, "")


@pytest.mark.parametrize(
    "columns",
    [{"ear_tag": FOUR_MICE, "cage": list("wwxxxxyyzzzz")}, {"source": list("aabbcc") * 2}],
)
def test_an_ambiguous_replicate_is_left_to_the_user(columns):
    advice = infer_design(make_obs(**columns), "sample").advice
    assert all(name in advice for name in columns)


def test_a_column_with_unassigned_cells_may_be_pooled_donors():
    obs = make_obs()
    obs["assignment"] = np.resize(["d1", "d2", "d3", "doublet", "unassigned"], len(obs))
    assert "assignment" in infer_design(obs, "sample").advice
    assert infer_design(obs.rename(columns={"assignment": "donor"}), "sample").animal == "donor"


def test_the_guides_of_a_screen_are_its_replicates():
    guides = pd.Series(np.random.default_rng(0).integers(80, size=2000))
    obs = pd.DataFrame({"sample": "screen", "sgRNA": guides.map("g{}".format)})
    obs["gene"] = (guides // 4).map("T{}".format).replace("T0", "non-targeting")
    obs["lane"] = np.resize([1, 2, 3], len(obs))
    expected = {"condition": "gene", "reference": "non-targeting", "covariates": ["lane"]}
    assert infer_design(obs, "sample") == ("sgRNA", expected, "")
