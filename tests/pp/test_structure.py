import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from topyfic_lib.pp.structure import compute_centred_svd


@given(st.integers(3, 80), st.integers(3, 80), st.integers(1, 20))
def test_singular_values_match_the_dense_decomposition(row_count, column_count, axis_count):
    rng = np.random.default_rng(row_count)
    values = rng.poisson(1, (row_count, column_count)).astype(np.float32)
    left, right = np.ones(row_count), values.mean(axis=0)
    U, S = compute_centred_svd(sparse.csr_matrix(values), left, right, axis_count, 8)
    expected = np.linalg.svd(values - right, compute_uv=False)[:axis_count]
    np.testing.assert_allclose(S, expected, rtol=0.01, atol=0.01)
    np.testing.assert_allclose(U.T @ U, np.eye(len(S)), atol=1e-3)
