"""Reproducible LDA from counts to a model."""

from collections.abc import Iterable
from dataclasses import replace
from importlib.metadata import version
from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from ..columns import encode_levels
from ..consensus.cell_order import hash_genes
from ..consensus.corpus import Corpus
from ..consensus.measures import repeatability
from ..consensus.methods import get_method
from ..consensus.settings import Preset
from ..consensus.topics import Consensus, find_consensus, find_used_topics, make_single_topic
from ..consensus.topyfic import trim_weights
from ..errors import InputError, issue_warning
from ..io.counts import Counts
from ..io.files import PathLike
from ..lda.variational import Run
from ..pp.genes import find_gene_aliases
from ..pp.structure import compute_spectrum
from .gene_levels import GeneLevels, measure_levels
from .model import TopicModel
from .training import Training, prepare_training
from .training_cells import TrainingCells

_AUTO_RUNS = (20, 40, 80, 160)
_PACKAGES = ("topyfic_lib", "numpy", "scipy", "numba", "scikit-learn", "leidenalg", "anndata")


def fit(
    adata: AnnData,
    k: int | Literal["auto"] = "auto",
    *,
    n_runs: int | Literal["auto"] | None = None,
    seed: int = 0,
    genes: Iterable[str] | None = None,
    exclude_genes: str | Iterable[str] | None = None,
    preset: Preset = "default",
    batch: str | None = None,
    condition: str | None = None,
    donor: str | None = None,
    normalise_by: str | None = None,
    n_jobs: int = -1,
    progress: bool = True,
    cache: PathLike | None = None,
    scheduler: str | None = None,
    **settings: Any,
) -> TopicModel:
    """Fit LDA to many subsamples of the cells, and return the consensus topics.

    Parameters
    ----------
    adata
        Cells x genes raw counts. It is not changed.
    k
        The number of topics, or ``"auto"`` for the number that `select_k` recommends. The model has
        fewer than ``k`` topics if no more distinct ones stand above the noise. Under the paper's
        preset, ``k`` is the number of topics in each run, and the model can have more or fewer.
    n_runs
        The number of LDA runs: by default 20, or 100 under the paper's preset. ``"auto"`` starts
        with 20 runs and doubles them, up to 160, until two halves of the runs give the same topics.
    seed
        Random seed. The same seed gives the same model. Under the default preset, that holds in any
        order of the cells and genes.
    genes
        Use only these genes. The others are removed before normalisation.
    exclude_genes
        Leave these genes out. Each entry is a gene's name or id, or one of the groups
        ``"mitochondrial"``, ``"ribosomal"``, ``"ribosomal pseudogenes"``, ``"sex"``,
        ``"haemoglobin"``, ``"immunoglobulin"`` and ``"t cell receptor"``.
    preset
        ``"default"`` is this library's method, and ``"paper"`` is Topyfic's.
    batch
        The column of ``obs`` that names each cell's batch, such as the sample or the donor. By
        default the batch's effect on each gene is divided out while the topics are learnt, so that
        the batches share topics. A strong response that several batches have in common, such as
        that to a treatment, is kept. Under the paper's preset each batch is trained separately, and
        the runs are pooled through Harmony.
    condition
        The column of ``obs`` that you plan to compare; give it together with ``batch``. You are
        warned if one of its levels consists of a single batch. It has no influence on the topics,
        as a later test of it would then be invalid.
    donor
        The column of ``obs`` that identifies the donor or animal. With three donors or more, a gene
        that only one donor expresses is not reported as a gene of a topic. Each topic is also
        sought in separate halves of the donors, and with six donors or more that is its
        ``replication``. The default is a column named donor, mouse, animal, individual, patient,
        subject or sample that has at least three levels, or else ``batch``.
    normalise_by
        The column of ``obs`` that names each cell's dataset, if PFlog1pPF (the paper's
        normalisation) is to be applied to each dataset separately.
    n_jobs
        The number of threads; -1 uses every available core. It does not change the result.
    progress
        Show the progress of any step that takes more than a second.
    cache
        A directory in which each run is stored as it finishes. A later call then makes only the
        runs that are missing.
    scheduler
        The address of a Dask scheduler, whose workers then make the runs.
    **settings
        Any field of `Settings`.

    Returns
    -------
    TopicModel
        The model, with its topics numbered from the most used to the least. Printing it shows how K
        was chosen, and ``model.topics`` has the evidence for each topic.

    Examples
    --------
    >>> model = tf.fit(adata, exclude_genes=["mitochondrial", "sex"])
    >>> participation = model.transform(adata)
    """
    requested_k = None if k == "auto" else k
    with prepare_training(
        adata,
        requested_k,
        _AUTO_RUNS[-1] if n_runs == "auto" else n_runs,
        seed=seed,
        genes=genes,
        exclude_genes=exclude_genes,
        preset=preset,
        batch=batch,
        condition=condition,
        donor=donor,
        normalise_by=normalise_by,
        n_jobs=n_jobs,
        progress=progress,
        cache=cache,
        scheduler=scheduler,
        **settings,
    ) as training:
        corpus, runner, info = training.corpus, training.runner, training.info
        requested_k, notes = corpus.method.resolve_k(corpus, requested_k, seed, runner)
        consensus, seeds = _fit_consensus(
            training, requested_k, notes, until_agreed=n_runs == "auto"
        )
        if len(consensus.weights) > 1:
            consensus = corpus.method.add_evidence(corpus, consensus, requested_k)
        elif requested_k != 1 and notes:
            issue_warning(notes[-1])
        if consensus.replication_unit:
            info["replication_unit"] = consensus.replication_unit
        info.update(k=int(requested_k or len(consensus.weights)), n_runs=len(seeds), seeds=seeds)
        info.update(notes=notes, versions={name: version(name) for name in _PACKAGES})
        model = _build_model(corpus, consensus, info)
        model, participation = drop_unused_topics(
            model, corpus.counts, corpus.settings.min_participation
        )
        if model.tests_genes:
            model = replace(model, gene_levels=_measure_gene_levels(corpus, participation))
    gene_hashes = pd.Series(hash_genes(model.genes.index), model.genes.index)
    return replace(
        model,
        topics=model.topics.assign(origin=model.topics.index),
        training_cells={"all": TrainingCells(training.cell_hashes, gene_hashes)},
    )


