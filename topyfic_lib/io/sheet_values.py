"""Interpreting a column of a sample sheet as numbers or as levels."""

import re

import pandas as pd

from ..columns import NUMBER, UNIT
from ..errors import InputError, issue_warning, list_names
from .files import PathLike
from .samples import DONOR_COLUMN
from .text import MISSING

_IGNORED_PUNCTUATION = " .,;:'\"`\u00b4\u2018\u2019\u201c\u201d"
_GENOTYPE = r"(?i)(?:([a-z])[/|]?\1[ ;]?)+"  # such as Aa, B/b or AaBb, where case is significant
# A separator between two digits or at either end is significant, as in 1-2 and Cre-.
_WORD_SEPARATOR = r"(?<=[^\W\d_])[ _-](?=[^\W_])|(?<=\d)[ _-](?=[^\W\d_])"


def _remove_common_unit(values: pd.Series) -> pd.Series:
    """Return ``values`` without their unit, if all have the same one. It is optional for 0."""
    numbers_and_units = values.dropna().str.extract(rf"^({NUMBER}) ?({UNIT})?$")
    units = numbers_and_units[1][
        numbers_and_units[1].notna() | (numbers_and_units[0] != "0")
    ].str.casefold()
    spellings = units.str.replace(r"(?<=\w\w)s$", "", regex=True)  # 1 day, 2 days
    if numbers_and_units[0].isna().any() or units.isna().any() or spellings.nunique() != 1:
        return values
    unit = numbers_and_units[1].dropna().iloc[0]
    issue_warning(f"{values.name!r} is read as numbers, in the unit {unit!r}.")
    return numbers_and_units[0].reindex(values.index).rename(values.name)


def _parse_numbers(values: pd.Series, path: PathLike) -> pd.Series:
    """Convert text that matches `NUMBER`, unless distinct labels would become one number."""
    non_missing_values = values.dropna()
    if ambiguous_values := list(
        non_missing_values[non_missing_values.str.fullmatch(r"-?[1-9]\d{0,2},\d{3}")]
    ):
        raise InputError(
            f"{path}: {ambiguous_values[0]!r} in {values.name!r} could be a decimal or have a "
            "thousands separator. Write it with a decimal point or without the comma."
        )
    spellings = non_missing_values.str.replace(",", ".").str.replace(r"\.0+$", "", regex=True)
    spellings = spellings[~spellings.str.contains("[eE][-+]")].drop_duplicates()
    if (is_collision := pd.to_numeric(spellings).duplicated(keep=False)).any():
        names = list_names(spellings[is_collision])
        issue_warning(f"{values.name!r} is read as names, as {names} would be one number.")
        return values
    return pd.to_numeric(values.str.replace(",", "."))


def _merge_spellings(values: pd.Series, path: PathLike) -> pd.Series:
    """Give levels that differ only in case or punctuation their most frequent spelling."""
    non_missing_values = values.dropna()
    stripped_values = non_missing_values.str.strip(_IGNORED_PUNCTUATION).where(
        lambda x: x != "", non_missing_values
    )
    keys = stripped_values.str.casefold().map(lambda text: re.sub(_WORD_SEPARATOR, "", text))
    keys = keys.mask(stripped_values.str.fullmatch(_GENOTYPE), stripped_values)
    unmarked_keys = keys.str.strip("?*!")
    if len(
        ambiguous_values := non_missing_values[(unmarked_keys != keys) & unmarked_keys.isin(keys)]
    ):
        raise InputError(
            f"{path}: {ambiguous_values.iloc[0]!r} in {values.name!r} differs from another "
            "level only by '?', '*' or '!'. Write both the same way, or give them distinct names."
        )
    # The stable sort breaks a tie of frequency in favour of a spelling without punctuation.
    order = (stripped_values != non_missing_values).to_numpy().argsort(kind="stable")
    canonical_spellings = (
        non_missing_values.iloc[order]
        .groupby(keys)
        .agg(lambda x: x.value_counts(sort=False).idxmax())
    )
    merged_values = keys.map(canonical_spellings)
    if (merged_values != non_missing_values).any():
        replaced_spellings = non_missing_values[merged_values != non_missing_values].unique()
        issue_warning(
            f"In {values.name!r}, {list_names(replaced_spellings)} differ only "
            "in case or punctuation from another level and are merged with it."
        )
    return merged_values.reindex(values.index)


def parse_column(values: pd.Series, path: PathLike) -> pd.Series:
    """Convert a column of text from the sheet at ``path`` to numbers or to consistent levels."""
    values = values.mask(values.astype(str).str.lower().isin(MISSING))
    if values.isna().all():
        return values
    if re.fullmatch(DONOR_COLUMN, str(values.name)):  # identifiers, which are not normalised
        is_integer = values.dropna().str.fullmatch("[1-9][0-9]*").all()
        return pd.to_numeric(values) if is_integer else values
    values = _remove_common_unit(values)
    non_missing_values = values.dropna()
    # 1E5 and 2E4 are wells or clones, unless the column has other numbers.
    is_number = non_missing_values.str.fullmatch(NUMBER) & (
        not non_missing_values.str.fullmatch(r"\d+E\d+").all()
    )
    if is_number.all():
        return _parse_numbers(values, path)
    if is_number.mean() > 0.5 and not non_missing_values[~is_number].str.isdigit().all():
        non_numeric_values = list_names(non_missing_values[~is_number])
        issue_warning(
            f"{values.name!r} is read as categories, as {non_numeric_values} is not a number."
        )
    return _merge_spellings(values, path)
