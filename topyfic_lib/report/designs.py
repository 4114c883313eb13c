"""Describing a test between conditions: its question, its design and its tables."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .words import (
    describe_cells,
    format_column_name,
    format_count,
    format_fold,
    get_replicate_noun,
    join_names,
    pluralise_noun,
)

Test = Mapping[str, Any]  # with all the keys of a test in the study file
MAX_PLOTTED_EFFECTS, MIN_SCREEN_TARGETS = 20, 10


def describe_question(test: Test, noun: str = "cells") -> str:
    """Say what ``test`` compares, in the rows that ``noun`` names."""
    factors = " by ".join(filter(None, [test["condition"], test["interaction"]]))
    text = f"{format_column_name(factors)} in {describe_cells(test['cells'], noun)}"
    if test["within"]:
        text += f", within each {format_column_name(test['within'])}"
    if test["covariates"]:
        text += f", adjusted for {join_names(test['covariates'])}"
    return text


def _format_comparison(group: str, reference: str, column: str) -> str:
    return f"{group} vs {reference}" if group else f"per unit of {column}"


def format_contrasts(table: pd.DataFrame, test: Test) -> pd.DataFrame:
    """Return a table of tests with each contrast in words, such as "KO vs WT"."""
    contrasts = []
    for row in table.itertuples():
        text = _format_comparison(row.group, row.reference, test["condition"])
        if row.kind == "interaction":
            levels = row.interaction_group, row.interaction_reference
            text = f"change of {text}, in {_format_comparison(*levels, test['interaction'])}"
        elif row.place:
            text = f"{text} {row.place}"
        contrasts.append(text)
    return table.assign(contrast=contrasts)


def describe_design(table: pd.DataFrame, condition: str, animal: str, excluded_count: int) -> str:
    """Say which design `tl.compare_conditions` found, and how many animals were not used."""
    rows = table[table["kind"] != "interaction"]
    row, noun = rows.loc[rows["n_animals"].idxmax()], get_replicate_noun(animal)
    size = format_count(row["n_animals"], noun)
    if row["kind"] == "slope" or pd.isna(row["reference_animals"]):
        level = "within each" if row["paired"] else "between them"
        text = f"The slope on {condition} is measured in {size}, {level}."
    elif not row["paired"]:
        groups = f"{row['group_animals']:.0f} against {row['reference_animals']:.0f}"
        if rows["contrast"].nunique() > 1:
            groups += f" for {row['group']} vs {row['reference']} {row['place']}".rstrip()
        text = f"The design is unpaired: each {noun} is in one group ({groups})."
    else:
        paired_count = row["group_animals"] + row["reference_animals"] - row["n_animals"]
        text = (
            f"The design is {row['design']}: {paired_count:.0f} of the {size} occur in both "
            "groups. If these are different individuals that share a number, give each a name of "
            f"its own, as with `new_columns: {{individual: [{condition}, {animal}]}}` and "
            "`animal: individual`."
        )
    if excluded_count:
        text += (
            f" The test leaves out the {format_count(excluded_count, noun)} that trained the "
            "model. Each group was trained apart, which would make these seem to differ even if "
            "they did not."
        )
    return text


def _format_sides(table: pd.DataFrame, measure: str, template: str) -> list[str]:
    pairs = table[[f"group_{measure}", f"reference_{measure}"]].to_numpy(float)
    return [" vs ".join(map(template.format, pair[~np.isnan(pair)])) for pair in pairs]


def format_test_table(table: pd.DataFrame, test: Test, replicate: str) -> pd.DataFrame:
    """Return the columns of a table of tests for a page. Effects are in percentage points."""
    table = format_contrasts(table, test)
    varying = [name for name in ("within", "contrast") if table[name].nunique() > 1]
    shown = table.filter(["topic", "cell_type", "source", *varying])
    if "group_mean" in table:
        shown["means"] = _format_sides(table, "mean", "{:.1%}")
        sizes = _format_sides(table, "animals", "{:.0f}")
        shown[pluralise_noun(replicate)] = sizes if len(set(sizes)) > 1 else None
    if "fold_change" in table and table["fold_change"].notna().any():
        shown["fold change"] = table["fold_change"].map(format_fold, na_action="ignore")
        bounds = table[["fold_low", "fold_high"]].dropna().map(format_fold)
    else:
        shown["effect"] = (100 * table["effect"]).round(1) + 0.0  # adding 0 removes the sign of -0
        bounds = (100 * table[["low", "high"]]).dropna().map("{:.2g}".format)
    intervals = [f"{low} to {high}" for low, high in bounds.to_numpy()]
    shown["95% interval"] = pd.Series(intervals, bounds.index)
    shown["p"] = table["p"].map("{:.2g}".format, na_action="ignore")
    notes = table["note"].str.replace("animals", pluralise_noun(replicate))
    return shown.assign(FDR=table["fdr"], note=notes if notes.nunique() > 1 else None)


def describe_test_table(table: pd.DataFrame, test: Test, noun: str) -> str:
    """Return the caption of a table of `tl.compare_conditions`."""
    contrasts = format_contrasts(table, test)["contrast"].unique()
    ending = f": {contrasts[0]}." if len(contrasts) == 1 else "."
    return f"Tests of {describe_question(test, noun)}{ending}"


def describe_effects_figure(table: pd.DataFrame, test: Test, noun: str) -> str:
    """Return the caption of `pl.effects`."""
    is_truncated = table["effect"].count() > MAX_PLOTTED_EFFECTS
    subject = f"The {MAX_PLOTTED_EFFECTS} leading effects" if is_truncated else "The effects"
    ending = ", with 95% intervals." if table["p"].notna().any() else "."
    return f"{subject} of {describe_question(test, noun)}{ending}"


def describe_replicate_figure(replicate: str, *, is_paired: bool) -> str:
    """Return the caption of `pl.animals`."""
    caption = f"Each dot is one {replicate}, and a black line is the mean of a group."
    return f"{caption} Grey lines join the dots of one {replicate}." if is_paired else caption


def is_screen(table: pd.DataFrame) -> bool:
    """Return whether a table of tests compares so many groups that a heatmap suits it."""
    has_folds = table["fold_change"].notna().any() and (table["kind"] == "difference").all()
    return bool(has_folds and table["group"].nunique() >= MIN_SCREEN_TARGETS)


def describe_screen_figure(table: pd.DataFrame, test: Test) -> str:
    """Return the caption of `pl.target_heatmap`."""
    return (
        f"The fold change of each topic by {format_column_name(test['condition'])}, against "
        f"{table['reference'].iloc[0]}. A dot marks an FDR under 0.05. The rows are in order of "
        "their lowest p-value, and up to 40 are drawn."
    )


def describe_test_method(tests: Sequence[Test], replicate: str, noun: str) -> str:
    """Return the methods text of ``tests``, or an empty string if there are none."""
    if not tests:
        return ""
    questions = "; and by ".join(describe_question(test, noun) for test in tests)
    sentences = [
        f"We tested participation by {questions}. Each test was a weighted linear model with the "
        f"{replicate} as the replicate."
    ]
    if any(test["scale"] == "fold change" for test in tests):
        sentences.append(
            "Fold changes were estimated from the logarithms of each replicate's shares, relative "
            "to the sum of the topics that changed least, and variances were shared between topics "
            "by empirical Bayes (Smyth 2004)."
        )
    sentences.append(
        "P-values were corrected by the method of Benjamini and Hochberg, and a false discovery "
        "rate under 0.05 was called significant."
    )
    return " ".join(sentences)
