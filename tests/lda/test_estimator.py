import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import digamma
from sklearn.decomposition import LatentDirichletAllocation
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.utils.estimator_checks import parametrize_with_checks

import topyfic_lib as tf
from topyfic_lib.lda.variational import State


@given(st.sampled_from([1, 3, 8, 9, 16, 17, 40, 70]), st.integers(1, 70), st.integers(0, 99))
def test_one_update_matches_the_formula(k, n_genes, seed):
    rng = np.random.default_rng(seed)
    X = rng.poisson(0.8, (6, n_genes)).astype(np.float32)
    lam = rng.gamma(2, 3, (k, n_genes)) + 0.3
    state = State(sparse.csr_matrix(X), lam, 0.4)
    state.gamma[:, :k] = gamma = rng.gamma(2, 2, (6, k)) + 0.4
    state.update_cells(np.arange(6), 1, 0.0, collect=False)
    beta = np.exp(digamma(lam) - digamma(lam.sum(axis=1, keepdims=True)))
    theta = np.exp(digamma(gamma))
    expected = 0.4 + theta * ((X / (theta @ beta)) @ beta.T)
    np.testing.assert_allclose(state.gamma[:, :k], expected, rtol=2e-3)


def check_sklearn_agreement(X, k):
    options = {"learning_method": "online", "batch_size": 1000, "random_state": 0}
    expected = LatentDirichletAllocation(k, **options).fit(X).components_
    actual = tf.LDA.paper(k, random_state=0).fit(X).components_
    is_active = expected.sum(axis=1) > 0.01 * expected.sum()
    return np.median(np.diag(cosine_similarity(expected, actual))[is_active]) >= 0.99


def test_paper_schedule_matches_sklearn_on_simulated_counts(adata):
    assert check_sklearn_agreement(tf.pp.pflog1ppf(adata.X), 5)


@pytest.mark.parametrize("name", ["nugent2020", "pbmc_facs"])
def test_paper_schedule_matches_sklearn_on_real_counts(real, name):
    assert check_sklearn_agreement(tf.pp.pflog1ppf(real(name).X), 15)


@pytest.mark.parametrize("k", [3, 9, 17])
def test_one_call_of_30_iterations_equals_three_calls_of_10(adata, k):
    X = tf.pp.pflog1ppf(adata.X)
    single_call, repeated_calls = (
        State(X, tf.LDA(k, random_state=0).fit(X).components_, 1 / k) for _ in "ls"
    )
    single_call.update_cells(np.arange(50), 30, 0.0, collect=False)
    for _ in range(3):
        repeated_calls.update_cells(np.arange(50), 10, 0.0, collect=False)
    np.testing.assert_allclose(
        single_call.compute_participation(), repeated_calls.compute_participation(), atol=2e-3
    )


def test_the_prior_follows_gene_means_and_improves_the_score_with_unexpressed_genes(adata):
    X = sparse.hstack([adata.X, sparse.csr_matrix((adata.n_obs, 20_000))], format="csr")
    tilted, uniform = (tf.LDA(4, prior_tilt=x, random_state=0).fit(X[:300]) for x in (0.8, 0))
    np.testing.assert_allclose(tilted.components_[:, -1], 0.2, rtol=0.05)
    np.testing.assert_allclose(uniform.components_[:, -1], 1, rtol=0.05)
    assert tilted.score(X[300:]) > uniform.score(X[300:]) + 0.05


def test_threads_do_not_change_the_result(adata, monkeypatch):
    monkeypatch.setattr("topyfic_lib.parallel.blocks.BLOCK_SIZE", 50_000)
    X = sparse.vstack([adata.X] * 3)
    serial, threaded = (tf.LDA(4, batch_size=900, random_state=1, n_jobs=n).fit(X) for n in (1, 2))
    np.testing.assert_array_equal(serial.components_, threaded.components_)
    np.testing.assert_array_equal(serial.transform(X), threaded.transform(X))


@parametrize_with_checks([tf.LDA(1), tf.LDA.paper(1)])
def test_is_a_scikit_learn_estimator(estimator, check):
    check(estimator)


def test_more_topics_than_cells_is_refused():
    with pytest.raises(tf.InputError, match="above the number of cells"):
        tf.LDA(5).fit(np.ones((3, 9)))
