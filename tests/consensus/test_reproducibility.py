"""The same counts give the same topics, in any order and on any processor."""

import os
import subprocess
import sys

import anndata
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import topyfic_lib as tf
from topyfic_lib.consensus.cell_order import hash_cells, hash_genes
from topyfic_lib.consensus.replication import split_donors
from topyfic_lib.io.counts import convert_to_csr


@given(st.integers(0, 1000))
def test_a_cell_hash_depends_on_the_counts_and_not_on_their_order(seed):
    rng = np.random.default_rng(seed)
    counts = np.unique(rng.poisson(0.7, (40, 12)), axis=0)
    gene_hashes = hash_genes(pd.Index([f"gene{index}" for index in range(12)]))
    hashes = hash_cells(convert_to_csr(sparse.csr_matrix(counts)), gene_hashes)
    cells, genes = rng.permutation(len(counts)), rng.permutation(12)
    permuted = hash_cells(convert_to_csr(counts[cells][:, genes]), gene_hashes[genes])
    assert len(set(hashes)) == len(counts)
    np.testing.assert_array_equal(permuted, hashes[cells])


@given(st.lists(st.integers(1, 30), min_size=2, max_size=12))
def test_each_split_has_whole_donors_in_two_different_halves(cell_counts):
    donors = np.repeat(np.arange(len(cell_counts)), cell_counts)
    halves = [frozenset(donors[mask]) for mask in split_donors(donors)]
    for mask, half in zip(split_donors(donors), halves, strict=True):
        assert half.isdisjoint(donors[~mask])
        assert abs(2 * len(half) - len(cell_counts)) <= 1
    assert len(set(halves)) == len(halves)


@pytest.mark.parametrize("options", [{}, {"batch": "batch"}, {"max_cells": 300}])
def test_the_order_of_cells_and_genes_has_no_effect(adata, fit, options):
    rng = np.random.default_rng(0)
    permuted = adata[rng.permutation(adata.n_obs), rng.permutation(adata.n_vars)].copy()
    permuted.obs_names = adata.obs_names
    expected, actual = (fit(data, 6, **options) for data in (adata, permuted))
    np.testing.assert_allclose(actual.transform(adata), expected.transform(adata), atol=1e-3)
    evidence = ["replication", "support"]
    np.testing.assert_allclose(actual.topics[evidence], expected.topics[evidence], atol=1e-3)


def test_a_sample_of_a_backed_file_equals_that_in_memory(adata, fit, tmp_path):
    adata.copy().write_h5ad(tmp_path / "counts.h5ad")
    backed = anndata.read_h5ad(tmp_path / "counts.h5ad", backed="r")
    expected, actual = (fit(data, max_cells=300).weights for data in (adata, backed))
    pd.testing.assert_frame_equal(actual, expected, check_exact=True)


def test_another_vector_width_gives_the_same_topics(adata, model, theta, tmp_path):
    adata.copy().write_h5ad(tmp_path / "counts.h5ad")
    code = (
        "import topyfic_lib as tf; adata = tf.read_counts('counts.h5ad'); "
        "tf.fit(adata, 4, n_runs=8, n_jobs=1).save('model.h5ad')"
    )
    # The generic target has 128-bit vectors and, on x86-64, no fused multiply-add.
    target = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    environment = os.environ | target | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=environment, check=True)
    generic_cpu_model = tf.read_model(tmp_path / "model.h5ad")
    np.testing.assert_allclose(generic_cpu_model.transform(adata), theta, atol=1e-3)
    np.testing.assert_allclose(
        generic_cpu_model.topics["replication"], model.topics["replication"], atol=1e-3
    )


@pytest.mark.parametrize(
    ("name", "k"),
    [
        ("sousa2018", "auto"),
        ("nugent2020", 8),
        pytest.param(
            "nugent2020",
            "auto",
            marks=pytest.mark.xfail(
                reason="An eleventh topic is at MIN_IMPORTANCE, so K varies between fits.",
                raises=AssertionError,
                strict=False,
            ),
        ),
    ],
)
def test_real_topics_are_robust_to_the_seed_and_to_dropping_one_percent_of_cells(
    real, fit, name, k
):
    adata, participations = real(name), []
    for seed in (11, 12):
        cell_mask = np.random.default_rng(seed).random(adata.n_obs) > 0.01
        participations.append(
            fit(adata[cell_mask].copy(), k, n_runs=None, seed=seed).transform(adata)
        )
    assert tf.repeatability(*participations) >= 0.88
