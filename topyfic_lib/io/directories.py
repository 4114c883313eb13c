"""Finding the counts in the output directory of a pipeline."""

import re
from pathlib import Path

from ..errors import InputError, list_names
from .samples import is_generic_name

MAX_SEARCH_DEPTH = 4
_FILE_PATTERNS = ("*.mtx", "*.mtx.gz", "*matri*.h5", "quants.h5ad", "quant.genes.sf", "quant.sf")
_ALL_SAMPLES = r"(?:^|/)all-(?:sample|well)/"  # split-pipe also writes a directory per sample
# Each pattern in turn filters the candidates, unless it matches none of them.
_PREFERENCES = (
    _ALL_SAMPLES,
    r"(?<!un)filtered",
    r"\.mtx",  # rather than an HDF5 copy of the same counts
    r"(?:^|/)cells_x_genes\.",  # rather than the copies of `kb count --cellranger`
    r"(?:^|/)(?:matrix|DGE|count_matrix|cells_x_genes)\.mtx",
    r"\.ambiguous\.mtx",  # the reader adds kallisto's mature and nascent matrices
    r"quant\.genes\.sf",
)


def list_multi_samples(path: Path) -> list[Path]:
    """Return the directories of the samples of a `cellranger multi` run, if ``path`` is one."""
    for directory in (path / "per_sample_outs", path / "outs" / "per_sample_outs", path):
        if directory.name == "per_sample_outs" and directory.is_dir():
            return sorted(filter(Path.is_dir, directory.glob("[!.]*")))
    return []


def list_count_files(directory: Path) -> list[Path]:
    """Return the count files under ``directory`` that no other file there takes precedence over."""
    patterns = ["*/" * depth + x for depth in range(MAX_SEARCH_DEPTH) for x in _FILE_PATTERNS]
    files = [path for x in patterns for path in sorted(directory.glob(x))]
    names = [x.relative_to(directory).as_posix() for x in files if not x.name.startswith("._")]
    names = [name for name in names if "/" not in name and ".mtx" in name] or names
    # The filtered matrix of one sample must not take precedence over the raw one of another.
    subdirectories = {name.partition("/")[0] for name in names if "/" in name}
    has_all_samples = any(re.match(_ALL_SAMPLES, name) for name in names)
    if has_all_samples or sum(not is_generic_name(x) for x in subdirectories) < 2:
        for pattern in _PREFERENCES:
            names = [name for name in names if re.search(pattern, name)] or names
    return [directory / name for name in names]


def find_count_file(directory: Path) -> Path:
    """Return the one count file under ``directory``, preferring a pipeline's filtered matrix."""
    files = list_count_files(directory)
    if not files:
        raise InputError(
            f"{directory} holds no .mtx matrix, and no counts of Cell Ranger, simpleaf or salmon."
        )
    if len(files) > 1:
        names = list_names(path.relative_to(directory) for path in files)
        raise InputError(f"{directory} holds several matrices: {names}. Pass their paths.")
    return files[0]
