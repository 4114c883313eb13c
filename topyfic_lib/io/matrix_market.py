"""Parsing a Matrix Market file, after validating what scipy's parser does not."""

import gzip
import io
import re
from pathlib import Path
from typing import NamedTuple

from scipy.io import mmread
from scipy.sparse import csr_matrix

from ..errors import InputError

_HEADER = re.compile(
    rb"(?:\xef\xbb\xbf)?%%?MatrixMarket\s+matrix\s+(coordinate|array)\s+(\S+)\s+(\S+)[ \t\r]*\n"
    rb"(?:[ \t\r]*+(?:%.*+)?\n)*+"
    rb"[ \t]*(\d{1,18})[ \t]+(\d{1,18})(?:[ \t]+(\d{1,18}))?[ \t\r]*(?:\n|\Z)",
    re.IGNORECASE,
)
_MAX_HEADER_BYTES = 1 << 20  # bytes
_DIGITS = b"0123456789"
_BLANK_LINE = re.compile(rb"\n(?=[ \t\r]*+\n)")
_INDICES = rb"\d++[ \t]++\d++"
_VALUE = rb"-?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?"
_FIELDS = (b"integer", b"unsigned-integer", b"real", b"double", b"pattern")


class Header(NamedTuple):
    """The first lines of a Matrix Market file."""

    layout: bytes  # "coordinate" or "array"
    field: bytes
    symmetry: bytes
    shape: tuple[int, int]
    entry_count: int
    size: int  # bytes


def open_binary(path: Path) -> io.BufferedIOBase:
    """Open ``path``, and decompress it if its suffix is ``.gz``."""
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def read_header(path: Path) -> Header:
    """Parse the header of the file at ``path``."""
    with open_binary(path) as file:
        match = _HEADER.match(file.read(_MAX_HEADER_BYTES))
    if not match or (match[1].lower() == b"coordinate") != (match[6] is not None):
        raise InputError(f"{path} is damaged: it has no Matrix Market header with a size line.")
    layout, field, symmetry = (text.lower() for text in match.group(1, 2, 3))
    if field not in _FIELDS or symmetry not in (b"general", b"symmetric"):
        matrix_type = (field + b" " + symmetry).decode(errors="replace")
        raise InputError(f"{path} holds a {matrix_type!r} matrix, which cannot hold counts.")
    shape = int(match[4]), int(match[5])
    if symmetry == b"symmetric" and shape[0] != shape[1]:
        raise InputError(f"{path} is damaged: a symmetric matrix cannot have the shape {shape}.")
    dense_count = (
        shape[0] * (shape[0] + 1) // 2 if symmetry == b"symmetric" else shape[0] * shape[1]
    )
    return Header(layout, field, symmetry, shape, int(match[6] or dense_count), match.end())


def _validate_entries(data: bytes, header: Header, path: Path) -> None:
    """Raise unless ``data`` has the declared number of well-formed entries after its header.

    scipy's parser crashes on a zero byte, ignores whatever follows the number that it expects, and
    allocates memory for the declared number of entries before it reads any.
    """
    has_values = header.layout == b"coordinate" and header.field != b"pattern"
    # Deleting the digits is far faster than the regular expression, and suffices for most files.
    delimiters = data.translate(None, _DIGITS)[len(data[: header.size].translate(None, _DIGITS)) :]
    delimiters = delimiters.replace(b".\n", b"\n") if b"." in delimiters else delimiters
    is_regular = len(delimiters) == 3 * header.entry_count
    if has_values and is_regular and delimiters == b"  \n" * header.entry_count:
        return
    entry_pattern = _VALUE if header.layout == b"array" else _INDICES
    if has_values:
        entry_pattern += rb"[ \t]++" + _VALUE
    valid_prefix = re.compile(rb"(?:[ \t]*+(?:%b)?[ \t\r]*+\n)*+" % entry_pattern).match(
        data, header.size
    )
    end = valid_prefix.end() if valid_prefix else header.size
    if end < len(data):
        line = data[end : end + 40].partition(b"\n")[0].decode(errors="replace")
        entry_number = data.count(b"\n", header.size, end) + 1
        raise InputError(f"{path} is damaged: entry {entry_number:,} is {line!r}.")
    blank_line_count = len(_BLANK_LINE.findall(data, header.size - 1))
    entry_count = data.count(b"\n", header.size) - blank_line_count
    if entry_count != header.entry_count:
        raise InputError(
            f"{path} is damaged or incomplete: it declares {header.entry_count:,} entries, and "
            f"has {entry_count:,}."
        )


def read_matrix(path: Path, header: Header, *, transpose: bool) -> csr_matrix:
    """Return the matrix at ``path``. The caller must have checked ``header.shape``."""
    with open_binary(path) as file:
        data = file.read()
    data = data if data.endswith(b"\n") else data + b"\n"
    _validate_entries(data, header, path)
    # Under the field "integer", scipy would truncate 2.5 and 1e+05, which R writes.
    has_reals = any(data.find(character, header.size) >= 0 for character in (b".", b"e", b"E"))
    field = b"real" if has_reals else header.field
    banner = b"%%%%MatrixMarket matrix %b %b %b\n" % (header.layout, field, header.symmetry)
    if not data.startswith(banner):
        sizes = [*header.shape, header.entry_count][: 2 if header.layout == b"array" else 3]
        data = b"".join([banner, *(b"%d " % size for size in sizes), b"\n", data[header.size :]])
    matrix = mmread(io.BytesIO(data), spmatrix=False)
    del data
    return csr_matrix(matrix.T if transpose else matrix)
