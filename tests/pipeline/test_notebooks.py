"""Editing the notebooks, and executing them outside `make`."""

import json
import re

import anndata
import pandas as pd
import pytest
from papermill import PapermillExecutionError

import topyfic_lib as tf
from topyfic_lib.pipeline import schema
from topyfic_lib.pipeline.record import read_code_cells

pytestmark = pytest.mark.xdist_group("built")


def read_filtered_cells(compendium):
    return anndata.read_h5ad(next(compendium.derived.glob("preprocess-*/cells.h5ad")))


def test_the_book_reflects_a_new_qc_rule_resolution_and_subset(compendium_copy):
    obs_before = read_filtered_cells(compendium_copy).obs
    rule = 'rules["being of sample 01"] = raw.obs["sample"] == "01"\n'
    compendium_copy.edit_notebook("preprocess", "# Add a line", f"{rule}# Add a line")
    compendium_copy.edit_notebook("preprocess", "resolution = 1.0", "resolution = 4.0")
    custom_filter = "sc.pp.filter_cells(adata, min_genes=adata.obs['n_genes'].quantile(0.1))\n"
    compendium_copy.edit_notebook("preprocess", "# Any further", f"{custom_filter}# Any further")
    subset = "adata = adata[adata.obs['sample'] != '02']\n"
    compendium_copy.edit_notebook("train", "# To fit a subset", f"{subset}# To fit a subset")
    compendium_copy.run_build()

    obs = read_filtered_cells(compendium_copy).obs
    n_trained, n_clusters = (obs["sample"] != "02").sum(), obs["qc_cluster"].nunique()
    assert "01" not in set(obs["sample"])
    assert n_clusters > obs_before["qc_cluster"].nunique()
    assert (
        tf.read_model(compendium_copy.derived / "train-topic/model.h5ad").info["n_cells"]
        == n_trained
    )
    methods = (compendium_copy.book / "record_provenance.html").read_text()
    assert "80 for being of sample 01" in methods
    assert re.search(r"\b[34]\d for another filter", methods)
    assert f"This left {len(obs)} cells" in methods
    assert f"resolution of 4, which gave {n_clusters} clusters" in methods
    assert f"on {n_trained} of the {len(obs)} cells" in methods
    assert f"{len(obs)} of 480 barcodes" in (compendium_copy.book / "index.html").read_text()


def test_an_edited_parameter_and_a_subset_reach_all_later_steps(compendium_copy):
    compendium_copy.edit_study(lambda spec: spec["models"].update(topic={"k": "auto", "n_runs": 4}))
    compendium_copy.edit_notebook("preprocess", "qc = {}", 'qc = {"min_counts": 900}')
    compendium_copy.edit_notebook("train", "seed = 0", "seed = 7")
    subset = "adata = adata[adata.obs['cell_type'] == 'type1']\n"
    compendium_copy.edit_notebook("train", "# To fit a subset", f"{subset}# To fit a subset")
    compendium_copy.run_build()

    cells = read_filtered_cells(compendium_copy)
    assert cells.obs["n_counts"].min() >= 900
    subset_cells = cells[cells.obs["cell_type"] == "type1"].copy()
    model = tf.read_model(compendium_copy.derived / "train-topic/model.h5ad")
    k_of_all_cells = json.loads((compendium_copy.derived / "select_k-topic/k.json").read_text())[
        "chosen"
    ]
    expected = tf.fit(subset_cells, n_runs=4, seed=7, progress=False)
    assert model.n_topics == expected.n_topics < k_of_all_cells["all"]
    methods = (compendium_copy.book / "record_provenance.html").read_text()
    assert f"from seed 7, with 4 runs and K = {expected.info['k']}." in methods
    assert f"the participation of {subset_cells.n_obs} cells" in methods


def test_a_restyled_figure_reaches_the_book_without_training(compendium_copy):
    figure = next(compendium_copy.book.glob("figures/preprocess*umap-qc_cluster.png"))
    image_before = figure.read_bytes()
    compendium_copy.edit_notebook("preprocess", "frameon=False", "frameon=True")
    assert not compendium_copy.run_build() & {"select_k", "train", "analyse", "describe_topics"}
    assert figure.read_bytes() != image_before


def test_prose_permission_and_directory_changes_rerun_only_the_book(compendium_copy):
    for path in [
        *compendium_copy.root.glob("notebooks/*.ipynb"),
        *compendium_copy.derived.glob("*/*.h5ad"),
    ]:
        path.chmod(0o600)
    compendium_copy.edit_notebook("preprocess", "empty droplets", "vacant droplets")
    assert compendium_copy.run_build() == {"book"}
    assert "vacant droplets" in next(compendium_copy.book.glob("preprocess*.html")).read_text()


