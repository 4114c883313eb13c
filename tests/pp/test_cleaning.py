from itertools import islice

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import topyfic_lib as tf
from topyfic_lib.io.merge import merge_samples
from topyfic_lib.pp.cutoffs import find_knee_threshold
from topyfic_lib.simulate.brain_genes import DAM, PROGRAMS


@pytest.fixture(scope="module")
def samples():
    """Nuclei of cortex and hippocampus, and sorted cells."""
    return list(islice(tf.simulate.brain_samples(n_nuclei=24_000), 3))


@pytest.fixture(scope="module")
def cleaned(samples):
    raw = merge_samples({"cortex": samples[0], "hippocampus": samples[1]})
    return raw, tf.pp.clean(raw, "nuclei")


@given(st.integers(0, 999))
def test_pflog1ppf_matches_its_definition(seed):
    X = np.random.default_rng(seed).poisson(1.0, (5, 8)) + np.eye(5, 8)
    logged = np.log1p(X / X.sum(axis=1, keepdims=True) * X.sum(axis=1).mean())
    expected = logged / logged.sum(axis=1, keepdims=True) * logged.sum(axis=1).mean()
    np.testing.assert_allclose(tf.pp.pflog1ppf(sparse.csr_matrix(X)).toarray(), expected, rtol=1e-5)


def test_clean_removes_low_quality_barcodes_and_counts_sum_to_total(cleaned):
    raw, result = cleaned
    is_removed = result.barcodes["fate"] != "kept"
    truth = raw.obs
    is_heterotypic = (truth["kind"] == "doublet") & (truth["cell_type"] != truth["second_type"])
    assert is_removed[truth["kind"].isin(["empty", "dying"])].mean() > 0.99
    assert is_removed[is_heterotypic].mean() > 0.8
    assert is_removed[truth["kind"] == "cell"].mean() < 0.05
    assert result.removed.iloc[:, 1:].sum(axis=1).equals(result.removed["barcodes"])
    assert result.knee.groupby("sample")["n_counts"].is_monotonic_decreasing.all()


def test_rare_types_are_not_classified_as_doublets():
    samples = islice(tf.simulate.brain_samples(n_nuclei=16_000), 12)
    raw = merge_samples({str(i): sample for i, sample in enumerate(samples) if i % 3 < 2})
    losses = tf.pp.clean(raw, "nuclei").losses(
        raw.obs["cell_type"].where(raw.obs["kind"] == "cell")
    )
    assert (
        40 <= losses.loc["Pericytes", "cells"] < 8 * 18
    )  # per sample, under Scrublet's neighbours
    assert losses.query("cells >= 40")["share"].max() < 0.05
    assert 5 <= losses.loc["Ependymal cells", "cells"] < 30  # too few for a cluster's profile
    assert losses.loc["Ependymal cells", "share"] < 0.2


def test_markers_and_reference_recover_cell_types(cleaned):
    adata = cleaned[1].adata
    markers = {kind: program.markers.split() for kind, program in PROGRAMS.items() if kind != DAM}
    assert (tf.pp.label_by_markers(adata, markers) == adata.obs["cell_type"]).mean() > 0.95
    predicted_labels = tf.pp.transfer_labels(adata[::2, ::-1], adata[1::2], "cell_type")
    assert (predicted_labels == adata.obs["cell_type"][::2]).mean() > 0.95


@pytest.mark.parametrize("convert_case", [str, str.upper])
def test_nuclei_mito_limit_on_whole_cells_raises(samples, convert_case):
    cells = samples[2].copy()
    cells.var_names = cells.var_names.map(convert_case)
    with pytest.raises(tf.InputError, match=r"max_mito = 0\.005.*assay: cells"):
        tf.pp.clean(cells, "nuclei", "paper")


@pytest.mark.parametrize("n_cells", [600, 6000])
@pytest.mark.parametrize(("n_empty", "ambient_depth"), [(200, 40), (20_000, 100), (100_000, 500)])
def test_knee_separates_empty_droplets_from_cells(n_cells, n_empty, ambient_depth):
    rng = np.random.default_rng(0)
    cell_depths = rng.lognormal(np.log(ambient_depth * 25), 0.5, n_cells)
    empty_depths = rng.lognormal(np.log(ambient_depth), 0.4, n_empty)
    depths = np.r_[cell_depths, empty_depths, rng.geometric(0.4, n_empty)].round()
    knee = find_knee_threshold(depths, depths / 2)
    assert (cell_depths >= knee).mean() > 0.99
    assert (empty_depths >= knee).sum() < 0.01 * n_cells


@pytest.mark.parametrize("depths", [(60,), (300,), (400, 8000), (150, 1500, 20_000)])
def test_filtered_or_shallow_cells_have_no_knee(depths):
    rng = np.random.default_rng(0)
    n_counts = rng.lognormal(np.log(rng.choice(depths, 4000)), 0.4)
    min_depth = 100 if len(depths) > 1 else 0
    n_counts = n_counts[n_counts > min_depth].round()
    assert find_knee_threshold(n_counts, n_counts / 2) == 1


@pytest.mark.parametrize(("shallow_depth", "gene_count"), [(80, 20_000), (80, 300), (15, 300)])
def test_low_depth_cell_type_is_not_classified_as_empty(shallow_depth, gene_count):
    rng = np.random.default_rng(0)
    depths = rng.lognormal(np.log(np.repeat([shallow_depth, 3000], [380, 120])), 0.5).round()
    assert find_knee_threshold(depths, np.minimum(depths, gene_count)) == 1


