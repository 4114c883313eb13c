"""The table of a model's topics, and the findings that introduce their cards."""

from collections.abc import Collection, Sequence

import pandas as pd

from ..io.files import make_slug
from ..model.model import TopicModel
from ..tl.genes import top_genes
from ..tl.reliability import find_uncertain_topics
from .headlines import Headline, Rank
from .words import (
    format_count,
    format_percent,
    format_reference,
    format_subset_size,
    join_names,
    join_sentences,
)

TRANSCRIPTION_FACTOR = "Transcription factor"
MIN_GROUP_RATIO, MIN_GROUP_MEAN = 1.25, 0.02
_KIND_NOUNS = {  # singular and plural
    "identity": ("an identity", "identities"),
    "activity": ("an activity", "activities"),
    "technical": ("technical", "technical"),
    "donor": ("particular to one donor or sample", "particular to one donor or sample"),
}


def get_card_anchor(model_name: str, topic: str) -> str:
    """Return the id of the card of ``topic`` on its page."""
    return f"card-{make_slug(model_name)}-{make_slug(topic)}"


def describe_most_active_group(means: pd.Series) -> str:
    """Name the group with the highest of a topic's ``means``, if any stands out."""
    if means.max() < MIN_GROUP_RATIO * means.min():
        return "all groups alike"
    if means.max() < MIN_GROUP_MEAN:
        return "a few cells"
    return f"{means.idxmax()} ({format_percent(means.max())})"


def tabulate_topics(
    name: str,
    model: TopicModel,
    regulators: pd.DataFrame,
    group_means: pd.DataFrame | None,
    unused_topics: Collection[str],
) -> pd.DataFrame:
    """Return a row per topic of the model ``name``. ``group_means`` is groups x topics."""
    table = model.topics[["kind"]].rename_axis("topic")
    table["leading_genes"] = top_genes(model).head(4).agg(", ".join)
    is_factor = regulators["category"] == TRANSCRIPTION_FACTOR
    leading = pd.concat([regulators[is_factor], regulators[~is_factor]]).groupby("topic").head(3)
    table["regulators"] = leading.groupby("topic")["gene"].agg(", ".join)
    if group_means is not None:
        table["most_active_in"] = group_means.apply(describe_most_active_group)
        table.loc[table.index.isin(unused_topics), "most_active_in"] = "hardly used"
    table["uncertain"] = pd.Series("yes", find_uncertain_topics(model), object)
    table["card"] = [f"#{get_card_anchor(name, topic)}" for topic in table.index]
    return table


def describe_topic_kinds(
    model: TopicModel, unused_topics: Collection[str], depth_topics: Collection[str]
) -> str:
    """Count the topics by kind, and name ``depth_topics``, whose use follows the cells' depth."""
    kinds = model.topics["kind"].mask(model.topics["donor"] != "", "donor").value_counts()
    counts = [
        f"{count} are {_KIND_NOUNS[kind][1]}" if count > 1 else f"1 is {_KIND_NOUNS[kind][0]}"
        for kind, count in kinds.items()
        if kind in _KIND_NOUNS
    ]
    breakdown = f", of which {join_names(counts)}" if counts else ""
    sentences = [f"The model has {format_count(model.n_topics, 'topic')}{breakdown}."]
    if count := len(unused_topics):
        sentences.append(f"The cells that it was applied to hardly use {count} of them.")
    if len(depth_topics):
        sentences.append(f"The use of {join_names(depth_topics)} follows the depth of cells.")
    return join_sentences(*sentences)


def make_regulator_headline(model: TopicModel, factors: pd.DataFrame, topic_count: int) -> Headline:
    """Summarise the transcription ``factors`` that were sought for ``topic_count`` topics."""
    genes = factors.groupby("topic", sort=False)["gene"].agg(join_names)
    # The study's own topics come first, and those that are named only by their genes last.
    is_named_by_genes = genes.index.str.contains("+", regex=False)
    order = model.topics["automatic"][genes.index].astype(int) + is_named_by_genes
    examples = genes[order.sort_values(kind="stable").index[:3]]
    noun = "topic" if topic_count == model.n_topics else "common biological topic"
    text = (
        "We found characteristic transcription factors for "
        f"{format_subset_size(len(genes), topic_count, noun)}. They include "
        f"{'; '.join(f'{names} in {topic}' for topic, names in examples.items())}. These are "
        "candidates for what drives each program."
    )
    if len(uncertain := examples.index.intersection(find_uncertain_topics(model))):
        text += f" We mark {join_names(uncertain)} as uncertain, as other fits often differ there."
    title = "Transcription factors of the topics"
    return Headline(Rank.REGULATORS, "regulators", title, "regulators", text)


def describe_enrichment_method(name: str, gene_count: int, collections: Sequence[str]) -> str:
    """Return the methods text of `tl.over_representation` for the model ``name``."""
    scope = f"and each collection of gene sets ({join_names(collections)})"
    return (
        f"For each topic of {format_reference('model', name)}, the {gene_count} most distinctive "
        "genes were tested for enrichment by a hypergeometric test, against the model's expressed "
        "genes that are in any set. False discovery rates were computed for each topic "
        f"{scope if len(collections) > 1 else 'separately'}."
    )


def describe_gsea_method(topics: Sequence[str], collection: str) -> str:
    """Return the methods text of `tl.gsea`."""
    return (
        f"For the {'topics' if len(topics) > 1 else 'topic'} {join_names(topics)}, we also ran "
        f'preranked GSEA with GSEApy, on the collection "{collection}".'
    )


def format_term_table(terms: pd.DataFrame) -> pd.DataFrame:
    """Return enriched ``terms`` as the page shows them."""
    overlaps = [f"{row.n_overlap:.0f} of {row.n_matched:.0f}" for row in terms.itertuples()]
    return terms[["topic", "term"]].assign(genes=overlaps, FDR=terms["fdr"])
