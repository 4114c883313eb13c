"""Fold changes of topics and cell types whose shares sum to 1."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import topyfic_lib as tf
from benchmarks.ambient import compare_contaminated_donors
from benchmarks.composition_designs import CompositionDesign, compare_targets, simulate_screen
from topyfic_lib.errors import TopyficWarning
from topyfic_lib.tl.contrast_tests import AMBIENT_NOTE
from topyfic_lib.tl.moderation import shrink_variances
from topyfic_lib.tl.units import reduce_to_units


def compare_groups(design, seed=0, **options):
    shares, obs = design.simulate_study(np.random.default_rng(seed))
    return tf.tl.compare_conditions(shares, obs, "group", animal="mouse", **options)


def mix_topics(abundances, cell_count=60, seed=0):
    """Return the participation of cells, for a row of ``abundances`` per sample."""
    rng = np.random.default_rng(seed)
    weights = abundances * rng.lognormal(0, 0.08, np.shape(abundances))
    cells = [rng.dirichlet(30 * row / row.sum(), cell_count) for row in weights]
    return pd.DataFrame(np.vstack(cells)).add_prefix("t")


def test_one_activity_that_rises_does_not_lower_the_identities():
    design = CompositionDesign((5, 40, 30, 25), {0: 5}, "ab" * 6, 0.1, 100, 5)
    table = compare_groups(design)
    assert (table["fdr"] < 0.05).tolist() == [True, False, False, False]
    rows = pd.concat(compare_groups(design, seed)[:1] for seed in range(20))
    assert rows["fold_change"].median() == pytest.approx(5, rel=0.1)
    assert rows.eval("fold_low < 5 < fold_high").sum() >= 17
    assert table.loc[0, ["n_agreeing", "n_compared"]].tolist() == [6, 6]
    assert (table["high"][1:] < 0).all()  # the shares themselves do fall


def test_two_topics_give_one_shift():
    table = compare_groups(CompositionDesign((20, 80), {0: 4}, "ab" * 5, 0.1, 100, 5))
    assert table["p"].notna().tolist() == [True, False]
    assert table["fold_low"][0] < 4 < table["fold_high"][0]
    assert table["relative_to"][0] == "t1"
    assert table["note"][1] == "is the same shift as that of t0"


def test_a_listed_topic_carries_the_shift_in_every_contrast():
    design = CompositionDesign((20, 80), {0: 4}, "abc" * 4, 0.1, 100, 5)
    table = compare_groups(design, topics=["t1"])
    assert table[["topic", "relative_to"]].to_numpy().tolist() == [["t1", "t0"]] * 2
    assert table["fold_low"][0] < 1 / 4 < table["fold_high"][0]
    assert (table["fdr"] < 0.05).tolist() == [True, False]


def test_half_of_the_types_against_the_other_half_is_one_direction():
    design = CompositionDesign((5, 10, 10, 25, 25, 25), {0: 3, 1: 3, 2: 3}, "ab" * 6, 0.1)
    table = compare_groups(design)
    assert table["topic"][table["fdr"] < 0.05].tolist() == ["t0", "t1", "t2"]


def test_a_response_of_varying_strength_is_found_in_pairs():
    baseline = np.tile([2.0, 30, 30, 20, 18], (5, 1)) * np.array([[0.5, 1, 2, 1, 3]]).T ** [
        1,
        0,
        0,
        0,
        0,
    ]
    treated = baseline * np.array([[3, 4, 3, 25, 5]]).T ** [1, 0, 0, 0, 0]
    obs = pd.DataFrame({"patient": np.tile(range(5), 2), "drug": np.repeat(["no", "yes"], 5)})
    obs = obs.loc[obs.index.repeat(60)].reset_index(drop=True)
    participation = mix_topics(np.vstack([baseline, treated]))
    fold, difference = (
        tf.tl.compare_conditions(participation, obs, "drug", animal="patient", scale=scale).iloc[0]
        for scale in ("fold change", "difference")
    )
    assert fold["fdr"] < 0.05 < difference["fdr"]
    assert [fold["n_agreeing"], fold["n_compared"], fold["effect"]] == [5, 5, difference["effect"]]


@pytest.mark.parametrize(
    "design",
    [
        CompositionDesign([5, 10, 15] * 2, {2: 4}, "ab" * 5, 0.2, 300),
        CompositionDesign((0.2, 0.5, 1, 30, 30, 40), {}, "ab" * 5, 0.2, (60, 1500)),
        CompositionDesign([4, 8] * 4, {0: 0.3, 1: 3}, ["ab"] * 4, 0.2, 50, 3),
    ],
    ids=["a large type rises", "rare types in unequal samples", "two topics change in pairs"],
)
def test_unchanged_components_keep_the_error_rate(design):
    rates = design.measure_rates(50, seed=5)
    assert rates["false positives"] <= 0.07
    assert not design.fold_changes or rates["power"] > 0.9


@pytest.mark.parametrize(("interaction", "expected"), [(1, False), (2.5, True)])
def test_effects_that_only_multiply_do_not_interact(interaction, expected):
    mice = pd.DataFrame({"sex": ["F", "M"] * 8, "strain": np.repeat(["x", "y"], 8)})
    is_male, is_y = mice["sex"] == "M", mice["strain"] == "y"
    first = 2 * 3**is_male * 3**is_y * interaction ** (is_male & is_y)
    participation = mix_topics(np.column_stack([first, np.tile([30, 30, 20, 20], (16, 1))]))
    obs = mice.loc[mice.index.repeat(60)].reset_index(names="mouse")
    table = tf.tl.compare_conditions(
        participation, obs, "sex", animal="mouse", interaction="strain"
    )
    assert table["low"][0] > 0  # either way, the differences differ
    assert (table["fdr"][:5] < 0.05).tolist() == [expected, False, False, False, False]


@given(st.integers(0, 999), st.integers(2, 6), st.sampled_from(["aabbb", ["ab"] * 3, "abc" * 2]))
def test_an_interval_excludes_one_exactly_if_p_is_small(seed, topic_count, layout):
    rng = np.random.default_rng(seed)
    fold_changes = dict(enumerate(rng.lognormal(0, 1, topic_count)))
    design = CompositionDesign(rng.lognormal(0, 2, topic_count), fold_changes, layout, 0.2, 20, 4)
    table = compare_groups(design, seed)
    assert (table["p"].notna() == (table["note"] == "")).all()
    rows = table[table["p"].notna()]
    assert (rows["fold_change"].between(rows["fold_low"], rows["fold_high"])).all()
    assert (rows.eval("fold_low > 1 or fold_high < 1") == (rows["p"] < 0.05)).all()


@pytest.mark.parametrize("batches", [[1, 2, 3], [10, 20, 70], [0.0, 1.0, 2.0]])
def test_numbered_batches_are_adjusted_for_as_labels(batches):
    shares, obs = CompositionDesign(layout="aaababbbbbaa", cell_counts=50).simulate_study(
        np.random.default_rng(0)
    )
    obs["batch"] = np.repeat(batches, 200)
    numbers, labels = (
        tf.tl.compare_conditions(shares, x, "group", animal="mouse", covariates=["batch"])
        for x in (obs, obs.astype({"batch": str}))
    )
    pd.testing.assert_frame_equal(numbers, labels)


def test_unassigned_cells_are_not_a_donor():
    shares, obs = CompositionDesign(cell_counts=50).simulate_study(np.random.default_rng(0))
    obs.loc[::7, "mouse"], obs.loc[1::7, "mouse"] = "doublet", "Unassigned"
    with pytest.warns(TopyficWarning, match="115 cells are left out"):
        row = tf.tl.compare_conditions(shares, obs, "group", animal="mouse").iloc[0]
    assert [row["n_animals"], row["design"]] == [8, "unpaired"]


@given(st.integers(0, 999))
def test_units_give_the_regression_of_their_cells(seed):
    rng = np.random.default_rng(seed)
    cells = pd.DataFrame({"mouse": pd.Categorical(rng.integers(9, size=40))})
    cells = cells.assign(depth=rng.normal(1e4, 1e3, 40), time=rng.integers(3, size=40) * 1.0)
    values = rng.random((40, 2))
    units = reduce_to_units(cells, values)
    X, rows = (
        np.insert(x[["depth", "time"]].to_numpy(), 0, 1, axis=1) for x in (cells, units.table)
    )
    root_weights = np.sqrt(units.weights)[:, None]
    actual, squares = np.linalg.lstsq(rows * root_weights, units.values * root_weights)[:2]
    expected, expected_squares = np.linalg.lstsq(X, values)[:2]
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-9)
    np.testing.assert_allclose(squares + units.squares.sum(axis=0), expected_squares)


def test_two_numbers_of_single_cells_can_interact():
    rng = np.random.default_rng(0)
    obs = pd.DataFrame({"mouse": np.repeat(range(8), 200), "x": rng.normal(size=1600)})
    obs["y"] = rng.normal(size=1600)
    values = pd.DataFrame({"t": 0.5 + 0.05 * obs["x"] * obs["y"] + rng.normal(0, 0.02, 1600)})
    row = tf.tl.compare_conditions(values, obs, "x", animal="mouse", interaction="y").iloc[0]
    assert row["effect"] == pytest.approx(0.05, abs=0.003)


def test_the_prior_of_the_variances_is_recovered():
    rng, df = np.random.default_rng(0), np.full(20_000, 4.0)
    variances = 3 * 10 / rng.chisquare(10, len(df)) * rng.chisquare(df) / df
    shrunk, total_df = shrink_variances(variances, df, np.ones(len(df)), 100)
    assert total_df[0] == pytest.approx(14, abs=1.5)
    np.testing.assert_allclose(shrunk, (10 * 3 + 4 * variances) / 14, rtol=0.1)


def test_a_screen_finds_its_hits_and_is_calibrated():
    table = compare_targets(*simulate_screen(150, 40_000, 6, seed=0, hit_count=10))
    is_hit = table["group"].isin([f"target{x}" for x in range(10)]) & (table["topic"] == "t0")
    assert (table["fdr"][is_hit] < 0.05).all()
    assert 0.02 < (table["p"][~is_hit] < 0.05).mean() <= 0.07
    assert set(table["reference_animals"]) <= {19, 20}
    ax = tf.pl.target_heatmap(table, max_targets=10)
    assert {label.get_text() for label in ax.get_yticklabels()} == set(table["group"][is_hit])


def test_a_screen_does_not_estimate_a_target_that_has_a_lane_of_its_own():
    participation, obs = simulate_screen(70, 20_000, 4, seed=0)
    obs.loc[obs["target"] == "target3", "lane"] = 4
    table = compare_targets(participation, obs)
    assert set(table["group"][table["effect"].isna()]) == {"target3"}


def test_many_levels_need_a_reference():
    participation, obs = simulate_screen(70, 5000, 4, seed=0)
    with pytest.raises(tf.InputError, match="with a `reference`"):
        tf.tl.compare_conditions(participation, obs, "target", animal="guide")


@pytest.mark.parametrize("activity", [1, 6])
def test_ambient_rna_is_explained_and_a_real_response_is_still_called(activity):
    samples = pd.DataFrame({"mouse": np.repeat(range(8), 3), "cell_type": list("xyz") * 8})
    samples["group"] = np.where(samples["mouse"] < 4, "a", "b")
    is_b = (samples["group"] == "b").to_numpy()
    clean = np.column_stack([np.tile(90 * np.eye(3), (8, 1)) + 0.1, np.full((24, 3), 3.0)])
    clean[is_b & (samples["cell_type"] == "x"), 3] *= activity
    ambient_fraction = np.where(is_b, 0.13, 0.03)[:, None]
    participation = mix_topics(
        (1 - ambient_fraction) * clean + ambient_fraction * clean.mean(axis=0)
    )
    obs = samples.loc[samples.index.repeat(60)].reset_index(drop=True)
    table = tf.tl.compare_conditions(
        participation, obs, "group", animal="mouse", within="cell_type"
    )
    calls = table[table["fdr"] < 0.05][["within", "topic"]].to_numpy().tolist()
    assert calls == ([["x", "t3"]] if activity > 1 else [])
    assert (table["note"] == AMBIENT_NOTE).sum() >= 6
    options = {"animal": "mouse", "cells": {"cell_type": ["y"]}}
    subset = tf.tl.compare_conditions(participation, obs, "group", **options)
    assert subset["note"].tolist() == table["note"][table["within"] == "y"].tolist()


@pytest.mark.xfail(reason="2 of these 6 tables have a hit, both within monocytes")
def test_ambient_rna_in_real_cells_gives_few_findings(real, fit):
    adata = real("kang2018")
    adata = adata[adata.obs["condition"] == "CTRL"].copy()
    tables = compare_contaminated_donors(fit(adata, 10), adata, "donor", 0.1, 6, seed=3)
    assert sum((table["fdr"] < 0.05).any() for table in tables) <= 1


def test_negative_values_need_the_scale_of_differences():
    shares, obs = CompositionDesign(cell_counts=20).simulate_study(np.random.default_rng(0))
    with pytest.raises(tf.InputError, match='scale="difference"'):
        tf.tl.compare_conditions(shares - 0.5, obs, "group", animal="mouse")


def test_a_pseudotime_is_binned_and_has_intervals():
    rng = np.random.default_rng(0)
    obs = pd.DataFrame({"time": rng.random(2400), "mouse": rng.integers(6, size=2400)})
    participation = pd.DataFrame({"t": obs["time"] + rng.normal(0, 0.05, 6)[obs["mouse"]]})
    obs.loc[0, "time"] = np.inf
    means = tf.tl.over_time(participation, obs, "time", animal="mouse")
    margins = tf.tl.compute_time_margins(participation, obs, "time", animal="mouse")
    assert len(means) == 12
    assert (np.abs(means["t"] - means.index) < margins["t"]).all()
    assert len(tf.pl.over_time(means, margins=margins).collections) == 1


@pytest.mark.parametrize(("layout", "pair_count"), [(["ab"] * 4, 4), ("aabb", 0)])
def test_the_plot_of_animals_joins_pairs(layout, pair_count):
    shares, obs = CompositionDesign(layout=layout).simulate_study(np.random.default_rng(0))
    ax = tf.pl.animals(tf.tl.animal_means(shares, obs, "mouse", ["group"])["t0"])
    assert sum(line.get_zorder() == 1 for line in ax.lines) == pair_count


def test_a_fall_is_found_against_few_controls_though_the_cases_vary_far_more():
    rng, is_case = np.random.default_rng(0), np.arange(18) >= 3
    spread = np.where(is_case, 0.9, 0.2)[:, None] * np.array([0.5, *[1] * 15])
    abundances = rng.lognormal(-(spread**2) / 2, spread) * np.array([2.5, *[1] * 15])
    abundances[is_case, 0] /= 4
    obs = pd.DataFrame({"donor": range(18), "is_case": is_case}).iloc[np.arange(18).repeat(60)]
    table = tf.tl.compare_conditions(
        mix_topics(abundances), obs.reset_index(drop=True), "is_case", animal="donor"
    )
    assert table["topic"][table["fdr"] < 0.05].tolist() == ["t0"]


@pytest.mark.parametrize("layout", ["ab", "ab" * 4])
def test_a_share_that_rises_is_never_reported_as_lower(layout):
    """Most topics rise, and the first rises less than the others."""
    fold_changes = {0: 20, 1: 80, 2: 80, 3: 80, 4: 80}
    design = CompositionDesign((5, 1, 1, 1, 1, 90), fold_changes, layout, 0.1, 300, 5)
    row = compare_groups(design).iloc[0]
    assert row["group_mean"] > 3 * row["reference_mean"]
    assert row["fold_change"] > 1 or row["p"] > 0.05
