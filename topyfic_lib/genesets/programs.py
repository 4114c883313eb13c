"""The packaged table of well-known programs and cell types."""

from importlib.resources import files

import pandas as pd
import yaml


def known_programs() -> pd.DataFrame:
    """List the programs and cell types by which `tl.name_topics` names topics.

    The table is for mouse and human, and its cell types are those of brain and blood. It is
    model-labelled: a language model chose each entry's genes after the work that the entry cites.

    Returns
    -------
    pandas.DataFrame
        By name, the ``kind`` of topic, what it is ``about``, its ``source``, and its ``genes`` or
        else the ``group`` of genes that it stands for. An entry applies only to data that express
        the genes that it ``needs``. A ``constitutive`` program is one that a cell type can express
        at rest, so the name of that type takes precedence.

    Examples
    --------
    >>> "ISG15" in tf.genesets.known_programs()["genes"]["Interferon response"]
    True
    """
    entries = yaml.safe_load(files(__package__).joinpath("programs.yml").read_text("utf-8"))
    table = pd.DataFrame(entries).T.fillna({"kind": "identity"}).fillna("").rename_axis("name")
    return table.assign(genes=table["genes"].str.split(), needs=table["needs"].str.split())
