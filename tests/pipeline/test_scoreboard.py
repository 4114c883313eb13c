from pathlib import Path

import pandas as pd
import papermill

from topyfic_lib.pipeline.schema import Evidence

NOTEBOOK = Path(__file__).parents[2] / "notebooks" / "11_score_claims.ipynb"
CASES = [
    ({"where": {"topic": "a"}, "control": "topic"}, "0.6", "undecided"),
    ({"where": {"topic": ["a", "b"]}, "control": "topic", "take": "min"}, "0.5", "holds"),
    ({"where": {"topic": ["a", "c"]}, "take": "min"}, "-0.2", "does not hold"),
    ({"where": {"topic": "z"}}, "", "no result"),
    (
        {"where": {"topic": "a"}, "against": {"column": "other"}, "percent": True},
        "60% against 20%",
        "does not hold",
    ),
]


def test_a_verdict_needs_every_named_topic_and_no_others(tmp_path):
    common_fields = {"table": "step/table", "column": "r", "between": [0.3, 1], "measure": "r"}
    rules = {f"c{i}": Evidence(**common_fields, **case[0]) for i, case in enumerate(CASES)}
    claims = "".join(f"{key}: {{claim: One}}, " for key in rules) + "x: {claim: Two, needs: mice}"
    (tmp_path / "claims.yml").write_text(f"claims: {{{claims}}}")
    (tmp_path / "step").mkdir()
    table = pd.DataFrame({"topic": list("abc"), "r": [0.6, 0.5, -0.2], "other": 0.2})
    table.to_csv(tmp_path / "step" / "table.csv", index=False)
    parameters = {"claims": "claims.yml", "tables": ".", "figures": ".", "out": "out"}
    parameters["evidence"] = {key: rule.model_dump(mode="json") for key, rule in rules.items()}
    papermill.execute_notebook(NOTEBOOK, None, parameters, cwd=tmp_path, progress_bar=False)
    results = pd.read_csv(tmp_path / "out" / "claims.csv", dtype=str, keep_default_na=False)
    *testable_rows, untestable_row = results.itertuples()
    assert [(x.ours.lstrip("'"), x.verdict) for x in testable_rows] == [case[1:] for case in CASES]
    assert {x.basis for x in testable_rows} == {"tested on other data"}
    assert (untestable_row.basis, untestable_row.measure) == ("not testable", "It needs mice.")
