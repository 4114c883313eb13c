import os
import subprocess
import sys

import numpy as np
import pytest
from llvmlite import binding
from scipy import sparse

from topyfic_lib.lda.kernel import allocate_zeros, check_lanes

FORMULA_CHECK_SCRIPT = """
import numpy as np
from scipy import sparse
from scipy.special import digamma
from topyfic_lib.lda import simd
from topyfic_lib.lda.variational import State

for k in (5, 20):
    rng = np.random.default_rng(k)
    X, lam = rng.poisson(0.8, (6, 70)).astype(np.float32), rng.gamma(2, 3, (k, 70)) + 0.3
    state = State(sparse.csr_matrix(X), lam, 0.4)
    state.gamma[:, :k] = gamma = rng.gamma(2, 2, (6, k)) + 0.4
    state.update_cells(np.arange(6), 1, 0.0, collect=False)
    beta = np.exp(digamma(lam) - digamma(lam.sum(axis=1, keepdims=True)))
    theta = np.exp(digamma(gamma))
    np.testing.assert_allclose(
        state.gamma[:, :k], 0.4 + theta * ((X / (theta @ beta)) @ beta.T), rtol=2e-3
    )
print(simd.GROUP)
"""


@pytest.mark.parametrize("width", [8, 16])
def test_each_vector_width_matches_the_formula(width, tmp_path):
    if width == 16 and "+avx512f" not in binding.get_host_cpu_features().flatten():
        pytest.skip("needs a processor with AVX-512")
    cpu_variables = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""} if width == 8 else {}
    env = os.environ | cpu_variables | {"NUMBA_CACHE_DIR": str(tmp_path)}
    assert (
        int(subprocess.check_output([sys.executable, "-c", FORMULA_CHECK_SCRIPT], env=env)) == width
    )


def test_arrays_of_another_shape_or_type_never_reach_the_kernel():
    X = sparse.csr_matrix(np.ones((3, 4), np.float32))
    genes, cells = allocate_zeros(4, 5), allocate_zeros(3, 5)
    assert len(check_lanes(X, [genes], [cells])) == genes.shape[1]
    for invalid_array in (
        cells[:2],
        allocate_zeros(3, 40),
        cells.astype(float),
        np.asfortranarray(cells),
    ):
        with pytest.raises(ValueError, match="The kernel needs"):
            check_lanes(X, [genes], [invalid_array])
