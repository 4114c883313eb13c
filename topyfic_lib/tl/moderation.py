"""Sharing variance between topics by empirical Bayes, as limma does between genes (Smyth 2004).

limma is an R package, and assumes one residual df and a trend that is fitted to thousands of
genes. Here each topic has its own df, and its trend is its known sampling variance.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special

Array = NDArray[np.float64]


def predict_variances(variances: Array, sampling_variances: Array) -> Array:
    """Return each topic's ``sampling_variances`` plus the median variance between replicates."""
    excess = (variances - sampling_variances)[np.isfinite(variances)]
    between_replicates = max(float(np.median(excess)), 0) if len(excess) else 0
    return np.nan_to_num(sampling_variances) + between_replicates + 1e-12


def shrink_variances(
    variances: Array, df: Array, trend: Array, max_prior_df: float
) -> tuple[Array, Array]:
    """Shrink ``variances`` with ``df`` towards a multiple of ``trend``; also return the new df.

    The prior is a scaled inverse chi-square distribution that is fitted by the moments of the
    logarithms. It has at most ``max_prior_df``. A variance that is NaN stays so.
    """
    is_known = variances > 0
    if is_known.sum() < 2 or max_prior_df <= 0:
        return variances, df
    half_df = df[is_known] / 2
    logs = np.log((variances / trend)[is_known]) - special.digamma(half_df) + np.log(half_df)
    excess = logs.var(ddof=1) - special.polygamma(1, half_df).mean()

    def compute_misfit(prior_df: float) -> float:
        return float(special.polygamma(1, prior_df / 2) - excess)

    prior_df = max_prior_df
    if compute_misfit(max_prior_df) < 0:
        prior_df = optimize.brentq(compute_misfit, 1e-3, max_prior_df)
    scale = np.exp(logs.mean() + special.digamma(prior_df / 2) - np.log(prior_df / 2))
    return (prior_df * scale * trend + df * variances) / (prior_df + df), prior_df + df
