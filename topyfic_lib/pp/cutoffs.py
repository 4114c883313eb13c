"""Quality control thresholds that are estimated from the barcodes of one sample.

The thresholds are permissive, because an unusual cell type is easily misclassified as damaged.
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.ndimage import gaussian_filter1d
from scipy.signal import find_peaks
from scipy.stats import median_abs_deviation

_OUTLIER_DEVIATIONS = 5.0  # robust standard deviations from the median
_MIN_OUTLIER_FOLD_CHANGE = 10.0  # from the median, because cell types differ in depth
_MIN_MITO_THRESHOLD = 0.05  # no cell with a lower mitochondrial fraction is classified as dying
_DOUBLET_OUTLIER_DEVIATIONS = 4.0
_DOUBLET_THRESHOLD_RANGE = (0.15, 0.5)
# The first percentile of depth is below this number of UMIs, unless the file is already filtered.
_MAX_UNFILTERED_DEPTH = 100
_MIN_DEPTH_RATIO = 6  # median depth of the cells over that of the empty droplets
# Low-depth cells resemble empty droplets, so one of two further criteria must hold.
# 1. The barcodes below the knee have a low median depth, and are numerous and a large majority.
_MAX_LOW_DEPTH = 1000
_MIN_EMPTY_DROPLETS = 1000
_MIN_EMPTY_TO_CELL_RATIO = 3
# 2. They have a very low median depth, and are a minority or include debris with almost no UMIs.
#    This criterion does not apply to a targeted gene panel.
_MAX_VERY_LOW_DEPTH = 250
_MAX_DEBRIS_DEPTH = 10
_MAX_PANEL_GENES = 500
_MIN_CELLS = 20


def find_knee_threshold(n_counts: ArrayLike, n_genes: ArrayLike) -> float:
    """Return the depth under which barcodes are clearly empty droplets, or 1 if none are.

    That is the knee of the curve of depth against rank, where it falls most steeply on log scales.
    """
    depth = np.sort(np.asarray(n_counts, float))
    depth = depth[depth >= 1]
    if len(depth) < 2 * _MIN_CELLS or depth[len(depth) // 100] >= _MAX_UNFILTERED_DEPTH:
        return 1.0
    has_debris = depth[len(depth) // 100] <= _MAX_DEBRIS_DEPTH
    is_panel = np.max(np.asarray(n_genes)) <= _MAX_PANEL_GENES
    bin_edges = np.exp(np.arange(-0.05, np.log(depth[-_MIN_CELLS]) + 0.1, 0.1))
    log_rank = np.log(np.maximum(len(depth) - np.searchsorted(depth, bin_edges), 1))
    log_rank_drop = gaussian_filter1d(-np.diff(log_rank), 1.5, mode="nearest")
    knees = bin_edges[find_peaks(-np.log(log_rank_drop + 1e-4), prominence=0.15)[0]] * np.exp(0.05)
    for previous_knee, knee in reversed(list(zip([0, *knees], knees, strict=False))):
        lower_depths = depth[(depth >= previous_knee) & (depth < knee)]
        upper_depths = depth[depth >= knee]
        if not len(lower_depths):
            continue
        median_depth = np.median(lower_depths)
        if np.median(upper_depths) >= _MIN_DEPTH_RATIO * median_depth:
            min_count = max(_MIN_EMPTY_TO_CELL_RATIO * len(upper_depths), _MIN_EMPTY_DROPLETS)
            is_majority = len(depth) - len(upper_depths) >= min_count
            is_plausible = not is_panel and (has_debris or 2 * len(upper_depths) > len(depth))
            if (median_depth < _MAX_VERY_LOW_DEPTH and is_plausible) or (
                median_depth < _MAX_LOW_DEPTH and is_majority
            ):
                return float(np.ceil(knee))
    return 1.0


def compute_outlier_bounds(values: ArrayLike) -> tuple[float, float]:
    """Return the range outside which a cell's number of UMIs or genes is an outlier."""
    log_values = np.log(np.asarray(values, float))
    half_width = max(
        _OUTLIER_DEVIATIONS * median_abs_deviation(log_values, scale="normal"),
        np.log(_MIN_OUTLIER_FOLD_CHANGE),
    )
    log_bounds = np.median(log_values) + np.array([-half_width, half_width])
    lower_bound, upper_bound = np.exp(log_bounds).round()
    return float(lower_bound), float(upper_bound)


def _compute_upper_bound(values: ArrayLike, deviations: float) -> float:
    array = np.asarray(values, float)
    return float(np.median(array) + deviations * median_abs_deviation(array, scale="normal"))


def compute_mito_threshold(mito_fractions: ArrayLike) -> float:
    """Return the mitochondrial fraction at or above which a cell is an outlier."""
    upper_bound = _compute_upper_bound(mito_fractions, _OUTLIER_DEVIATIONS)
    return min(max(upper_bound, _MIN_MITO_THRESHOLD), 1.0)


def compute_cluster_mito_thresholds(metrics: pd.DataFrame, clusters: ArrayLike) -> pd.Series:
    """Return for each cell its cluster's mitochondrial limit, or 0 if the cluster may be dying.

    Some cell types, such as heart muscle, are rich in mitochondria. A dying cell has a high
    fraction because it has lost its other RNA. A cluster therefore gets a separate threshold only
    if its median non-mitochondrial count is at least half the median over all cells.
    """
    non_mito_counts = metrics["n_counts"] * (1 - metrics["mito_share"])
    groups = np.asarray(clusters)
    is_intact = non_mito_counts.groupby(groups).transform("median") >= non_mito_counts.median() / 2
    thresholds = metrics["mito_share"].groupby(groups).transform(compute_mito_threshold)
    return thresholds.where(is_intact, 0)


def compute_doublet_threshold(scores: pd.Series) -> float:
    """Return the Scrublet score above which a cell is an outlier among the sample's ``scores``."""
    if scores.isna().all():
        return np.nan
    upper_bound = _compute_upper_bound(scores.dropna(), _DOUBLET_OUTLIER_DEVIATIONS)
    return float(np.clip(upper_bound, *_DOUBLET_THRESHOLD_RANGE))
