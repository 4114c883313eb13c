"""The time of each public function, on simulated nuclei at several cell counts."""

import inspect
import io
from functools import reduce
from typing import Any

import pandas as pd
from anndata import AnnData
from matplotlib import pyplot as plt

import topyfic_lib as tf
from topyfic_lib.simulate.brain import make_design

from .common import (
    OUTPUT_DIRECTORY,
    report_table,
    run_in_subprocess,
    simulate_nuclei,
    tabulate_growth,
    time_call,
)

MIN_REPORTED_SECONDS = 0.5  # faster functions share one row
# It takes the paper's annotation files, and no cells. The public study runs it.
UNTIMED_FUNCTIONS = {"genesets.curate_mouse"}


class Timer(dict[str, float]):
    """Seconds by name of function."""

    def __call__(self, name: str, *args: Any, **kwargs: Any) -> Any:
        """Call a public function by name. A plot is also drawn."""
        function: Any = reduce(getattr, name.split("."), tf)
        result, self[name] = time_call(function, *args, **kwargs)
        if plt.get_fignums():
            self[name] += time_call(plt.savefig, io.BytesIO())[1]
            plt.close("all")
        return result


def list_public_functions() -> set[str]:
    """Return the functions that work on a user's data, as `Timer` names them."""
    modules = {"": tf, **{f"{n}.": getattr(tf, n) for n in ("pp", "tl", "pl", "genesets")}}
    return {
        prefix + name
        for prefix, module in modules.items()
        for name in module.__all__
        if inspect.isfunction(getattr(module, name))
    }


def _time_cell_functions(timer: Timer, n_cells: int) -> AnnData:
    path = OUTPUT_DIRECTORY / "counts.h5ad"
    sheet_path = OUTPUT_DIRECTORY / "samples.csv"
    simulate_nuclei(n_cells).write_h5ad(path)
    adata = timer("read_counts", path)
    make_design().loc[adata.obs["sample"].unique()].to_csv(sheet_path)
    path.unlink()
    adata.obs = timer("add_sample_sheet", adata.obs, sheet_path, "sample")
    adata.obs = adata.obs.join(timer("pp.cell_metrics", adata))
    cleaned = timer("pp.clean", adata, "cells")
    timer("pp.label_by_markers", cleaned.adata, {"Microglia": ["Hexb"]})
    timer("pl.knee", timer("pp.depth_ranks", adata.obs, adata.obs["sample"]))
    timer("pl.doublets", cleaned.barcodes["doublet_score"].dropna(), 0.2)
    del cleaned
    clusters = timer("pp.leiden", timer("pp.principal_components", adata))
    limits = timer("pp.qc_limits", adata.obs, tf.pp.Limits().apply_defaults("cells"))
    timer("pp.mito_limits", adata.obs, clusters, limits["max_mito"])
    timer("pp.call_doublets", adata, clusters)
    timer("matching", adata.obs, {"sex": ["F"]})
    timer("pp.transfer_labels", adata, adata[:2000].copy(), "cell_type")
    bulk = timer("tl.pseudobulk", adata, "sample")
    traits = timer("tl.sample_traits", adata.obs, "sample", ["transgene"])
    timer("pl.sample_pca", scores := timer("tl.pseudobulk_pca", bulk), traits)
    timer("tl.explained_by_traits", scores, traits)
    timer("pl.clustermap", bulk.iloc[:, :12])
    timer("tl.cells_per_group", adata.obs, ["transgene"])
    timer("pl.bars", timer("tl.proportions", adata.obs, ["transgene"]), "Share")
    timer("pl.depth_by_type", timer("tl.median_depths", adata.obs, "transgene"))
    return adata


def _time_model_functions(timer: Timer, adata: AnnData) -> tf.TopicModel:
    X = timer("pp.pflog1ppf", adata.X)
    lda = tf.LDA(15, n_jobs=-1)
    path = OUTPUT_DIRECTORY / "model.h5ad"
    for method in ("fit", "transform", "score"):
        timer(f"LDA.{method}", lda, X)
    del X
    model = timer("fit", adata, 15, progress=False)
    selection = timer("select_k", adata, progress=False)
    timer("pl.k_selection", {"all": selection})
    timer("pl.topic_splits", selection)
    timer("pl.runs_needed", timer("runs_needed", adata, 15, progress=False))
    timer("pl.sensitivity", timer("sensitivity", adata, 15, progress=False))
    timer("TopicModel.project", model, adata)
    timer("TopicModel.measure_genes", model, adata)
    timer("TopicModel.annotate", model, adata)
    timer("TopicModel.save", model, path)
    timer("read_model", path)
    timer("tl.contributions", timer("combine", {"a": model, "b": model}, adata))
    return model


