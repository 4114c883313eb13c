"""Opening a model of ours, of Topyfic's or of cNMF's, or any genes-by-topics table."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..consensus.settings import Settings
from ..errors import InputError
from ..io.files import PathLike
from ..io.matrix_table import read_matrix_table
from ..io.read import translate_read_errors
from ..io.text import check_file_size, reject_dates, require_path
from ..io.yaml_text import read_yaml
from . import cnmf
from .model import TopicModel
from .pickles import read_pickled_model
from .store import is_stored, read_stored

TopyficParts = tuple[pd.DataFrame, NDArray[Any] | None, float]  # weights, projection table, prior


def read_model(path: PathLike) -> TopicModel:
    """Read a model of this library, of Topyfic or of cNMF, or any table of genes and topics.

    No code in the file is ever run, even if it is a pickle.

    Parameters
    ----------
    path
        A file that `TopicModel.save` wrote; Topyfic's ``.p``, ``.h5`` or YAML file; or a text table
        of topics and genes on the scale of counts, such as cNMF's ``gene_spectra_tpm``. The longer
        side of a table is taken to be the genes.

    Returns
    -------
    TopicModel
        The model. One of Topyfic's estimates participation as Topyfic does, after PFlog1pPF.
        Topyfic's YAML lacks the table that this needs, so it gives only the gene weights. One of
        cNMF's gives cNMF's usages if it is read from cNMF's output directory.

    Examples
    --------
    >>> model.save("model.h5ad")
    >>> model = tf.read_model("model.h5ad")
    """
    file = require_path(path)
    topyfic_readers: dict[str, Callable[[Path], TopyficParts]] = {
        ".p": read_pickled_model,
        ".pkl": read_pickled_model,
        ".h5": _read_topyfic_h5,
        ".yaml": _read_topyfic_yaml,
        ".yml": _read_topyfic_yaml,
    }
    with translate_read_errors(file, "a topic model"):
        if file.suffix.lower() == ".h5ad" or is_stored(file):
            parts = read_stored(file)
            TopicModel.from_weights(parts.weights, parts.settings, str(file))  # validates them
            return TopicModel(**vars(parts))
        if reader := topyfic_readers.get(file.suffix.lower()):
            return _build_topyfic_model(*reader(check_file_size(file)), file.name)
        cnmf.reject_scaled_spectra(file)
        X, rows, columns, _ = read_matrix_table(check_file_size(file))
        table = pd.DataFrame(X.toarray(), rows.index, columns)
        table = table if len(rows) >= len(columns) else table.T
        reject_dates(list(table.index), file)
        if (table < 0).any(axis=None):
            raise InputError(f"{file} has negative weights. Of cNMF's, use gene_spectra_tpm.")
        if (scale := cnmf.read_gene_scale(file, table.index)) is not None:
            model = TopicModel.from_weights(table, Settings.of(trim=1), file.name)
            factors = pd.Series(scale, table.index).groupby(level=0).max()
            genes = model.genes.assign(scale=factors)
            return replace(model, genes=genes, info={"tool": "cNMF"}, inference_method="cnmf")
        # Scale each topic to a million counts, so that the priors are negligible in any unit.
        table *= 1e6 / table.sum().where(table.sum() > 0, 1)
        model = TopicModel.from_weights(table, Settings.of(trim=1), file.name)
        return replace(model, info={"notes": [cnmf.NOTE]} if "gene_spectra" in file.name else {})


def _build_topyfic_model(
    weights: pd.DataFrame, projection: NDArray[Any] | None, prior: float, origin: str
) -> TopicModel:
    model = TopicModel.from_weights(weights, Settings.of("paper"), origin)
    table = None
    if projection is not None:
        if not (np.isfinite(projection).all() and projection.min() >= 0 and 0 < prior < np.inf):
            raise InputError(f"{origin}: its projection table or its prior is damaged.")
        table = pd.DataFrame(projection, weights.index.astype(str), model.weights.columns)
        table = table.groupby(level=0, sort=False).sum().set_axis(model.weights.index)
    # Topyfic stores weights that it has trimmed already.
    topics = model.topics.assign(prior=prior)
    return replace(model, trimmed=model.weights, projection=table, topics=topics)


def _read_topyfic_h5(path: Path) -> TopyficParts:
    with h5py.File(path) as file:
        topics = {f"Topic_{i + 1}": file[f"topics/Topic_{i + 1}"] for i in range(file["N"][()])}
        # gene_information is a table of text under a header row, with the genes first.
        weights = {
            name: pd.Series(topic["gene_weights"][:, 0], topic["gene_information"].asstr()[1:, 0])
            for name, topic in topics.items()
        }
        lda = file["model"]
        table, prior = lda["exp_dirichlet_component_"][:].T, float(lda["doc_topic_prior_"][()])
    return pd.DataFrame(weights), table, prior


def _read_topyfic_yaml(path: Path) -> TopyficParts:
    """Read a model's file and the topics' files beside it, or one topic's file."""
    document = read_yaml(path)
    topics = [document]
    if "Gene weights" not in document:
        ids = document.get("Topic IDs") or document["Topic file_name(s)"]
        topics = [read_yaml(path.with_name(f"{name}.yaml")) for name in ids]
    weights = {t["Topic ID"]: pd.Series(t["Gene weights"]).astype(float) for t in topics}
    return pd.DataFrame(weights), None, np.nan
