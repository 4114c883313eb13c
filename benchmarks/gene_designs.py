"""Simulated topics that differ in known genes. The tests use them too."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

import topyfic_lib as tf
from topyfic_lib.consensus.measures import correlate_columns


class PlantedDataset(NamedTuple):
    """Counts, each cell's true participation, and each program's fivefold upregulated genes."""

    adata: AnnData
    participation: np.ndarray
    upregulated_genes: list[pd.Index]

    def match_topics(self, model: tf.TopicModel) -> list[str]:
        """Return, for each program, the topic with the most correlated participation."""
        theta = model.transform(self.adata)
        return list(
            theta.columns[correlate_columns(self.participation, theta.to_numpy()).argmax(1)]
        )

    def count_gene_calls(self, model: tf.TopicModel) -> dict[str, int]:
        """Count the called, falsely called and planted genes of each program against the last.

        The last program is the rare one, if any.
        """
        *topics, reference_topic = self.match_topics(model)
        total = pd.Series(0, ["called", "false", "planted"])
        for topic, upregulated_genes in zip(topics, self.upregulated_genes, strict=False):
            table = tf.tl.clear_differences(
                tf.differential_genes(model, topic, reference_topic), "a", "b"
            )
            called_in_a = table.index[table["higher_in"] == "a"]
            called_in_b = table.index[table["higher_in"] == "b"]
            true_positive_count = (
                called_in_a.isin(upregulated_genes).sum()
                + called_in_b.isin(self.upregulated_genes[-1]).sum()
            )
            total += [
                len(table),
                len(table) - true_positive_count,
                len(upregulated_genes) + len(self.upregulated_genes[-1]),
            ]
        return total.to_dict()


def simulate_planted_genes(
    n_topics: int = 2,
    *,
    n_cells: int = 2000,
    n_genes: int = 5000,
    rare: float | None = None,
    dispersion: float = 0.0,
    n_donors: int = 0,
    seed: int = 0,
) -> PlantedDataset:
    """Simulate cells that each mix a main program with a small fraction of another.

    Each program upregulates 60 genes with above-median expression. ``rare`` is the fraction of
    cells of the last program. If ``n_donors`` is positive, each donor has a random factor for every
    gene, donor-specific program proportions, and ten genes that no other donor expresses.
    """
    rng = np.random.default_rng(seed)
    base_expression = rng.lognormal(0, 1.7, n_genes)
    expressed = rng.permutation(np.flatnonzero(base_expression > np.median(base_expression)))
    upregulated_genes = expressed[: 60 * n_topics].reshape(n_topics, 60)
    programs = np.tile(base_expression, (n_topics, 1))
    programs[np.arange(n_topics)[:, None], upregulated_genes] *= 5
    programs /= programs.sum(axis=1, keepdims=True)

    common_program_count = n_topics if rare is None else n_topics - 1
    main_program, second_program = rng.integers(common_program_count, size=(2, n_cells))
    main_program[: round((rare or 0) * n_cells)] = n_topics - 1
    main_fraction = rng.beta(5, 0.7, (n_cells, 1))
    theta = (
        main_fraction * np.eye(n_topics)[main_program]
        + (1 - main_fraction) * np.eye(n_topics)[second_program]
    )
    donor_count = max(n_donors, 1)
    donor = np.where(
        rng.random(n_cells) < 0.4,
        main_program % donor_count,
        rng.integers(donor_count, size=n_cells),
    )
    donor_sd = 0.1 if n_donors else 0.0
    donor_factors = rng.lognormal(0, donor_sd, (donor_count, n_genes))
    for i in range(n_donors):
        donor_factors[:, expressed[::-1][10 * i : 10 * i + 10]] *= 3 * np.eye(donor_count)[:, [i]]

    blocks = []
    for cells in np.array_split(np.arange(n_cells), n_cells // 500 + 1):
        mean = (
            theta[cells]
            @ programs
            * donor_factors[donor[cells]]
            * rng.lognormal(7.7, 0.4, (len(cells), 1))
        )
        if dispersion:
            mean *= rng.gamma(1 / dispersion, dispersion, mean.shape)
        blocks.append(sparse.csr_matrix(rng.poisson(mean)))
    obs = pd.DataFrame({"donor": donor}, [f"cell{i}" for i in range(n_cells)])
    var = pd.DataFrame(index=[f"gene{i}" for i in range(n_genes)])
    adata = AnnData(sparse.vstack(blocks, format="csr"), obs, var, uns={"simulated": True})
    return PlantedDataset(adata, theta, [var.index[genes] for genes in upregulated_genes])
