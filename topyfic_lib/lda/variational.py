"""The loop around the kernel."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from ..parallel.blocks import map_values, replace_values, split_rows, sum_blocks
from ..parallel.threads import map_in_threads
from ..pp.normalise import compute_depths
from .kernel import (
    Floats,
    Ints,
    accumulate_weighted_sums,
    allocate_zeros,
    check_lanes,
    pad_topics,
    predict_entries,
    run_e_step,
    run_m_step,
)
from .schedule import DEFAULT, Schedule

_GENES_PER_UNIT_COST = 5000  # summing a block's statistics costs one more unit per this many genes


class Run(NamedTuple):
    """One fitted LDA."""

    weights: Floats  # lambda, topics x genes
    participation: Floats  # theta, cells x topics, from each cell's last update


class State:
    """The kernel's arrays for one matrix and one set of topics."""

    def __init__(self, X: csr_matrix, weights: NDArray[np.floating], alpha: float) -> None:
        self.X, self.alpha, self.k = X, alpha, len(weights)
        self.momentum = 0.0
        self.lam = pad_topics(weights.T, fill=1)
        self.table, self.stats = (allocate_zeros(X.shape[1], self.k) for _ in range(2))
        self.topic_mask = pad_topics(np.ones((1, self.k)))
        self.gamma = pad_topics(np.ones((X.shape[0], self.k), np.float32), fill=1)
        self.block_stats: list[Floats] = []
        self.eta = np.zeros(X.shape[1], np.float32)
        self.lanes = check_lanes(X, [self.lam, self.table, self.stats], [self.gamma])
        self.update_topics()

    def update_topics(self, scale: float = 0.0, rho: float = 0.0) -> None:
        """Take an M step; without arguments, only adopt a ``lam`` that was set from outside."""
        run_m_step(
            self.lam, self.table, self.stats, self.topic_mask, self.eta, scale, rho, self.lanes
        )

    def update_cells(self, cells: Ints, updates: int, tol: float, *, collect: bool) -> None:
        """Take an E step for ``cells``; with ``collect``, towards the next M step."""
        X, tolerance = self.X, tol * self.k
        work = len(cells) * X.nnz // X.shape[0] * (1 + updates // 4)
        # Each block sums into an array of its own, which must be small beside the block's work.
        blocks = split_rows(
            len(cells), int(work / max(X.shape[1] / _GENES_PER_UNIT_COST * collect, 1))
        )
        while collect and len(self.block_stats) < len(blocks) - 1:
            self.block_stats.append(allocate_zeros(X.shape[1], self.k))
        stats = [self.stats, *self.block_stats] if collect else [self.stats[:0]] * len(blocks)

        def process_batch(i: int) -> None:
            arrays = X.indptr, X.indices, X.data, cells[blocks[i]], self.table, self.gamma, stats[i]
            run_e_step(*arrays, self.alpha, updates, tolerance, self.momentum, self.lanes)

        list(map_in_threads(process_batch, range(len(blocks))))
        for part in stats[1 : len(blocks) * collect]:
            self.stats += part
            part[:] = 0

    def compute_participation(self) -> Floats:
        """Return cells x topics posterior means."""
        gamma = self.gamma[:, : self.k]
        return gamma / (gamma @ np.ones((self.k, 1), np.float32))


