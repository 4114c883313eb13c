"""Online, batch and warm-started variational Bayes, as values of one set of parameters."""

from dataclasses import dataclass

from ..constants import BATCH_CELLS, N_BATCHES


@dataclass(frozen=True)
class Schedule:
    """How one run proceeds. `LDA` documents the fields."""

    doc_topic_prior: float | None
    topic_word_prior: float | None
    batch_size: int | None
    learning_decay: float
    learning_offset: float
    max_iter: int | None
    max_doc_update_iter: int
    mean_change_tol: float
    warm_cells: bool
    shuffle: bool
    cell_momentum: float

    def get_batch_size(self, n_cells: int) -> int:
        """Return ``batch_size`` or, if that is not set, a twelfth of the cells within limits."""
        return self.batch_size or min(max(n_cells // N_BATCHES, BATCH_CELLS[0]), BATCH_CELLS[1])

    def get_pass_count(self, n_cells: int) -> int:
        """Return ``max_iter`` or, if that is not set, enough passes for about 60 updates."""
        return self.max_iter or min(max(round(60 * self.get_batch_size(n_cells) / n_cells), 2), 12)

    def get_priors(self, n_topics: int) -> tuple[float, float]:
        """Return alpha and eta; one that is not set is 1/K."""
        alpha, eta = self.doc_topic_prior, self.topic_word_prior
        return float(alpha or 1 / n_topics), float(eta or 1 / n_topics)


DEFAULT = Schedule(
    doc_topic_prior=0.1,
    topic_word_prior=1.0,
    batch_size=None,
    learning_decay=0.6,
    learning_offset=1.0,
    max_iter=2,
    max_doc_update_iter=12,
    mean_change_tol=1e-3,
    warm_cells=True,
    shuffle=True,
    cell_momentum=0.8,
)
"""Of `LDA`, and of the runs of `fit`, which change only the priors."""
PAPER = Schedule(
    doc_topic_prior=None,
    topic_word_prior=None,
    batch_size=1000,
    learning_decay=0.7,
    learning_offset=10.0,
    max_iter=10,
    max_doc_update_iter=100,
    mean_change_tol=1e-3,
    warm_cells=False,
    shuffle=False,
    cell_momentum=0.0,
)
