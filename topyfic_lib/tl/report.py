"""Tables of the evidence for each topic."""

import numpy as np
import pandas as pd

from ..columns import convert_to_categories, get_column
from ..consensus.measures import correlate_columns
from ..consensus.topics import EVIDENCE
from ..model.model import TopicModel
from .genes import top_genes
from .traits import align_obs, compute_peak_participation, rank_participation

_METRIC_OF_FLAG = {"depth": "n_counts", "mitochondrial": "mito_share", "ribosomal": "ribo_share"}
_MIN_CORRELATION = 0.7  # Spearman correlation from which a topic is flagged


def topic_report(
    model: TopicModel,
    participation: pd.DataFrame,
    obs: pd.DataFrame,
    *,
    sample: str | None = None,
) -> pd.DataFrame:
    """Gather the evidence for each topic, and flag the topics that may be technical artefacts.

    Here the cells of a topic are those with at least half of its peak participation.

    Parameters
    ----------
    model
        Any topic model.
    participation
        Cells x topics, from `TopicModel.transform`.
    obs
        The cells' annotation. It must have the columns of `pp.cell_metrics`, as it does after
        `pp.clean`.
    sample
        The column that names each cell's sample. Without it, samples are not examined.

    Returns
    -------
    pandas.DataFrame
        A row per topic, with the evidence from ``model.topics`` (``replication``,
        ``donor_replication``, ``support`` and ``tightness``, as far as the model has them) and the
        ``mean_participation`` in these cells.

        ``n_samples`` counts the samples that hold at least a quarter as many of the topic's cells
        as their size would predict.

        ``flags`` has "depth" if participation rises or falls with depth, and "mitochondrial" or
        "ribosomal" if it rises with the share of those genes, at a Spearman correlation of 0.7 or
        more. It has "one sample" if there are three or more samples and four fifths of the topic's
        cells come from one of them, unless that sample has 60% of all cells or more.

    Examples
    --------
    >>> report = tf.tl.topic_report(model, participation, adata.obs, sample="sample")
    >>> flagged = report[report["flags"] != ""]
    """
    obs = align_obs(participation, obs)
    table = model.topics.filter(EVIDENCE).rename_axis("topic")
    table["mean_participation"] = participation.mean()
    if sample is not None:
        fractions, expected = _compute_sample_fractions(participation, obs, sample)
        table["n_samples"] = fractions.ge(expected / 4, axis=0).sum()
    flags = flag_topics(participation, obs, sample)
    table["flags"] = [", ".join(flags.columns[row]) for row in flags.to_numpy(bool)]
    return table


def flag_topics(participation: pd.DataFrame, obs: pd.DataFrame, sample: str | None) -> pd.DataFrame:
    """Return the ``flags`` of `topic_report` as a topics x flags table of booleans."""
    metrics = pd.DataFrame({name: get_column(obs, name) for name in _METRIC_OF_FLAG.values()})
    r = correlate_columns(rank_participation(participation), metrics.rank().to_numpy())
    flags = pd.DataFrame(r >= _MIN_CORRELATION, participation.columns, list(_METRIC_OF_FLAG))
    flags["depth"] = np.abs(r[:, 0]) >= _MIN_CORRELATION
    if sample is not None:
        dominated_topics = find_dominant_samples(participation, obs, sample).index
        flags["one sample"] = flags.index.isin(dominated_topics)
    return flags


def _compute_sample_fractions(
    theta: pd.DataFrame, obs: pd.DataFrame, sample: str
) -> tuple[pd.DataFrame, pd.Series]:
    """Return each sample's share of each topic's cells, and its share of all cells."""
    samples = convert_to_categories(obs, sample)[sample]
    cell_counts = (theta >= compute_peak_participation(theta) / 2).groupby(samples.to_numpy()).sum()
    return cell_counts / cell_counts.sum(), samples.astype(str).value_counts(normalize=True)[
        cell_counts.index
    ]


def find_dominant_samples(participation: pd.DataFrame, obs: pd.DataFrame, sample: str) -> pd.Series:
    """Return, for the topics that have one, the sample that holds four fifths of their cells."""
    share, expected = _compute_sample_fractions(participation, obs, sample)
    if len(expected) < 3 or len(expected) == len(obs):  # a bulk sample is one row
        return pd.Series()
    return share[expected < 0.6].idxmax()[share[expected < 0.6].max() >= 0.8]


def contributions(model: TopicModel) -> pd.DataFrame:
    """Count how many topics of single LDA runs went into each consensus topic.

    Parameters
    ----------
    model
        A model from `fit` or `combine`.

    Returns
    -------
    pandas.DataFrame
        Topics x trainings. A training is one of the models that were combined, or a batch that was
        trained separately under the paper's preset. Other models have one column, "all".

    Examples
    --------
    >>> list(tf.tl.contributions(model).columns)
    ['all']
    """
    table = model.topics.filter(like="runs: ").rename_axis("topic")
    return table.rename(columns=lambda name: name.removeprefix("runs: "))


def topic_table(model: TopicModel) -> pd.DataFrame:
    """Summarise each topic by its most distinctive genes and the evidence for it.

    Parameters
    ----------
    model
        Any topic model.

    Returns
    -------
    pandas.DataFrame
        A row per topic, with six ``distinctive_genes`` and, as far as ``model.topics`` has them,
        ``replication``, ``donor_replication``, ``support``, ``tightness`` and
        ``mean_participation``. For a combined model, ``found_in`` names the models that had the
        topic.

    Examples
    --------
    >>> tf.tl.topic_table(model).to_csv("topics.csv")
    """
    genes = top_genes(model, 6).agg(", ".join).rename("distinctive_genes")
    evidence = model.topics.filter([*EVIDENCE, "mean_participation"])
    if "parts" in model.info:
        evidence = evidence.assign(
            found_in=model.topics["origin"].str.replace(r"/topic\d+", "", regex=True)
        )
    return pd.concat([genes, evidence], axis=1).rename_axis("topic")
