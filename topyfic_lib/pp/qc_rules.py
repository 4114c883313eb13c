"""The rules of quality control, which `clean`, `make check` and the notebook all apply."""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import pandas as pd

from ..columns import get_column
from ..errors import InputError, format_unknown_name_error


class Comparison(NamedTuple):
    """The operator of a rule's ``sign``, and its description in `Filters.summary`."""

    compare: Callable[[Any, Any], Any]
    description: str


KEPT = "kept"
SIGNS = {
    "<": Comparison(operator.lt, "under"),
    "<=": Comparison(operator.le, "at most"),
    ">": Comparison(operator.gt, "over"),
    ">=": Comparison(operator.ge, "at least"),
}
LIMIT_OF_RULE = {
    "too few UMIs": "min_counts",
    "having no counts": "min_counts",
    "too many UMIs": "max_counts",
    "too few genes": "min_genes",
    "a high mitochondrial share": "max_mito",
    "a high doublet score": "max_doublet_score",
    "lying in a cluster of doublets": "max_cluster_doublets",
}


def evaluate_rule(obs: pd.DataFrame, rule: Any) -> Any:
    """Return the mask of the cells that ``rule``, a mask or ``(column, sign, limit)``, removes."""
    if not isinstance(rule, tuple):
        return rule
    column, sign, limit = rule
    if sign not in SIGNS:
        raise InputError(format_unknown_name_error("sign", sign, SIGNS))
    return SIGNS[sign].compare(get_column(obs, column), pd.Series(limit, obs.index, float))


def make_depth_rules(obs: pd.DataFrame, limits: pd.DataFrame) -> dict[str, Any]:
    """Return the rules that remove barcodes with too few or too many UMIs, or too few genes.

    Parameters
    ----------
    obs
        A row per barcode, with the columns of `cell_metrics`.
    limits
        Each barcode's limits, from `qc_limits`.

    Returns
    -------
    dict
        The rules by their reason, for `Filters.drop`.

    Examples
    --------
    >>> adata.obs = adata.obs.assign(**tf.pp.cell_metrics(adata))
    >>> rules = tf.pp.make_depth_rules(adata.obs, tf.pp.qc_limits(adata.obs, tf.pp.Limits()))
    >>> kept = tf.pp.Filters(adata).drop(adata, rules)
    """
    return {
        "too few UMIs": ("n_counts", "<", limits["min_counts"]),
        "having no counts": obs["n_counts"] == 0,
        "too many UMIs": ("n_counts", ">", limits["max_counts"]),
        "too few genes": ("n_genes", "<=", limits["min_genes"]),
    }


def make_mito_rules(max_mito: pd.Series | float) -> dict[str, Any]:
    """Return the rule that removes dying cells.

    Parameters
    ----------
    max_mito
        The mitochondrial share from which a cell is removed, for all cells or for each.

    Returns
    -------
    dict
        The rule by its reason, for `Filters.drop`.

    Examples
    --------
    >>> adata.obs = adata.obs.assign(**tf.pp.cell_metrics(adata))
    >>> kept = tf.pp.Filters(adata).drop(adata, tf.pp.make_mito_rules(0.1))
    """
    return {"a high mitochondrial share": ("mito_share", ">=", max_mito)}


def make_doublet_rules(doublets: pd.DataFrame) -> dict[str, Any]:
    """Return the rules that remove doublets. They need ``obs["doublet_score"]``.

    Parameters
    ----------
    doublets
        The result of `call_doublets`.

    Returns
    -------
    dict
        The rules by their reason, for `Filters.drop`.

    Examples
    --------
    >>> doublets = tf.pp.call_doublets(adata, adata.obs["cell_type"])
    >>> adata.obs["doublet_score"] = doublets["score"]
    >>> kept = tf.pp.Filters(adata).drop(adata, tf.pp.make_doublet_rules(doublets))
    """
    max_score = doublets["limit"].mask(doublets["exempt"]).rename("max_doublet_score")
    return {
        "a high doublet score": ("doublet_score", ">", max_score),
        "lying in a cluster of doublets": doublets["in_rich_cluster"],
    }
