"""Matrices written out as text tables, read a row at a time into sparse form."""

import re
from collections.abc import Sequence
from itertools import chain, islice
from operator import itemgetter
from typing import NamedTuple
from unicodedata import normalize

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from ..errors import InputError, list_names
from .files import PathLike
from .samples import infer_sample_name
from .text import MISSING, count_filled_fields, read_header_and_rows

# Columns that describe a gene, as featureCounts and GEO's tables have them.
_ANNOTATION = re.compile(
    r"(?i)genes?|id|chr(?:om(?:osome)?)?|start|end|strand|(?:gene[ "
    r"_.]?)?(?:length|name|symbol|id|type)"
    r"|(?:gene[ _.]?)?biotype|description|entrez.*|ensembl.*"
    r"|cell(?:[ _.]?(?:index|id))?|fov|barcodes?|(?:transcript|target)_id.*"
)
_NUMBER = re.compile(r"[-+]?[\d.,]+(?:[eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
STAR_COLUMNS = ["unstranded", "stranded_first", "stranded_second"]


class MatrixTable(NamedTuple):
    """A text table of numbers."""

    X: csr_matrix
    rows: pd.DataFrame  # indexed by the first column of text, with the other such columns
    columns: pd.Index
    index_name: str  # the header of that first column


class _NumberParser:
    """Parses rows, and records values such as 1,234 that could mean either 1234 or 1.234."""

    def __init__(self, path: PathLike) -> None:
        self.path = path
        # An example for each separator; empty once the separator has occurred as a decimal mark.
        self.ambiguous_values: dict[str, str] = {}

    def parse_row(
        self, fields: Sequence[str], row_name: str
    ) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        nonzero_indices = [i for i, field in enumerate(fields) if field != "0"]
        texts = [fields[i] for i in nonzero_indices]
        row_text = "".join(texts)
        if "_" in row_text:  # Python would read 3_7 as 37
            text = next(text for text in texts if "_" in text)
            raise InputError(
                f"{self.path}: the row of {row_name!r} has the text {text!r}, not a number."
            )
        for separator in ".,":
            if self.ambiguous_values.get(separator) != "" and separator in row_text:
                separated_texts = [text.strip() for text in texts if separator in text]
                self.ambiguous_values[separator] = (
                    separated_texts[0] if all(map(_THOUSANDS.fullmatch, separated_texts)) else ""
                )
        try:
            values = np.array(texts, dtype=float)
        except ValueError:
            values = np.array([self._parse_number(text, row_name) for text in texts])
        if not np.isfinite(values).all():
            raise InputError(
                f"{self.path}: the row of {row_name!r} has a missing or infinite value."
            )
        return np.array(nonzero_indices, np.int32)[values != 0], values[values != 0]

    def _parse_number(self, text: str, row_name: str) -> float:
        try:
            return float(text.replace(",", "."))
        except ValueError:
            description = (
                "a missing value" if text.strip().lower() in MISSING else f"the text {text!r}"
            )
            raise InputError(
                f"{self.path}: the row of {row_name!r} has {description}, not a number."
            ) from None


def _classify_columns(
    header: list[str], first_rows: list[list[str]], path: PathLike
) -> tuple[list[int], list[int]]:
    """Return the indices of the label columns, and those of the numeric columns."""
    label_indices: list[int] = []
    numeric_indices: list[int] = []
    for index, column_name in enumerate(header):
        values = [
            row[index].strip()
            for row in first_rows
            if index < len(row) and row[index].strip().lower() not in MISSING
        ]
        text_count = sum(not _NUMBER.fullmatch(value) for value in values)
        if numeric_indices and values and not text_count and not column_name:
            raise InputError(f"{path}: column {index + 1} holds numbers, and has no name.")
        if 2 * text_count > len(values) or (
            values and (not column_name or _ANNOTATION.fullmatch(column_name))
        ):
            label_indices.append(index)
        elif column_name:
            numeric_indices.append(index)
    if not label_indices or not numeric_indices:
        raise InputError(f"{path} holds no table of numbers with names for rows and columns.")
    return label_indices, numeric_indices


def _is_count_row(header: list[str], label_indices: list[int], numeric_indices: list[int]) -> bool:
    """Return whether ``header`` is a row of counts, and not a header of numbered cells."""
    column_names = [header[i] for i in numeric_indices]
    index_name = header[label_indices[0]]
    if not all(map(_NUMBER.fullmatch, column_names)):
        return False
    has_index_name = (
        not index_name
        or _ANNOTATION.fullmatch(index_name)
        or re.search("(?i)cell|sample|topic", index_name)
    )
    is_sequential = len(column_names) > 1 and column_names in (
        [str(i + n) for n in range(len(column_names))] for i in (0, 1)
    )
    return len(set(column_names)) < len(column_names) or not (has_index_name or is_sequential)


def _make_header(first_row: list[str], label_indices: list[int], path: PathLike) -> list[str]:
    """Return a header for one sample's table, which STAR and htseq-count write without one."""
    if first_row[0] == "N_unmapped" and len(first_row) == 4:
        return ["gene_id", *STAR_COLUMNS]
    if len(first_row) - len(label_indices) > 1:
        raise InputError(
            f"{path} has no header: its first row is the counts of "
            f"{first_row[label_indices[0]]!r}. Add a row that names the cells or samples."
        )
    label_names = dict(zip(label_indices, ["gene_id", "gene_name"], strict=False))
    return [
        label_names.get(i, f"column {i + 1}") if i in label_indices else infer_sample_name(path)
        for i in range(len(first_row))
    ]


def read_matrix_table(path: PathLike) -> MatrixTable:
    """Parse the table at ``path``, whose columns are either text or numbers."""
    header, body = read_header_and_rows(path)
    first_rows = list(islice(body, 20))
    if (
        first_rows
        and header[0]
        and len(first_rows[0]) == len(header) + 1
        and first_rows[0][-1].strip()
    ):
        number_count = sum(bool(_NUMBER.fullmatch(name)) for name in header)
        is_data_row = not _NUMBER.fullmatch(header[0]) and 2 * number_count >= len(header)
        has_index_name = is_data_row or _ANNOTATION.fullmatch(header[0])
        if has_index_name and any(
            _NUMBER.fullmatch(row[1].strip()) for row in first_rows if len(row) > 1
        ):
            raise InputError(f"{path}: the header names one column fewer than the rows have.")
        header = ["", *header]  # R omits the header of the row names
    label_indices, numeric_indices = _classify_columns(header, first_rows, path)
    if _is_count_row(header, label_indices, numeric_indices):
        first_rows = [header, *first_rows]
        header = _make_header(
            header[: max(*label_indices, *numeric_indices) + 1], label_indices, path
        )
    parser = _NumberParser(path)
    get_numeric_fields = itemgetter(*numeric_indices, 0)  # the extra index makes the result a tuple
    column_count = max(*label_indices, *numeric_indices) + 1
    row_labels: list[list[str]] = []
    sparse_rows = []
    for row in chain(first_rows, body):
        if (
            row_labels
            and " " in row[min(label_indices[0], len(row) - 1)].strip()
            and count_filled_fields(row) == 1
        ):
            continue  # a footnote below the table
        if len(row) < column_count or count_filled_fields(row[column_count:]):
            raise InputError(
                f"{path}: the row of {row[0]!r} has {len(row)} fields and the header "
                f"{column_count}."
            )
        row_labels.append([normalize("NFC", row[i].strip()) for i in label_indices])
        sparse_rows.append(parser.parse_row(get_numeric_fields(row)[:-1], row_labels[-1][0]))
    if ambiguous_value := next(filter(None, parser.ambiguous_values.values()), ""):
        raise InputError(
            f"{path}: {ambiguous_value!r} could be a decimal or have a thousands separator. "
            "Save the table without separators."
        )
    columns = pd.Index([header[i] for i in numeric_indices])
    last_labels = [columns[-1], row_labels[-1][0]]
    if total_labels := [x for x in last_labels if x.lower() in ("total", "sum")]:
        raise InputError(
            f"{path} has a row or column of totals, {list_names(total_labels)}. Remove it."
        )
    indptr = np.cumsum([0, *(len(nonzero_indices) for nonzero_indices, _ in sparse_rows)])
    indices, values = (np.concatenate(arrays) for arrays in zip(*sparse_rows, strict=True))
    rows = pd.DataFrame(
        [x[1:] for x in row_labels],
        [x[0] for x in row_labels],
        [header[i] for i in label_indices[1:]],
    )
    return MatrixTable(
        csr_matrix((values, indices, indptr), (len(rows), len(columns))),
        rows,
        columns,
        header[label_indices[0]],
    )
