"""Fold changes between conditions, relative to the topics or cell types that do not change.

Shares sum to 1, so a rise in one lowers all others by a common factor. Each topic's share is
therefore divided by a reference: the sum of the other topics whose effects are near the median one
(compare LinDA; Zhou et al. 2022). If no topic stands out, that is the logit of the share. A mean of
logarithms would be lower in the group whose replicates vary more, and make every topic seem higher
there.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .mixed_model import Estimates
from .moderation import predict_variances, shrink_variances
from .units import Array, Observations, Units, transform_to_log

Mask = NDArray[np.bool_]
Estimator = Callable[[Observations], Estimates]
MAX_REFERENCE_DEVIATION = 1.5  # from the median effect, in standard errors
MAX_STABLE_DEVIATION = 3.0  # beyond this, a topic has clearly changed
MAX_PRIOR_DF = 16
# A topic is present if its mean reaches this, or half of an even share if that is lower,
_MIN_MEAN_SHARE = 0.02
_MIN_TYPICAL_SHARE = 0.25  # or if it has this share of the cells that most of its counts are in


class RelativeChanges(NamedTuple):
    """Natural logarithms of fold changes. The first four fields are topics x contrasts."""

    effect: Array
    error: Array
    df: Array
    share_effect: Array  # the change of the share itself, without a reference
    log_shares: Array  # rows x topics
    is_present: Mask  # per topic: whether it could serve as a reference
    is_reference: Mask  # topics x contrasts
    has_stable_majority: Mask  # per contrast: whether most topics change by the same factor


def mark_present_topics(units: Units) -> Mask:
    """Mark the topics that these cells use. The others' traces follow depth and contamination."""
    means = units.overall_means
    squares = units.squares.sum(axis=0) + units.weights @ np.square(units.values)
    typical_shares = squares / np.maximum(means * units.weights.sum(), 1e-12)
    threshold = min(_MIN_MEAN_SHARE, 0.5 / len(means))
    return np.asarray((means >= threshold) | (typical_shares >= _MIN_TYPICAL_SHARE))


def compute_central_effects(effects: Array) -> Array:
    """Return each column's median; of two middle values, the one that is nearer to zero.

    If half of the topics move against the other half, one half is thus the reference, and the
    shift is reported once.
    """
    ranked = np.sort(np.nan_to_num(effects), axis=0)
    lower, upper = ranked[(len(ranked) - 1) // 2], ranked[len(ranked) // 2]
    return np.where(np.abs(lower) < np.abs(upper), lower, upper)


def _compute_trends(estimates: Estimates, observations: Observations, units: Units) -> Array:
    """Return topics x contrasts variances, as the cells and the other topics predict them."""
    noise = observations.residual_squares / max(units.residual_df, 1)
    sampling_variances = estimates.noise_factor * noise[:, None]
    pairs = zip(estimates.error.T**2, sampling_variances.T, strict=True)
    return np.column_stack([predict_variances(*pair) for pair in pairs])


def _measure_deviations(effects: Array, variances: Array, is_present: Mask) -> Array:
    """Return each effect's distance from the median in standard errors, or inf if absent."""
    deviations = np.abs(np.nan_to_num(effects) - compute_central_effects(effects[is_present]))
    return np.where(is_present[:, None], deviations / np.sqrt(variances), np.inf)


def _select_references(deviations: Array) -> Mask:
    """Mark each contrast's reference, which has at least half of the topics that are present.

    Of two topics, only one is the reference.
    """
    present_count = np.isfinite(deviations[:, 0]).sum()
    ranks = deviations.argsort(axis=0, kind="stable").argsort(axis=0)
    is_near = (deviations < MAX_REFERENCE_DEVIATION) & (present_count > 2)
    return np.asarray(is_near | (ranks < (present_count + 1) // 2))


def divide_by_reference(log_shares: Array, is_reference: Mask) -> Array:
    """Return the rows x topics log ratios to the sum of the other topics of the reference."""
    if is_reference.sum() < 2:
        return np.asarray(log_shares - log_shares @ is_reference[:, None])
    shares = np.exp(log_shares) * is_reference
    return np.asarray(log_shares - np.log(shares @ (1 - np.eye(len(is_reference)))))


def _moderate_errors(estimates: Estimates, trends: Array, topic_count: int) -> tuple[Array, Array]:
    # Two topics have one variance, that of their ratio, so there is none to share.
    max_prior_df = min(3 * (topic_count - 2), MAX_PRIOR_DF)
    variances = np.where(estimates.error > 1e-9, estimates.error**2, np.nan)
    columns = zip(variances.T, estimates.df.T, trends.T, strict=True)
    variances, df = np.transpose([shrink_variances(*x, max_prior_df) for x in columns], (1, 2, 0))
    return np.sqrt(variances), df


def estimate_relative_changes(
    units: Units, estimate: Estimator, is_present: Mask | None, ranks: Array
) -> RelativeChanges:
    """Estimate each contrast of ``estimate`` on the log scale.

    ``is_present`` marks the topics that may be the reference. It is None if the columns are not a
    whole composition, and their own fold changes are then estimated. Of two topics, the reference
    is the one with the higher of ``ranks`` or, at a tie, the one whose share changes less.
    """
    logs = transform_to_log(units)
    shares = estimate(logs)
    trends = _compute_trends(shares, logs, units)
    if is_present is None:
        error, df = _moderate_errors(shares, trends, len(trends))
        is_reference = np.zeros(trends.shape, bool)
        masks = np.ones(len(trends), bool), is_reference, ~is_reference[0]
        return RelativeChanges(shares.effect, error, df, shares.effect, logs.values, *masks)

    deviations = _measure_deviations(shares.effect, trends, is_present)
    present_count = int(is_present.sum())
    stable_counts = (deviations < MAX_STABLE_DEVIATION).sum(axis=0)
    has_majority = (stable_counts > present_count / 2) | (present_count <= 2)
    if present_count == 2:
        sizes = np.nansum(np.abs(shares.effect), axis=1)
        deviations[is_present] = 1
        deviations[np.lexsort([sizes, -ranks, ~is_present])[0]] = 0
    is_reference = _select_references(deviations)

    effect, error, df = np.empty((3, *trends.shape))
    for reference in np.unique(is_reference, axis=1).T:
        contrasts = (is_reference == reference[:, None]).all(axis=0)
        weights = units.overall_means * reference / (units.overall_means @ reference)
        squares = logs.residual_squares + logs.residual_squares @ weights**2
        ratios = Observations(divide_by_reference(logs.values, reference), squares)
        estimates = Estimates(*(field[:, contrasts] for field in estimate(ratios)))
        effect[:, contrasts] = estimates.effect
        error[:, contrasts], df[:, contrasts] = _moderate_errors(
            estimates, _compute_trends(estimates, ratios, units), present_count
        )
    masks = is_present, is_reference, has_majority
    return RelativeChanges(effect, error, df, shares.effect, logs.values, *masks)
