"""A study's headline results, and their comparison with values that were recorded earlier."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from ..errors import InputError
from ..io.files import escape_formula, write_csv
from ..model.read import read_model
from ..report.conditions import get_direction
from .cells import read_obs
from .record import RECORD
from .steps import Step
from .study import Study

CELL_TOLERANCE = 0.005  # as a fraction of the cells
RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE = 0.1, 0.001  # of participation
FDR_THRESHOLD = 0.05


class Result(NamedTuple):
    """One headline number, and the absolute difference that a reproduction may show."""

    result: str
    value: float
    tolerance: float


def _make_share_result(name: str, share: float) -> Result:
    tolerance = RELATIVE_TOLERANCE * abs(share) + ABSOLUTE_TOLERANCE
    return Result(name, round(share, 5), round(tolerance, 5))


def _read_test_results(name: str, path: Path, topics: list[str]) -> Iterator[Result]:
    """Yield the results for ``topics`` from the table of `tl.compare_conditions` at ``path``."""
    table = pd.read_csv(path, dtype={"topic": str, "within": str, "contrast": str})
    table = table[table["topic"].isin([escape_formula(topic) for topic in topics])]
    for row in table.sort_values(["topic", "contrast", "within"]).to_dict("records"):
        labels = (row[column] for column in ("topic", "contrast", "within"))
        prefix = f"{name}, {', '.join(label for label in labels if pd.notna(label))}"
        for column in ("group_mean", "reference_mean"):
            if pd.notna(row[column]):
                yield _make_share_result(f"{prefix}: {column.replace('_', ' ')}", row[column])
        if pd.notna(row["fdr"]):
            direction = get_direction(row) if row["fdr"] < FDR_THRESHOLD else 0
            yield Result(f"{prefix}: sign of a significant effect", direction, 0)


def read_results(study: Study) -> pd.DataFrame:
    """Return the ``value`` and ``tolerance`` of each headline result of the built ``study``.

    These are the cells kept, each trained model's topics by name, and the tested effects on the
    topics that the study file names (on all topics if it names none). Models trained by the
    paper's method are left out, because its Leiden clusters are not stable.
    """
    if not (study.steps / "book" / RECORD).exists():
        raise InputError(f"{study.name} has not been built; run `make` first.")
    results: list[Result] = []
    tested_topics: dict[str, list[str]] = {}
    for name in study.spec.datasets:
        path = study.derived / Step("preprocess", name).name / "cells.h5ad"
        cell_count = len(read_obs({name: path}))
        tolerance = int(CELL_TOLERANCE * cell_count)
        results.append(Result(f"dataset {name}: cells kept", cell_count, tolerance))
    for name, spec in study.spec.models.items():
        model = read_model(study.derived / Step("train", name).name / "model.h5ad")
        topics = model.topics
        if model.settings.consensus == "paper" and not spec.file:
            tested_topics[name] = []
            continue
        tested_topics[name] = list(spec.names or topics.index)
        if spec.file:
            continue
        results.append(Result(f"model {name}: number of topics", len(topics), 0))
        for topic, share in topics["mean_participation"].sort_index().items():
            results.append(_make_share_result(f"model {name}, {topic}: participation", share))
    for name, comparison in study.comparisons.items():
        for number in range(1, len(comparison.tests) + 1):
            path = study.derived / Step("analyse", name).name / f"test-{number}.csv"
            topic_names = tested_topics[comparison.model or name]
            results += _read_test_results(f"comparison {name}, test {number}", path, topic_names)
    return pd.DataFrame(results).set_index("result")


def get_expected_path(study: Study) -> Path:
    """Return the file of expected results. Simulated stand-ins and real data have one each."""
    suffix = "-simulated" if study.simulated else ""
    return study.root / "data" / "expected" / f"{study.name}{suffix}.csv"


def write_expected_results(study: Study) -> Path:
    """Record the results of the built ``study`` as the expected ones, and return their path."""
    path = get_expected_path(study)
    write_csv(read_results(study).rename(columns={"value": "expected"}), path)
    return path


def compare_results(values: pd.Series, expected: pd.DataFrame) -> dict[str, str]:
    """Return for each result how it differs from ``expected``, or an empty string if it agrees."""
    differences = {}
    for name in expected.index.union(values.index, sort=False):
        if name not in values.index:
            differences[name] = "this build has no such result"
        elif name not in expected.index:
            differences[name] = "only this build has this result"
        else:
            value, (reference, tolerance) = values[name], expected.loc[name].to_numpy()
            message = f"{value:g}, but {reference:g} +/- {tolerance:g} was expected"
            differences[name] = "" if abs(value - reference) <= tolerance else message
    return differences


def check_expected_results(study: Study) -> dict[str, str]:
    """Return `compare_results` of the built ``study``; it is empty if nothing was recorded."""
    if not (path := get_expected_path(study)).is_file():
        return {}
    expected = pd.read_csv(path, index_col="result")[["expected", "tolerance"]]
    return compare_results(read_results(study)["value"], expected)
