"""The design of a test between conditions: what is compared, and within or between animals."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..columns import convert_to_categories, get_column, get_replicates, resolve_level
from ..errors import InputError
from .traits import MAX_LEVELS
from .units import Array, encode_groups

MIN_CELLS = 5
# A column with less of its variance within animals is a trait of the animal. A few cells with a
# stray label then cannot decide a comparison that the other animals make between themselves.
_MIN_WITHIN_FRACTION = 0.2
_MAX_CELL_LEVELS = 12  # of an integer covariate that varies within animals and is not a quantity
MAX_TARGETS = 5000
_PRODUCT = " product"  # the column of the interaction of two numbers


class ContrastLevels(NamedTuple):
    """The levels that a contrast compares. Those that do not apply are empty."""

    group: str = ""
    reference: str = ""
    place: str = ""  # where a simple effect is measured
    interaction_group: str = ""
    interaction_reference: str = ""


class Contrast(NamedTuple):
    """One comparison. ``sides`` marks the rows of the group and of its reference."""

    name: str
    kind: str
    weights: NDArray[np.floating]  # of the coefficients of the tested columns
    sides: tuple[NDArray[np.bool_], ...]
    levels: ContrastLevels


def _is_numbered_category(values: pd.Series, animals: pd.Series) -> bool:
    """Return whether a covariate's integers are labels, as those of batches 1, 2 and 3 are.

    They are if animals share them. Adjusting for each level is then valid for a quantity too.
    """
    level_count, animal_count = values.nunique(), animals.nunique()
    if (values % 1 != 0).any():
        return False
    if values.groupby(animals, observed=True).nunique().max() > 1:
        return level_count <= _MAX_CELL_LEVELS
    is_consecutive = values.min() <= 1 and values.max() - values.min() == level_count - 1
    return level_count <= animal_count / 2 or (is_consecutive and level_count < animal_count - 2)


def build_design_table(
    obs: pd.DataFrame,
    animal: str,
    tested: Sequence[str],
    covariates: Sequence[str],
    reference: object,
) -> pd.DataFrame:
    """Return the columns of a test by position, as numbers or categories with the reference first.

    Cells that lack any of them are left out.
    """
    names = [*tested, *(name for name in dict.fromkeys(covariates) if name not in tested)]
    if animal in names:
        raise InputError(
            f"{animal!r} identifies the animal, and cannot also be a condition or covariate."
        )
    if len(set(tested)) < len(tested):
        raise InputError(f"{tested[0]!r} cannot be both the condition and its interaction.")
    columns = pd.concat([get_replicates(obs, animal), *(get_column(obs, x) for x in names)], axis=1)
    columns = columns.reset_index(drop=True).dropna()
    slopes = []
    for name in names:
        if columns[name].dtype.kind not in "iuf":
            continue
        if np.isinf(columns[name]).any():
            raise InputError(f"Column {name!r} has infinite values.")
        if name == tested[0]:
            is_category = reference is not None
        else:
            is_category = name not in tested and _is_numbered_category(
                columns[name], columns[animal]
            )
        if not is_category:
            slopes.append(name)
    table = convert_to_categories(columns, [name for name in columns if name not in slopes])
    table[slopes] = columns[slopes].astype(float)
    if reference is not None:
        levels = table[tested[0]].cat.categories
        first = [resolve_level(reference, levels, tested[0])]
        table[tested[0]] = table[tested[0]].cat.reorder_categories([*first, *levels.drop(first)])
    # Only a screen has many levels. It has a named control, and no interaction.
    max_levels = MAX_TARGETS if reference is not None and len(tested) == 1 else MAX_LEVELS
    for name in tested:
        level_count = table[name].nunique()
        if level_count < 2 or (level_count > max_levels and name not in slopes):
            raise InputError(
                f"{name!r} has {level_count} value(s) in these cells; a test needs 2 to "
                f"{MAX_LEVELS}, or up to {MAX_TARGETS:,} with a `reference` and no `interaction`."
            )
    if len(tested) == 2 and set(tested) <= set(slopes):
        table[_PRODUCT] = (table[list(tested)] - table[list(tested)].mean()).prod(axis=1)
    return table


def compute_group_sizes(table: pd.DataFrame, by: Sequence[str]) -> pd.Series:
    """Return for each cell how many cells share its levels of the categories among ``by``."""
    keys = [name for name in dict.fromkeys(by) if table[name].dtype == "category"]
    return table.groupby(keys, observed=True)[keys[0]].transform("size")


@dataclass(frozen=True)
class Design:
    """The linear model for rows of a `build_design_table` that stand for ``weights`` cells each.

    ``tested`` holds the condition and, if there is one, the column that it interacts with. The
    other columns but ``animal`` are covariates.
    """

    table: pd.DataFrame
    weights: Array
    animal: str
    tested: Sequence[str]

    @cached_property
    def animals(self) -> NDArray[np.intp]:
        """Each row's animal, numbered from 0."""
        return pd.factorize(self.table[self.animal])[0]

    @cached_property
    def _columns(self) -> dict[str, tuple[Array, bool]]:
        """Each variable as a centred number or as indicators, and if it varies within animals."""
        shares = self.weights / np.bincount(self.animals, self.weights)[self.animals]
        average_by_animal = encode_groups(self.animals) * shares
        columns = {}
        for name, values in self.table.drop(columns=self.animal).items():
            if values.dtype == "category":
                coded = pd.get_dummies(values, dtype=float).to_numpy()
            else:
                mean = self.weights @ values / max(self.weights.sum(), 1)
                coded = (values - mean).to_numpy()[:, None]
            means = (average_by_animal @ coded)[self.animals]
            within = shares @ np.square(coded - means)
            total = shares @ np.square(coded - shares @ means / max(shares.sum(), 1))
            varies = bool(within.sum() > (_MIN_WITHIN_FRACTION + 1e-9) * total.sum() > 1e-24)
            columns[str(name)] = coded if varies else means, varies
        return columns

    @cached_property
    def _is_condition_within_animals(self) -> bool:
        condition = self.table[self.tested[0]]
        if condition.groupby(self.animals).nunique().max() == 1:
            return False
        return len(self.get_levels(self.tested[0])) > MAX_LEVELS or self._columns[self.tested[0]][1]

    def get_levels(self, name: str) -> list[str]:
        """Return the levels of a category, the reference first. A number has none."""
        values = self.table[name]
        return list(values.cat.categories) if values.dtype == "category" else []

    @cached_property
    def matrix(self) -> Array:
        """Rows x coefficients: each combination of the tested levels, then the covariates."""
        blocks = [self._columns[name][0] for name in self.tested]
        blocks = [
            block if self.get_levels(name) else np.insert(block, 0, 1, axis=1)
            for name, block in zip(self.tested, blocks, strict=True)
        ]
        covariates = {name: block for name, (block, _) in self._columns.items()}
        tested_columns = _cross_columns(blocks)
        if _PRODUCT in covariates:  # a row's product is not that of its cells
            tested_columns[:, 3:] = covariates.pop(_PRODUCT)
        return np.hstack(
            [tested_columns, *(covariates[x] for x in covariates if x not in self.tested)]
        )

    @property
    def random_terms(self) -> list[Array]:
        """The random effects of an animal: an intercept, and slopes for what varies within it."""
        within = {
            name: block
            if self.get_levels(name)
            else block / np.sqrt(np.average(block[:, 0] ** 2, weights=self.weights))
            for name, (block, varies) in self._columns.items()
            if varies
        }
        terms = [np.ones((len(self.table), 1)), *within.values()]
        if len(self.tested) > 1 and set(self.tested) <= set(within) and _PRODUCT not in within:
            terms.append(_cross_columns([within[name] for name in self.tested]))
        return terms

    @property
    def groups(self) -> NDArray[np.intp]:
        """Each animal's group, by the tested categories that do not vary within animals."""
        first = np.unique(self.animals, return_index=True)[1]
        traits = [x for x in self.tested if self.get_levels(x) and not self._columns[x][1]]
        codes = [self._columns[name][0][first].argmax(axis=1) for name in traits]
        return np.unique([0 * first, *codes], axis=1, return_inverse=True)[1].ravel()

    @property
    def balanced(self) -> bool:
        """Whether all groups have equally many animals, whose cells number within threefold."""
        cells = np.bincount(self.animals, self.weights)
        groups = self.table.groupby(list(self.tested), observed=True)[self.animal].nunique()
        return bool(groups.min() == groups.max() > 1 and cells.max() <= 3 * cells.min())

    def classify_pairing(self, sides: Sequence[NDArray[np.bool_]]) -> str:
        """Say whether the animals of these sides of a contrast are the same or different ones."""
        if not self._is_condition_within_animals:
            return "unpaired"
        cells = np.any(sides, axis=0)
        is_paired = self.table[self.tested[0]][cells].groupby(self.animals[cells]).nunique() > 1
        return (
            "unpaired" if not is_paired.any() else "paired" if is_paired.all() else "partly paired"
        )

    def pad_contrasts(self, contrasts: Sequence[Contrast]) -> Array:
        """Return contrasts x coefficients of `matrix`, with zeros for the covariates."""
        weights = np.array([contrast.weights for contrast in contrasts])
        return np.pad(weights, [(0, 0), (0, self.matrix.shape[1] - weights.shape[1])])

    def iterate_contrasts(self) -> Iterator[Contrast]:
        """Yield each level against the reference, or the interactions and their simple effects."""
        differences = [list(self._iterate_differences(name)) for name in self.tested]

        if len(self.tested) == 1:
            yield from differences[0]
            return
        for a, b in product(*differences):
            sides = tuple(side & np.any(a.sides, axis=0) for side in b.sides)
            weights = np.kron(a.weights, b.weights)
            both = ContrastLevels(*a.levels[:2], "", *b.levels[:2])
            yield Contrast(f"({a.name}) x ({b.name})", "interaction", weights, sides, both)
        by, levels = self.table[self.tested[1]], self.get_levels(self.tested[1])
        strata = {
            f"in {level}": (np.eye(len(levels))[i], (by == level).to_numpy())
            for i, level in enumerate(levels)
        } or {f"at the mean {by.name}": (np.eye(2)[0], np.ones(len(by), bool))}
        for a, (stratum, (weights, cells)) in product(differences[0], strata.items()):
            sides = tuple(side & cells for side in a.sides)
            weights, levels_at = np.kron(a.weights, weights), a.levels._replace(place=stratum)
            yield Contrast(f"{a.name} {stratum}", "simple effect", weights, sides, levels_at)

    def _iterate_differences(self, name: str) -> Iterator[Contrast]:
        values, levels = self.table[name], self.get_levels(name)
        if not levels:
            all_cells = (np.ones(len(values), bool),)
            yield Contrast(
                f"per unit of {name}", "slope", np.eye(2)[1], all_cells, ContrastLevels()
            )
            return
        codes = values.cat.codes.to_numpy()
        is_reference = codes == 0
        for index, level in enumerate(levels[1:], 1):
            weights = np.zeros(len(levels))
            weights[[index, 0]] = 1, -1
            sides = codes == index, is_reference
            pair = ContrastLevels(level, levels[0])
            yield Contrast(f"{level} - {levels[0]}", "difference", weights, sides, pair)


def _cross_columns(blocks: Sequence[Array]) -> Array:
    """Multiply every column of the first block by every column of the second, if there is one."""
    if len(blocks) == 1:
        return blocks[0]
    first, second = blocks
    products = first[:, :, None] * second[:, None, :]
    return products.reshape(len(first), first.shape[1] * second.shape[1])
