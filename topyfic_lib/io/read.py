"""Reading one or several count files into one AnnData."""

import os
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from anndata import AnnData

from ..columns import mask_missing_text
from ..errors import InputError, issue_warning, list_names
from .counts import DECISIONS
from .directories import find_count_file, list_count_files, list_multi_samples
from .files import convert_text_to_object
from .formats import Orientation, is_empty_matrix, read_file
from .merge import merge_samples
from .quantifications import SOURCE_COLUMN
from .resolve import DEFAULT_NAME, resolve_selection, select_counts
from .samples import Paths, name_sample_paths
from .text import require_path


class _Options(NamedTuple):
    """The keyword arguments of `read_counts`."""

    layer: str | None
    gene_column: str | None
    genes_in: Orientation | None
    normalised: bool
    backed: bool


@contextmanager
def translate_read_errors(path: Path, description: str) -> Iterator[None]:
    """Convert the exception that a reader raises for a damaged ``path`` to an `InputError`."""
    try:
        yield
    except InputError, MemoryError, Warning:
        raise
    except (Exception, zlib.error) as error:
        cause = f"{type(error).__name__}: {error}"
        raise InputError(f"{path} is damaged or is not {description} ({cause}).") from error


def read_counts(
    path: Paths | AnnData,
    *,
    layer: str | None = None,
    gene_column: str | None = None,
    genes_in: Orientation | None = None,
    normalised: bool = False,
    backed: bool = False,
) -> AnnData:
    """Read raw counts from the files of one or several samples.

    Parameters
    ----------
    path
        An h5ad, h5mu, zarr, loom, Cell Ranger HDF5 or text table; the directory or ``.mtx`` file
        that Cell Ranger, STARsolo, split-pipe, kallisto or alevin-fry wrote; one sample's table
        from salmon, RSEM, STAR or htseq-count; or an AnnData, which is not changed. Several paths,
        given as a list or by sample name, are merged over the genes that all could have counted.
        Each barcode then gets its sample's name in front, and ``obs["sample"]`` is filled in where
        the files have none.
    layer
        The matrix that holds the counts: ``"X"``, ``"raw"``, the name of a layer or, in one
        sample's table, a column. This is only needed if several matrices could be counts.
    gene_column
        The column of ``var``, or of a text table, that holds the gene names. By default it is the
        column of symbols if the rows are named by id or by number.
    genes_in
        Whether the genes are the ``"rows"`` or the ``"columns"`` of a text table. This is only
        needed if it cannot be inferred from their names.
    normalised
        Accept values that are not counts, and use them unchanged. They must not be negative.
    backed
        Leave a single h5ad or zarr file on disk. `fit` and `TopicModel.transform` then read it in
        chunks.

    Returns
    -------
    anndata.AnnData
        Cells x genes counts, with a sparse float32 ``X``. ``uns["input_decisions"]`` has a row for
        each file, which gives the matrix, the kind of values, the source of the gene names, what
        was left out, and the source of the samples. ``uns["features_left_out"]`` lists the features
        that are not genes, and ``uns["genes_dropped"]`` the genes that some of several files could
        not have counted. With ``backed``, ``X`` is the chosen matrix on disk, with all its columns.

    Examples
    --------
    >>> tf.simulate.write_cell_ranger_runs("runs")
    >>> runs = {"control": "runs/simulated_WT_F1", "5xFAD": "runs/simulated_5xFAD_F1"}
    >>> adata = tf.read_counts(runs)
    >>> adata.uns["input_decisions"].loc["control", "values"]
    'whole counts'
    """
    options = _Options(layer, gene_column, genes_in, normalised, backed)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(Variable|Observation|Obs|Var) names are not unique")
        if isinstance(path, AnnData):
            adata = _interpret_anndata(path, None, options)
            adata.X = adata.X if backed else adata.X.copy()
            return adata
        paths = name_sample_paths(path)
        if not paths or (backed and len(paths) > 1):
            raise InputError("`path` must be one path, or several if `backed` is False.")
        adatas = {name: _read_path(require_path(file), options) for name, file in paths.items()}
    if not backed and not isinstance(path, str | os.PathLike):
        return merge_samples(adatas)
    ((name, adata),) = adatas.items()
    adata.uns[DECISIONS] = adata.uns[DECISIONS].rename(index={DEFAULT_NAME: name})
    return adata


def _is_empty_file(path: Path) -> bool:
    with translate_read_errors(path, "a count file"):
        return is_empty_matrix(path)


def _read_path(path: Path, options: _Options) -> AnnData:
    """Read a file, a pipeline's directory, or the samples of a `cellranger multi` run."""
    if directories := list_multi_samples(path):
        files = {x.name: list_count_files(x) for x in directories}
        empty_samples = [name for name, paths in files.items() if all(map(_is_empty_file, paths))]
        if len(empty_samples) == len(files):
            raise InputError(f"{path}: none of the samples {list_names(files)} has any cells.")
        if empty_samples:
            issue_warning(
                f"{path}: the samples {list_names(empty_samples)} have no cells, and are left out."
            )
        options = options._replace(backed=False)
        adatas = {
            x.name: _read_path(x, options) for x in directories if x.name not in empty_samples
        }
        return merge_samples(adatas) if len(files) > 1 else next(iter(adatas.values()))
    file = find_count_file(path) if path.is_dir() and path.suffix.lower() != ".zarr" else path
    with translate_read_errors(file, "a count file"):
        source_adata = read_file(file, options.genes_in, options.layer, options.backed)
        column = source_adata.uns.get(SOURCE_COLUMN)
        options = options._replace(layer=None) if column else options
        try:
            adata = _interpret_anndata(source_adata, path, options)
        except InputError as error:
            raise InputError(f"{file}: {error}") from None
    matrix_label = f"column {column!r}" if column else adata.uns[DECISIONS]["matrix"].iloc[0]
    name = file.name if file == path else file.relative_to(path).as_posix()
    is_anndata = file.suffix.lower() in (".h5ad", ".zarr", ".h5mu", ".loom")
    adata.uns[DECISIONS].loc[:, "matrix"] = (
        f"{matrix_label} of {name}" if is_anndata or column else name
    )
    return adata


def _interpret_anndata(source_adata: AnnData, path: Path | None, options: _Options) -> AnnData:
    """Apply the decisions of `resolve_counts` to ``source_adata``, and return a new AnnData."""
    selected = select_counts(source_adata, options.layer, options.gene_column, options.normalised)
    counts = resolve_selection(source_adata, selected, path, options.normalised)
    if options.backed:
        adata = AnnData(selected.matrix, counts.obs, selected.genes.var, uns=counts.uns)
    else:
        adata = counts.to_anndata()
    adata.obs = convert_text_to_object(adata.obs).apply(mask_missing_text)
    adata.var = convert_text_to_object(adata.var)
    adata.obs_names_make_unique()
    return adata
