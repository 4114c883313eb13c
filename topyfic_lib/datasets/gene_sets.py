"""Collections of gene sets by name."""

import pandas as pd

from ..genesets.gmt import read_gmt
from ..genesets.go import GeneSets, go_sets
from ..io.files import PathLike
from .registry import fetch

_GENE2GO = "gene_sets/go.mouse.ref.db.rda"


def load_gene_sets(name: PathLike, folder: PathLike = "data/raw/downloads") -> GeneSets:
    """Load a collection of gene sets by its name, or from a GMT file.

    Parameters
    ----------
    name
        ``"go"`` is the biological processes of the Gene Ontology with human genes, which come with
        the package. ``"go-mouse"``, ``"reactome-mouse"``, ``"reactome-human"`` and
        ``"hallmark-human"`` (MSigDB 7.0) are downloaded. Anything else is the path of a GMT file.
    folder
        The directory in which downloads are cached.

    Returns
    -------
    dict
        The list of gene symbols of each set, by the name of the set.

    Examples
    --------
    >>> sets = tf.datasets.load_gene_sets("go")
    >>> reactome = tf.datasets.load_gene_sets("reactome-mouse")  # doctest: +SKIP
    """
    if name == "go":
        return go_sets()
    if name in ("reactome-mouse", "reactome-human", "hallmark-human"):
        return read_gmt(fetch(f"gene_sets/{str(name).replace('-', '_')}.gmt", folder))
    if name == "go-mouse":
        from .public import read_r

        (table,) = read_r(fetch(_GENE2GO, folder)).values()
        column_names = {"Gene.name": "gene", "GO_ID": "term", "Qualifier": "qualifier"}
        return go_sets(
            pd.DataFrame(
                {
                    column: table[source_column].astype(str)
                    for source_column, column in column_names.items()
                }
            )
        )
    return read_gmt(name)
