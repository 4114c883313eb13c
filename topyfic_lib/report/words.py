"""Formatting numbers, names and selections of cells as English phrases."""

import re
from collections.abc import Iterable, Mapping

SIGNIFICANT_FDR = 0.05


def join_sentences(*sentences: str) -> str:
    """Join the ``sentences`` that are not empty with spaces."""
    return " ".join(filter(None, sentences))


def join_names(names: Iterable[object]) -> str:
    """Join ``names`` with commas and "and"."""
    *first, last = [str(name) for name in names] or ["none"]
    return f"{', '.join(first)} and {last}" if first else last


def capitalise_first_letter(text: str) -> str:
    """Return ``text`` with a capital first letter, and the other letters unchanged."""
    return text[:1].upper() + text[1:]


def format_column_name(name: str) -> str:
    """Return the name of a column as words."""
    return name.replace("_", " ")


def pluralise_noun(noun: str) -> str:
    """Return the plural of ``noun``, such as "mice"."""
    return "mice" if noun.lower() == "mouse" else f"{noun}s"


def format_count(count: int, noun: str) -> str:
    """Return a number with its noun, such as "3 mice"."""
    return f"{count:,} {noun if count == 1 else pluralise_noun(noun)}"


def format_subset_size(count: int, total: int, noun: str) -> str:
    """Return ``count`` out of ``total``, such as "2 of the 5 topics" or "all 5 topics"."""
    if total == 1:
        return f"the only {noun}" if count else f"no {noun}"
    if total == 2 and count != 1:
        return f"both {pluralise_noun(noun)}" if count else f"neither {noun}"
    if count == total:
        return f"all {format_count(total, noun)}"
    return f"{count or 'none'} of the {format_count(total, noun)}"


def format_percent(fraction: float) -> str:
    """Return a percentage that rounds to 0% or 100% only if ``fraction`` is exactly 0 or 1."""
    if 0 < fraction < 0.001 or 0.999 < fraction < 1:
        return "under 0.1%" if fraction < 0.5 else "over 99.9%"
    return f"{fraction:.{int(0 < fraction < 0.0095 or 0.995 <= fraction < 1)}%}"


def format_fold(fold_change: float) -> str:
    """Return a fold change with two digits, or with three where two would round it to 1."""
    return f"{float(f'{fold_change:.{3 if 0.95 < fold_change < 1.05 else 2}g}'):,g}"


def format_fdr(fdr: float) -> str:
    """Return an FDR with one digit, or with three where one would round it to the threshold."""
    if fdr < 1e-99:
        return "FDR < 1e-99"
    return f"FDR {fdr:.{3 if 0.045 <= fdr <= 0.055 else 1}g}"


def get_replicate_noun(column: str) -> str:
    """Return the study's own word for its replicate, such as "patient" for ``patient_id``."""
    match = re.search("mouse|donor|patient|animal|individual|subject|guide", column.lower())
    return match[0] if match else "sample"


def format_reference(kind: str, *names: str) -> str:
    """Refer to models or datasets, omitting the default names that `topyfic init` gives them."""
    if names in (("topic",), ("data",)):
        return f"the {kind}"
    return f"the {pluralise_noun(kind) if len(names) > 1 else kind} {join_names(names)}"


def describe_cells(selection: Mapping[str, list[str]], noun: str = "cells") -> str:
    """Describe a ``selection`` of levels by column. ``noun`` names rows without a cell type."""
    types = [x if x.endswith(("s", "ia")) else f"{x} cells" for x in selection.get("cell_type", [])]
    conditions = [
        f"{format_column_name(name)} {' or '.join(levels)}"
        for name, levels in selection.items()
        if name != "cell_type"
    ]
    if not conditions:
        return join_names(types) if types else f"all {noun}"
    return f"{join_names(types) if types else noun} with {join_names(conditions)}"
