"""A simulated study after the paper's design: 16 mice, two tissues of nuclei, sorted microglia."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray
from scipy import sparse

from .brain_genes import (
    DAM,
    FEMALE,
    HOMEOSTATIC,
    MALE,
    MITOCHONDRIAL,
    PROGRAMS,
    make_brain_programs,
)

PARTS = ("modelad", "encode", "microglia")
# Fraction of activated microglia: lower in BL6 males than in females, but not in CAST hybrids.
_ACTIVATED_FRACTIONS = {
    ("BL6", "F"): 0.75,
    ("BL6", "M"): 0.35,
    ("CAST", "F"): 0.75,
    ("CAST", "M"): 0.75,
}
_DOUBLET_FRACTION = 0.05
_DYING_FRACTION = 0.03
_EMPTY_DROPLETS_PER_CELL = 0.25
_LOOKUP_TABLE_SIZE = 2**19  # a program's genes are sampled from a lookup table of this size
_TISSUE_OF_CELL_TYPE = {
    "CA neurons": "Hippocampus",
    "Dentate granule neurons": "Hippocampus",
    "Upper-layer neurons": "Cortex",
    "Deep-layer neurons": "Cortex",
}


def make_design() -> pd.DataFrame:
    """Return the sample sheet, with each sample's ``part`` of `PARTS`."""
    rows = []
    for strain, transgene, sex, replicate in product(
        ("BL6", "CAST"), ("WT", "5xFAD"), "FM", (1, 2)
    ):
        mouse = f"{strain}_{transgene}_{sex}{replicate}"
        part_of_tissue = dict.fromkeys(
            ["Cortex", "Hippocampus"], "modelad" if strain == "BL6" else "encode"
        )
        if strain == "BL6":
            part_of_tissue["Sorted"] = "microglia"
        for tissue, part in part_of_tissue.items():
            rows.append(
                (f"{mouse}_{tissue}", part, mouse, strain, transgene, sex, replicate, tissue)
            )
    columns = ["sample", "part", "mouse", "strain", "transgene", "sex", "replicate", "tissue"]
    return pd.DataFrame(rows, columns=columns).set_index("sample")


def brain_samples(
    n_nuclei: int = 16_000,
    n_cells: int = 2400,
    n_genes: int = 4000,
    depth: float = 2200,
    seed: int = 0,
) -> Iterator[AnnData]:
    """Simulate the samples of a mouse brain study with the paper's design.

    There are 16 mice: two of each strain (BL6, CAST), genotype (WT, 5xFAD) and sex. Each gives
    nuclei of the cortex and of the hippocampus, and each BL6 mouse also gives sorted microglia. The
    gene symbols are real, but the counts are simulated, from a negative binomial distribution.

    Parameters
    ----------
    n_nuclei
        The approximate number of nuclei in all 32 samples of nuclei together.
    n_cells
        The approximate number of cells in all 8 sorted samples together.
    n_genes
        The number of genes.
    depth
        The typical number of UMIs in a cell.
    seed
        Random seed. The same seed gives the same counts.

    Returns
    -------
    Iterator[anndata.AnnData]
        The barcodes x genes counts of each sample in turn, with empty droplets in addition to the
        cells. ``obs`` holds the truth: the ``sample``, such as "BL6_5xFAD_F1_Cortex"; the
        ``cell_type``; the ``activation`` of microglia, from 0 to 1; the ``kind`` of barcode, which
        is "cell", "doublet", "dying" or "empty"; and the ``second_type`` of a doublet.

    Examples
    --------
    >>> sample = next(tf.simulate.brain_samples(n_genes=1000))
    >>> cells = sample[sample.obs["kind"] == "cell"]
    """
    rng = np.random.default_rng(seed)
    programs = make_brain_programs(n_genes, rng)
    sheet = make_design()
    batch_factors = {part: rng.lognormal(0, 0.1, n_genes) for part in PARTS}
    mouse_effects = {mouse: rng.normal(0, 0.04) for mouse in sheet["mouse"].unique()}
    for name, sample in sheet.iterrows():
        is_sorted = sample["tissue"] == "Sorted"
        is_5xfad = sample["transgene"] == "5xFAD"
        cell_count = round((n_cells / 8 if is_sorted else n_nuclei / 32) * rng.uniform(0.85, 1.15))
        activated_fraction = (
            _ACTIVATED_FRACTIONS[sample["strain"], sample["sex"]] + mouse_effects[sample["mouse"]]
            if is_5xfad
            else 0.03
        )
        truth, mixture = _simulate_cells(
            cell_count, _draw_type_fractions(sample, rng), activated_fraction, rng
        )
        sample_depth = depth * (1.25 if sample["strain"] == "CAST" else 1) * rng.lognormal(0, 0.08)
        mito_fractions = rng.gamma(4, (0.015 if is_sorted else 0.001) / 4, len(mixture))
        mito_fractions[truth["kind"] == "dying"] += rng.uniform(
            0.08, 0.4, np.sum(truth["kind"] == "dying")
        )
        profiles = programs.mul(
            batch_factors[sample["part"]] * rng.lognormal(0, 0.04, n_genes), axis=0
        )
        profiles.loc[MALE if sample["sex"] == "F" else FEMALE] = 0
        profiles["mito"] = profiles.index.isin(MITOCHONDRIAL).astype(float)
        X = _draw_counts(
            np.column_stack([mixture, mito_fractions * mixture.sum(axis=1)]) * sample_depth,
            profiles,
            rng,
        )
        barcodes = rng.choice(4**12, len(truth), replace=False)[:, None] // 4 ** np.arange(12) % 4
        truth.index = pd.Index(map("".join, np.array(list("ACGT"))[barcodes]))
        yield AnnData(X, truth.assign(sample=name), programs[[]], uns={"simulated": True})


