"""Reading text tables and lists with any separator, blank rows, or a title above the header."""

import csv
import gzip
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from unicodedata import normalize

import pandas as pd
from bs4.dammit import UnicodeDammit

from ..errors import InputError, list_names
from .files import PathLike

MAX_TEXT_BYTES = 500_000_000  # of a sheet, list or gene set file; count tables are streamed
MISSING = {"", "na", "n/a", "nan", "#n/a"}
_LAYOUT_ROW_COUNT = 60  # rows from which the layout is inferred
_SEPARATOR_SAMPLE_SIZE = 200_000  # characters from which the separator is inferred
_ENCODING_SAMPLE_SIZE = 1 << 22  # bytes from which the encoding of a larger file is inferred
_SEPARATORS = "\t;,|"  # in order of precedence
_COMMENT = re.compile(r"# |##|#$|sep=.$|```")
_ENCODINGS = ["utf-8", "windows-1252"]  # tried in this order, unless there is a byte order mark
_NON_ASCII = bytes(range(128, 256))
_MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_DATE = re.compile(
    rf"(?i)\d\d?[-. ]+(?:{_MONTH})(?:[- ]\d+)?|(?:{_MONTH})-\d\d|\d+[-/.]\d\d?[-/.]\d+(?: [\d:]+)?"
)


def require_path(path: PathLike) -> Path:
    """Return ``path`` if it exists, and raise `InputError` otherwise."""
    if not Path(path).exists():
        raise InputError(f"{path} does not exist.")
    return Path(path)


def read_lines(path: PathLike) -> Iterator[str]:
    """Yield the lines of a text file, decompressed if its suffix is ``.gz``."""
    opener = gzip.open if Path(path).suffix.lower() == ".gz" else open
    try:
        with opener(require_path(path), "rb") as file:
            sample_bytes = file.read(_ENCODING_SAMPLE_SIZE)
        if len(sample_bytes) == _ENCODING_SAMPLE_SIZE:
            sample_bytes = sample_bytes.rstrip(_NON_ASCII)  # the sample may end within a character
        encoding = UnicodeDammit(sample_bytes, user_encodings=_ENCODINGS).original_encoding or ""
        if not encoding.startswith(("utf-", "windows-1252")):
            raise UnicodeError
        with opener(path, "rt", encoding=encoding) as text:
            yield from (line.removeprefix("\ufeff") for line in text)
    except UnicodeError:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252.") from None
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{path} is a damaged gzip file ({error}).") from None


def read_names(path: PathLike) -> list[str]:
    """Return the lines of the file at ``path``, without surrounding whitespace."""
    return [line.strip() for line in read_lines(path)]


def check_file_size(path: PathLike, max_bytes: int = MAX_TEXT_BYTES) -> Path:
    """Return ``path`` if its size is at most ``max_bytes``."""
    if require_path(path).stat().st_size > max_bytes:
        raise InputError(
            f"{path} is larger than the limit of {max_bytes / 1e6:g} MB for its file type."
        )
    return Path(path)


def _split_lines(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=separator != "\t")


