"""The limits of quality control."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

Assay = Literal["cells", "nuclei", "bulk"]
Auto = Literal["auto"]
_Count = Annotated[float, Field(ge=0)]
_Fraction = Annotated[float, Field(gt=0, le=1)]
_PAPER_LIMITS = {
    "min_counts": 500,
    "max_counts": 30_000,
    "min_genes": 500,
    "max_doublet_score": 0.2,
}
_PAPER_MAX_MITO = {"cells": 0.05, "nuclei": 0.005}


class Limits(BaseModel):
    """The limits of quality control that a cell must meet.

    A limit of `auto` is worked out from each sample's own cells. None, or `null` in a study file,
    turns a limit off.

    Examples
    --------
    >>> limits = tf.pp.Limits(max_mito=0.1, max_doublet_score=None)
    >>> by_barcode = tf.pp.qc_limits(adata.obs, limits)
    """

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    preset: Literal["default", "paper"] = "default"
    """`paper` puts the paper's value in place of each `auto`. `qc: paper` is short for this."""
    min_counts: _Count | Auto | None = "auto"
    """Fewest UMIs. The paper's is 500."""
    max_counts: Annotated[float, Field(gt=0)] | Auto | None = "auto"
    """Most UMIs. The paper's is 30,000."""
    min_genes: _Count | Auto | None = "auto"
    """A cell must have more genes than this. The paper's is 500."""
    max_mito: _Fraction | Auto | None = "auto"
    """Mitochondrial share that a cell must stay under. The paper's is 0.05; for nuclei, 0.005."""
    max_doublet_score: _Fraction | Auto | None = "auto"
    """Highest Scrublet score. The paper's is 0.2."""
    max_cluster_doublets: _Fraction | None = 0.5
    """A whole cluster is removed if a larger share of its cells is above that score."""

    @model_validator(mode="before")
    @classmethod
    def _expand_preset_name(cls, value: Any) -> Any:
        return {"preset": value.strip().lower()} if isinstance(value, str) else value

    def apply_defaults(self, assay: Assay, *, normalised: bool = False) -> Self:
        """Return a copy whose unset limits have the defaults of ``preset`` and ``assay``.

        Parameters
        ----------
        assay
            "cells", "nuclei" or "bulk". For bulk data, unset limits are disabled.
        normalised
            Whether the values are normalised, and not counts. They are then treated like bulk data.

        Returns
        -------
        Limits
            The limits that apply to such data.

        Examples
        --------
        >>> tf.pp.Limits(preset="paper").apply_defaults("nuclei").max_mito
        0.005
        """
        defaults: dict[str, Any] = {}
        if assay == "bulk" or normalised:
            defaults = dict.fromkeys(RULES)
        elif self.preset == "paper":
            defaults = _PAPER_LIMITS | {"max_mito": _PAPER_MAX_MITO[assay]}
        return self.model_validate(defaults | self.model_dump(exclude_unset=True))


RULES = [name for name in Limits.model_fields if name != "preset"]
