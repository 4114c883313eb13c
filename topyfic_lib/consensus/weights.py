"""From consensus topics on the training genes and sampled cells to weights for all of both."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from ..lda.kernel import (
    Floats,
    Ints,
    accumulate_expected_counts,
    allocate_zeros,
    check_lanes,
    pad_topics,
)
from ..lda.starts import compute_gene_means
from ..lda.variational import compute_gene_sums, infer_participation
from ..parallel.blocks import sum_blocks
from ..pp.normalise import compute_depths
from .corpus import Corpus, apply_gene_scale


def _compute_topic_counts(corpus: Corpus, Y: csr_matrix, topics: Floats) -> NDArray[np.float64]:
    """Return cells x topics counts of the training genes, for the normalised cells ``Y``."""
    X = apply_gene_scale(Y, corpus.scale)
    prior = corpus.settings.schedule.get_priors(len(topics))[0]
    return np.asarray(infer_participation(X, topics, prior) * compute_depths(X)[:, None] + 1e-9)


def fit_sample_weights(corpus: Corpus, topics: Floats) -> NDArray[np.float64]:
    """Return the topics x all genes weights that best explain the sampled cells."""
    return corpus.method.extend_weights(
        replace(corpus, counts=corpus.counts.select_cells(corpus.sample)), topics
    )


def fit_all_gene_weights(corpus: Corpus, topics: Floats) -> NDArray[np.float64]:
    """Return topics x all genes in expected normalised counts.

    The weights are those that best explain each gene with every cell's participation fixed. If
    the runs saw only a sample, one more such step reads all cells.
    """
    uses_all_cells = len(corpus.sample) == len(corpus.counts)
    usage = _compute_topic_counts(corpus, corpus.normalised, topics)
    totals = usage.sum(axis=0)
    table = _fit_poisson_regression(corpus.normalised, usage / totals)

    def compute_chunk_counts(counts: csr_matrix, cells: Ints) -> Floats:
        Y = corpus.normaliser(counts, cells)
        return _compute_expected_counts(Y, table, _compute_topic_counts(corpus, Y, topics) / totals)

    chunks = (
        ()
        if uses_all_cells
        else corpus.counts.map_chunks(compute_chunk_counts, "Weighing all genes")
    )
    summed = table if uses_all_cells else sum(chunks, np.zeros(table.shape))
    return np.asarray(summed[:, : len(topics)].T.astype(float) + 1e-3)


def _compute_expected_counts(Y: csr_matrix, table: Floats, design: NDArray[np.floating]) -> Floats:
    """Divide each count among the topics in proportion to ``design * table``."""
    theta = pad_topics(design * Y.shape[0])
    lanes = check_lanes(Y, [table], [theta])

    def process_block(part: csr_matrix, cells: slice) -> Floats:
        stats = allocate_zeros(*table.shape)
        accumulate_expected_counts(
            part.indptr, part.indices, part.data, table, theta[cells], stats, lanes
        )
        return stats

    return np.asarray(sum_blocks(process_block, Y) * table)


def _fit_poisson_regression(Y: csr_matrix, design: NDArray[np.floating]) -> Floats:
    """Solve ``Y ~ Poisson(design @ weights)`` by EM from least squares, in the kernel's layout."""
    n, k = design.shape
    sums = compute_gene_sums(Y, pad_topics(design * n))
    solved = np.linalg.lstsq(design.T @ design, sums[:, :k].T / n, rcond=1e-6)[0].T
    table = pad_topics(np.maximum(solved, 0.02 / k * n * compute_gene_means(Y)[:, None]))
    for _ in range(12):
        table[:] = _compute_expected_counts(Y, table, design)
    return table
