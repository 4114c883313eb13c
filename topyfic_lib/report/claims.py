"""Reporting the verdicts on the paper's claims, and the figures that stand for its panels."""

from collections.abc import Mapping
from math import inf
from typing import Any

import pandas as pd

from ..tl.claims import Verdict
from .html import format_number
from .words import format_count, format_subset_size, join_names, join_sentences

Rule = Mapping[str, Any]
CLAIM_COLUMNS = ["claim", "paper", "ours", "verdict", "basis", "measure", "page"]


def _describe_basis(rule: Rule, is_simulated: bool) -> str:
    if is_simulated:
        return "tested on simulated data"
    if rule["their_results"]:
        return "read from the authors' results"
    return "recomputed from the authors' inputs" if rule["same_data"] else "tested on other data"


def describe_verdict(rule: Rule, verdict: Verdict, *, is_simulated: bool) -> dict[str, str]:
    """Return the fields of a claim that ``rule`` tested; ``evidence`` is the text for the page."""
    low, high = rule["between"]
    upper_bound = " or more" if high == inf else f" to {high:,g}"
    required = f"{low:,g}" if low == high else f"{low:,g}{upper_bound}"
    required = f"a ratio of {required}" if len(verdict.values) > 1 else required
    values = " against ".join(
        f"{x:.0%}" if rule["percent"] else format_number(x) for x in verdict.values
    )
    measure, control = rule["measure"].rstrip("."), ""
    if verdict.controls:
        control = "Other topics that would pass: {} of {}.".format(*verdict.controls)
    return {
        "ours": values,
        "verdict": verdict.outcome,
        "basis": _describe_basis(rule, is_simulated),
        "measure": join_sentences(f"{measure}. Needed: {required}.", control),
        "evidence": join_sentences(
            f"{measure}. We found {values}, and the claim needs {required}.", control
        ),
    }


def describe_untested_claim(claim: Mapping[str, str], reason: str | None) -> dict[str, str]:
    """Return the fields of a ``claim`` without evidence. The study may give a ``reason``."""
    default = f"It needs {claim['needs']}." if "needs" in claim else "The study names no evidence."
    return {"basis": "not testable", "measure": reason or default, "evidence": reason or default}


def format_claim_table(claims: pd.DataFrame) -> pd.DataFrame:
    """Return ``claims``, with the fields of `describe_verdict`, as the page shows them."""
    rows = [
        {
            "claim": f"{row.claim} ({row.paper})" if row.paper else row.claim,
            "verdict": "; ".join(filter(None, [row.verdict, row.basis])).capitalize(),
            "evidence": row.evidence,
            "page": row.page,
        }
        for row in claims.itertuples()
    ]
    return pd.DataFrame(rows)


def summarise_verdicts(claims: pd.DataFrame) -> str:
    """Count the ``claims`` that held, by the basis of their verdicts."""
    judged = claims[claims["verdict"] != ""]
    total = format_count(len(claims), "claim")
    sentences = [f"This study has evidence on {len(judged)} of the paper's {total}."]
    for basis, rows in judged.groupby("basis"):
        held_count, failed_count = (sum(rows["verdict"] == x) for x in ("holds", "does not hold"))
        if held_count == len(rows):
            subject = format_subset_size(held_count, held_count, "claim").capitalize()
            sentences.append(f"{subject} that {'were' if held_count > 1 else 'was'} {basis} held.")
        else:
            ending = f" and {failed_count} did not." if failed_count else "."
            subject = f"Of the {format_count(len(rows), 'claim')} {basis}"
            sentences.append(f"{subject}, {held_count or 'none'} held{ending}")
    return join_sentences(*sentences)


def describe_figure_data(kind: str, parameters: Mapping[str, Any], *, is_simulated: bool) -> str:
    """Say which data the figures of a step of ``kind`` show, from the step's ``parameters``."""
    sources = parameters.get("datasets") or parameters.get("models") or [parameters.get("name")]
    names = join_names(sources)
    data = f"simulated {names}" if is_simulated else names
    if kind in ("select_k", "train", "analyse", "compare_topics"):
        return f"the model {parameters.get('model_name', parameters['name'])} on {data}"
    if kind in ("name_topics", "compare_models"):
        return f"topics of {names}, from simulated data" if is_simulated else f"topics of {names}"
    return "the list of regulatory genes" if kind == "curate_regulatory_genes" else data


def find_table_page(table: str, chapters: Mapping[str, Mapping[str, Any]]) -> str:
    """Return the page of the step, among the records ``chapters``, that wrote ``table``."""
    steps = (step for step, record in chapters.items() if table in record.get("tables", []))
    return f"{next(steps, table.partition('/')[0])}.html"
