"""Reading Topyfic's ``.p`` files as data.

Unpickling calls whatever a file names. Here every name is answered with an inert record, nothing
is imported, and the arrays are rebuilt from the recorded bytes afterwards.
"""

import pickle
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..errors import InputError


class _Record:
    """Stands for any class or function, and keeps what the file passes to it."""

    name = ""
    args: tuple[Any, ...]
    state: Any = None

    def __new__(cls, *args: Any, **_: Any) -> Self:
        record = super().__new__(cls)
        record.args = args
        return record

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __call__(self, *args: Any) -> _Record:
        """Stand for a call of what this stands for, such as a `functools.partial`."""
        return _Record(*args)


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type[_Record]:
        return type("Record", (_Record,), {"name": f"{module}.{name}"})


def _decode_array(record: _Record) -> NDArray[Any]:
    if record.name.endswith("._frombuffer"):  # pickle protocol 5
        data, dtype, shape, order = record.args
    else:
        _, shape, dtype, fortran, data = record.state
        order = "F" if fortran else "C"
    if isinstance(data, list):
        if not all(isinstance(item, str) for item in data):
            raise TypeError("names that are not text")
        return np.array(data, dtype=object)
    return _decode_numbers(data, dtype).reshape(shape, order=order)


def _decode_numbers(data: bytes, dtype: _Record) -> NDArray[Any]:
    if dtype.args[0] not in ("f8", "f4", "i8", "i4", "i2", "i1", "u1"):
        raise TypeError(f"numbers of the type {dtype.args[0]}")
    return np.frombuffer(data, dtype.state[1] + dtype.args[0])


def _decode_bytes(data: Any) -> bytes:
    """Return bytes, or those of a bytearray, which is a call before pickle protocol 5."""
    return bytes(memoryview(data.args[0] if isinstance(data, _Record) else data))


def _decode_index(index: _Record) -> NDArray[Any]:
    """Rebuild an index of text, in each form that pandas 1 to 3 give it."""
    data = index.args[1]["data"]
    if data.name.endswith(("._reconstruct", "._frombuffer")):
        return _decode_array(data)
    if isinstance(data.state, dict):  # text in Arrow's layout: where each name ends, and the bytes
        arrow = data.state["_pa_array"].args[0]
        _, length, _, first, (_, ends, text), *_ = arrow
        ends, text = (_decode_bytes(buffer.args[0]) for buffer in (ends, text))
        width = "i8" if len(ends) >= 8 * (first + length + 1) else "i4"
        edges = np.frombuffer(ends, width)[first : first + length + 1]
        return np.array([text[a:b].decode() for a, b in pairwise(edges)], object)
    dtype, values = data.state[:2]
    if dtype.name.endswith(".CategoricalDtype"):
        return np.asarray(_decode_index(dtype.state["categories"])[_decode_array(values)])
    return _decode_array(values)


def read_pickled_model(path: Path) -> tuple[pd.DataFrame, NDArray[Any], float]:
    """Return a ``TopModel``'s genes x topics weights, projection table, and prior."""
    with path.open("rb") as file:
        model = _Unpickler(file).load()
    if not isinstance(model, _Record) or model.name != "Topyfic.topModel.TopModel":
        raise InputError(f"{path} is a pickle, but not of a Topyfic TopModel.")
    lda, topics = (model.state.get("model") or model.state["rLDA"]).state, model.state["topics"]
    first = next(iter(topics.values())).state["gene_weights"]
    genes = _decode_index(first.state["_mgr"].args[1][1])
    weights = pd.DataFrame(_decode_array(lda["components_"]).T, genes, list(topics))
    prior = lda["doc_topic_prior_"]
    if isinstance(prior, _Record):
        prior = _decode_numbers(prior.args[1], prior.args[0])[0]
    return weights, _decode_array(lda["exp_dirichlet_component_"]).T, float(prior)
