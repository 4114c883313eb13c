import subprocess
import sys

PICKLE_TYPE = """
import pickle, sys, numba, numpy, scanpy, scipy.sparse
from numba.core.serialize import dumps
from topyfic_lib.pp.scanpy_cache import enable_sparse_kernel_cache
enable_sparse_kernel_cache()
sys.stdout.buffer.write(dumps(numba.typeof(scipy.sparse.csr_matrix(numpy.eye(2)))))
"""
COMPARE_TYPE = """
import pickle, sys, numba, numpy, scanpy, scipy.sparse
print(pickle.load(sys.stdin.buffer) == numba.typeof(scipy.sparse.csr_matrix(numpy.eye(2))))
"""


def test_a_cached_sparse_type_equals_that_of_a_process_without_the_library():
    pickled = subprocess.check_output([sys.executable, "-c", PICKLE_TYPE])
    assert subprocess.check_output([sys.executable, "-c", COMPARE_TYPE], input=pickled) == b"True\n"
