"""The two steps of variational Bayes for LDA (Hoffman, Blei and Bach 2010), compiled by numba.

Arrays are float32, with one row per cell or gene and the topics padded to a width of whole vectors:

========  =================  ============================================================
gamma     cells x width      Dirichlet parameters of each cell's participation, theta
lam       genes x width      Dirichlet parameters of each topic's gene weights, beta
table     genes x width      exp(E[log beta]); zero in the padding, which thus has no effect
stats     genes x width      expected counts, not yet multiplied by ``table``
lanes     tuple              as long as the width, so that numba compiles once per width
========  =================  ============================================================
"""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from .simd import GROUP, add_products, load_row, store_row, sum_lanes, sweep_cell

Floats = NDArray[np.float32]
Ints = NDArray[np.integer]
MAX_TOPICS = 256
_TILE = 8 * GROUP
_TILE_LANES, _SUM_LANES = (0,) * _TILE, (0,) * GROUP
_INACTIVE_TOPIC_THRESHOLD = 1e-3  # exp(digamma(gamma)) under which a topic is skipped for a cell


def get_lanes(n_topics: int) -> tuple[int, ...]:
    """Return the ``lanes`` argument for this many topics."""
    return (0,) * (8 if n_topics <= 8 else -(-n_topics // 16) * 16)


def check_lanes(X: csr_matrix, by_gene: list[Floats], by_cell: list[Floats]) -> tuple[int, ...]:
    """Return the ``lanes`` of arrays that are about to be passed with ``X`` to the kernel.

    Compiled code checks no bounds, so an array of another shape or layout is refused here.
    """
    lanes = get_lanes(by_gene[0].shape[1])
    for arrays, n_rows in ((by_gene, X.shape[1]), (by_cell, X.shape[0])):
        for array in arrays:
            if array.shape != (n_rows, len(lanes)):
                raise ValueError(f"The kernel needs {n_rows} x {len(lanes)}, not {array.shape}.")
    floats = (X.data, *by_gene, *by_cell)
    if not all(array.dtype == np.float32 and array.flags.c_contiguous for array in floats):
        raise ValueError("The kernel needs contiguous float32 arrays.")
    return lanes


@njit(nogil=True, cache=True)
def _allocate_aligned(rows: int, width: int) -> Floats:
    buffer = np.zeros(rows * width + 16, np.float32)
    skip = -np.int64(buffer.ctypes.data) % 64 // 4
    return buffer[skip : skip + rows * width].reshape(rows, width)


def allocate_zeros(rows: int, n_topics: int) -> Floats:
    """Return an array in the kernel's layout, aligned to cache lines."""
    return _allocate_aligned(rows, len(get_lanes(n_topics)))


def pad_topics(values: NDArray[np.floating], fill: float = 0.0) -> Floats:
    """Copy a rows x topics array into the kernel's layout."""
    out, n_topics = allocate_zeros(*values.shape), values.shape[1]
    out[:, :n_topics] = values
    out[:, n_topics:] = fill
    return out


@njit(forceinline=True, error_model="numpy")
def exp_digamma(x: Any) -> Any:
    """Compute exp(digamma(x)) on lanes to four digits; never below 1e-13, as denormals are slow."""
    # digamma(x) = digamma(x + 2) - 1/x - 1/(x + 1), and the series below is good from 2 up.
    y = x + 1.5
    inverse = 1.0 / y
    series = y + inverse * (1 / 24 - inverse * inverse * (37 / 5760))
    t = min((x + x + 1.0) / (x * (x + 1.0)), 30.0) * (-1 / 32)
    power = 1.0 + t * (1.0 + t * (1 / 2 + t * (1 / 6 + t * (1 / 24 + t * (1 / 120 + t / 720)))))
    for _ in range(5):
        power = power * power
    return series * power


@njit(forceinline=True, error_model="numpy")
def apply_momentum(new: Any, old: Any, momentum: float) -> Any:
    """Return ``new * (new / old) ** momentum``, by a Pade form that is also bounded."""
    ratio = new / old
    return (
        new * (ratio * (1 + momentum) + (1 - momentum)) / (ratio * (1 - momentum) + (1 + momentum))
    )


@njit(nogil=True, cache=True, error_model="numpy")
def _gather_tiles(table: Floats, genes: Ints, counts: Floats, topics: Ints, tiles: Floats) -> None:
    """Copy a cell's nonzeros to tiles: a row of weights for each of ``topics``, then the counts."""
    for first in range(0, len(genes), _TILE):
        row, n = first // _TILE * (len(topics) + 1), min(_TILE, len(genes) - first)
        part = genes[first : first + n]
        for i, k in enumerate(topics):
            out = tiles[row + i]
            for j in range(n):
                out[j] = table[np.uint64(part[j]), np.uint64(k)]
        for j in range(_TILE):
            tiles[row + len(topics), j] = counts[first + j] if j < n else 0


@njit(nogil=True, cache=True, error_model="numpy")
def _sweep_tiles(
    tiles: Floats,
    n_tiles: int,
    topics: Ints,
    reverse: bool,
    theta: Floats,
    sums: Floats,
    active: Ints,
    shares: Floats,
) -> None:
    """Do as `sweep_cell`, into ``theta``, with nonzeros in the lanes to skip inactive topics.

    With ``reverse`` on every other call, it starts on the tiles that are still in the L1 cache.
    ``sums`` (zeros), ``active`` and ``shares`` are work buffers.
    """
    n, step = 0, len(topics) + 1
    for i, k in enumerate(topics):
        active[n], shares[n] = i, theta[0, k]
        n += theta[0, k] > _INACTIVE_TOPIC_THRESHOLD
    for tile_index in range(n_tiles):
        first = (n_tiles - 1 - tile_index if reverse else tile_index) * step
        counts = load_row(tiles, first + step - 1, _TILE_LANES)
        dots = counts * 0.0 + 1e-30
        for i in range(n):
            dots = dots + load_row(tiles, first + active[i], _TILE_LANES) * shares[i]
        ratios = counts / dots
        for i in range(n):
            weights = load_row(tiles, first + active[i], _TILE_LANES)
            store_row(sums, i, add_products(load_row(sums, i, _SUM_LANES), weights, ratios))
    for k in range(theta.shape[1]):
        theta[0, k] = 0
    for i in range(n):
        summed = load_row(sums, i, _SUM_LANES)
        theta[0, topics[active[i]]] = sum_lanes(summed)
        store_row(sums, i, summed * 0.0)


@njit(nogil=True, cache=True, error_model="numpy")
def run_e_step(
    indptr: Ints,
    genes: Ints,
    counts: Floats,
    cells: Ints,
    table: Floats,
    gamma: Floats,
    stats: Floats,
    alpha: float,
    max_updates: int,
    tolerance: float,
    momentum: float,
    lanes: tuple[int, ...],
) -> None:
    """Update ``gamma`` for ``cells`` until its summed change is under ``tolerance``.

    Unless ``stats`` is empty, one more sweep adds the cells' expected counts to it. The factor
    exp(-digamma(sum(gamma))) of exp(E[log theta]) cancels in every ratio and is left out.
    """
    width = len(lanes)
    uses_tiles = max_updates > 20
    tiles = _allocate_aligned((len(table) // _TILE + 1) * (width + 1) if uses_tiles else 0, _TILE)
    topic_mask = min(load_row(table, 0, lanes) * 1e30, 1.0)
    sums, row = _allocate_aligned(width, GROUP), _allocate_aligned(1, width)
    topics, active, shares = np.arange(width), np.arange(width + 1), np.empty(width + 1, np.float32)
    for cell in cells:
        start, stop = indptr[cell], indptr[cell + 1]
        current = previous = load_row(gamma, cell, lanes)
        for update in range(max_updates):
            theta = exp_digamma(current)
            # After three updates, a copy that omits the inactive topics saves more than it costs.
            if uses_tiles and update >= 3 and stop - start >= _TILE // 2:
                store_row(row, 0, theta * topic_mask)
                if update == 3:
                    topics = np.flatnonzero(row[0] > _INACTIVE_TOPIC_THRESHOLD)
                    _gather_tiles(table, genes[start:stop], counts[start:stop], topics, tiles)
                n_tiles = (stop - start + _TILE - 1) // _TILE
                _sweep_tiles(tiles, n_tiles, topics, update % 2 == 1, row, sums, active, shares)
                updated = theta * load_row(row, 0, lanes) + alpha
            else:
                updated = theta * sweep_cell(table, genes, counts, start, stop, theta, None) + alpha
            change = sum_lanes(max(updated - current, current - updated))
            current = (
                apply_momentum(updated, previous, momentum) if momentum and update else updated
            )
            previous = updated
            if change < tolerance:
                break
        if len(stats):
            theta = exp_digamma(current)
            current = theta * sweep_cell(table, genes, counts, start, stop, theta, stats) + alpha
        store_row(gamma, cell, current)


@njit(nogil=True, cache=True, error_model="numpy")
def run_m_step(
    lam: Floats,
    table: Floats,
    stats: Floats,
    topic_mask: Floats,
    eta: Floats,
    scale: float,
    rho: float,
    lanes: tuple[int, ...],
) -> None:
    """Move ``lam`` by ``rho`` towards ``eta + scale * counts``, update ``table``, clear ``stats``.

    ``eta`` has a value per gene. ``topic_mask`` is one row, 1 for a topic and 0 for padding.
    """
    mask = load_row(topic_mask, 0, lanes)
    sums = zero = mask * 0.0
    for gene in range(len(lam)):
        target = load_row(stats, gene, lanes) * load_row(table, gene, lanes) * scale + eta[gene]
        value = load_row(lam, gene, lanes) * (1.0 - rho) + target * rho
        store_row(lam, gene, value)
        store_row(stats, gene, zero)
        sums = sums + value
    factor = mask / exp_digamma(sums)
    for gene in range(len(lam)):
        store_row(table, gene, exp_digamma(load_row(lam, gene, lanes)) * factor)


@njit(nogil=True, cache=True, error_model="numpy")
def accumulate_expected_counts(
    indptr: Ints,
    genes: Ints,
    counts: Floats,
    table: Floats,
    theta: Floats,
    stats: Floats,
    lanes: tuple[int, ...],
) -> None:
    """Add every cell's expected counts to ``stats``, with its participation held at ``theta``."""
    for cell in range(len(theta)):
        sweep_cell(
            table,
            genes,
            counts,
            indptr[cell],
            indptr[cell + 1],
            load_row(theta, cell, lanes),
            stats,
        )


@njit(nogil=True, cache=True, error_model="numpy")
def accumulate_weighted_sums(
    indptr: Ints, genes: Ints, counts: Floats, weights: Floats, out: Floats, lanes: tuple[int, ...]
) -> None:
    """Add ``X.T @ weights`` to ``out``."""
    for cell in range(len(weights)):
        row = load_row(weights, cell, lanes)
        for j in range(indptr[cell], indptr[cell + 1]):
            store_row(out, genes[j], load_row(out, genes[j], lanes) + row * counts[j])


@njit(nogil=True, cache=True, error_model="numpy")
def predict_entries(
    indptr: Ints, genes: Ints, beta: Floats, theta: Floats, out: Floats, lanes: tuple[int, ...]
) -> None:
    """Write ``(theta @ beta.T)[cell, gene]`` for every stored entry to ``out``."""
    for cell in range(len(theta)):
        row = load_row(theta, cell, lanes)
        for j in range(indptr[cell], indptr[cell + 1]):
            out[j] = sum_lanes(load_row(beta, genes[j], lanes) * row)
