"""Atomic file writes, file names and checksums."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import file_digest, sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # Make's up-to-date check imports this module, and pandas is slow to load
    import pandas as pd

PathLike = str | os.PathLike[str]


@contextmanager
def write_atomically(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path of the same name, and move it to ``path`` if the block succeeds."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".writing-", dir=target.parent) as directory:
        temporary_path = Path(directory, target.name)
        yield temporary_path
        temporary_path.replace(target)


def write_text(path: PathLike, text: str) -> None:
    """Write ``text``, unless ``path`` already contains it; its mtime is then preserved."""
    if Path(path).is_file() and Path(path).read_text("utf-8") == text:
        return
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text, "utf-8")


def escape_formula(value: Any) -> Any:
    """Prefix an apostrophe to text that a spreadsheet would evaluate as a formula."""
    is_formula = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if is_formula else value


def write_csv(table: pd.DataFrame, path: PathLike) -> None:
    """Write ``table`` to ``path``, with `escape_formula` applied to its labels and text."""
    escaped_table = table.rename(index=escape_formula, columns=escape_formula).rename_axis(
        index=escape_formula, columns=escape_formula
    )
    for column_index, dtype in enumerate(escaped_table.dtypes):
        if dtype.kind not in "biuf":
            escaped_table.isetitem(
                column_index, escaped_table.iloc[:, column_index].astype(object).map(escape_formula)
            )
    has_labelled_index = any(table.index.names) or table.index.dtype.kind != "i"
    with write_atomically(path) as temporary_path:
        escaped_table.to_csv(temporary_path, float_format="%.6g", index=has_labelled_index)


def convert_text_to_object(table: pd.DataFrame) -> pd.DataFrame:
    """Return a copy with object dtype for `StringDtype`, which anndata may refuse to write."""
    import pandas as pd

    dtypes = {
        name: object for name, dtype in table.dtypes.items() if isinstance(dtype, pd.StringDtype)
    }
    return table.astype(dtypes).set_axis(pd.Index([str(name) for name in table.index]))


def make_slug(name: str) -> str:
    """Convert ``name`` to a file name that needs no quoting and is unique to ``name``."""
    slug = re.sub(r"[^a-z0-9_-]+", "-", name.lower()).strip("-")[:60]
    return name if slug == name else f"{slug or 'x'}-{sha256(name.encode()).hexdigest()[:6]}"


def compute_checksum(*paths: PathLike) -> str:
    """Return the SHA-256 of a file, or of the digests of several."""
    digests = []
    for path in paths:
        with Path(path).open("rb") as file:
            digests.append(file_digest(file, "sha256").hexdigest())
    return digests[0] if len(digests) == 1 else sha256("".join(digests).encode()).hexdigest()
