"""A fitted set of topics, and its projection onto cells."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

from ..columns import get_column
from ..consensus.corpus import Normaliser, apply_gene_scale
from ..consensus.settings import Settings
from ..consensus.topyfic import compute_gene_probabilities, trim_weights
from ..errors import InputError, format_unknown_name_error, issue_warning, list_names
from ..io.counts import Counts, subsample_indices
from ..io.files import PathLike
from ..io.gene_matching import match_genes
from ..io.resolve import resolve_counts
from ..lda.kernel import Ints
from ..parallel.threads import use_threads
from ..pp.batches import shows_batch_effects
from ..pp.normalise import compute_depths, sum_by_group
from ..pp.structure import compute_spectrum
from .gene_levels import find_donor_column, measure_levels
from .inference import INFERENCE_METHODS, compute_cell_fit
from .parts import OPTIONAL_TABLES, ModelParts
from .store import write_model
from .training_cells import attach_training_groups, find_training_parts

Topic = str | int
# Fractions of a topic's weight in genes that the data lack.
_LOST_WEIGHT_WARNING, _MAX_LOST_WEIGHT = 0.25, 0.75


class Projection(NamedTuple):
    """The result of `TopicModel.project`."""

    participation: pd.DataFrame
    """Cells x topics; rows sum to 1."""
    fit: pd.Series
    """Per cell, from 0 to 1, how well the topics predict its counts. It is 1 if the cell's own
    other counts predict them no better. Cells of a kind that the model has never seen score
    clearly lower than held-out cells of the training data."""
    lost: pd.Series
    """Per topic, the share of its weight in genes that the data lack."""
    n_matched: int
    """How many of the model's genes the data have."""


