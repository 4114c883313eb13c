"""Finding the shifts within a cell type that ambient RNA could explain.

Each droplet also holds some RNA of the sample's other cells. If that is a fraction rho of its
counts, its participation is ``(1 - rho) * theta + rho * ambient``, where ``ambient`` is the mean
over the sample. Samples differ in rho, and so may conditions.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .units import Array, Units, encode_groups

MAX_AMBIENT_FRACTION = 0.3
_TRACE_SHARE = 0.005  # the prior gives about this much of any topic to a shallow cell
_SAFETY_FACTOR = 3  # on the change of rho, as inference does not respond to it in proportion


def estimate_ambient_profiles(values: Array, obs: pd.DataFrame, keys: Sequence[str]) -> Array:
    """Return for each cell the mean of ``values`` over its sample, weighted by depth if known.

    The samples are the column ``sample`` of ``obs``, divided further by the columns ``keys``.
    """
    columns = list(dict.fromkeys([*obs.filter(["sample"]), *keys]))
    samples = obs.groupby(columns, observed=True, dropna=False).ngroup().to_numpy()
    depths = obs["n_counts"].fillna(0).to_numpy(float) if "n_counts" in obs else np.ones(len(obs))
    members = encode_groups(samples) * (depths + 1e-9)
    return np.asarray((members @ values / members.sum(axis=1)[:, None])[samples])


def mark_foreign_topics(
    units: Units, ambient: Array, sides: Sequence[NDArray[np.bool_]]
) -> NDArray[np.bool_]:
    """Mark the topics of which no side has more than the rows x topics ``ambient`` could give."""
    excess = units.weights[:, None] * (units.means - MAX_AMBIENT_FRACTION * ambient - _TRACE_SHARE)
    return np.asarray(np.all([excess[side].sum(axis=0) <= 0 for side in sides], axis=0))


def predict_ambient_changes(
    units: Units, ambient: Array, sides: Sequence[NDArray[np.bool_]], effects: Array
) -> Array:
    """Return the largest log fold change of each topic that ambient RNA accounts for.

    The change of rho is estimated from the differences ``effects`` of the foreign topics.
    """
    is_foreign = mark_foreign_topics(units, ambient, sides)
    side_means = [np.average(units.means[side], 0, units.weights[side]) for side in sides]
    means = np.maximum(np.min(side_means, axis=0), 1e-12)
    profile = units.weights @ ambient / units.weights.sum()
    change = effects[is_foreign].sum() / max((profile - means)[is_foreign].sum(), 1e-12)
    return np.asarray(np.sign(change) * np.log1p(_SAFETY_FACTOR * abs(change) * profile / means))
