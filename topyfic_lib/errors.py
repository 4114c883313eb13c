"""The exception and warning classes, and helpers that format their messages."""

import difflib
import warnings
from collections.abc import Iterable
from numbers import Integral


class InputError(ValueError):
    """An input cannot be used. The message names the cause.

    Examples
    --------
    >>> try:
    ...     tf.fit(adata, k=0)
    ... except tf.InputError as error:
    ...     print(error)
    k must be a whole number from 1 to 255, not 0.
    """


class TopyficWarning(UserWarning):
    """The result is valid, but differs from what the arguments requested.

    Examples
    --------
    Here genotype is omitted from the table, because it is constant in the selected cells. The
    example suppresses the warning about it.

    >>> import warnings
    >>> controls = participation[adata.obs["genotype"] == "WT"]
    >>> with warnings.catch_warnings(action="ignore", category=tf.TopyficWarning):
    ...     table = tf.tl.trait_correlations(controls, adata.obs, ["genotype", "sex"])
    """


def issue_warning(message: str) -> None:
    """Issue a `TopyficWarning`."""
    warnings.warn(message, TopyficWarning, stacklevel=3)


def list_names(names: Iterable[object], max_count: int = 8) -> str:
    """Return the first ``max_count`` of ``names``, quoted, and the number of remaining names."""
    quoted_names = [repr(str(name)) for name in names]
    suffix = f" and {len(quoted_names) - max_count} more" if len(quoted_names) > max_count else ""
    return ", ".join(quoted_names[:max_count]) + suffix


def format_unknown_name_error(kind: str, name: object, valid_names: Iterable[object]) -> str:
    """Return a message that ``name`` is not in ``valid_names``, with the closest match."""
    options = {str(option).casefold(): str(option) for option in valid_names}
    close_matches = difflib.get_close_matches(str(name).casefold(), options, n=1, cutoff=0.4)
    hint = f" Did you mean {options[close_matches[0]]!r}?" if close_matches else ""
    return (
        f"Unknown {kind} {str(name)!r}.{hint} Valid: {list_names(options.values(), 30) or 'none'}."
    )


def require_integer(name: str, value: object, minimum: int, maximum: int) -> int:
    """Return ``value`` if it is an integer from ``minimum`` to ``maximum``, inclusive."""
    if (
        isinstance(value, Integral)
        and not isinstance(value, bool)
        and minimum <= int(value) <= maximum
    ):
        return int(value)
    raise InputError(f"{name} must be a whole number from {minimum} to {maximum}, not {value!r}.")
