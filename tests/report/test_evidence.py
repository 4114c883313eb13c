from dataclasses import replace
from pathlib import Path

import topyfic_lib as tf
from topyfic_lib.report import evidence


def test_only_an_uncertain_topic_gets_a_caution(model):
    topics = model.topics.assign(support=0.85, replication=[0.95, 0.62, 0.95, 0.95])
    model = replace(model, topics=topics)
    assert evidence.describe_uncertainty(model, "topic1") == ""
    caution = evidence.describe_uncertainty(model, "topic2")
    assert "topic2 is uncertain" in caution
    assert "85% of the runs, each on 80% of the cells" in caution
    assert "Independent fits to two halves of the cells reproduce it at r = 0.62" in caution
    assert "1 of the 4 topics as uncertain (topic2)" in evidence.describe_uncertain_topics(model)


def test_a_stored_refit_is_not_called_independent():
    model = tf.read_model(Path(__file__).parents[1] / "data" / "simulated-model-format-3.h5ad")
    model = replace(model, topics=model.topics.assign(replication=0.99))
    text = evidence.describe_topic_evidence(model, model.topic(1))
    assert "Refits that start from it" in text
    assert "each on" not in text


def test_related_topics_are_those_of_the_same_program(model):
    assert evidence.describe_programs(model) == ""
    model = replace(model, topics=model.topics.assign(program=[1, 2, 1, 3]))
    assert evidence.list_related_topics(model).tolist() == ["topic3", "", "topic1", ""]
    assert "2 look like parts of 1 larger program" in evidence.describe_programs(model)
