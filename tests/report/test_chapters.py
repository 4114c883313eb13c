"""The wording of the chapters on inputs, quality control and topics, and of the first page."""

import pandas as pd

from topyfic_lib.report import cards, first_page, inputs, qc, topic_index
from topyfic_lib.report.headlines import Headline, Headlines, Rank


def test_only_heavy_losses_of_large_groups_are_named():
    losses = pd.DataFrame({"cells": [100, 100, 5], "share": [0.5, 0.1, 1], "mostly": "doublets"})
    by_type, by_sample = losses.set_axis(["T", "B", "NK"]), losses[1:].set_axis(["a", "b"])
    assert qc.describe_heavy_losses(by_type, by_sample).startswith(
        "Quality control removed 50% of T (mostly for doublets). Check"
    )
    assert qc.describe_heavy_losses(by_type[1:], by_sample) == ""


def test_decisions_name_the_files_only_where_they_differ():
    decisions = pd.DataFrame({"matrix": ["X", "raw"], "values": "whole counts"}, ["a", "b"])
    expected = ["matrix: X ('a')", "matrix: raw ('b')", "values: whole counts"]
    assert inputs.list_input_decisions(decisions) == expected


def test_a_card_escapes_text_and_omits_empty_facts():
    markup = cards.render_facts({"Name": "<b> at FDR 1e-10", "Caution": ""})
    assert '&lt;b&gt; at <span class="text-nowrap">FDR 1e-10</span>' in markup
    assert "Caution" not in markup


def test_a_group_is_most_active_only_if_its_mean_is_clearly_highest():
    describe_group = topic_index.describe_most_active_group
    assert describe_group(pd.Series({"T": 0.4, "B": 0.1})) == "T (40%)"
    assert describe_group(pd.Series({"T": 0.4, "B": 0.35})) == "all groups alike"
    assert describe_group(pd.Series({"T": 0.01, "B": 0.001})) == "a few cells"


def test_the_first_page_has_the_best_headline_of_each_subject(model):
    record = {"figures": {}}
    headlines = Headlines(record, model, ["A caution."])
    headlines.add_headline(Headline(Rank.OTHER_TEST, "genotype", "Weak", None, "Weak text."))
    headlines.add_headline(
        Headline(Rank.SIGNIFICANT_TEST, "genotype", "Strong", None, "Strong text.")
    )
    headlines.add_headline(Headline(Rank.MIXTURE, "mixture", "Mixture", None, "Mixture text."))
    assert record["findings"] == ["A caution.", "Strong text.", "Weak text.", "Mixture text."]
    selected = first_page.select_headlines({"analyse": record}, 5)
    assert [headline["title"] for headline in selected] == ["Strong", "Mixture"]