@dataclass(frozen=True, repr=False, eq=False)
class TopicModel(ModelParts):
    """A set of consensus topics, with the genes and the normalisation that belong to them.

    You get a model from `fit`, `read_model` or `combine`. Its methods never change it; those that
    select or rename topics return a new model.

    Attributes
    ----------
    weights : pandas.DataFrame
        Genes x topics, untrimmed, in expected normalised counts.
    genes : pandas.DataFrame
        A row per gene. ``scale`` is the factor by which the gene's counts are multiplied when
        participation is estimated; a gene with 0 is not used for that. ``alias`` is its Ensembl id
        or its symbol, if the data had both.
    topics : pandas.DataFrame
        A row per topic, with the evidence for it. ``replication`` is the correlation between its
        matches in independent fits to two halves of the cells, which are whole donors if there are
        six or more. ``donor_replication`` is always between donors, if they are known. ``support``
        is the share of runs, each on a subsample of the cells, that found the topic, and
        ``tightness`` is the mean correlation of those runs' participation with the topic's own.
        ``mean_participation`` is over the training cells. ``origin`` says where the topic came
        from, and ``runs: <training>`` counts the topics of single runs that each training
        contributed to it. Models of the paper's preset have no replication, and imported models
        have ``origin`` but none of the evidence.
    settings : Settings
        The settings with which the model was made.
    info : dict
        How the model was fitted: ``preset``, ``k``, ``seed``, the runs' ``seeds``, ``n_runs``,
        ``n_cells``, their mean ``depth``, package ``versions``, ``notes``, and the columns that
        were given to `fit` as ``batch``, ``condition`` and ``normalise_by``. ``replication_unit``
        says whether ``replication`` is between halves of the "cells" or of the "donors".
    batch_factors : pandas.DataFrame or None
        Genes x batches, if `fit` divided batch effects out of the training counts.
    basis : pandas.DataFrame or None
        Genes x topics, only in default models that were saved in format 1 or 2. Such a model still
        estimates participation as it did then: it uses these weights, and subtracts
        ``topics["floor"]``.
    trimmed : pandas.DataFrame or None
        Genes x topics, in models of the paper's preset and Topyfic's own. These are the weights
        after all of Topyfic's trimming steps that the model has been through.
    projection : pandas.DataFrame or None
        Genes x topics, in the same models. This is the untrimmed table from which Topyfic estimates
        participation, under the prior in ``topics["prior"]``.
    gene_levels : GeneLevels or None
        Each gene's expression level in each topic and its precision, which the tests of genes need.
        Default models have it; for others, see `measure_genes`.
    divides_batches : bool
        True for a model that was saved in format 1. Such a model also divides ``batch_factors`` out
        of new cells, if their counts show that they belong to the training batches.
    inference_method : str
        How `transform` estimates participation: "lda" from ``weights``, "topyfic" from
        ``projection``, "cnmf" as cNMF's usages, or "basis" from ``basis``.
    training_cells : dict
        Hashes of the counts of the training cells, for each model that `combine` joined. With them,
        `transform` notes in its result's ``attrs`` which cells a test of conditions must leave out.

    Examples
    --------
    >>> participation = model.transform(adata)
    >>> evidence = model.topics[["replication", "support"]]
    >>> heaviest = model.weights["topic1"].nlargest(10)
    """

    @classmethod
    def from_weights(cls, weights: pd.DataFrame, settings: Settings, origin: str) -> Self:
        """Make a model from gene weights that were computed elsewhere.

        Parameters
        ----------
        weights
            Genes x topics, on the scale of counts. Rows with the same gene name are summed.
        settings
            These decide how counts are normalised and how weights are trimmed. Under the paper's
            settings the table is taken as untrimmed, and is trimmed as Topyfic does when it builds
            and filters a model.
        origin
            Where the weights came from, for ``topics["origin"]`` and for error messages.

        Returns
        -------
        TopicModel
            A model with one topic for each column.

        Examples
        --------
        >>> table = model.weights.round()
        >>> imported = tf.TopicModel.from_weights(table, tf.Settings(), "a colleague's table")
        """
        values = weights.to_numpy(dtype=float)
        if not values.size or not np.isfinite(values).all() or (values < 0).any():
            raise InputError(f"{origin}: gene weights must be numbers, none missing or negative.")
        if not values.sum(axis=0).all() or weights.columns.has_duplicates:
            raise InputError(f"{origin}: every topic needs its own name and some weight.")
        table = pd.DataFrame(values, weights.index.astype(str), weights.columns.astype(str))
        table = table.groupby(level=0, sort=False).sum().rename_axis(index=None, columns=None)
        topics = pd.DataFrame({"origin": origin}, index=table.columns)
        model = cls(table, pd.DataFrame({"scale": 1.0}, index=table.index), topics, settings)
        if settings.consensus != "paper":
            return model
        return replace(
            model,
            trimmed=trim_weights(trim_weights(table, settings.trim), settings.trim),
            projection=pd.DataFrame(compute_gene_probabilities(table.to_numpy().T).T, *table.axes),
            topics=topics.assign(prior=settings.schedule.get_priors(model.n_topics)[0]),
            inference_method="topyfic",
        )

    def __repr__(self) -> str:
        head = f"TopicModel: {self.n_topics} topics x {len(self.weights):,} genes"
        return "\n".join([head, *self.info.get("notes", [])])

    @property
    def n_topics(self) -> int:
        """N, the number of consensus topics."""
        return self.weights.shape[1]

    @cached_property
    def gene_weights(self) -> pd.DataFrame:
        """Genes x topics weights, trimmed as in the paper: all but the heaviest genes get 1/N."""
        if self.trimmed is not None:
            return self.trimmed
        return trim_weights(self.weights, self.settings.trim, inclusive=True)

    @property
    def tests_genes(self) -> bool:
        """Whether genes are compared by a test, and not by the paper's MA rule."""
        return self.gene_levels is not None or self.info.get("preset") == "default"

    @property
    def compared_weights(self) -> pd.DataFrame:
        """The genes x topics values that `differential_genes` compares.

        These are counts per million if the model has ``gene_levels``, and else `gene_weights`.
        """
        return self.gene_weights if self.gene_levels is None else self.gene_levels.level

    def measure_genes(self, adata: AnnData, *, donor: str | None = None, n_jobs: int = -1) -> Self:
        """Measure each gene's expression level in each topic, so that genes can be tested.

        `fit` does this for a default model. Call it for a model that was saved in format 1, or to
        test the genes of any model in other cells.

        Parameters
        ----------
        adata
            Cells x genes raw counts. It is not changed.
        donor
            The column of ``obs`` that identifies the donor, as in `fit`.
        n_jobs
            The number of threads; -1 uses every available core. It does not change the result.

        Returns
        -------
        TopicModel
            A model with the same topics and new ``gene_levels``.

        Examples
        --------
        >>> females = adata[adata.obs["sex"] == "F"]
        >>> table = tf.tl.topic_genes(model.measure_genes(females, donor="mouse"), "topic1")
        """
        counts = resolve_counts(adata)
        counts = counts.select_cells(subsample_indices(len(counts), self.settings.max_cells))
        donor = donor or find_donor_column(counts.obs)
        donors = None if donor is None else get_column(counts.obs, donor)
        with threadpool_limits(1), use_threads(n_jobs):
            participation = self.infer_participation(counts).participation
            X = counts.transform_genes(
                match_genes(self.genes, counts.var).align_columns, self.genes
            ).load_matrix()
            has_counts = compute_depths(X) > 0
            X, donors = X[has_counts], None if donors is None else donors[has_counts]
            axes = compute_spectrum(X).axes
            levels = measure_levels(X, self.genes.index, participation[has_counts], axes, donors)
            return replace(self, gene_levels=levels)

    def topic(self, topic: Topic) -> str:
        """Look up the name of a topic.

        Parameters
        ----------
        topic
            A name, or a position counted from 1.

        Returns
        -------
        str
            The topic's name. If the model has no such topic, the error lists those that it has.

        Examples
        --------
        >>> model.topic(2)
        'topic2'
        """
        names = self.weights.columns
        if isinstance(topic, str) and topic in names:
            return topic
        if isinstance(topic, int | np.integer) and 1 <= topic <= len(names):
            return str(names[int(topic) - 1])
        raise InputError(format_unknown_name_error("topic", topic, names))

    def select(self, topics: Sequence[Topic]) -> Self:
        """Keep some of the topics, or put them in another order.

        Parameters
        ----------
        topics
            Names, or positions counted from 1, in the new order.

        Returns
        -------
        TopicModel
            A new model with only these topics. Its participation sums to 1 over them.

        Examples
        --------
        >>> model.select(["topic3", "topic1"]).n_topics
        2
        """
        names = [self.topic(topic) for topic in topics]
        if len(set(names)) < len(names):
            raise InputError(f"A topic is listed twice among {list_names(names)}.")
        return self._select_topics(dict(zip(names, names, strict=True)))

    def _select_topics(self, names: dict[str, str]) -> Self:
        """Keep the topics that are keys of ``names``, in that order, under their new names."""
        tables = {name: getattr(self, name) for name in ("weights", *OPTIONAL_TABLES)}
        return replace(
            self,
            topics=self.topics.loc[list(names)].rename(index=names),
            gene_levels=self.gene_levels and self.gene_levels.select_topics(names),
            **{k: x[list(names)].rename(columns=names) for k, x in tables.items() if x is not None},
        )

    def rename(self, names: Mapping[Any, str] | str) -> Self:
        """Give topics new names.

        Parameters
        ----------
        names
            The new name of each topic that is to change, by its present name or its position
            counted from 1. A single string is a prefix, after which all topics are numbered.

        Returns
        -------
        TopicModel
            A new model with the same topics in the same order.

        Examples
        --------
        >>> named = model.rename({tf.tl.find_topic(model, ["Apoe", "Cst7", "Lpl"]): "DAM"})
        >>> model.rename("microglia").topic(1)
        'microglia1'
        """
        if isinstance(names, str):
            names = {i + 1: f"{names}{i + 1}" for i in range(self.n_topics)}
        new = {self.topic(old): name for old, name in names.items()}
        renamed = pd.Index([new.get(old, old) for old in self.weights.columns])
        if renamed.has_duplicates:
            duplicates = renamed[renamed.duplicated()]
            raise InputError(f"Two topics would both be called {list_names(duplicates)}.")
        return self._select_topics(dict(zip(self.weights.columns, renamed, strict=True)))

    def transform(self, adata: AnnData, *, n_jobs: int = -1) -> pd.DataFrame:
        """Estimate each cell's participation in the topics.

        The cells need not be those that the model was trained on, as genes are matched by name.
        Batch effects are not divided out, because that would also erase real differences between
        donors.

        Parameters
        ----------
        adata
            Cells x genes raw counts. It is not changed.
        n_jobs
            The number of threads; -1 uses every available core. It does not change the result.

        Returns
        -------
        pandas.DataFrame
            Cells x topics participation. Each row sums to 1. A cell without counts in the model's
            genes gets equal participation in all topics.

        Examples
        --------
        >>> participation = model.transform(adata)
        """
        with use_threads(n_jobs):
            return self.infer_participation(resolve_counts(adata)).participation

    def project(self, adata: AnnData, *, n_jobs: int = -1) -> Projection:
        """Estimate participation as `transform` does, and report how well the model suits the data.

        Parameters
        ----------
        adata
            Cells x genes raw counts. It is not changed.
        n_jobs
            The number of threads; -1 uses every available core. It does not change the result.

        Returns
        -------
        Projection
            A named tuple. ``participation`` is cells x topics. ``fit`` says for each cell, from 0
            to 1, how well the topics predict its counts; cells of a kind that the model has never
            seen score clearly lower than held-out cells of the training data. ``lost`` is the share
            of each topic's weight in genes that the data lack, and ``n_matched`` is the number of
            the model's genes that the data have.

        Examples
        --------
        >>> projection = model.project(adata)
        >>> fit_by_type = projection.fit.groupby(adata.obs["cell_type"], observed=True).median()
        """
        with use_threads(n_jobs):
            return self.infer_participation(resolve_counts(adata), score=True)

    def annotate(self, adata: AnnData, key: str = "topics", *, overwrite: bool = False) -> None:
        """Store participation and gene weights in an AnnData, for use with scanpy.

        Participation goes to ``obsm[key]`` and to one column of ``obs`` for each topic. Gene
        weights go to ``varm[key]``, where genes that the model lacks get 0. This is the only call
        of the library that changes ``adata``.

        Parameters
        ----------
        adata
            Cells x genes raw counts.
        key
            The name in ``obsm`` and ``varm``; give each model its own. If ``obs`` already has other
            values under the name of a topic, the new columns are called ``<key>_<topic>``.
        overwrite
            Replace values that are already there. Without this, nothing in ``adata`` is ever lost.

        Examples
        --------
        >>> model.annotate(adata)
        >>> model.select([1, 2]).annotate(adata, key="two")
        >>> list(adata.obsm)
        ['topics', 'two']
        """
        participation = self.transform(adata)
        target = match_genes(self.genes, adata.var).reference_indices
        values = np.vstack([self.gene_weights, np.zeros(self.n_topics)])[target]
        weights = pd.DataFrame(values, adata.var_names, self.weights.columns)

        def find_conflicts(container: Any, new: Mapping[str, Any]) -> list[str]:
            existing = [] if overwrite else [name for name in new if name in container]
            return [name for name in existing if not np.array_equal(container[name], new[name])]

        columns = dict(participation.items())
        if find_conflicts(adata.obs, columns):
            columns = dict(participation.add_prefix(f"{key}_").items())
        conflicts = find_conflicts(adata.obsm, {key: participation})
        conflicts += find_conflicts(adata.varm, {key: weights})
        conflicts += find_conflicts(adata.obs, columns)
        if conflicts:
            raise InputError(
                f"adata already holds other values under {list_names(dict.fromkeys(conflicts))}. "
                "Give this model its own `key`, or pass overwrite=True."
            )
        adata.obsm[key], adata.varm[key] = participation, weights
        adata.obs[list(columns)] = participation.to_numpy()

    def save(self, path: PathLike) -> None:
        """Write the model to one h5ad file, which `read_model` opens.

        Parameters
        ----------
        path
            The file to write. An existing file is replaced, and missing directories are created.

        Examples
        --------
        >>> model.save("model.h5ad")
        """
        write_model(self, path)

    def infer_participation(
        self, counts: Counts, *, score: bool = False, warn_empty: bool = True
    ) -> Projection:
        """Estimate participation a chunk of cells at a time, for `transform` and `project`.

        :meta private:

        Parameters
        ----------
        counts
            The raw counts, in the library's internal form.
        score
            Also compute each cell's ``fit``. Without this it is left at 0.
        warn_empty
            Warn of cells that have no counts in the model's genes.

        Returns
        -------
        Projection
            As for `project`.
        """
        match, info = match_genes(self.genes, counts.var), self.info
        weights = self.weights.to_numpy().T
        scale = self.genes["scale"].to_numpy() * match.is_matched
        lost = self._compute_lost_weight(match.is_matched, counts.var.index)
        infer_cells = INFERENCE_METHODS[self.inference_method](self, scale, float(lost.median()))
        counts = counts.transform_genes(match.align_columns, self.genes)
        parts = self.training_cells if len(self.training_cells) > 1 else {}
        depth = info.get("depth", 0) * weights[:, match.is_matched].sum() / weights.sum()
        columns = info.get("batch"), info.get("normalise_by")
        factors = self.batch_factors if self._is_from_training_batches(counts) else None
        normalise = Normaliser(counts, self.settings, depth, factors, *columns)
        matched_weights = weights[:, match.is_matched] + 1e-12

        def process_chunk(raw: csr_matrix, cells: Ints) -> NDArray[np.float64]:
            X = apply_gene_scale(normalise(raw, cells), scale)
            shares, depths = np.array(infer_cells(X), float), compute_depths(X)
            shares[depths == 0] = 1
            shares /= shares.sum(axis=1, keepdims=True)
            fit, part_indices = np.zeros(len(depths)), find_training_parts(raw, parts)
            if score:
                matched_shares = shares * matched_weights.sum(axis=1) / weights.sum(axis=1)
                matched_shares /= matched_shares.sum(axis=1, keepdims=True)
                raw = raw if match.is_matched.all() else raw[:, match.is_matched]
                fit = compute_cell_fit(raw, matched_weights, matched_shares)
            return np.column_stack([shares, part_indices, fit, depths])

        values = np.vstack(list(counts.map_chunks(process_chunk, "Inferring participation")))
        if warn_empty and (empty_count := np.sum(values[:, -1] == 0)):
            issue_warning(
                f"{empty_count} cells have no counts in the model's genes; topics are equal there."
            )
        participation = pd.DataFrame(values[:, :-3], counts.obs.index, self.weights.columns)
        if parts:
            attach_training_groups(
                participation, pd.Series(values[:, -3]).map(dict(enumerate(parts)))
            )
        fit = pd.Series(values[:, -2], counts.obs.index, name="fit")
        return Projection(participation, fit, lost, int(match.is_matched.sum()))

    def _is_from_training_batches(self, counts: Counts) -> bool:
        """Return whether cells that are labelled as training batches also show their effects."""
        factors, batch = self.batch_factors, self.info.get("batch")
        if not self.divides_batches or factors is None or batch not in counts.obs:
            return False
        batches = factors.columns.get_indexer(pd.Index(counts.obs[batch].astype(str)))
        cells = np.flatnonzero(batches >= 0)
        cells = cells[subsample_indices(len(cells), 5000)]
        if not len(cells):
            return False
        groups, batch_indices = pd.factorize(batches[cells])
        sample = counts.select_cells(cells)
        X = sample.load_matrix()
        shares = (self.weights / self.weights.sum()).to_numpy()
        theta = replace(self, divides_batches=False).infer_participation(sample).participation
        expected = theta.mul(compute_depths(X), axis=0).groupby(groups).sum().to_numpy() @ shares.T
        observed = sum_by_group(X, groups)
        shifts = factors.to_numpy().T[batch_indices]
        genes = observed.any(axis=0)
        return shows_batch_effects(observed[:, genes], expected[:, genes], shifts[:, genes])

    def _compute_lost_weight(
        self, is_matched: NDArray[np.bool_], query_genes: pd.Index
    ) -> pd.Series:
        scaled = self.weights.mul(self.genes["scale"], axis=0)
        lost = (scaled[~is_matched].sum() / scaled.sum()).rename("lost")
        if not is_matched.any() or lost.median() > _MAX_LOST_WEIGHT:
            raise InputError(
                f"The data and the model have {is_matched.sum() or 'no'} genes in common, with "
                f"{1 - lost.median():.0%} of a typical topic's weight: too little to project. The "
                f"model has {list_names(self.genes.index, 3)}; the data have "
                f"{list_names(query_genes, 3)}."
            )
        if lost.max() > _LOST_WEIGHT_WARNING:
            largest_losses = lost[lost > _LOST_WEIGHT_WARNING].sort_values(ascending=False)
            shares = list_names(f"{name}: {share:.0%}" for name, share in largest_losses.items())
            issue_warning(f"The data lack genes that carry much of some topics' weight ({shares}).")
        return lost