def test_renaming_skips_training_and_a_trait_named_topic_has_the_fdr_of_all_topics(compendium_copy):
    rule = {"trait": {"cell_type": compendium_copy.name}}
    compendium_copy.edit_study(lambda spec: spec["models"]["topic"].update(names={"mine": rule}))
    tests = [{"condition": "group"}, {"condition": "group", "topics": "mine"}]
    compendium_copy.edit_study(lambda spec: spec["comparisons"]["topic"].update(tests=tests))
    assert not compendium_copy.run_build() & {"preprocess", "select_k", "train"}
    all_topics_table, single_topic_table = (
        pd.read_csv(compendium_copy.derived / f"analyse-topic/test-{n}.csv") for n in (1, 2)
    )
    assert (
        single_topic_table["fdr"].tolist()
        == all_topics_table.query("topic == 'mine'")["fdr"].tolist()
    )


def test_separately_trained_groups_are_tested_in_held_out_animals(compendium_copy):
    hold_out = {"sample": ["00", "01", "03", "04"]}
    model = {"k": 4, "n_runs": 4, "train_apart": "group", "hold_out": hold_out}
    compendium_copy.edit_study(lambda spec: spec["models"].update(topic=model))
    compendium_copy.run_build()
    table = pd.read_csv(compendium_copy.derived / "analyse-topic/test-1.csv")
    assert set(table["n_animals"]) == {4}
    assert (
        "leaves out the 2 samples"
        in (compendium_copy.book / "test_conditions-topic.html").read_text()
    )


def test_every_notebook_runs_standalone_and_modifies_no_result(compendium_copy):
    results_before = compendium_copy.read_results()
    for path in sorted(compendium_copy.root.glob("notebooks/[01]*.ipynb")):
        compendium_copy.run_notebook(path.stem.partition("_")[2])
    assert compendium_copy.read_results() == results_before
    assert not compendium_copy.run_build()


def test_a_standalone_notebook_rejects_a_stale_upstream_step(compendium_copy):
    compendium_copy.edit_notebook("preprocess", "resolution = 1.0", "resolution = 2.0")
    with pytest.raises(PapermillExecutionError, match=r"preprocess.* out of date"):
        compendium_copy.run_notebook("analyse")


def test_the_notebook_filters_and_clusters_cells_like_pp_clean(fresh_compendium, monkeypatch):
    sample = next(tf.simulate.brain_samples(n_nuclei=16_000))
    sample.write_h5ad(path := fresh_compendium.root / "raw.h5ad")
    monkeypatch.chdir(fresh_compendium.root)
    output_directory = fresh_compendium.root / "out"
    fresh_compendium.run_notebook(
        "preprocess", name="data", counts=str(path), out=str(output_directory)
    )

    cleaned = tf.pp.clean(tf.read_counts(path))
    assert {"min_counts", "max_mito", "max_doublet_score"} <= set(cleaned.barcodes["fate"])
    actual = anndata.read_h5ad(output_directory / "cells.h5ad").obs["qc_cluster"]
    assert actual.to_dict() == cleaned.adata.obs["qc_cluster"].to_dict()
    losses = pd.read_csv(output_directory / "losses_by_sample.csv")
    assert losses["removed"].sum() == sample.n_obs - cleaned.adata.n_obs
    assert losses["of which empty droplets"].sum() == cleaned.barcodes["empty"].sum() > 0


@pytest.mark.parametrize(
    ("kind", "schema_class"),
    [
        ("preprocess", schema.Dataset),
        ("describe_samples", schema.Overview),
        ("select_k", schema.Model),
        ("train", schema.Model),
        ("analyse", schema.Comparison),
        ("test_conditions", schema.Comparison),
        ("compare_topics", schema.Comparison),
        ("compare_models", schema.Similarity),
    ],
)
def test_notebook_defaults_match_the_schema(fresh_compendium, kind, schema_class):
    values = {}
    exec(
        next(
            x
            for x, tags in read_code_cells(fresh_compendium.find_notebook(kind))
            if "parameters" in tags
        ),
        values,
    )
    # The pipeline always converts "genes", "k" and "qc" before it passes them to a notebook.
    shared_keys = (values.keys() & schema_class.model_fields.keys()) - {"genes", "k", "qc"}
    assert shared_keys
    for key in shared_keys:
        assert (values[key] or None) == (schema_class.model_fields[key].default or None), key