def train_topics(
    X: csr_matrix,
    start: NDArray[np.floating],
    schedule: Schedule,
    rng: np.random.Generator,
    profile: Floats | float = 1.0,
    cell_starts: np.random.RandomState | None = None,
) -> Run:
    """Fit topics to the float32 matrix ``X``, from the positive topics x genes array ``start``.

    ``profile`` multiplies each gene's prior. Cells that are not resumed start from equal
    participation or, as in scikit-learn, from draws of ``cell_starts``.
    """
    n_cells = X.shape[0]
    size = schedule.get_batch_size(n_cells)
    alpha, eta = schedule.get_priors(len(start))
    state = State(X, start, alpha)
    state.eta[:] = eta * profile
    state.momentum = float(schedule.cell_momentum)
    step = 0
    for _ in range(schedule.get_pass_count(n_cells)):
        if not schedule.warm_cells:
            state.gamma[:] = 1
        if schedule.shuffle:  # equal batches: a short last one would leave its noise in the topics
            parts = np.array_split(rng.permutation(n_cells), -(-n_cells // size))
            batches = [np.sort(part) for part in parts]
        else:
            batches = np.split(np.arange(n_cells), range(size, n_cells, size))
        for cells in batches:
            step += 1
            if cell_starts is not None and not schedule.warm_cells:
                state.gamma[cells, : state.k] = cell_starts.gamma(100, 0.01, (len(cells), state.k))
            state.update_cells(
                cells, schedule.max_doc_update_iter, schedule.mean_change_tol, collect=True
            )
            rho = (schedule.learning_offset + step) ** -schedule.learning_decay
            state.update_topics(n_cells / len(cells), rho)
    return Run(np.ascontiguousarray(state.lam[:, : state.k].T), state.compute_participation())


def infer_participation(X: csr_matrix, weights: NDArray[np.floating], alpha: float) -> Floats:
    """Return the cells x topics participation of ``X`` under fixed topics x genes ``weights``."""
    state = State(X, weights, float(alpha))
    state.update_cells(np.arange(X.shape[0]), 100, 1e-3, collect=False)
    return state.compute_participation()


def infer_approximate_participation(
    X: csr_matrix, weights: NDArray[np.floating], alpha: float
) -> Floats:
    """Do as `infer_participation`, in the few updates that a run makes per cell."""
    state = State(X, weights, float(alpha))
    state.momentum, updates = DEFAULT.cell_momentum, DEFAULT.max_doc_update_iter
    state.update_cells(np.arange(X.shape[0]), updates, DEFAULT.mean_change_tol, collect=False)
    return state.compute_participation()


def infer_from_table(X: csr_matrix, weights: NDArray[np.floating], alpha: float) -> Floats:
    """Do as scikit-learn's ``transform``, given its topics x genes table exp(E[log beta])."""
    state = State(X, np.ones(weights.shape, np.float32), float(alpha))
    # scikit-learn adds the same tiny number to its denominators.
    state.table[:, : state.k] = weights.T + np.finfo(float).eps
    state.update_cells(np.arange(X.shape[0]), 100, 1e-3, collect=False)
    return state.compute_participation()


def compute_expected_fractions(
    X: csr_matrix, weights: NDArray[np.floating], participation: NDArray[np.floating]
) -> Floats:
    """Return for each stored count of ``X`` the share of its cell that the topics give its gene."""
    beta = pad_topics((weights / weights.sum(axis=1, keepdims=True, dtype=float)).T)
    theta = pad_topics(participation)
    lanes = check_lanes(X, [beta], [theta])

    def process_block(part: csr_matrix, cells: slice, out: Floats) -> None:
        predict_entries(part.indptr, part.indices, beta, theta[cells], out, lanes)

    return np.asarray(map_values(process_block, X).data)


def compute_log_likelihoods(
    X: csr_matrix, weights: NDArray[np.floating], participation: NDArray[np.floating]
) -> NDArray[np.float64]:
    """Return each cell's multinomial log likelihood, less its constant, at point estimates."""
    return compute_depths(
        replace_values(X, X.data * np.log(compute_expected_fractions(X, weights, participation)))
    )


def compute_gene_sums(X: csr_matrix, weights: Floats) -> Floats:
    """Return ``X.T @ weights``, for and in the kernel's layout."""

    def process_block(part: csr_matrix, cells: slice) -> Floats:
        out = allocate_zeros(X.shape[1], weights.shape[1])
        lanes = check_lanes(part, [out], [weights[cells]])
        accumulate_weighted_sums(part.indptr, part.indices, part.data, weights[cells], out, lanes)
        return out

    return sum_blocks(process_block, X)
