"""Labelled data sets, and how topics are scored against their labels."""

from dataclasses import dataclass, replace
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import average_precision_score, roc_auc_score

from .common import REAL_K, load_dataset

PROPORTIONS = "_prop"  # suffix of the columns with known proportions
_LABEL_COLUMNS = ("cell_type", "celltype", "label", "cluster")
_MIN_POPULATION_SIZE = 10  # cells in a population that is scored


@dataclass(frozen=True)
class LabelledSet:
    """A set with its K, its column of labels, and a column and level of a state, if it has one."""

    name: str
    k: int
    label: str | None = None
    state: tuple[str, str] | None = None
    tuned_on: bool = False
    path: Path | None = None

    def load_counts(self) -> AnnData:
        """Return the counts, from the file or else from the public download."""
        return anndata.read_h5ad(self.path) if self.path else load_dataset(self.name)

    def score_labels(self, adata: AnnData, theta: pd.DataFrame) -> dict[str, float]:
        """Return the error and AUROC of the participation ``theta``; NaN without labels."""
        row = {"error": np.nan, "AUROC": np.nan}
        if self.label:
            row["error"] = compute_label_error(theta, adata.obs, self.label)
        if self.state:
            is_in_state = adata.obs[self.state[0]] == self.state[1]
            row["AUROC"] = max(roc_auc_score(is_in_state, theta[topic]) for topic in theta)
        return row


KNOWN_SETS = [
    LabelledSet("buettner2015_cellcycle", 4, "phase"),
    LabelledSet("paul2015", 10, "cluster"),
    LabelledSet("vangalen2019_aml", 20, "cell_type"),
    LabelledSet("baron2016_human", 14, "cell_type"),
    LabelledSet("dong2021_mammary", 7, "cell_type"),
    LabelledSet("her2st_spatial", 10, "region"),
    LabelledSet("papalexi2021_perturbseq", 8),
    LabelledSet("zhao2021_glioblastoma", 10),
    LabelledSet("baron2016_mouse", 13, "cell_type", tuned_on=True),
    LabelledSet("kang2018", 15, "cell_type", ("condition", "STIM"), tuned_on=True),
    LabelledSet("mixology_cellmix", 3, PROPORTIONS, tuned_on=True),
    LabelledSet("mixology_lines", 5, "cell_line", tuned_on=True),
    LabelledSet("nugent2020", 8, None, ("snn_cluster", "cluster_04"), tuned_on=True),
    LabelledSet("packer2019_worm", 12, "cell_type", tuned_on=True),
    LabelledSet("pbmc_facs", 10, "celltype", tuned_on=True),
    LabelledSet("sousa2018", 8, None, ("condition", "LPS"), tuned_on=True),
    LabelledSet("tabulamuris2018_mammary", 6, "cell_type", tuned_on=True),
    LabelledSet("zeisel2018", 10, "cell_type", tuned_on=True),
]


def list_labelled_sets(input_directory: Path | None) -> list[LabelledSet]:
    """Return the labelled h5ad files in ``input_directory``, or if None the public sets.

    A file that `KNOWN_SETS` does not list needs one of `_LABEL_COLUMNS`, or known proportions. Its
    K is the number of labels or of proportions.
    """
    if input_directory is None:
        return [dataset for dataset in KNOWN_SETS if dataset.name in REAL_K]
    paths = {path.stem: path for path in sorted(input_directory.glob("*.h5ad"))}
    datasets = [
        replace(dataset, path=paths.pop(dataset.name))
        for dataset in KNOWN_SETS
        if dataset.name in paths
    ]
    for name, path in paths.items():
        obs = anndata.read_h5ad(path, backed="r").obs
        if k := int(obs.columns.str.endswith(PROPORTIONS).sum()):
            datasets.append(LabelledSet(name, k, PROPORTIONS, path=path))
        elif label := next((column for column in _LABEL_COLUMNS if column in obs), None):
            datasets.append(LabelledSet(name, obs[label].nunique(), label, path=path))
        else:
            print(f"{path.name} is skipped, as it has none of {', '.join(_LABEL_COLUMNS)}.")
    if not datasets:
        raise SystemExit(f"{input_directory} holds no labelled h5ad file.")
    return datasets


def compute_label_error(theta: pd.DataFrame, obs: pd.DataFrame, label: str) -> float:
    """Return 1 - label AP or, for known proportions, the mean absolute error of matched topics."""
    if label == PROPORTIONS:
        true_proportions = obs.filter(regex=f"{PROPORTIONS}$").to_numpy(float)
        proportions = theta.div(theta.sum(axis=1), axis=0).to_numpy()
        proportions = np.pad(
            proportions, ((0, 0), (0, max(true_proportions.shape[1] - proportions.shape[1], 0)))
        )
        absolute_errors = np.nanmean(
            np.abs(true_proportions[:, :, None] - proportions[:, None]), axis=0
        )
        return float(absolute_errors[linear_sum_assignment(absolute_errors)].mean())
    levels = obs[label].value_counts().loc[lambda n: n >= _MIN_POPULATION_SIZE].index
    best_precisions = [
        max(average_precision_score(obs[label] == x, theta[t]) for t in theta) for x in levels
    ]
    return float(1 - np.mean(best_precisions))


def simulate_cell_types(n_types: int, n_cells: int = 20) -> AnnData:
    """Simulate ``n_types`` cell types of ``n_cells`` cells, each with 25 tenfold marker genes."""
    rng = np.random.default_rng(0)
    baseline = rng.lognormal(0, 1, 25 * n_types)
    blocks = []
    for type_index in range(n_types):
        profile = baseline * np.where(np.arange(len(baseline)) % n_types == type_index, 10, 1)
        counts = rng.poisson(2500 * profile / profile.sum(), (n_cells, len(baseline)))
        blocks.append(sparse.csr_matrix(counts))
    return AnnData(sparse.vstack(blocks, format="csr"), uns={"simulated": True})
