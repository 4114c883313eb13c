"""Automatic topic names from known programs and cell type labels, or else from top genes."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import hypergeom

from ..columns import get_column
from ..errors import InputError
from ..genesets.programs import known_programs
from ..io.gene_matching import normalise_gene_names
from ..io.samples import CELL_TYPE_COLUMN
from ..model.gene_levels import find_donor_column
from ..model.model import TopicModel
from ..pp.gene_groups import GENE_GROUPS
from ..pp.genes import match_gene_pattern
from .differences import differential_genes, has_topic_genes, mark_differential_genes
from .genes import cap_nonsignificant_ratios, compute_weight_ratios, get_gene_symbols
from .report import find_dominant_samples
from .traits import align_obs, compute_peak_participation, mean_participation

_TOP_GENE_COUNT = 50  # distinctive genes that are compared with a program
_RANK_WEIGHTS = 1 / (np.arange(_TOP_GENE_COUNT) + 10)  # the first ten have two fifths of the total
_MIN_OVERLAP = 4
_MAX_P_VALUE = 1e-4  # allows for testing about 50 programs
_MIN_EXPRESSED_FRACTION = 1e-4  # of a topic's weight, for a gene to count as highly expressed
_MIN_LABEL_PARTICIPATION = 0.25  # mean participation in the labelled cell type
_MIN_LABEL_RATIO = 2  # of that mean to the mean in the next highest cell type
_MIN_IDENTITY_PARTICIPATION = 0.7  # that an identity topic reaches in the cells of its type
NO_PROGRAM = "Its genes match no known program."


class _TopicName(NamedTuple):
    name: str
    kind: str
    evidence: str
    score: float = 0
    donor: str = ""
    unknown_program: bool = False


def name_topics(
    model: TopicModel,
    participation: pd.DataFrame | None = None,
    obs: pd.DataFrame | None = None,
    *,
    cell_type: str | None = None,
    donor: str | None = None,
    markers: Mapping[str, Sequence[str]] | None = None,
) -> pd.DataFrame:
    """Give each topic a short name and a kind, with the evidence for them.

    A topic is named after a program of `genesets.known_programs` if that program's genes rank at
    its top. It is named after one of your cell types if its participation is high in those cells
    and low in the others. With weaker evidence, the name is the topic's three most distinctive
    genes. A topic that differs from another only in its mitochondrial genes is called technical.

    Parameters
    ----------
    model
        Any topic model.
    participation, obs
        Cells x topics and the cells' annotation. Without them, only the genes are used.
    cell_type, donor
        Columns of ``obs``. By default they are detected by their conventional names.
    markers
        Your own marker genes by cell type, which take precedence over the packaged ones.

    Returns
    -------
    pandas.DataFrame
        By topic, a unique ``name``, the ``evidence`` in words, and a ``kind``: "identity" for a
        cell type, "activity" for a program that cells add to their identity, "technical", or "one
        donor's" with that donor in brackets. ``donor`` is that donor or an empty string, and
        ``unknown_program`` is True for a topic that is named after its leading genes.

    Examples
    --------
    >>> names = tf.tl.name_topics(model, participation, adata.obs)
    >>> named = model.rename(names["name"].to_dict())
    """
    if participation is None and obs is not None:
        raise InputError("name_topics requires participation when obs is given.")
    ratios = compute_weight_ratios(model)
    if model.n_topics == 1:
        ratios.iloc[:, 0] = 0.0  # no gene is distinctive without other topics
    scores = cap_nonsignificant_ratios(model, ratios).reset_index(drop=True)
    ratios = ratios.reset_index(drop=True)
    genes = get_gene_symbols(model)
    programs = _select_programs(model, markers or {})
    identity_programs = programs[programs["kind"] == "identity"]
    constitutive_names = programs.index[programs["constitutive"].eq(True)]
    means = pd.DataFrame()
    dominant_donors = pd.Series()
    if participation is not None and obs is not None:
        obs = align_obs(participation, obs)
        cell_type_columns = obs.columns[obs.columns.astype(str).str.fullmatch(CELL_TYPE_COLUMN)]
        if label := cell_type or next(iter(cell_type_columns), None):
            has_label = get_column(obs, label).notna() & (obs[label] != "unknown")
            means = mean_participation(participation[has_label], obs[has_label], label)
        if donor := donor or find_donor_column(obs):
            dominant_donors = find_dominant_samples(participation, obs, donor)
    n_expressed = int((model.weights.sum(axis=1) >= 10).sum())
    peaks = pd.Series() if participation is None else compute_peak_participation(participation)
    mitochondrial_copies = _find_mitochondrial_copies(model)
    topic_names = {}
    for topic in scores:
        top_scores = _select_top_scores(scores[topic])
        program_name = _derive_name_from_program(top_scores.index, genes, programs, n_expressed)
        if program_name is None or program_name.name in constitutive_names:
            # A marker whose level varies between samples fails the gene test, but still identifies
            # the cell type. An activity could be donor-specific, so it requires the test.
            untested_indices = _select_top_scores(ratios[topic]).index
            type_name = _derive_name_from_program(
                untested_indices, genes, identity_programs, n_expressed
            )
            if type_name and (program_name is None or type_name.score > program_name.score):
                caution = "This is by their weights alone, as their levels vary between samples."
                program_name = type_name._replace(evidence=f"{type_name.evidence} {caution}")
        name = _derive_name_from_label(means.get(topic), program_name) or program_name
        if name is None:
            peak = None if participation is None else get_column(peaks.to_frame().T, topic).item()
            name = _derive_name_from_top_genes(top_scores, genes, peak)
        if topic in mitochondrial_copies and name.kind != "technical":
            evidence = (
                "It differs from the most similar topic almost only in its mitochondrial genes. "
                "The two are one program, in cells of different quality."
            )
            name = _TopicName(f"{name.name} (mitochondrial)", "technical", evidence)
        if topic in dominant_donors:
            donor_id = dominant_donors[topic]
            name_evidence = NO_PROGRAM if name.unknown_program else name.evidence
            evidence = f"{name_evidence} Most of its cells come from {donor} {donor_id}."
            name = name._replace(
                kind=f"one donor's ({donor_id})", evidence=evidence, donor=str(donor_id)
            )
        topic_names[topic] = name
    table = pd.DataFrame(topic_names.values(), scores.columns.rename("topic"))
    # Of several topics with one name, the highest-scoring keeps it and the others append a gene.
    is_duplicate = table.sort_values("score", ascending=False, kind="stable")["name"].duplicated()
    for topic, text in table["name"][is_duplicate].items():
        gene = next((x for x in genes[scores[topic].nlargest(4).index] if x not in text), topic)
        table.loc[topic, "name"] = f"{text} ({gene})"
    table["name"] += (" (" + table.index + ")").where(table["name"].duplicated(), "")
    return table.drop(columns="score")


def _select_top_scores(scores: pd.Series) -> pd.Series:
    """Return the `_TOP_GENE_COUNT` highest ``scores``, without those that are not positive."""
    top_scores = scores.nlargest(_TOP_GENE_COUNT)
    return top_scores[top_scores > 0]


def _find_mitochondrial_copies(model: TopicModel) -> list[str]:
    """Return the topics that differ from their nearest topic mainly by more mitochondrial RNA."""
    if model.gene_levels is None or not has_topic_genes(model):
        return []
    level = model.gene_levels.level.fillna(0)
    is_mito = pd.Series(
        match_gene_pattern(model.genes, GENE_GROUPS["mitochondrial"]), model.genes.index
    )
    mito_levels = level[is_mito].sum()
    correlations = np.sqrt(level[~is_mito]).corr().fillna(0)
    copies = []
    for topic in level:
        nearest_topic = str(correlations[topic].drop(topic).idxmax())
        if mito_levels[topic] > 2 * mito_levels[nearest_topic]:
            table = differential_genes(model, topic, nearest_topic)
            is_mito_difference = is_mito[table.index[mark_differential_genes(table)]]
            if is_mito_difference.sum() >= max(0.8 * len(is_mito_difference), 3):
                copies.append(str(topic))
    return copies


def _select_programs(model: TopicModel, markers: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    """Return the programs that can apply, each with a mask of the model's genes."""
    genes = normalise_gene_names(get_gene_symbols(model))

    def mark_genes(names: Sequence[str]) -> NDArray[np.bool_]:
        return genes.isin(normalise_gene_names(pd.Index(list(names), dtype=object)))

    is_expressed = (model.weights / model.weights.sum() >= _MIN_EXPRESSED_FRACTION).to_numpy()

    def is_applicable(required_genes: Sequence[str]) -> bool:
        return not required_genes or is_expressed[mark_genes(required_genes)].sum(axis=0).max() >= 3

    programs = known_programs()
    programs = programs[[is_applicable(required_genes) for required_genes in programs["needs"]]]
    masks = []
    for program in programs.itertuples():
        if program.group:
            masks.append(match_gene_pattern(model.genes, GENE_GROUPS[program.group]))
        else:
            masks.append(mark_genes(program.genes))
    user_programs = pd.DataFrame({"kind": "identity", "about": "", "source": ""}, list(markers))
    masks.extend(mark_genes(marker_genes) for marker_genes in markers.values())
    return pd.concat([programs, user_programs]).assign(members=masks)


