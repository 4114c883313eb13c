"""Summaries of samples before any topic model (the paper's Fig. 1)."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData
from sklearn.decomposition import PCA

from ..columns import convert_to_categories, get_column, join_columns
from ..errors import InputError
from ..io.resolve import resolve_counts
from ..pp.normalise import sum_by_group


def cells_per_group(obs: pd.DataFrame, by: Sequence[str], split: str | None = None) -> pd.DataFrame:
    """Count the cells of each group.

    Parameters
    ----------
    obs
        The cells' annotation, such as ``adata.obs``.
    by
        The columns that together name a group. A missing value counts as the level "unknown".
    split
        A further column, whose levels are counted separately.

    Returns
    -------
    pandas.DataFrame
        The number of cells, as groups x levels of ``split``. Without ``split`` there is one column,
        "all".

    Examples
    --------
    >>> table = tf.tl.cells_per_group(adata.obs, ["genotype"], split="sex")
    """
    return pd.crosstab(join_columns(obs, by), join_columns(obs, [split] if split else []))


def proportions(
    obs: pd.DataFrame, by: Sequence[str], *, label: str = "cell_type", only: Sequence[str] = ()
) -> pd.DataFrame:
    """Compute the cell type composition of each group.

    Parameters
    ----------
    obs
        The cells' annotation, such as ``adata.obs``.
    by
        The columns that together name a group.
    label
        The column of cell types.
    only
        Return only these cell types. Their shares are still shares of all the group's cells.

    Returns
    -------
    pandas.DataFrame
        Groups x cell types, as shares of each group's cells.

    Examples
    --------
    >>> shares = tf.tl.proportions(adata.obs, ["genotype", "sex"])
    """
    cell_counts = cells_per_group(obs, by, label)
    fractions = cell_counts.div(cell_counts.sum(axis=1), axis=0)
    return pd.DataFrame({name: get_column(fractions, name) for name in only or fractions.columns})


def median_depths(obs: pd.DataFrame, by: str, *, label: str = "cell_type") -> pd.DataFrame:
    """Compare the sequencing depth of each cell type between groups.

    Parameters
    ----------
    obs
        The cells' annotation, with the column ``n_counts`` of `pp.cell_metrics`.
    by
        The column that names each cell's group.
    label
        The column of cell types.

    Returns
    -------
    pandas.DataFrame
        A row per cell type. There is a column for each level of ``by``, with the median number of
        UMIs, and a last column with the type's ``n_cells`` over all levels.

    Examples
    --------
    >>> medians = tf.tl.median_depths(adata.obs, "genotype")
    """
    keys = [join_columns(obs, label), join_columns(obs, by)]
    medians = get_column(obs, "n_counts").groupby(keys, observed=True).median().unstack()
    return medians.set_axis(list(medians.columns), axis=1).assign(n_cells=keys[0].value_counts())


def pseudobulk(adata: AnnData, by: str | Sequence[str], *, raw: bool = False) -> pd.DataFrame:
    """Sum the counts of the cells of each group.

    Parameters
    ----------
    adata
        Cells x genes raw counts. It is not changed.
    by
        The columns of ``obs`` that together name a group, such as the mouse and the cell type.
    raw
        Return the unnormalised sums, which are the input of edgeR and PyDESeq2.

    Returns
    -------
    pandas.DataFrame
        Groups x genes, as log2(counts per million + 1) or, with ``raw``, as counts.

    Examples
    --------
    >>> tf.tl.pseudobulk(adata, ["mouse", "cell_type"], raw=True).T.to_csv("for_edgeR.csv")
    """
    counts = resolve_counts(adata)
    groups = join_columns(counts.obs, by).cat
    codes = groups.codes.to_numpy()
    group_count = len(groups.categories)
    sums = sum(
        counts.map_chunks(
            lambda X, cells: sum_by_group(X.astype(float), codes[cells], group_count)
        ),
        np.zeros((group_count, len(counts.var))),
    )
    if raw:
        values = sums.astype(np.int64) if np.all(sums == np.round(sums)) else sums
    else:
        values = np.log2(1e6 * sums / np.maximum(sums.sum(axis=1, keepdims=True), 1e-12) + 1)
    return pd.DataFrame(values, groups.categories.rename("sample"), counts.var.index)


def pseudobulk_pca(bulk: pd.DataFrame) -> pd.DataFrame:
    """Find the principal components of pseudobulk samples.

    Parameters
    ----------
    bulk
        Samples x genes, from `pseudobulk`, with at least three samples. Genes that stay under one
        count per million in every sample are left out.

    Returns
    -------
    pandas.DataFrame
        Samples x components, with as many components as explain 95% of the variance, and at least
        two. Each column's name gives its share of the variance, as in "PC1 (42.0%)".

    Examples
    --------
    >>> scores = tf.tl.pseudobulk_pca(tf.tl.pseudobulk(adata, "sample"))
    """
    if len(bulk) < 3:
        raise InputError(f"A PCA needs at least 3 samples, but bulk has {len(bulk)}.")
    pca = PCA(svd_solver="full")
    scores = pca.fit_transform(bulk.loc[:, bulk.max() >= 1].to_numpy())
    variance_ratios = pca.explained_variance_ratio_
    component_count = max(int(np.searchsorted(variance_ratios.cumsum(), 0.95)) + 1, 2)
    names = [
        f"PC{i + 1} ({ratio:.1%})" for i, ratio in enumerate(variance_ratios[:component_count])
    ]
    return pd.DataFrame(scores[:, :component_count], bulk.index, names)


def sample_traits(obs: pd.DataFrame, by: Sequence[str], traits: Sequence[str]) -> pd.DataFrame:
    """Look up the traits of each pseudobulk sample.

    Parameters
    ----------
    obs
        The cells' annotation, such as ``adata.obs``.
    by
        The columns that together name a sample, as in `pseudobulk`.
    traits
        The columns to look up.

    Returns
    -------
    pandas.DataFrame
        Samples x traits, as text. A value is "mixed" where the cells of a sample differ in it.

    Examples
    --------
    >>> traits = tf.tl.sample_traits(adata.obs, ["sample"], ["genotype", "sex"])
    """
    groups = (
        convert_to_categories(obs, traits).astype(str).groupby(join_columns(obs, by), observed=True)
    )
    return groups.first().where(groups.nunique() == 1, "mixed")


def explained_by_traits(scores: pd.DataFrame, traits: pd.DataFrame) -> pd.DataFrame:
    """Measure how much of each principal component each trait explains.

    Parameters
    ----------
    scores
        Samples x components, from `pseudobulk_pca`.
    traits
        Samples x traits, from `sample_traits`.

    Returns
    -------
    pandas.DataFrame
        Traits x components: the share of a component's variance that lies between the trait's
        levels.

    Examples
    --------
    >>> scores = tf.tl.pseudobulk_pca(tf.tl.pseudobulk(adata, "sample"))
    >>> traits = tf.tl.sample_traits(adata.obs, ["sample"], ["genotype", "sex"])
    >>> explained = tf.tl.explained_by_traits(scores, traits)
    """
    between_variances = {
        trait: scores.groupby(traits[trait], observed=True).transform("mean").var()
        for trait in traits
    }
    return (pd.DataFrame(between_variances).T / scores.var()).rename_axis("trait")
