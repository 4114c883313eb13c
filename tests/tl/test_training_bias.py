"""Models that were trained apart on the tested groups, and names that are given by a trait."""

import numpy as np
import pandas as pd
import pytest

import topyfic_lib as tf
from topyfic_lib.errors import TopyficWarning


@pytest.fixture(scope="module")
def mice(adata):
    adata = adata.copy()
    adata.obs["mouse"] = np.arange(adata.n_obs) % 12
    adata.obs["group"] = np.where(adata.obs["mouse"] % 2, "b", "a")
    adata.obs["sex"] = np.where(adata.obs["mouse"] // 2 % 2, "M", "F")
    return adata


@pytest.fixture(scope="module")
def combined(mice, fit, tmp_path_factory):
    """A model of mice 0 to 5, after saving. One of its parts lacks some genes."""
    training = mice[mice.obs["mouse"] < 6]
    parts = {
        "a": training[training.obs["group"] == "a"],
        "b": training[training.obs["group"] == "b", 50:],
    }
    path = tmp_path_factory.mktemp("combined") / "model.h5ad"
    tf.combine({name: fit(part.copy()) for name, part in parts.items()}, mice).save(path)
    return tf.read_model(path)


def test_only_unseen_animals_are_tested_whatever_the_names_and_order_of_cells(mice, combined):
    query = mice[::-1, ::-1].copy()
    query.obs_names = [f"renamed{index}" for index in range(query.n_obs)]
    with pytest.warns(TopyficWarning, match="leaves out the animals that trained"):
        table = tf.tl.compare_conditions(
            combined.transform(query), query.obs, "group", animal="mouse"
        )
    assert set(table["n_animals"]) == {6}


def test_another_column_is_tested_in_all_animals(mice, combined):
    table = tf.tl.compare_conditions(combined.transform(mice), mice.obs, "sex", animal="mouse")
    assert set(table["n_animals"]) == {12}


def test_without_unseen_animals_there_is_no_p_value(mice, combined):
    training = mice[mice.obs["mouse"] < 6]
    for function in (tf.tl.compare_conditions, tf.tl.split_effects):
        obs = training.obs.assign(cell_type="x")
        table = function(combined.transform(training), obs, "group", animal="mouse")
        assert table["p"].isna().all()
        assert table["note"].str.contains("trained apart").all()


@pytest.mark.parametrize(
    ("parts", "expected"), [("mouse", False), ("litter", True), ("sex", False)]
)
def test_parts_bias_a_test_if_they_pool_animals_of_one_group(mice, parts, expected):
    obs = mice.obs.assign(litter=mice.obs["mouse"] % 4)
    assert tf.pipeline.biased_cells(obs, obs[parts], ["group"], "mouse").all() == expected


def test_a_name_by_trait_needs_the_replicates_to_agree(model):
    rng, mouse = np.random.default_rng(0), np.arange(8).repeat(50)

    def is_name_granted(fold_change):
        weights = rng.lognormal(0, 0.4, (8, model.n_topics))
        weights[:4, 0] *= fold_change
        cells = np.array([rng.dirichlet(5 * row / row.sum()) for row in weights[mouse]])
        participation = pd.DataFrame(cells, columns=model.weights.columns)
        try:
            return bool(
                tf.tl.assign_names(model, {}, {"x": mouse < 4}, participation, animals=mouse)
            )
        except tf.InputError:
            return False

    assert sum(is_name_granted(1) for _ in range(40)) <= 4
    assert all(is_name_granted(8) for _ in range(5))
