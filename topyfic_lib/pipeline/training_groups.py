"""The groups of cells that are trained apart, and the K that was chosen for each."""

import json
from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..columns import encode_levels
from ..io.files import PathLike, write_text

Groups = Mapping[str, NDArray[np.bool_]]
_OPTIONS_WITHOUT_EFFECT = ("cache", "scheduler")


def split_training_groups(obs: pd.DataFrame, train_apart: str | None) -> Groups:
    """Return a mask for each level of the column ``train_apart``, or one mask called "all"."""
    if not train_apart:
        return {"all": np.ones(len(obs), bool)}
    labels, levels = encode_levels(obs, train_apart)
    return {level: labels == index for index, level in enumerate(levels)}


def _compute_digests(
    obs: pd.DataFrame, groups: Groups, options: Mapping[str, Any]
) -> dict[str, str]:
    """Return for each group a checksum of its cells and of the ``options`` of the fit."""
    settings = {key: x for key, x in options.items() if key not in _OPTIONS_WITHOUT_EFFECT}
    texts = {
        group: json.dumps([obs["cell_key"][mask].tolist(), settings], sort_keys=True, default=str)
        for group, mask in groups.items()
    }
    return {group: sha256(text.encode()).hexdigest() for group, text in texts.items()}


def write_k_file(
    path: PathLike,
    chosen_k: Mapping[str, int],
    recommended: Mapping[str, int],
    obs: pd.DataFrame,
    groups: Groups,
    options: Mapping[str, Any],
) -> None:
    """Store each group's K, with a checksum of the cells and ``options`` that it was chosen for."""
    digests = _compute_digests(obs, groups, options)
    write_text(
        path, json.dumps({"chosen": chosen_k, "recommended": recommended, "inputs": digests})
    )


def read_k_file(
    path: PathLike | None, obs: pd.DataFrame, groups: Groups, options: Mapping[str, Any]
) -> tuple[dict[str, int | str], bool]:
    """Return each group's K, and whether any was set by hand.

    A K that was recommended for other cells or other ``options`` is replaced by "auto".
    """
    values: dict[str, int | str] = dict.fromkeys(groups, "auto")
    if path is None:
        return values, False
    stored, is_manual = json.loads(Path(path).read_text("utf-8")), False
    for group, digest in _compute_digests(obs, groups, options).items():
        is_changed = stored["chosen"].get(group) != stored["recommended"].get(group)
        if is_changed or stored["inputs"].get(group) == digest:
            values[group] = stored["chosen"].get(group, "auto")
        is_manual = is_manual or is_changed
    return values, is_manual


def drop_excluded_cells(obs: pd.DataFrame, path: PathLike | None) -> pd.DataFrame:
    """Return ``obs`` without the cells that the training notebook listed in ``path``."""
    if path is None:
        return obs
    return obs[~obs["cell_key"].isin(json.loads(Path(path).read_text("utf-8")))]
