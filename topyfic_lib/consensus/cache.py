"""Fits on disk, under a digest of their inputs, so that none is computed twice."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from ..io.files import compute_checksum, write_atomically
from ..lda.variational import Run

_FITTING_CODE = (
    "consensus/converge.py",
    "consensus/runs.py",
    "constants.py",
    "lda/*.py",
    "parallel/blocks.py",
    "pp/normalise.py",
)


@cache
def compute_code_checksum() -> str:
    """Return the checksum of the source files that a stored fit depends on."""
    package = Path(__file__).parents[1]
    return compute_checksum(*sorted(x for pattern in _FITTING_CODE for x in package.glob(pattern)))


def load_run(path: Path | None) -> Run | None:
    """Return the fit at ``path``, or None if there is no path or the file is absent or damaged."""
    if path is None:
        return None
    try:
        with path.open("rb") as file, np.load(file) as arrays:
            return Run(**arrays)
    except FileNotFoundError, BadZipFile, EOFError, ValueError:
        return None


def store_run(path: Path | None, run: Run) -> Run:
    """Write ``run`` to ``path`` unless that is None, and return it."""
    if path:
        with write_atomically(path) as temporary_path:
            np.savez(temporary_path, **run._asdict())
    return run


def load_or_fit(path: Path | None, fit: Callable[[], Run]) -> Run:
    """Return the fit at ``path``, after calling ``fit`` and storing its result if there is none."""
    return load_run(path) or store_run(path, fit())
