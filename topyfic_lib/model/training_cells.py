"""Recognising the cells that trained each part of a combined model, by hashes of their counts.

`TopicModel.transform` lists those cells in ``participation.attrs``, where tests between conditions
look for them. The list is text, which pandas copies at no cost and can store with the table.
"""

import json
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from ..consensus.cell_order import Hashes, hash_cells

TRAINING_GROUPS = "training_groups"  # the key in ``attrs``


class TrainingCells(NamedTuple):
    """The cells that one fit learnt its topics from."""

    cell_hashes: Hashes
    gene_hashes: pd.Series  # by gene of the model; 0 for a gene that this fit did not have


def find_training_parts(X: csr_matrix, parts: Mapping[str, TrainingCells]) -> NDArray[np.intp]:
    """Return for each row of the counts ``X`` the index of the part that it trained, or -1."""
    indices = np.full(X.shape[0], -1)
    hashes_by_genes: dict[bytes, Hashes] = {}
    for index, part in enumerate(parts.values()):
        gene_hashes = np.array(part.gene_hashes, np.uint64)
        if (key := gene_hashes.tobytes()) not in hashes_by_genes:
            hashes_by_genes[key] = hash_cells(X, gene_hashes)
        indices[np.isin(hashes_by_genes[key], part.cell_hashes)] = index
    return indices


def attach_training_groups(participation: pd.DataFrame, groups: pd.Series) -> None:
    """Record in ``participation.attrs`` the part that each cell trained. NaN stands for none."""
    names = pd.Series(participation.index.astype(str))
    cells = names.groupby(groups.to_numpy(object)).agg(list)
    if len(cells):
        participation.attrs[TRAINING_GROUPS] = json.dumps(cells.to_dict())


def read_training_groups(participation: pd.DataFrame) -> pd.Series:
    """Return what `attach_training_groups` recorded, for the rows that ``participation`` has."""
    cells = json.loads(participation.attrs.get(TRAINING_GROUPS, "{}"))
    if not cells:
        return pd.Series(np.nan, participation.index)
    group_of_cell = {cell: group for group, names in cells.items() for cell in names}
    return pd.Series(participation.index.astype(str).map(group_of_cell), participation.index)
