"""The reference implementations, each called as its documentation specifies."""

import contextlib
import io
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from anndata import AnnData
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from scipy.special import psi
from sklearn.decomposition import LatentDirichletAllocation

from topyfic_lib.io.counts import convert_to_csr
from topyfic_lib.pp.normalise import scale_genes, scale_to_depth

CNMF_DEFAULT_RUNS = 100
_TIMED_RUNS = 5


@contextlib.contextmanager
def _prepare_cnmf(adata: AnnData, k: int, n_runs: int) -> Iterator[Any]:
    """Yield a silent cNMF object whose input is prepared in a temporary directory."""
    from cnmf import cNMF

    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as directory, contextlib.redirect_stdout(io.StringIO()):
        counts_path = Path(directory, "counts.h5ad")
        expressed_adata = adata[:, np.asarray(adata.X.sum(axis=0)).ravel() > 0]
        counts = AnnData(
            expressed_adata.X.astype(float), expressed_adata.obs[[]], expressed_adata.var[[]]
        )
        counts.write_h5ad(counts_path)
        run = cNMF(output_dir=directory, name="run")
        run.prepare(str(counts_path), components=[k], n_iter=n_runs, seed=1)
        yield run


def time_cnmf(adata: AnnData, k: int) -> float:
    """Return cNMF's CPU seconds, with those of `_TIMED_RUNS` runs scaled to its default number."""
    start = time.process_time()
    with _prepare_cnmf(adata, k, _TIMED_RUNS) as run:
        factorize_start = time.process_time()
        run.factorize()
        run_seconds = (time.process_time() - factorize_start) / _TIMED_RUNS
        run.combine()
        # A threshold of 2 disables the outlier filter, which so few runs cannot support.
        run.consensus(k=k, density_threshold=2.0, show_clustering=False, build_ref=False)
    return time.process_time() - start + run_seconds * (CNMF_DEFAULT_RUNS - _TIMED_RUNS)


def fit_cnmf(adata: AnnData, k: int, n_runs: int, query: AnnData) -> NDArray[np.float64]:
    """Run cNMF with its defaults on ``adata``; return the usage of ``query``, summing to 1.

    The projection repeats cNMF's own last step: a non-negative fit of the TPM spectra to the
    overdispersed genes, each divided by its standard deviation in ``adata``.
    """
    from cnmf.cnmf import load_df_from_npz

    with _prepare_cnmf(adata, k, n_runs) as run:
        run.factorize()
        run.combine()
        run.consensus(k=k, density_threshold=0.5, show_clustering=False, build_ref=False)
        spectra = run.load_results(K=k, density_threshold=0.5)[2]
        genes = Path(run.paths["nmf_genes_list"]).read_text().split("\n")
        deviations = load_df_from_npz(run.paths["tpm_stats"]).loc[genes, "__std"].to_numpy()
        tpm = scale_to_depth(convert_to_csr(query.X), 1e6)[:, query.var_names.get_indexer(genes)]
        scaled_tpm = scale_genes(tpm, 1 / deviations).astype(float)
        usage = run.refit_usage(scaled_tpm, spectra.loc[genes].to_numpy().T / deviations)
    return usage / np.maximum(usage.sum(axis=1, keepdims=True), 1e-12)


def make_sklearn_lda(k: int) -> LatentDirichletAllocation:
    """Return scikit-learn's LDA with the paper's settings."""
    options = {"learning_method": "online", "batch_size": 1000, "max_iter": 10}
    return LatentDirichletAllocation(k, random_state=0, n_jobs=1, **options)


def estimate_sklearn_seconds(X: csr_matrix, weights: NDArray[np.floating]) -> float:
    """Estimate the seconds of `make_sklearn_lda` from three batches at final ``weights``."""
    model = make_sklearn_lda(len(weights)).set_params(total_samples=X.shape[0])
    batches = X[:3000]
    model.partial_fit(X[:10]).components_ = weights.copy()
    model.exp_dirichlet_component_ = np.exp(psi(weights) - psi(weights.sum(axis=1, keepdims=True)))
    start = time.perf_counter()
    model.partial_fit(batches)
    return float((time.perf_counter() - start) * model.max_iter * X.shape[0] / batches.shape[0])


def fit_tomotopy(X: csr_matrix, k: int, sweeps: int) -> tuple[NDArray[np.float64], float]:
    """Return topics x genes weights and the seconds of training, without loading the documents.

    Gibbs sampling needs integer counts, so each value is rounded up or down at random.
    """
    import tomotopy

    rng = np.random.default_rng(0)
    words = np.arange(X.shape[1]).astype(str).astype(object)
    model = tomotopy.LDAModel(k=k, seed=0)
    for cell in X:
        model.add_doc(
            words[cell.indices].repeat((cell.data + rng.random(cell.nnz)).astype(int)).tolist()
        )
    start = time.perf_counter()
    model.train(sweeps, workers=1)
    seconds = time.perf_counter() - start
    weights = np.full((k, X.shape[1]), model.eta)
    genes = np.array(list(model.used_vocabs), int)
    weights[:, genes] = [model.get_topic_word_dist(i, normalize=False) for i in range(k)]
    return weights, seconds
