"""Inferring the sample of a file, or of each cell within a file."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import pandas as pd

from ..errors import InputError, list_names
from .files import PathLike
from .sidecars import (
    AGGREGATION_FILE,
    KALLISTO_SAMPLE_BARCODES_FILE,
    KALLISTO_SAMPLE_NAMES_FILE,
    SIDECAR_DEPTH,
)
from .text import read_names, read_table

Paths = PathLike | Sequence[PathLike] | Mapping[str, PathLike]
SAMPLE_COLUMN = r"(?i)sample(?:[_. ]?(?:id|name))?|orig\.ident|library|sce_source"
DONOR_COLUMN = r"(?i)(?:donor|mouse|animal|individual|patient|subject)(?:[_. ]?id)?"
CELL_TYPE_COLUMN = r"(?i)cell[_. ]?types?|annotation"
FILE_NAME_SOURCE = "file name"
MIN_SAMPLE_SIZE = 20
_EXTENSION = re.compile(r"(?i)(?:\.(?:gz|txt|csv|tsv|mtx|h5|h5ad|h5mu|loom|zarr|xlsx))+$")
# The default output names of pipelines: a whole name, or a suffix after a separator.
_GENERIC = re.compile(
    r"(?i)(?:^|[._-])(?:(?:sample_)?(?:filtered|raw)(?:_(?:feature|gene)_bc_matri\w+)?|outs"
    r"|Solo\.out|DGE(?:_(?:un)?filtered)?|(?:count_)?matrix|counts_(?:un)?filtered"
    r"|cells_x_genes(?:\.\w+)?|quants_mat|quant(?:\.genes)?\.sf|(?:genes|isoforms)\.results)$"
    r"|[._-]?ReadsPerGene\.out\.tab$"
    r"|^(?:Gene|GeneFull\w*|all-\w+|count|alevin|af_quant|simpleaf_quant|quants|cellranger"
    r"|abundance(?:\.gene)?)$"
)


def is_generic_name(name: str) -> bool:
    """Return whether ``name`` is a pipeline's default output name, the same for every sample."""
    return not _GENERIC.sub("", _EXTENSION.sub("", name))


def _iterate_specific_names(path: PathLike) -> Iterator[str]:
    """Yield the names of ``path`` and of its parents, without pipelines' default output names."""
    absolute_path = Path(os.path.normpath(Path(path).absolute()))
    for ancestor in (absolute_path, *absolute_path.parents):
        is_genome = ancestor.parent.name.endswith("_gene_bc_matrices")  # Cell Ranger 2 and earlier
        if (name := _GENERIC.sub("", _EXTENSION.sub("", ancestor.name))) and not is_genome:
            yield name


def infer_sample_name(path: PathLike) -> str:
    """Return the name of ``path`` or, if that is generic, of its nearest non-generic parent."""
    return next(_iterate_specific_names(path), "sample")


def name_sample_paths(paths: Paths) -> dict[str, Path]:
    """Map sample names to ``paths``. Files with equal names are named after their directories."""
    if isinstance(paths, Mapping):
        return {str(name): Path(path) for name, path in paths.items()}
    path_list = [Path(paths)] if isinstance(paths, str | os.PathLike) else list(map(Path, paths))
    names_by_depth = zip(*map(_iterate_specific_names, path_list), strict=False)
    names = next((x for x in names_by_depth if len(set(x)) > 1 or len(x) == 1), ())
    if len(set(names)) < len(path_list):
        raise InputError(
            f"{list_names(path_list)} do not have distinct names. Give each a sample name."
        )
    return dict(zip(names, path_list, strict=True))


def find_sample_column(obs: pd.DataFrame, min_levels: int = 2) -> str | None:
    """Return a `SAMPLE_COLUMN` with no missing value and at least ``min_levels`` levels."""
    candidates = obs.columns[obs.columns.astype(str).str.fullmatch(SAMPLE_COLUMN)]
    for column in candidates:
        if obs[column].notna().all() and obs[column].nunique() >= min_levels:
            return column
    return None


