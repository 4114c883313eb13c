"""Removing cells by rules, with a record of what each rule did."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike

from ..errors import InputError
from .genes import FRACTION_METRICS
from .qc import count_losses
from .qc_rules import KEPT, SIGNS, evaluate_rule

UNRECORDED_RULE = "another filter"


class Filters:
    """Removes cells by named rules, and records which rule removed each barcode.

    Parameters
    ----------
    adata
        All barcodes, before any filter. Their names must be unique.

    Attributes
    ----------
    fate : pandas.Series
        For each barcode, the first rule that removed it, or "kept".
    limits : dict
        For each rule that had a limit, the value that was applied to each cell.

    Examples
    --------
    >>> adata.obs["n_genes"] = tf.pp.cell_metrics(adata)["n_genes"]
    >>> filters = tf.pp.Filters(adata)
    >>> kept = filters.drop(adata, {"too few genes": ("n_genes", "<", 200)})
    """

    def __init__(self, adata: AnnData) -> None:
        if adata.obs_names.has_duplicates:
            raise InputError("Barcodes must have unique names; call obs_names_make_unique().")
        self.fate = pd.Series(KEPT, adata.obs_names, object, "fate")
        self.limits: dict[str, pd.Series] = {}
        self._limit_descriptions: dict[str, str] = {}

    def drop(self, adata: AnnData, rules: Mapping[str, Any]) -> AnnData:
        """Remove the cells that any of the rules selects.

        Parameters
        ----------
        adata
            The cells that remain after earlier filters.
        rules
            The rules, keyed by a description of the reason. A rule is either a mask that is True
            for the cells to remove, or ``(column, sign, limit)``, such as
            ``("n_genes", "<", 200)``. The limit is a number or a Series indexed by cell name. A
            missing limit removes no cell.

        Returns
        -------
        anndata.AnnData
            A copy of the remaining cells.

        Examples
        --------
        >>> other_type = adata.obs["cell_type"] != "Microglia"
        >>> rules = {"dying": ("mito_share", ">", 0.1), "not microglia": other_type}
        >>> kept = tf.pp.Filters(adata).drop(adata, rules)
        """
        cell_names = adata.obs_names
        is_removed = np.zeros(adata.n_obs, bool)
        for reason, rule in rules.items():
            result = evaluate_rule(adata.obs, rule)
            if isinstance(rule, tuple):
                self._record_limit(adata.obs, reason, *rule)
            mask = np.asarray(
                result.reindex(cell_names) if isinstance(result, pd.Series) else result
            )
            if (
                mask.shape != is_removed.shape
                or pd.isna(mask).any()
                or not np.isin(mask, (0, 1)).all()
            ):
                raise InputError(f"The rule {reason!r} must give True or False for every cell.")
            self.fate[cell_names[mask.astype(bool) & ~is_removed]] = reason
            self._limit_descriptions.setdefault(reason, "")
            is_removed |= mask.astype(bool)
        if is_removed.all():
            most_frequent_rule = self.fate[cell_names].mode()[0]
            raise InputError(f"No cell is left, mostly because of the rule {most_frequent_rule!r}.")
        return adata[~is_removed].copy()

    def _record_limit(
        self, obs: pd.DataFrame, reason: str, column: str, sign: str, limit: Any
    ) -> None:
        limits = pd.Series(limit, obs.index, float)
        if limits.isna().all():
            return
        limits.attrs["is_fraction"] = column in FRACTION_METRICS
        bounds = limits.agg(["min", "max"])
        unit = ""
        if limits.attrs["is_fraction"]:
            bounds = 100 * bounds
            unit = "%"
        bound_labels = dict.fromkeys(f"{x:{'.2g' if x < 10 else ',.0f'}}{unit}" for x in bounds)
        self.limits[reason] = limits
        self._limit_descriptions[reason] = f"{SIGNS[sign].description} {' to '.join(bound_labels)}"

    def summary(self, adata: AnnData) -> pd.DataFrame:
        """Count the barcodes that each rule removed.

        Cells removed elsewhere, as by `scanpy.pp.filter_cells`, count as "another filter".

        Parameters
        ----------
        adata
            The cells that remain after all filters.

        Returns
        -------
        pandas.DataFrame
            For each rule that had a limit or removed a cell, that ``limit`` as text and the
            number of ``barcodes`` that it removed.

        Examples
        --------
        >>> tf.pp.Filters(adata).summary(adata[10:])["barcodes"].to_dict()
        {'another filter': 10}
        """
        if not adata.obs_names.isin(self.fate.index).all():
            raise InputError(
                "Cells were renamed or added after Filters was created. Set obs_names first."
            )
        is_retained = self.fate.index.isin(adata.obs_names)
        self.fate = self.fate.replace(KEPT, UNRECORDED_RULE).mask(is_retained, KEPT)
        table = pd.DataFrame(
            {"limit": self._limit_descriptions | {UNRECORDED_RULE: ""}}
        ).rename_axis("rule")
        table["barcodes"] = self.fate.value_counts().reindex(table.index, fill_value=0)
        return table[(table["limit"] != "") | (table["barcodes"] > 0)]

    def losses(self, groups: ArrayLike) -> pd.DataFrame:
        """Count the removed cells of each group, such as each cell type.

        Parameters
        ----------
        groups
            A label for each barcode. Barcodes with a missing label are ignored.

        Returns
        -------
        pandas.DataFrame
            By group, its number of ``cells``, how many were ``removed``, that ``share``, and the
            rule that removed most of them (``mostly``).

        Examples
        --------
        >>> table = tf.pp.Filters(adata).losses(adata.obs["cell_type"])
        """
        return count_losses(self.fate, groups)
