"""Writing the simulated study as sequencing pipelines would, with the truth in a separate file."""

import gzip
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from anndata import AnnData
from scipy.io import mmwrite

from ..errors import InputError
from ..io.files import PathLike, write_atomically
from ..io.merge import merge_samples
from .brain import PARTS, brain_samples, make_design

Layout = Literal["pipeline", "authors"]
_SIMULATION_NOTICE = "Simulated counts, not a measurement"
_SPECIES = {
    "BL6_5xFAD": "5xFADHEMI",
    "BL6_WT": "5xFADWT",
    "CAST_5xFAD": "5xFAD/CAST",
    "CAST_WT": "BL6/CAST",
}


def get_part_files(
    directory: Path, part: str, layout: Layout
) -> tuple[Path | dict[str, Path], Path | None]:
    """Return the paths of the counts and of the sample sheet of ``part``, one of `PARTS`."""
    if layout == "authors":
        return directory / "raw" / f"{part}.h5ad", None
    root = directory / "raw" / part
    samples = {name: root / name for name in make_design().query("part == @part").index}
    return root if part == "microglia" else samples, root / "samples.csv"


def get_truth_file(directory: Path) -> Path:
    """Return the file of true cell types, doublets and activation, by ``sample:barcode``."""
    return directory / "truth" / "barcodes.csv.gz"


def write_study(directory: Path, layout: Layout, **simulation_options: Any) -> None:
    """Write all `PARTS` into ``directory``, which must be new or empty.

    The ``layout`` "pipeline" is STARsolo's directories for nuclei and split-pipe's for microglia,
    with sample sheets. "authors" is annotated h5ad files with the same columns as the paper's.
    ``simulation_options`` are passed to `brain_samples`.
    """
    sheet = make_design()
    truth_tables = []
    pending_samples: dict[str, dict[str, AnnData]] = {part: {} for part in PARTS}
    with write_atomically(directory) as temporary_directory:
        for adata in brain_samples(**simulation_options):
            name = adata.obs["sample"].iloc[0]
            part = str(sheet.loc[name, "part"])
            truth_tables.append(adata.obs.set_axis(f"{name}:" + adata.obs_names))
            if layout == "pipeline" and part != "microglia":
                _write_matrix_directory(
                    adata,
                    temporary_directory / "raw" / part / name / "Solo.out" / "GeneFull" / "raw",
                )
            else:
                pending_samples[part][name] = adata
        for part in PARTS:
            counts_path, sheet_path = get_part_files(temporary_directory, part, layout)
            if isinstance(counts_path, Path):
                counts_path.parent.mkdir(parents=True, exist_ok=True)
                write_counts = _write_split_pipe if sheet_path else _write_authors_layout
                write_counts(merge_samples(pending_samples.pop(part)), counts_path)
            if sheet_path:
                sheet[sheet["part"] == part].drop(columns="part").to_csv(sheet_path)
        get_truth_file(temporary_directory).parent.mkdir()
        pd.concat(truth_tables).to_csv(get_truth_file(temporary_directory), float_format="%.4f")
        (temporary_directory / "README.txt").write_text(
            f"{_SIMULATION_NOTICE}: written by topyfic_lib.simulate.\n"
        )


def write_cell_ranger_runs(folder: PathLike, *, seed: int = 0) -> None:
    """Simulate sorted microglia of three control and three 5xFAD mice, as Cell Ranger writes them.

    Parameters
    ----------
    folder
        A new directory. It gets ``<sample>/outs/raw_feature_bc_matrix`` for each mouse, with empty
        droplets, dying cells and doublets among the barcodes, and the sheet ``samples.csv``.
    seed
        Random seed. The same seed gives the same counts.

    Examples
    --------
    >>> tf.simulate.write_cell_ranger_runs("runs")
    """
    if Path(folder).exists():
        raise InputError(f"{folder} exists already.")
    sheet = make_design().query("part == 'microglia'").groupby("transgene").head(3)
    names = "simulated_" + sheet["mouse"].str.removeprefix("BL6_")
    with write_atomically(folder) as temporary_directory:
        for adata in brain_samples(n_nuclei=320, n_cells=2000, n_genes=2000, seed=seed):
            if name := names.get(adata.obs["sample"].iloc[0]):
                adata.obs_names += "ACGT-1"
                output_directory = temporary_directory / name / "outs" / "raw_feature_bc_matrix"
                _write_matrix_directory(adata, output_directory)
                for path in list(output_directory.iterdir()):
                    Path(f"{path}.gz").write_bytes(gzip.compress(path.read_bytes(), 1))
                    path.unlink()
        columns = {"sample": names, "genotype": sheet["transgene"], "sex": sheet["sex"]}
        pd.DataFrame(columns).to_csv(temporary_directory / "samples.csv", index=False)


def _write_matrix_directory(adata: AnnData, directory: Path) -> None:
    directory.mkdir(parents=True)
    mmwrite(directory / "matrix.mtx", adata.X.T, comment=_SIMULATION_NOTICE)
    (directory / "barcodes.tsv").write_text("".join(f"{barcode}\n" for barcode in adata.obs_names))
    lines = (f"SIM{i:06}\t{gene}\tGene Expression\n" for i, gene in enumerate(adata.var_names))
    (directory / "features.tsv").write_text("".join(lines))


def _write_split_pipe(adata: AnnData, directory: Path) -> None:
    directory.mkdir()
    mmwrite(directory / "DGE.mtx", adata.X, comment=_SIMULATION_NOTICE)
    ids = [f"SIM{i:06}" for i in range(adata.n_vars)]
    genes = pd.DataFrame({"gene_id": ids, "gene_name": adata.var_names, "genome": "simulated"})
    genes.to_csv(directory / "all_genes.csv", index=False)
    cells = adata.obs[["sample"]].assign(species="simulated", gene_count=adata.X.getnnz(axis=1))
    cells.assign(tscp_count=adata.X.sum(axis=1).A1).to_csv(
        directory / "cell_metadata.csv", index_label="bc_wells"
    )


def _write_authors_layout(adata: AnnData, path: Path) -> None:
    truth = adata.obs
    samples = make_design().loc[adata.obs["sample"]].set_axis(adata.obs_names)
    column_names = {
        "replicate": "rep",
        "sex": "sex",
        "tissue": "tissue",
        "strain": "Strain",
        "transgene": "Transgene",
    }
    adata.obs = (
        samples[list(column_names)]
        .rename(columns=column_names)
        .assign(
            celltypes=truth["cell_type"],
            species=(samples["strain"] + "_" + samples["transgene"]).map(_SPECIES),
        )
    )
    adata[(truth["kind"] != "empty").to_numpy()].copy().write_h5ad(path)