def find_sidecar_file(path: Path, name: str) -> Path | None:
    """Return the file ``name`` in the directory ``path`` or in the nearest of its parents."""
    directories = path.absolute(), *path.absolute().parents[:SIDECAR_DEPTH]
    return next(filter(Path.is_file, (directory / name for directory in directories)), None)


def _extract_barcode_tags(barcodes: pd.Index) -> pd.Index | None:
    """Return the text around each barcode's bases, if it divides the cells into several samples."""
    affixes = barcodes.str.extract(r"^(.*?)[ACGT]{14,}((?:[^ACGT].*)?)$")
    if affixes.isna().any(axis=None):
        return None
    prefixes = affixes[0]
    suffixes = affixes[1]
    if suffixes.nunique() == 1:
        suffixes = ""
    elif suffixes.str.fullmatch(r"-1[-_:.].*[A-Za-z].*").all():  # Cell Ranger's constant GEM well
        suffixes = suffixes.str.removeprefix("-1")
    tags = pd.Index(prefixes + suffixes).str.strip("-_:.")
    return tags if tags.nunique() > 1 and "" not in tags else None


def _find_samples_in_barcodes(barcodes: pd.Index, path: Path | None) -> pd.Index | None:
    """Return each cell's sample, if a prefix or suffix of the barcodes distinguishes several.

    `cellranger aggr` adds a suffix that numbers the samples in the order of its table, and Seurat's
    merge adds a number or a name.
    """
    stride = max(len(barcodes) // 2000, 1)
    if stride > 1 and _extract_barcode_tags(barcodes[::stride]) is None:
        return None
    tags = _extract_barcode_tags(barcodes)
    # Plate-based data have a tag for every few cells.
    if tags is None or tags.value_counts().median() < MIN_SAMPLE_SIZE:
        return None
    aggregation_path = find_sidecar_file(path, AGGREGATION_FILE) if path else None
    if aggregation_path and tags.str.isdigit().all():
        names = read_table(aggregation_path).filter(["sample_id", "library_id"])
        if names.shape[1] and set(tags.astype(int)) <= set(range(1, len(names) + 1)):
            return pd.Index(names.iloc[:, 0].to_numpy()[tags.astype(int) - 1])
    prefix = infer_sample_name(path) if path else "sample"
    return tags.where(tags.str.contains("[A-Za-z]"), f"{prefix}-" + tags)


def _find_kallisto_samples(barcodes: pd.Index, path: Path) -> pd.Index | None:
    """Return each cell's sample after `kb count --batch-barcodes`, which prepends 16 bases."""
    prefixes_path = find_sidecar_file(path, KALLISTO_SAMPLE_BARCODES_FILE)
    names_path = find_sidecar_file(path, KALLISTO_SAMPLE_NAMES_FILE)
    prefixes = read_names(prefixes_path) if prefixes_path else []
    names = read_names(names_path) if names_path else []
    samples = barcodes.str[:16].map(dict(zip(prefixes, names, strict=False))) if names else None
    if samples is None or samples.hasnans or barcodes.str.len().min() <= 16:
        return None
    return samples


def resolve_samples(obs: pd.DataFrame, path: Path | None) -> tuple[pd.DataFrame, str]:
    """Return ``obs``, with ``sample`` if the barcodes give it, and the source of the samples."""
    name = "sample" if "sample" in obs else find_sample_column(obs)
    if name:
        return obs, f"column {name!r}"
    barcodes = obs.index.astype(str)
    samples = _find_kallisto_samples(barcodes, path) if path else None
    if samples is None:
        samples = _find_samples_in_barcodes(barcodes, path)
    if samples is None:
        return obs, FILE_NAME_SOURCE if path else "not given"
    return obs.assign(sample=samples), "prefix or suffix of the barcodes"
