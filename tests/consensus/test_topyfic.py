"""The paper preset and imported Topyfic models reproduce Topyfic's results."""

import pickle
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import LatentDirichletAllocation

import topyfic_lib as tf
from benchmarks import paper


def test_the_preset_gives_topyfics_stored_result_on_the_simulation():
    with np.load(paper.REFERENCE_PATH) as stored:
        expected = stored["weights0"], stored["participation0"]
    actual = paper.fit_paper_preset(*paper.simulate_case())
    assert actual[0].shape == expected[0].shape
    agreement = paper.measure_agreement(expected, actual)
    assert agreement["lowest cosine"] >= 0.99
    assert agreement["largest gap in kept genes"] <= 0.05
    assert agreement["total variation"] <= 0.05


def test_combining_the_authors_two_models_gives_their_figure_4d(published, mirror, real):
    parent_models = {
        x: tf.read_model(mirror / "published" / f"rsn_{x}_k15.p") for x in ("5xfad", "control")
    }
    combined = tf.combine(parent_models, real("zeisel2018"), twins=None, min_participation=0)
    nearest = tf.tl.nearest_topics(tf.tl.compare_topics({"theirs": published, "ours": combined}))
    matching_topics = nearest[nearest["model_a"] == "theirs"].set_index("topic_a")["topic_b"]
    table = tf.differential_genes(combined, matching_topics["Topic_1"], matching_topics["Topic_22"])
    assert (len(table), (table["z"] > 2).sum(), (table["z"] < -2).sum()) == (363, 93, 15)


class TopModel:
    __module__ = "Topyfic.topModel"


@pytest.mark.parametrize("index", [pd.Index, pd.CategoricalIndex, lambda x: pd.Index(x, "string")])
@pytest.mark.parametrize(("protocol", "attribute"), [(4, "rLDA"), (5, "model")])
def test_a_pickled_model_infers_the_same_participation_as_scikit_learn(
    adata, index, protocol, attribute, tmp_path, monkeypatch
):
    cells = adata[:150, 300::-1].copy()
    X = tf.pp.pflog1ppf(cells.X).astype(float)
    lda = LatentDirichletAllocation(3, doc_topic_prior=0.07, max_iter=3, random_state=0).fit(X)
    lda.components_[:, ::2] = 1 / 3  # trimming, which must not change the inferred participation
    lda.doc_topic_prior_, lda.random_state_ = np.float64(0.07), None
    frame = pd.DataFrame(lda.components_[0], index(list(cells.var_names)))
    topyfic_model = TopModel()
    topyfic_model.topics = {f"Topic_{i}": SimpleNamespace(gene_weights=frame) for i in (1, 2, 3)}
    setattr(topyfic_model, attribute, lda)
    for name in ("Topyfic", "Topyfic.topModel"):
        monkeypatch.setitem(sys.modules, name, SimpleNamespace(TopModel=TopModel))
    (tmp_path / "m.p").write_bytes(pickle.dumps(topyfic_model, protocol))
    model = tf.read_model(tmp_path / "m.p")
    np.testing.assert_allclose(model.transform(cells), lda.transform(X), atol=0.01)
    np.testing.assert_allclose(model.gene_weights, lda.components_.T)
