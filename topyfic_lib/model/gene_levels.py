"""How much of each gene each topic has, and how precisely the cells determine that.

With participation fixed, a gene's counts are a Poisson regression on the topics (Carbonetto et al.
2023): ``E[y_i] = depth_i * sum_k participation_ik * level_k``. Sums of cells follow the same model,
so it is fitted to a few metacells, which are groups of cells of similar participation.

A level's variance is the largest of three estimates: Poisson, the sandwich estimate over cells,
which allows for overdispersion, and the jackknife over donors.
"""

import warnings
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csc_matrix, csr_matrix
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from ..columns import get_replicates
from ..constants import MAX_AXES
from ..io.samples import DONOR_COLUMN
from ..parallel.blocks import replace_values
from ..parallel.threads import map_in_threads
from ..pp.normalise import compute_depths, scale_cells, sum_by_group

Array = NDArray[np.float64]
TABLES = ("level", "variance", "noise")
_MIN_DONORS = 3  # with two, a difference between the donors may well be the study's condition
_MAX_DONORS = 24  # with more donors, the jackknife leaves them out in groups, to the same effect
_MAX_DONOR_SHARE = 0.8  # a donor with this share of a topic cannot be left out of it
_PARTICIPATION_ERROR = 0.1  # participation is estimated too; this is a level's least relative error
_ITERATIONS = 100


@dataclass(frozen=True, eq=False)
class GeneLevels:
    """What `differential_genes` and `tl.topic_genes` need of the cells.

    Attributes
    ----------
    level
        Genes x topics: counts per million in a cell that has only this topic.
    variance
        Genes x topics: the variance of ``level``.
    noise
        Genes x topics: by how much that variance grows with each unit of ``level``.
    correlation
        Topics x topics: the correlation between the errors of a gene's levels.
    n_cells, donor, n_donors
        The cells that were measured, and the column and number of donors, if any were allowed for.
    """

    level: pd.DataFrame
    variance: pd.DataFrame
    noise: pd.DataFrame
    correlation: pd.DataFrame
    n_cells: int
    donor: str | None
    n_donors: int
    tested: dict[str, pd.DataFrame] = field(default_factory=dict, init=False, repr=False)

    def select_topics(self, names: dict[str, str]) -> Self:
        """Keep the topics that are keys of ``names``, in that order, under their new names."""
        old = list(names)
        level, variance, noise = (getattr(self, x)[old].rename(columns=names) for x in TABLES)
        correlation = self.correlation.loc[old, old].rename(index=names, columns=names)
        return replace(self, level=level, variance=variance, noise=noise, correlation=correlation)


def join_levels(parts: list[GeneLevels | None], genes: pd.Index) -> GeneLevels | None:
    """Concatenate the levels of separate models, if all have them. A gene may be missing."""
    measured = [part for part in parts if part is not None]
    if len(measured) < len(parts):
        return None
    level, variance, noise = (
        pd.concat([getattr(part, name) for part in measured], axis=1).reindex(genes)
        for name in TABLES
    )
    correlation = pd.concat([part.correlation for part in measured]).fillna(0)
    n_cells, n_donors = (
        sum(part.n_cells for part in measured),
        min(part.n_donors for part in measured),
    )
    donor = measured[0].donor if n_donors else None
    return GeneLevels(level, variance, noise, correlation, n_cells, donor, n_donors)


class _Metacells(NamedTuple):
    """Sums over the cells of each metacell. ``y`` is a count, and ``s`` a cell's depth."""

    by_donor: list[csc_matrix]  # metacells x genes, of y
    exposure: Array  # donors x metacells x topics, of s * participation
    squares: Array  # metacells x genes, of y * y
    products: Array  # metacells x genes, of y * s
    depth_squares: Array  # per metacell, of s * s
    n_cells: NDArray[np.intp]


def find_donor_column(obs: pd.DataFrame) -> str | None:
    """Return the column whose name says that it holds the donors or, failing that, the samples."""
    names = obs.columns.astype(str)
    candidates = (
        name for pattern in (DONOR_COLUMN, "sample") for name in names[names.str.fullmatch(pattern)]
    )
    return next(
        (name for name in candidates if get_replicates(obs, name).nunique() >= _MIN_DONORS), None
    )


