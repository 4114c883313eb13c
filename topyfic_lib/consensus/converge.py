"""Fitting topics until they converge, so that they no longer depend on the seeds of the runs."""

import numpy as np
from numba import njit
from scipy.sparse import csr_matrix

from ..constants import MOMENTUM
from ..lda.kernel import Floats, apply_momentum
from ..lda.simd import load_row, store_row, sum_lanes
from ..lda.variational import Run, State, compute_gene_sums
from .settings import Settings


@njit(nogil=True, cache=True, error_model="numpy")
def _update_cells_with_momentum(
    gamma: Floats, previous: Floats, momentum: float, lanes: tuple[int, ...]
) -> None:
    for cell in range(len(gamma)):
        new = load_row(gamma, cell, lanes)
        store_row(gamma, cell, apply_momentum(new, load_row(previous, cell, lanes), momentum))
        store_row(previous, cell, new)


@njit(nogil=True, cache=True, error_model="numpy")
def _update_topics_with_momentum(
    lam: Floats,
    previous: Floats,
    stats: Floats,
    table: Floats,
    cell_profiles: Floats,
    eta: float,
    pull: float,
    momentum: float,
    lanes: tuple[int, ...],
) -> None:
    mass = norm = load_row(table, 0, lanes) * 0.0 + 1e-30
    for gene in range(len(lam)):
        mass = mass + load_row(stats, gene, lanes) * load_row(table, gene, lanes)
        norm = norm + load_row(cell_profiles, gene, lanes)
    profile_scale = mass / norm * pull
    for gene in range(len(lam)):
        counts = load_row(stats, gene, lanes) * load_row(table, gene, lanes)
        new = counts * (1 - pull) + load_row(cell_profiles, gene, lanes) * profile_scale + eta
        store_row(lam, gene, apply_momentum(new, load_row(previous, gene, lanes), momentum))
        store_row(previous, gene, new)


@njit(nogil=True, cache=True, error_model="numpy")
def _measure_change(
    gamma: Floats, topic_mask: Floats, theta: Floats, squared: Floats, lanes: tuple[int, ...]
) -> Floats:
    """Update ``theta`` and its square; return each topic's squared change over its variance."""
    mask = load_row(topic_mask, 0, lanes)
    squared_change = sums = squares = mask * 0.0
    for cell in range(len(gamma)):
        new = load_row(gamma, cell, lanes) * mask
        new = new / sum_lanes(new)
        step = new - load_row(theta, cell, lanes)
        squared_change, sums, squares = (
            squared_change + step * step,
            sums + new,
            squares + new * new,
        )
        store_row(theta, cell, new)
        store_row(squared, cell, new * new)
    out = np.empty_like(topic_mask)
    store_row(out, 0, squared_change / max(squares - sums * sums / len(gamma), 1e-12))
    return out


def fit_until_converged(
    X: csr_matrix, weights: Floats, settings: Settings, tolerance: float, max_passes: int
) -> Run:
    """Run batch variational Bayes from the topics x genes ``weights``.

    It ends after ``max_passes``, or when four passes change no topic's participation by more than
    ``tolerance`` times its standard deviation.

    LDA's likelihood hardly changes as topics move away from the cells, so they drift and gather
    noise. Each pass therefore gives the share ``settings.pull`` of a topic's weight to the mean of
    the cells, each weighted by its squared participation. That makes the end point well defined.
    """
    k, cells = len(weights), np.arange(X.shape[0])
    alpha, eta = settings.schedule.get_priors(k)
    state = State(X, weights, alpha)
    state.update_cells(cells, 6, 1e-3, collect=False)
    lam, gamma, lanes = state.lam.copy(), state.gamma.copy(), state.lanes
    theta, squared = np.zeros_like(gamma), np.zeros_like(gamma)
    pull = float(settings.pull)
    for step in range(max_passes):
        state.update_cells(cells, 0, 0.0, collect=True)
        if step % 4 == 0:
            if (
                _measure_change(state.gamma, state.topic_mask, theta, squared, lanes).max()
                < tolerance**2
            ):
                break
            cell_profiles = compute_gene_sums(X, squared)
        momentum = MOMENTUM if step > 1 else 0.0
        _update_topics_with_momentum(
            state.lam, lam, state.stats, state.table, cell_profiles, eta, pull, momentum, lanes
        )
        _update_cells_with_momentum(state.gamma, gamma, momentum, lanes)
        state.update_topics()
    return Run(np.ascontiguousarray(lam[:, :k].T), state.compute_participation())
