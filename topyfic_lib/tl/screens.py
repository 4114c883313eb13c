"""Testing hundreds of targets against one control, as in a pooled screen.

Each replicate of a target, usually a guide, counts once and is weighted by its precision. The
variance between replicates is that of the control's and the target's own, so every p-value is
calibrated on the non-targeting guides. No matrix is larger than replicates x topics.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from .mixed_model import Estimates
from .units import Array, Observations, Units, encode_groups


def remove_covariates(
    values: Array, targets: pd.Series, covariates: pd.DataFrame
) -> tuple[Array, NDArray[np.bool_]]:
    """Subtract from cells x topics ``values`` the effects that ``covariates`` have within targets.

    Also marks each target but the first, the control, whose difference from it is confounded.
    """
    blocks = [
        encode_groups(column.cat.codes.to_numpy()).T
        if column.dtype == "category"
        else sparse.csr_array(((column - column.mean()) / (column.std() or 1)).to_numpy()[:, None])
        for _, column in covariates.items()
    ]
    if not blocks:
        return values, np.zeros(len(targets.cat.categories) - 1, bool)
    X = sparse.hstack(blocks, format="csr")
    members = encode_groups(targets.cat.codes.to_numpy(), len(targets.cat.categories))
    means = (members @ X).toarray() / np.maximum(members.sum(axis=1), 1)[:, None]
    eigenvalues, axes = np.linalg.eigh((X.T @ X).toarray() - means.T @ (members @ X))
    is_axis = eigenvalues > 1e-9 * len(values)
    products = axes[:, is_axis].T @ (X.T @ values - means.T @ (members @ values))
    predictions = X @ (axes[:, is_axis] @ (products / eigenvalues[is_axis, None]))
    predictions -= predictions.mean(axis=0)
    is_confounded = np.linalg.norm((means[1:] - means[0]) @ axes[:, ~is_axis], axis=1) > 1e-6
    return np.subtract(values, predictions, out=predictions), is_confounded


def estimate_target_effects(
    observations: Observations, units: Units, targets: pd.Series, is_confounded: NDArray[np.bool_]
) -> Estimates:
    """Compare each level of ``targets``, which labels the rows of ``units``, with the first."""
    values, codes = observations.values, targets.cat.codes.to_numpy()
    members = encode_groups(codes, len(targets.cat.categories))
    noise = observations.residual_squares / max(units.residual_df, 1)
    sampling_variances = noise / units.weights[:, None]
    controls = codes == 0
    # As in the mixed model, replicates differ by at least the sampling error of a typical mean.
    between = noise / np.median(units.weights) + 1e-18
    if controls.sum() > 1:
        excess = values[controls].var(axis=0, ddof=1) - sampling_variances[controls].mean(axis=0)
        between = np.maximum(between, excess)
    weights = 1 / (sampling_variances + between)

    totals = members @ weights
    totals[totals == 0] = np.nan
    means = members @ (weights * values) / totals
    squares = members @ (weights * np.square(values - means[codes]))
    level_df = members.sum(axis=1) - 1
    df = np.where(level_df[1:] + level_df[0] > 0, level_df[1:] + level_df[0], np.nan)[:, None]
    variance = (squares[1:] + squares[0]) / df * (1 / totals[1:] + 1 / totals[0])
    factors = members @ (weights**2 / units.weights[:, None]) / totals**2
    effect = means[1:] - means[0]
    effect[is_confounded] = variance[is_confounded] = np.nan
    df = np.broadcast_to(df, effect.shape)
    return Estimates(effect.T, np.sqrt(variance).T, df.T, (factors[1:] + factors[0]).T)