def _derive_name_from_program(
    top_indices: pd.Index, genes: pd.Index, programs: pd.DataFrame, n_expressed: int
) -> _TopicName | None:
    """Return the enriched program whose genes rank highest in ``top_indices``, or None."""
    candidates = []
    for program in programs.itertuples():
        ranks = np.flatnonzero(program.members[top_indices])
        program_size = program.members.sum()
        rank_score = _RANK_WEIGHTS[ranks].sum() / _RANK_WEIGHTS.sum()
        if not program.source:  # user-supplied markers, which may be only one or two genes
            is_enriched = program_size and len(ranks) > program_size / 2 and ranks[0] < 10
        else:
            p_value = hypergeom.sf(
                len(ranks) - 1, max(n_expressed, program_size), program_size, len(top_indices)
            )
            is_enriched = len(ranks) >= _MIN_OVERLAP and p_value < _MAX_P_VALUE
            # Top ranks are required too, because a large program overlaps any topic's top genes.
            is_enriched = (
                is_enriched
                and ranks[0] < 5
                and sum(ranks < 10) >= np.clip(program_size // 15, 2, 5)
            )
        if is_enriched:
            evidence = (
                f"Of its {len(top_indices)} most distinctive genes, {len(ranks)} are listed under "
                f"{program.Index}, such as {', '.join(genes[top_indices[ranks[:4]]])} "
                f"({program.source or 'your markers'})."
            )
            score = rank_score
            if program.kind == "identity":
                # A cell type outranks its constitutive programs, as B cells do MHC class II.
                score *= 2
            if not program.source:
                score += 1
            candidates.append(_TopicName(program.Index, program.kind, evidence, score))
    return max(candidates, key=lambda name: name.score, default=None)


def _derive_name_from_label(
    means: pd.Series | None, program_name: _TopicName | None
) -> _TopicName | None:
    """Return the cell type with the dominant mean, unless the topic is a known activity in it."""
    if means is None or len(means) < 2:
        return None
    (label, highest_mean), (_, second_mean) = means.nlargest(2).items()
    if highest_mean < max(_MIN_LABEL_PARTICIPATION, _MIN_LABEL_RATIO * second_mean):
        return None
    if (
        program_name
        and program_name.kind != "identity"
        and highest_mean < _MIN_IDENTITY_PARTICIPATION
    ):
        return None
    evidence = (
        f"It explains {highest_mean:.0%} of the counts of the cell type {label}, and at most "
        f"{second_mean:.0%} in any other type."
    )
    name = f"{label} cells" if len(str(label)) <= 3 else str(label)
    return _TopicName(name, "identity", evidence, 2 + highest_mean)


def _derive_name_from_top_genes(
    top_scores: pd.Series, genes: pd.Index, peak: float | None
) -> _TopicName:
    if top_scores.empty:
        return _TopicName("Mean profile", "identity", "No gene sets it apart.")
    if peak is None:
        is_identity = top_scores.head(10).median() >= 3
        reason = (
            f"Its leading genes are {'rare' if is_identity else 'also common'} in the other topics"
        )
    else:
        is_identity = peak >= _MIN_IDENTITY_PARTICIPATION
        reason = f"Its participation reaches about {peak:.0%}"
    kind = "identity" if is_identity else "activity"
    evidence = f"{NO_PROGRAM} {reason}, which suggests an {kind}."
    return _TopicName("+".join(genes[top_scores.index[:3]]), kind, evidence, unknown_program=True)
