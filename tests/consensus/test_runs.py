import errno
import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pandas as pd
import pytest

import topyfic_lib as tf
from topyfic_lib.consensus.converge import fit_until_converged
from topyfic_lib.consensus.runs import Trainer
from topyfic_lib.constants import FINAL_CONVERGENCE


@pytest.fixture
def recorded_jobs(adata, monkeypatch):
    """The executed jobs of the run pool, excluding replication runs, which are not cached."""
    jobs, fit_run = [], Trainer.fit_run

    def record_job(trainer, job):
        if trainer.X.shape[0] == adata.n_obs:
            jobs.append(job)
        return fit_run(trainer, job)

    monkeypatch.setattr(Trainer, "fit_run", record_job)
    return jobs


def test_only_uncached_runs_are_computed(adata, model, fit, recorded_jobs, tmp_path):
    fit(adata, n_runs=5, cache=tmp_path)
    next(tmp_path.rglob("k*.npz")).write_bytes(b"hurt")
    pd.testing.assert_frame_equal(
        fit(adata, cache=tmp_path).weights, model.weights, check_exact=True
    )
    assert len(recorded_jobs) == 5 + 3 + 1
    fit(adata, 3, cache=tmp_path)
    assert len(recorded_jobs) == 5 + 3 + 1, "one pool of runs serves another K too"
    modified_adata = adata.copy()
    modified_adata.X.data[:200] += 1
    for data, options in ((adata, {"max_iter": 3}), (modified_adata, {})):
        recorded_jobs.clear()
        fit(data, cache=tmp_path, **options)
        assert len(recorded_jobs) == 8


def test_a_full_disk_leaves_no_partial_run_files(
    adata, model, fit, recorded_jobs, tmp_path, monkeypatch
):
    save = np.savez

    def save_until_disk_full(path, **arrays):
        if len(recorded_jobs) > 3:
            path.write_bytes(b"PK")
            raise OSError(errno.ENOSPC, "No space left on device")
        save(path, **arrays)

    with monkeypatch.context() as patch:
        patch.setattr(np, "savez", save_until_disk_full)
        with pytest.raises(OSError, match="No space"):
            fit(adata, cache=tmp_path)
    assert len(list(tmp_path.glob("*/*"))) == 3
    recorded_jobs.clear()
    resumed_model = fit(adata, cache=tmp_path)
    assert len(recorded_jobs) == 5
    pd.testing.assert_frame_equal(resumed_model.weights, model.weights, check_exact=True)


def wait_for_runs(cache_directory, run_count):
    deadline = time.monotonic() + 200
    while len(list(cache_directory.glob("*/k*.npz"))) < run_count:
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_killed_fit_resumes_to_the_same_model(adata, fit, recorded_jobs, tmp_path):
    adata.copy().write_h5ad(tmp_path / "x.h5ad")
    code = (
        "import topyfic_lib as tf; tf.fit(tf.read_counts('x.h5ad'), 4, "
        "n_runs=400, cache='runs', n_jobs=1)"
    )
    with subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path) as process:
        wait_for_runs(tmp_path / "runs", 5)
        process.kill()
    resumed_model = fit(adata, n_runs=400, cache=tmp_path / "runs")
    assert 0 < len(recorded_jobs) <= 395
    pd.testing.assert_frame_equal(
        resumed_model.weights, fit(adata, n_runs=400).weights, check_exact=True
    )


@pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
def test_dask_matches_the_local_model_after_a_worker_is_killed(adata, fit, tmp_path):
    import distributed

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with distributed.LocalCluster(
        n_workers=2, local_directory=tmp_path / "dask", **options
    ) as cluster:
        with distributed.Client(cluster) as client:
            worker_pid = next(iter(client.run(os.getpid).values()))
        run_counts_at_kill = []

        def kill_worker():
            wait_for_runs(tmp_path / "runs", 10)
            os.kill(worker_pid, signal.SIGKILL)
            run_counts_at_kill.append(len(list(tmp_path.glob("runs/*/k*.npz"))))

        kill_thread = threading.Thread(target=kill_worker)
        kill_thread.start()
        dask_model = fit(
            adata, n_runs=200, scheduler=cluster.scheduler_address, cache=tmp_path / "runs"
        )
        kill_thread.join()
    assert run_counts_at_kill[0] < 200
    pd.testing.assert_frame_equal(
        dask_model.weights, fit(adata, n_runs=200).weights, check_exact=True
    )


def test_fit_reuses_the_pruning_that_select_k_stored(planted, tmp_path, monkeypatch):
    adata, tolerances = planted[0], []

    def record_tolerance(*args):
        tolerances.append(args[3])
        return fit_until_converged(*args)

    expected = tf.fit(adata, n_runs=4)
    tf.select_k(adata, n_runs=4, cache=tmp_path)
    monkeypatch.setattr("topyfic_lib.consensus.pruning.fit_until_converged", record_tolerance)
    assert tf.fit(adata, n_runs=4, cache=tmp_path).weights.equals(expected.weights)
    assert tolerances == [FINAL_CONVERGENCE[0]]
