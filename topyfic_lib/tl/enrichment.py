"""Gene set enrichment of topics, on local sets."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import batched
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import false_discovery_control, hypergeom

from ..errors import InputError, list_names
from ..genesets.go import GeneSets
from ..io.gene_matching import match_genes
from ..model.model import Topic, TopicModel
from .genes import distinctiveness

_MIN_SET_SIZE, _MAX_SET_SIZE = 10, 500  # of the sets that are tested, counted within the background
_SETS_PER_CALL = 200
_MIN_P_VALUE = 1e-10  # smaller ones take long to resolve, and mean no more
_COLUMNS = [
    "topic",
    "term",
    "p",
    "fdr",
    "odds_ratio",
    "n_overlap",
    "n_term",
    "n_matched",
    "n_background",
    "genes",
]


def _select_testable_sets(sets: Mapping[str, Sequence[str]], genes: pd.DataFrame) -> GeneSets:
    """Translate the sets to the gene names of ``genes``, and keep those of a testable size."""
    names = pd.Index(sorted(set().union(*sets.values())))
    indices = match_genes(genes, pd.DataFrame(index=names)).reference_indices
    is_matched = indices >= 0
    model_name = dict(
        zip(names[is_matched].tolist(), genes.index[indices[is_matched]].tolist(), strict=True)
    )
    if not model_name:
        raise InputError(
            "The gene sets and the model have no gene in common. The sets "
            f"have {list_names(names, 3)}; the model has {list_names(genes.index, 3)}."
        )
    testable_sets = {}
    for term, members in sets.items():
        translated = {model_name[gene] for gene in members if gene in model_name}
        if _MIN_SET_SIZE <= len(translated) <= _MAX_SET_SIZE:
            testable_sets[term] = sorted(translated)
    return testable_sets


def _test_overlaps(query: set[str], sets: GeneSets, background_size: int) -> pd.DataFrame:
    """Run the hypergeometric test on each of ``sets`` that has a gene of ``query``."""
    rows = [
        (term, len(overlap), len(members), " ".join(sorted(overlap)))
        for term, members in sets.items()
        if (overlap := query.intersection(members))
    ]
    table = pd.DataFrame(rows, columns=["term", "n_overlap", "n_term", "genes"])
    x, m, k = table["n_overlap"].astype(int), table["n_term"].astype(int), len(query)
    table["p"] = hypergeom.sf(x - 1, background_size, m, k)
    # With the Haldane-Anscombe correction, which keeps the ratio finite.
    table["odds_ratio"] = (
        (x + 0.5) * (background_size - m - k + x + 0.5) / ((m - x + 0.5) * (k - x + 0.5))
    )
    all_p_values = [*table["p"], *[1.0] * (len(sets) - len(table))]
    table["fdr"] = false_discovery_control(all_p_values)[: len(table)]
    return table.assign(n_matched=k, n_background=background_size)


def _select_expressed_genes(model: TopicModel) -> pd.DataFrame:
    """Return the genes whose weights add up to at least 10 counts over all topics."""
    return model.genes[(model.weights.sum(axis=1) >= 10).to_numpy()]


def over_representation(
    model: TopicModel,
    sets: Mapping[str, Sequence[str]],
    *,
    n_genes: int = 50,
    background: Iterable[str] | None = None,
) -> pd.DataFrame:
    """Test which gene sets are over-represented among each topic's most distinctive genes.

    This is the hypergeometric test. Only sets with 10 to 500 genes in the background are tested,
    and genes that are in none of those sets are then left out of the background.

    Parameters
    ----------
    model
        Any topic model.
    sets
        The genes of each set, by the name of the set, as from `datasets.load_gene_sets`. Symbols
        are matched regardless of letter case, so human sets can be used with mouse genes.
    n_genes
        How many of each topic's most distinctive genes are tested.
    background
        The genes that could have been found. The default is the model's expressed genes, which are
        those with a weight of at least 10 counts over all topics.

    Returns
    -------
    pandas.DataFrame
        A row for each ``topic`` and ``term`` that share a gene, from each topic's lowest ``p`` up.
        ``fdr`` is corrected within the topic, over all tested terms, including those without a
        shared gene. The other columns are the ``odds_ratio``, the shared ``genes`` and their number
        ``n_overlap``, the size of the set (``n_term``) and of the background (``n_background``),
        and ``n_matched``, which says how many of the ``n_genes`` are in the background.

    Examples
    --------
    >>> table = tf.tl.over_representation(model, tf.datasets.load_gene_sets("go"))
    >>> significant = table[table["fdr"] < 0.05]
    """
    genes = _select_expressed_genes(model)
    if background is not None:
        genes = model.genes[match_genes(list(background), model.genes).reference_indices >= 0]
    usable, scores = _select_testable_sets(sets, genes), distinctiveness(model).loc[genes.index]
    universe = {gene for members in usable.values() for gene in members}
    tables = []
    for topic in scores:
        query = universe.intersection(scores[topic].nlargest(n_genes).index)
        if query:
            table = _test_overlaps(query, usable, len(universe)).assign(topic=topic)
            tables.append(table.sort_values(["p", "term"])[_COLUMNS])
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=_COLUMNS)


def _find_leading_edge(ranking: NDArray[np.float64], hits: list[int], score: float) -> list[int]:
    """Return the ranks among the sorted ``hits`` that lead up to the enrichment ``score``."""
    weights = np.abs(ranking[hits]) / np.abs(ranking[hits]).sum()
    miss_fraction = (hits - np.arange(len(hits))) / (len(ranking) - len(hits))
    running_sum = weights.cumsum() - miss_fraction  # just after each hit
    if score >= 0:
        return hits[: running_sum.argmax() + 1]
    return hits[(running_sum - weights).argmin() :][::-1]


@contextmanager
def _discard_standard_error() -> Iterator[None]:
    """Redirect file descriptor 2, to which compiled code writes whatever `sys.stderr` is."""
    with Path(os.devnull).open("w") as null, os.fdopen(os.dup(2), "w") as original:
        os.dup2(null.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(original.fileno(), 2)


def _run_fgsea(ranking: pd.Series, sets: GeneSets, seed: int) -> Iterator[tuple[object, ...]]:
    """Yield each set's name, NES, p-value and leading edge, for a descending ``ranking``."""
    # gseapy.prerank wraps this, and spends a third of its time on a curve for each set's plot.
    from gseapy.gse import fgsea_rs

    genes, values = ranking.index.tolist(), ranking.to_numpy(float)
    options = {"min_size": _MIN_SET_SIZE, "max_size": _MAX_SET_SIZE, "threads": 1, "seed": seed}
    # A result has a number per set and gene, so sets go in batches.
    # Sets of one size share permutations.
    terms = sorted(sets, key=lambda term: (len(sets[term]), term))
    for batch in batched(terms, _SETS_PER_CALL, strict=False):
        batch_sets = {term: sets[term] for term in batch if len(sets[term]) < len(genes)}
        with _discard_standard_error():  # it warns of each set that gets no p-value
            result = fgsea_rs(genes, values.tolist(), batch_sets, eps=_MIN_P_VALUE, **options)
        for summary in result.summaries:
            leading_edge = _find_leading_edge(values, summary.hits, summary.es)
            yield summary.term, summary.nes, summary.pval, " ".join(genes[x] for x in leading_edge)


