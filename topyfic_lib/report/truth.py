"""Reporting a simulated study's results against its truth."""

import pandas as pd

from .words import format_percent, join_names


def describe_removal(removed_fractions: pd.Series, correct_fraction: float) -> str:
    """Return the finding on QC. ``removed_fractions`` is by the kind of simulated barcode."""
    return (
        f"Quality control removed {format_percent(removed_fractions['doublet of two types'])} of "
        f"the simulated doublets of two types, and {format_percent(removed_fractions['cell'])} of "
        f"the good cells. Of the good cells that were kept, {format_percent(correct_fraction)} got "
        "their true type."
    )


def describe_activation(correlations: pd.Series) -> str:
    """Return the finding on the best topic's ``correlations`` with activation, by comparison."""
    values = join_names(f"{r:.2f} in {name}" for name, r in correlations.items())
    return f"The best topic follows the true activation of microglia at r = {values}."
