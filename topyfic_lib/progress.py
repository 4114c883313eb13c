"""Progress bars for loops that run for longer than `_DELAY`."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tqdm import tqdm

_DELAY = 1.0  # seconds before a progress bar appears
_is_enabled = ContextVar("progress_enabled", default=False)


@contextmanager
def show_progress(enabled: bool) -> Iterator[None]:
    """Enable or disable the bars of `track_progress` within the context."""
    token = _is_enabled.set(enabled)
    try:
        yield
    finally:
        _is_enabled.reset(token)


def track_progress[T](
    items: Iterable[T], description: str, total: int | None = None
) -> Iterable[T]:
    """Yield ``items``, and show the number completed on standard error."""
    counter_format = "{n} of {total} ({remaining} left)" if total else "step {n} ({elapsed} so far)"
    options = {"bar_format": "{desc}: " + counter_format, "leave": False, "delay": _DELAY}
    return tqdm(items, description, total, disable=not _is_enabled.get(), **options)
