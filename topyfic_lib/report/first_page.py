"""Assembling the first page of the book from the records of its chapters."""

from collections.abc import Iterator, Mapping
from html import escape
from typing import Any

import pandas as pd

from .headlines import Rank
from .html import escape_markdown, render_figure
from .words import join_sentences

Records = Mapping[str, Mapping[str, Any]]  # by step
MIN_HEADLINES = 3


def _has_several_models(records: Records) -> bool:
    return len({record["model"] for record in records.values() if "model" in record}) > 1


def select_headlines(records: Records, max_count: int) -> list[dict[str, Any]]:
    """Return the best headline of each subject, with its ``step``, in order of rank.

    Headlines that only describe a model are included where there is little else.
    """
    candidates = [
        {**headline, "step": step}
        for step, record in records.items()
        for headline in record.get("headlines", [])
    ]
    by_subject: dict[str, dict[str, Any]] = {}
    for headline in sorted(candidates, key=lambda candidate: candidate["rank"]):
        by_subject.setdefault(headline["subject"], headline)
    finding_count = sum(headline["rank"] < Rank.MIXTURE for headline in by_subject.values())
    return list(by_subject.values())[: min(max(finding_count, MIN_HEADLINES), max_count)]


def render_headlines(
    headlines: list[dict[str, Any]], records: Records
) -> Iterator[tuple[str, str]]:
    """Yield the Markdown heading and the HTML of each headline. A topic is defined only once."""
    definitions = set()
    for headline in headlines:
        record, definition = records[headline["step"]], headline["definition"]
        text = join_sentences(headline["text"], "" if definition in definitions else definition)
        definitions.add(definition)
        label = (
            f"More, from the model {record['model']}" if _has_several_models(records) else "More"
        )
        body = f'<p>{escape(text)} <a href="{headline["step"]}.html">{escape(label)}</a></p>'
        if figure := record["figures"].get(headline["figure"]):
            body += render_figure(**figure)
        yield f"### {escape_markdown(headline['title'])}", body


def render_findings(records: Records, *kinds: str) -> str:
    """Return a list of the findings of the chapters of ``kinds``, or an empty string."""
    items = [
        f'<li>{escape(" ".join(record["findings"]))} <a href="{step}.html">More</a></li>'
        for kind in kinds
        for step, record in records.items()
        if record.get("kind") == kind and record["findings"]
    ]
    return f'<ul class="findings">{"".join(items)}</ul>' if items else ""


def tabulate_all_topics(records: Records) -> pd.DataFrame:
    """Return a row for each topic of each model, with the changes that any test found."""
    rows = []
    for step, record in records.items():
        for topic, facts in record.get("topics", {}).items():
            tests = [
                x.get("changes", {}) for x in records.values() if x.get("model") == record["model"]
            ]
            changes = dict.fromkeys(change for test in tests for change in test.get(topic, []))
            rows.append(
                {
                    "topic": topic,
                    "model": record["model"] if _has_several_models(records) else None,
                    **facts,
                    "changes": "; ".join(changes) or None,
                    "card": f"{step}.html{facts['card']}",
                }
            )
    return pd.DataFrame(rows)
