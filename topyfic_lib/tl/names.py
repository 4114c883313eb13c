"""Assignment of names to topics by genes or cells, since topic numbers change with the data."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment

from ..errors import InputError, list_names
from ..model.model import TopicModel
from .animals import compare_conditions
from .genes import compute_gene_scores, top_genes

_MIN_MARKER_ENRICHMENT = 1.2  # relative to a uniform distribution of the markers over the topics
_MIN_PARTICIPATION_DIFFERENCE = 0.02  # between the selected cells and the rest
_MIN_FOLD_CHANGE, _MIN_ANIMALS = 2, 3
_MAX_FDR = 0.1  # two-sided, and only a rise gets the name


def _score_topics_by_cells(
    participation: pd.DataFrame, mask: np.ndarray, animals: ArrayLike | None
) -> pd.Series:
    """Return each topic's rise in the cells of ``mask``, or 0 if that could be chance."""
    inside, outside = participation[mask].mean(), participation[~mask].mean().fillna(0)
    is_higher = (inside >= _MIN_FOLD_CHANGE * outside).to_numpy()
    if animals is not None:
        obs = pd.DataFrame({"animal": np.asarray(animals), "mask": mask}, participation.index)
        if min(obs["animal"][side].nunique() for side in (mask, ~mask)) >= _MIN_ANIMALS:
            # This selects a topic and claims no finding, so the training animals may take part.
            values = pd.DataFrame(participation.to_numpy(), obs.index)
            tests = compare_conditions(values, obs, "mask", animal="animal", reference="False")
            is_higher = np.where(tests["fdr"].isna(), is_higher, tests["fdr"] < _MAX_FDR)
    return (inside - outside).where(is_higher, 0)


def assign_names(
    model: TopicModel,
    by_genes: Mapping[str, Sequence[str]],
    by_cells: Mapping[str, ArrayLike] | None = None,
    participation: pd.DataFrame | None = None,
    *,
    animals: ArrayLike | None = None,
) -> dict[str, str]:
    """Assign names to topics, one to one. A name that matches no topic raises `InputError`.

    Parameters
    ----------
    model
        Any topic model.
    by_genes
        Marker genes by name. The name goes to the topic with their highest relative expression.
    by_cells
        A mask of cells by name. The name goes to the topic that is highest in those cells against
        the rest.
    participation
        Cells x topics, which ``by_cells`` needs.
    animals
        Each cell's animal or sample. With three or more on either side of a mask, its topic must be
        higher there by `compare_conditions`. Otherwise it must be at least twice as high.

    Returns
    -------
    dict
        The new name of each topic that gets one, for `TopicModel.rename`.

    Examples
    --------
    >>> names = tf.tl.assign_names(model, {"DAM": ["Apoe", "Cst7", "Lpl"]})
    >>> named = model.rename(names)
    """
    scores = {name: compute_gene_scores(model, genes) for name, genes in by_genes.items()}
    for name, mask in (by_cells or {}).items():
        if participation is None:
            raise InputError("assign_names requires participation when by_cells is given.")
        scores[name] = _score_topics_by_cells(participation, np.asarray(mask, bool), animals)
    if len(scores) > model.n_topics:
        raise InputError(f"There are {len(scores)} names, but only {model.n_topics} topics.")
    table = pd.DataFrame(scores, model.weights.columns, dtype=float)
    assignments = {}
    for row, column_index in zip(*linear_sum_assignment(table, maximize=True), strict=True):
        topic = table.index[row]
        name = table.columns[column_index]
        uniform_fraction = 1 / max(model.n_topics, 2)
        threshold = (
            _MIN_MARKER_ENRICHMENT * uniform_fraction
            if name in by_genes
            else _MIN_PARTICIPATION_DIFFERENCE
        )
        if table[name][topic] < max(threshold, table[name].max() / 2):
            top_gene_text = list_names(top_genes(model, 3).agg(" ".join), 40)
            raise InputError(
                f"No free topic stands out for the name {name!r}. Remove the name, or try other "
                f"genes or a larger k. The topics are led by {top_gene_text}."
            )
        assignments[topic] = name
    return assignments
