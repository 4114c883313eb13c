"""Simulated counts with planted gene programs, for scoring a method against a known truth."""

from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray
from scipy import sparse

Generator = Literal["mixture", "gamma", "loglinear"]
_BLOCK_SIZE = 500  # cells drawn at a time, so that no cells x genes array is ever dense


def planted_programs(
    generator: Generator = "mixture",
    *,
    n_cells: int = 4000,
    n_genes: int = 5000,
    n_types: int = 6,
    depth: float = 2500,
    rare: float = 0.003,
    doublets: float = 0.04,
    batch_effect: float = 0.1,
    seed: int = 0,
) -> tuple[AnnData, pd.DataFrame]:
    """Simulate cell types, one of them rare, and an activity program that three of them share.

    Parameters
    ----------
    generator
        How the counts arise. ``"mixture"`` adds the programs and draws Poisson counts, as LDA
        assumes. ``"gamma"`` has graded fold changes in a tenth of all genes and negative binomial
        noise, after Splatter. ``"loglinear"`` multiplies the programs, and has log-normal noise and
        dropouts.
    n_cells
        The number of cells.
    n_genes
        The number of genes.
    n_types
        The number of cell types, including the rare one.
    depth
        The median number of UMIs in a cell.
    rare
        The fraction of all cells that are of the rare type.
    doublets
        The fraction of all cells that are doublets.
    batch_effect
        The standard deviation of each gene's log fold change in each of two batches.
    seed
        Random seed. The same seed gives the same counts.

    Returns
    -------
    tuple[anndata.AnnData, pandas.DataFrame]
        The cells x genes counts, with ``obs["batch"]``, and the cells' true participation. That has
        ``n_types`` + 1 columns: "type1", "type2" and so on, then "rare" and "activity".

    Examples
    --------
    >>> adata, truth = tf.simulate.planted_programs(n_cells=500, n_genes=1000, n_types=4)
    >>> list(truth.columns)
    ['type1', 'type2', 'type3', 'rare', 'activity']
    """
    rng = np.random.default_rng(seed)
    baseline = rng.lognormal(0, 1.4, n_genes)
    fold_changes = _draw_fold_changes(generator, baseline, n_types + 1, rng)
    programs = baseline * fold_changes
    programs /= programs.sum(axis=1, keepdims=True)

    type_indices = rng.choice(n_types - 1, n_cells, p=rng.dirichlet(np.full(n_types - 1, 4.0)))
    type_indices[: round(rare * n_cells)] = n_types - 1
    type_indices = rng.permutation(type_indices)
    activity = rng.uniform(0.1, 0.7, n_cells) * (type_indices < 3) * (rng.random(n_cells) < 0.3)
    truth = np.column_stack([np.eye(n_types)[type_indices] * (1 - activity[:, None]), activity])
    partner_indices = np.where(
        rng.random(n_cells) < doublets, rng.permutation(n_cells), np.arange(n_cells)
    )
    is_doublet = partner_indices != np.arange(n_cells)
    depths = rng.lognormal(np.log(depth), 0.4, n_cells) * np.where(is_doublet, 1.6, 1)
    batch = rng.integers(2, size=n_cells)
    batch_factors = rng.lognormal(0, batch_effect, (2, n_genes))

    def compute_profile(cells: NDArray[np.int_]) -> NDArray[np.float64]:
        if generator != "loglinear":
            return np.asarray(truth[cells] @ programs)
        rates = programs[type_indices[cells]] * fold_changes[-1] ** (activity[cells, None] / 0.7)
        return np.asarray(rates / rates.sum(axis=1, keepdims=True))

    blocks = []
    for cells in np.split(np.arange(n_cells), range(_BLOCK_SIZE, n_cells, _BLOCK_SIZE)):
        mean = (compute_profile(cells) + compute_profile(partner_indices[cells])) * batch_factors[
            batch[cells]
        ]
        mean *= (depths[cells] / mean.sum(axis=1))[:, None]
        if generator == "gamma":
            mean *= rng.gamma(4, 1 / 4, mean.shape)
        elif generator == "loglinear":
            mean *= rng.lognormal(-0.125, 0.5, mean.shape) * (rng.random(mean.shape) > 0.1) / 0.9
        blocks.append(sparse.csr_matrix(rng.poisson(mean).astype(np.int32)))

    obs = pd.DataFrame(
        {"batch": pd.Categorical.from_codes(batch, pd.Index(["a", "b"]))},
        index=[f"cell{i}" for i in range(n_cells)],
    )
    var = pd.DataFrame(index=[f"gene{i}" for i in range(n_genes)])
    names = [*(f"type{i + 1}" for i in range(n_types - 1)), "rare", "activity"]
    adata = AnnData(sparse.vstack(blocks, format="csr"), obs, var, uns={"simulated": True})
    return adata, pd.DataFrame((truth + truth[partner_indices]) / 2, index=obs.index, columns=names)


