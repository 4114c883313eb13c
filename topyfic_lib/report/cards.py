"""The card of a topic: what is known about it, by heading."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from html import escape
from typing import Any

import pandas as pd

from ..io.files import escape_formula
from ..model.model import TopicModel
from ..tl.genes import strip_term_id, top_genes
from ..tl.reliability import find_uncertain_topics
from .evidence import describe_topic_evidence, list_related_topics
from .html import escape_markdown
from .topic_index import TRANSCRIPTION_FACTOR, get_card_anchor
from .words import format_column_name, format_fdr, format_subset_size, join_sentences

Panel = dict[str, Any]  # from `serialise_panel`
MAX_REGULATORS, MAX_TERMS, MAX_GROUPS = 6, 4, 10
_CAUTIONS = {
    "depth": "Its use follows the number of counts in a cell.",
    "mitochondrial": "Its use rises with a cell's share of mitochondrial RNA.",
    "ribosomal": "Its use rises with a cell's share of ribosomal genes.",
    "one sample": "Most of its cells come from one sample.",
}
_STATISTIC = re.compile(r"FDR (?:&lt; )?\d[\de.-]*|r = [\d.-]+|[\d.]+-fold")


def format_regulators(regulators: pd.DataFrame) -> str:
    """List the first ``regulators``, each with its fold change and FDR if it was tested."""
    return ", ".join(
        row.gene
        if pd.isna(row.fdr)
        else f"{row.gene} ({float(f'{2**row.M:.2g}'):g}-fold, {format_fdr(row.fdr)})"
        for row in regulators.head(MAX_REGULATORS).itertuples()
    )


def render_facts(facts: Mapping[str, str]) -> str:
    """Return ``facts`` as a definition list, in which no line can break within a statistic."""
    items = []
    for heading, text in facts.items():
        if text:
            markup = _STATISTIC.sub(r'<span class="text-nowrap">\g<0></span>', escape(text))
            items.append(f"<dt>{escape(heading)}</dt><dd>{markup}</dd>")
    return f'<dl class="facts">{"".join(items)}</dl>'


def select_panels(means: list[Panel], tested_means: list[Panel]) -> list[Panel]:
    """Order the groupings of a card: cell types, tested conditions, and else the other groups."""
    cell_types = [panel for panel in means if panel["by"] == "cell_type"]
    panels = [*cell_types, *tested_means]
    if not (cell_types and tested_means):
        panels += means
    unique: dict[tuple[str, str | None], Panel] = {}
    for panel in panels:
        unique.setdefault((panel["by"], panel["subset"]), panel)
    return list(unique.values())


def serialise_panel(by: str, means: pd.DataFrame, subset: str | None = None) -> Panel:
    """Return groups x topics ``means`` over the column ``by``, in the cells ``subset``."""
    return {"by": by, "subset": subset, "means": means.rename(index=str).astype(float).to_dict()}


def format_panel_title(panel: Panel) -> str:
    """Return the title of ``panel``, such as "genotype, in Microglia"."""
    title = format_column_name(panel["by"])
    return f"{title}, in {panel['subset']}" if panel["subset"] else title


def describe_activity_figure(topic: str, group_counts: Collection[int], *, has_umap: bool) -> str:
    """Return the caption of `pl.activity`. ``group_counts`` has each panel's number of groups."""
    views = ["by group"] if group_counts else []
    if has_umap:
        views.append("in each cell of a UMAP")
    caption = f"Participation of {topic}, {' and '.join(views)}."
    if any(count > MAX_GROUPS for count in group_counts):
        caption += " Up to ten groups are drawn."
    return caption


@dataclass
class TopicCards:
    """The cards of the model ``name``, from the tables of its chapter."""

    name: str
    model: TopicModel
    evidence: pd.DataFrame  # from `tl.topic_report`, if the model was applied to cells
    flags: pd.DataFrame | None  # from `flag_topics`, in that case
    regulators: pd.DataFrame
    terms: pd.DataFrame
    matches: pd.DataFrame  # with other models, as text
    unused_topics: Collection[str]
    sample_count: int
    is_bulk: bool

    @cached_property
    def _top_genes(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        return top_genes(self.model), top_genes(self.model, distinctive=False)

    def render_heading(self, topic: str) -> str:
        """Return the Markdown heading of the card of ``topic``, with its anchor."""
        anchor = get_card_anchor(self.name, topic)
        return f'<span id="{anchor}"></span>\n\n### {escape_markdown(topic)}'

    def _describe_support(self, topic: str) -> str:
        is_uncertain = topic in find_uncertain_topics(self.model)
        sentences = ["This topic is uncertain."] if is_uncertain else []
        sentences.append(describe_topic_evidence(self.model, topic, self.is_bulk))
        if topic in self.unused_topics:
            sentences.append("The cells that the model was applied to hardly use it.")
        elif self.sample_count > 1:
            count = self.evidence["n_samples"][topic]
            sentences.append(
                f"It occurs in {format_subset_size(count, self.sample_count, 'sample')}."
            )
        return join_sentences(*sentences)

    def _describe_cautions(self, topic: str) -> str:
        if self.is_bulk or self.flags is None:
            return ""
        flags = list(self.flags.columns[self.flags.loc[topic]])
        if self.model.topics["donor"][topic]:  # its kind says so already
            flags = [flag for flag in flags if flag != "one sample"]
        return join_sentences(*(_CAUTIONS.get(flag, "") for flag in flags))

    def list_facts(self, topic: str) -> dict[str, str]:
        """Return the text of each heading of the card of ``topic``, which may be empty."""
        row, (distinctive, heaviest) = self.model.topics.loc[topic], self._top_genes
        regulators = self.regulators[self.regulators["topic"] == topic]
        is_factor = regulators["category"] == TRANSCRIPTION_FACTOR
        terms = self.terms[self.terms["topic"] == topic].head(MAX_TERMS)
        key = [escape_formula(self.name), escape_formula(topic)]
        is_of_topic = (self.matches[["model_a", "topic_a"]] == key).all(axis=1)
        name_source = "Automatic." if row["automatic"] else "From the study file."
        return {
            "Kind": f"{row['kind']}: {row['about']}" if row["about"] else row["kind"],
            "Name": f"{name_source} {row['evidence']}",
            "Distinctive genes": ", ".join(distinctive[topic]),
            "Transcription factors": format_regulators(regulators[is_factor]) or "None stands out.",
            "Chromatin and other regulators": format_regulators(regulators[~is_factor]),
            "Heaviest genes": ", ".join(heaviest[topic]),
            "Enriched terms": "; ".join(
                f"{strip_term_id(term.term)} ({format_fdr(term.fdr)})"
                for term in terms.itertuples()
            ),
            "Likely parts of the same program": list_related_topics(self.model)[topic],
            "Support": self._describe_support(topic),
            "Caution": self._describe_cautions(topic),
            "In other models": "; ".join(
                f"{x.topic_b} in {x.model_b} (by their {x.by}, {float(x.similarity):.2f})"
                for x in self.matches[is_of_topic].itertuples()
            ),
        }
