"""Reporting what quality control removed."""

from collections.abc import Mapping

import pandas as pd
from anndata import AnnData

from ..pp.filters import Filters
from ..pp.limits import Limits
from .inputs import describe_omitted_features
from .words import format_count, format_reference, join_names, join_sentences

MAX_LOSS_FRACTION, MIN_GROUP_SIZE, MAX_LISTED_GROUPS = 0.2, 20, 4


def describe_heavy_losses(
    by_type: pd.DataFrame, by_sample: pd.DataFrame, subject: str = "Quality control removed"
) -> str:
    """Name the groups in two results of `Filters.losses` that lost much, if any did."""
    groups = pd.concat([by_type, by_sample.rename(index="the cells of sample {}".format)])
    is_heavy = (groups["share"] > MAX_LOSS_FRACTION) & (groups["cells"] >= MIN_GROUP_SIZE)
    heavy = groups[is_heavy].sort_values("share")[::-1]
    if heavy.empty:
        return ""
    rows = heavy[:MAX_LISTED_GROUPS].itertuples()
    losses = [f"{row.share:.0%} of {row.Index} (mostly for {row.mostly})" for row in rows]
    if len(heavy) > MAX_LISTED_GROUPS:
        losses.append(f"much of {len(heavy) - MAX_LISTED_GROUPS} more")
    return f"{subject} {join_names(losses)}. Check the limits before you rely on these."


def _get_row_noun(assay: str) -> str:
    return "bulk samples" if assay == "bulk" else assay


def _describe_rules(removed: pd.DataFrame) -> str:
    """Say how many barcodes each rule of `Filters.summary` removed."""
    active, inactive = [], []
    for rule, limit, count in removed.itertuples():
        description = f"{rule} ({limit})" if limit else rule
        if count:
            active.append(f"{count:,} for {description}")
        else:
            inactive.append(description)
    if not active and not inactive:
        return "None was removed."
    return join_sentences(
        f"We removed {join_names(active)}." if active else "",
        f"None was removed for {' or '.join(inactive)}." if inactive else "",
    )


def describe_input(raw: AnnData, dataset: str, assay: str, origin: str) -> str:
    """Say how many rows of ``dataset`` were read, from where, and which features were omitted."""
    noun = "bulk samples" if assay == "bulk" else "barcodes"
    sentences = [f"We read {raw.n_obs:,} {noun} of {format_reference('dataset', dataset)}.", origin]
    sentences += describe_omitted_features(raw)
    if assay == "bulk":
        sentences.append(
            "As these are not single cells, we sought no empty droplets, doublets or clusters."
        )
    return join_sentences(*sentences)


def describe_filtering(
    adata: AnnData, filters: Filters, limits: Limits, doublets: pd.DataFrame, assay: str
) -> str:
    """Return the methods text of the ``filters`` that left ``adata``."""
    sentences = []
    if doublets["score"].notna().any():
        sentences.append(
            "Doublets were scored in each sample with Scrublet (Wolock et al. 2019), through "
            "scanpy."
        )
    sentences.append(_describe_rules(filters.summary(adata)))
    if any(dict(limits).get(str(limit.name)) == "auto" for limit in filters.limits.values()):
        sentences.append(
            "Limits that were not set by hand were derived from each sample's own barcodes, and a "
            "range gives the lowest and the highest that applied."
        )
    if exempt_count := int(doublets["exempt"].sum()):
        sentences.append(
            f"We kept {format_count(exempt_count, 'cell')} despite a high doublet score, as the "
            "counts did not look like a mixture of clusters."
        )
    sentences.append(
        f"This left {adata.n_obs:,} {_get_row_noun(assay)} and {adata.n_vars:,} genes."
    )
    return join_sentences(*sentences)


def describe_outcome(
    obs: pd.DataFrame,
    removed: pd.DataFrame,
    losses: tuple[pd.DataFrame, pd.DataFrame],
    dataset: str,
    assay: str,
) -> str:
    """Return the finding on the kept cells ``obs``. ``losses`` are by cell type and by sample."""
    counts, location = removed["barcodes"], f"In {format_reference('dataset', dataset)},"
    warning = describe_heavy_losses(*losses, subject=f"{location} quality control removed")
    source = f"barcodes from {format_count(obs['sample'].nunique(), 'sample')}"
    source = "bulk samples" if assay == "bulk" else source
    sentences = [
        f"{warning} In all," if warning else location,
        f"{len(obs):,} of {len(obs) + counts.sum():,} {source}",
        f"pass quality control, with a median of {obs['n_counts'].median():,.0f} counts.",
    ]
    if counts.max() > counts.sum() / 2:
        sentences.append(f"Most of the others were removed for {counts.idxmax()}.")
    if "cell_type" in obs and obs["cell_type"].notna().any():
        shares = obs["cell_type"].value_counts(normalize=True).loc[lambda share: share > 0]
        shares = shares.drop("unknown", errors="ignore") if len(shares) > 1 else shares
        sentences.append(
            f"The most common of {format_count(len(shares), 'cell type')} is {shares.index[0]} "
            f"({shares.iloc[0]:.0%})."
        )
    return join_sentences(*sentences)


def describe_clustering(adata: AnnData, resolution: float) -> str:
    """Return the methods text of ``obs["qc_cluster"]``."""
    return (
        "Cells were clustered by the Leiden algorithm (Traag et al. 2019) on their shared nearest "
        f"neighbours in {adata.obsm['X_pca'].shape[1]} principal components, at a resolution of "
        f"{resolution:g}, which gave {format_count(adata.obs['qc_cluster'].nunique(), 'cluster')}."
    )


def format_loss_table(losses: pd.DataFrame) -> pd.DataFrame:
    """Return a result of `Filters.losses` as the page shows it."""
    shown = losses.assign(share=losses["share"].map("{:.1%}".format))
    return shown.rename(columns={"mostly": "mostly for"})


def format_limit_table(applied: pd.DataFrame, limits: Mapping[str, pd.Series]) -> pd.DataFrame:
    """Return samples x rules with headings, and with the limits of shares as percentages."""
    shown = applied.copy()
    for rule in (rule for rule, limit in limits.items() if limit.attrs["is_fraction"]):
        shown[rule] = shown[rule].map("{:.1%}".format, na_action="ignore")
    return shown.add_prefix("limit for ")
