"""The data and the form of the page on which a reader looks up a gene."""

import json
from collections.abc import Mapping
from typing import Any

from ..model.model import TopicModel
from ..tl.differences import topic_genes
from ..tl.genes import weights_and_ranks


def round_number(value: float) -> float:
    """Round ``value`` as the book's tables do. A whole number is an integer, to shorten JSON."""
    rounded = round(value) if abs(value) >= 1000 else float(f"{value:.3g}")
    return int(rounded) if rounded == int(rounded) else rounded


def _serialise_model(name: str, model: TopicModel) -> dict[str, Any]:
    topic_indices = {topic: index for index, topic in enumerate(model.weights)}
    weights: dict[str, list[float]] = {gene: [] for gene in model.weights.index}
    for row in weights_and_ranks(model).dropna().itertuples():
        weights[row.gene] += [topic_indices[row.topic], float(f"{row.weight:.4g}"), int(row.rank)]
    levels = {}
    if model.gene_levels:
        rows = model.gene_levels.level.fillna(0).itertuples()
        levels = {gene: list(map(round_number, values)) for gene, *values in rows}
    if model.gene_levels and model.n_topics > 1:
        for topic, index in topic_indices.items():
            for row in topic_genes(model, topic).query("drives").itertuples():
                levels[row.Index] += [index, round_number(row.M), round_number(row.fdr)]
    return {
        "name": name,
        "topics": list(topic_indices),
        "floors": list(map(round_number, model.gene_weights.min())),
        "genes": list(weights.items()),
        "levels": list(levels.values()) or None,
    }


def render_lookup_script(models: Mapping[str, TopicModel]) -> str:
    """Return ``models`` as the JavaScript that ``book/_static/results.js`` reads."""
    data = [_serialise_model(name, model) for name, model in models.items()]
    return f"window.topicModels = {json.dumps(data, separators=(',', ':'))};\n"


def render_lookup_form(script_address: str) -> str:
    """Return the HTML of the search field, which loads its data from ``script_address``."""
    return (
        '<p><label>Gene <input id="gene" list="gene-names" autocomplete="off" spellcheck="false">'
        '</label></p><datalist id="gene-names"></datalist><div id="gene-result" aria-live="polite">'
        f'</div><script src="{script_address}"></script>'
    )
