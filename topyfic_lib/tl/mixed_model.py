"""A linear mixed model of cells within animals, with errors that hold for a few animals.

For the cells of animal i, ``y = X beta + sum_k Z_k u_ik + e``. Each random term ``u_k`` and the
cells' noise ``e`` has one variance, estimated by REML. These variances only set the weights. The
standard error comes from how the animals disagree: it is the bias-reduced cluster-robust estimate
(CR2) with Satterthwaite's degrees of freedom (Bell and McCaffrey 2002; Pustejovsky and Tipton
2018). With equal groups and equal numbers of cells, that is exactly Student's or the paired t-test.

statsmodels' MixedLM and GEE refer their statistics to a normal distribution, which needs dozens of
animals, and fit one response at a time. Here every array has the responses (topics) first.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.linalg import cholesky
from numpy.typing import NDArray
from scipy import special
from scipy.linalg import orth

from .units import Array, Observations

_ZERO = 1e-9  # relative size below which a singular value or a variance counts as zero
_TINY = np.finfo(float).tiny
_MAX_ITERATIONS, _TOLERANCE = 50, 0.01  # the variances only set the weights
_MIN_REPLICATED_FRACTION = (
    0.95  # share of an effect's variance that must show as disagreement between animals
)
# The animals' variance is pooled if the p-value for equal variances is above this. Unequal
# variances mislead far more where groups are of unequal size.
_POOL_BALANCED, _POOL_UNBALANCED = 0.1, 0.4
_LESS_VARIABLE = 0.8


class Estimates(NamedTuple):
    """Responses x contrasts. A confounded effect is NaN, and so is an error without replicates."""

    effect: Array
    error: Array
    df: Array
    noise_factor: Array  # the effect's variance if the cells had variance 1, and animals none


class _Animals(NamedTuple):
    """Each animal's cells, rotated into the few rows that the model distinguishes."""

    X: Array  # animals x rows x coefficients; an animal with fewer rows is padded with zeros
    y: Array  # responses x animals x rows x 1
    patterns: Array  # variances x animals x rows x rows; the cells' noise comes first
    residual_squares: Array  # per response, the sum of squares outside those rows
    residual_df: int


def estimate_contrasts(
    X: Array,
    observations: Observations,
    cell_counts: Array,
    animal: NDArray[np.intp],
    random_terms: Sequence[Array],
    contrasts: Array,
    *,
    groups: NDArray[np.intp],
    balanced: bool,
) -> Estimates:
    """Estimate ``contrasts @ beta`` for each response of ``observations``.

    A row stands for ``cell_counts`` cells. ``animal`` numbers each row's animal from 0, and
    ``random_terms`` are the matrices Z. ``groups`` numbers each animal's group, and ``balanced``
    says that the groups are of one size.
    """
    # An orthonormal design, so that a covariate that repeats another does no harm.
    root_counts = np.sqrt(cell_counts)[:, None]
    X = X * root_counts
    scale = np.maximum(np.abs(X).max(axis=0), _ZERO)
    basis, sizes, axes = np.linalg.svd(X / scale, full_matrices=False)
    is_axis, scaled_contrasts = sizes > _ZERO * sizes[0], contrasts / scale
    projected_contrasts = scaled_contrasts @ axes[is_axis].T
    confounded = np.linalg.norm(
        scaled_contrasts - projected_contrasts @ axes[is_axis], axis=1
    ) > 1e-6 * np.abs(scaled_contrasts).max(1)

    y, squares = observations
    cell_count = round(cell_counts.sum())
    spread = np.maximum(np.sqrt(y.var(axis=0) + squares / cell_count), _ZERO)
    scaled = Observations(y * root_counts / spread, squares / spread**2)
    terms = [term * root_counts for term in random_terms]
    animals = _reduce_observations(basis[:, is_axis], scaled, animal, terms, cell_count)
    variances = _estimate_variances(animals, float(np.median(np.bincount(animal, cell_counts))))
    Q, triangle, fitted, residuals, whiten = _solve_least_squares(animals, variances)
    loadings = np.linalg.solve(triangle.mT, (projected_contrasts / sizes[is_axis]).T)
    effect = (loadings * fitted).sum(axis=1)
    variance, df, welch_df = _compute_robust_variance(Q, residuals, loadings, groups)
    pooled, df_pooled, p_equal = _compute_pooled_variance(variance, df, residuals, loadings)
    between = Q.shape[2] == 1  # nothing varies within animals
    if balanced:
        pool = between & (p_equal > _POOL_BALANCED)
        variance, df = np.where(pool, pooled, variance), np.where(pool, df_pooled, df)
    else:
        # A small group borrows degrees of freedom and variance from a large one, unless it is the
        # more variable. That is harder to detect in fewer animals, so a smaller group borrows less.
        pool = between & (p_equal > _POOL_UNBALANCED)
        # If it is clearly the less variable, it gets the geometric mean of the two variances.
        borrowed = np.where(p_equal > _LESS_VARIABLE, np.sqrt(pooled * variance), pooled)
        variance = np.where(pool, np.maximum(borrowed, variance), variance)
        df = np.where(pool, np.minimum(df_pooled, df**2), np.minimum(df, welch_df))
    noise_factor = np.square(whiten.mT @ (Q @ loadings[:, None])).sum(axis=(1, 2))
    effect[:, confounded] = variance[:, confounded] = np.nan
    return Estimates(
        effect * spread[:, None], np.sqrt(variance) * spread[:, None], df, noise_factor
    )


