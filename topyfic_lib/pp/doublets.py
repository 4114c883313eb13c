"""Finding barcodes that hold two cells."""

import warnings
from functools import reduce
from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_matrix

from ..columns import get_column
from ..errors import issue_warning, list_names
from ..io.counts import Counts, subsample_indices
from ..io.resolve import resolve_counts
from .cutoffs import compute_doublet_threshold
from .likelihood_gain import compute_log_likelihood_gain
from .normalise import sum_by_group
from .scanpy_cache import enable_sparse_kernel_cache

MIN_FOR_SCRUBLET = 100
_MIN_SINGLE_TYPE_FRACTION = (
    0.75  # of a cell's counts: halfway between an even doublet and a single cell
)
_MIN_CLUSTER_SIZE = 30  # cells; fewer give too rough a profile
_MAX_HELD_OUT, _GAIN_QUANTILE = 500, 0.99  # singlets that set the threshold of the gain


def call_doublets(
    adata: AnnData | Counts,
    clusters: ArrayLike,
    limit: float | Literal["auto"] = "auto",
    *,
    most_in_cluster: float | None = 0.5,
    sample: str = "sample",
) -> pd.DataFrame:
    """Score each sample's cells with `scanpy.pp.scrublet`, and say what limit applies to each.

    Parameters
    ----------
    adata
        Cells x genes raw counts. A sample of under 100 cells gets no scores, and a warning.
    clusters
        Each cell's cluster, over all samples.
    limit
        The highest score that a single cell may have. With "auto", each sample's scores set it, and
        a cell is exempt if a single cluster explains three quarters of its counts, or if no
        mixture of the clusters explains it, as for a very rare type.
    most_in_cluster
        A cluster is rich in doublets if a larger share of its cells is above the limit.
    sample
        The column of ``obs`` that names each cell's sample.

    Returns
    -------
    pandas.DataFrame
        For each cell its ``score``, its sample's ``limit``, whether it is ``exempt`` from that, and
        whether it is under the limit but ``in_rich_cluster`` and not of a rare type.

    Examples
    --------
    >>> doublets = tf.pp.call_doublets(adata, adata.obs["cell_type"])
    >>> called = (doublets["score"] > doublets["limit"]) & ~doublets["exempt"]
    """
    counts = adata if isinstance(adata, Counts) else resolve_counts(adata)
    samples, groups = (
        get_column(counts.obs, sample).astype(str),
        pd.factorize(np.asarray(clusters))[0],
    )
    scores = _score_doublets_by_sample(counts, samples)
    sample_limits = scores.groupby(samples.to_numpy()).transform(compute_doublet_threshold)
    table = pd.DataFrame({"score": scores, "limit": sample_limits if limit == "auto" else limit})
    is_high = (scores > table["limit"]).to_numpy()
    share = pd.Series(is_high, dtype=float).where(scores.notna().to_numpy()).groupby(groups)
    is_in_rich_cluster = (share.transform("mean") > (most_in_cluster or 1)).to_numpy() & ~is_high
    exempt, is_singlet = np.zeros(len(is_high), bool), ~is_high & ~is_in_rich_cluster
    if limit == "auto" and is_high.any() and is_singlet.any():
        suspects, singlets = counts.select_cells(~is_singlet), counts.select_cells(is_singlet)
        of_one_type, of_rare_type = _compare_with_clusters(suspects, singlets, groups[is_singlet])
        exempt[~is_singlet] = of_rare_type | of_one_type & is_high[~is_singlet]
    return table.assign(exempt=exempt & is_high, in_rich_cluster=is_in_rich_cluster & ~exempt)


