"""Groups of genes that are often left out of a model, by their human and mouse symbols."""

import difflib
import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..errors import InputError, issue_warning, list_names
from ..io.features import MITOCHONDRIAL, RIBOSOMAL
from .genes import mark_named_genes, match_gene_pattern

GENE_GROUPS = {
    "mitochondrial": MITOCHONDRIAL,
    "ribosomal": RIBOSOMAL,
    "ribosomal pseudogenes": r"(?i)rp[sl](?:\d+[alxy]?|p\d|a)(?:p\d+|-ps\d*)$",
    # The two genes of X inactivation, and the Y genes that are expressed outside the testis.
    "sex": r"(?i)(?:xist|tsix|ddx3y|eif1ay|eif2s3y|kdm5d|nlgn4y|prky|rps4y[12]|tbl1y|tmsb4y"
    r"|ttty1[45]|txlngy|usp9y|uty|zfy)$",
    "haemoglobin": r"(?i)hb(?:a[12]|b|d|e1|g[12]|m|q1[ab]?|z|[ab]-\w+)$",
    "immunoglobulin": r"(?i)ig(?:[hkl][vj]\d|hd\d|[kl]c\d?$|h[adegm]\d?[abc]?$)",
    "t cell receptor": r"(?i)tr(?:[abdg][vj]\d|[bd]d\d|[abdg]c\d?$)",
}


def _normalise_group_name(name: str) -> str:
    return re.sub("[ _-]+", " ", name.strip().casefold()).replace("hemo", "haemo")


def mark_excluded_genes(var: pd.DataFrame, names: str | Iterable[str]) -> NDArray[np.bool_]:
    """Mark the genes of ``var`` that ``names`` lists, by gene or by a key of `GENE_GROUPS`."""
    entries = [names] if isinstance(names, str) else [str(name) for name in names]
    normalised_names = {entry: _normalise_group_name(entry) for entry in entries}
    groups = {entry: name for entry, name in normalised_names.items() if name in GENE_GROUPS}
    gene_names = [entry for entry in entries if entry not in groups]
    is_excluded, name_has_match = mark_named_genes(var, gene_names)
    unmatched_entries = [
        entry for entry, has_match in zip(gene_names, name_has_match, strict=True) if not has_match
    ]
    for entry in unmatched_entries:
        if suggestions := difflib.get_close_matches(
            normalised_names[entry], GENE_GROUPS, n=1, cutoff=0.6
        ):
            raise InputError(
                f"exclude_genes: {entry!r} is neither a gene of the data nor a group. Did you mean "
                f"{suggestions[0]!r}? The groups are {list_names(GENE_GROUPS)}."
            )
    for entry, name in groups.items():
        is_member = match_gene_pattern(var, GENE_GROUPS[name])
        is_excluded = is_excluded | is_member
        if not is_member.any():
            unmatched_entries.append(entry)
    if unmatched_entries:
        issue_warning(f"exclude_genes: the data have no genes for {list_names(unmatched_entries)}.")
    if is_excluded.all():
        raise InputError("exclude_genes leaves no gene.")
    return is_excluded
