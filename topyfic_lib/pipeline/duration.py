"""A rough estimate of how long a build will take, from the sizes of its inputs."""

from collections.abc import Collection, Sequence

from ..consensus.settings import Settings
from .record import list_files
from .steps import Step
from .study import Study

# CPU seconds, as measured on the machine of the manual's benchmarks.
_SECONDS_PER_STEP = 4.0
_SECONDS_PER_NONZERO = {"preprocess": 2e-6, "name_topics": 4e-7, "analyse": 8e-7}
_DEFAULT_FIT_SECONDS_PER_NONZERO = 6e-6
_PAPER_RUN_SECONDS_PER_NONZERO_AND_TOPIC = 4e-8
_DEFAULT_FIT_MAX_NONZEROS = 4e7  # the default method learns from a sample of the cells
_PUBLIC_DATASET_NONZEROS = 1e7
_BYTES_PER_NONZERO, _COMPRESSED_BYTES_PER_NONZERO = 8, 3
_TYPICAL_K, _PAPER_KS = 15, range(5, 51, 5)
MIN_REPORTED_SECONDS = 60


def estimate_nonzeros(study: Study, dataset: str) -> float:
    """Estimate the number of nonzero counts of ``dataset``, without opening a file."""
    spec, size = study.spec.datasets[dataset], study.spec.simulate
    preprocessed = study.derived / Step("preprocess", dataset).name / "cells.h5ad"
    if preprocessed.is_file():
        return preprocessed.stat().st_size / _BYTES_PER_NONZERO
    if study.simulated and spec.simulated:
        cell_count = size.n_cells if spec.simulated == "microglia" else size.n_nuclei / 2
        return cell_count * min(size.depth, size.n_genes) / 2
    if spec.public:
        return _PUBLIC_DATASET_NONZEROS
    files = {file for path in study.list_count_paths(dataset) for file in list_files(path)}
    return sum(
        file.stat().st_size
        / (_COMPRESSED_BYTES_PER_NONZERO if file.suffix in (".gz", ".h5") else _BYTES_PER_NONZERO)
        for file in files
    )


def estimate_step_seconds(study: Study, step: Step) -> float:
    """Estimate the CPU seconds of ``step``."""
    values = step.parameters
    datasets = [step.item] if step.kind == "preprocess" else values.get("datasets", [])
    nonzeros = sum(estimate_nonzeros(study, name) for name in datasets)
    if step.kind not in ("select_k", "train"):
        return _SECONDS_PER_STEP + nonzeros * _SECONDS_PER_NONZERO.get(step.kind, 0)
    model = study.spec.models[step.item]
    settings = Settings.of(model.preset, **model.settings)
    if settings.consensus == "default":
        nonzeros = min(nonzeros, _DEFAULT_FIT_MAX_NONZEROS)
        return _SECONDS_PER_STEP + nonzeros * _DEFAULT_FIT_SECONDS_PER_NONZERO
    ks = [values.get("k", _TYPICAL_K)] if step.kind == "train" else values.get("k_range", _PAPER_KS)
    run_count = values.get("n_runs")
    topic_count = sum(ks) * (run_count if isinstance(run_count, int) else settings.default_runs)
    return _SECONDS_PER_STEP + nonzeros * topic_count * _PAPER_RUN_SECONDS_PER_NONZERO_AND_TOPIC


def describe_duration(
    study: Study, steps: Sequence[Step], pending_names: Collection[str], core_count: int
) -> str:
    """Say how long the ``steps`` in ``pending_names`` will take, or nothing if that is short."""
    pending = [step for step in steps if step.name in pending_names]
    seconds = sum(estimate_step_seconds(study, step) for step in pending) / core_count
    if seconds < MIN_REPORTED_SECONDS:
        return ""
    value, unit = (seconds / 3600, "hour") if seconds >= 3600 else (seconds / 60, "minute")
    rounded = round(float(f"{value:.1g}"))
    duration = f"{rounded} {unit}" if rounded == 1 else f"{rounded} {unit}s"
    return (
        f"{len(pending)} steps are to run. Judged by the size of the data, that takes roughly "
        f"{duration} on this machine's cores."
    )
