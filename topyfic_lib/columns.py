"""User-specified columns of a table: their values, levels and matching rows."""

import re
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress

import numpy as np
import pandas as pd
from natsort import natsorted, ns
from numpy.typing import NDArray

from .errors import InputError, format_unknown_name_error, list_names

Where = Mapping[str, Sequence[str]]
MISSING_TEXT = ["", "NA", "N/A", "n/a", "#N/A", "nan", "NaN", "<NA>"]
# Demultiplexing gives these labels to cells that it could not assign to one donor or guide.
_UNASSIGNED = r"(?i)(?:doublet|multiplet)s?|unassigned|ambiguous|negative|unknown|dbl|amb"
NUMBER = r"-?(?:0|[1-9][0-9]*)(?:[.,][0-9]+)?(?:[eE][-+]?[0-9]+)?"
UNIT = (
    r"(?i:s|sec|mins?|minutes?|h|hrs?|hours?|d|days?|w|wks?|weeks?|mos?|months?|y|yo|yrs?|years?"
    r"|[dh]p[fi]|%|gy|[kmuµμnp]?[gml](?:/[kmuµμ]?[gl])?|°c)"
)


def mask_missing_text(values: pd.Series) -> pd.Series:
    """Replace the text that converters write for a missing value. NA is a valid sample name."""
    if values.dtype.kind != "O" or values.name == "sample":
        return values
    if isinstance(values.dtype, pd.CategoricalDtype):
        missing_levels = values.cat.categories[values.cat.categories.isin(MISSING_TEXT)]
        return values.cat.remove_categories(missing_levels) if len(missing_levels) else values
    return values.mask(values.isin(MISSING_TEXT))


def sort_levels(values: pd.Series) -> pd.Series:
    """Return ``values`` as categories in natural order (D2, D7, D14), unless already ordered."""
    values = values.astype("category")
    levels = values.cat.categories
    if values.cat.ordered or levels.dtype.kind != "O" or not levels.is_monotonic_increasing:
        return values
    return values.cat.reorder_categories(natsorted(levels, key=str, alg=ns.FLOAT | ns.NOEXP))


def resolve_level(level: object, levels: pd.Index, name: str) -> str:
    """Return the text of ``level`` among ``levels`` of the column ``name``, or raise.

    A number matches in any spelling and with a unit, so 24, "24.0" and "24 h" are one level.
    """
    number = re.fullmatch(rf"({NUMBER}) ?{UNIT}?", str(level))
    spellings = [str(level)]
    if number:
        spellings.append(f"{float(number[1].replace(',', '.')):.12g}")
    for text in spellings:
        if text in levels:
            return text
    raise InputError(format_unknown_name_error(f"level of {name}", level, levels))


def get_column(table: pd.DataFrame, name: str, *, complete: bool = False) -> pd.Series:
    """Return the column ``name`` of ``table``. With ``complete``, raise if a value is missing."""
    if name not in table.columns:
        raise InputError(format_unknown_name_error("column", name, table.columns))
    values = mask_missing_text(table[name])
    if complete and values.isna().any():
        missing_rows = list_names(values.index[values.isna()])
        raise InputError(f"Column {name!r} has no value for {missing_rows}.")
    return values


def get_replicates(table: pd.DataFrame, name: str) -> pd.Series:
    """Return the column of replicates ``name``, with labels such as "doublet" as missing values."""
    values = get_column(table, name)
    unassigned = [x for x in values.dropna().unique() if re.fullmatch(_UNASSIGNED, str(x))]
    return values.mask(values.isin(unassigned)) if unassigned else values


def encode_levels(table: pd.DataFrame, name: str) -> tuple[NDArray[np.intp], pd.Index]:
    """Return each row's integer code in the column ``name``, and the sorted levels as text."""
    codes, levels = pd.factorize(get_column(table, name, complete=True).astype(str), sort=True)
    return codes, pd.Index(levels)


def convert_to_categories(obs: pd.DataFrame, by: str | Sequence[str]) -> pd.DataFrame:
    """Return the columns ``by`` as ordered categories; missing values become "unknown"."""
    table = pd.DataFrame(index=obs.index)
    names = [by] if isinstance(by, str) else by
    for name in names:
        values = sort_levels(get_column(obs, name)).cat.remove_unused_categories()
        labels = values.cat.rename_categories(
            lambda x: f"{x:.12g}" if isinstance(x, float) else str(x)
        )
        if labels.isna().any():
            labels = labels.cat.set_categories(
                [*dict.fromkeys([*labels.cat.categories, "unknown"])]
            )
            labels = labels.fillna("unknown")
        table[name] = labels
    return table


def join_columns(obs: pd.DataFrame, by: str | Sequence[str]) -> pd.Series:
    """Return one ordered label per row from the columns ``by``; "all" if there are none."""
    table = convert_to_categories(obs, by)
    if not table.shape[1]:
        return pd.Series("all", obs.index, dtype="category", name="group")
    groups = table.groupby(list(table), observed=True)
    names = groups.size().index.to_frame().astype(str).agg(", ".join, axis=1)
    values = pd.Categorical.from_codes(groups.ngroup().to_numpy(), pd.Index(names))
    return pd.Series(values, obs.index, name=", ".join(table))


def matching(obs: pd.DataFrame, where: Where, *, strict: bool = True) -> NDArray[np.bool_]:
    """Mark the cells that have one of the listed levels in every listed column.

    Parameters
    ----------
    obs
        The cells' annotation, such as ``adata.obs``.
    where
        The levels to keep, by column. Give them as text, also for a column of numbers.
    strict
        Raise an error if a column or level is unknown, or if no cell matches.

    Returns
    -------
    numpy.ndarray
        True for each cell that matches.

    Examples
    --------
    >>> females_5xfad = adata[tf.matching(adata.obs, {"genotype": ["5xFAD"], "sex": ["F"]})]
    """
    is_match = np.ones(len(obs), bool)
    for name, requested_levels in where.items():
        if not strict and name not in obs:
            return np.zeros(len(obs), bool)
        values = convert_to_categories(obs, name)[name]
        selected_levels = []
        levels = [requested_levels] if isinstance(requested_levels, str) else requested_levels
        for level in levels:
            with nullcontext() if strict else suppress(InputError):
                selected_levels.append(resolve_level(level, values.cat.categories, name))
        is_match &= values.isin(selected_levels).to_numpy()
    if strict and not is_match.any():
        raise InputError(f"No cell has all of {dict(where)}.")
    return is_match
