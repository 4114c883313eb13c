"""Reporting how a model was trained."""

from collections.abc import Mapping, Sequence
from importlib.metadata import version

import pandas as pd

from ..model.model import TopicModel
from .evidence import describe_consensus_method
from .words import describe_cells, format_count, format_reference, join_names, join_sentences

MAX_HELD_OUT_FIT_LOSS = 0.03


def _count_training_cells(parts: Mapping[str, TopicModel]) -> int:
    return sum(part.info["n_cells"] for part in parts.values())


def describe_k_selection(group: str, cell_count: int, run_count: int | None, reason: str) -> str:
    """Return the finding of `select_k` for one training ``group``."""
    cells = f"{cell_count:,} cells" if group == "all" else f"{cell_count:,} cells of {group}"
    runs = f", with {run_count} runs" if run_count else ""
    return f"Values of K were compared on {cells}{runs}. {reason}"


def describe_training_data(
    name: str, model: TopicModel, parts: Mapping[str, TopicModel], obs: pd.DataFrame, noun: str
) -> str:
    """Say how many of the rows of ``obs``, which ``noun`` names, trained the model ``name``."""
    cell_count = _count_training_cells(parts)
    subset = f"{cell_count:,} of the" if cell_count < len(obs) else "all"
    return (
        f"With topyfic_lib {version('topyfic_lib')}, we trained {format_reference('model', name)} "
        f"on {subset} {len(obs):,} {noun} that passed quality control in "
        f"{format_reference('dataset', *obs['dataset'].unique())}, and on "
        f"{len(model.weights):,} genes."
    )


def describe_exclusions(
    cells: Mapping[str, list[str]],
    hold_out: Mapping[str, list[str]],
    held_out_count: int,
    excluded_genes: Sequence[str] | None,
) -> str:
    """Say which cells and genes training did not use."""
    return join_sentences(
        f"Only {describe_cells(cells)} were used." if cells else "",
        f"We held out {held_out_count:,} {describe_cells(hold_out)}." if held_out_count else "",
        f"We left out these genes: {join_names(excluded_genes)}." if excluded_genes else "",
    )


def describe_fit(
    model: TopicModel, parts: Mapping[str, TopicModel], noun: str, *, is_k_manual: bool
) -> str:
    """Return the methods text of the fits ``parts``, which ``model`` combines."""
    settings, info = model.settings, next(iter(parts.values())).info
    sizes = []
    for group, part in parts.items():
        cells = f" for the {part.info['n_cells']:,} {noun} of {group}" if len(parts) > 1 else ""
        sizes.append(f"{part.info['n_runs']} runs and K = {part.info['k']}{cells}")
    if settings.consensus == "paper":
        k_rule = "K was the value that came nearest to the number of topics that it gave."
        consensus = (
            "As in Rezaie et al. (2024), the topics of all runs were clustered by their gene "
            f"weights (Leiden, resolution {settings.resolution:g}), and each cluster was averaged."
        )
    else:
        k_rule = "K was the most topics that stood above the noise and were clearly distinct."
        consensus = describe_consensus_method(model, noun == "samples")
    scaling = "scaled to one depth" if settings.normalisation == "pf" else "normalised by PFlog1pPF"
    threshold = settings.min_participation
    return join_sentences(
        f"Counts were {scaling}, and latent Dirichlet allocation was fitted by online variational",
        f"Bayes (Hoffman et al. 2010) to {(model.genes['scale'] > 0).sum():,} of the genes, from",
        f"seed {info['seed']}, with {join_names(sizes)}.",
        "K was set by hand." if is_k_manual else k_rule,
        consensus,
        f"The column {info['batch']} was treated as a batch." if info["batch"] else "",
        f"Topics under {threshold:.1%} mean participation were dropped." if threshold else "",
        "The groups' models were then combined." if len(parts) > 1 else "",
        f"The model has {format_count(model.n_topics, 'topic')}.",
    )


def describe_model(model: TopicModel, parts: Mapping[str, TopicModel], noun: str) -> str:
    """Return the finding on the size of ``model`` and on the evidence for its topics."""
    sentences = [
        f"The model has {format_count(model.n_topics, 'topic')}, from",
        f"{_count_training_cells(parts):,} {noun} and {len(model.weights):,} genes.",
    ]
    if len(parts) > 1:
        shared_count = ((model.topics.filter(like="runs: ") > 0).sum(axis=1) > 1).sum()
        shared = f", which share {shared_count} topics" if shared_count else ""
        sentences.append(f"It combines {join_names(parts)}{shared}.")
    if model.n_topics > 1:
        support = model.topics["support"].median()
        sentences.append(f"The typical topic was found by {support:.0%} of the runs.")
    if "replication" in model.topics:
        replication = model.topics["replication"].median()
        sentences.append(f"Its replication in independent fits is {replication:.2f}.")
    return join_sentences(*sentences, *model.info["notes"])


def describe_held_out_fit(held_out_fit: float, training_fit: float) -> str:
    """Compare the median fit of the held-out cells with that of the training cells."""
    is_similar = held_out_fit > training_fit - MAX_HELD_OUT_FIT_LOSS
    return (
        "The topics describe the cells that were left out of training "
        f"{'about as well as' if is_similar else 'less well than'} the others (a median fit of "
        f"{held_out_fit:.2f} against {training_fit:.2f}, where 1 is perfect)."
    )


def describe_split_figure(group: str) -> str:
    """Return the caption of `pl.topic_splits` for one training ``group``."""
    subject = "Topics" if group == "all" else f"Topics in {group}"
    return f"{subject} at each K. Thicker lines are topics that more cells use."


def describe_sensitivity_figure(run_count: int) -> str:
    """Return the caption of `pl.sensitivity`, whose fits have ``run_count`` runs."""
    return (
        f"Number of topics as one setting changes. Each fit has {run_count} runs, so it can differ "
        "from the model's own number."
    )
