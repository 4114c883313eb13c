"""One pool of threads, which all steps of a public call share."""

from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from threading import local

import joblib


class _ThreadState(local):
    """The thread pool that is available to the current thread.

    Worker threads have no pool, so nested calls of `map_in_threads` run serially.
    """

    size: int = 1
    pool: ThreadPoolExecutor | None = None


_state = _ThreadState()


@contextmanager
def use_threads(n_jobs: int | None) -> Iterator[None]:
    """Let `map_in_threads` use ``n_jobs`` threads, where -1 is every allowed core."""
    previous_size = _state.size
    previous_pool = _state.pool
    thread_count = joblib.effective_n_jobs(n_jobs)
    with ThreadPoolExecutor(thread_count) as pool:
        _state.size = thread_count
        _state.pool = pool if thread_count > 1 else None
        try:
            yield
        finally:
            _state.size = previous_size
            _state.pool = previous_pool
            pool.shutdown(cancel_futures=True)  # so that Ctrl-C does not wait for queued tasks


def get_thread_count() -> int:
    """Return the number of available threads, which is 1 outside `use_threads`."""
    return _state.size


def map_in_threads[A, B](function: Callable[[A], B], items: Sequence[A]) -> Generator[B]:
    """Yield ``function(item)`` in order. Closing cancels queued tasks and awaits running ones."""
    if _state.pool is None or len(items) <= 1:
        yield from map(function, items)
        return
    pending_futures = [_state.pool.submit(function, item) for item in items][::-1]
    try:
        while pending_futures:
            yield pending_futures.pop().result()
    finally:
        wait([future for future in pending_futures if not future.cancel()])
