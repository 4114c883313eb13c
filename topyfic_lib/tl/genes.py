"""Scores, ranks and weights of the genes of each topic."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from ..errors import InputError, list_names
from ..io.features import ENSEMBL
from ..io.gene_matching import match_genes
from ..model.model import TopicModel
from .differences import FDR, has_topic_genes, topic_genes


def compute_weight_ratios(model: TopicModel) -> pd.DataFrame:
    """Return the `distinctiveness` that the weights alone give, without the test of genes."""
    weights = model.weights.to_numpy()
    fractions = weights / weights.sum(axis=0)
    # The pseudocount is the mass-weighted lower quartile of the fractions, plus 10 counts.
    sorted_means = np.sort(fractions.mean(axis=1))
    pseudocount = sorted_means[np.searchsorted(sorted_means.cumsum(), 0.25)] + 10 / weights.sum(
        axis=0
    )
    other_topic_means = (fractions.sum(axis=1, keepdims=True) - fractions) / max(
        model.n_topics - 1, 1
    )
    score = np.log2(fractions + pseudocount) - np.log2(other_topic_means + pseudocount)
    return pd.DataFrame(score, model.weights.index, model.weights.columns)


def distinctiveness(model: TopicModel) -> pd.DataFrame:
    """Score how typical each gene is of each topic, as a shrunken log2 ratio to the other topics.

    The ratio is that of the gene's share of the topic to its mean share of the other topics. A
    pseudocount is added to both, which shrinks the score of rarely seen genes towards zero. If the
    model supports the test of `topic_genes`, a gene that fails it, such as one that a single donor
    expresses, scores at most the lower bound of its fold change (about 0 if not significant).

    Parameters
    ----------
    model
        Any topic model.

    Returns
    -------
    pandas.DataFrame
        Genes x topics scores.

    Examples
    --------
    >>> typical = tf.tl.distinctiveness(model)["topic1"].nlargest(20)
    """
    return cap_nonsignificant_ratios(model, compute_weight_ratios(model))


def cap_nonsignificant_ratios(model: TopicModel, ratios: pd.DataFrame) -> pd.DataFrame:
    """Return a copy of ``ratios``, capped for the genes that fail the test of `topic_genes`."""
    scores = ratios.copy()
    if not has_topic_genes(model):
        return scores
    for topic in ratios:
        tests = topic_genes(model, topic).reindex(ratios.index)
        # A cap of at least 1% of the ratio preserves the order of the capped genes.
        caps = tests["low"].where(tests["fdr"] < FDR, 0).clip(lower=0.01 * ratios[topic])
        scores[topic] = ratios[topic].where(
            tests["drives"].eq(True), ratios[topic].clip(upper=caps)
        )
    return scores


def strip_term_id(term: str) -> str:
    """Return the gene set name ``term`` without its GO or Reactome id, such as "(GO:0006909)"."""
    return re.sub(r" \((?:GO:|R-)[^()]*\)$", "", term)


def top_genes(model: TopicModel, n: int = 10, *, distinctive: bool = True) -> pd.DataFrame:
    """List the leading genes of each topic.

    Parameters
    ----------
    model
        Any topic model.
    n
        The number of genes for each topic.
    distinctive
        Rank the genes by their `distinctiveness`. With False they are ranked by weight, which
        favours genes that are highly expressed in every topic.

    Returns
    -------
    pandas.DataFrame
        Gene names, with a column per topic and a row per rank, counted from 1.

    Examples
    --------
    >>> genes = tf.tl.top_genes(model, 20)
    """
    scores = distinctiveness(model) if distinctive else model.weights
    table = pd.DataFrame({topic: scores[topic].nlargest(n).index for topic in scores})
    return table.set_axis(pd.Index(np.arange(1, len(table) + 1), name="rank"))


def get_gene_symbols(model: TopicModel) -> pd.Index:
    """Return the model's genes by symbol, if it names them by id and knows their symbols."""
    genes = model.genes.index.to_series()
    if "alias" in model.genes:
        alias = model.genes["alias"].astype(str)
        genes = genes.mask(genes.str.fullmatch(ENSEMBL) & ~alias.isin(["", "nan"]), alias)
    return pd.Index(genes)


