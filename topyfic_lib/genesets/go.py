"""The Gene Ontology that ships with the package, made by ``scripts/derive_go.py``."""

import json
import lzma
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache
from graphlib import TopologicalSorter
from importlib.resources import files
from typing import Any

import pandas as pd

GeneSets = dict[str, list[str]]


@cache
def load_ontology() -> dict[str, Any]:
    """Return ``release``, ``credit`` and ``terms``: id to name, branch, parents, human genes."""
    packed = files(__package__).joinpath("go.json.xz").read_bytes()
    return dict(json.loads(lzma.decompress(packed)))


def load_term_genes(direct: Mapping[str, Iterable[str]] | None = None) -> dict[str, set[str]]:
    """Return by GO id the genes of a term and of its descendants through is_a and part_of.

    ``direct`` gives the genes annotated to each id itself; by default, human symbols.
    """
    terms = load_ontology()["terms"]
    own = {term: entry[3] for term, entry in terms.items()} if direct is None else direct
    genes = defaultdict(set, {term: set(symbols) for term, symbols in own.items()})
    order = TopologicalSorter({term: entry[2] for term, entry in terms.items()}).static_order()
    for term in reversed(list(order)):
        for parent in terms[term][2]:
            genes[parent] |= genes[term]
    return genes


def go_sets(gene2go: pd.DataFrame | None = None) -> GeneSets:
    """Return the biological processes of the Gene Ontology as gene sets.

    A term's set includes the genes of all terms below it. The ontology and its human annotation
    come with the package.

    Parameters
    ----------
    gene2go
        The annotation of an organism other than human, with the columns ``gene``, ``term`` (the GO
        id) and ``qualifier``. Rows with the qualifier NOT are dropped.

    Returns
    -------
    dict
        The list of genes of each term, under names such as "phagocytosis (GO:0006909)".

    Examples
    --------
    >>> "TREM2" in tf.genesets.go_sets()["phagocytosis (GO:0006909)"]
    True
    """
    direct = None
    if gene2go is not None:
        positive = gene2go[~gene2go["qualifier"].str.contains("NOT", na=False)]
        direct = positive.groupby("term")["gene"].agg(set).to_dict()
    genes, terms = load_term_genes(direct), load_ontology()["terms"].items()
    return {f"{e[0]} ({t})": sorted(genes[t]) for t, e in terms if e[1] == "BP" and genes[t]}