def measure_levels(
    X: csr_matrix,
    genes: pd.Index,
    participation: pd.DataFrame,
    axes: NDArray[np.float32],
    donors: pd.Series | None,
) -> GeneLevels:
    """Fit every gene of the cells x genes counts ``X``, whose significant axes are ``axes``."""
    n_donors = 0 if donors is None or donors.nunique() < _MIN_DONORS else donors.nunique()
    codes = np.zeros(X.shape[0], np.intp)
    if donors is not None and n_donors:
        codes = pd.factorize(donors, sort=True, use_na_sentinel=False)[0] % _MAX_DONORS
    sums = _sum_metacells(X, *_assign_metacells(participation.to_numpy(), axes), codes)
    design = sums.exposure.sum(axis=0)
    step = max(500_000 // design.size, 1)
    blocks = [slice(first, first + step) for first in range(0, len(genes), step)]
    level, variance, noise = np.hstack(
        list(map_in_threads(lambda block: _fit_levels(sums, block), blocks))
    )

    covariance = np.linalg.pinv(design.T @ (design / (design.sum(axis=1, keepdims=True) + 1e-9)))
    deviation, topics = np.sqrt(np.diag(covariance)) + 1e-300, participation.columns
    level, variance, noise = (
        pd.DataFrame(values.astype(np.float32), genes.rename(None), topics)
        for values in (np.round(level * 1e6, 3), variance * 1e12, noise * 1e6)
    )
    correlation = pd.DataFrame(covariance / deviation / deviation[:, None], topics, topics)
    donor = str(donors.name) if donors is not None and n_donors else None
    return GeneLevels(level, variance, noise, correlation, X.shape[0], donor, n_donors)


def _assign_metacells(theta: Array, axes: NDArray[np.float32]) -> tuple[NDArray[np.intp], Array]:
    """Return each cell's metacell, and each metacell's participation.

    Participation is fitted to the same counts, so it follows their noise a little, and genes would
    seem to follow it in turn. Cells are therefore grouped by the part of their participation that
    lies along the axes above the noise. The rest averages out within a metacell.
    """
    points, n = theta, min(4 * theta.shape[1] + 8, len(theta))
    if axes.shape[1] < MAX_AXES and len(theta) > n:
        basis = np.column_stack([np.ones(len(axes)), axes])
        points = basis @ np.linalg.lstsq(basis, theta)[0]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # of equal cells
        metacell = pd.factorize(KMeans(n, n_init=1, random_state=0).fit_predict(points))[0]
    means = pd.DataFrame(theta).groupby(metacell).mean().to_numpy()
    # Noise also lifts the mean of a topic that is absent; the lowest metacells show by how much.
    means = np.maximum(means - np.quantile(means[metacell], 0.01, axis=0), 0) + 1e-4
    return metacell, means / means.sum(axis=1, keepdims=True)


def _sum_metacells(
    X: csr_matrix, metacell: NDArray[np.intp], theta: Array, donors: NDArray[np.intp]
) -> _Metacells:
    n, depth = len(theta), compute_depths(X)
    exposure = np.bincount(donors * n + metacell, depth, (donors.max() + 1) * n).reshape(-1, n, 1)
    members = (np.flatnonzero(donors == donor) for donor in range(len(exposure)))
    return _Metacells(
        [csc_matrix(sum_by_group(X[cells], metacell[cells], n)) for cells in members],
        exposure * theta,
        sum_by_group(replace_values(X, np.square(X.data)), metacell),
        sum_by_group(scale_cells(X, depth), metacell),
        np.bincount(metacell, depth**2).astype(float),
        np.bincount(metacell),
    )


def _fit_relative_levels(observed: Array, design: Array, exposure: Array) -> Array:
    """Solve ``observed ~ Poisson(levels @ design.T)`` by EM, for genes whose mean level is 1.

    At that scale the values stay within the range of float32.
    """
    counts, exposures = observed.astype(np.float32), design.T.astype(np.float32)
    shares = (design / exposure).astype(np.float32)
    levels = np.ones((len(counts), len(exposure)), np.float32)
    for _ in range(_ITERATIONS):
        ratios = levels @ exposures
        levels *= np.divide(counts, ratios, out=ratios) @ shares
        levels += 1e-15  # keeps every product above the denormal range
    return levels.astype(float)


def _fit_levels(sums: _Metacells, genes: slice) -> Array:
    """Return the level, variance and noise of some genes, each genes x topics, per unit depth."""
    by_donor = np.stack([counts[:, genes].T.toarray() for counts in sums.by_donor])
    observed, design = by_donor.sum(axis=0), sums.exposure.sum(axis=0)
    depth, exposure = design.sum(axis=1) + 1e-9, design.sum(axis=0) + 1e-9
    mean = (observed.sum(axis=1, keepdims=True) + 1e-9) / depth.sum()
    level = mean * _fit_relative_levels(observed / mean, design, exposure)
    expected = level @ design.T

    # To first order, a level's error is ``influence @ (observed - expected)``.
    weighted = design.T / (expected + 0.02 * mean * depth)[:, None, :]
    information = weighted @ design
    information += 1e-9 * information * np.eye(len(exposure)) + 1e-30 * np.eye(len(exposure))
    influence = np.linalg.inv(information) @ weighted
    squared = np.square(influence)
    noise = (squared * design.T).sum(axis=2)
    poisson = (squared @ expected[..., None])[..., 0]

    rate = expected / depth
    residual = sums.squares[:, genes].T - 2 * rate * sums.products[:, genes].T
    residual = np.maximum(residual + rate**2 * sums.depth_squares, 0)
    leverage = (influence * design.T).sum(axis=1) / np.maximum(sums.n_cells, 1)
    residual /= np.maximum(1 - leverage, 0.05)
    sandwich = (squared @ residual[..., None])[..., 0]
    # A small topic has too few cells to estimate dispersion, so it gets at least the overall one.
    overall = residual.sum(axis=1, keepdims=True) / expected.sum(axis=1, keepdims=True)
    dispersion = np.maximum(sandwich / (poisson + 1e-300), np.maximum(overall, 1))
    variance, noise = poisson * dispersion, noise * dispersion
    if len(by_donor) > 1:
        # The jackknife also includes the cells' noise and is imprecise; only a clear excess counts.
        jackknife = _compute_donor_variance(by_donor, sums.exposure, level, influence)
        variance = np.maximum(variance, jackknife - 2 * variance)
    floor = _PARTICIPATION_ERROR**2 * level
    return np.stack([level, variance + floor * level, noise + floor])


def _compute_donor_variance(
    observed: Array, exposure: Array, level: Array, influence: Array
) -> Array:
    """Sum over donors the squared change of each level if that donor were left out.

    A gene that only one donor expresses then gets a standard error as large as its level.
    """
    residual = observed - level @ exposure.mT  # donors x genes x metacells
    donor_exposure = exposure.sum(axis=1)
    share = (donor_exposure / (donor_exposure.sum(axis=0) + 1e-9))[:, None]
    change = (influence @ residual.transpose(1, 2, 0)).transpose(2, 0, 1)
    # A level is determined by the cells that have much of the topic. If one donor has nearly all of
    # those, as a sample of sorted cells does, the other donors' small participation is only noise.
    information = (exposure**2 / (exposure.sum(axis=2, keepdims=True) + 1e-9)).sum(axis=1)
    is_sole_donor = (information > (1 - _PARTICIPATION_ERROR) * information.sum(axis=0))[:, None]
    change /= np.where(is_sole_donor, 1, 1 - np.minimum(share, _MAX_DONOR_SHARE))
    # The jackknife misses a gene that all donors of a topic express, as when it has a single donor.
    # But if the gene belongs to those donors and not to the topic, their other cells show it too.
    depth = exposure.sum(axis=2)
    outside = 1 - exposure.sum(axis=0) / (depth.sum(axis=0)[:, None] + 1e-9)
    outside_level = residual @ outside**2 / (depth @ outside**3 + 1e-9)[:, None]
    excess = np.clip((share * outside_level).sum(axis=0), 0, level)
    return np.asarray(np.square(change).sum(axis=0) + excess**2)
