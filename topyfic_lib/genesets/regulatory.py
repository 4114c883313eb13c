"""The paper's vocabulary of regulatory genes (Fig. 4A), from its sources."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import pandas as pd

from .go import load_term_genes

TF = "Transcription factor"
MIRNA_HOST = "MicroRNA host"
# A gene gets its first matching category: `TF`, these in order, then `MIRNA_HOST`.
GO_CATEGORIES = {
    "Histone modifier": ("0004402", "0004407", "0042054", "0032452"),
    "TAF-Mediator": ("0016592", "0006352"),
    "Chromatin binding": ("0003682",),
    "Chromatin organiser": ("0006325", "0030527"),
    "Transcription regulator": ("0140110",),
}
_DNA_BINDING_TF = "GO:0003700"
_GRANULE_LUMEN = "GO:0035578"
_MIN_HOST_CORRELATION = 0.3


def _assign_categories(members: Mapping[str, Iterable[str]]) -> pd.DataFrame:
    rows = [(gene, category) for category, genes in members.items() for gene in sorted(set(genes))]
    return (
        pd.DataFrame(rows, columns=["gene", "category"]).drop_duplicates("gene").set_index("gene")
    )


def curate_mouse(source: Callable[[str], Path]) -> pd.DataFrame:
    """Build the paper's list of mouse regulatory genes from its sources.

    Like the authors, we keep only symbols that are in GENCODE vM21. This loses genes that have been
    renamed (H2az1 is H2afz there), but is needed to reproduce the published list.

    Parameters
    ----------
    source
        A function that takes the name of a source file and returns its path. The files are those
        under ``curation/`` in ``data/registry.txt``.

    Returns
    -------
    pandas.DataFrame
        A row per gene, with the symbols as the index and the gene's ``category``, such as
        "Transcription factor" or "Histone modifier".

    Examples
    --------
    >>> def source(name):
    ...     return tf.datasets.fetch(f"curation/{name}")
    >>> regulatory = tf.genesets.curate_mouse(source)  # doctest: +SKIP
    """

    def read_report(term: str) -> pd.Series:
        path = source(f"GO_term_summary_{term}.txt")
        return pd.read_csv(path, sep="\t", index_col=False, usecols=["Symbol"])["Symbol"].dropna()

    pairs = pd.read_csv(source("mirna_hostGene_correlation.csv")).dropna(
        subset="spearman_correlation"
    )
    pairs = pairs[~pairs["mirna_name"].str.startswith("Gm")]
    hosts = pairs["host_gene_name"]
    is_correlated = pairs["spearman_correlation"] >= _MIN_HOST_CORRELATION
    table = _assign_categories(
        {
            TF: pd.read_csv(source("TF_mouse_GRCm39.txt"), sep="\t")["Gene name"].dropna(),
            **{
                category: pd.concat(map(read_report, terms))
                for category, terms in GO_CATEGORIES.items()
            },
            MIRNA_HOST: hosts[is_correlated | hosts.str.fullmatch("Mir.*hg")],
        }
    )
    gencode = pd.read_csv(source("geneInfo.tab"), sep="\t", skiprows=1, header=None)[1]
    return table[table.index.isin(gencode)]


def curate_from_go(genes: Iterable[str] = ()) -> pd.DataFrame:
    """Build a list of human regulatory genes by the paper's recipe, without any download.

    The categories are those of `curate_mouse`, filled from the human GO annotation that comes with
    the package. Transcription factors are the genes of GO:0003700. The paper chose microRNA host
    genes by their correlation with the microRNA. We have no such data for human, so hosts are
    recognised by a name like MIR155HG. Proteins that are stored in azurophil granules are left out:
    MPO and ELANE are annotated as acting on chromatin, but they are a neutrophil's enzymes.

    Parameters
    ----------
    genes
        Further gene symbols among which to look for microRNA hosts, besides those that GO
        annotates. Usually these are the genes of your data.

    Returns
    -------
    pandas.DataFrame
        A row per gene, with human symbols as the index and the gene's ``category``.

    Examples
    --------
    >>> regulatory = tf.genesets.curate_from_go(adata.var_names)
    >>> regulatory.loc["SPI1", "category"]
    'Transcription factor'
    """
    members = load_term_genes()
    symbols = pd.Series(sorted({*genes, *members["GO:0008150"]}), dtype=str).str.upper()
    genes_by_category = {
        category: set().union(*(members[f"GO:{term}"] for term in terms))
        for category, terms in GO_CATEGORIES.items()
    }
    genes_by_category = {
        category: genes - members[_GRANULE_LUMEN] for category, genes in genes_by_category.items()
    }
    hosts = symbols[symbols.str.fullmatch("MIR.*HG")]
    return _assign_categories(
        {TF: members[_DNA_BINDING_TF], **genes_by_category, MIRNA_HOST: hosts}
    )