def _fit_consensus(
    training: Training, k: int | None, notes: list[str], *, until_agreed: bool
) -> tuple[Consensus, list[int]]:
    """Return the consensus and the seeds of its runs, and add to ``notes``."""
    corpus, runner, seeds, *_ = training
    if (topic_count := corpus.get_run_topic_count(k)) == 1:
        return make_single_topic(corpus), []
    runs: list[Run] = []
    for total in _AUTO_RUNS if until_agreed else [len(seeds)]:
        runs += runner.fit_runs(corpus, topic_count, seeds[len(runs) // corpus.n_trainings : total])
        if until_agreed:
            halves = runs[: len(runs) // 2], runs[len(runs) // 2 :]
            first, second = (find_used_topics(corpus, half, k).participation for half in halves)
            agreement = repeatability(first, second)
            if agreement == 1 or total == _AUTO_RUNS[-1]:
                notes.append(f"At {total} runs, their two halves shared {agreement:.0%} of topics.")
                break
    consensus = find_consensus(corpus, runs, k)
    if consensus.note:
        notes.append(consensus.note)
    return consensus, seeds[:total]


def _build_model(corpus: Corpus, consensus: Consensus, info: dict[str, Any]) -> TopicModel:
    """Extend the consensus to all genes and cells, and name its rows and columns."""
    weights = corpus.method.extend_weights(corpus, consensus.weights)
    var, settings = corpus.counts.var, corpus.settings
    names = pd.Index([f"topic{i + 1}" for i in range(len(weights))])
    genes = pd.DataFrame({"scale": corpus.scale}, index=pd.Index(list(var.index)))
    if (alias := find_gene_aliases(var)) is not None:
        genes["alias"] = alias
    topics = consensus.evidence.set_axis(names)
    if len(consensus.members) > 1:
        trainings = encode_levels(corpus.counts.obs.iloc[corpus.sample], info["batch"])[1]
        topics[list("runs: " + trainings)] = consensus.members.T
    else:
        topics["runs: all"] = consensus.members[0]
    table = pd.DataFrame(weights.T, genes.index, names)
    model = TopicModel(table, genes, topics, settings, info, corpus.normaliser.factors)
    if consensus.projection is None or not np.array_equal(weights, consensus.weights):
        return model
    return replace(
        model,
        inference_method="topyfic",
        trimmed=trim_weights(table, settings.trim),
        projection=pd.DataFrame(consensus.projection.T, table.index, names),
        topics=topics.assign(
            prior=settings.schedule.get_priors(corpus.get_run_topic_count(info["k"]))[0]
        ),
    )


def _measure_gene_levels(corpus: Corpus, participation: pd.DataFrame) -> GeneLevels:
    sample = corpus.counts.select_cells(corpus.sample)
    X = corpus.normaliser.remove_batch_effects(sample.load_matrix(), corpus.sample)
    axes = corpus.axes if corpus.method.needs_spectrum else compute_spectrum(X).axes
    donors = None if corpus.donor is None else sample.obs[corpus.donor]
    return measure_levels(X, sample.var.index, participation.iloc[corpus.sample], axes, donors)


def drop_unused_topics(
    model: TopicModel, counts: Counts, min_participation: float
) -> tuple[TopicModel, pd.DataFrame]:
    """Drop topics whose mean participation in ``counts`` is under ``min_participation``.

    Returns the model, with its topics numbered from the most used, and the cells' participation.
    """
    participation = model.infer_participation(counts).participation
    mean = participation.mean()
    is_used = get_method(model.settings).mark_used_topics(
        participation.to_numpy(), min_participation
    )
    if not is_used.any():
        raise InputError(
            f"No topic has a mean participation of {min_participation}; lower min_participation."
        )
    if not is_used.all():
        model = model.select(list(mean.index[is_used]))
        participation = model.infer_participation(counts).participation
        mean = participation.mean()
    if model.trimmed is not None:
        model = replace(model, trimmed=trim_weights(model.trimmed, model.settings.trim))
    order = list(mean.sort_values(ascending=False, kind="stable").index)
    model = replace(model, topics=model.topics.assign(mean_participation=mean))
    model = model.select(order).rename("topic")
    return model, participation[order].set_axis(model.weights.columns, axis=1)
