"""The wording of tests between conditions, on simulated participation."""

import numpy as np
import pandas as pd
import pytest

import topyfic_lib as tf
from topyfic_lib.report import designs
from topyfic_lib.report.conditions import ConditionReport
from topyfic_lib.report.words import format_fdr

TEST = {"condition": "genotype", "interaction": None, "within": None, "covariates": [], "cells": {}}


def compare_genotypes(effect, mice_per_group=4, **options):
    rng = np.random.default_rng(0)
    mice = pd.DataFrame({"genotype": np.repeat(["WT", "KO - het"], mice_per_group)})
    mice = mice.assign(mouse=mice.index.map("m{}".format), sex=np.resize(["F", "M"], len(mice)))
    noise = np.tile(np.linspace(-0.002, 0.002, mice_per_group), 2)
    mice["mean"] = 0.1 + effect * (mice["genotype"] != "WT") + noise
    obs = mice.loc[mice.index.repeat(30)].reset_index(drop=True)
    participation = pd.DataFrame({"DAM": obs["mean"] + rng.normal(0, 0.001, len(obs))})
    options = {"animal": "mouse", "reference": "WT", **options}
    return tf.tl.compare_conditions(participation, obs, "genotype", **options)


def describe_first_row(table, test=TEST):
    report = ConditionReport(test, "mouse", {"cell_type": ["Microglia"]})
    return report.describe_result(table, table.iloc[0], {"KO - het": 0.4, "WT": 0.0})


def test_a_level_name_with_a_dash_is_not_split():
    table = compare_genotypes(0.3, interaction="sex")
    contrasts = designs.format_contrasts(table, {**TEST, "interaction": "sex"})["contrast"]
    assert contrasts.tolist() == [
        "change of KO - het vs WT, in M vs F",
        "KO - het vs WT in F",
        "KO - het vs WT in M",
    ]


def test_a_significant_difference_gives_means_replicates_and_fdr():
    text = describe_first_row(compare_genotypes(0.3))
    assert text.startswith(
        "Among Microglia, the topic DAM is 4-fold higher in KO - het mice than in WT mice, in 4 of "
        "4 mice (40% against 10%; 4 mice each; FDR "
    )
    assert text.endswith("40% of these cells in KO - het mice, and of 0% in WT mice.")


def test_no_difference_is_not_reported_as_one():
    assert describe_first_row(compare_genotypes(0)).startswith("No tested topic differs clearly")


def test_one_mouse_in_each_group_is_not_a_test():
    text = describe_first_row(compare_genotypes(0.3, mice_per_group=1))
    assert text.endswith("one mouse for each genotype, so it cannot be tested.")
    assert "FDR" not in text


def test_the_design_names_the_excluded_animals():
    text = designs.describe_design(compare_genotypes(0.3), "genotype", "mouse", 2)
    assert "unpaired: each mouse is in one group (4 against 4)" in text
    assert "leaves out the 2 mice" in text


@pytest.mark.parametrize(
    ("fdr", "expected"),
    [(0.0496, "FDR 0.0496"), (0.0504, "FDR 0.0504"), (0.012, "FDR 0.01"), (0, "FDR < 1e-99")],
)
def test_an_fdr_is_never_rounded_to_the_threshold(fdr, expected):
    assert format_fdr(fdr) == expected