def _score_doublets_by_sample(counts: Counts, sample: pd.Series) -> pd.Series:
    """Run Scrublet on each sample. One of under 100 cells gets no scores, and a warning."""
    samples, names = pd.factorize(sample, sort=True)
    scores, sizes = np.full(len(counts), np.nan), np.bincount(samples)
    for number in np.flatnonzero(sizes >= MIN_FOR_SCRUBLET):
        cells = np.flatnonzero(samples == number)
        # Scrublet's neighbour search is quadratic, so a huge sample is scored in random parts.
        for part in np.array_split(
            np.random.default_rng(0).permutation(cells), len(cells) // 8000 + 1
        ):
            scores[np.sort(part)] = _run_scrublet(counts.select_cells(np.sort(part)).load_matrix())
    if len(small_samples := names[sizes < MIN_FOR_SCRUBLET]):
        issue_warning(
            f"Too few cells for Scrublet in {list_names(small_samples)}; "
            "no doublets were sought there."
        )
    return pd.Series(scores, counts.obs.index, name="doublet_score")


def _run_scrublet(X: csr_matrix) -> pd.Series:
    import scanpy as sc

    enable_sparse_kernel_cache()
    part = AnnData(X.astype(np.float64))  # in float32, the scores depend on the processor
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of the simulated doublets' names, and empty ones
        # Without centring, Scrublet keeps the matrix sparse.
        options = {"mean_center": False, "threshold": 0.2, "use_approx_neighbors": False}
        # The rate of a droplet run of 10,000 cells. Under Scrublet's own 0.1, or with its few
        # neighbours in a small sample, a limit of 0.2 removes a sixth of a cell type by chance.
        options["expected_doublet_rate"] = 0.075
        options["n_neighbors"] = max(18, round(X.shape[0] ** 0.5 / 2))
        components = int(np.clip(X.shape[1] // 40, 2, 30))
        sc.pp.scrublet(part, n_prin_comps=components, verbose=False, **options)
    return pd.Series(part.obs["doublet_score"])


def _compare_with_clusters(
    suspects: Counts, singlets: Counts, clusters: NDArray[np.integer]
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Mark the ``suspects`` that one cluster of ``singlets`` explains, and those no mixture does.

    Scrublet scores a type highly if a sample has few cells of it, because their nearest neighbours
    are then their own simulated doublets. Clusters pool the samples, so they do hold such a type,
    unless it is rarer still. Its cells then fit the clusters worse than any doublet of them would.
    """
    sizes = np.bincount(clusters)
    usable = np.flatnonzero(sizes[clusters] >= min(_MIN_CLUSTER_SIZE, sizes.max()))
    held_out = usable[subsample_indices(len(usable), min(_MAX_HELD_OUT, len(usable) // 5))]
    training_cells = np.setdiff1d(usable, held_out)
    groups, names = pd.factorize(clusters[training_cells])
    parts = singlets.select_cells(training_cells).map_chunks(
        lambda X, cells: sum_by_group(X, groups[cells], len(names))
    )
    sums = reduce(np.add, parts)
    # A pseudocount that averages 0.1 per gene keeps zeros out of the profiles of small clusters.
    sums += 0.1 * sums.mean(axis=0) / sums.mean() + 1e-9
    profiles = sums / sums.sum(axis=1, keepdims=True)

    def fit_mixture(cell: csr_matrix) -> tuple[float, float]:
        """Return the largest cluster's fraction, and the cell's log-likelihood gain."""
        expected, shares, x = profiles[:, cell.indices], np.ones(len(names)), cell.data
        total = max(x.sum(), 1)
        for _ in range(50):  # EM for a mixture of the profiles
            shares *= expected @ (x / (shares @ expected)) / total
        return float(shares.max()), float(compute_log_likelihood_gain(cell, shares @ expected)[0])

    def fit_mixtures(counts: Counts) -> NDArray[np.float64]:
        return np.vstack(list(counts.map_chunks(lambda X, _: [fit_mixture(cell) for cell in X]))).T

    share, gains = fit_mixtures(suspects)
    gain_threshold = (
        np.quantile(fit_mixtures(singlets.select_cells(held_out))[1], _GAIN_QUANTILE)
        if len(held_out)
        else np.inf
    )
    return share > _MIN_SINGLE_TYPE_FRACTION, gains > gain_threshold
