import threading
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from topyfic_lib.io.counts import convert_to_csr
from topyfic_lib.parallel import blocks
from topyfic_lib.parallel.threads import get_thread_count, map_in_threads, use_threads
from topyfic_lib.pp.normalise import compute_depths, compute_gene_moments, scale_cells, scale_genes


@given(st.integers(1, 40), st.integers(1, 12), st.sampled_from([0, 0.1, 2]), st.integers(1, 60))
def test_blockwise_operations_equal_dense_operations(row_count, column_count, rate, block_size):
    rng = np.random.default_rng([row_count, column_count, block_size])
    A = rng.poisson(rate, (row_count, column_count))
    row_factors = rng.random(row_count)
    column_factors = rng.random(column_count)
    row_indices = np.flatnonzero(row_factors > 0.5)
    with patch.object(blocks, "BLOCK_SIZE", block_size), use_threads(2):
        X = convert_to_csr(sparse.csr_matrix(A))
        moments = compute_gene_moments(X)
        for actual, expected in [
            (X.toarray(), A),
            (compute_depths(X), A.sum(axis=1)),
            (blocks.multiply_dense(X, column_factors), A @ column_factors),
            (blocks.multiply_transposed(X, row_factors), A.T @ row_factors),
            (blocks.take_rows(X, row_indices).toarray(), A[row_indices]),
            (blocks.take_columns(X, column_factors > 0.5).toarray(), A[:, column_factors > 0.5]),
            (scale_cells(X, row_factors).toarray(), A * row_factors[:, None]),
            (scale_genes(X, column_factors).toarray(), A * column_factors),
            (moments[:3], [A.mean(axis=0), A.var(axis=0), (A > 0).sum(axis=0)]),
        ]:
            np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-9)


def test_duplicate_entry_in_last_block_is_summed(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_SIZE", 1)
    X = sparse.csr_matrix(([1, 2, 3, 4, 5], [0, 1, 0, 1, 1], [0, 1, 2, 3, 5]))
    assert list(convert_to_csr(X).data) == [1, 2, 3, 9]
    assert X.nnz == 5


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_nested_map_respects_thread_limit_and_preserves_order(n_jobs):
    def run_nested_tasks(outer_index):
        return list(
            map_in_threads(lambda j: (3 * outer_index + j, threading.get_ident()), range(3))
        )

    with use_threads(n_jobs):
        results = [pair for part in map_in_threads(run_nested_tasks, range(20)) for pair in part]
    assert [number for number, _ in results] == list(range(60))
    assert len({thread_id for _, thread_id in results}) <= n_jobs
    assert get_thread_count() == 1
