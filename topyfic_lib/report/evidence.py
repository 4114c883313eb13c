"""Sentences on how a default model's topics were found, and on how far each can be relied on."""

import pandas as pd

from ..constants import REPLICATION_SPLITS, SUBSAMPLE_FRACTION, SUPPORT_CORRELATION_THRESHOLD
from ..model.model import TopicModel
from ..tl.reliability import find_uncertain_topics
from .words import format_count, format_percent, format_subset_size, join_names


def get_replication_unit(model: TopicModel, is_bulk: bool = False) -> str | None:
    """Return what was halved to measure ``replication``, or None if no independent fit was made.

    Models of earlier releases have a ``replication`` from refits that started at their own topics.
    """
    units = {x.get("replication_unit") for x in model.info.get("parts", {"": model.info}).values()}
    units.discard(None)
    if not units:
        return None
    if is_bulk:
        return "samples"
    return "donors or samples" if units == {"donors"} else "cells"


def describe_consensus_method(model: TopicModel, is_bulk: bool) -> str:
    """Return the methods text of the default consensus, and of its measures of evidence."""
    text = (
        f"Each run was fitted to a random {SUBSAMPLE_FRACTION:.0%} of the "
        f"{'samples' if is_bulk else 'cells'}. The topics of all runs were clustered by k-means on "
        "their participation, and the cluster means were fitted to all of them together. The least "
        "distinct and prominent topics were then removed until at most K remained."
    )
    if (unit := get_replication_unit(model, is_bulk)) is None:
        return text
    return (
        f"{text} A topic's support is the share of runs that found it, whole or in parts, at a "
        f"correlation of {SUPPORT_CORRELATION_THRESHOLD:g} or more. To measure its replication, "
        f"we split the {unit} "
        f"into halves in {REPLICATION_SPLITS} ways, and fitted each half from new runs, with the "
        "same choice of genes and K. Replication is the lowest correlation among the topic and its "
        "best match in either half, averaged over the splits. Topics with a support under one half "
        f"or a replication under {model.settings.min_replication:g} were marked as uncertain."
    )


def describe_uncertain_topics(model: TopicModel) -> str:
    """Say how many of the model's topics are uncertain, and name up to four of them."""
    if model.n_topics == 1 or "support" not in model.topics:
        return ""
    uncertain = find_uncertain_topics(model)
    if uncertain.empty:
        return "No topic is marked as uncertain."
    names = f" ({join_names(uncertain)})" if len(uncertain) <= 4 else ""
    subject = format_subset_size(len(uncertain), model.n_topics, "topic")
    return f"We mark {subject} as uncertain{names}, as other fits often give them another form."


def describe_topic_evidence(model: TopicModel, topic: str, is_bulk: bool = False) -> str:
    """State the support and replication of ``topic``, as far as the model has them."""
    evidence = model.topics.reindex(columns=["support", "replication", "donor_replication"])
    support, replication, donor_replication = evidence.loc[topic].to_numpy()
    unit, sentences = get_replication_unit(model, is_bulk), []
    if pd.notna(support):
        rows = "samples" if is_bulk else "cells"
        runs = f"runs, each on {SUBSAMPLE_FRACTION:.0%} of the {rows}" if unit else "runs"
        sentences.append(f"It recurs in {format_percent(support)} of the {runs}.")
    if pd.notna(replication):
        fits = f"Independent fits to two halves of the {unit}"
        fits = fits if unit else "Refits that start from it, in two halves of the cells,"
        sentences.append(f"{fits} reproduce it at r = {replication:.2f}.")
    if pd.notna(donor_replication) and unit == "cells":
        sentences.append(f"For two halves of the donors or samples, r = {donor_replication:.2f}.")
    return " ".join(sentences)


def describe_uncertainty(model: TopicModel, topic: str, is_bulk: bool = False) -> str:
    """Return a caution for a finding about ``topic``, or an empty string if it is stable."""
    if topic not in find_uncertain_topics(model):
        return ""
    evidence = describe_topic_evidence(model, topic, is_bulk)
    return f"The topic {topic} is uncertain, so another sample may give it another form. {evidence}"


def _get_programs(model: TopicModel) -> pd.Series:
    """Return the stored `tl.group_topics`; without it, each topic is a program of its own."""
    return model.topics["program"] if "program" in model.topics else model.topics.index.to_series()


def list_related_topics(model: TopicModel) -> pd.Series:
    """Return for each topic the names of the other parts of its program, or an empty string."""
    programs = _get_programs(model)
    related = {
        topic: programs.index[programs == program].drop(topic)
        for topic, program in programs.items()
    }
    return pd.Series({topic: join_names(x) if len(x) else "" for topic, x in related.items()})


def describe_programs(model: TopicModel) -> str:
    """Say how many topics are parts of a larger program, or return an empty string."""
    sizes = _get_programs(model).value_counts().loc[lambda size: size > 1]
    if sizes.empty:
        return ""
    return (
        f"Of the topics, {sizes.sum()} look like parts of "
        f"{format_count(len(sizes), 'larger program')}, as they tend to occur together."
    )