def _reduce_observations(
    X: Array,
    observations: Observations,
    animal: NDArray[np.intp],
    terms: Sequence[Array],
    cell_count: int,
) -> _Animals:
    y, residual_squares = observations.values, observations.residual_squares.copy()
    members = np.split(np.argsort(animal, kind="stable"), np.bincount(animal).cumsum()[:-1])
    bases = [orth(np.hstack([m[cells] for m in (X, *terms)]), _ZERO) for cells in members]
    n, rows = len(members), max(basis.shape[1] for basis in bases)
    design, values = np.zeros((n, rows, X.shape[1])), np.zeros((y.shape[1], n, rows, 1))
    patterns = np.zeros((len(terms) + 1, n, rows, rows))
    for i, (cells, basis) in enumerate(zip(members, bases, strict=True)):
        rank, rotated = basis.shape[1], basis.T @ y[cells]
        design[i, :rank], values[:, i, :rank, 0] = basis.T @ X[cells], rotated.T
        residual_squares += np.square(y[cells] - basis @ rotated).sum(axis=0)
        for k, Z in enumerate([np.eye(rank), *(basis.T @ term[cells] for term in terms)]):
            patterns[k, i, :rank, :rank] = Z @ Z.T
    return _Animals(design, values, patterns, residual_squares, cell_count - int(patterns[0].sum()))


def _solve_least_squares(animals: _Animals, variances: Array) -> tuple[Array, ...]:
    """Return Q and R of the whitened design, Q'y, the whitened residuals, and the whitening."""
    padding = np.eye(animals.X.shape[1]) - animals.patterns[0]
    covariance = np.tensordot(variances, animals.patterns, 1) + padding
    whiten = covariance**-0.5 if padding.shape[1] == 1 else np.linalg.inv(cholesky(covariance))
    X, y = whiten @ animals.X, whiten @ animals.y
    Q, triangle = np.linalg.qr(X.reshape(len(X), -1, X.shape[-1]))
    Q = Q.reshape(X.shape)
    fitted = (Q.mT @ y).sum(axis=1)
    return Q, triangle, fitted, y - Q @ fitted[:, None], whiten


def _estimate_variances(animals: _Animals, typical_cell_count: float) -> Array:
    """Return responses x variances by REML, through the Fellner-Schall fixed point.

    With few animals their variance is often estimated as zero, and those with most cells would
    decide the test. So they are taken to differ by at least the sampling error of a typical mean.
    """
    variances = np.ones((len(animals.y), len(animals.patterns)))
    for _ in range(_MAX_ITERATIONS):
        Q, _, _, residuals, whiten = _solve_least_squares(animals, variances)
        weighted, design = whiten.mT @ residuals, whiten.mT @ Q
        observed, expected = (
            np.tensordot(outer, animals.patterns, ([1, 2, 3], [1, 2, 3])) * variances
            for outer in (weighted @ weighted.mT, whiten.mT @ whiten - design @ design.mT)
        )
        observed[:, 0] += animals.residual_squares / variances[:, 0]
        expected[:, 0] += animals.residual_df
        change = np.where(expected > _ZERO, observed / np.maximum(expected, _ZERO), 1)
        previous, variances = variances, np.clip(variances * change, _ZERO, 1 / _ZERO)
        variances[:, 1:] = np.maximum(variances[:, 1:], variances[:, :1] / typical_cell_count)
        if np.all(np.abs(variances - previous) < _TOLERANCE * previous + 1e-6 * previous[:, :1]):
            break
    return variances


def _compute_robust_variance(
    Q: Array, residuals: Array, loadings: Array, groups: NDArray[np.intp]
) -> tuple[Array, Array, Array]:
    """Return each effect's CR2 variance, and its degrees of freedom by Satterthwaite and Welch."""
    complements, axes = np.linalg.eigh(
        np.eye(Q.shape[2]) - Q @ Q.mT
    )  # 1 less each animal's leverage
    inflation = np.where(complements > _ZERO, np.maximum(complements, _ZERO) ** -0.5, 0)
    weights = (axes * inflation[..., None, :]) @ axes.mT @ Q @ loadings[:, None]
    members = np.eye(groups.max() + 1)[groups]
    by_group = np.square((weights * residuals).sum(axis=2)).mT @ members
    variance = by_group.sum(axis=2)

    absorbed = np.moveaxis(Q.mT @ weights, 3, 1)  # responses x contrasts x animals x coefficients
    squared_weights, shared = np.square(weights).sum(axis=2).mT, np.square(absorbed).sum(axis=3)
    mean = (squared_weights - shared).sum(axis=2)
    squares = (squared_weights**2 - 2 * squared_weights * shared).sum(axis=2)
    squares += np.square(absorbed.mT @ absorbed).sum(axis=(2, 3))
    group_df = members.sum(axis=0) - 1
    welch_df = variance**2 / ((by_group**2 / np.maximum(group_df, 1)).sum(axis=2) + _TINY)
    # What rests on one animal alone leaves no residual, and its noise could not be measured.
    replicated = mean > _MIN_REPLICATED_FRACTION * np.square(loadings).sum(axis=1)
    variance, squares = (np.where(replicated, x, np.nan) for x in (variance, squares))
    return variance, mean**2 / squares, welch_df


def _compute_pooled_variance(
    variance: Array, df: Array, residuals: Array, loadings: Array
) -> tuple[Array, int, Array]:
    """Return each effect's variance if all animals are equally variable, and its df.

    The third value is the p-value of an F-test that the animals on which the effect rests most,
    those of the robust ``variance``, are no more variable than the rest.
    """
    df_all = max(residuals.shape[1] - loadings.shape[1], 1)
    pooled = np.square(residuals).sum(axis=(1, 2)) / df_all * np.square(loadings).sum(axis=1)
    share = np.clip(df * variance / np.maximum(df_all * pooled, _TINY), 0, 1)
    return pooled, df_all, special.betaincc(df / 2, np.maximum(df_all - df, _ZERO) / 2, share)
