"""The interface of a consensus method: every step in which the two presets differ."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ..lda.kernel import Floats, Ints
from ..lda.variational import Run
from .cell_order import Hashes
from .settings import Settings

if TYPE_CHECKING:  # a corpus holds its method
    from .corpus import Corpus
    from .runs import Runner
    from .selection import Selection
    from .topics import Consensus

Array = NDArray[np.float64]
SensitivityRow = tuple[str, float, int]  # parameter, value, number of topics


class Method(ABC):
    """One way from counts to consensus topics. `methods.get_method` returns that of a model."""

    adds_rare_cells: bool
    """Whether a sample of the cells is redrawn to include those that it describes worst."""
    needs_spectrum: bool
    """Whether the principal axes are needed even if genes and starts do not depend on them."""
    subsamples_runs: bool
    """Whether each run is fitted to its own random subsample of the cells."""
    trains_batches_separately: bool
    """Whether each batch has its own runs, instead of being divided out of the counts."""
    gives_distinct_topics: bool
    """Whether no two topics of one model are duplicates."""
    sweep_run_count: int
    """The default number of runs of `select_k`."""

    @abstractmethod
    def select_sample(self, cell_hashes: Hashes, max_cells: int | None) -> Ints:
        """Return the indices of the cells that the runs use, in their training order."""

    @abstractmethod
    def estimate_topic_memory(self, k: int | None, cells: int, genes: int) -> tuple[int, int]:
        """Return an upper bound of the topics per run, and the bytes to cluster one of them."""

    @abstractmethod
    def compute_cell_weights(self, depths: Array) -> Array | None:
        """Return each cell's weight in training, or None for equal weights."""

    @abstractmethod
    def get_run_topic_count(self, corpus: Corpus, k: int | None) -> int:
        """Return the number of topics in each run, when ``k`` consensus topics are requested."""

    @abstractmethod
    def resolve_k(
        self, corpus: Corpus, k: int | None, seed: int, runner: Runner
    ) -> tuple[int | None, list[str]]:
        """Return the K for `cluster_runs` and notes on it. A ``k`` of None stands for "auto"."""

    @abstractmethod
    def compare_k(
        self, corpus: Corpus, ks: Sequence[int] | None, seeds: list[int], runner: Runner
    ) -> Selection:
        """Measure each of ``ks``, and recommend a K."""

    @abstractmethod
    def cluster_runs(self, corpus: Corpus, runs: list[Run], k: int | None) -> Consensus:
        """Return the consensus of ``runs``, which have two topics or more."""

    @abstractmethod
    def add_evidence(self, corpus: Corpus, consensus: Consensus, k: int | None) -> Consensus:
        """Return ``consensus`` with the evidence that takes further fits."""

    @abstractmethod
    def mark_used_topics(self, participation: Floats, threshold: float) -> NDArray[np.bool_]:
        """Mark the topics whose mean ``participation`` passes ``threshold``."""

    @abstractmethod
    def extend_weights(self, corpus: Corpus, weights: Floats) -> Array:
        """Return topics x all genes weights, from ``weights`` on the training genes."""

    @abstractmethod
    def get_inference_prior(self, settings: Settings, topic_count: int) -> float:
        """Return the Dirichlet prior under which a fitted model infers participation."""

    @abstractmethod
    def vary_threshold(
        self, corpus: Corpus, runs: list[Run], k: int, participation: Floats
    ) -> list[SensitivityRow]:
        """Return the rows of `sensitivity` for the threshold that only this method has.

        ``participation`` is that of the unfiltered consensus of ``runs``.
        """
