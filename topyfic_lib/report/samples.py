"""Reporting the samples, the regulatory genes and the gene sets of a study."""

import pandas as pd

from ..genesets.go import load_ontology
from .words import format_count, join_names

MIN_EXPLAINED_FRACTION = 0.5
_COLLECTION_CONTENTS = {
    "go": "biological processes of the Gene Ontology, with their human genes",
    "go-mouse": "biological processes of the Gene Ontology, with their mouse genes",
    "reactome-mouse": "mouse pathways of Reactome",
    "reactome-human": "human pathways of Reactome",
    "hallmark-human": "human hallmark sets of MSigDB 7.0 (Liberzon et al. 2015)",
}


def describe_components(explained: pd.DataFrame, sample_count: int) -> str:
    """Say which trait each of the first three components follows, from `tl.explained_by_traits`."""
    clauses = []
    for component, fractions in explained.iloc[:, :3].items():
        is_explained = fractions.max() > MIN_EXPLAINED_FRACTION
        trait = fractions.idxmax() if is_explained else "none of the groups"
        clauses.append(f"{component} follows {trait}")
    return (
        f"Among the principal components (PC) of the {format_count(sample_count, 'sample')}, "
        f"{join_names(clauses)}. The percentages are their shares of the variance."
    )


def describe_regulatory_source(source: str, gene_count: int) -> str:
    """Return the methods text of a list of regulatory genes from ``source``."""
    if source == "go":
        ontology = load_ontology()
        origin = f"the human Gene Ontology annotation of {ontology['release']}."
        origin += f" Source: {ontology['credit']}"
    elif source == "mouse":
        origin = (
            "the sources of Rezaie et al. (2024): a list of mouse transcription factors, ten Gene "
            "Ontology reports of MGI, microRNA-host correlations, and the genes of GENCODE vM21"
        )
    else:
        origin = "the study's own list"
    return f"We took {gene_count:,} regulatory genes from {origin}."


def describe_regulatory_genes(genes: pd.DataFrame) -> str:
    """Return the finding on ``genes``, which has the columns ``category`` and ``in_data``."""
    shares = genes["category"].value_counts(normalize=True)
    return (
        f"The list has {len(genes):,} regulatory genes, and {genes['in_data'].sum():,} of them are "
        f"in the data. The largest category, {shares.index[0].lower()}, has {shares.iloc[0]:.0%} "
        "of them."
    )


def describe_collection_content(source: str) -> str:
    """Say what the gene sets from ``source``, a name or a path, are."""
    return _COLLECTION_CONTENTS.get(source, "sets that the study supplied")


def describe_collection(name: str, source: str, set_count: int) -> str:
    """Return the methods text of the collection of gene sets ``name``."""
    content = describe_collection_content(source)
    return f'The collection of gene sets "{name}" held {set_count:,} {content}.'
