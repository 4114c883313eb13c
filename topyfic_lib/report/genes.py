"""Reporting comparisons of genes between topics."""

import pandas as pd

from ..model.model import TopicModel
from .evidence import describe_uncertainty
from .headlines import Headline, Rank
from .words import format_count, get_replicate_noun, join_names, join_sentences

MAX_DRIVERS_SHOWN = 6


def describe_gene_method(model: TopicModel) -> str:
    """Say how the genes of ``model`` are compared."""
    if (levels := model.gene_levels) is None:
        return (
            "Genes were compared by the MA rule of Rezaie et al. (2024). M is the log2 ratio of a "
            "gene's two weights and A is their mean. A gene stands out if the modified z-score of "
            "its M is beyond 2. The rule is not a test, and has no error rate."
        )
    donors = "but not for differences between donors, as fewer than three are known"
    if levels.donor:
        replicates = format_count(levels.n_donors, get_replicate_noun(levels.donor))
        donors = f"and for differences between the {replicates}"
    return (
        "A gene's level in a topic is its counts per million in a cell that has only that topic. "
        "The fold change between two levels was shrunk where the counts were few or uneven, so it "
        f"can be far smaller than their plain ratio. Its test allowed for overdispersion {donors}."
    )


def describe_ma_figure(first: str, second: str) -> str:
    """Return the caption of `pl.ma` for two topics."""
    return (
        f"Each dot is a gene: above zero it is higher in {first}, and below in {second}. The "
        "larger dots differ clearly. The colour counts the topics in which the gene's weight is "
        "above 1."
    )


def format_gene_table(genes: pd.DataFrame, first: str, second: str) -> tuple[str, pd.DataFrame]:
    """Return the caption of a result of `tl.clear_differences`, and the table for the page."""
    headings = {
        "higher_in": "higher in",
        "level_a": f"per million in {first}",
        "level_b": f"per million in {second}",
        "M": "log2 fold change (M)",
        "fdr": "FDR",
    }
    caption = f"The genes that differ clearly between {first} and {second}."
    if "fdr" in genes:
        caption += " The file has their 95% intervals."
    shown = genes.round({"level_a": 1, "level_b": 1}).filter(headings)
    return caption, shown.rename(columns=headings)


def make_gene_headline(
    model: TopicModel,
    topics: tuple[str, str],
    genes: pd.DataFrame,
    gene_count: int,
    figure: str,
    *,
    is_bulk: bool,
) -> Headline:
    """Summarise ``genes``, those of ``gene_count`` that differ clearly between two ``topics``."""
    first, second = topics
    higher = {first: genes.index[genes["z"] > 0], second: genes.index[genes["z"] < 0][::-1]}
    counts = []
    for topic, names in higher.items():
        examples = f" (led by {join_names(names[:4])})" if len(names) else ""
        counts.append(f"{len(names):,} in {topic}{examples}")
    if "fdr" in genes:
        rank = Rank.TESTED_GENES
        rule = "are at least twice as high in one topic as in the other, at FDR < 0.05"
    else:
        rank = Rank.UNTESTED_GENES
        rule = "weigh more in one topic by the paper's MA rule, which is not a test"
    text = join_sentences(
        f"We compared the topics {first} and {second}.",
        f"Of {gene_count:,} genes, {len(genes):,} {rule}: {join_names(counts)}.",
        *(describe_uncertainty(model, topic, is_bulk) for topic in topics),
    )
    return Headline(rank, "genes", f"What sets {first} apart from {second}", figure, text)


def describe_driver_count(tests: pd.DataFrame) -> str:
    """Say how many genes of a result of `tl.topic_genes` drive the topic."""
    count = int(tests["drives"].sum())
    subject = format_count(count, "gene") if count else "No gene"
    return (
        f"{subject} {'are' if count > 1 else 'is'} at least twice as high here as in the other "
        "topics, at FDR < 0.05."
    )


def format_driver_table(tests: pd.DataFrame, distinctive: pd.Series) -> tuple[str, pd.DataFrame]:
    """Return the caption of a result of `tl.topic_genes`, and its ``distinctive`` drivers."""
    headings = {
        "level": "per million here",
        "other_level": "in the others",
        "M": "log2 fold change",
        "fdr": "FDR",
    }
    drivers = [gene for gene in distinctive if tests["drives"].get(gene)][:MAX_DRIVERS_SHOWN]
    shown = tests.loc[drivers, list(headings)].round({"level": 1, "other_level": 1, "M": 1})
    caption = "The file has all genes, with 95% intervals."
    if tests["drives"].sum() > len(shown):
        caption = f"The most distinctive of them. {caption}"
    return caption, shown.rename(columns=headings).rename_axis("gene")


def describe_weight_figure(first: str, second: str) -> str:
    """Return the caption of `pl.weight_scatter` for two topics."""
    return f"Each dot is a gene. On the line, {first} and {second} have as much of it."


def describe_missing_genes(genes: list[str]) -> str:
    """Name the chosen ``genes`` that a model lacks, or return an empty string."""
    return f"The model lacks these chosen genes: {join_names(genes)}." if genes else ""
