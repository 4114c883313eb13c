"""The default consensus: cluster the topics of runs on subsamples, converge them, and prune."""

from ..constants import (
    FINAL_CONVERGENCE,
    INFERENCE_DOC_TOPIC_PRIOR,
    MAX_AXES,
    REFIT_PASSES,
    REFIT_PULL,
    SIGNIFICANCE_MARGIN,
)
from ..lda.kernel import Floats
from ..lda.variational import Run
from .converge import fit_until_converged
from .corpus import Corpus
from .pruning import Pruning
from .support import measure_support
from .topics import Consensus, make_single_topic

NO_STRUCTURE_NOTE = (
    "No structure was found: these cells differ no more than noise and depth would make them. "
    "The model is a single topic, their mean profile."
)


def refit_with_weak_prior(corpus: Corpus, weights: Floats) -> Floats:
    """Fit ``weights`` for `REFIT_PASSES` more passes, under the prior used for inference."""
    pull = min(REFIT_PULL, corpus.settings.pull)
    settings = corpus.settings.model_copy(
        update={"doc_topic_prior": INFERENCE_DOC_TOPIC_PRIOR, "pull": pull}
    )
    tolerance = FINAL_CONVERGENCE[0]
    return fit_until_converged(corpus.matrix, weights, settings, tolerance, REFIT_PASSES).weights


def describe_topic_count(pruning: Pruning, k: int | None) -> str:
    """Return the reason for the number of topics, or an empty string if that is simply ``k``."""
    if pruning.max_k == 1:
        return "The runs gave no two distinct topics, so the model is the cells' mean profile."
    if k is not None and k > pruning.max_k:
        return f"K was {k}, but only {pruning.max_k} distinct topics stand above the noise."
    recommended_k = pruning.recommended_k
    if k is not None:
        note = f"The data hold more than {k} topics: at least {recommended_k} are clearly distinct."
        return note if k < recommended_k else ""
    if recommended_k > MAX_AXES:
        reason = "no model can have more topics"
    elif pruning.corpus.count_programs(SIGNIFICANCE_MARGIN) == 1:
        reason = "the cells differ only a little more than noise would make them"
    else:
        reason = "that many topics stand above the noise and are clearly distinct"
    return f"K = {recommended_k} was chosen, as {reason}."


def find_consensus(corpus: Corpus, runs: list[Run], k: int | None) -> Consensus:
    """Return at most ``k`` topics, or the recommended number, with their support in ``runs``."""
    pruning = Pruning(corpus, runs)
    weights, participation, _ = pruning.get_solution(k or pruning.recommended_k)
    note = describe_topic_count(pruning, k)
    if len(weights) == 1:
        return make_single_topic(corpus, note)
    evidence, members = measure_support(runs, participation)
    return Consensus(
        refit_with_weak_prior(corpus, weights), participation, evidence, members, note=note
    )
