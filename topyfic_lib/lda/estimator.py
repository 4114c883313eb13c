"""One LDA run, as a scikit-learn estimator."""

from dataclasses import fields
from numbers import Integral, Real
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_matrix
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from ..errors import InputError
from ..io.counts import convert_to_csr
from ..parallel.threads import use_threads
from .kernel import MAX_TOPICS, Floats
from .schedule import DEFAULT, PAPER, Schedule
from .starts import (
    compute_gene_means,
    draw_random_start,
    estimate_principal_axes,
    initialise_from_cells,
)
from .variational import compute_log_likelihoods, infer_participation, train_topics


class LDA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Latent Dirichlet allocation by online variational Bayes (Hoffman, Blei and Bach 2010).

    This is a single LDA run, as a scikit-learn estimator. For topics that do not depend on the
    seed, use `topyfic_lib.fit`. The defaults here are chosen for speed, and `LDA.paper` gives
    scikit-learn's updates with the paper's settings. The input is a non-negative cells x genes
    matrix, which is not normalised.

    Parameters
    ----------
    n_components
        The number of topics, K. It can be at most 256, and at most the number of cells.
    doc_topic_prior
        The Dirichlet prior of participation, alpha. None means 1/K.
    topic_word_prior
        The Dirichlet prior of gene weights, eta. None means 1/K.
    prior_tilt
        The share of eta that is spread over the genes in proportion to their mean expression, and
        not evenly as in scikit-learn. A topic with little evidence then shrinks towards the average
        cell, and not towards genes that are hardly expressed.
    init
        How the topics start. ``"cells"`` starts them at groups of cells that differ widely from
        each other, and ``"random"`` starts them as scikit-learn does. You can also give positive
        topics x genes weights.
    batch_size
        The number of cells in each update of the topics. None means a twelfth of the cells, but at
        least 16 and at most 2,000.
    learning_decay, learning_offset
        Update number t has the step size ``(learning_offset + t) ** -learning_decay``.
    max_iter
        The number of passes over the cells. None makes about 60 updates, in 2 to 12 passes.
    max_doc_update_iter
        The maximum number of updates of a cell's participation in one pass.
    mean_change_tol
        The updates of a cell stop earlier if the mean change of its variational parameter gamma
        falls below this.
    warm_cells
        Start each cell from the participation that it had in the previous pass.
    shuffle
        Divide the cells into new random batches in each pass.
    cell_momentum
        The share of a cell's last update that is added to its next one. This helps where topics are
        similar, as participation then converges slowly.
    random_state
        Random seed. The same seed gives the same topics.
    n_jobs
        The number of threads; None is one, and -1 uses every available core. They do not change the
        result, and save time from a few thousand cells on.

    Attributes
    ----------
    components_ : numpy.ndarray
        Topics x genes weights in expected counts, as float32. This is the variational parameter
        lambda.
    n_iter_ : int
        The number of passes that were made.

    Examples
    --------
    >>> lda = tf.LDA(5, random_state=0).fit(adata.X)
    >>> shares = lda.transform(adata.X)
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "n_components": [Interval(Integral, 1, MAX_TOPICS, closed="both")],
        "doc_topic_prior": [None, Interval(Real, 0, None, closed="neither")],
        "topic_word_prior": [None, Interval(Real, 0, None, closed="neither")],
        "prior_tilt": [Interval(Real, 0, 1, closed="left")],
        "init": [StrOptions({"cells", "random"}), "array-like"],
        "batch_size": [None, Interval(Integral, 1, None, closed="left")],
        "learning_decay": [Interval(Real, 0, 1, closed="both")],
        "learning_offset": [Interval(Real, 0, None, closed="left")],
        "max_iter": [None, Interval(Integral, 1, None, closed="left")],
        "max_doc_update_iter": [Interval(Integral, 0, None, closed="left")],
        "mean_change_tol": [Interval(Real, 0, None, closed="left")],
        "warm_cells": ["boolean"],
        "shuffle": ["boolean"],
        "cell_momentum": [Interval(Real, 0, 1, closed="left")],
        "random_state": ["random_state"],
        "n_jobs": [None, Integral],
    }

    def __init__(
        self,
        n_components: int = 10,
        *,
        doc_topic_prior: float | None = DEFAULT.doc_topic_prior,
        topic_word_prior: float | None = DEFAULT.topic_word_prior,
        prior_tilt: float = 0.8,
        init: Literal["cells", "random"] | ArrayLike = "cells",
        batch_size: int | None = DEFAULT.batch_size,
        learning_decay: float = DEFAULT.learning_decay,
        learning_offset: float = DEFAULT.learning_offset,
        max_iter: int | None = DEFAULT.max_iter,
        max_doc_update_iter: int = DEFAULT.max_doc_update_iter,
        mean_change_tol: float = DEFAULT.mean_change_tol,
        warm_cells: bool = DEFAULT.warm_cells,
        shuffle: bool = DEFAULT.shuffle,
        cell_momentum: float = DEFAULT.cell_momentum,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.doc_topic_prior = doc_topic_prior
        self.topic_word_prior = topic_word_prior
        self.prior_tilt = prior_tilt
        self.init = init
        self.batch_size = batch_size
        self.learning_decay = learning_decay
        self.learning_offset = learning_offset
        self.max_iter = max_iter
        self.max_doc_update_iter = max_doc_update_iter
        self.mean_change_tol = mean_change_tol
        self.warm_cells = warm_cells
        self.shuffle = shuffle
        self.cell_momentum = cell_momentum
        self.random_state = random_state
        self.n_jobs = n_jobs

    @classmethod
    def paper(cls, n_components: int = 10, **params: Any) -> Self:
        """Make an estimator with the paper's settings: online, in 10 passes of 1,000-cell batches.

        Parameters
        ----------
        n_components
            The number of topics, K.
        **params
            Any other parameter of `LDA`. It overrides the paper's value.

        Returns
        -------
        LDA
            An estimator that is not yet fitted.

        Examples
        --------
        >>> lda = tf.LDA.paper(5, random_state=0).fit(tf.pp.pflog1ppf(adata.X))
        """
        return cls(n_components, **{**vars(PAPER), "prior_tilt": 0.0, "init": "random", **params})

    def fit(self, X: Any, y: None = None) -> Self:
        """Learn the topics.

        Parameters
        ----------
        X
            A non-negative cells x genes matrix, sparse or dense.
        y
            Ignored. It is there because scikit-learn's pipelines pass it.

        Returns
        -------
        LDA
            The estimator itself, with the topics in ``components_``.

        Examples
        --------
        >>> weights = tf.LDA(5, random_state=0).fit(adata.X).components_
        """
        self._validate_params()
        with use_threads(self.n_jobs):
            return self._fit_topics(X)

    def _initialise_topics(
        self, X: csr_matrix, mean: Floats, state: np.random.RandomState
    ) -> NDArray[np.floating]:
        k = self.n_components
        if not isinstance(self.init, str):
            start = np.asarray(self.init, dtype=float)
            if start.shape != (k, X.shape[1]) or not np.all((start > 0) & np.isfinite(start)):
                raise InputError(f"init must be {k} x {X.shape[1]} positive numbers.")
            return start
        if self.init == "random":
            return draw_random_start(k, X.shape[1], state)
        rng = np.random.default_rng(state.randint(2**31))
        return initialise_from_cells(X, *estimate_principal_axes(X, mean, k, rng), mean, k, rng)

    def _fit_topics(self, X: Any) -> Self:
        X, k = self._validate_input(X, reset=True), self.n_components
        if k > X.shape[0]:
            raise InputError(
                f"n_components={k} is above the number of cells, n_samples={X.shape[0]}."
            )
        if not X.nnz:
            raise InputError("The matrix holds only zeros.")
        schedule = Schedule(**{field.name: getattr(self, field.name) for field in fields(Schedule)})
        state, mean = check_random_state(self.random_state), compute_gene_means(X)
        start = self._initialise_topics(X, mean, state)
        rng = np.random.default_rng(state.randint(2**31))
        profile = np.asarray(1 + self.prior_tilt * (mean / mean.mean() - 1), np.float32)
        self.components_ = train_topics(X, start, schedule, rng, profile).weights
        self.n_iter_ = schedule.get_pass_count(X.shape[0])
        self.doc_topic_prior_, self.topic_word_prior_ = schedule.get_priors(k)
        self._n_features_out = k
        return self

    def transform(self, X: Any) -> NDArray[np.float64]:
        """Estimate each cell's participation in the topics.

        Parameters
        ----------
        X
            A non-negative cells x genes matrix, with the same genes in the same order as in `fit`.

        Returns
        -------
        numpy.ndarray
            Cells x topics participation. Each row sums to 1, and a cell without counts gets equal
            participation in all topics.

        Examples
        --------
        >>> shares = tf.LDA(5, random_state=0).fit(adata.X).transform(adata.X)
        """
        check_is_fitted(self)
        X = self._validate_input(X, reset=False)
        with use_threads(self.n_jobs):
            theta = infer_participation(X, self.components_, self.doc_topic_prior_)
        return np.asarray(theta / theta.sum(axis=1, keepdims=True, dtype=float))

    def score(self, X: Any, y: None = None) -> float:
        """Measure how well the topics describe some cells.

        The score rises with K, because each cell is scored on the same counts from which its
        participation was estimated. To choose K, use `topyfic_lib.select_k`.

        Parameters
        ----------
        X
            A non-negative cells x genes matrix, with the same genes in the same order as in `fit`.
        y
            Ignored. It is there because scikit-learn's pipelines pass it.

        Returns
        -------
        float
            The log likelihood per count, at the cells' estimated participation. Higher is better.

        Examples
        --------
        >>> score = tf.LDA(5, random_state=0).fit(adata.X[::2]).score(adata.X[1::2])
        """
        theta, X = self.transform(X), self._validate_input(X, reset=False)
        return float(
            compute_log_likelihoods(X, self.components_, theta).sum() / (X.data.sum() or 1)
        )

    def _validate_input(self, X: Any, *, reset: bool) -> csr_matrix:
        X = validate_data(self, X, reset=reset, accept_sparse="csr")
        check_non_negative(X, "LDA")
        return convert_to_csr(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = tags.input_tags.sparse = True
        return tags