@pytest.fixture(scope="module")
def heterogeneous_cells():
    """A type that is six times shallower, one that is rich in mitochondria, and dying cells."""
    adata, truth = tf.simulate.planted_programs(
        n_cells=1200, n_genes=900, n_types=4, rare=0.1, doublets=0
    )
    rng = np.random.default_rng(0)
    kind = truth.iloc[:, :4].idxmax(axis=1).to_numpy()
    kind[:30] = "dying"
    X = rng.binomial(adata.X.toarray(), np.where(kind == "type1", 1 / 6, 1)[:, None])
    mito_ratio = np.select([kind == "rare", kind == "dying"], [0.4, 3], 0.02)
    X[:, 0] = rng.poisson(X.sum(axis=1) * mito_ratio * rng.lognormal(0, 0.2, 1200))
    adata.X = sparse.csr_matrix(X)
    adata.var_names = ["mt-Co1", *adata.var_names[1:]]
    adata.obs = adata.obs.assign(sample="one", kind=kind)
    return adata


def test_clean_retains_outlier_cell_types_and_removes_dying_cells(heterogeneous_cells):
    losses = tf.pp.clean(heterogeneous_cells).losses(heterogeneous_cells.obs["kind"])["share"]
    assert losses.pop("dying") == 1
    assert losses.max() < 0.1


def test_explicit_limit_is_applied_and_losses_are_reported(heterogeneous_cells):
    cleaned = tf.pp.clean(
        heterogeneous_cells, limits=tf.pp.Limits(max_mito=0.1, max_doublet_score=None)
    )
    assert cleaned.adata.obs["mito_share"].max() < 0.1
    assert "max_doublet_score" not in cleaned.cutoffs
    rare_losses = cleaned.losses(heterogeneous_cells.obs["kind"]).loc["rare"]
    assert (rare_losses["share"], rare_losses["mostly"]) == (1, "max_mito")
    paper_cutoffs = tf.pp.clean(heterogeneous_cells, limits="paper").cutoffs.loc["one"]
    assert paper_cutoffs.tolist() == [500, 30_000, 500, 0.05, 0.2]


@pytest.mark.parametrize(
    ("name", "is_mito"),
    [(x, True) for x in ("mm10___mt-Co1", "GRCh38-MT-ND1", "MT.CO1", "mt:CoI", "ND4L", "ctc-3")]
    + [(x, True) for x in ("ENSMUSG00000064351.1", "ENSG00000198727", "ENSG00000198804|MT-CO1")]
    + [(x, False) for x in ("MT1A", "MTOR", "Mt2", "MTND1P23", "COX10", "ATP6V1A", "TRMT-AS1")],
)
def test_mitochondrial_genes_match_all_naming_conventions(name, is_mito):
    adata = AnnData(sparse.csr_matrix(np.ones((2, 2))), var=pd.DataFrame(index=[name, "Actb"]))
    expected = 0.5 if is_mito else 0
    assert tf.pp.cell_metrics(adata)["mito_share"].tolist() == [expected, expected]


@pytest.mark.filterwarnings("ignore:Too few cells for Scrublet")
@pytest.mark.parametrize(
    ("name", "label"), [("pbmc_facs", "celltype"), ("nugent2020", "snn_cluster")]
)
def test_clean_retains_most_prefiltered_real_cells(real, name, label):
    adata = real(name).copy()
    adata.obs["sample"] = "one"
    losses = tf.pp.clean(adata).losses(adata.obs[label])
    assert losses["removed"].sum() <= 0.06 * adata.n_obs
    assert losses.query("cells >= 40")["share"].max() <= 0.15


def test_clean_removes_real_empty_droplets(mirror):
    cleaned = tf.pp.clean(tf.datasets.load_public("sousa2018", all_barcodes=True))
    is_retained = cleaned.barcodes["fate"] == "kept"
    depth = cleaned.barcodes["n_counts"]
    assert not is_retained[depth < 250].any()
    assert is_retained[depth >= 1000].mean() > 0.9


def test_sample_too_small_for_scrublet_is_retained(samples):
    with pytest.warns(tf.TopyficWarning, match="Too few cells for Scrublet"):
        result = tf.pp.clean(samples[2][:40])
    assert result.adata.n_obs > 30


def test_sample_summaries_match_direct_computation(cleaned):
    adata = cleaned[1].adata
    obs = adata.obs
    sample_name = adata.obs["sample"].iloc[0]
    is_in_sample = (obs["sample"] == sample_name).to_numpy()
    expected_sums = adata.X[is_in_sample].sum(axis=0).A1
    np.testing.assert_allclose(
        tf.tl.pseudobulk(adata, "sample").loc[sample_name],
        np.log2(1e6 * expected_sums / expected_sums.sum() + 1),
        rtol=1e-4,
    )
    assert (
        tf.tl.pseudobulk(adata, "sample", raw=True).loc[sample_name].tolist()
        == expected_sums.tolist()
    )
    assert tf.tl.cells_per_group(obs, ["sample"]).loc[sample_name].item() == is_in_sample.sum()
    is_microglia = obs["cell_type"] == "Microglia"
    assert tf.tl.proportions(obs, ["sample"]).loc[sample_name, "Microglia"] == pytest.approx(
        is_microglia[is_in_sample].mean()
    )
    assert (
        tf.tl.median_depths(obs, "sample").loc["Microglia", sample_name]
        == obs["n_counts"][is_in_sample & is_microglia].median()
    )
    scores = tf.tl.pseudobulk_pca(tf.tl.pseudobulk(adata, "cell_type"))
    assert scores.var().is_monotonic_decreasing
