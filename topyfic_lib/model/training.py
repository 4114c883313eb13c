"""Checking a user's arguments, and preparing what `fit` and its diagnostics share."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from ..columns import get_column
from ..consensus.cell_order import Hashes, hash_cells, hash_genes
from ..consensus.corpus import Corpus, build_corpus
from ..consensus.memory import check_memory
from ..consensus.methods import get_method
from ..consensus.runs import Runner, derive_run_seeds
from ..consensus.settings import Preset, Settings
from ..errors import InputError, issue_warning, list_names, require_integer
from ..io.counts import Counts
from ..io.files import PathLike
from ..io.gene_matching import match_genes
from ..io.resolve import resolve_counts
from ..lda.kernel import MAX_TOPICS
from ..parallel.threads import use_threads
from ..pp.gene_groups import mark_excluded_genes
from ..pp.normalise import compute_depths
from ..progress import show_progress
from .gene_levels import find_donor_column
from .rare_cells import resample_with_worst_fitted

MAX_RUNS = 1000


class Training(NamedTuple):
    """The prepared data, the runner of the LDA runs, their seeds, and the user's options."""

    corpus: Corpus
    runner: Runner
    seeds: list[int]  # of the runs
    info: dict[str, Any]
    cell_hashes: Hashes  # of the cells that the runs use


def _select_genes(counts: Counts, genes: Iterable[str] | None) -> Counts:
    """Keep the genes of ``genes``, or all if it is None."""
    if isinstance(genes, str):
        raise InputError(f"genes must be a list of names, not the text {genes!r}.")
    if genes is not None:
        listed_genes = list(dict.fromkeys(genes))
        match = match_genes(listed_genes, counts.var)
        if not match.is_matched.any():
            raise InputError(
                "The list and the data have no gene in common. The list has "
                f"{list_names(listed_genes, 3)}; "
                f"the data have {list_names(counts.var.index, 3)}."
            )
        if match.is_matched.mean() < 0.5:
            matched_count = match.is_matched.sum()
            issue_warning(
                f"Only {matched_count:,} of the {len(listed_genes):,} listed genes are in the data."
            )
        is_listed = match.reference_indices >= 0
        counts = counts.transform_genes(lambda X: X[:, is_listed], counts.var[is_listed])
    return counts


def _exclude_genes(counts: Counts, names: str | Iterable[str] | None) -> Counts:
    if names is None:
        return counts
    is_retained = ~mark_excluded_genes(counts.var, names)
    return (
        counts
        if is_retained.all()
        else counts.transform_genes(lambda X: X[:, is_retained], counts.var[is_retained])
    )


def _drop_empty_cells(counts: Counts) -> tuple[Counts, NDArray[np.float64], Hashes]:
    """Return the cells that are not empty, with their depths and the hashes of their counts."""
    gene_hashes = hash_genes(counts.var.index)
    chunks = counts.map_chunks(lambda X, _: (compute_depths(X), hash_cells(X, gene_hashes)))
    depth, cell_hashes = map(np.concatenate, zip(*chunks, strict=True))
    has_counts = depth > 0
    if not has_counts.any():
        raise InputError("Every cell is empty in these genes.")
    if not has_counts.all():
        issue_warning(f"{np.sum(~has_counts)} empty cells were left out of training.")
    return counts.select_cells(has_counts), depth[has_counts], cell_hashes[has_counts]


def _check_columns(
    obs: pd.DataFrame, batch: str | None, condition: str | None, donor: str | None
) -> None:
    if donor:
        get_column(obs, donor)
    if condition and not batch:
        raise InputError("`condition` is checked against a `batch`; give both or neither.")
    if condition and batch:
        cells = pd.crosstab(get_column(obs, condition), get_column(obs, batch, complete=True)) > 0
        is_confounded = (cells.sum(axis=1) == 1) & cells.loc[:, cells.sum() == 1].any(axis=1)
        if is_confounded.any() and len(cells) > 1:
            issue_warning(
                f"Each of {list_names(cells.index[is_confounded])} in {condition!r} is "
                f"a single {batch}, so its "
                "weaker genes cannot be told from a batch effect and do not shape the topics."
            )


@contextmanager
def prepare_training(
    adata: AnnData,
    k: int | None,
    n_runs: int | None,
    *,
    seed: int = 0,
    genes: Iterable[str] | None = None,
    exclude_genes: str | Iterable[str] | None = None,
    preset: Preset = "default",
    batch: str | None = None,
    condition: str | None = None,
    donor: str | None = None,
    normalise_by: str | None = None,
    n_jobs: int = -1,
    progress: bool = True,
    cache: PathLike | None = None,
    scheduler: str | None = None,
    **settings: Any,
) -> Iterator[Training]:
    """Take the arguments of `fit`, with the largest ``k`` if it is known.

    The threads of ``n_jobs`` are in use until the context ends.
    """
    resolved_settings = Settings.of(preset, **settings)
    method = get_method(resolved_settings)
    seed = require_integer("seed", seed, 0, 2**63 - 1)
    if n_runs is None:
        n_runs = resolved_settings.default_runs
    n_runs = require_integer("n_runs", n_runs, 1, MAX_RUNS)
    if k is not None:
        k = require_integer("k", k, 1, MAX_TOPICS - 1)
    columns = {"batch": batch, "condition": condition, "normalise_by": normalise_by}
    # BLAS gets one thread, as its sums depend on how many it has.
    with threadpool_limits(1), use_threads(n_jobs), show_progress(progress):
        counts = _select_genes(_exclude_genes(resolve_counts(adata), exclude_genes), genes)
        _check_columns(counts.obs, batch, condition, donor)
        check_memory(counts, resolved_settings, method, k, n_runs)
        counts, depth, cell_hashes = _drop_empty_cells(counts)
        if k is not None and k > len(counts):
            raise InputError(f"k={k} is above the number of cells, {len(counts)}.")
        options: dict[str, Any] = {"batch": batch, "normalise_by": normalise_by, "cache": cache}
        options["donor"] = donor or find_donor_column(counts.obs) or batch
        sample = method.select_sample(cell_hashes, resolved_settings.max_cells)
        corpus = build_corpus(counts, resolved_settings, method, sample, **options)
        if len(sample) < len(counts) and method.adds_rare_cells:
            sample = resample_with_worst_fitted(corpus, depth, cell_hashes)
            del corpus  # so that two samples are never in memory together
            corpus = build_corpus(counts, resolved_settings, method, sample, **options)
        info: dict[str, Any] = {"preset": preset, "seed": seed, "n_cells": len(counts), **columns}
        info["depth"] = corpus.normaliser.depth
        yield Training(
            corpus, Runner(scheduler), derive_run_seeds(seed, n_runs), info, cell_hashes[sample]
        )
