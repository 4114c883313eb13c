"""Similarity between the topics of different models, on their shared genes or cells."""

from collections.abc import Mapping
from itertools import combinations, combinations_with_replacement
from typing import Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from scipy.stats import rankdata

from ..errors import InputError, format_unknown_name_error
from ..io.gene_matching import match_genes
from ..model.model import TopicModel

Metric = Literal["cosine", "pearson", "spearman", "jensen_shannon"]
MIN_SHARED_COUNT = 10


def _compute_similarities(
    a: NDArray[np.float64], b: NDArray[np.float64], metric: Metric
) -> NDArray[np.float64]:
    if metric == "spearman":
        a = rankdata(a, axis=1)
        b = rankdata(b, axis=1)
    if metric == "jensen_shannon":  # scipy gives the root of the divergence, in nats
        return np.asarray(
            1 - np.nan_to_num(cdist(a + 1e-12, b + 1e-12, "jensenshannon")) ** 2 / np.log(2)
        )
    return np.asarray(
        np.nan_to_num(1 - cdist(a, b, "cosine" if metric == "cosine" else "correlation"))
    )


def compare_topics(models: Mapping[str, TopicModel], metric: Metric = "cosine") -> pd.DataFrame:
    """Measure the similarity of every pair of topics, within and between models.

    Topics are compared by their `TopicModel.gene_weights`, over the genes that both models have.
    Models that share fewer than 10 genes raise `InputError`.

    Parameters
    ----------
    models
        The models, each under a name of your choice.
    metric
        ``"cosine"``, ``"pearson"``, ``"spearman"`` or ``"jensen_shannon"``. The last is 1 minus the
        Jensen-Shannon divergence in bits, so that 1 means identical for every metric.

    Returns
    -------
    pandas.DataFrame
        A row per pair of topics, with ``model_a``, ``topic_a``, ``model_b``, ``topic_b``, the
        number of genes that the two models share (``n_genes``) and the ``similarity``.

    Examples
    --------
    >>> pairs = tf.tl.compare_topics({"fine": model, "coarse": tf.fit(adata, 3)})
    """
    if metric not in get_args(Metric):
        raise InputError(format_unknown_name_error("metric", metric, get_args(Metric)))
    tables = []
    for (name_a, model_a), (name_b, model_b) in combinations_with_replacement(models.items(), 2):
        indices = match_genes(model_a.genes, model_b.genes).reference_indices
        shared_indices = np.flatnonzero(indices >= 0)
        if len(shared_indices) < MIN_SHARED_COUNT and name_a != name_b:
            raise InputError(
                f"The models {name_a!r} and {name_b!r} share {len(shared_indices)} genes; at least "
                f"{MIN_SHARED_COUNT} are required."
            )
        weights_a = model_a.gene_weights.to_numpy()[indices[shared_indices]]
        weights_b = model_b.gene_weights.to_numpy()[shared_indices]
        values = pd.DataFrame(
            _compute_similarities(weights_a.T, weights_b.T, metric),
            model_a.weights.columns,
            model_b.weights.columns,
        )
        tables.append(_tabulate_pairs(name_a, name_b, values, n_genes=len(shared_indices)))
    return pd.concat(tables, ignore_index=True)


def _tabulate_pairs(
    name_a: str, name_b: str, values: pd.DataFrame, **count_columns: int
) -> pd.DataFrame:
    """Turn the similarities of two models' topics into a row for each pair."""
    if name_a == name_b:
        rows, columns = np.triu_indices(len(values), 1)
    else:
        rows, columns = np.indices(values.shape).reshape(2, -1)
    return pd.DataFrame(
        {
            "model_a": name_a,
            "topic_a": values.index[rows],
            "model_b": name_b,
            "topic_b": values.columns[columns],
            **count_columns,
            "similarity": values.to_numpy()[rows, columns],
        }
    )


def match_topics(participations: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Compare the topics of models of the same cells, by the correlation of their participation.

    Two topics are the same program if the same cells use them. This is a safer test than
    `compare_topics`, in which highly expressed genes can make unrelated topics seem alike.

    Parameters
    ----------
    participations
        Cells x topics for each model, by the name of the model.

    Returns
    -------
    pandas.DataFrame
        A row for each pair of topics of two models that share at least 10 cells by name:
        ``model_a``, ``topic_a``, ``model_b``, ``topic_b``, ``n_cells``, and Pearson's r as the
        ``similarity``.

    Examples
    --------
    >>> other = tf.fit(adata, 2, progress=False).transform(adata)
    >>> nearest = tf.tl.nearest_topics(tf.tl.match_topics({"a": participation, "b": other}))
    """
    tables = []
    for (name_a, participation_a), (name_b, participation_b) in combinations(
        participations.items(), 2
    ):
        if participation_a.index.has_duplicates or participation_b.index.has_duplicates:
            raise InputError("Cells are matched by name, so their names must be unique.")
        if (
            len(cells := participation_a.index.intersection(participation_b.index))
            >= MIN_SHARED_COUNT
        ):
            correlations = _compute_similarities(
                participation_a.loc[cells].to_numpy().T,
                participation_b.loc[cells].to_numpy().T,
                "pearson",
            )
            tables.append(
                _tabulate_pairs(
                    name_a,
                    name_b,
                    pd.DataFrame(correlations, participation_a.columns, participation_b.columns),
                    n_cells=len(cells),
                )
            )
    columns = ["model_a", "topic_a", "model_b", "topic_b", "n_cells", "similarity"]
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=columns)


def mirror_pairs(pairs: pd.DataFrame) -> pd.DataFrame:
    """Return ``pairs`` together with a copy in which the ``_a`` and ``_b`` columns are swapped."""
    swapped_names = {
        "model_a": "model_b",
        "model_b": "model_a",
        "topic_a": "topic_b",
        "topic_b": "topic_a",
    }
    return pd.concat([pairs, pairs.rename(columns=swapped_names)], ignore_index=True)


def nearest_topics(pairs: pd.DataFrame) -> pd.DataFrame:
    """Find each topic's best match in each of the other models.

    Parameters
    ----------
    pairs
        The result of `compare_topics`.

    Returns
    -------
    pandas.DataFrame
        The same columns, with one row for each topic (``model_a``, ``topic_a``) and each other
        model (``model_b``). ``topic_b`` is the most similar topic of that model.

    Examples
    --------
    >>> pairs = tf.tl.compare_topics({"fine": model, "coarse": tf.fit(adata, 3)})
    >>> matches = tf.tl.nearest_topics(pairs)
    """
    between_models = mirror_pairs(pairs[pairs["model_a"] != pairs["model_b"]])
    best_indices = between_models.groupby(["model_a", "topic_a", "model_b"], sort=False)[
        "similarity"
    ].idxmax()
    return between_models.loc[best_indices].reset_index(drop=True)


def all_similarities(models: Mapping[str, TopicModel]) -> pd.DataFrame:
    """Compare every pair of topics by all four metrics of `compare_topics`.

    Parameters
    ----------
    models
        The models, each under a name of your choice.

    Returns
    -------
    pandas.DataFrame
        The table of `compare_topics`, with the columns ``cosine``, ``pearson``, ``spearman`` and
        ``jensen_shannon`` instead of ``similarity``.

    Examples
    --------
    >>> table = tf.tl.all_similarities({"microglia": model})
    """
    tables = {metric: compare_topics(models, metric) for metric in get_args(Metric)}
    columns = {metric: table["similarity"] for metric, table in tables.items()}
    return tables["cosine"].drop(columns="similarity").assign(**columns)