def _time_participation_functions(timer: Timer, model: tf.TopicModel, adata: AnnData) -> None:
    theta = timer("TopicModel.transform", model, adata)
    obs = adata.obs
    points = pd.DataFrame(timer("pp.umap", theta.to_numpy()), theta.index)
    means = timer("tl.mean_participation", theta, obs, ["transgene"])
    timer("repeatability", theta, theta)
    timer("tl.topic_report", model, theta, obs, sample="sample")
    timer("tl.top_cells", theta, obs[["sample"]])
    timer("tl.structure_order", theta, obs, ["transgene", "sex"])
    timer("pl.structure", theta, obs, ["transgene", "sex"])
    timer("pl.embedding", points, obs["cell_type"])
    timer("pl.activity", points, theta["topic1"], {"transgene": means["topic1"]})
    timer("pl.pies", means)
    timer("pl.topic_means", means)
    timer("tl.name_topics", model, theta, obs)
    timer("tl.match_topics", {"a": theta, "b": theta})
    timer("pl.heatmap", means)
    timer("pl.colors_of", theta.columns)
    timer("pl.violins", timer("tl.top_topic", theta))
    timer("pl.over_time", timer("tl.over_time", theta, obs, "replicate"))
    timer("pl.topic_traits", timer("tl.trait_correlations", theta, obs, ["cell_type", "sex"]))
    timer("pl.effects", timer("tl.compare_conditions", theta, obs, "sex", animal="mouse"))
    timer("tl.compare_proportions", obs, "sex", animal="mouse")
    timer("tl.split_effects", theta, obs, "sex", animal="mouse")
    timer("pl.animals", timer("tl.animal_means", theta, obs, "mouse", ["sex"])["topic1"])


def _time_gene_functions(timer: Timer, model: tf.TopicModel) -> None:
    pair = ("topic1", "topic2")
    models = {"a": model, "b": model}
    path = OUTPUT_DIRECTORY / "sets.gmt"
    timer("tl.topic_genes", model, "topic1")
    for name in ("distinctiveness", "top_genes", "topic_table", "regulators"):
        timer(f"tl.{name}", model)
    timer("tl.find_topic", model, ["Hexb"])
    timer("tl.assign_names", model, {"mine": tf.tl.top_genes(model)["topic1"]})
    timer("genesets.known_programs")
    timer("differential_genes", model, *pair)
    table = timer("tl.differential_genes", model, *pair)
    timer("tl.clear_differences", table, *pair)
    timer("pl.ma", table)
    timer("pl.weight_scatter", model.weights[list(pair)])
    timer("pl.weights_and_ranks", timer("tl.weights_and_ranks", model, ["Hexb", "Apoe"]))
    timer("tl.all_similarities", models)
    timer("tl.nearest_topics", pairs := timer("tl.compare_topics", models))
    timer("pl.similarity_graph", pairs)
    timer("pl.similarity_heatmap", pairs, "a", "b")
    timer("genesets.curate_from_go").to_csv(path.with_suffix(".csv"))
    timer("tl.composition", model, timer("read_gene_list", path.with_suffix(".csv"))["category"])
    timer("genesets.write_gmt", timer("genesets.go_sets"), path)
    sets = timer("genesets.read_gmt", path)
    enriched = timer("tl.over_representation", model, sets)
    timer("pl.terms", timer("tl.collapse_terms", enriched, fdr=1).head(10))
    timer("tl.gsea", model, "topic1", sets)


def _time_all_functions(n_cells: int) -> dict[str, Any]:
    plt.switch_backend("agg")
    timer = Timer()
    adata = _time_cell_functions(timer, n_cells)
    model = _time_model_functions(timer, adata)
    _time_participation_functions(timer, model, adata)
    _time_gene_functions(timer, model)
    if missing_functions := list_public_functions() - UNTIMED_FUNCTIONS - set(timer):
        raise RuntimeError(f"Add these to the benchmark: {sorted(missing_functions)}")
    return dict(timer)


def report_function_times(sizes: list[int]) -> None:
    """Report seconds on all cores, slowest first."""
    seconds_by_size = {}
    for cell_count in sizes:
        seconds_by_size[cell_count] = run_in_subprocess(_time_all_functions, cell_count)
        table = pd.DataFrame(seconds_by_size).sort_values(max(seconds_by_size), ascending=False)
        peak_row = table.loc[["peak GB"]]
        table = table.drop("peak GB")
        is_fast = table.max(axis=1) < MIN_REPORTED_SECONDS
        fast_row = table[is_fast].max().to_frame(f"the slowest of {is_fast.sum()} others").T
        report_table(
            "functions", tabulate_growth(pd.concat([table[~is_fast], fast_row, peak_row]), "cells")
        )
