"""Sample sheets: one row per sample, joined onto its cells."""

import re

import pandas as pd

from ..errors import InputError, format_unknown_name_error, issue_warning, list_names
from .files import PathLike
from .sheet_values import parse_column
from .text import read_table


def _normalise_heading(text: str) -> str:
    return re.sub(r"[\s_]+", "_", text.strip().casefold())


def _normalise_id(name: object) -> str:
    """Normalise an id so that letter case, leading zeros and a trailing ".0" do not matter."""
    return re.sub(r"^0*(\d+)(?:\.0+)?$", r"\1", str(name).strip().casefold())


def read_sample_sheet(path: PathLike, key: str = "sample") -> pd.DataFrame:
    """Read a CSV, TSV or xlsx sheet, indexed by the text of its column ``key``."""
    table = read_table(path)
    key_columns = [name for name in table if name == key] or [
        name for name in table if _normalise_heading(name) == _normalise_heading(key)
    ]
    key_columns = key_columns or [
        name
        for name in table
        if _normalise_heading(name) in (f"{key}_id", f"{key}id", f"{key}_name")
    ]
    key_columns = key_columns or [name for name in table.columns[:1] if not name]  # R's row names
    if len(key_columns) != 1:
        hint = format_unknown_name_error("column", key, table)
        raise InputError(f"{path} must have one column of samples. {hint}")
    # A row whose only value has three or more words is a comment.
    is_comment = (table.notna().sum(axis=1) == 1) & (table.iloc[:, 0].str.count(" ") > 1)
    table = table[~is_comment.to_numpy(bool)] if table.shape[1] > 1 else table
    if table[key_columns[0]].isna().any():
        raise InputError(f"{path} has a row without a name in {key_columns[0]!r}.")
    table = table.drop_duplicates().set_index(key_columns[0]).rename_axis(key)
    if table.index.has_duplicates:
        duplicate_samples = table.index[table.index.duplicated()].unique()
        raise InputError(
            f"{path} has rows that disagree for the samples {list_names(duplicate_samples)}."
        )
    return pd.DataFrame(
        {name: parse_column(table[name], path) for name in table if name}, index=table.index
    )


def add_sample_sheet(obs: pd.DataFrame, path: PathLike, key: str = "sample") -> pd.DataFrame:
    """Add the columns of a sample sheet to the cells' annotation.

    A sample's name must match exactly or, if the match is unique, apart from letter case and
    leading zeros. If the cells already have a column of the sheet, the two must agree.

    Parameters
    ----------
    obs
        The cells' annotation, such as ``adata.obs``.
    path
        A CSV, TSV or xlsx file with a row per sample.
    key
        The column that names the samples, both in ``obs`` and in the sheet.

    Returns
    -------
    pandas.DataFrame
        A new table with the rows and columns of ``obs``, and the columns of the sheet.

    Examples
    --------
    >>> sheet = adata.obs[["sample"]].drop_duplicates().assign(diet="chow")
    >>> sheet.to_csv("samples.csv", index=False)
    >>> adata.obs = tf.add_sample_sheet(adata.obs, "samples.csv")
    """
    sheet = read_sample_sheet(path, key)
    samples = obs[key].astype(str)
    sample_names = pd.Index(samples.unique())
    unmatched_rows = sheet.index.difference(sample_names)
    unmatched_samples = sample_names.difference(sheet.index)
    rows_by_normalised_id = pd.Series(unmatched_rows, unmatched_rows.map(_normalise_id))
    rows_by_normalised_id = rows_by_normalised_id[
        ~rows_by_normalised_id.index.duplicated(keep=False)
    ]
    normalised_ids = pd.Series(
        unmatched_samples.map(_normalise_id), unmatched_samples
    ).drop_duplicates(keep=False)
    matches = {
        name: rows_by_normalised_id.get(normalised_ids.get(name))
        if name in unmatched_samples
        else name
        for name in sample_names
    }
    row_of_sample = pd.Series(matches, dtype=object)
    if len(missing_samples := row_of_sample.index[row_of_sample.isna()]):
        raise InputError(
            f"{path} has no row for the samples {list_names(missing_samples)}. "
            f"It lists {list_names(sheet.index)}."
        )
    if len(unused_rows := sheet.index.difference(pd.Index(row_of_sample))):
        issue_warning(
            f"The sample sheet lists {list_names(unused_rows)}, which the data do not have."
        )
    sheet_columns = sheet.loc[samples.map(row_of_sample)].set_axis(obs.index)
    for name in sheet_columns.columns.intersection(obs.columns):
        obs_values, sheet_values = (
            x.astype(object)[obs[name].notna()] for x in (obs[name], sheet_columns[name])
        )
        is_conflict = sheet_values.notna() & (
            obs_values.map(_normalise_id) != sheet_values.map(_normalise_id)
        )
        if is_conflict.any():
            raise InputError(
                f"{path} and the cells both have a column {name!r}, and they disagree: the sheet "
                f"has {sheet_values[is_conflict].iloc[0]!r} for a cell that has "
                f"{obs_values[is_conflict].iloc[0]!r}. Rename or remove the sheet's column."
            )
        if sheet_columns[name].isna().any():
            sheet_columns[name] = (
                sheet_columns[name].astype(object).where(sheet_columns[name].notna(), obs[name])
            )
    return pd.concat(
        [obs.drop(columns=sheet_columns.columns, errors="ignore"), sheet_columns], axis=1
    )
