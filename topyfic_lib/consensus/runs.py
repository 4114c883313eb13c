"""Many LDA runs: on threads that share one matrix or on Dask workers, stored as they finish."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from ..constants import SUBSAMPLE_FRACTION
from ..errors import InputError
from ..lda.starts import draw_random_start, initialise_from_cells
from ..lda.variational import (
    Run,
    infer_approximate_participation,
    infer_participation,
    train_topics,
)
from ..parallel.blocks import take_rows
from ..parallel.threads import map_in_threads
from ..progress import track_progress
from .cache import load_run, store_run
from .corpus import Corpus

Job = tuple[int, int, int]  # K, seed, training


def derive_run_seeds(seed: int, n_runs: int) -> list[int]:
    """Derive the runs' seeds. More runs extend the list; another ``seed`` gives another list."""
    return [int(x) for x in np.random.SeedSequence(seed).generate_state(n_runs)]


class Trainer:
    """The data and settings that a run needs. Only this object is sent to a Dask worker."""

    def __init__(self, corpus: Corpus) -> None:
        self.X, self.schedule, self.mean = corpus.matrix, corpus.settings.schedule, corpus.mean
        trainings = corpus.trainings
        self.parts = [self.X]
        if trainings is not None:
            self.parts = [self.X[trainings == index] for index in np.unique(trainings)]
        starts_from_cells = corpus.settings.init == "cells" and corpus.axes.shape[1] > 0
        self.axes = corpus.axes if starts_from_cells else None
        self.is_subsampled = corpus.method.subsamples_runs

    def fit_run(self, job: Job) -> Run:
        """Make one run, and return the participation of all cells as float16.

        Under the default method it is fitted to a random subsample of at least K cells.
        """
        (k, seed, part), X = job, self.X
        rng, state = np.random.default_rng(seed), np.random.RandomState(seed)
        cells, training = np.arange(X.shape[0]), self.parts[part]
        if self.is_subsampled:
            subsample_size = max(round(SUBSAMPLE_FRACTION * len(cells)), k)
            cells = np.sort(rng.permutation(cells)[:subsample_size])
            training = take_rows(X, cells)
        start = (
            draw_random_start(k, X.shape[1], state)
            if self.axes is None
            else initialise_from_cells(X, cells, self.axes[cells], self.mean, k, rng)
        )
        weights, theta = train_topics(training, start, self.schedule, rng, cell_starts=state)
        if self.is_subsampled and len(cells) < X.shape[0]:
            other_cells = np.setdiff1d(np.arange(X.shape[0]), cells)
            inferred = infer_approximate_participation(
                take_rows(X, other_cells), weights, self.schedule.get_priors(k)[0]
            )
            theta = np.vstack([theta, inferred])[np.argsort(np.concatenate([cells, other_cells]))]
        elif len(self.parts) > 1:
            theta = infer_participation(X, weights, self.schedule.get_priors(k)[0])
        return Run(weights, theta.astype(np.float16))


@dataclass(frozen=True)
class Runner:
    """Executes runs in threads, or on the workers of a Dask ``scheduler``, with equal results."""

    scheduler: str | None = None

    def fit_runs(self, corpus: Corpus, k: int, seeds: Sequence[int]) -> list[Run]:
        """Return one run per seed or, where batches are trained separately, per seed and batch."""
        trainer = Trainer(corpus)
        jobs = [(k, seed, part) for seed in seeds for part in range(len(trainer.parts))]
        inputs = corpus.trainings, trainer.schedule, trainer.axes, trainer.is_subsampled
        template = corpus.get_cache_path("run", *inputs)
        paths = {
            job: template and template.with_stem("k{}-seed{}-part{}".format(*job)) for job in jobs
        }
        runs = {job: run for job, path in paths.items() if (run := load_run(path))}
        pending_jobs = [job for job in paths if job not in runs]

        def fit_and_store(job: Job) -> tuple[Job, Run]:
            # A thread stores its run at once, as an earlier one may be slow to finish.
            return job, store_run(paths[job], trainer.fit_run(job))

        if pending_jobs:
            results = (
                self._run_on_workers(trainer, {job: paths[job] for job in pending_jobs})
                if self.scheduler
                else map_in_threads(fit_and_store, pending_jobs)
            )
            with closing(results):
                label = f"LDA runs of {k} topics"
                runs.update(iter(track_progress(results, label, len(pending_jobs))))
        return [runs[job] for job in jobs]

    def _run_on_workers(self, trainer: Trainer, paths: dict[Job, Path | None]) -> Any:
        try:
            import dask
            import distributed
        except ImportError:
            raise InputError('A scheduler needs Dask: pip install ".[dask]"') from None
        large_graphs = dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"})
        with large_graphs, distributed.Client(self.scheduler, set_as_default=False) as client:
            # A task, not a scatter: the scheduler can then replace a copy that dies with a worker.
            shared = client.submit(_return_trainer, trainer, key=f"corpus-{joblib.hash(trainer)}")
            futures = {
                client.submit(Trainer.fit_run, shared, job, pure=False): job for job in paths
            }
            for future in distributed.as_completed(futures, loop=client.loop):
                job = futures[future]
                yield job, store_run(paths[job], future.result())


def _return_trainer(trainer: Trainer) -> Trainer:
    return trainer
