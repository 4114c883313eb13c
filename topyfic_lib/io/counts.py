"""Counts in memory or on disk, and their conversion to canonical float32 CSR."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray
from scipy import sparse

from ..errors import InputError
from ..parallel.blocks import map_blocks, map_values, replace_values, take_rows, view_rows
from ..parallel.threads import map_in_threads
from ..progress import track_progress

# Keys of ``uns``.
NORMALISED = "normalised"  # the user declares that X is to be used without normalisation
ESTIMATED = "estimated_counts"  # the fractional values of X were accepted as counts
SIMULATED = "simulated"
DECISIONS = "input_decisions"  # a row per file: how it was interpreted
NON_GENES = "features_left_out"  # such as antibodies and peaks
DROPPED_GENES = "genes_dropped"  # genes that some of the merged files could not have counted
FLAGS = (NORMALISED, ESTIMATED, SIMULATED)

CHUNK_SIZE = 1024  # maximum number of cells that are read and processed at a time
Cells = NDArray[np.integer]


def check_sparse_indices(X: Any, description: str, *, rows_only: bool = False) -> None:
    """Raise if a sparse matrix has out-of-bounds indices, which would crash compiled code.

    With ``rows_only``, only ``indptr`` of a CSR matrix is checked, which suffices to select rows.
    """
    if not sparse.issparse(X) or X.format not in ("csr", "csc"):
        return
    index_bound = X.shape[1] if X.format == "csr" else X.shape[0]
    indptr = X.indptr
    indices = X.indices[:0] if rows_only and X.format == "csr" else X.indices
    is_out_of_bounds = indices.min(initial=0) < 0 or indices.max(initial=-1) >= index_bound
    if (
        is_out_of_bounds
        or (np.diff(indptr) < 0).any()
        or indptr[-1] > min(len(X.indices), len(X.data))
    ):
        raise InputError(f"{description} is damaged: its sparse indices are out of bounds.")


def load_csr(X: Any, description: str = "The matrix") -> sparse.csr_matrix:
    """Return a dense, sparse, on-disk or dask matrix as CSR in memory. Values are not checked."""
    if hasattr(X, "to_memory"):
        X = X.to_memory()
    if hasattr(X, "compute"):
        X = X.compute()
    check_sparse_indices(X, description)
    if not sparse.issparse(X):
        X = np.asarray(X)
        X = X.astype(np.float32) if X.dtype == np.float16 else X  # scipy.sparse lacks float16
    return sparse.csr_matrix(X)


def convert_to_csr(X: Any, description: str = "The matrix") -> sparse.csr_matrix:
    """Return ``X`` as sorted float32 CSR without stored zeros. Never changes ``X``."""
    matrix = load_csr(X, description)
    if matrix.dtype != np.float32:
        matrix = map_values(lambda block, _, out: np.copyto(out, block.data), matrix)

    def inspect_block(block: sparse.csr_matrix, _: slice) -> tuple[float, float, bool]:
        # A new matrix makes scipy inspect the indices instead of its cached flag.
        is_canonical = replace_values(block, block.data).has_canonical_format
        return block.data.min(initial=1), block.data.max(initial=1), is_canonical

    block_statistics = np.array(map_blocks(inspect_block, matrix))
    min_value = block_statistics[:, 0].min()
    max_value = block_statistics[:, 1].max()
    is_canonical = block_statistics[:, 2].all()
    if not np.isfinite([min_value, max_value]).all():
        raise InputError(f"{description} holds NaN or infinite values; counts are needed.")
    if min_value < 0:
        raise InputError(
            f"{description} holds negative values, as scaled data do; counts are needed."
        )
    if min_value == 0 or not is_canonical:
        matrix = matrix.copy()
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
    return matrix


def subsample_indices(total_count: int, max_count: int | None) -> Cells:
    """Return at most ``max_count`` sorted indices below ``total_count``, with a fixed seed."""
    return np.sort(np.random.default_rng(0).permutation(total_count)[:max_count])


@dataclass(frozen=True)
class Counts:
    """Counts in memory or on disk, read a chunk of cells at a time."""

    source: Any
    rows: Cells  # of the source, in any order
    obs: pd.DataFrame
    var: pd.DataFrame
    uns: dict[str, Any] = field(default_factory=dict)
    columns: Cells | None = None  # of the source that are genes; None for all
    transforms: tuple[Callable[[sparse.csr_matrix], sparse.csr_matrix], ...] = ()

    @property
    def normalised(self) -> bool:
        """Whether the user declared that the values are not counts."""
        return bool(self.uns.get(NORMALISED))

    @property
    def _is_validated(self) -> bool:
        """Whether `convert_to_csr` returned ``source``. Other sources are validated by chunk."""
        return sparse.issparse(self.source) and self.columns is None

    def __len__(self) -> int:
        return len(self.rows)

    def select_cells(self, selection: NDArray[Any]) -> Self:
        """Subset the cells by ``selection``: a boolean mask, or distinct indices in any order."""
        return replace(self, rows=self.rows[selection], obs=self.obs.iloc[selection])

    def transform_genes(
        self, transform: Callable[[sparse.csr_matrix], sparse.csr_matrix], var: pd.DataFrame
    ) -> Self:
        """Append ``transform``, which maps the columns of each chunk to the genes of ``var``."""
        return replace(self, transforms=(*self.transforms, transform), var=var)

    def map_chunks[T](
        self, function: Callable[[sparse.csr_matrix, Cells], T], description: str = "Reading cells"
    ) -> Iterable[T]:
        """Yield ``function(X, cell_indices)`` for each chunk, in order. ``X`` is read-only."""
        chunk_count = 1 if len(self) < CHUNK_SIZE // 4 else -(-len(self) // (2 * CHUNK_SIZE)) * 2
        chunks = np.array_split(np.arange(len(self)), chunk_count)
        results = map_in_threads(lambda cells: function(self._read_chunk(cells), cells), chunks)
        return track_progress(results, f"{description}, in chunks", chunk_count)

    def load_matrix(self) -> sparse.csr_matrix:
        """Return the whole matrix."""
        if self._is_validated and not self.transforms:
            has_all_rows = np.array_equal(self.rows, np.arange(self.source.shape[0]))
            return self.source if has_all_rows else take_rows(self.source, self.rows)
        return sparse.vstack(list(self.map_chunks(lambda X, _: X)), format="csr")

    def to_anndata(self) -> AnnData:
        """Return the counts in memory, with copies of ``obs`` and ``var``."""
        adata = AnnData(self.load_matrix(), uns=dict(self.uns))
        adata.obs = self.obs.copy()
        adata.var = self.var.copy()
        return adata

    def _read_chunk(self, cell_indices: Cells) -> sparse.csr_matrix:
        rows = self.rows[cell_indices]
        row_slice = slice(int(rows[0]), int(rows[-1]) + 1)
        is_contiguous = (np.diff(rows) == 1).all()
        if self._is_validated:
            X = view_rows(self.source, row_slice) if is_contiguous else self.source[rows]
        else:  # HDF5 reads only ascending indices
            X = load_csr(self.source[row_slice if is_contiguous else np.sort(rows)], "X")
            X = convert_to_csr(X if self.columns is None else X[:, self.columns], "X")
            X = X if is_contiguous else X[np.argsort(np.argsort(rows))]
        for transform in self.transforms:
            X = transform(X)
        return X
