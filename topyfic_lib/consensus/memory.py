"""Refusing a fit that cannot fit in memory, before it starts."""

from pathlib import Path

import psutil

from ..errors import InputError
from ..io.counts import Counts, subsample_indices
from ..lda.kernel import get_lanes
from .method import Method
from .settings import Settings

_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def get_memory_limit() -> int:
    """Return the bytes that this process may use: the machine's, or its container's."""
    limits = [Path(name).read_text().strip() for name in _CGROUP_LIMITS if Path(name).is_file()]
    return min([psutil.virtual_memory().total, *(int(text) for text in limits if text.isdigit())])


def check_memory(
    counts: Counts, settings: Settings, method: Method, k: int | None, n_runs: int
) -> None:
    """Estimate the peak memory from 200 cells, and raise `InputError` if it exceeds the limit."""
    cells, genes = min(len(counts), settings.max_cells or len(counts)), len(counts.var)
    sample = counts.select_cells(subsample_indices(len(counts), 200)).load_matrix()
    k, clustering_bytes = method.estimate_topic_memory(k, cells, genes)
    matrix_bytes = 28 * cells * sample.nnz / sample.shape[0]  # counts, normalised, a working copy
    topic_bytes = 2 * cells + 4 * min(genes, settings.n_genes or genes) + clustering_bytes
    peak_bytes = matrix_bytes + k * n_runs * topic_bytes + 16 * len(counts) * len(get_lanes(k))
    if peak_bytes > (limit := get_memory_limit()):
        raise InputError(
            f"This fit needs about {peak_bytes / 1e9:.1f} GB ({cells:,} cells, K={k}, {n_runs} "
            f"runs), and there are {limit / 1e9:.1f} GB. Lower max_cells, n_runs or k."
        )
