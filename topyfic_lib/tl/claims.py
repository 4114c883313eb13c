"""Testing a claim against a stored table, by a rule of the study file's scoreboard."""

from collections.abc import Mapping
from math import isnan
from typing import Any, NamedTuple

import pandas as pd

from ..columns import get_column, matching

MAX_PASSING_CONTROL_FRACTION = 0.1
Rule = Mapping[str, Any]
Selection = Mapping[str, list[str]]


class Verdict(NamedTuple):
    """The result of `evaluate_claim`."""

    outcome: str  # "holds", "does not hold", "undecided" or "no result"
    values: list[float]  # the measured value and, for a ratio, its denominator
    controls: tuple[int, int] | None  # the passing and the total count of control topics


def _aggregate_column(table: pd.DataFrame, selection: Selection, column: str, method: str) -> float:
    for key, levels in selection.items():
        table = table[get_column(table, key).isin(levels)]
    if method == "count":
        return len(get_column(table, column))
    numbers = pd.to_numeric(get_column(table, column))
    if method in ("first", "last") and len(numbers):
        return float(numbers.iloc[0 if method == "first" else -1])
    return float(numbers.abs().max() if method == "largest" else numbers.agg(method))


def evaluate_claim(table: pd.DataFrame, rule: Rule, topic_names: Mapping[str, str]) -> Verdict:
    """Apply ``rule`` to ``table``, whose values are text.

    A rule may refer to a topic by its number, which ``topic_names`` maps to its name.
    """

    def add_topic_names(selection: Selection) -> Selection:
        return {
            key: [*levels, *(topic_names.get(level, level) for level in levels)]
            for key, levels in selection.items()
        }

    def measure_rows(rows: pd.DataFrame, selection: Selection) -> tuple[list[float], bool]:
        values = [_aggregate_column(rows, add_topic_names(selection), rule["column"], rule["take"])]
        if rule["against"] is not None:
            denominator_selection = {
                key: [value] if isinstance(value, str) else value
                for key, value in rule["against"].items()
            }
            column = denominator_selection.pop("column", [rule["column"]])[0]
            method = denominator_selection.pop("take", [rule["take"]])[0]
            values.append(
                _aggregate_column(
                    rows, add_topic_names({**selection, **denominator_selection}), column, method
                )
            )
        ratio = values[0] / (values[1] or 1e-300) if len(values) > 1 else values[0]
        return values, rule["between"][0] <= ratio <= rule["between"][1]

    values, is_satisfied = measure_rows(table, rule["where"])
    outcome = "holds" if is_satisfied else "does not hold"
    controls = None
    if key := rule["control"]:
        other_conditions = {name: x for name, x in rule["where"].items() if name != key}
        rows = table[matching(table, other_conditions, strict=False)]
        claimed_topics = {topic_names.get(x, x) for x in rule["where"].get(key, [])}
        control_topics = set(get_column(rows, key)) - claimed_topics
        passing_count = sum(measure_rows(rows, {key: [topic]})[1] for topic in control_topics)
        controls = (passing_count, len(control_topics))
        if is_satisfied and passing_count > MAX_PASSING_CONTROL_FRACTION * len(control_topics):
            outcome = "undecided"
    return Verdict("no result" if any(map(isnan, values)) else outcome, values, controls)
