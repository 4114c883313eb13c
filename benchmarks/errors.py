"""`make bench-errors`: how often each test calls what is not there, and finds what is."""

import argparse
import time
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import anndata
import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

import topyfic_lib as tf

from . import qc
from .ambient import compare_contaminated_donors
from .animal_designs import DESIGNS
from .common import load_dataset, report_table
from .composition_designs import COMPOSITION_DESIGNS, compare_targets, simulate_screen
from .gene_designs import simulate_planted_genes

Row = dict[str, Any]
N_TOPICS, EFFECT = 10_000, 0.06
MIN_STUDY_COUNT, MIN_TEST_COUNT, LABELLING_COUNT = 200, 1200, 45
PARTS = ["animals", "composition", "labels", "ambient", "screens", "genes", "shuffled"]
SEEDS = (101, 102, 103)
GENE_DESIGNS: dict[str, dict[str, Any]] = {
    "2 topics": {},
    "2 topics, 300 cells": {"n_cells": 300},
    "2 topics, dispersion 0.5": {"dispersion": 0.5},
    "2 topics, dispersion 2": {"dispersion": 2.0},
    "10 topics": {"n_topics": 10, "n_cells": 4000},
    "3 topics, one of 2%": {"n_topics": 3, "rare": 0.02},
    "10 topics, one of 2%, dispersion 0.5": {
        "n_topics": 10,
        "n_cells": 4000,
        "rare": 0.02,
        "dispersion": 0.5,
    },
    "4 topics, 6 donors with genes of their own": {"n_topics": 4, "n_donors": 6},
    "2 topics, one of 2%": {"rare": 0.02},
}


def format_percent(fraction: float) -> str:
    """Return ``fraction`` as a percentage for the manual, or an empty string if it is NaN."""
    return "" if np.isnan(fraction) else f"{fraction:.1%}"


def measure_animal_designs() -> Iterator[Row]:
    """Test independent topics in each design, without an effect and with one."""
    for name, recipe in DESIGNS.items():
        experiment = recipe(N_TOPICS, SEEDS[0])
        null, planted = ((experiment.run_test(x)["p"] < 0.05).mean() for x in (0, EFFECT))
        yield {
            "simulated design": name,
            "false positives": format_percent(null),
            "power": format_percent(planted),
        }