def gsea(
    model: TopicModel, topic: Topic, sets: Mapping[str, Sequence[str]], *, seed: int = 0
) -> pd.DataFrame:
    """Run preranked gene set enrichment analysis (GSEA) on one topic.

    The model's expressed genes are ranked by their `distinctiveness` in the topic. P-values come
    from the multilevel method of fgsea, and are resolved down to 1e-10. A set is left out if under
    ten of 1,000 random sets score in its direction, as it then has no p-value.

    Parameters
    ----------
    model
        Any topic model.
    topic
        A name, or a position counted from 1.
    sets
        The genes of each set, by the name of the set. Only sets with 10 to 500 of the ranked genes
        are tested.
    seed
        Random seed. The same seed gives the same p-values.

    Returns
    -------
    pandas.DataFrame
        A row per ``term``, from the highest normalised enrichment score (``nes``) down, with the
        ``topic``, ``p``, ``fdr`` and the leading-edge ``genes``. ``n_matched`` is the number of
        ranked genes that are in any tested set.

    Examples
    --------
    >>> dam = "Apoe Axl Clec7a Csf1 Cst7 Itgax Lpl Spp1 Trem2 Tyrobp".split()
    >>> table = tf.tl.gsea(model, tf.tl.find_topic(model, dam), {"DAM signature": dam})
    """
    genes, name = _select_expressed_genes(model), model.topic(topic)
    usable = _select_testable_sets(sets, genes)
    if not usable:
        return pd.DataFrame(columns=["topic", "term", "nes", "p", "fdr", "genes", "n_matched"])
    scores = distinctiveness(model)[name].loc[genes.index]
    ranking = scores.sort_values(ascending=False, kind="stable")
    ranking -= ranking.median()  # else few random sets score above 0, and p is undefined
    ranking -= 1e-12 * ranking.rank(ascending=False, method="first")  # breaks ties
    rows = _run_fgsea(ranking, usable, seed)
    table = pd.DataFrame(rows, columns=["term", "nes", "p", "genes"]).dropna(subset=["nes", "p"])
    table.insert(3, "fdr", false_discovery_control(table["p"]))
    table.insert(0, "topic", name)
    table["n_matched"] = len({gene for members in usable.values() for gene in members})
    return table.sort_values(["nes", "term"], ascending=False, ignore_index=True)


def collapse_terms(table: pd.DataFrame, *, fdr: float = 0.05, overlap: float = 0.5) -> pd.DataFrame:
    """Keep each topic's significant terms, without those that mostly repeat a better term.

    Parameters
    ----------
    table
        The result of `over_representation` or `gsea`. A term counts as better if it comes earlier
        in the table. If there is a column ``collection``, each collection is treated separately.
    fdr
        A term is significant if its FDR is below this.
    overlap
        A term is dropped if more than this share of its ``genes`` also belong to one better term
        that was kept.

    Returns
    -------
    pandas.DataFrame
        The remaining rows, in their order.

    Examples
    --------
    >>> table = tf.tl.over_representation(model, tf.datasets.load_gene_sets("go"))
    >>> distinct = tf.tl.collapse_terms(table)
    """
    retained_rows = []
    by = list(table.filter(["topic", "collection"]))  # collections do not hide each other's terms
    for _, terms in table[table["fdr"] < fdr].groupby(by, sort=False):
        earlier: list[set[str]] = []
        for row, text in terms["genes"].items():
            genes = set(text.split())
            if all(len(genes & other) <= overlap * len(genes) for other in earlier):
                earlier.append(genes)
                retained_rows.append(row)
    return table[table.index.isin(retained_rows)].reset_index(drop=True)
