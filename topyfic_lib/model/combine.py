"""Joining models that were trained apart."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from sklearn.metrics.pairwise import cosine_similarity

from ..consensus.measures import correlate_columns
from ..consensus.methods import get_method
from ..consensus.topics import EVIDENCE
from ..errors import InputError
from ..io.counts import subsample_indices
from ..io.gene_matching import unite_genes
from ..io.resolve import resolve_counts
from ..parallel.threads import use_threads
from .fit import drop_unused_topics
from .gene_levels import TABLES, join_levels
from .model import TopicModel
from .parts import OPTIONAL_TABLES


def combine(
    models: Mapping[str, TopicModel],
    adata: AnnData | None = None,
    *,
    twins: float | None = 0.95,
    min_participation: float | None = None,
    n_jobs: int = -1,
) -> TopicModel:
    """Pool the topics of several models into one model.

    Each model's topics suit its own training animals best. So if the models were trained on the
    separate levels of a condition, those animals differ between the levels even when the labels are
    random, and `tl.compare_conditions` tests that condition only in the other animals.

    Parameters
    ----------
    models
        The models, each under a name of your choice. They must normalise counts in the same way.
    adata
        Cells x genes raw counts. The topics are ordered by how much these cells use them,
        little-used topics are dropped, and the genes are measured in these cells for their tests.
        Without it, each topic keeps the measurements of its own model.
    twins
        Topics are merged into one if they are more similar than this. Similarity is the cosine of
        their gene weights, with the genes scaled as in training, or the correlation of their
        participation in ``adata`` under their own models, whichever is higher. Two topics of the
        same default model are never merged. With None nothing is merged, as in the paper.
    min_participation
        Drop topics whose mean participation in ``adata`` is lower. The default is the setting of
        the first model.
    n_jobs
        The number of threads; -1 uses every available core. It does not change the result.

    Returns
    -------
    TopicModel
        A model with newly numbered topics. ``topics["origin"]`` tells which topics of which models
        each of them came from.

    Examples
    --------
    >>> models = {sex: tf.fit(adata[adata.obs["sex"] == sex], 4) for sex in ["F", "M"]}
    >>> combined = tf.combine(models, adata)
    """
    if not models:
        raise InputError("There are no models to combine.")
    first = next(iter(models.values()))
    if len({model.settings.normalisation for model in models.values()}) > 1:
        raise InputError("These models normalise counts differently, and cannot be combined.")
    union, all_indices = unite_genes([model.genes for model in models.values()])
    parts = {
        name: _rename_genes(model, union.index[indices]).rename(
            {topic: f"{name}/{topic}" for topic in model.weights}
        )
        for (name, model), indices in zip(models.items(), all_indices, strict=True)
    }
    weights = pd.concat([m.weights for m in parts.values()], axis=1).fillna(0)
    topics = pd.concat(
        m.topics.rename(columns={"runs: all": f"runs: {name}"}) for name, m in parts.items()
    )
    genes = pd.concat([m.genes for m in parts.values()])
    # A gene that one model found informative keeps that model's factor.
    scale = genes["scale"].replace(0, np.nan).groupby(level=0).mean().fillna(0)
    genes = genes[~genes.index.duplicated()].assign(scale=scale).loc[weights.index]

    counts = None if adata is None else resolve_counts(adata)
    group = np.arange(len(topics))
    if twins is not None:
        similarity = cosine_similarity(weights.mul(genes["scale"], axis=0).T)
        if counts is not None:  # a rare topic's weights are too noisy for the cosine
            sample = counts.select_cells(subsample_indices(len(counts), 20_000))
            with use_threads(n_jobs):
                theta = np.hstack(
                    [m.infer_participation(sample).participation for m in parts.values()]
                )
            similarity = np.maximum(similarity, correlate_columns(theta, theta))
        model_indices = np.repeat(np.arange(len(parts)), [m.n_topics for m in parts.values()])
        if get_method(first.settings).gives_distinct_topics:
            similarity[model_indices[:, None] == model_indices] = 0
        if len(group) > 1:
            # Complete linkage does not merge two distinct topics through a third between them.
            tree = linkage(squareform(np.clip(1 - similarity, 0, 2), checks=False), "complete")
            group = pd.factorize(fcluster(tree, 1 - twins, "distance"))[0]
    merged = weights.T.groupby(group).sum().T
    grouped_topics = topics.groupby(group)
    table = grouped_topics[list(topics.filter(EVIDENCE))].max()
    table = table.join(grouped_topics[list(topics.filter(like="runs: "))].sum().astype(int))
    table["origin"] = topics.index.to_series().groupby(group).agg(" + ".join)
    names = pd.Index([f"topic{i + 1}" for i in range(len(table))])

    info = {key: first.info.get(key) for key in ("preset", "batch", "normalise_by", "versions")}
    info["depth"] = float(np.mean([m.info.get("depth", 0) for m in parts.values()]))
    info["parts"] = {name: m.info for name, m in parts.items()}
    info["notes"] = [f"{name}: {n}" for name, m in parts.items() for n in m.info.get("notes", [])]
    if not all(m.tests_genes for m in parts.values()) and first.tests_genes:
        info["preset"] = None  # the genes of such a mixture are compared by the paper's rule
    model = TopicModel(
        merged.set_axis(names, axis=1), genes, table.set_axis(names), first.settings, info
    )
    training_cells = {
        f"{name}/{key}": cells._replace(
            gene_hashes=cells.gene_hashes.reindex(genes.index, fill_value=0)
        )
        for name, part in parts.items()
        for key, cells in part.training_cells.items()
    }
    model = replace(model, training_cells=training_cells)
    if all(m.trimmed is not None for m in parts.values()):
        model = _join_topyfic_tables(model, list(parts.values()), group)
    if counts is None:
        heaviest_topics = weights.sum().groupby(group).idxmax()
        levels = join_levels([m.gene_levels for m in parts.values()], genes.index)
        return replace(
            model,
            gene_levels=levels
            and levels.select_topics(dict(zip(heaviest_topics, names, strict=True))),
        )
    threshold = first.settings.min_participation if min_participation is None else min_participation
    model = replace(
        model, settings=model.settings.model_copy(update={"min_participation": threshold})
    )
    with use_threads(n_jobs):
        model = drop_unused_topics(model, counts, threshold)[0]
    if adata is None or not model.tests_genes:
        return model
    donor = first.gene_levels.donor if first.gene_levels else None
    return model.measure_genes(adata, donor=donor if donor in adata.obs else None, n_jobs=n_jobs)


def _rename_genes(model: TopicModel, names: pd.Index) -> TopicModel:
    """Return ``model`` with ``names`` as its genes. Genes that get one name are merged."""
    if names.equals(model.genes.index):
        return model

    def rename_rows(table: pd.DataFrame, aggregation: str) -> pd.DataFrame:
        return table.groupby(names, sort=False).agg(aggregation)

    tables = {name: getattr(model, name) for name in ("weights", *OPTIONAL_TABLES)}
    tables = {name: rename_rows(x, "sum") for name, x in tables.items() if x is not None}
    levels = model.gene_levels
    if levels is not None:
        levels = replace(levels, **{x: rename_rows(getattr(levels, x), "first") for x in TABLES})
    training_cells = {
        key: cells._replace(gene_hashes=cells.gene_hashes.groupby(names, sort=False).first())
        for key, cells in model.training_cells.items()
    }
    genes = rename_rows(model.genes, "first")
    return replace(model, genes=genes, gene_levels=levels, training_cells=training_cells, **tables)


def _join_topyfic_tables(
    model: TopicModel, parts: list[TopicModel], group: NDArray[np.intp]
) -> TopicModel:
    """Join the parts' trimmed weights and projection tables, and average their priors by topic."""

    def join_tables(tables: list[Any], aggregation: str) -> pd.DataFrame:
        joined = pd.concat(tables, axis=1).reindex(model.weights.index).fillna(0)
        return joined.T.groupby(group).agg(aggregation).T.set_axis(model.weights.columns, axis=1)

    model = replace(
        model, trimmed=join_tables([m.trimmed for m in parts], "sum"), inference_method="topyfic"
    )
    if any(m.projection is None for m in parts):
        return model
    prior = pd.concat(m.topics["prior"] for m in parts).mean()
    projection = join_tables([m.projection for m in parts], "mean")
    return replace(model, projection=projection, topics=model.topics.assign(prior=prior))
