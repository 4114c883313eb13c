"""Differential expression between two topics, or between one topic and the rest."""

import numpy as np
import pandas as pd
from scipy.stats import median_abs_deviation

from ..errors import InputError
from ..model.gene_levels import GeneLevels
from ..model.model import Topic, TopicModel
from .fold_changes import estimate_fold_changes

TEST_METHOD = "test"
PAPER_METHOD = "paper's MA rule"
FDR = 0.05
MIN_LOG2_FOLD_CHANGE = 1.0
_PAPER_Z_THRESHOLD = 2.0


def differential_genes(model: TopicModel, topic_a: Topic, topic_b: Topic) -> pd.DataFrame:
    """Compare two topics gene by gene.

    For a default model this is a statistical test, which allows for overdispersion and for genes
    that only one donor expresses. Models of the paper's preset and imported models follow the
    paper's MA rule, which ranks the fitted weights and is not a test.

    Parameters
    ----------
    model
        Any topic model. A default model that was saved in format 1 needs `TopicModel.measure_genes`
        first.
    topic_a, topic_b
        The two topics, by name or by position counted from 1.

    Returns
    -------
    pandas.DataFrame
        A row per gene, from the most typical of ``topic_a`` to the most typical of ``topic_b``.
        ``method`` is "test" or "paper's MA rule", and ``n_topics`` counts the topics in which the
        gene has a weight above 1.

        The test gives ``level_a`` and ``level_b`` in counts per million; ``A``, the mean of their
        log2(level + 1); ``M``, the shrunken log2 fold change of a over b, with its 95% interval
        from ``low`` to ``high``; and ``z``, ``p`` and ``fdr``. Genes are ordered by the smallest
        change within their 99.9% interval, and genes with hardly any counts are left out.

        The paper's rule gives ``A`` and ``M``, the mean and the difference of log2(weight + 1), and
        ``z``, the modified z-score of M. It keeps the genes with A > 1, in the order of M.

    Examples
    --------
    >>> dam = tf.tl.find_topic(model, ["Apoe", "Cst7", "Lpl"])
    >>> homeostatic = tf.tl.find_topic(model, ["P2ry12", "Tmem119"])
    >>> table = tf.differential_genes(model, dam, homeostatic)
    """
    name_a = model.topic(topic_a)
    name_b = model.topic(topic_b)
    if model.tests_genes:
        table = estimate_fold_changes(_require_gene_levels(model), name_a, [name_b])
        table = table.rename(columns={"level": "level_a", "other_level": "level_b"})
        table.insert(2, "A", np.log2(table[["level_a", "level_b"]] + 1).mean(axis=1))
    else:
        table = _apply_paper_rule(model.gene_weights[name_a], model.gene_weights[name_b])
    n_topics = (model.gene_weights > 1).sum(axis=1)[table.index]
    return table.assign(
        n_topics=n_topics, method=TEST_METHOD if model.tests_genes else PAPER_METHOD
    )


def _apply_paper_rule(weights_a: pd.Series, weights_b: pd.Series) -> pd.DataFrame:
    log_a = np.log2(weights_a + 1)
    log_b = np.log2(weights_b + 1)
    table = pd.DataFrame({"A": (log_a + log_b) / 2, "M": log_a - log_b, "z": 0.0})
    table = table[table["A"] > 1].rename_axis("gene")
    deviations = table["M"] - table["M"].median()
    if deviations.any():
        # If over half of the genes tie, use the mean absolute deviation (Iglewicz and Hoaglin).
        scale = median_abs_deviation(deviations, scale="normal") or 1.2533 * deviations.abs().mean()
        table["z"] = deviations / scale
    return table.sort_values("M", ascending=False, kind="stable")


def _require_gene_levels(model: TopicModel) -> GeneLevels:
    if model.gene_levels is None:
        raise InputError(
            "The gene test requires model.gene_levels, which is None, as in model format 1. "
            "Compute it with model = model.measure_genes(adata)."
        )
    return model.gene_levels


def has_topic_genes(model: TopicModel) -> bool:
    """Return whether ``model`` has the gene levels and the two topics that `topic_genes` needs."""
    return model.gene_levels is not None and model.n_topics > 1


def topic_genes(model: TopicModel, topic: Topic) -> pd.DataFrame:
    """Test each gene's level in a topic against its mean level in the other topics.

    Parameters
    ----------
    model
        A default model of two topics or more, or any such model after `TopicModel.measure_genes`.
    topic
        A name, or a position counted from 1.

    Returns
    -------
    pandas.DataFrame
        A row per gene, beginning with the genes that are most confidently higher in this topic.
        ``level`` and ``other_level`` are in counts per million. ``M``, ``low``, ``high``, ``z``,
        ``p`` and ``fdr`` are as in `differential_genes`. ``drives`` marks the genes that are at
        least twice as high in this topic, at an FDR under 0.05.

    Examples
    --------
    >>> markers = tf.tl.topic_genes(model, "topic2").query("drives").head(20)
    """
    name = model.topic(topic)
    if not model.tests_genes or model.n_topics < 2:
        raise InputError(
            "Genes are tested in default models of two topics or more. For a model of the paper's "
            "preset or an imported one, use tl.top_genes, or model.measure_genes(adata) first."
        )
    levels = _require_gene_levels(model)
    if name not in levels.tested:
        table = estimate_fold_changes(levels, name, list(levels.level.columns.drop(name)))
        levels.tested[name] = table.assign(drives=mark_differential_genes(table) & (table["M"] > 0))
    return levels.tested[name].copy()


def mark_differential_genes(table: pd.DataFrame) -> pd.Series:
    """Mark the differential genes by ``fdr`` and ``M``, or by ``z`` if ``table`` has no ``fdr``."""
    if "fdr" in table:
        return (table["fdr"] < FDR) & (table["M"].abs() >= MIN_LOG2_FOLD_CHANGE)
    return table["z"].abs() > _PAPER_Z_THRESHOLD


def clear_differences(table: pd.DataFrame, topic_a: str, topic_b: str) -> pd.DataFrame:
    """Keep the genes that differ clearly between two topics.

    Under the test, a clear difference has an FDR under 0.05 and a shrunken change of at least
    twofold. Under the paper's MA rule it has a z above 2 or below -2.

    Parameters
    ----------
    table
        The result of `differential_genes`.
    topic_a, topic_b
        The names of the two topics, in the order in which they were compared.

    Returns
    -------
    pandas.DataFrame
        The rows of those genes, with a new column that names the topic that each is ``higher_in``.

    Examples
    --------
    >>> table = tf.differential_genes(model, "topic1", "topic2")
    >>> clear = tf.tl.clear_differences(table, "topic1", "topic2")
    """
    differential = table[mark_differential_genes(table)]
    return differential.assign(higher_in=np.where(differential["z"] > 0, topic_a, topic_b))
