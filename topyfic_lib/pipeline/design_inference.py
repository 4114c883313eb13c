"""Inferring a study's condition and its replicates from the cells' annotation, for `init`."""

import re
from typing import Any, NamedTuple

import pandas as pd

from ..columns import get_column, get_replicates
from ..errors import list_names
from ..io.samples import CELL_TYPE_COLUMN, DONOR_COLUMN
from ..tl.design import MIN_CELLS

CONDITION_COLUMN = r"(?i)genotype|condition|treatment|disease|diagnosis|group|status|stim.*"
MAX_TRAIT_LEVELS = 12
_CONTROL_LEVEL = (
    r"(?i)wt|wild[ _-]?type|controls?|ctrl|healthy|normal|untreated|vehicle|sham|mock"
    r"|ntc?|non[ _-]?targeting(?:[ _-]control)?"
)
# The layout cannot tell a batch or a tissue from a donor, but these names can.
_BATCH_COLUMN = r"(?i)(?:batch|lane|pool|run|plate|chip|replicate|rep)(?:[_. ]?id)?"
_TRAIT_COLUMN = (
    r"(?i).*(?:sex|gender|\bage|_age|tissue|region|organ\b|strain|time|day|dose|chemistry).*"
)


class InferredDesign(NamedTuple):
    """The replicate and the test for a study file. Without a test, ``advice`` may say why."""

    animal: str
    test: dict[str, Any] | None = None
    advice: str = ""


def _is_nested(inner: pd.Series, outer: pd.Series) -> bool:
    """Return whether each level of ``inner`` occurs with only one level of ``outer``."""
    return bool(outer.groupby(inner, observed=True).nunique().max() == 1)


def _find_control_level(values: pd.Series) -> str | None:
    levels = map(str, values.dropna().unique())
    return next((level for level in levels if re.fullmatch(_CONTROL_LEVEL, level)), None)


def _list_label_columns(obs: pd.DataFrame, sample: str) -> list[str]:
    """Return the columns that divide the cells into groups, other than samples and cell types."""
    names = []
    for name in obs.columns.drop(sample):
        values = get_column(obs, name).dropna()
        is_label = values.dtype.kind != "f" or (values % 1 == 0).all()
        max_levels = max(len(obs) // MIN_CELLS, obs[sample].nunique())
        if is_label and 1 < values.nunique() <= max_levels:
            names.append(name)
    return [name for name in names if not re.fullmatch(CELL_TYPE_COLUMN, name)]


def _find_replicate_candidates(
    obs: pd.DataFrame, sample: str, condition: str, columns: list[str]
) -> tuple[list[str], list[str]]:
    """Return the ``columns`` that must be replicates if samples are not, and those that may be.

    A column of the first kind joins samples within one condition or, if the condition varies within
    samples, divides its levels as guides do. One of the second kind joins samples within several
    conditions, as both donors and batches do, or has unassigned cells, as both pooled donors and
    cell types can.
    """
    samples, conditions = obs[sample], get_column(obs, condition)
    is_by_sample = _is_nested(samples, conditions)
    nested, crossed = [], []
    for name in columns:
        values = get_replicates(obs, name)
        is_within_condition = _is_nested(values, conditions)
        is_finer = is_within_condition and values.nunique() > conditions.nunique()
        if not is_by_sample or not _is_nested(samples, values):
            has_unassigned_cells = values.count() < get_column(obs, name).count()
            if is_finer and not is_by_sample:
                nested.append(name)
            elif has_unassigned_cells and values.nunique() > 2:
                crossed.append(name)
            continue
        sample_counts = samples.groupby([values, conditions], observed=True).nunique()
        if sample_counts.max() > 1 and is_finer:
            nested.append(name)
        elif sample_counts.max() > 1 and not is_within_condition and values.nunique() > 2:
            crossed.append(name)
    return nested, crossed


def infer_design(obs: pd.DataFrame, sample: str) -> InferredDesign:
    """Find a condition and its replicates in ``obs``, whose column ``sample`` names the samples."""
    columns = _list_label_columns(obs, sample)
    donors = [name for name in columns if re.fullmatch(DONOR_COLUMN, name)]
    conditions = [name for name in columns if re.fullmatch(CONDITION_COLUMN, name)]
    conditions += [
        x for x in columns if x not in (*conditions, *donors) and _find_control_level(obs[x])
    ]
    batches = [name for name in columns if re.fullmatch(_BATCH_COLUMN, name)]
    traits = [name for name in columns if re.fullmatch(_TRAIT_COLUMN, name)]
    unknown = [name for name in columns if name not in (*donors, *conditions, *batches, *traits)]
    for condition in conditions:
        is_by_sample = _is_nested(obs[sample], get_column(obs, condition))
        nested, crossed = _find_replicate_candidates(obs, sample, condition, unknown)
        candidates = donors or [*nested, *crossed]
        if len(candidates) > 1 or (crossed and not donors):
            advice = (
                f"No test of {condition!r} was written, as its replicates are unclear. If one of "
                f"{list_names(candidates)} identifies the animal, donor or guide, give it as "
                "`animal`; otherwise keep `sample`. Then remove the # before `tests`."
            )
            return InferredDesign(sample, {"condition": condition}, advice)
        is_screen = bool(nested) and not is_by_sample and not donors
        has_few_levels = obs[condition].nunique() <= MAX_TRAIT_LEVELS
        if is_screen or (has_few_levels and (is_by_sample or donors)):
            test: dict[str, Any] = {"condition": condition}
            if control := _find_control_level(obs[condition]):
                test["reference"] = control
            if is_screen and (batches or obs[sample].nunique() > 1):
                test["covariates"] = batches[:1] or ["sample"]
            return InferredDesign(candidates[0] if candidates else sample, test)
    return InferredDesign(donors[0] if donors else sample)
