"""Putting the result of a test between conditions into words."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..model.model import TopicModel
from ..tl.contrast_tests import UNCHANGED_TOPICS
from ..tl.genes import top_genes
from .designs import Test, is_screen
from .evidence import describe_uncertainty
from .headlines import Headline, Rank
from .words import (
    SIGNIFICANT_FDR,
    capitalise_first_letter,
    describe_cells,
    format_column_name,
    format_count,
    format_fdr,
    format_fold,
    format_percent,
    format_subset_size,
    join_names,
    join_sentences,
    pluralise_noun,
)

MAX_SIMPLE_EFFECTS, MAX_LISTED_TARGETS, MIN_LEADING_FRACTION = 4, 8, 0.02


def get_direction(row: Any) -> int:
    """Return 1 if the row of a table of tests is a rise on the scale of its test, and else -1."""
    fold_change = row["fold_change"]
    return 1 if (row["effect"] > 0 if pd.isna(fold_change) else fold_change > 1) else -1


def describe_change(row: pd.Series, higher: str = "higher", lower: str = "lower") -> str:
    """Return the size and direction of ``row``, such as "4-fold higher"."""
    is_rise = get_direction(row) > 0
    word = higher if is_rise else lower
    if pd.isna(fold_change := row["fold_change"]):
        return word
    text = f"{format_fold(fold_change if is_rise else 1 / fold_change)}-fold {word}"
    if row["relative_to"] in ("", UNCHANGED_TOPICS):
        return text
    return f"{text}, relative to {row['relative_to']},"


def describe_reference(row: pd.Series, noun: str = "topic") -> str:
    """Say what the fold change of ``row`` is relative to, if it has a reference."""
    if not row["relative_to"]:
        return ""
    if row["relative_to"] == UNCHANGED_TOPICS:
        return f"The fold change is relative to the {noun}s that do not change."
    return f"These data cannot tell a rise of one of these two {noun}s from a fall of the other."


def describe_screen(table: pd.DataFrame, condition: str) -> str:
    """Name the levels of ``condition`` in which any topic changes, the clearest first."""
    targets = list(select_significant_rows(table).sort_values("p")["group"].unique())
    if not targets:
        return ""
    count = format_subset_size(len(targets), table["group"].nunique(), "level")
    if len(targets) > MAX_LISTED_TARGETS:
        targets[MAX_LISTED_TARGETS:] = [f"{len(targets) - MAX_LISTED_TARGETS} more"]
    return (
        f"At least one topic changes in {count} of {format_column_name(condition)} that were "
        f"compared with {table['reference'].iloc[0]}: {join_names(targets)}."
    )


def select_leading_result(table: pd.DataFrame, model: TopicModel) -> pd.Series:
    """Return the row to report: a significant one, of a topic that is named or biological."""
    rows = table[table["kind"] != "simple effect"]
    topics = model.topics.loc[rows["topic"]].set_axis(rows.index)
    is_significant = rows["fdr"] < SIGNIFICANT_FDR
    # On this scale, a rise from 1% to 10% counts for more than one from 40% to 50%.
    size = (np.sqrt(rows["group_mean"]) - np.sqrt(rows["reference_mean"])).abs()
    keys = {
        "significant": is_significant,
        "named": is_significant & ~topics["automatic"],
        "tested": rows["p"].notna(),
        "biological": topics["kind"].isin(["identity", "activity"]),
        "rises": is_significant & (rows.apply(get_direction, axis=1) > 0),
        "size": size.fillna(rows["effect"].abs()),
    }
    return rows.loc[pd.DataFrame(keys).sort_values(list(keys), ascending=False).index[0]]


def select_significant_rows(table: pd.DataFrame) -> pd.DataFrame:
    """Return the significant rows of a table of tests, without the simple effects."""
    return table[(table["fdr"] < SIGNIFICANT_FDR) & (table["kind"] != "simple effect")]


def define_topic(model: TopicModel, topic: str) -> str:
    """Say which genes lead ``topic``, and what it stands for if that is known."""
    about = model.topics["about"][topic]
    ending = f", and stands for {about}." if about else "."
    return f"The topic {topic} is led by the genes {join_names(top_genes(model, 3)[topic])}{ending}"


def describe_effect_sources(row: pd.Series, sources: pd.DataFrame) -> str:
    """Say how much of the effect in ``row`` is due to the proportions of cell types."""
    if pd.isna(row["effect"]):
        return ""
    rows = sources[(sources["topic"] == row["topic"]) & (sources["contrast"] == row["contrast"])]
    effects = 100 * rows.set_index("source")["effect"]
    return (
        f"Of the effect on {row['topic']}, {effects['cell type proportions']:+.1f} percentage "
        f"points come from the proportions of cell types, and {effects['within cell types']:+.1f} "
        "from changes within them."
    )


def _describe_other_topics(table: pd.DataFrame, row: pd.Series) -> list[str]:
    """Name the other topics that change significantly in the contrast of ``row``."""
    is_same_test = (table[["contrast", "within"]] == row[["contrast", "within"]]).all(axis=1)
    is_other = (table["fdr"] < SIGNIFICANT_FDR) & (table["topic"] != row["topic"])
    other_rows, sentences = table[is_same_test & is_other], []
    directions = np.array([get_direction(other) for _, other in other_rows.iterrows()])
    for has_same_sign, topics in other_rows["topic"].groupby(directions == get_direction(row)):
        names = join_names([*topics[:3], f"{len(topics) - 3} more"] if len(topics) > 4 else topics)
        subject = f"The topics {names} change" if len(topics) > 1 else f"The topic {names} changes"
        sentences.append(f"{subject} in the {'same' if has_same_sign else 'opposite'} way.")
    return sentences


@dataclass(frozen=True)
class ConditionReport:
    """The wording of the results of one ``test``."""

    test: Test
    replicate: str  # the noun, such as "mouse"
    cells: Mapping[str, list[str]]  # the selection of the whole comparison
    is_bulk: bool = False

    @property
    def _condition(self) -> str:
        return format_column_name(self.test["condition"])

    def describe_groups(self, row: pd.Series) -> tuple[str, str]:
        """Return the two sides of ``row``, such as "in 5xFAD mice" and "in WT mice"."""
        levels = [row["group"], row["reference"]]
        if self.test["condition"].casefold() == "sex":
            levels = [{"f": "female", "m": "male"}.get(x.casefold(), x) for x in levels]
        if row["paired"] or not all(len(x) > 1 and re.search("[A-Za-z]", x) for x in levels):
            return f"when the {self._condition} is {levels[0]}", f"when it is {levels[1]}"
        replicates = pluralise_noun(self.replicate)
        return f"in {levels[0]} {replicates}", f"in {levels[1]} {replicates}"

    def format_statistics(self, row: pd.Series) -> str:
        """Return the means, the number of replicates and the FDR of ``row``, in brackets."""
        group_size, reference_size = row["group_animals"], row["reference_animals"]
        if row["kind"] in ("slope", "interaction") or row["paired"] or pd.isna(reference_size):
            size = format_count(row["n_animals"], self.replicate)
            size = f"the same {size}" if row["design"] == "paired" else size
        elif group_size == reference_size:
            size = f"{format_count(int(group_size), self.replicate)} each"
        else:
            size = f"{group_size:.0f} and {reference_size:.0f} {pluralise_noun(self.replicate)}"
        if pd.isna(row["reference_mean"]):
            effect = f"{100 * row['effect']:+.2g} percentage points"
        else:
            effect = " against ".join(map(format_percent, row[["group_mean", "reference_mean"]]))
        fdr = f"; {format_fdr(row['fdr'])}" if pd.notna(row["fdr"]) else ""
        return f"({effect}; {size}{fdr})"

    def _describe_agreement(self, row: pd.Series) -> str:
        """Return a clause such as ", in 5 of 5 patients", if ``row`` has several to count."""
        if not row["n_compared"] > 1:
            return ""
        total = format_count(int(row["n_compared"]), self.replicate)
        return f", in {row['n_agreeing']:.0f} of {total}"

    def _describe_subject(self, row: pd.Series) -> str:
        selection = {key: levels for key, levels in self.cells.items() if key == "cell_type"}
        selection.update(self.test["cells"])
        if self.test["within"]:
            selection[self.test["within"]] = [row["within"]]
        noun = "bulk samples" if self.is_bulk else "cells"
        return describe_cells(selection, noun)

    def _describe_interaction(self, table: pd.DataFrame, row: pd.Series) -> str:
        verb = "depends" if row["fdr"] < SIGNIFICANT_FDR else "does not clearly depend"
        fdr = f" ({format_fdr(row['fdr'])})" if pd.notna(row["fdr"]) else ""
        sentences = [
            f"Among {self._describe_subject(row)}, the effect of",
            f"{self._condition} on the topic {row['topic']} {verb} on",
            f"{format_column_name(self.test['interaction'])}{fdr}.",
        ]
        is_same_topic = (table[["topic", "within"]] == row[["topic", "within"]]).all(axis=1)
        simple_effects = table[is_same_topic & (table["kind"] == "simple effect")]
        for _, effect in simple_effects.head(MAX_SIMPLE_EFFECTS).iterrows():
            if not effect["group"] or pd.isna(effect["effect"]):
                continue
            group, reference = self.describe_groups(effect)
            if effect["fdr"] < SIGNIFICANT_FDR:
                comparison = f"{describe_change(effect)} {group} than {reference}"
            else:
                comparison = f"not clearly different {group} and {reference}"
            sentences.append(
                f"{capitalise_first_letter(effect['place'])}, the topic is {comparison} "
                f"{self.format_statistics(effect)}."
            )
        return join_sentences(*sentences)

    def _describe_main_effect(self, row: pd.Series, leading_fractions: Mapping[str, float]) -> str:
        subject = f"Among {self._describe_subject(row)}, the topic {row['topic']} is"
        change, statistics = describe_change(row), self.format_statistics(row)
        if row["kind"] == "slope":
            return f"{subject} {change} with each unit of {self._condition} {statistics}."
        group, reference = self.describe_groups(row)
        agreement = self._describe_agreement(row)
        text = f"{subject} {change} {group} than {reference}{agreement} {statistics}."
        text = join_sentences(text, describe_reference(row))
        fractions = [leading_fractions[level] for level in row[["group", "reference"]]]
        if max(fractions) > MIN_LEADING_FRACTION and not self.is_bulk:
            text += (
                f" It is the largest topic of {format_percent(fractions[0])} of these cells "
                f"{group}, and of {format_percent(fractions[1])} {reference}."
            )
        return text

    def describe_result(
        self, table: pd.DataFrame, row: pd.Series, leading_fractions: Mapping[str, float]
    ) -> str:
        """Describe ``row`` of ``table``, and the other topics that change with it.

        ``leading_fractions`` is, by level of the condition, the fraction of the cells whose largest
        topic is that of ``row``.
        """
        if pd.isna(row["effect"]):
            return f"The effect of {self._condition} {row['note']}."
        if row["kind"] == "interaction":
            text = self._describe_interaction(table, row)
        else:
            text = self._describe_main_effect(row, leading_fractions)
        if row["note"] and row["group_animals"] == row["reference_animals"] == 1:
            return (
                f"{text} This rests on one {self.replicate} for each {self._condition}, so it "
                "cannot be tested."
            )
        if row["note"]:
            note = row["note"].replace("animals", pluralise_noun(self.replicate))
            return f"{text} The difference {note}."
        if row["fdr"] >= SIGNIFICANT_FDR and row["kind"] != "interaction":
            return (
                f"No tested topic differs clearly by {self._condition}. The following difference "
                f"could be chance. {text}"
            )
        screen = describe_screen(table, self.test["condition"]) if is_screen(table) else ""
        return join_sentences(screen, text, *_describe_other_topics(table, row))

    def make_headline(self, model: TopicModel, row: pd.Series, text: str, figure: str) -> Headline:
        """Return the headline of ``row``, whose result ``text`` describes."""
        factors = [name for name in (self.test["condition"], self.test["interaction"]) if name]
        is_significant = row["fdr"] < SIGNIFICANT_FDR
        if is_significant and row["kind"] == "difference":
            title = (
                f"The topic {row['topic']} is {describe_change(row)} {self.describe_groups(row)[0]}"
            )
        else:
            title = f"{format_column_name(' by '.join(factors))} and the topic {row['topic']}"
        return Headline(
            Rank.SIGNIFICANT_TEST if is_significant else Rank.OTHER_TEST,
            f"{factors[::-1]} {row['contrast']}",
            capitalise_first_letter(title),
            figure,
            join_sentences(text, describe_uncertainty(model, row["topic"], self.is_bulk)),
            define_topic(model, row["topic"]),
        )

    def list_changes(self, table: pd.DataFrame) -> list[tuple[str, str]]:
        """Return each topic that changes significantly, with a phrase such as "up in KO"."""
        changes = []
        rows = select_significant_rows(table).sort_values("p")
        for _, row in rows.groupby("topic").head(MAX_LISTED_TARGETS).iterrows():
            is_rise = get_direction(row) > 0
            if row["kind"] == "difference":
                phrase = f"{'up' if is_rise else 'down'} in {row['group']}"
            elif row["kind"] == "interaction":
                interaction = format_column_name(self.test["interaction"])
                phrase = f"the effect of {self._condition} depends on {interaction}"
            else:
                phrase = f"{'rises' if is_rise else 'falls'} with {self.test['condition']}"
            changes.append((row["topic"], phrase))
        return changes

    def describe_proportions(self, table: pd.DataFrame) -> tuple[str, pd.Series | None]:
        """Describe a table of `tl.compare_proportions`. Also return the difference to plot."""
        changed = select_significant_rows(table).query("cell_type != 'unknown'")
        if changed.empty:
            return "No cell type's share differs clearly." if table["p"].count() else "", None
        row, cell_types = changed.iloc[0], changed["cell_type"].unique()
        if row["kind"] != "difference":
            return f"The share of {join_names(cell_types)} changes clearly.", None
        group, reference = self.describe_groups(row)
        text = (
            f"{describe_cells({'cell_type': [row['cell_type']]})} are "
            f"{describe_change(row, 'more', 'less')} common among "
            f"{describe_cells(self.test['cells'])} {group} than {reference}"
            f"{self._describe_agreement(row)} {self.format_statistics(row)}."
        )
        text = join_sentences(text, describe_reference(row, "cell type"))
        if len(cell_types) > 1:
            text += f" The share of {join_names(cell_types[1:])} also differs clearly."
        return text, row

    def make_proportion_headline(self, row: pd.Series, text: str, figure: str) -> Headline:
        """Return the headline of the results of `describe_proportions`."""
        title = (
            f"{describe_cells({'cell_type': [row['cell_type']]})} are "
            f"{describe_change(row, 'more', 'less')} common {self.describe_groups(row)[0]}"
        )
        return Headline(Rank.CHANGED_PROPORTION, "proportions", title, figure, text)
