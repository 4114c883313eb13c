"""The methods by which a model infers participation, and each cell's goodness of fit."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from ..consensus.methods import get_method
from ..constants import UNIFORM_SMOOTHING_WEIGHT
from ..errors import InputError
from ..lda.variational import compute_expected_fractions, infer_from_table, infer_participation
from ..pp.likelihood_gain import compute_log_likelihood_gain
from ..pp.normalise import compute_depths
from .cnmf import compute_usages
from .parts import InferenceMethod, ModelParts

Array = NDArray[np.floating]
InferenceFunction = Callable[[csr_matrix], Array]
"""From reweighted counts to each topic's share of each cell; rows need not sum to 1."""
# This fraction of participation is never subtracted, so that cells below a floor keep their order.
_RETAINED_FRACTION = 0.02


def _scale_weights(model: ModelParts, scale: Array) -> tuple[Array, Array]:
    """Return the weights of the genes in use, and each topic's factor from those to all genes."""
    weights = model.weights.to_numpy().T
    scaled = np.maximum((weights * scale)[:, scale > 0], 1e-6)
    return scaled, weights.sum(axis=1) / scaled.sum(axis=1)


def _prepare_lda(model: ModelParts, scale: Array, lost_fraction: float) -> InferenceFunction:
    weights, factors = _scale_weights(model, scale)
    prior = get_method(model.settings).get_inference_prior(model.settings, len(weights))
    return lambda X: infer_participation(X, weights, prior) * factors


def _prepare_topyfic(model: ModelParts, scale: Array, lost_fraction: float) -> InferenceFunction:
    if model.projection is None:
        raise InputError(
            "`transform` needs the `projection` table, which Topyfic's YAML files lack, as they "
            "have only trimmed weights. Read the model's .p or .h5 file instead."
        )
    table, prior = model.projection.to_numpy().T[:, scale > 0], model.topics["prior"].mean()
    return lambda X: infer_from_table(X, table, prior)


def _prepare_cnmf(model: ModelParts, scale: Array, lost_fraction: float) -> InferenceFunction:
    weights, _ = _scale_weights(model, scale)
    return lambda X: compute_usages(X, weights)


def _prepare_basis(model: ModelParts, scale: Array, lost_fraction: float) -> InferenceFunction:
    """Infer as the default models of formats 1 and 2 did, from their basis and their floors."""
    basis = np.asarray(model.basis).T[:, scale > 0]
    floors, factors = model.topics["floor"].to_numpy(), _scale_weights(model, scale)[1]
    prior = model.settings.schedule.get_priors(len(basis))[0] * (1 - lost_fraction)

    def infer_cells(X: csr_matrix) -> Array:
        theta = infer_participation(X, basis, prior)
        return np.asarray((np.maximum(theta - floors, 0) + _RETAINED_FRACTION * theta) * factors)

    return infer_cells


INFERENCE_METHODS: dict[InferenceMethod, Callable[[ModelParts, Array, float], InferenceFunction]]
INFERENCE_METHODS = {
    "lda": _prepare_lda,
    "topyfic": _prepare_topyfic,
    "cnmf": _prepare_cnmf,
    "basis": _prepare_basis,
}
"""Each takes a model, every gene's factor (0 if unused), and the fraction of a typical topic's
weight in genes that the data lack."""


def compute_cell_fit(X: csr_matrix, weights: Array, participation: Array) -> NDArray[np.float64]:
    """Score from 0 to 1 how well topics x genes ``weights`` describe each cell's counts ``X``.

    Each count is predicted twice: by the model, and by the model together with the cell's other
    counts. If the topics describe the cell, its own counts add nothing. The score is the ratio of
    the two likelihoods per count, at most 1.
    """
    expected = compute_expected_fractions(X, weights, participation)
    expected = np.float32(1 - UNIFORM_SMOOTHING_WEIGHT) * expected + np.float32(
        UNIFORM_SMOOTHING_WEIGHT / X.shape[1]
    )
    return np.where(
        compute_depths(X) > 0, np.exp(-np.maximum(compute_log_likelihood_gain(X, expected), 0)), 0
    )
