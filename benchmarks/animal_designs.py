"""Simulated experiments on animals, with many independent topics. The tests use them too."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import topyfic_lib as tf


class Experiment(NamedTuple):
    """Cell metadata, noise, each cell's response to a unit effect, and the test's options."""

    obs: pd.DataFrame
    noise: np.ndarray
    signal: np.ndarray
    test_options: dict[str, Any]

    def run_test(self, effect: float = 0.0) -> pd.DataFrame:
        """Return the rows of the first contrast, with ``effect`` planted in every topic."""
        values = pd.DataFrame(0.3 + self.noise + effect * self.signal[:, None]).add_prefix("t")
        table = tf.tl.compare_conditions(
            values, self.obs, "group", animal="mouse", **self.test_options
        )
        return table[table["contrast"] == table["contrast"][0]]


class Cohort:
    """Animals whose cells are in the given groups; "ab" is an animal with cells in both."""

    def __init__(
        self, groups: Sequence[str], cell_counts: int | Sequence[int], n_topics: int, seed: int
    ) -> None:
        self.rng, self.n_topics = np.random.default_rng(seed), n_topics
        samples = pd.DataFrame(
            [(mouse, group) for mouse, mouse_groups in enumerate(groups) for group in mouse_groups],
            columns=["mouse", "group"],
        )
        self.obs = samples.loc[samples.index.repeat(np.resize(cell_counts, len(samples)))]
        self.obs = self.obs.reset_index(names="sample")

    def sample_noise(self, by: str, sd: Any) -> np.ndarray:
        """Return cells x topics noise that the cells of one level of ``by`` share."""
        codes = np.arange(len(self.obs)) if by == "cell" else pd.factorize(self.obs[by])[0]
        level_noise = self.rng.normal(size=(codes.max() + 1, self.n_topics))[codes]
        return level_noise * np.reshape(sd, (-1, 1))

    def build_experiment(
        self, noise: Any = 0, *, signal: Any = None, **test_options: Any
    ) -> Experiment:
        """Return an experiment with cell-level and sample-level noise added to ``noise``."""
        noise = noise + self.sample_noise("cell", 0.1) + self.sample_noise("sample", 0.01)
        signal = self.obs["group"] == "b" if signal is None else signal
        return Experiment(self.obs, noise, np.asarray(signal, float), test_options)


ExperimentFactory = Callable[[int, int], Experiment]


def make_group_design(
    layout: Sequence[str], cell_counts: Any = 40, sd: Any = 0.03
) -> ExperimentFactory:
    """Return a group design with between-animal ``sd``, a scalar or a dict by group."""

    def simulate_experiment(n_topics: int, seed: int) -> Experiment:
        cohort = Cohort(layout, cell_counts, n_topics, seed)
        animal_sd = cohort.obs["group"].map(sd) if isinstance(sd, dict) else sd
        return cohort.build_experiment(cohort.sample_noise("mouse", animal_sd))

    return simulate_experiment


def make_pseudotime_design(n_animals: int, cell_counts: Any) -> ExperimentFactory:
    """Return a design that tests a pseudotime, with a random slope for each animal."""

    def simulate_experiment(n_topics: int, seed: int) -> Experiment:
        cohort = Cohort("a" * n_animals, cell_counts, n_topics, seed)
        time = cohort.rng.normal(size=len(cohort.obs)) + cohort.obs["mouse"] / n_animals
        cohort.obs["group"] = time
        noise = cohort.sample_noise("mouse", 0.03) + cohort.sample_noise("mouse", 0.04 * time)
        return cohort.build_experiment(noise, signal=time)

    return simulate_experiment


def make_dose_design(doses: Sequence[float]) -> ExperimentFactory:
    """Return a design that tests a numeric condition, with one of ``doses`` for each animal."""

    def simulate_experiment(n_topics: int, seed: int) -> Experiment:
        cohort = Cohort("a" * len(doses), 40, n_topics, seed)
        cohort.obs["group"] = np.array(doses, float)[cohort.obs["mouse"]]
        return cohort.build_experiment(
            cohort.sample_noise("mouse", 0.03), signal=cohort.obs["group"] / 2
        )

    return simulate_experiment


def make_covariate_design(kind: str) -> ExperimentFactory:
    """Return a design whose covariate ``kind`` has an effect and correlates with the group."""

    def simulate_experiment(n_topics: int, seed: int) -> Experiment:
        cohort = Cohort("aaaaabbbbb", 60, n_topics, seed)
        obs, in_b = cohort.obs, cohort.obs["group"] == "b"
        values = {
            "day": obs["mouse"].isin([4, 6, 7, 8, 9]) | (obs.index < 6),
            "tissue": cohort.rng.random(len(obs)) < 0.3 + 0.4 * in_b,
            "depth": cohort.rng.normal(size=len(obs)) + in_b,
        }[kind]
        obs[kind] = values
        noise = cohort.sample_noise("mouse", 0.03) + 0.1 * values.to_numpy(float)[:, None]
        if kind != "day":  # each animal also has a random slope for the covariate
            noise += cohort.sample_noise("mouse", 0.02 * (values - values.mean()))
        return cohort.build_experiment(noise, covariates=[kind])

    return simulate_experiment


def make_interaction_design(
    layout: Sequence[str], strains: str, cell_counts: Any = 40
) -> ExperimentFactory:
    """Return a design that tests a group x strain interaction, with both main effects."""

    def simulate_experiment(n_topics: int, seed: int) -> Experiment:
        cohort = Cohort(layout, cell_counts, n_topics, seed)
        obs = cohort.obs
        obs["strain"] = np.array(list(strains))[obs["mouse"]]
        in_b, in_y = (obs[["group"]] == "b").to_numpy(), (obs[["strain"]] == "y").to_numpy()
        noise = cohort.sample_noise("mouse", 0.03) + 0.1 * in_b + 0.1 * in_y
        return cohort.build_experiment(noise, signal=2 * (in_b & in_y)[:, 0], interaction="strain")

    return simulate_experiment


UNEVEN_CELL_COUNTS = (8, 400, 30, 12, 150, 8, 60)
DESIGNS: dict[str, ExperimentFactory] = {
    "2 against 2": make_group_design("aabb"),
    "4 against 4": make_group_design("aaaabbbb"),
    "3 against 12": make_group_design("a" * 3 + "b" * 12),
    "3 against 12, the 3 more variable": make_group_design(
        "a" * 3 + "b" * 12, sd={"a": 0.06, "b": 0.02}
    ),
    "4 against 4, 8 to 400 cells": make_group_design("aaaabbbb", UNEVEN_CELL_COUNTS, 0.01),
    "4 of 8 cells against 8 of 400": make_group_design(
        "a" * 4 + "b" * 8, [8] * 4 + [400] * 8, 0.01
    ),
    "three groups of 4": make_group_design("abc" * 4),
    "three groups of 4, one constant": make_group_design(
        "abc" * 4, 400, {"a": 0.04, "b": 0.04, "c": 0}
    ),
    "6 pairs": make_group_design(["ab"] * 6),
    "6 pairs, 8 to 400 cells": make_group_design(["ab"] * 6, UNEVEN_CELL_COUNTS),
    "6 animals at three times": make_group_design(["abc"] * 6),
    "3 pairs and 6 single animals": make_group_design(["ab"] * 3 + list("aaabbb")),
    "1 pair and 8 single animals": make_group_design(["ab", *"aaaabbbb"]),
    "dose, 3 animals at each of 4": make_dose_design([0, 1, 2, 3] * 3),
    "age of 10 animals": make_dose_design([0, 0.1, 0.2, 0.3, 0.5, 0.6, 1, 1.5, 2, 4]),
    "pseudotime in 6 animals": make_pseudotime_design(6, 100),
    "pseudotime, 8 to 400 cells": make_pseudotime_design(7, UNEVEN_CELL_COUNTS),
    "adjusted for day, one mouse on two": make_covariate_design("day"),
    "adjusted for each cell's tissue": make_covariate_design("tissue"),
    "adjusted for each cell's depth": make_covariate_design("depth"),
    "interaction, 2 animals a group": make_interaction_design("aabb" * 2, "xxxxyyyy"),
    "interaction, unequal groups": make_interaction_design(
        "aabbbbaaabb", "xxxxxxyyyyy", UNEVEN_CELL_COUNTS
    ),
    "interaction of pairs with strain": make_interaction_design(["ab"] * 8, "xxxxyyyy"),
}