def measure_composition_design(name: str) -> Row:
    """Test shares that sum to 1, beside propeller's recipe."""
    design = COMPOSITION_DESIGNS[name]
    study_count = max(MIN_STUDY_COUNT, MIN_TEST_COUNT // len(design.abundances))
    rates = design.measure_rates(study_count, SEEDS[0])
    return {"simulated design": name, **{key: format_percent(x) for key, x in rates.items()}}


def measure_screens() -> Iterator[Row]:
    """Test simulated screens, in which a twentieth of the targets raise one topic."""
    for target_count, cell_count in ((40, 20_000), (200, 50_000), (1000, 1_000_000)):
        hit_names = [f"target{index}" for index in range(target_count // 20)]
        screen = simulate_screen(target_count, cell_count, 20, SEEDS[0], len(hit_names))
        start_time = time.process_time()
        table = compare_targets(*screen)
        is_hit = table["group"].isin(hit_names) & (table["topic"] == "t0")
        yield {
            "simulated targets": target_count,
            "cells": cell_count,
            "false positives": format_percent((table["p"][~is_hit].dropna() < 0.05).mean()),
            "hits found": format_percent((table["fdr"][is_hit] < 0.05).mean()),
            "CPU seconds": time.process_time() - start_time,
        }


def measure_ambient_rna(name: str, adata: AnnData, donor: str) -> Iterator[Row]:
    """Test within cell types, with more ambient RNA in a random half of the donors."""
    model = tf.fit(adata, 15, progress=False)
    for fraction in (0, 0.1, 0.2):
        tables = compare_contaminated_donors(model, adata, donor, fraction, 20, SEEDS[0])
        yield {
            "data": name,
            "more ambient RNA": f"{fraction:.0%}",
            "false positives": format_percent((pd.concat(tables)["p"].dropna() < 0.05).mean()),
            "tables with a hit": f"{sum((x['fdr'] < 0.05).any() for x in tables)} of {len(tables)}",
        }


def measure_gene_designs() -> Iterator[Row]:
    """Fit each design, and compare the called genes with the planted ones."""
    for name, design in GENE_DESIGNS.items():
        total = pd.Series(0, ["called", "false", "planted"])
        for seed in SEEDS:
            planted = simulate_planted_genes(seed=seed, **design)
            total += pd.Series(
                planted.count_gene_calls(
                    tf.fit(planted.adata, len(planted.upregulated_genes), progress=False)
                )
            )
        yield {
            "simulated design": name,
            "called": total["called"],
            "false among them": format_percent(total["false"] / max(total["called"], 1)),
            "planted found": format_percent((total["called"] - total["false"]) / total["planted"]),
        }


def measure_shuffled_genes(name: str, adata: AnnData, n_genes: int = 1000) -> Row:
    """Add copies of real genes that no topic has more of, and count how many are called.

    A copy takes each cell's count from a random cell that is at least as deep, thinned to the
    cell's own depth. It keeps the gene's overdispersion, and loses its link to the cell.
    """
    rng, X = np.random.default_rng(SEEDS[0]), sparse.csc_matrix(adata.X)
    totals, depth = X.sum(axis=0).A1, X.sum(axis=1).A1
    deep = np.flatnonzero(depth >= np.quantile(depth, 0.9))
    cells = np.flatnonzero(depth <= depth[deep].min())
    copies = []
    for gene in rng.choice(np.flatnonzero(totals > np.median(totals)), n_genes, replace=False):
        source = rng.choice(deep, len(cells))
        counts = X[:, [gene]].toarray()[source, 0].astype(int)
        copies.append(
            sparse.csc_matrix(rng.binomial(counts, depth[cells] / depth[source])[:, None])
        )
    X = sparse.hstack([X[cells], *copies], format="csr")
    var = pd.DataFrame(index=[*adata.var_names, *(f"null{i}" for i in range(n_genes))])
    model = tf.fit(AnnData(X, adata.obs.iloc[cells], var), 10, progress=False)
    called = pd.concat(tf.tl.topic_genes(model, t).query("drives") for t in model.weights)
    false_count = called.index.str.startswith("null").sum()
    return {
        "data": name,
        "real genes called": len(called) - false_count,
        "shuffled genes called": f"{false_count} in {n_genes * model.n_topics:,} tests",
    }


def measure_random_labels(name: str, adata: AnnData, donor: str) -> Iterator[Row]:
    """Assign the donors to two groups at random, and test real topics for a fold change."""
    donors, rng = adata.obs[donor].unique(), np.random.default_rng(SEEDS[0])
    thetas = {x: tf.fit(adata, 15, batch=x, progress=False).transform(adata) for x in (None, donor)}
    layouts = (len(donors) // 2, None), (3, None), (3, "cell_type")
    for (batch, theta), (size, within) in product(thetas.items(), layouts):
        null_tables, changed_p, unchanged_p = [], [], []
        for index in range(LABELLING_COUNT):
            is_treated = adata.obs[donor].isin(rng.choice(donors, size, replace=False))
            obs, topic = adata.obs.assign(label=is_treated), theta.columns[index % theta.shape[1]]
            options: dict[str, Any] = {"animal": donor, "within": within}
            null_tables.append(tf.tl.compare_conditions(theta, obs, "label", **options))
            if within is None:
                changed = theta.assign(**{topic: theta[topic] * (1 + is_treated)})
                changed /= (
                    changed.groupby(obs[donor], observed=True)
                    .transform("mean")
                    .sum(axis=1)
                    .to_numpy()[:, None]
                )
                p = tf.tl.compare_conditions(changed, obs, "label", **options).set_index("topic")[
                    "p"
                ]
                changed_p.append(p[topic])
                unchanged_p.extend(p.drop(topic).dropna())
        hit_count = sum((table["fdr"] < 0.05).any() for table in null_tables)
        donor_counts = f"{size} against {len(donors) - size}"
        yield {
            "data": name,
            "batch": batch or "none",
            "donors": f"{donor_counts}, by cell type" if within else donor_counts,
            "false positives": format_percent((pd.concat(null_tables)["p"].dropna() < 0.05).mean()),
            "tables with a hit": f"{hit_count} of {LABELLING_COUNT}",
            "power": format_percent((pd.Series(changed_p) < 0.05).mean()),
            "false beside a change": format_percent((pd.Series(unchanged_p) < 0.05).mean()),
        }


def main() -> None:
    """Write the manual's tables of error rates."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--also",
        nargs=2,
        action="append",
        default=[],
        metavar=("H5AD", "DONOR"),
        help="a further real set with a column cell_type, and its column of donors",
    )
    parser.add_argument(
        "--filtered", type=Path, help="a directory of labelled sets on which to try QC"
    )
    parser.add_argument(
        "--only", nargs="+", choices=PARTS, default=PARTS, help="the tables to renew"
    )
    args = parser.parse_args()
    if args.filtered:
        qc.report_losses(args.filtered)
    sets = {"kang2018": (load_dataset("kang2018"), "donor")}
    for path, donor in args.also:
        sets[Path(path).stem] = anndata.read_h5ad(path), donor

    def measure_all_shuffled_genes() -> Iterator[Row]:
        for name, (adata, _) in sets.items():
            yield measure_shuffled_genes(name, adata)
        yield measure_shuffled_genes("nugent2020", load_dataset("nugent2020"))

    rows_by_part = {
        "animals": measure_animal_designs(),
        "composition": map(measure_composition_design, COMPOSITION_DESIGNS),
        "labels": (row for name, x in sets.items() for row in measure_random_labels(name, *x)),
        "ambient": (row for name, x in sets.items() for row in measure_ambient_rna(name, *x)),
        "screens": measure_screens(),
        "genes": measure_gene_designs(),
        "shuffled": measure_all_shuffled_genes(),
    }
    for part in args.only:
        report_table(f"errors-{part}", pd.DataFrame(list(rows_by_part[part])))


if __name__ == "__main__":
    main()
