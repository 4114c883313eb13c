from dataclasses import replace

import numpy as np
import pandas as pd

import topyfic_lib as tf


def test_group_topics_merges_states_and_separates_cell_types():
    rng = np.random.default_rng(0)
    cell_types = np.eye(4)[rng.integers(4, size=600)]
    state = rng.random((600, 1))
    values = np.hstack(
        [cell_types[:, :1] * state, cell_types[:, 1:], cell_types[:, :1] * (1 - state)]
    )
    participation = pd.DataFrame(values, columns=list("abcde"))
    assert tf.tl.group_topics(participation).tolist() == [1, 2, 3, 4, 1]
    assert tf.tl.group_topics(participation[["a"]]).tolist() == [1]


def test_low_support_or_replication_makes_a_topic_uncertain(model):
    topics = model.topics.assign(support=[1, 0.4, 1, 0.5], replication=[0.9, 1, 0.89, np.nan])
    uncertain = tf.tl.find_uncertain_topics(replace(model, topics=topics))
    assert list(uncertain) == ["topic2", "topic3"]
    imported = tf.TopicModel.from_weights(model.weights, tf.Settings(), "a table")
    assert tf.tl.find_uncertain_topics(imported).empty