def _draw_type_fractions(sample: pd.Series, rng: np.random.Generator) -> NDArray[np.float64]:
    type_fractions = pd.Series(
        {cell_type: program.fraction for cell_type, program in PROGRAMS.items()}
    )
    for cell_type, tissue in _TISSUE_OF_CELL_TYPE.items():
        type_fractions[cell_type] *= 2 if tissue == sample["tissue"] else 0
    if sample["transgene"] == "5xFAD":
        type_fractions[HOMEOSTATIC] *= 2
    if sample["tissue"] == "Sorted":
        type_fractions[:] = 0
        cell_types = [
            HOMEOSTATIC,
            "Astrocytes",
            "Oligodendrocytes",
            "Endothelial cells",
            "Pericytes",
        ]
        type_fractions[cell_types] = [75, 9, 7, 6, 3]
    values = type_fractions.to_numpy() * rng.lognormal(0, 0.1, len(type_fractions))
    return np.asarray(values / values.sum())


def _simulate_cells(
    cell_count: int,
    type_fractions: NDArray[np.float64],
    activated_fraction: float,
    rng: np.random.Generator,
) -> tuple[pd.DataFrame, NDArray[np.float64]]:
    """Return the barcodes' truth, and barcodes x programs in units of the typical depth."""
    names = list(PROGRAMS)
    barcode_count = cell_count + round(_EMPTY_DROPLETS_PER_CELL * cell_count)
    kind = np.where(
        np.arange(barcode_count) < cell_count,
        rng.choice(
            ["cell", "doublet", "dying"],
            barcode_count,
            p=[1 - _DOUBLET_FRACTION - _DYING_FRACTION, _DOUBLET_FRACTION, _DYING_FRACTION],
        ),
        "empty",
    )
    type_indices = rng.choice(len(names), barcode_count, p=type_fractions)
    activation = np.where(
        rng.random(barcode_count) < activated_fraction,
        rng.beta(5, 2, barcode_count),
        rng.beta(1, 25, barcode_count),
    )
    activation[type_indices != names.index(HOMEOSTATIC)] = 0
    mixture = np.eye(len(names))[type_indices] * (1 - activation[:, None])
    mixture[:, names.index(DAM)] = activation
    mixture *= rng.lognormal(0, 0.3, (barcode_count, 1)) * [
        program.depth for program in PROGRAMS.values()
    ]
    partner_indices = rng.permutation(barcode_count)
    mixture = mixture + mixture[partner_indices] * (kind == "doublet")[:, None]
    mixture[kind == "empty"] = type_fractions * rng.lognormal(
        -3.5, 0.6, (barcode_count - cell_count, 1)
    )
    mixture += 0.01 * type_fractions  # ambient RNA
    truth = {
        "kind": kind,
        "cell_type": np.array(names)[type_indices],
        "activation": activation,
        "second_type": np.where(
            kind == "doublet", np.array(names)[type_indices[partner_indices]], ""
        ),
    }
    return pd.DataFrame(truth), mixture


def _draw_counts(
    means: NDArray[np.float64], profiles: pd.DataFrame, rng: np.random.Generator
) -> sparse.csr_matrix:
    """Draw negative binomial counts as Poisson bursts of log-series size, in sparse form."""
    cells = []
    genes = []
    for mean, profile in zip(means.T, profiles.to_numpy().T, strict=True):
        lookup_table = np.arange(len(profile), dtype=np.int32).repeat(
            rng.multinomial(_LOOKUP_TABLE_SIZE, profile / profile.sum())
        )
        cells.append(np.arange(len(mean), dtype=np.int32).repeat(rng.poisson(mean / 1.2)))
        genes.append(lookup_table[rng.integers(_LOOKUP_TABLE_SIZE, size=len(cells[-1]))])
    coordinates = np.concatenate(cells), np.concatenate(genes)
    burst_sizes = rng.logseries(0.3, 2**16).astype(np.int32)[
        rng.integers(2**16, size=len(coordinates[0]))
    ]
    return sparse.csr_matrix((burst_sizes, coordinates), (len(means), len(profiles)))
