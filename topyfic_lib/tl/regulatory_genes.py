"""The transcription factors and chromatin regulators of each topic."""

import pandas as pd

from ..genesets.go import load_term_genes
from ..genesets.regulatory import MIRNA_HOST, TF, curate_from_go
from ..io.gene_matching import match_genes
from ..model.model import TopicModel
from .differences import FDR, has_topic_genes, topic_genes
from .genes import distinctiveness

# The paper's list also has these. They bind or package DNA without selecting target genes.
_HISTONE_PATTERN = r"HIST\d|H[1-4](?:-|F\d|[ABC][A-Z]?\d|AF|A[XJ]|AZ)"
_EXCLUDED_CATEGORIES = (MIRNA_HOST, "Chromatin binding")
_NUCLEUS_TERM = "GO:0005634"
_LIGAND_TERM = "GO:0048018"
_PEROXIDASE_TERM = "GO:0016684"


def regulators(model: TopicModel, categories: pd.Series | None = None) -> pd.DataFrame:
    """List the transcription factors and chromatin regulators that each topic expresses most.

    These are candidates. That a regulator is expressed with a program does not show that it
    controls the program.

    Parameters
    ----------
    model
        Any topic model.
    categories
        The category of each regulatory gene, by gene. The default is `genesets.curate_from_go`
        without histones, microRNA hosts and genes that only bind chromatin. Unless it is a
        transcription factor, a gene is also left out if it is a secreted signal or a peroxidase, or
        is not known to enter the nucleus.

    Returns
    -------
    pandas.DataFrame
        A row for each ``topic`` and ``gene`` that is higher there than in the other topics at an
        FDR under 0.05, in the order of `topic_genes`. Beside its ``category`` are the
        columns of `topic_genes`: ``M`` is the log2 fold change, with a 95% interval from ``low`` to
        ``high``. A model that has no test of genes gives the regulators whose `distinctiveness` is
        above 1, with that score as ``M`` and no interval or FDR.

    Examples
    --------
    >>> leading = tf.tl.regulators(model).groupby("topic").head(5)
    """
    if categories is None:
        curated = curate_from_go()["category"]
        term_genes = load_term_genes()
        curated = curated[
            ~curated.isin(_EXCLUDED_CATEGORIES) & ~curated.index.str.match(_HISTONE_PATTERN)
        ]
        nuclear_genes = (
            term_genes[_NUCLEUS_TERM] - term_genes[_LIGAND_TERM] - term_genes[_PEROXIDASE_TERM]
        )
        categories = curated[(curated == TF) | curated.index.isin(nuclear_genes)]
    indices = match_genes(categories.index, model.genes).reference_indices
    gene_categories = pd.Series(
        categories.to_numpy()[indices[indices >= 0]], model.genes.index[indices >= 0]
    )
    scores = distinctiveness(model)
    if model.n_topics == 1:
        scores.iloc[:, 0] = 0.0  # no gene is distinctive without other topics
    tables = {}
    for topic in scores:
        if has_topic_genes(model):
            table = topic_genes(model, topic)
            table = table[(table["fdr"] < FDR) & (table["low"] > 0)]
        else:
            table = scores[topic].sort_values(ascending=False).to_frame("M").query("M > 1")
        tables[topic] = table.join(gene_categories.rename("category"), how="inner")
    columns = ["category", "level", "other_level", "M", "low", "high", "fdr"]
    return pd.concat(tables, names=["topic", "gene"]).reindex(columns=columns).reset_index()
