"""The tables that make up a model, which are also all that its file holds."""

from dataclasses import dataclass, field
from typing import Any, Literal

import pandas as pd

from ..consensus.settings import Settings
from .gene_levels import GeneLevels
from .training_cells import TrainingCells

OPTIONAL_TABLES = ("basis", "trimmed", "projection")  # genes x topics
InferenceMethod = Literal["lda", "topyfic", "cnmf", "basis"]


@dataclass(frozen=True, repr=False, eq=False)
class ModelParts:
    """The fields of `TopicModel`, which documents them."""

    weights: pd.DataFrame
    genes: pd.DataFrame
    topics: pd.DataFrame
    settings: Settings
    info: dict[str, Any] = field(default_factory=dict)
    batch_factors: pd.DataFrame | None = None
    basis: pd.DataFrame | None = None
    gene_levels: GeneLevels | None = None
    divides_batches: bool = False
    trimmed: pd.DataFrame | None = None
    projection: pd.DataFrame | None = None
    inference_method: InferenceMethod = "lda"
    training_cells: dict[str, TrainingCells] = field(default_factory=dict)
