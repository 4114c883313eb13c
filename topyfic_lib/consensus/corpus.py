"""From counts to the matrix that the runs share."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import joblib
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from ..columns import encode_levels
from ..io.counts import Counts
from ..io.files import PathLike
from ..lda.kernel import Floats, Ints
from ..lda.starts import compute_gene_means
from ..parallel.blocks import replace_values, take_columns, take_rows
from ..pp.batches import estimate_batch_factors, remove_batches
from ..pp.gene_weighting import compute_gene_scale
from ..pp.normalise import (
    apply_pflog1p,
    compute_depths,
    compute_mean_depths,
    scale_cells,
    scale_genes,
    scale_to_depth,
)
from ..pp.structure import Spectrum, compute_spectrum
from .cache import compute_code_checksum
from .method import Method
from .settings import Settings


class Normaliser:
    """Normalises chunks of ``counts``, for training and projection alike.

    ``depth`` is the training cells' mean, ``factors`` is genes x batches, and ``batch`` and
    ``normalise_by`` name columns that need not exist. Counts that a user declared normalised get
    no second logarithm.
    """

    def __init__(
        self,
        counts: Counts,
        settings: Settings,
        depth: float,
        factors: pd.DataFrame | None = None,
        batch: str | None = None,
        normalise_by: str | None = None,
    ) -> None:
        self.settings, self.depth, self.factors = settings, depth, factors
        self.batches = self.count_depths = self.log_depths = None
        if factors is not None and batch in counts.obs:
            self.batches = factors.columns.get_indexer(pd.Index(counts.obs[batch].astype(str)))
        if settings.normalisation == "pflog1ppf" and not counts.normalised:
            datasets = (
                encode_levels(counts.obs, str(normalise_by))[0]
                if normalise_by in counts.obs
                else None
            )
            totals = counts.map_chunks(lambda X, _: compute_depths(X))
            depths = self.count_depths = compute_mean_depths(np.concatenate(list(totals)), datasets)
            totals = counts.map_chunks(
                lambda X, cells: compute_depths(apply_pflog1p(X, depths[cells]))
            )
            self.log_depths = compute_mean_depths(np.concatenate(list(totals)), datasets)

    def remove_batch_effects(self, X: csr_matrix, cells: Ints) -> csr_matrix:
        """Divide the batches out of the counts ``X``, which are at the positions ``cells``."""
        if self.factors is None or self.batches is None:
            return X
        return remove_batches(X, self.batches[cells], self.factors.to_numpy().T)

    def __call__(self, X: csr_matrix, cells: Ints) -> csr_matrix:
        """Normalise the counts ``X``, which are at the positions ``cells``."""
        X = self.remove_batch_effects(X, cells)
        if self.settings.normalisation == "pf":
            X = scale_to_depth(X, self.depth or None)
        elif self.count_depths is not None and self.log_depths is not None:
            X = scale_to_depth(apply_pflog1p(X, self.count_depths[cells]), self.log_depths[cells])
        return replace_values(X, np.round(X.data)) if self.settings.round_values else X


def apply_gene_scale(X: csr_matrix, scale: NDArray[np.floating]) -> csr_matrix:
    """Keep the genes whose ``scale`` is not 0, multiplied by it."""
    return X if np.all(scale == 1) else scale_genes(take_columns(X, scale > 0), scale[scale > 0])


@dataclass
class Corpus:
    """Training data. Nothing in it depends on K or on a seed."""

    settings: Settings
    method: Method
    counts: Counts  # all cells
    normaliser: Normaliser
    sample: Ints  # the cells that the runs use
    normalised: csr_matrix  # sample x all genes
    scale: NDArray[np.float64]  # per gene; 0 where it is not trained on
    cell_weights: NDArray[np.float64] | None  # per cell of the sample; lower if it is shallow
    axes: Floats  # sample x axes above the noise; none if the settings do not call for them
    strengths: NDArray[np.float64]  # of the axes, as multiples of the noise edge
    trainings: Ints | None  # per cell of the sample, where batches are trained separately
    donor: str | None  # the column of ``obs``
    cache: PathLike | None  # the directory of stored fits

    @cached_property
    def matrix(self) -> csr_matrix:
        """The sample's cells x training genes."""
        X = apply_gene_scale(self.normalised, self.scale)
        return X if self.cell_weights is None else scale_cells(X, self.cell_weights)

    @cached_property
    def mean(self) -> Floats:
        """The mean row of `matrix`."""
        return compute_gene_means(self.matrix)

    @property
    def n_trainings(self) -> int:
        """The number of runs per seed: one, or one per batch if batches are trained separately."""
        return 1 if self.trainings is None else len(np.unique(self.trainings))

    def count_programs(self, min_strength: float = 0.0) -> int:
        """Return how many programs the significant axes above ``min_strength`` can hold."""
        return int(np.sum(self.strengths > min_strength)) + 1

    def get_run_topic_count(self, k: int | None) -> int:
        """Return the number of topics in each run, when ``k`` consensus topics are requested."""
        return self.method.get_run_topic_count(self, k)

    @cached_property
    def digest(self) -> str:
        """A hash of `matrix` and of the code that fits it."""
        X = self.matrix
        return str(joblib.hash((compute_code_checksum(), X.data, X.indices, X.indptr, X.shape)))

    def get_cache_path(self, name: str, *inputs: object) -> Path | None:
        """Return the file of the fit ``name``, which depends on `matrix` and on ``inputs``."""
        if self.cache is None:
            return None
        return Path(self.cache, str(joblib.hash((self.digest, inputs), "sha1")), f"{name}.npz")

    def select_cells(self, cells: Ints) -> Self:
        """Return the corpus of some of the sampled cells, with the same genes."""
        return replace(
            self,
            sample=self.sample[cells],
            normalised=take_rows(self.normalised, cells),
            cell_weights=None if self.cell_weights is None else self.cell_weights[cells],
            axes=self.axes[cells],
            trainings=None if self.trainings is None else self.trainings[cells],
        )


def build_corpus(
    counts: Counts,
    settings: Settings,
    method: Method,
    sample: Ints,
    *,
    donor: str | None = None,
    batch: str | None = None,
    normalise_by: str | None = None,
    cache: PathLike | None = None,
) -> Corpus:
    """Prepare the cells ``sample`` of ``counts``, which must have no empty cell."""
    if normalise_by:
        encode_levels(counts.obs, normalise_by)
    X = counts.select_cells(sample).load_matrix()
    trainings = factors = None
    if batch:
        batches, levels = encode_levels(counts.obs.iloc[sample], batch)
        if len(levels) > 1 and method.trains_batches_separately:
            trainings = batches
        elif len(levels) > 1:
            factors = pd.DataFrame(estimate_batch_factors(X, batches).T, counts.var.index, levels)
    normaliser = Normaliser(
        counts, settings, float(compute_depths(X).mean()), factors, batch, normalise_by
    )
    normalised = normaliser(X, sample)

    spectrum = Spectrum(np.zeros((len(sample), 0), np.float32), np.zeros(0))
    if settings.n_genes or settings.init == "cells" or method.needs_spectrum:
        spectrum = compute_spectrum(normaliser.remove_batch_effects(X, sample))
    scale = np.ones(X.shape[1])
    if settings.n_genes and len(spectrum.strengths):
        scale = compute_gene_scale(normalised, spectrum, settings.n_genes)
    weights = method.compute_cell_weights(compute_depths(X))
    data = sample, normalised, scale, weights, *spectrum, trainings, donor, cache
    return Corpus(settings, method, counts, normaliser, *data)
