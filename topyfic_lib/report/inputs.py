"""Reporting how count files were interpreted."""

import pandas as pd
from anndata import AnnData

from ..errors import list_names
from ..io.counts import DECISIONS, DROPPED_GENES, NON_GENES
from .words import format_count, join_names

_HEADINGS = {"gene_names": "gene names", "left_out": "left out", "samples": "samples from"}


def tabulate_input_decisions(adata: AnnData, obs: pd.DataFrame) -> pd.DataFrame:
    """Return the decisions of `read_counts`, with the source that `name_samples` gave ``obs``."""
    table = adata.uns[DECISIONS].rename_axis("file")
    if source := obs.attrs.get("sample_source"):
        table = table.assign(samples=source)
    return table.rename(columns=_HEADINGS)


def format_input_decisions(decisions: pd.DataFrame) -> pd.DataFrame:
    """Return ``decisions`` with one row for all the files that were read in the same way."""
    groups = decisions.groupby(list(decisions), sort=False, dropna=False)
    names = [list_names(rows.index, 3) for _, rows in groups]
    return groups.head(1).set_axis(pd.Index(names, name="file"))


def list_input_decisions(decisions: pd.DataFrame) -> list[str]:
    """Return a line for each decision, and name the files where they differ."""
    lines = []
    for heading, values in decisions.items():
        files_by_value = values.groupby(values, sort=False).groups
        if len(files_by_value) == 1:
            lines.append(f"{heading}: {values.iloc[0]}")
        else:
            lines += [f"{heading}: {x} ({list_names(y, 3)})" for x, y in files_by_value.items()]
    return lines


def describe_omitted_features(adata: AnnData) -> list[str]:
    """Return a sentence on the features that are not genes, and one on the genes dropped."""
    sentences = []
    if features := list(adata.uns.get(NON_GENES, [])):
        sentences.append(
            f"We left out {format_count(len(features), 'feature')} that are not genes, such as "
            f"{join_names(features[:3])}."
        )
    if genes := list(adata.uns.get(DROPPED_GENES, [])):
        sentences.append(
            f"We dropped {format_count(len(genes), 'gene')} that some of the files could not have "
            f"counted, such as {join_names(genes[:3])}."
        )
    return sentences
