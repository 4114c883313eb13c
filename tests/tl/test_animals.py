import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import topyfic_lib as tf
from benchmarks.animal_designs import DESIGNS, make_group_design


def simulate_cohort(n_animals=12, n_topics=1, seed=0):
    """Return cells of animals with random effects only, each animal with two tissues."""
    rng, animal = np.random.default_rng(seed), np.arange(n_animals).repeat(20)
    obs = pd.DataFrame(
        {
            "animal": animal,
            "group": np.array(["a", "b"])[animal % 2],
            "sex": np.array(["F", "M"])[animal // 2 % 2],
            "tissue": ["x", "y"] * (10 * n_animals),
        }
    )
    values = rng.normal(0.3, 0.05, (n_animals, n_topics))[animal] + rng.normal(
        0, 0.02, (len(obs), n_topics)
    )
    return pd.DataFrame(values).add_prefix("t"), obs


def test_two_groups_give_students_test():
    theta, obs = simulate_cohort()
    row = tf.tl.compare_conditions(theta, obs, "group", animal="animal", scale="difference").iloc[0]
    means = theta["t0"].groupby(obs["animal"]).mean()
    expected = stats.ttest_ind(means[1::2], means[::2])
    assert [row["p"], row["low"], row["high"]] == pytest.approx(
        [expected.pvalue, *expected.confidence_interval()]
    )


def test_a_condition_within_animals_is_paired():
    theta, obs = simulate_cohort()
    row = tf.tl.compare_conditions(theta, obs, "tissue", animal="animal").iloc[0]
    means = tf.tl.animal_means(theta, obs, "animal", ["tissue"])["t0"].unstack()
    assert row["paired"]
    log_means = np.log(means)
    assert row["p"] == pytest.approx(
        stats.ttest_rel(log_means["y"], log_means["x"]).pvalue, rel=0.01
    )
    assert row["fold_change"] == pytest.approx(
        np.exp((log_means["y"] - log_means["x"]).mean()), rel=1e-4
    )


@pytest.mark.parametrize("design", [{}, {"covariates": ["tissue", "sex"]}, {"interaction": "sex"}])
def test_the_false_positive_rate_is_five_percent_under_the_null(design):
    theta, obs = simulate_cohort(n_topics=600)
    table = tf.tl.compare_conditions(theta, obs, "group", animal="animal", **design)
    assert 0.025 < (table["p"] < 0.05).mean() < 0.075


def test_an_interaction_is_measured():
    theta, obs = simulate_cohort(40)
    theta["t0"] += 0.3 * ((obs["group"] == "b") & (obs["sex"] == "M"))
    row = tf.tl.compare_conditions(theta, obs, "group", animal="animal", interaction="sex").iloc[0]
    assert 0 < row["low"] < 0.3 < row["high"]


def test_too_few_animals_give_the_effect_and_no_p():
    theta, obs = simulate_cohort(2)
    row = tf.tl.compare_conditions(theta, obs, "group", animal="animal").iloc[0]
    assert row["effect"] == pytest.approx(theta["t0"].groupby(obs["group"]).mean().diff()["b"])
    assert np.isnan(row["p"])
    assert "cannot be tested" in row["note"]


def test_a_confounded_effect_is_not_estimated():
    theta, obs = simulate_cohort()
    table = tf.tl.compare_conditions(
        theta, obs.assign(day=obs["group"]), "group", animal="animal", covariates=["day"]
    )
    assert table["effect"].isna().all()
    assert "confounded" in table["note"][0]


@pytest.mark.parametrize("design", DESIGNS)
def test_every_design_controls_false_positives_and_detects_a_large_effect(design):
    experiment = DESIGNS[design](3000, 1)
    null, planted = experiment.run_test(), experiment.run_test(0.3)
    assert null["p"].notna().all()
    assert (null["p"] < 0.05).mean() <= 0.07
    assert (planted["p"] < 0.05).mean() > 0.9


def test_a_slope_per_cell_gives_the_t_test_of_the_animals_slopes():
    theta, obs = simulate_cohort(6)
    obs["time"] = np.tile(np.linspace(0, 1, 20), 6)
    row = tf.tl.compare_conditions(theta, obs, "time", animal="animal", scale="difference").iloc[0]
    slopes = np.polyfit(obs["time"][:20], theta["t0"].to_numpy().reshape(6, 20).T, 1)[0]
    assert [row["effect"], row["p"]] == pytest.approx(
        [slopes.mean(), stats.ttest_1samp(slopes, 0)[1]]
    )


# statsmodels emits this warning for any small variance.
@pytest.mark.filterwarnings("ignore:The MLE may be on the boundary")
def test_the_weights_are_those_of_statsmodels_mixed_model():
    from statsmodels.formula.api import mixedlm

    experiment = make_group_design("aaaaabbbbbb", (8, 200, 30, 12), sd=0.06)(1, 0)
    cells = experiment.obs.assign(y=experiment.noise[:, 0])
    expected = mixedlm("y ~ group", cells, groups="mouse").fit().params["group[T.b]"]
    unweighted_effect = (
        cells.groupby(["group", "mouse"])["y"].mean().groupby("group").mean().diff()["b"]
    )
    assert abs(experiment.run_test()["effect"][0] - expected) < 0.02 * abs(
        unweighted_effect - expected
    )


@pytest.mark.parametrize("n_mice", [1, 3, 12])
def test_a_few_mislabelled_cells_neither_pair_a_test_nor_remove_its_effect(n_mice):
    experiment = make_group_design("ab" * 6, 200)(1, 0)
    obs = experiment.obs
    is_mislabelled = (obs["mouse"] < n_mice) & (obs.index % 200 < 6)
    obs.loc[is_mislabelled, "group"] = obs["group"].map({"a": "b", "b": "a"})
    row = experiment.run_test(0.2).iloc[0]
    assert row["design"] == "unpaired"
    assert row["low"] < 0.2 < row["high"]
    assert row["p"] < 0.001


def test_a_row_describes_both_groups_and_the_design():
    experiment = make_group_design(["ab"] * 3 + list("aab"), (10, 30))(1, 0)
    row, cells = experiment.run_test().iloc[0], experiment.obs.assign(y=0.3 + experiment.noise)
    means = cells.groupby(["group", "mouse"])["y"].mean().groupby("group").mean()
    assert row[["group_mean", "reference_mean"]].tolist() == pytest.approx(means[::-1].tolist())
    count_columns = [
        "group_animals",
        "reference_animals",
        "n_animals",
        "group_cells",
        "reference_cells",
    ]
    assert row[count_columns].tolist() == [4, 5, 6, 100, 70]
    assert row["design"] == "partly paired"


def test_an_interaction_is_reported_with_its_simple_effects():
    theta, obs = simulate_cohort(16)
    theta["t0"] += 0.3 * ((obs["group"] == "b") & (obs["sex"] == "M"))
    table = tf.tl.compare_conditions(theta, obs, "group", animal="animal", interaction="sex")
    assert table["contrast"].tolist() == ["(b - a) x (M - F)", "b - a in F", "b - a in M"]
    assert table["effect"][0] == pytest.approx(table["effect"][2] - table["effect"][1])
    assert (table["fdr"] < 0.05).tolist() == [True, False, True]
    assert table["fdr"][0] == table["p"][0]


def test_every_cell_type_has_a_row_and_single_cells_are_not_tested():
    theta, obs = simulate_cohort()
    obs["type"] = np.select(
        [obs.index % 20 == 0, (obs.index % 20 < 9) & (obs["group"] == "b")], ["rare", "only b"], "T"
    )
    table = tf.tl.compare_conditions(theta, obs, "group", animal="animal", within="type")
    table = table.set_index("within")
    assert table["p"].notna().to_dict() == {"T": True, "only b": False, "rare": False}
    assert table["note"][["only b", "rare"]].str.contains("no animal with 5").all()


def test_bulk_samples_are_tested_within_tissues():
    theta, obs = simulate_cohort()
    obs["tissue"] = obs.index % 20
    table = tf.tl.compare_conditions(theta, obs, "group", animal="animal", within="tissue")
    assert table["p"].count() == 20


@pytest.mark.parametrize("reference", [1, 1.0, "1", "1.0"])
def test_a_number_can_be_the_reference(reference):
    theta, obs = simulate_cohort()
    obs["dose"] = obs["animal"] % 3 * 1.0
    table = tf.tl.compare_conditions(theta, obs, "dose", animal="animal", reference=reference)
    assert table["contrast"].tolist() == ["0 - 1", "2 - 1"]


@given(st.integers(0, 999), st.sampled_from([{}, {"interaction": "sex"}, {"within": "sex"}]))
def test_any_layout_gives_a_p_value_or_a_reason_whatever_the_order_of_cells(seed, design):
    rng = np.random.default_rng(seed)
    samples = pd.DataFrame(
        {"animal": rng.integers(7, size=12), "group": [*"ab", *rng.choice(list("abc"), 10)]}
    ).assign(sex=[*"FM", *rng.choice(list("FM"), 10)], day=rng.choice(["x", "y", None], 12))
    samples.loc[:1, "day"] = "x"
    obs = samples.loc[samples.index.repeat([9, 9, *rng.integers(1, 30, 10)])].reset_index()
    theta = pd.DataFrame({"t": rng.random(len(obs)), "constant": 0.5})
    original, shuffled = (
        tf.tl.compare_conditions(x, obs, "group", animal="animal", covariates=["day"], **design)
        for x in (theta, theta.sample(frac=1, random_state=0))
    )
    assert (original["p"].between(0, 1) == (original["note"] == "")).all()
    pd.testing.assert_frame_equal(original, shuffled, rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("changed_source", ["cell type proportions", "within cell types"])
def test_a_change_of_proportions_is_distinguished_from_one_within_a_type(changed_source):
    rng, obs = np.random.default_rng(0), make_group_design("ab" * 6, 300)(1, 0).obs
    in_b = (obs["group"] == "b").to_numpy()
    is_glia = rng.random(len(obs)) < 0.3 + 0.3 * in_b * (changed_source == "cell type proportions")
    obs["cell_type"] = np.where(is_glia, "glia", "neuron")
    level = is_glia * (0.4 + 0.4 * in_b * (changed_source == "within cell types"))
    theta = pd.DataFrame({"t": level + rng.normal(0.1, 0.05, len(obs))})
    split = tf.tl.split_effects(theta, obs, "group", animal="mouse").set_index("source")
    total_effect = tf.tl.compare_conditions(theta, obs, "group", animal="mouse")["effect"][0]
    assert split["effect"].sum() == pytest.approx(total_effect)
    assert split["effect"][changed_source] == pytest.approx(0.12, abs=0.015)
    assert split.index[split["fdr"] < 0.01].tolist() == [changed_source]
    proportions = tf.tl.compare_proportions(obs, "group", animal="mouse").set_index("cell_type")
    assert (proportions["fdr"].min() < 0.01) == (changed_source == "cell type proportions")


def test_interferon_is_found_in_real_donors_and_shuffled_labels_find_nothing(real, fit):
    adata = real("kang2018")
    model = fit(adata, 15, n_runs=30)
    theta, obs, rng = model.transform(adata), adata.obs, np.random.default_rng(0)
    top_row = (
        tf.tl.compare_conditions(theta, obs, "condition", animal="donor")
        .nlargest(1, "effect")
        .iloc[0]
    )
    assert top_row["paired"]
    assert top_row["fdr"] < 0.01
    terms = tf.tl.over_representation(model, tf.datasets.load_gene_sets("reactome-human"))
    assert "Interferon" in terms[terms["topic"] == top_row["topic"]]["term"].iloc[0]
    p_values = []
    for _ in range(60):
        labels = dict(zip(obs["donor"].unique(), rng.permutation(list("aaaabbbb")), strict=True))
        shuffled = obs.assign(group=obs["donor"].map(labels))
        p_values += list(tf.tl.compare_conditions(theta, shuffled, "group", animal="donor")["p"])
    assert np.mean(np.array(p_values) < 0.05) <= 0.06


def test_proportions_that_vary_by_animal_give_few_false_discoveries():
    rng, false_discovery_count = np.random.default_rng(0), 0
    for _ in range(60):
        proportions = rng.dirichlet(20 * np.array([0.5, 0.3, 0.15, 0.04, 0.01]), 8)
        types = np.concatenate(
            [
                rng.choice(list("abcde"), 150, p=mouse_proportions)
                for mouse_proportions in proportions
            ]
        )
        mice = np.repeat(range(8), 150)
        obs = pd.DataFrame(
            {"cell_type": types, "mouse": mice, "group": np.where(mice < 3, "x", "y")}
        )
        false_discovery_count += (
            tf.tl.compare_proportions(obs, "group", animal="mouse")["fdr"] < 0.05
        ).any()
    assert false_discovery_count <= 6