def _draw_fold_changes(
    generator: Generator,
    baseline: NDArray[np.float64],
    program_count: int,
    rng: np.random.Generator,
) -> NDArray[np.float64]:
    shape = (program_count, len(baseline))
    if generator == "gamma":
        effect_sizes = np.exp(
            np.abs(rng.normal(1.3, 0.7, shape)) * rng.choice([-1, 1], shape, p=[0.3, 0.7])
        )
        return np.where(rng.random(shape) < 0.1, effect_sizes, 1.0)
    if generator not in ("mixture", "loglinear"):
        raise ValueError(f"generator is {generator!r}; use 'mixture', 'gamma' or 'loglinear'.")
    fold_changes = rng.lognormal(0, 0.2, shape)
    # Each program has 2.5% of the genes as markers.
    program_of_gene = rng.integers(max(40, program_count), size=len(baseline))
    for program in range(program_count):
        is_marker = program_of_gene == program
        fold_changes[program, is_marker] *= rng.lognormal(np.log(10), 0.5, is_marker.sum())
    return fold_changes


def no_structure(
    *,
    n_cells: int = 2000,
    n_genes: int = 5000,
    depth: float = 2500,
    dispersion: float = 0.0,
    seed: int = 0,
) -> AnnData:
    """Simulate cells that differ only in depth and noise, as a negative control.

    All cells have the same expression profile, and their depths vary tenfold and more.

    Parameters
    ----------
    n_cells
        The number of cells.
    n_genes
        The number of genes.
    depth
        The median number of UMIs in a cell.
    dispersion
        With 0 the counts are Poisson. Otherwise they are negative binomial, with the variance
        ``mean + dispersion * mean ** 2``.
    seed
        Random seed. The same seed gives the same counts.

    Returns
    -------
    anndata.AnnData
        Cells x genes counts.

    Examples
    --------
    >>> noise = tf.simulate.no_structure(n_cells=500, n_genes=1000)
    >>> tf.select_k(noise).k
    1
    """
    rng = np.random.default_rng(seed)
    profile = rng.lognormal(0, 1.4, n_genes)
    depths = rng.lognormal(np.log(depth), 0.6, n_cells) / profile.sum()
    blocks = []
    for block in np.split(depths, range(_BLOCK_SIZE, n_cells, _BLOCK_SIZE)):
        mean = np.outer(block, profile)
        if dispersion:
            mean *= rng.gamma(1 / dispersion, dispersion, mean.shape)
        blocks.append(sparse.csr_matrix(rng.poisson(mean).astype(np.int32)))
    adata = AnnData(sparse.vstack(blocks, format="csr"), uns={"simulated": True})
    adata.obs_names = pd.Index([f"cell{i}" for i in range(n_cells)])
    adata.var_names = pd.Index([f"gene{i}" for i in range(n_genes)])
    return adata
