"""The test of differential expression between topics: a p-value and a shrunken fold change.

A level ``x`` of `GeneLevels` is taken as a scaled and shifted Poisson count, whose variance at
another value ``x'`` is ``variance + noise * (x' - x)``. That gives each ratio of two levels a
profile likelihood. The p-value is the likelihood ratio test of no change. The fold change and
its interval come from the posterior under a prior that is learnt from all genes, a mixture of
normal distributions around zero (adaptive shrinkage; Stephens 2017).
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special, stats

from ..model.gene_levels import GeneLevels

Array = NDArray[np.float64]
_MIN_COUNTS = 3  # genes with fewer counts in both groups together could not be significant
# Bin edges of the grid of log2 fold changes: 0.1 apart near zero, and wider towards +-13.
_EDGES = 2 * np.sinh(np.linspace(-2.6, 2.6, 102))
_GRID = (_EDGES[1:] + _EDGES[:-1]) / 2
_PRIORS = np.diff(stats.norm.cdf(_EDGES, scale=2.0 ** np.arange(-4, 3)[:, None]))


class _PoissonLevel(NamedTuple):
    """Per gene, a level as a Poisson count with the mean ``(level + background) * exposure``."""

    level: Array
    background: Array
    exposure: Array

    @property
    def counts(self) -> Array:
        return (self.level + self.background) * self.exposure

    def compute_deviance(self, level: Array) -> Array:
        return np.asarray(
            2 * special.kl_div(self.counts, (level + self.background) * self.exposure)
        )


def estimate_fold_changes(
    levels: GeneLevels, topic: str, reference_topics: list[str]
) -> pd.DataFrame:
    """Test ``topic`` against the mean of ``reference_topics``, for genes with enough counts.

    Returns ``level``, ``other_level``, the log2 fold change ``M`` with its interval from ``low`` to
    ``high``, ``z``, ``p`` and ``fdr``. Genes are sorted by the end of their interval that is
    nearest to no change, from the most increased to the most decreased.
    """
    names = [topic, *reference_topics]
    level, variance, noise = (
        table[names].to_numpy(float) for table in (levels.level, levels.variance, levels.noise)
    )
    weights = np.zeros((2, len(names)))
    weights[0, 0] = 1
    weights[1, 1:] = 1 / len(reference_topics)
    means = weights @ level.T
    variances = weights**2 @ variance.T + 1e-30
    noises = weights**2 @ noise.T + 1e-30
    is_tested = (level / (noise + 1e-30)).sum(axis=1) >= _MIN_COUNTS
    backgrounds = np.maximum(variances / noises - means, 0)
    exposures = 1 / noises
    a, b = (
        _PoissonLevel(mean[is_tested, None], background[is_tested, None], exposure[is_tested, None])
        for mean, background, exposure in zip(means, backgrounds, exposures, strict=True)
    )
    # Topics that share cells have errors of opposite sign, which widens that of their difference.
    errors = np.sqrt(variance[is_tested]) * (weights[0] - weights[1])
    joint_variance = (errors @ levels.correlation.loc[names, names].to_numpy() * errors).sum(axis=1)
    inflation = np.maximum(joint_variance / variances.sum(axis=0)[is_tested], 1)
    deviance = _compute_profile_deviance(a, b, 2**_GRID) / inflation[:, None]

    df = max(levels.n_cells - levels.level.shape[1], 1)  # it matters for a few bulk samples
    # A few very abundant genes, such as haemoglobin, lower the counts per million of all others.
    # So any change between zero and that of the median well-expressed gene counts as no change.
    log_ratio = np.log2((a.level + 1) / (b.level + 1))[:, 0]
    total_level = (a.level + b.level)[:, 0]
    median_log_ratio = (
        np.median(log_ratio[total_level >= np.quantile(total_level, 0.8)])
        if len(total_level)
        else 0.0
    )
    null_min, null_max = sorted([0.0, median_log_ratio])
    is_null_bin = (_EDGES[1:] > null_min) & (_EDGES[:-1] < null_max)
    z = np.sign(log_ratio) * np.sqrt(deviance[:, is_null_bin].min(axis=1))
    p = 2 * stats.t.sf(np.abs(z), df)
    lower_bound, low, median, high, upper_bound = _compute_posterior_quantiles(
        -(df + 1) / 2 * np.log1p(deviance / df)
    )
    columns = {
        "level": a.level[:, 0],
        "other_level": b.level[:, 0],
        "M": median,
        "low": low,
        "high": high,
        "z": z,
        "p": p,
        "fdr": stats.false_discovery_control(p) if len(p) else p,
    }
    table = pd.DataFrame(columns, levels.level.index[is_tested].rename("gene"))
    # Sort by the end of the interval that is nearer to zero. The 99.9% interval is used first,
    # because among thousands of genes some 95% intervals exclude zero by chance.
    min_changes = np.maximum([lower_bound - null_max, low - null_max], 0)
    min_changes += np.minimum([upper_bound - null_min, high - null_min], 0)
    return table.iloc[np.lexsort([-z, -min_changes[1], -min_changes[0]])]


def _compute_profile_deviance(a: _PoissonLevel, b: _PoissonLevel, ratio: Array) -> Array:
    """Return genes x ratios: the deviance at the best pair of levels that has this ratio."""
    # Setting the likelihood's derivative to zero gives a quadratic equation in b's level.
    shift = a.background / ratio
    total = a.exposure * ratio + b.exposure
    half_linear_term = ((a.counts + b.counts) / total - shift - b.background) / 2
    constant_term = (a.counts * b.background + b.counts * shift) / total - shift * b.background
    level = np.maximum(
        half_linear_term + np.sqrt(np.maximum(half_linear_term**2 + constant_term, 0)), 1e-12
    )
    return np.maximum(a.compute_deviance(level * ratio) + b.compute_deviance(level), 0)


def _compute_posterior_quantiles(log_likelihood: Array) -> list[Array]:
    """Return each gene's 99.9% and 95% interval bounds and its median, in ascending order."""
    likelihood = np.exp(np.maximum(log_likelihood - log_likelihood.max(axis=1)[:, None], -200))
    evidence = likelihood @ _PRIORS.T
    mixture = np.ones(len(_PRIORS))
    for _ in range(50):  # EM for the prior
        # A pseudocount of 1 per component keeps prior mass on unobserved large changes.
        mixture = mixture * (1 / (evidence @ mixture) @ evidence) + 1
    posterior = likelihood * (mixture @ _PRIORS)
    posterior /= posterior.sum(axis=1, keepdims=True)
    cumulative = posterior.cumsum(axis=1)
    genes = np.arange(len(posterior))
    quantiles = []
    for probability in (0.0005, 0.025, 0.5, 0.975, 0.9995):
        bin_index = np.argmax(cumulative >= probability, axis=1)
        excess_fraction = (cumulative[genes, bin_index] - probability) / posterior[genes, bin_index]
        quantiles.append(_EDGES[bin_index + 1] - excess_fraction * np.diff(_EDGES)[bin_index])
    return quantiles
