import numpy as np
import pandas as pd
import pytest

import topyfic_lib as tf
from topyfic_lib.consensus.selection import find_k_nearest_to_n

FIT_OPTIONS = {"progress": False, "n_runs": 8, "n_jobs": 1}


@pytest.fixture(scope="module")
def selection(adata):
    return tf.select_k(adata, [2, 3, 4, 40], **FIT_OPTIONS)


def test_select_k_and_auto_k_agree(adata, fit, selection):
    k, reason, _ = selection
    model = fit(adata, "auto")
    assert (model.n_topics, model.info["notes"]) == (k, [reason])


def test_repeatability_and_perplexity_worsen_above_the_recommended_k(adata, fit, selection):
    table = selection.table
    assert table["n_topics"][40] == fit(adata, 40).n_topics < 40
    assert table["repeatability"][40] < 0.2 < 0.9 < table["repeatability"][4]
    assert table["perplexity"][2] > table["perplexity"][3] > table["perplexity"][4]
    assert table["perplexity"][40] > table["perplexity"][4]
    k, _, default_table = tf.select_k(adata, **FIT_OPTIONS)
    assert default_table.index.max() >= k + 3
    assert default_table.notna().all(axis=None)


def test_each_new_topic_has_a_parent_at_the_previous_k(selection):
    splits_by_k = dict(list(selection.splits.groupby("k")))
    for k in (3, 4):
        assert len(splits_by_k[k]) == k
        assert (
            set(splits_by_k[k]["parent"])
            == set(splits_by_k[k - 1]["topic"])
            < set(splits_by_k[k]["topic"])
        )
    np.testing.assert_allclose(
        [rows["mean_participation"].sum() for rows in splits_by_k.values()], 1, 1e-4
    )
    labels = [label.get_text() for label in tf.pl.topic_splits(selection).get_yticklabels()]
    assert sorted(labels) == sorted(splits_by_k[max(splits_by_k)]["genes"])


def test_the_papers_rule_calls_only_the_lowest_perplexity_the_lowest():
    columns = {"n_topics": [5, 7], "perplexity": [1000.2, 1000.0], "repeatability": 1.0}
    assert "is 0.02% above the lowest" in find_k_nearest_to_n(pd.DataFrame(columns, [5, 10]))[1]


def test_a_topic_of_one_donor_replicates_in_cells_but_not_in_donors(planted, fit):
    adata, truth = planted[0].copy(), planted[1]
    adata.obs["donor"] = np.where(truth["rare"] > 0, 0, np.arange(adata.n_obs) % 4)
    model = fit(adata)
    donor_specific_topic = model.transform(adata).corrwith(truth["rare"]).idxmax()
    assert model.topics["replication"].min() > 0.9
    assert model.topics["donor_replication"][donor_specific_topic] < 0.5


def test_replication_is_between_donors_where_there_are_six(planted, fit):
    adata, truth = planted[0].copy(), planted[1]
    adata.obs["donor"] = np.where(truth["rare"] > 0, 0, np.arange(adata.n_obs) % 6)
    model = fit(adata)
    donor_specific_topic = model.transform(adata).corrwith(truth["rare"]).idxmax()
    assert model.info["replication_unit"] == "donors"
    assert model.topics["replication"][donor_specific_topic] < 0.5
    assert donor_specific_topic in tf.tl.find_uncertain_topics(model)


def test_progress_is_written_to_stderr_only_when_enabled(adata, fit, capsys, monkeypatch):
    monkeypatch.setattr("topyfic_lib.progress._DELAY", 0)
    fit(adata)
    assert not capsys.readouterr().err
    fit(adata, progress=True)
    stderr = capsys.readouterr().err
    assert all(step in stderr for step in ("LDA runs", "replication", "Inferring participation"))
