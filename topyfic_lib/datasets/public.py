"""Public data sets, converted from the files that their sources publish."""

import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import anndata
import numpy as np
import pandas as pd
import rdata
from anndata import AnnData
from scipy.sparse import csr_matrix

from ..errors import InputError, format_unknown_name_error
from ..io.files import PathLike
from ..io.read import read_counts
from .registry import fetch

Fetch = Callable[[str], Path]


def read_r(path: Path, **options: Any) -> dict[str, Any]:
    """Read an R workspace; S4 objects are returned as their slots."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # one warning per R class that has no Python counterpart
        return dict(rdata.read_rda(path, **options))


def _convert_r_matrix(matrix: Any) -> AnnData:
    """Convert a dgCMatrix."""
    unique_names = (
        anndata.utils.make_index_unique(pd.Index(x, dtype=str)) for x in matrix.Dimnames
    )
    genes, cells = (pd.DataFrame(index=names) for names in unique_names)
    return AnnData(
        csr_matrix((matrix.x, matrix.i, matrix.p), (len(cells), len(genes))), cells, genes
    )


def _load_nugent2020(fetch_file: Fetch) -> AnnData:
    parts = [
        _convert_r_matrix(read_r(fetch_file(f"nugent2020/{x}.RData"))[x]) for x in ("WT", "KO")
    ]
    adata = anndata.concat(parts)
    cells = pd.read_csv(fetch_file("nugent2020/GSE130626_cell_info.csv.gz"), index_col=0)
    adata.obs = cells.loc[adata.obs_names].rename(columns={"sce_source": "sample"})
    return adata


def _load_sousa2018(fetch_file: Fetch) -> AnnData:
    files = {"CTRL": "GSM3182555_CTRL.txt.gz", "LPS": "GSM3182556_LPS.txt.gz"}
    adata = read_counts({name: fetch_file(f"sousa2018/{file}") for name, file in files.items()})
    adata.obs["condition"] = adata.obs["sample"]
    return adata


def _load_zeisel2018(fetch_file: Fetch) -> AnnData:
    # The source assigns the cells to artificial cases and controls, which we drop.
    groups = read_r(fetch_file("zeisel2018/indvExp_ds.rda"))["indvExp_ds"]
    parts = {str(i): _convert_r_matrix(group["exp"]) for i, group in enumerate(groups)}
    adata = anndata.concat(parts, index_unique="-")
    adata.obs["cell_type"] = np.concatenate([group["ct"] for group in groups]).astype(str)
    return adata


def _load_encode_5xfad_bulk(fetch_file: Fetch) -> AnnData:
    adata = read_counts(fetch_file("encode_5xfad_bulk/mouse_modelAD_counts_matrix.csv"))
    sheet = pd.read_csv(fetch_file("encode_5xfad_bulk/mouse_metadata.csv"), index_col="Sample")
    column_names = {
        "Strain": "genotype",
        "Tissue": "tissue",
        "Sex": "sex",
        "Replicate": "replicate",
    }
    adata.obs = sheet.loc[adata.obs_names, list(column_names)].rename(columns=column_names)
    return adata


def _load_kang2018(fetch_file: Fetch) -> AnnData:
    source = read_r(fetch_file("kang2018/ifnb_2800.rda"))["ifnb_2800"]
    expression = source["expr"]
    metadata = source["meta"].rename(columns=str)
    # The source's column of sexes is random, and is dropped.
    obs = pd.DataFrame(
        {"condition": metadata["sample"], "cell_type": metadata["cell_type"]}
    ).astype(str)
    demuxlet_files = {"CTRL": "ye1.ctrl.8.10.sm.best", "STIM": "ye2.stim.8.10.sm.best"}
    for condition, file in demuxlet_files.items():
        assignments = pd.read_csv(fetch_file(f"kang2018/{file}"), sep="\t", dtype=str)
        donors = assignments["SNG.1ST"].set_axis(assignments["BARCODE"].str[:14])
        condition_cells = obs.index[obs["condition"] == condition]
        obs.loc[condition_cells, "donor"] = donors[condition_cells.str[:14]].to_numpy()
    obs["sample"] = obs["donor"] + "_" + obs["condition"]
    genes = pd.DataFrame(index=pd.Index(expression.coords["dim_0"].values, dtype=str))
    return AnnData(csr_matrix(expression.values.T), obs.set_axis(obs.index.astype(str)), genes)


def _load_pbmc_facs(fetch_file: Fetch) -> AnnData:
    source = read_r(fetch_file("pbmc_facs/pbmc_facs.RData"))["pbmc_facs"]
    adata = _convert_r_matrix(source["counts"]).T
    adata.X = adata.X.tocsr()
    adata.obs[["celltype", "subpop"]] = source["samples"][["celltype", "subpop"]].to_numpy(str)
    adata.var["ensembl"] = adata.var_names
    adata.var_names = anndata.utils.make_index_unique(
        pd.Index(source["genes"]["symbol"].to_numpy(str))
    )
    return adata


PUBLIC_DATASETS: dict[str, tuple[Callable[[Fetch], AnnData], str]] = {
    "nugent2020": (
        _load_nugent2020,
        "Microglia after cuprizone: Nugent et al. 2020, GEO GSE130626",
    ),
    "sousa2018": (_load_sousa2018, "Microglia after LPS: Sousa et al. 2018, GEO GSE115571"),
    "zeisel2018": (
        _load_zeisel2018,
        "Microglia (MGL1), oligodendrocytes (MOL1) and interneurons (TEINH) of the mouse brain "
        "atlas: Zeisel et al. 2018",
    ),
    "encode_5xfad_bulk": (
        _load_encode_5xfad_bulk,
        "Bulk RNA-seq of 5xFAD/CAST mice and controls: ENCODE",
    ),
    "kang2018": (
        _load_kang2018,
        "Blood cells with and without interferon beta: Kang et al. 2018, GEO GSE96583",
    ),
    "pbmc_facs": (_load_pbmc_facs, "Sorted blood cells: Zheng et al. 2017, as in fastTopics"),
}


def load_public(
    name: str, folder: PathLike = "data/raw/downloads", *, all_barcodes: bool = False
) -> AnnData:
    """Download a public data set.

    Parameters
    ----------
    name
        One of these:

        - ``"nugent2020"``: mouse microglia after cuprizone.
        - ``"sousa2018"``: mouse microglia after LPS.
        - ``"zeisel2018"``: part of the mouse brain atlas.
        - ``"encode_5xfad_bulk"``: bulk RNA-seq of 5xFAD/CAST mice and controls.
        - ``"kang2018"``: human blood cells with and without interferon beta.
        - ``"pbmc_facs"``: sorted human blood cells.
    folder
        The directory in which downloads are cached.
    all_barcodes
        The files of sousa2018 include empty droplets, and by default only its barcodes with 1,000
        UMIs or more are returned. If True, all barcodes are returned. A study uses True, so that
        its QC chapter reports every removed barcode.

    Returns
    -------
    anndata.AnnData
        Cells x genes counts, with the authors' own labels in ``obs`` and the source to cite in
        ``uns["source"]``.

    Examples
    --------
    >>> adata = tf.datasets.load_public("kang2018")  # doctest: +SKIP
    """
    if name not in PUBLIC_DATASETS:
        raise InputError(format_unknown_name_error("public data set", name, PUBLIC_DATASETS))
    load_dataset, citation = PUBLIC_DATASETS[name]
    adata = load_dataset(partial(fetch, folder=folder))
    adata.uns["source"] = citation
    if name == "sousa2018" and not all_barcodes:
        return adata[adata.X.sum(axis=1).A1 >= 1000].copy()
    return adata
