"""Expression programs of a simulated mouse brain.

The markers are mouse genes. The other genes have human symbols, capitalised like mouse symbols.
"""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..genesets.go import load_term_genes
from ..genesets.regulatory import curate_from_go


class Program(NamedTuple):
    """A cell type or state."""

    fraction: float  # of nuclei
    depth: float  # relative
    process: str  # GO term from which further markers are drawn
    markers: str


NEURONS = "Snap25 Syt1 Rbfox3 Nrxn3 Myt1l"
MICROGLIA = "Hexb Tgfbr1 Cx3cr1 C1qa C1qb Ctss Csf1r Inpp5d Spi1 Irf8 Runx1 Ikzf1 Fli1"
HOMEOSTATIC = "Microglia"
DAM = "DAM"
PROGRAMS = {
    "Upper-layer neurons": Program(0.19, 1.3, "GO:0035249", "Cux2 Rasgrf2 Satb2 Calb1 Cux1"),
    "Deep-layer neurons": Program(0.15, 1.3, "GO:0007411", "Foxp2 Tle4 Fezf2 Bcl11b Hs3st4"),
    "CA neurons": Program(0.13, 1.4, "GO:0060291", "Fibcd1 Mpped1 Neurod6 Grik4 Pou3f1"),
    "Dentate granule neurons": Program(0.11, 1.0, "GO:0021766", "Prox1 C1ql2 Dock10 Glis3 Stxbp6"),
    "MGE interneurons": Program(0.06, 1.2, "GO:0051932", "Pvalb Sst Lhx6 Sox6 Nxph1"),
    "CGE interneurons": Program(0.05, 1.1, "GO:0007218", "Vip Adarb2 Lamp5 Nr2f2 Htr3a"),
    "Astrocytes": Program(0.08, 0.8, "GO:0048708", "Aqp4 Slc1a3 Gja1 Gfap Sox9"),
    "Oligodendrocytes": Program(0.11, 0.8, "GO:0042552", "Plp1 Mog Mbp Mag Myrf"),
    "OPCs": Program(0.035, 0.9, "GO:0030198", "Pdgfra Cspg4 Vcan Olig2 Lhfpl3"),
    "Endothelial cells": Program(0.025, 0.7, "GO:0001525", "Flt1 Cldn5 Pecam1 Erg Slco1c1"),
    "Pericytes": Program(0.017, 0.7, "GO:0006939", "Pdgfrb Rgs5 Vtn Kcnj8 Ebf1"),
    "Ependymal cells": Program(0.003, 0.9, "GO:0003341", "Foxj1 Ccdc153 Tmem212 Dnah11 Rfx2"),
    HOMEOSTATIC: Program(0.04, 0.8, "GO:0006935", "Tmem119 P2ry12 Selplg Slc2a5 Sall1 Maf Mef2a"),
    DAM: Program(
        0, 0.8, "GO:0006909",
        "Apoe Cst7 Lpl Spp1 Itgax Clec7a Axl Trem2 Tyrobp Csf1 Hif1a Arid5b Creb3l2 Bhlhe40 Mitf",
    ),
}  # fmt: skip
MITOCHONDRIAL = [
    f"mt-{gene}" for gene in ["Nd1", "Nd2", "Co1", "Co2", "Atp6", "Co3", "Nd4", "Cytb"]
]
# Families whose human symbols no mouse gene has. The mouse's Znf genes are called Zfp.
_HUMAN_ONLY = re.compile(
    r"Mt-|Znf|C(?:\d+|[xy])orf|Hla-|Or\d|Kiaa|Linc|Loc\d|Mir|Snor|Tp53|Cyp\d|Kir\d|Nbpf|Mage|Gage"
    r"|Prame|Defb|Krtap|Golga[68]|Ig[hkl][vjd]|Tr[abdg][vj]|Usp17|Lilr|Siglec\d|Ssx|Rn[u57]"
)
FEMALE = ["Xist"]
MALE = ["Ddx3y", "Eif2s3y"]


def make_brain_programs(n_genes: int, rng: np.random.Generator) -> pd.DataFrame:
    """Return genes x `PROGRAMS` relative expression. A quarter of the genes are regulatory."""
    term_genes = load_term_genes()
    marker_genes = " ".join(
        [NEURONS, MICROGLIA, *(program.markers for program in PROGRAMS.values())]
    ).split()
    marker_genes += [*MITOCHONDRIAL, *FEMALE, *MALE]
    go_markers = {
        name: rng.permutation(sorted(term_genes[program.process]))[:25]
        for name, program in PROGRAMS.items()
    }
    regulators = [
        gene for gene in curate_from_go().index if not _HUMAN_ONLY.match(gene.capitalize())
    ]
    sampled_regulators = rng.permutation(regulators)[: n_genes // 4]
    background_genes = rng.permutation(sorted(term_genes["GO:0008150"] | term_genes["GO:0005575"]))
    sampled_symbols = (
        gene.capitalize()
        for gene in np.concatenate([*go_markers.values(), sampled_regulators, background_genes])
    )
    symbols = dict.fromkeys(
        [*marker_genes, *(gene for gene in sampled_symbols if not _HUMAN_ONLY.match(gene))]
    )
    genes = pd.Index([*symbols, *(f"Gm{i + 1}" for i in range(n_genes))][:n_genes])
    baseline = pd.Series(rng.lognormal(0, 1.1, n_genes), genes)

    def draw_induction(markers: list[str], level: float) -> pd.Series:
        """Return the added expression of ``markers`` and of a random 1/60 of all genes."""
        is_induced = rng.random(n_genes) < 1 / 60
        induction = np.where(genes.isin(markers), level, 0) + (2 + 4 * baseline).where(
            is_induced, 0
        )
        return pd.Series(induction * rng.lognormal(0, 0.4, n_genes))

    baseline[marker_genes] = 0.1
    scale = 14 * (n_genes / 4000) ** 0.5
    neuron_profile = baseline * rng.lognormal(0, 0.4, n_genes) + draw_induction(
        NEURONS.split(), scale
    )
    microglia_profile = baseline * rng.lognormal(0, 0.5, n_genes) + draw_induction(
        MICROGLIA.split(), scale
    )
    profiles = {}
    for cell_type, program in PROGRAMS.items():
        if cell_type in (HOMEOSTATIC, DAM):
            profiles[cell_type] = microglia_profile * rng.lognormal(0, 0.25, n_genes)
        elif "neurons" in cell_type:
            profiles[cell_type] = neuron_profile * rng.lognormal(0, 0.25, n_genes)
        else:
            profiles[cell_type] = baseline * rng.lognormal(0, 0.5, n_genes)
        profiles[cell_type] += draw_induction(program.markers.split(), 1.5 * scale)
        is_go_marker = genes.isin([gene.capitalize() for gene in go_markers[cell_type]])
        profiles[cell_type] += np.where(is_go_marker, scale / 2, 0)
    programs = pd.DataFrame(profiles)
    programs.loc[[*FEMALE, *MALE]] = 2.0
    programs.loc[MITOCHONDRIAL] = 0.0
    return programs / programs.sum()
