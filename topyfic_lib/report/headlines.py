"""The findings that a chapter offers to the first page of the book."""

from collections.abc import Sequence
from enum import Enum
from typing import Any, NamedTuple

from ..model.model import TopicModel
from .words import join_sentences


class Rank(float, Enum):
    """The priority of a finding on the first page; the lowest value comes first."""

    SIGNIFICANT_TEST = 0
    CHANGED_PROPORTION = 0.5
    OTHER_TEST = 1
    TESTED_GENES = 2
    REGULATORS = 2.5
    CELL_TYPES = 3
    DONOR_SPECIFIC_TOPICS = 3.5
    MIXTURE = 4  # from here on, a finding only describes the model
    UNTESTED_GENES = 5


class Headline(NamedTuple):
    """A finding with its figure. The first page shows one for each ``subject``."""

    rank: Rank
    subject: str
    title: str
    figure: str | None
    text: str
    definition: str = ""  # of the topic; it is shown where the topic first appears


class Headlines:
    """Stores headlines in a chapter's ``record``, where they follow ``cautions`` as findings."""

    def __init__(self, record: dict[str, Any], model: TopicModel, cautions: Sequence[str]) -> None:
        self._record, self._model, self._cautions = record, model, list(cautions)
        record["headlines"] = []

    def add_headline(self, headline: Headline | None) -> None:
        """Store ``headline``, unless it is None. A model of one topic has nothing to compare."""
        if headline is None:
            return
        if self._model.n_topics == 1:
            text = "The model has only one topic, which every cell uses in full."
            text = join_sentences(text, *self._model.info.get("notes", []))
            headline = Headline(headline.rank, "none", "No topics to compare", None, text)
            self._record["headlines"].clear()
        self._record["headlines"].append(headline._asdict())
        ranked = sorted(self._record["headlines"], key=lambda stored: stored["rank"])
        self._record["findings"] = self._cautions + [stored["text"] for stored in ranked]