def find_gene_indices(model: TopicModel, genes: Iterable[str]) -> list[int]:
    """Return the rows of the model that hold ``genes``, skipping those that it lacks."""
    indices = match_genes(model.genes, pd.DataFrame(index=list(genes))).reference_indices
    return list(dict.fromkeys(indices[indices >= 0]))


def weights_and_ranks(
    model: TopicModel, genes: Iterable[str] | None = None, *, most_topics: int | None = None
) -> pd.DataFrame:
    """Look up the weight and the rank of genes in each topic.

    Parameters
    ----------
    model
        Any topic model.
    genes
        The genes to look up, by default all. Genes that the model lacks are skipped.
    most_topics
        The maximum number of topics. Those in which ``genes`` have the largest fraction of the
        weight are kept.

    Returns
    -------
    pandas.DataFrame
        A row for each ``gene`` and ``topic``, with the ``weight`` from `TopicModel.gene_weights`
        and the ``rank``, which is 1 for the topic's highest weight. A gene that was trimmed from a
        topic has no rank there.

    Examples
    --------
    >>> table = tf.tl.weights_and_ranks(model, ["Apoe", "Cst7", "P2ry12"])
    """
    weights = model.gene_weights
    ranks = weights.rank(ascending=False, method="min").where(weights > weights.min())
    rows = slice(None) if genes is None else find_gene_indices(model, genes)
    fractions = (weights.iloc[rows].sum() / weights.sum()).nlargest(most_topics or model.n_topics)
    weights, ranks = (x.loc[:, x.columns.isin(fractions.index)] for x in (weights, ranks))
    table = pd.DataFrame(
        {"weight": weights.iloc[rows].stack(), "rank": ranks.iloc[rows].stack(future_stack=True)}
    )
    return table.rename_axis(["gene", "topic"]).reset_index()


def compute_gene_scores(model: TopicModel, genes: Iterable[str]) -> pd.Series:
    """Return each topic's share of a gene's expression over all topics, averaged over ``genes``."""
    requested_genes = list(genes)
    if not (rows := find_gene_indices(model, requested_genes)):
        raise InputError(f"The model has none of the genes {list_names(requested_genes)}.")
    fractions = (model.weights / model.weights.sum()).iloc[rows]
    return fractions.div(fractions.sum(axis=1) + 1e-300, axis=0).mean()


def find_topic(model: TopicModel, genes: Iterable[str]) -> str:
    """Find the topic in which the marker genes have the highest relative expression.

    Parameters
    ----------
    model
        Any topic model.
    genes
        The marker genes. Those that the model lacks are skipped, but it must have at least one.

    Returns
    -------
    str
        The name of the topic. The best topic is returned even if its score is low;
        `assign_names` checks for that.

    Examples
    --------
    >>> dam = tf.tl.find_topic(model, ["Apoe", "Cst7", "Lpl"])
    >>> adata.obs["DAM"] = participation[dam]
    """
    return str(compute_gene_scores(model, genes).idxmax())


def composition(model: TopicModel, categories: pd.Series) -> pd.DataFrame:
    """Compute the fraction of each topic's weight in each category of genes.

    Parameters
    ----------
    model
        Any topic model.
    categories
        The category of each gene, with the gene names as the index. Genes that are not listed count
        as "Other".

    Returns
    -------
    pandas.DataFrame
        Topics x categories, as shares of the topic's untrimmed weight. Each row sums to 1.

    Examples
    --------
    >>> shares = tf.tl.composition(model, tf.genesets.curate_from_go()["category"])
    """
    indices = match_genes(categories.index, model.genes).reference_indices
    gene_categories = np.append(categories.to_numpy(), "Other")[indices]
    category_weights = model.weights.groupby(gene_categories).sum()
    return (category_weights / category_weights.sum()).T.rename_axis("topic")
