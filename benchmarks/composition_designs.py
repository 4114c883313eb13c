"""Simulated studies in which shares sum to 1: cell types, topics and pooled screens."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import special, stats

import topyfic_lib as tf
from topyfic_lib.tl.moderation import shrink_variances

EIGHT_TYPES = (20, 20, 15, 15, 10, 10, 5, 5)


@dataclass(frozen=True)
class CompositionDesign:
    """Animals whose abundances vary log-normally, with fold changes in group "b".

    ``layout`` has each animal's groups, so "ab" is a pair. With ``concentration``, cells are
    Dirichlet mixtures of topics; without it, each has one cell type.
    """

    abundances: Sequence[float] = EIGHT_TYPES
    fold_changes: Mapping[int, float] = field(default_factory=dict)
    layout: Sequence[str] = "aaaabbbb"
    dispersion: float | Sequence[float] = 0.3
    cell_counts: int | Sequence[int] = 1000
    concentration: float | None = None

    def simulate_study(self, rng: np.random.Generator) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return cells x components shares, and the cells' ``mouse`` and ``group``."""
        size = len(self.abundances)
        effects = np.array([self.fold_changes.get(index, 1) for index in range(size)])
        baselines = self.abundances * rng.lognormal(0, self.dispersion, (len(self.layout), size))
        samples = [(mouse, group) for mouse, groups in enumerate(self.layout) for group in groups]
        cell_counts, blocks = np.resize(self.cell_counts, len(samples)), []
        for (mouse, group), cell_count in zip(samples, cell_counts, strict=True):
            weights = baselines[mouse] * (effects if group == "b" else 1)
            if len(self.layout[mouse]) > 1:
                weights = weights * rng.lognormal(0, self.dispersion, size)
            shares = weights / weights.sum()
            if self.concentration:
                blocks.append(rng.dirichlet(self.concentration * shares, cell_count))
            else:
                blocks.append(rng.multinomial(1, shares, cell_count).astype(bool))
        obs = pd.DataFrame(np.repeat(samples, cell_counts, axis=0), columns=["mouse", "group"])
        return pd.DataFrame(np.vstack(blocks)).add_prefix("t"), obs

    def compute_p_values(self, study_count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Return studies x components p-values of our test, and those of propeller's recipe."""
        rng, ours, propellers = np.random.default_rng(seed), [], []
        for _ in range(study_count):
            shares, obs = self.simulate_study(rng)
            if self.concentration:
                table = tf.tl.compare_conditions(shares, obs, "group", animal="mouse")
            else:
                obs["cell_type"] = shares.columns[shares.to_numpy().argmax(axis=1)]
                table = tf.tl.compare_proportions(obs, "group", animal="mouse")
            table = table[table["group"] == "b"]
            ours.append(table.set_index(table.columns[1])["p"].reindex(shares.columns))
            propellers.append(run_propeller_recipe(shares, obs))
        return np.array(ours), np.array(propellers)

    def measure_rates(self, study_count: int, seed: int) -> dict[str, float]:
        """Return the shares of unchanged and of changed components that have p < 0.05."""
        is_changed = np.isin(np.arange(len(self.abundances)), list(self.fold_changes))
        rates = {}
        for prefix, p in zip(
            ("", "propeller's "), self.compute_p_values(study_count, seed), strict=True
        ):
            null = p[:, ~is_changed]
            rates[f"{prefix}false positives"] = np.sum(null < 0.05) / max(np.sum(null >= 0), 1)
            rates[f"{prefix}power"] = (
                np.mean(p[:, is_changed] < 0.05) if is_changed.any() else np.nan
            )
        return rates


def run_propeller_recipe(shares: pd.DataFrame, obs: pd.DataFrame) -> np.ndarray:
    """Return the p-values of a moderated t-test of logit shares (Phipson et al. 2022)."""
    sums = shares.groupby([obs["mouse"], obs["group"]]).sum() + 0.5
    logits = special.logit(sums.div(sums.sum(axis=1), axis=0))
    design = pd.get_dummies(sums.index.to_frame(), dtype=float)
    is_paired = sums.index.get_level_values("mouse").has_duplicates
    X = design if is_paired else design.filter(like="group_")
    contrast = (X.columns == "group_b").astype(float) - (X.columns == "group_a")
    inverse = np.linalg.pinv(X)
    df = np.full(shares.shape[1], len(X) - np.linalg.matrix_rank(X), float)
    coefficients = inverse @ logits.to_numpy()
    variances = np.square(logits.to_numpy() - X.to_numpy() @ coefficients).sum(axis=0) / df
    variances, df = shrink_variances(variances, df, np.ones(len(df)), df.sum() - df[0])
    errors = np.sqrt(variances * np.square(contrast @ inverse).sum())
    return 2 * stats.t.sf(np.abs(contrast @ coefficients) / errors, df)


def simulate_screen(
    target_count: int, cell_count: int, topic_count: int, seed: int, hit_count: int = 0
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the participation and ``obs`` of a screen in four lanes, with four guides a target.

    The first ``hit_count`` targets raise the first topic up to threefold, as each guide allows.
    Guides differ by chance, and so do lanes. Twenty guides are non-targeting.
    """
    rng = np.random.default_rng(seed)
    names = ["NT", *(f"target{index}" for index in range(target_count))]
    targets = np.repeat(np.arange(len(names)), [20, *[4] * target_count])
    frequencies = rng.lognormal(0, 0.7, len(targets))
    guides = rng.choice(len(targets), cell_count, p=frequencies / frequencies.sum())
    lanes = rng.integers(4, size=cell_count)
    weights = rng.lognormal(0, 0.6, topic_count) * rng.lognormal(
        0, 0.1, (len(targets), topic_count)
    )
    is_hit = (targets > 0) & (targets <= hit_count)
    weights[is_hit, 0] *= 3 ** rng.uniform(0.5, 1, is_hit.sum())
    values = weights[guides] * rng.lognormal(0, 0.3, (4, topic_count))[lanes]
    values *= 5 / values.sum(axis=1, keepdims=True)
    values = rng.standard_gamma(values, out=values)
    values /= values.sum(axis=1, keepdims=True)
    obs = pd.DataFrame({"guide": guides, "lane": lanes})
    obs["target"] = pd.Categorical.from_codes(targets[guides], names)
    return pd.DataFrame(values, copy=False).add_prefix("t"), obs


def compare_targets(participation: pd.DataFrame, obs: pd.DataFrame) -> pd.DataFrame:
    """Test a screen of `simulate_screen` as the manual says."""
    options: dict[str, Any] = {"animal": "guide", "reference": "NT", "covariates": ["lane"]}
    return tf.tl.compare_conditions(participation, obs, "target", **options)


RARE_FIRST = (1, 25, 20, 20, 15, 10, 5, 4)
COMPOSITION_DESIGNS = {
    "8 types, no change": CompositionDesign(),
    "a type of 1% doubles": CompositionDesign(RARE_FIRST, {0: 2}, cell_counts=2000),
    "a type of 1% rises fourfold": CompositionDesign(RARE_FIRST, {0: 4}, cell_counts=2000),
    "a type of 20% doubles": CompositionDesign(fold_changes={0: 2}),
    "a type of 20% triples, 6 against 6": CompositionDesign(
        fold_changes={0: 3}, layout="ab" * 6, dispersion=0.15
    ),
    "a type of 70% halves": CompositionDesign((70, 10, 6, 5, 4, 3, 2), {0: 0.5}),
    "3 of 12 types double": CompositionDesign([5, 10, 15] * 4, {0: 2, 1: 2, 2: 2}),
    "1 of 3 types doubles": CompositionDesign((20, 50, 30), {0: 2}),
    "1 of 4 types doubles, 3 against 3": CompositionDesign((10, 40, 30, 20), {0: 2}, "aaabbb"),
    "2 types, no change": CompositionDesign((30, 70)),
    "types of unequal variability": CompositionDesign(
        fold_changes={1: 2}, dispersion=(0.1, 0.2, 0.8, 0.1, 0.4, 0.6, 0.2, 1.0)
    ),
    "rare types, 100 cells against 3,000": CompositionDesign(
        (0.1, 0.3, 1, 2, 20, 30, 40), layout="ab" * 6, cell_counts=(100, 3000)
    ),
    "a type doubles, 3 against 10": CompositionDesign(fold_changes={4: 2}, layout="aaa" + "b" * 10),
    "a type doubles, 5 pairs": CompositionDesign(fold_changes={4: 2}, layout=["ab"] * 5),
    "a topic doubles, three groups": CompositionDesign(
        fold_changes={4: 2}, layout="abc" * 4, cell_counts=200, concentration=3
    ),
    "1 of 4 topics triples": CompositionDesign(
        (10, 30, 30, 30), {0: 3}, cell_counts=200, concentration=3
    ),
    "1 of 15 topics doubles, 20 to 400 cells": CompositionDesign(
        [2, 5, 12] * 5, {1: 2}, "ab" * 5, cell_counts=(20, 400, 60), concentration=2
    ),
}
