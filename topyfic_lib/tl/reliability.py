"""Which topics are uncertain, and which are parts of one program."""

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from ..consensus.measures import correlate_columns
from ..constants import MIN_SUPPORT, PROGRAM_CORRELATION_THRESHOLD
from ..model.model import TopicModel


def find_uncertain_topics(model: TopicModel) -> pd.Index:
    """Find the topics that another sample of the same cells may not give.

    A topic is uncertain if fewer than half of the runs found it, or if its ``replication`` is below
    the setting ``min_replication``. Evidence that the model lacks does not count against a topic,
    so an imported model has no uncertain topics.

    Parameters
    ----------
    model
        Any topic model.

    Returns
    -------
    pandas.Index
        The names of the uncertain topics.

    Examples
    --------
    >>> stable = participation.drop(columns=tf.tl.find_uncertain_topics(model))
    """
    evidence = model.topics.reindex(columns=["support", "replication"])
    is_below_threshold = evidence < [MIN_SUPPORT, model.settings.min_replication]
    return model.topics.index[is_below_threshold.any(axis=1)]


def group_topics(participation: pd.DataFrame) -> pd.Series:
    """Group the topics that look like parts of one program, such as the states of one cell type.

    The topics of distinct cell types exclude each other, whereas parts of one type occur in the
    same cells. The topics are clustered by average linkage on the correlation of the square roots
    of their participation. Closely related types can share a group, so check the topics' genes.

    Parameters
    ----------
    participation
        Cells x topics, from `TopicModel.transform`.

    Returns
    -------
    pandas.Series
        Each topic's ``program``, as a number from 1. Topics with the same number are parts of one
        program, and the sum of their participation is that of the program.

    Examples
    --------
    >>> by_program = participation.T.groupby(tf.tl.group_topics(participation)).sum().T
    """
    sqrt_participation = np.sqrt(participation.to_numpy())
    labels = np.zeros(1, int)
    if participation.shape[1] > 1:
        distances = squareform(
            np.maximum(1 - correlate_columns(sqrt_participation, sqrt_participation), 0),
            checks=False,
        )
        tree = linkage(distances, "average")
        labels = pd.factorize(fcluster(tree, 1 - PROGRAM_CORRELATION_THRESHOLD, "distance"))[0]
    return pd.Series(labels + 1, participation.columns, name="program")
