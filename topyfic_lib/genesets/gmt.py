"""GMT files: a set's name, a description and its genes on each line, separated by tabs."""

from collections.abc import Mapping, Sequence

from ..errors import InputError
from ..io.files import PathLike, escape_formula, write_text
from ..io.text import check_file_size, read_lines
from .go import GeneSets


def read_gmt(path: PathLike) -> GeneSets:
    """Read gene sets from a GMT file.

    Parameters
    ----------
    path
        A file in which each line has a set's name, a description and its genes, separated by tabs.

    Returns
    -------
    dict
        The list of genes of each set, by the name of the set. Where the name is only an id, as in
        Reactome's files, the set is called "description (id)".

    Examples
    --------
    >>> tf.genesets.write_gmt({"DAM": ["Apoe", "Cst7", "Lpl"]}, "sets.gmt")
    >>> tf.genesets.read_gmt("sets.gmt")
    {'DAM': ['Apoe', 'Cst7', 'Lpl']}
    """
    sets: GeneSets = {}
    for line_number, line in enumerate(read_lines(check_file_size(path)), 1):
        if not line.strip() or line.startswith("#"):
            continue
        fields = [field.strip() for field in line.split("\t")]
        if len(fields) < 3:
            raise InputError(
                f"{path}, line {line_number}: a GMT line needs a name, a description and genes, "
                "separated by tabs."
            )
        name, description, *genes = fields
        has_description = description[:4] not in ("", "na", "NA", "http")
        if has_description and name[-1:].isdigit() and " " not in name:  # the name is only an id
            name = f"{description} ({name})"
        sets.setdefault(name, []).extend(filter(None, genes))
    if not sets:
        raise InputError(f"{path} holds no gene set.")
    return sets


def write_gmt(sets: Mapping[str, Sequence[str]], path: PathLike) -> None:
    """Write gene sets to a GMT file.

    Parameters
    ----------
    sets
        The genes of each set, by the name of the set.
    path
        The file to write. An existing file is replaced.

    Examples
    --------
    >>> tf.genesets.write_gmt(tf.tl.top_genes(model, 50).to_dict("list"), "topics.gmt")
    """
    lines = []
    for name, genes in sets.items():
        fields = [escape_formula(" ".join(field.split())) for field in (name, "na", *genes)]
        lines.append("\t".join(fields) + "\n")
    write_text(path, "".join(lines))
