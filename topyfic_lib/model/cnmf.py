"""cNMF's programs, and its inference of their usages."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.optimize import nnls
from scipy.sparse import csr_matrix

from ..errors import InputError
from ..io.text import read_names

_SCALED = re.compile(r"starcat_spectra|\.spectra\.k_|gene_spectra_score|\.reference\.tsv")
NOTE = (
    "The list of overdispersed genes and the directory cnmf_tmp are not beside this file. So "
    "participation is each program's share of a cell's counts, which is not cNMF's own usage."
)


def read_gene_scale(spectra: Path, genes: pd.Index) -> NDArray[np.float64] | None:
    """Return 1 / standard deviation for the genes that cNMF fits usages on, and 0 for the others.

    That takes two more files of cNMF's output directory; without them the result is None.
    """
    name = spectra.name.partition(".gene_spectra_tpm.")[0]
    gene_list_path = spectra.with_name(f"{name}.overdispersed_genes.txt")
    moments = spectra.parent / "cnmf_tmp" / f"{name}.tpm_stats.df.npz"
    if not (gene_list_path.is_file() and moments.is_file()):
        return None
    with np.load(moments) as stored:  # its names are pickled, but are in the spectra's order
        deviation = stored["data"][:, 1]
    if len(deviation) != len(genes):
        raise InputError(f"{moments} has {len(deviation)} genes, and {spectra} has {len(genes)}.")
    used = genes.isin(read_names(gene_list_path)) & (deviation > 0)
    return np.asarray(used / np.where(used, deviation, 1), float)


def reject_scaled_spectra(spectra: Path) -> None:
    """Refuse the spectra of cNMF and starCAT that are not on the scale of counts."""
    if _SCALED.search(spectra.name):
        raise InputError(
            f"{spectra} holds spectra of cNMF or starCAT that are scaled by each gene's variance, "
            "which the file does not hold. Use the gene_spectra_tpm file of the same run."
        )


def compute_usages(X: csr_matrix, weights: NDArray[np.floating]) -> NDArray[np.float32]:
    """Return cells x programs shares by non-negative least squares."""
    basis, triangle = np.linalg.qr(weights.T)
    usages = np.array([nnls(triangle, cell)[0] for cell in X @ basis]) + 1e-12
    return np.asarray(usages / usages.sum(axis=1, keepdims=True), np.float32)
