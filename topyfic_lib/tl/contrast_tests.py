"""Testing every contrast of one design, and tabulating the results."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import stats

from . import screens
from .ambient import mark_foreign_topics, predict_ambient_changes
from .design import Contrast, Design
from .mixed_model import Estimates, estimate_contrasts
from .relative_changes import (
    RelativeChanges,
    divide_by_reference,
    estimate_relative_changes,
    mark_present_topics,
)
from .traits import MAX_LEVELS
from .units import Array, Observations, encode_groups, reduce_to_units

AMBIENT_NOTE = "is not called: ambient RNA could explain it"
UNCHANGED_TOPICS = "those that do not change"
Columns = dict[str, object]


def _compute_p_values(statistics: Array, df: Array) -> Array:
    return np.asarray(2 * stats.t.sf(np.abs(statistics), df))


class ContrastTests:
    """The tests of the cells x topics ``values``, for the rows ``cells`` of `build_design_table`.

    ``ambient`` is each cell's profile of ambient RNA, if the cells are a part of their samples.
    ``topic_ranks`` is lower for a topic that should carry a shift between two topics.
    """

    def __init__(
        self,
        cells: pd.DataFrame,
        values: Array,
        ambient: Array | None,
        topic_ranks: pd.Series,
        animal: str,
        tested: Sequence[str],
    ) -> None:
        self.topics, self.ranks = topic_ranks.index, topic_ranks.to_numpy(float)
        self.condition = tested[0]
        self.is_screen = len(getattr(cells[tested[0]].dtype, "categories", ())) > MAX_LEVELS
        adjusted = values
        if self.is_screen:
            covariates = cells.drop(columns=[animal, *tested])
            cells = cells[[animal, *tested]]
            if len(cells.drop_duplicates()) > cells[animal].nunique():  # such as lanes
                covariates[animal] = cells[animal]
            adjusted, self.is_confounded = screens.remove_covariates(
                values, cells[tested[0]], covariates
            )
        self.units = reduce_to_units(cells, adjusted)
        self.plain_units = self.units if adjusted is values else reduce_to_units(cells, values)
        self.ambient = None
        if ambient is not None and self.units.residual_df:  # bulk samples have none
            self.ambient = reduce_to_units(cells, ambient).means
        self.design = Design(self.units.table, self.units.weights, animal, tested)
        self.contrasts = list(self.design.iterate_contrasts())

    def estimate_effects(self, observations: Observations) -> Estimates:
        """Estimate every contrast for each response of ``observations``."""
        design = self.design
        if not len(design.table):
            shape = 4, len(self.topics), len(self.contrasts)
            return Estimates(*np.full(shape, np.nan))
        if self.is_screen:
            targets = design.table[self.condition]
            return screens.estimate_target_effects(
                observations, self.units, targets, self.is_confounded
            )
        return estimate_contrasts(
            design.matrix,
            observations,
            design.weights,
            design.animals,
            design.random_terms,
            design.pad_contrasts(self.contrasts),
            groups=design.groups,
            balanced=design.balanced,
        )

    @cached_property
    def relative_changes(self) -> RelativeChanges:
        """The fold changes. They have a reference only if each cell's values sum to 1."""
        is_present = None
        if len(self.topics) > 1 and np.allclose(self.units.means.sum(axis=1), 1, atol=1e-3):
            is_present = mark_present_topics(self.units)
            if self.ambient is not None:
                sides = [side for contrast in self.contrasts for side in contrast.sides]
                is_native = ~mark_foreign_topics(self.units, self.ambient, sides)
                is_present = is_present & is_native if any(is_present & is_native) else is_native
        return estimate_relative_changes(self.units, self.estimate_effects, is_present, self.ranks)

    def iterate_tables(self, min_cells: int, *, tests_fold_changes: bool) -> Iterator[pd.DataFrame]:
        """Yield the rows of each contrast. An animal needed ``min_cells`` to be among the cells."""
        differences = self.estimate_effects(self.units.observations)
        for index, contrast in enumerate(self.contrasts):
            effect, error, df, _ = (field[:, index] for field in differences)
            conditions = [np.isnan(effect), np.isnan(error), error < 1e-9]
            reasons = [
                "cannot be estimated: confounded, or a group is missing",
                "cannot be tested: too few animals",
                "cannot be tested: the animals do not vary",
            ]
            notes = np.select(conditions, reasons, "").astype(object)
            has_cells = all(side.any() for side in contrast.sides)
            if not has_cells:
                notes[:] = (
                    f"cannot be estimated: a group has no animal with {min_cells} or more cells"
                )
                effect = np.full(len(effect), np.nan)
            error, df = (np.where(notes == "", field, np.nan) for field in (error, df))
            margin, p = error * stats.t.ppf(0.975, df), _compute_p_values(effect / error, df)
            columns: Columns = {
                "topic": self.topics,
                "contrast": contrast.name,
                "kind": contrast.kind,
            }
            columns.update(effect=effect, low=effect - margin, high=effect + margin)
            columns.update(p=p, df=df, note=notes, **contrast.levels._asdict())
            columns.update(self._describe_sides(contrast))
            if tests_fold_changes and has_cells:
                columns.update(self._test_fold_changes(index, effect, p, notes))
            yield pd.DataFrame(columns)

    def _test_fold_changes(
        self, index: int, differences: Array, difference_p: Array, notes: np.ndarray
    ) -> Columns:
        """Return the columns of the test of fold changes, for the contrast ``index``."""
        changes, contrast = self.relative_changes, self.contrasts[index]
        effect, error, df, share_effect = (field[:, index] for field in changes[:4])
        is_reference = changes.is_reference[:, index]
        relative_effect = effect
        if not changes.has_stable_majority[index] or np.isnan(error).all():
            # No reference is known, so each share's own fold change is reported.
            effect, is_reference = share_effect, np.zeros_like(is_reference)
        relative_to = UNCHANGED_TOPICS if is_reference.any() else ""
        has_estimate = ~np.isnan(differences)
        if is_reference.sum() == 1:
            has_estimate &= ~is_reference
            relative_to = str(self.topics[is_reference][0])
            counterparts = self.topics[changes.is_present & ~is_reference]
            notes[is_reference & (notes == "")] = (
                f"is the same shift as that of {counterparts[0]}"
                if len(counterparts)
                else "cannot be tested: these cells use no other topic"
            )
        notes[np.isnan(error) & (notes == "")] = "cannot be tested: the animals do not vary"
        error, sign = np.where(notes == "", error, np.nan), np.sign(effect)

        # ``distance`` is from the estimate to the nearest value that counts as no change.
        # A topic's share must move in the same direction, and a trace must move as far.
        distance = np.clip(sign * relative_effect, 0, np.abs(effect))
        is_confirmed = changes.is_present & (sign * share_effect > 0)
        distance = np.where(is_confirmed, distance, np.clip(sign * share_effect, 0, distance))
        if contrast.kind == "interaction":
            # Two effects that merely add up would interact on the log scale, and two that multiply
            # would on the scale of differences. So an interaction must show on both.
            statistic = stats.t.isf(difference_p / 2, df) * np.sign(differences) * sign
            distance = np.clip(statistic * error, 0, distance)
        p, margin = _compute_p_values(distance / error, df), error * stats.t.ppf(0.975, df)
        bounds = np.sort([sign * (distance - margin), effect + sign * margin], axis=0)
        bounds = np.where(sign == 0, [-margin, margin], bounds)

        if self.ambient is not None:
            is_foreign = mark_foreign_topics(self.units, self.ambient, contrast.sides)
            limits = predict_ambient_changes(self.units, self.ambient, contrast.sides, differences)
            is_explained = (p < 0.05) & (is_foreign | (distance - margin < sign * limits))
            notes[is_explained] = AMBIENT_NOTE
            p[is_explained] = bounds[:, is_explained] = np.nan
        low, high = np.exp(np.clip(bounds, -100, 100))
        return {
            "fold_change": np.where(has_estimate, np.exp(effect), np.nan),
            "fold_low": low,
            "fold_high": high,
            "relative_to": relative_to,
            "p": p,
            "df": np.where(notes == "", df, np.nan),
            "note": notes,
            **self._count_agreeing_animals(index, sign),
        }

    def _average_by_animal(self, values: Array, side: np.ndarray) -> tuple[np.ndarray, Array]:
        """Return the animals of the rows ``side``, and their means of those rows' ``values``."""
        animals, codes = np.unique(self.design.animals[side], return_inverse=True)
        members = encode_groups(codes) * self.design.weights[side]
        return animals, members @ values / members.sum(axis=1)[:, None]

    def _count_agreeing_animals(self, index: int, sign: Array) -> Columns:
        """Count the pairs that change in the direction ``sign``, or else the group's animals."""
        changes, contrast = self.relative_changes, self.contrasts[index]
        if contrast.kind == "interaction" or len(contrast.sides) < 2:
            return {}
        is_reference = changes.is_reference[:, index]
        (animals, group), (reference_animals, reference) = (
            self._average_by_animal(
                divide_by_reference(changes.log_shares[side], is_reference), side
            )
            for side in contrast.sides
        )
        if self.design.classify_pairing(contrast.sides) == "unpaired":
            shifts = group - reference.mean(axis=0)
        else:
            _, first, second = np.intersect1d(animals, reference_animals, return_indices=True)
            shifts = group[first] - reference[second]
        agrees = shifts * sign > 0
        return {"n_agreeing": agrees.sum(axis=0), "n_compared": len(shifts)}

    def _describe_sides(self, contrast: Contrast) -> Columns:
        design = self.design
        columns: Columns = {"design": design.classify_pairing(contrast.sides)}
        columns["n_animals"] = len(set(design.animals[np.any(contrast.sides, axis=0)]))
        for name, side in zip(("group", "reference"), contrast.sides, strict=False):
            columns[f"{name}_animals"] = len(set(design.animals[side]))
            columns[f"{name}_cells"] = round(design.weights[side].sum())
            if side.any() and contrast.kind != "interaction":
                means = self._average_by_animal(self.plain_units.values[side], side)[1]
                columns[f"{name}_mean"] = means.mean(axis=0)
        return columns
