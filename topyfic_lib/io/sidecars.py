"""The names of the sidecar files that a reader opens in addition to its input path.

The build imports this to track a step's inputs, so it imports nothing that is slow to load.
"""

from pathlib import Path

SIDECAR_DEPTH = 3
"""The number of parent directories in which a pipeline's tables of names are searched for."""

# Files in the directory of the input, or in one of its parents.
AGGREGATION_FILE = "aggregation.csv"
ALEVIN_SYMBOLS_FILE = "gene_id_to_name.tsv"
KALLISTO_SAMPLE_NAMES_FILE = "matrix.cells"
KALLISTO_SAMPLE_BARCODES_FILE = "matrix.sample.barcodes"
KALLISTO_UNFILTERED_DIRECTORY = "counts_unfiltered"

# Files in the directory of a Matrix Market file. Each can have a prefix, and the suffix ".gz".
SPLIT_PIPE_GENES_FILE = "all_genes.csv"
SPLIT_PIPE_CELLS_FILE = "cell_metadata.csv"
ALEVIN_GENES_FILE = "quants_mat_cols.txt"
KALLISTO_GENES_FILE = "genes.txt"
KALLISTO_SYMBOLS_FILE = "genes.names.txt"
KALLISTO_PREFIXES_FILE = "barcodes.prefix.txt"
GENE_FILES = ("features.tsv", "genes.tsv", KALLISTO_GENES_FILE, ALEVIN_GENES_FILE)
BARCODE_FILES = ("barcodes.tsv", "barcodes.txt", "quants_mat_rows.txt")
KALLISTO_SPLICING_STATES = ("mature", "nascent")  # matrices that are added to "ambiguous"

_PARENT_FILES = (
    AGGREGATION_FILE,
    ALEVIN_SYMBOLS_FILE,
    KALLISTO_SAMPLE_NAMES_FILE,
    KALLISTO_SAMPLE_BARCODES_FILE,
    f"{KALLISTO_UNFILTERED_DIRECTORY}/cells_x_genes.{KALLISTO_GENES_FILE}",
    f"{KALLISTO_UNFILTERED_DIRECTORY}/cells_x_genes.{KALLISTO_SYMBOLS_FILE}",
)
_SIBLING_FILES = (
    *GENE_FILES,
    *BARCODE_FILES,
    SPLIT_PIPE_GENES_FILE,
    SPLIT_PIPE_CELLS_FILE,
    KALLISTO_SYMBOLS_FILE,
    KALLISTO_PREFIXES_FILE,
    *(f".{state}.mtx" for state in KALLISTO_SPLICING_STATES),
)


def list_sidecar_files(path: Path) -> list[Path]:
    """Return the existing files outside ``path`` that can affect how it is read."""
    files = [parent / name for parent in path.parents[:SIDECAR_DEPTH] for name in _PARENT_FILES]
    if ".mtx" in path.suffixes:
        siblings = path.parent.glob("*")
        files += [file for file in siblings if any(x in file.name for x in _SIBLING_FILES)]
    return [file for file in files if file.is_file()]
