"""Reporting a model's topics and how they got their names."""

from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

from ..model.model import TopicModel
from ..tl.genes import find_gene_indices
from .evidence import describe_programs, describe_uncertain_topics
from .words import (
    capitalise_first_letter,
    describe_cells,
    format_count,
    format_percent,
    format_reference,
    join_names,
    join_sentences,
)


def describe_automatic_names(names: pd.DataFrame, given_names: Iterable[str]) -> str:
    """Return the remark that figures carry if any of ``names`` is automatic."""
    if not names["automatic"].any():
        return ""
    names_from_study = list(given_names)
    return (
        f"Topic names are automatic, except {join_names(names_from_study)}"
        if names_from_study
        else "Topic names are automatic"
    )


def describe_named_model(name: str, model: TopicModel, description: str, origin: str | None) -> str:
    """Return the finding on a model. ``origin`` is None unless the model was imported."""
    size = f"{format_count(model.n_topics, 'topic')} over {len(model.weights):,} genes"
    subject = capitalise_first_letter(format_reference("model", name))
    if description:
        sentences = [f"{subject} was fitted to {description}. It has {size}."]
    else:
        sentences = [f"{subject} has {size}."]
    if origin is not None:
        sentences += ["It was not trained here.", origin]
    sentences += [describe_programs(model), describe_uncertain_topics(model)]
    if model.info["names"]:
        sentences.append(f"{model.info['names']}.")
    if origin is not None:
        sentences += model.info.get("notes", [])
    return join_sentences(*sentences)


def describe_import(name: str, origin: str) -> str:
    """Return the methods text of an imported model."""
    subject = capitalise_first_letter(format_reference("model", name))
    return join_sentences(f"{subject} was imported, and not trained here.", origin)


def describe_naming_method(
    name: str,
    model: TopicModel,
    by_genes: Mapping[str, Sequence[str]],
    by_trait: Mapping[str, Mapping[str, str]],
    *,
    has_cell_types: bool,
) -> str:
    """Return the methods text of the study's rules for names, and of the automatic names."""
    rules = []
    for topic, genes in by_genes.items():
        present = [gene for gene in genes if find_gene_indices(model, [gene])]
        rules.append(f"{topic} to the topic in which {join_names(present)} stood out most")
    for topic, trait in by_trait.items():
        cells = describe_cells({column: [level] for column, level in trait.items()})
        rules.append(f"{topic} to the topic that was highest in {cells}")
    sentences = []
    if rules:
        subject = format_reference("model", name)
        sentences.append(f"In {subject}, we gave the name {', and the name '.join(rules)}.")
    if model.topics["automatic"].any():
        cell_types = " and the cell types that used them" if has_cell_types else ""
        sentences.append(
            f"{'The other topics' if rules else 'Topics'} were named automatically, by their most "
            f"distinctive genes{cell_types}."
        )
    return join_sentences(*sentences)


def format_name_table(names: pd.DataFrame) -> pd.DataFrame:
    """Return each topic's kind, and the evidence for its name."""
    prefixes = names["automatic"].map({True: "", False: "The study names it. "})
    return names[["kind"]].assign(evidence=prefixes + names["evidence"])


def format_topic_table(table: pd.DataFrame) -> pd.DataFrame:
    """Return `tl.topic_table`, with the columns ``program`` and ``uncertain``, for the page."""
    shown = table.drop(columns=["tightness", "found_in"], errors="ignore").round(2)
    shown["uncertain"] = table["uncertain"].map({True: "yes", False: None})
    if "program" in table and table["program"].is_unique:
        shown = shown.drop(columns="program")
    for column in table.filter(["support", "mean_participation"]):
        shown[column] = table[column].map(format_percent, na_action="ignore")
    return shown
