"""Deciding from a sample of cells whether the values of a matrix are counts."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

INTEGER_TOLERANCE = 0.005
"""Sums of a quantifier's estimates, which have three decimals, are this close to an integer."""
MIN_INTEGER_FRACTION = 0.2
"""A quantifier gives an integer to each gene without multimapping reads. Other values that were
rounded to one decimal are integers with a probability of 0.1."""
MIN_DENSITY_RATIO = 2.5
"""Minimum ratio of the number of values in (0.9, 1] to that in (1, 1.1]. Ambient RNA correction
moves counts of 1 to just below 1."""
MIN_SINGLETON_FRACTION = 0.04
"""Minimum fraction of all values that are in (0.9, 1] after ambient RNA correction."""
MIN_SINGLETON_COUNT = 50
"""Minimum number of values in (0.9, 1] after ambient RNA correction."""
MAX_TIED_FRACTION = 0.2
"""Maximum fraction of a cell's values that equal its minimum, if that minimum is not 1."""
MAX_LOG_VALUE = 22
"""No logarithm of an expression value exceeds this; log2 of a million is 20."""

Values = NDArray[np.float64]


class Assessment(NamedTuple):
    """The kind of values in a matrix, and for a matrix that is not counts the reason."""

    kind: Literal["integer", "estimated", "unknown", "transformed"]
    reason: str = ""


def _compute_integer_fraction(values: Values) -> float:
    return float(np.mean(np.abs(values - np.round(values)) <= INTEGER_TOLERANCE))


def _is_constant(totals: Values) -> bool:
    return len(totals) > 2 and bool(np.std(totals) < 1e-3 * np.mean(totals))


def _find_transformation(cells: list[Values], gene_count: int) -> str | None:
    """Describe the transformation of which the non-zero values of ``cells`` show evidence."""
    values = np.concatenate(cells)
    totals = np.array([cell.sum() for cell in cells])
    fractional_values = values[values != np.round(values)]
    integer_fraction = _compute_integer_fraction(values)
    has_evidence = len(fractional_values) >= MIN_SINGLETON_COUNT
    if values.max() < MAX_LOG_VALUE:
        for base in (np.e, 2, 10):
            inverse_totals = np.array([np.sum(base**cell - 1) for cell in cells])
            is_invertible = (
                has_evidence and _compute_integer_fraction(base**fractional_values) > 0.9
            )
            if is_invertible or _is_constant(inverse_totals):
                return "looks log-normalised"
    if has_evidence and _compute_integer_fraction(fractional_values**2) > 0.9:
        return "holds the square roots of counts"
    # TPM from which some genes were removed no longer sums to exactly a million.
    is_tpm = len(totals) > 5 and totals.min() > 7e5 and totals.max() < 1.001e6
    if _is_constant(totals) or (is_tpm and integer_fraction < MIN_INTEGER_FRACTION):
        return "is scaled to one total per cell"
    # Any function of a cell's counts maps all of its single counts to one value.
    tied_fractions = [np.mean(x == x.min()) if x.min() != 1 and len(x) > 10 else 0 for x in cells]
    if np.mean(tied_fractions) > MAX_TIED_FRACTION and integer_fraction < 0.5:
        return "looks normalised or log-transformed, as its smallest values are not counts of 1"
    if has_evidence and len(values) > 0.95 * len(cells) * gene_count and np.mean(values < 1) > 0.1:
        return "has small fractions in place of zeros, as imputed values do"
    return None


def _resembles_estimated_counts(values: Values) -> bool:
    below_count = np.sum((values > 0.9) & (values <= 1))
    above_count = np.sum((values > 1) & (values <= 1.1))
    threshold = max(
        MIN_DENSITY_RATIO * above_count, MIN_SINGLETON_FRACTION * len(values), MIN_SINGLETON_COUNT
    )
    has_step_at_one = below_count >= threshold and values.max() > 2
    return bool(has_step_at_one or _compute_integer_fraction(values) >= MIN_INTEGER_FRACTION)


def assess_values(sample: csr_matrix) -> Assessment:
    """Classify ``sample``, a cells x genes matrix without stored zeros.

    Non-negative integers are counts. Fractional values are estimated counts only if they show no
    transformation and preserve the unit of one count.
    """
    if (sample.data < 0).any():
        return Assessment("transformed", "holds negative values, as scaled data do")
    if not np.isfinite(sample.data).all():
        return Assessment("transformed", "holds NaN or infinite values")
    # Integer-valued cells are excluded, because the fractional cells may come from another file.
    rows = np.split(sample.data, sample.indptr[1:-1])
    cells = [row for row in rows if (row != np.round(row)).any()]
    if not cells:
        return Assessment("integer")
    if reason := _find_transformation(cells, sample.shape[1]):
        return Assessment("transformed", reason)
    values = np.concatenate(cells)
    if _resembles_estimated_counts(values):
        return Assessment("estimated")
    # Counts with a median above 1.5 would have a far longer tail.
    if len(values) > 1000 and np.median(values) > 1.5 and values.max() < MAX_LOG_VALUE:
        return Assessment("transformed", "looks log-normalised")
    return Assessment("unknown", "holds fractions that do not resemble counts, such as FPKM")
