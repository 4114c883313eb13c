"""Redrawing a sample of the cells to include the rare populations of the whole data."""

import numpy as np
import pandas as pd

from ..consensus.cell_order import Hashes, sort_by_hash
from ..consensus.converge import fit_until_converged
from ..consensus.corpus import Corpus
from ..consensus.runs import Trainer
from ..consensus.topics import make_single_topic
from ..consensus.weights import fit_sample_weights
from ..constants import DEPTH_BINS, PRUNING_CONVERGENCE, WORST_FIT_FRACTION
from ..lda.kernel import Ints
from .model import TopicModel


def resample_with_worst_fitted(corpus: Corpus, depth: np.ndarray, cell_hashes: Hashes) -> Ints:
    """Redraw the sample of ``corpus`` so that it includes the cells that it describes worst.

    A first model is made from one converged run, and scores every cell on all genes. The cells with
    the lowest scores then replace as many sampled cells. ``depth`` is each cell's total count. The
    result is in the order of ``cell_hashes``, and does not depend on the user's seed.
    """
    topics, settings = make_single_topic(corpus).weights, corpus.settings
    if (topic_count := corpus.get_run_topic_count(None)) > 1:
        run = Trainer(corpus).fit_run((topic_count, 0, 0)).weights
        topics = fit_until_converged(corpus.matrix, run, settings, *PRUNING_CONVERGENCE).weights
    genes = pd.DataFrame({"scale": corpus.scale}, pd.Index(list(corpus.counts.var.index)))
    weights = pd.DataFrame(fit_sample_weights(corpus, topics).T, genes.index).rename(columns=str)
    info = {"depth": corpus.normaliser.depth}
    model = TopicModel(weights, genes, pd.DataFrame(index=weights.columns), settings, info)
    fit = model.infer_participation(corpus.counts, score=True, warn_empty=False).fit.to_numpy()

    n = len(corpus.sample)
    bins = np.argsort(np.lexsort((cell_hashes, depth))) * DEPTH_BINS // len(depth)
    rank = pd.Series(fit).groupby(bins).rank(method="first").to_numpy()
    worst_fitted = np.flatnonzero(rank <= WORST_FIT_FRACTION * n / DEPTH_BINS)
    remaining = corpus.sample[~np.isin(corpus.sample, worst_fitted)]
    sample = np.concatenate([worst_fitted, remaining[: n - len(worst_fitted)]])
    return sort_by_hash(sample, cell_hashes)