def _detect_separator(lines: list[str]) -> str:
    """Return the separator that splits the most lines, and then into the most even rows.

    `csv.Sniffer` mistakes decimal commas and the spaces of a title for separators. A space is
    chosen only if no other separator splits most lines, and a tab for a table of one column.
    """
    line_count = max(_SEPARATOR_SAMPLE_SIZE // max(map(len, lines), default=1), 8)
    sample = lines[:line_count]

    def score_separator(separator: str) -> tuple[int, int]:
        candidates = [line for line in sample if separator in line]
        widths = Counter(len(row) for row in _split_lines(candidates, separator) if len(row) > 1)
        return widths.total(), max(widths.values(), default=0)

    for separators in (_SEPARATORS, " "):
        scores = {separator: score_separator(separator) for separator in separators}
        best_separator = max(scores, key=scores.__getitem__)
        if 2 * scores[best_separator][0] > len(sample):
            return best_separator
    return next((x for x in _SEPARATORS if all(x in line for line in sample[-2:])), "\t")


def _reject_zero_bytes(lines: Iterator[str], path: PathLike) -> Iterator[str]:
    for line in lines:
        if "\0" in line:
            raise InputError(f"{path} is damaged or is not plain text: it holds a zero byte.")
        yield line


def _reject_quoted_rows(row: list[str], separator: str, path: PathLike) -> None:
    """Raise if an unclosed quotation mark has merged several rows into one field of ``row``."""
    for field in row:
        if "\n" in field and field.count(separator) >= max(len(row) - 1, 1):
            raise InputError(f"{path}: a quotation mark before {field[:30]!r} is not closed.")


def read_rows(path: PathLike) -> Iterator[list[str]]:
    """Yield the non-empty rows of a CSV, TSV or xlsx file, except ``#`` comments."""
    if Path(path).suffix.lower() in (".xlsx", ".xlsm"):
        sheet = pd.read_excel(check_file_size(path), header=None, dtype=str, keep_default_na=False)
        yield from (row for row in sheet.to_numpy().tolist() if any(row))
        return
    all_lines = _reject_zero_bytes(read_lines(path), path)
    lines = (line for line in all_lines if line.strip() and not _COMMENT.match(line))
    first_lines = list(islice(lines, _LAYOUT_ROW_COUNT))
    try:
        separator = _detect_separator(first_lines)
        for row in _split_lines(chain(first_lines, lines), separator):
            if "\n" in "".join(row):
                _reject_quoted_rows(row, separator, path)
            if any(map(str.strip, row)):
                yield row
    except csv.Error as error:
        raise InputError(f"{path} is not a valid table: {error}.") from None


def count_filled_fields(row: list[str]) -> int:
    """Return the number of non-blank fields of ``row``."""
    return sum(1 for field in row if field.strip())


def read_header_and_rows(path: PathLike) -> tuple[list[str], Iterator[list[str]]]:
    """Return a table's header and data rows. Title rows and repeated headers are skipped."""
    rows = read_rows(path)
    first_rows = list(islice(rows, _LAYOUT_ROW_COUNT))
    if not first_rows:
        raise InputError(f"{path} is empty.")
    modal_field_count = Counter(
        map(count_filled_fields, first_rows[len(first_rows) // 2 :])
    ).most_common(1)[0][0]
    # The column of row names may have no header.
    min_field_count = modal_field_count if modal_field_count < 3 else modal_field_count - 1
    header_index = next(
        i for i, row in enumerate(first_rows) if count_filled_fields(row) >= min_field_count
    )
    header = first_rows[header_index]
    return [x.strip() for x in header], (
        row for row in chain(first_rows[header_index + 1 :], rows) if row != header
    )


def _normalise_unicode(text: str) -> str:
    """Convert full-width characters to ASCII, and compose combining accents (NFC)."""
    return normalize("NFC", re.sub("[\uff01-\uff5e]", lambda x: normalize("NFKC", x[0]), text))


def read_table(path: PathLike) -> pd.DataFrame:
    """Read a small table with a header. Values are text or missing, to preserve leading zeros."""
    header, body = read_header_and_rows(check_file_size(path))
    rows = [[" ".join(_normalise_unicode(x).split()) for x in row] for row in body]
    if not rows:
        raise InputError(f"{path} has a header and no rows.")
    if all(len(row) == len(header) + 1 for row in rows) and any(row[-1] for row in rows):
        header = ["", *header]  # R omits the header of the row names
    for row in rows:
        if any(row[len(header) :]):
            raise InputError(f"{path}: the row of {row[0]!r} has more fields than the header.")
    table = pd.DataFrame([[*row, *[""] * len(header)][: len(header)] for row in rows], dtype=object)
    table = table.reindex(columns=range(len(header))).set_axis(header, axis=1)
    table = table.mask(table == "")
    table = table.loc[:, (table.columns != "") | table.notna().any().to_numpy()]
    if table.columns.has_duplicates:
        duplicate_columns = table.columns[table.columns.duplicated()]
        raise InputError(f"{path} has more than one column named {list_names(duplicate_columns)}.")
    return table


def reject_dates(genes: list[str], path: PathLike) -> None:
    """Raise if a spreadsheet has turned gene names into dates."""
    if dates := [gene for gene in genes if _DATE.fullmatch(gene)]:
        raise InputError(
            f"{path}: the gene names {list_names(dates)} are dates. Excel converts names such "
            "as Sept2 and March1 to dates, and 1-Mar could have been March1 or Marc1. Restore the "
            "names."
        )


def read_gene_list(path: PathLike) -> pd.DataFrame:
    """Read a list of genes from a text file or a spreadsheet.

    Parameters
    ----------
    path
        A text, CSV, TSV or xlsx file with one gene in each row, or all genes in one row. If it has
        several columns, the genes' column needs a header such as ``gene`` or ``symbol``. A column
        headed ``category`` is read too.

    Returns
    -------
    pandas.DataFrame
        A row per gene, with the genes as the index. The column ``category`` is "Listed" if the file
        gives no categories.

    Examples
    --------
    >>> with open("genes.txt", "w") as file:
    ...     print("Apoe", "Cst7", "Lpl", sep=", ", file=file)
    >>> list(tf.read_gene_list("genes.txt").index)
    ['Apoe', 'Cst7', 'Lpl']
    """
    rows = [[x.strip() for x in row] for row in read_rows(check_file_size(path))]
    header_pattern = re.compile(
        r"(?i)(?:gene|feature)s?(?:[ _.]?(?:name|symbol|id)s?)?|symbols?|name"
    )
    is_header = [any(map(header_pattern.fullmatch, row)) for row in rows[:_LAYOUT_ROW_COUNT]]
    categories: list[str] = []
    if any(is_header):
        header_index = is_header.index(True)
        header = [name.lower() for name in rows[header_index]]
        padded_rows = [row + [""] * len(header) for row in rows[header_index + 1 :]]
        gene_index = next(i for i, name in enumerate(header) if header_pattern.fullmatch(name))
        genes = [row[gene_index] for row in padded_rows]
        if "category" in header:
            categories = [row[header.index("category")] for row in padded_rows]
    elif len(rows) == 1:
        genes = rows[0]
    elif sum(count_filled_fields(row) > 1 for row in rows) > len(rows) / 2:
        raise InputError(f"{path} has several columns; give the gene column the header `gene`.")
    else:
        genes = [" ".join(filter(None, row)) for row in rows]
    reject_dates(genes, path)
    table = pd.DataFrame({"category": categories or "Listed"}, index=pd.Index(genes, name="gene"))
    # A symbol has no spaces, so such a row is a title or a comment.
    table = table[[len(g.split()) == 1 and not header_pattern.fullmatch(g) for g in genes]]
    if not len(table):
        raise InputError(f"{path} contains no gene names.")
    return table[~table.index.duplicated()]
