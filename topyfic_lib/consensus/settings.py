"""Every parameter of reproducible LDA, and the two named sets of values."""

from dataclasses import fields
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from ..constants import DEFAULT_RUNS
from ..errors import InputError, format_unknown_name_error
from ..lda.schedule import DEFAULT, PAPER, Schedule

Preset = Literal["default", "paper"]


def migrate_settings(values: dict[str, Any]) -> dict[str, Any]:
    """Turn the ``refine`` and ``graph`` of stored models and study files into ``consensus``."""
    migrated = {key: value for key, value in values.items() if key not in ("refine", "graph")}
    if values.get("refine") is not None:
        refine = TypeAdapter(bool).validate_python(values["refine"])
        migrated.setdefault("consensus", "default" if refine else "paper")
    return migrated


class Settings(BaseModel):
    """The settings of the method. Any of them can be passed to `fit` by name.

    The defaults are those of the default preset. A fitted model keeps its own in
    ``model.settings``.

    Examples
    --------
    >>> model = tf.fit(adata, 4, n_genes=500)
    >>> model.settings.n_genes
    500
    """

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    normalisation: Literal["pf", "pflog1ppf"] = "pf"
    """`pf` scales cells to one depth; `pflog1ppf` goes on to take log1p and scale again."""
    round_values: bool = False
    """Round after normalising, as some public Topyfic scripts do."""
    n_genes: int | None = Field(1500, ge=2)
    """Train on this many informative genes, reweighted. None trains on all, as they are."""
    max_cells: int | None = Field(20_000, ge=10)
    """Learn topics from this many cells: a fixed sample, plus the cells it describes worst."""
    init: Literal["cells", "random"] = "cells"
    """Start topics at spread-out groups of similar cells, or at random."""
    doc_topic_prior: float | None = Field(5.0, gt=0)
    """Dirichlet prior of participation in training. A weak one lets topics vanish. None is 1/K."""
    topic_word_prior: float | None = Field(0.3, gt=0)
    """Dirichlet prior of gene weights. None is 1/K."""
    batch_size: int | None = Field(DEFAULT.batch_size, ge=1)
    """Cells per update of a run. None is a twelfth of them, from 16 to 2,000."""
    learning_decay: float = Field(DEFAULT.learning_decay, ge=0, le=1)
    """Update t has the step (learning_offset + t) ** -learning_decay."""
    learning_offset: float = Field(DEFAULT.learning_offset, ge=0)
    """See learning_decay."""
    max_iter: int | None = Field(DEFAULT.max_iter, ge=1)
    """Passes over the cells in each run. None makes about 60 updates."""
    max_doc_update_iter: int = Field(DEFAULT.max_doc_update_iter, ge=0)
    """The maximum number of updates of a cell's participation in one pass."""
    mean_change_tol: float = Field(DEFAULT.mean_change_tol, ge=0)
    """The updates of a cell stop earlier if their mean change falls below this."""
    warm_cells: bool = DEFAULT.warm_cells
    """Start each cell from the participation that it had in the previous pass."""
    shuffle: bool = DEFAULT.shuffle
    """Draw new batches in each pass."""
    cell_momentum: float = Field(DEFAULT.cell_momentum, ge=0, lt=1)
    """Share of a cell's last update that is added to its next."""
    consensus: Preset = "default"
    """`default` converges and prunes the runs' topics; `paper` averages their Leiden clusters."""
    pull: float = Field(0.1, ge=0, lt=1)
    """Share of a topic that comes from the cells that use it most, which keeps it from drifting."""
    min_replication: float = Field(0.9, ge=-1, le=1)
    """A topic whose replication is lower is marked as uncertain. It is not removed."""
    resolution: float = Field(1.0, gt=0)
    """Resolution of the paper's Leiden clustering. A higher value gives more clusters."""
    min_participation: float = Field(0.0, ge=0, lt=1)
    """Drop topics whose mean participation is lower."""
    trim: float = Field(0.9, gt=0, le=1)
    """Reported weights keep this share of a topic's mass, at each of the paper's trimming steps."""

    @classmethod
    def of(cls, preset: str = "default", **changes: Any) -> Self:
        """Return the settings of a preset, with some values changed.

        Parameters
        ----------
        preset
            ``"default"`` or ``"paper"``.
        **changes
            New values, by the name of the setting.

        Returns
        -------
        Settings
            The preset's values, apart from the changed ones.

        Examples
        --------
        >>> tf.Settings.of("paper", batch_size=128).normalisation
        'pflog1ppf'
        """
        if preset not in PRESETS:
            raise InputError(format_unknown_name_error("preset", preset, PRESETS))
        for name in changes.keys() - cls.model_fields.keys():
            raise InputError(format_unknown_name_error("setting", name, cls.model_fields))
        try:
            return cls(**PRESETS[preset] | changes)
        except ValidationError as error:
            problems = (f"{e['loc'][0]}: {e['msg']}" for e in error.errors())
            raise InputError("; ".join(problems)) from None

    @property
    def default_runs(self) -> int:
        """The number of LDA runs that the method makes unless ``n_runs`` is given."""
        return {"default": DEFAULT_RUNS, "paper": 100}[self.consensus]

    @property
    def schedule(self) -> Schedule:
        """The part that one run needs."""
        return Schedule(**{field.name: getattr(self, field.name) for field in fields(Schedule)})


PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "paper": {
        **vars(PAPER),
        "normalisation": "pflog1ppf",
        "n_genes": None,
        "max_cells": None,
        "init": "random",
        "consensus": "paper",
        "min_participation": 0.01,
    },
}
