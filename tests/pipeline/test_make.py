import os
import re
import resource
import shlex
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import nbformat
import pandas as pd
import pytest
from nbclient.exceptions import DeadKernelError
from papermill.engines import NBClientEngine

import topyfic_lib as tf
from topyfic_lib.pipeline.cli import main
from topyfic_lib.pipeline.execute import run_papermill
from topyfic_lib.pipeline.record import list_files

pytestmark = pytest.mark.xdist_group("built")


def test_the_book_has_the_users_chapter_and_names(built_compendium):
    book = next(built_compendium.root.glob("book/_build/*/html"))
    assert ">42" in next(book.glob("my-own*.html")).read_text()
    assert (
        built_compendium.name in tf.read_model(book / "tables/train-topic/topic-model.h5ad").weights
    )
    assert "'=a $(b)" in (book / "tables" / "train-topic" / "gene_weights.csv").read_text()
    assert not [
        page
        for page in book.glob("*.html")
        if str(built_compendium.root.parent) in page.read_text()
    ]


def test_two_concurrent_makes_rebuild_a_deleted_file_once(built_compendium):
    assert not built_compendium.run_build()
    (built_compendium.book / "index.html").unlink()
    with ThreadPoolExecutor(2) as pool:
        executed_steps = list(pool.map(lambda _: built_compendium.run_build("-j2"), range(2)))
    assert sorted(executed_steps, key=len) == [set(), {"book"}]


def test_a_mistyped_make_variable_fails(built_compendium):
    result = built_compendium.run_make("STUDDY=x")
    assert result.returncode
    assert "Did you mean 'STUDY'" in result.stderr


def test_a_failure_names_the_notebook_and_cell_and_leaves_no_target(fresh_compendium):
    path = next((fresh_compendium.root / "notebooks").glob("*_preprocess.ipynb"))
    notebook = nbformat.read(path, 4)
    notebook.cells.insert(2, nbformat.v4.new_code_cell("f'{1 / len([] + [\"a\"][1:])}'"))
    nbformat.write(notebook, path)
    result = fresh_compendium.run_make()
    assert result.returncode
    assert "01_preprocess.ipynb (preprocess-data) failed in cell 3" in result.stderr
    assert "[3" not in result.stderr.replace("In[3", "")  # ANSI colour escape sequences
    assert not list(fresh_compendium.root.glob("data/derived/*/preprocess-data/*"))
    fresh_compendium.edit_study(lambda spec: spec.update(parameters={"preprocess": {"nmae": "x"}}))
    assert "Did you mean 'name'" in fresh_compendium.run_make().stderr


def test_clean_removes_only_build_outputs(compendium_copy):
    name = compendium_copy.study.stem
    relative_paths = [
        "data/raw/x",
        "data/derived/other/runs/a/k2-seed1-part0.npz",
        "figures/mine/a.svg",
        f"figures/{name}/train-topic.mine.png",
        f"data/derived/{name}/train-topic/mine.h5ad",
        f"book/_build/{name}/html/CNAME",
        f"data/derived/{name}/runs/notes.txt",
        f"data/derived/{name}/steps/book/notes.txt",
        f"data/derived/{name}/steps/train-topic/train-topic/notes.txt",
    ]
    user_files = {compendium_copy.root / path for path in relative_paths}
    for path in user_files:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    assert compendium_copy.run_make("clean").returncode == 0
    directories = ("data/raw", "data/derived", "figures", "book/_build")
    remaining_files = {
        p
        for directory in directories
        for p in (compendium_copy.root / directory).rglob("*")
        if p.is_file()
    }
    assert remaining_files == user_files | {
        compendium_copy.root / "data" / "derived" / name / "lock"
    }


def test_six_cell_ranger_runs_give_a_test_between_genotypes(tmp_path, fresh_compendium):
    tf.simulate.write_cell_ranger_runs(runs := tmp_path / "runs", seed=1)
    (root := tmp_path / "lab").mkdir()
    (root / ".gitignore").write_text("patients.xlsx")
    inputs = ["--counts", *map(str, runs.glob("*/outs")), "--samples", str(runs / "samples.csv")]
    assert main(["init", str(root), *inputs]) == 0
    assert {"patients.xlsx", "/local.mk"} <= set((root / ".gitignore").read_text().split())
    assert sys.prefix not in (root / "Makefile").read_text()
    result = fresh_compendium._replace(root=root).run_make()
    assert result.returncode == 0, result.stderr
    table = pd.read_csv(root / "data/derived/lab/analyse-topic/test-1.csv").set_index("topic")
    model = tf.read_model(root / "data/derived/lab/train-topic/model.h5ad")
    row = table.loc[tf.tl.find_topic(model, ["Apoe", "Cst7", "Lpl"])]
    assert row[["contrast", "group_animals", "reference_animals"]].tolist() == ["5xFAD - WT", 3, 3]
    assert row["low"] > 0
    first_page = (root / "book/_build/lab/html/index.html").read_text()
    assert row["fdr"] < 0.05
    assert re.search(
        r"topic DAM is [\d.]+-fold higher(, relative to \w+,)? in 5xFAD samples than in WT",
        first_page,
    )
    assert "of topic" not in first_page.replace("of topics", "")


@pytest.mark.parametrize("release", ["279d772", "cd616ee"])
def test_a_compendium_of_an_earlier_release_upgrades_and_keeps_edits(
    fresh_compendium, monkeypatch, release
):
    archive_arguments = [release, "study.mk", "notebooks", "book/_config.yml", "book/_static"]
    archive = subprocess.run(
        ["git", "archive", *archive_arguments], cwd=Path(__file__).parents[2], stdout=-1
    )
    if archive.returncode:
        pytest.skip("needs the repository's history")
    shutil.rmtree(fresh_compendium.root / "notebooks")
    (fresh_compendium.root / "local.mk").unlink()
    subprocess.run(
        ["tar", "x", "--exclude=1[01]_*"],
        input=archive.stdout,
        cwd=fresh_compendium.root,
        check=True,
    )
    makefile = (
        f"STUDY ?= {fresh_compendium.study.stem}\nPYTHON ?= {sys.executable}\ninclude study.mk\n"
    )
    (fresh_compendium.root / "Makefile").write_text(makefile)
    fresh_compendium.edit_notebook("train", "LDA", "my LDA")
    edited_text = fresh_compendium.find_notebook("train").read_text()

    assert "topyfic upgrade" in fresh_compendium.run_make().stderr
    monkeypatch.chdir(fresh_compendium.root)
    assert main(["upgrade"]) == 0
    assert (
        fresh_compendium.root / "before-upgrade-1/notebooks/05_train.ipynb"
    ).read_text() == edited_text
    assert {"train", "book"} <= fresh_compendium.run_build()


def test_a_dead_kernel_on_a_full_disk_reports_the_full_disk(fresh_compendium, monkeypatch):
    def raise_dead_kernel(*args, **options):
        raise DeadKernelError("Kernel died")

    monkeypatch.setattr("topyfic_lib.pipeline.execute.IS_FORK_SAFE", False)
    monkeypatch.setenv("JUPYTER_PATH", "")  # so that monkeypatch restores it at teardown
    monkeypatch.setattr("papermill.engines.papermill_engines._engines", {})
    monkeypatch.setattr(NBClientEngine, "execute_managed_notebook", raise_dead_kernel)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=0))
    with pytest.raises(tf.InputError, match="is full"):
        run_papermill(
            [
                str(fresh_compendium.find_notebook("train")),
                str(fresh_compendium.root / "out.ipynb"),
            ],
            "train",
        )


@pytest.mark.parametrize("process_id", ["os.getpid()", "os.getppid()"])
def test_a_killed_kernel_or_step_fails_the_build_with_a_message(fresh_compendium, process_id):
    fresh_compendium.edit_notebook(
        "gene_sets", "import pandas", f"import os\nos.kill({process_id}, 9)\nimport pandas"
    )
    fresh_compendium.edit_study(lambda spec: spec.update(gene_sets="go"))
    result = fresh_compendium.run_make()
    assert result.returncode
    assert "gene_sets was killed" in result.stderr


def test_sigkill_and_a_failed_write_preserve_stored_results(compendium_copy):
    results_before = compendium_copy.read_results()
    compendium_copy.edit_notebook("preprocess", "n_neighbours = 15", "n_neighbours = 15 + 0")
    process = compendium_copy.start_make(start_new_session=True)
    while process.poll() is None and not list(
        compendium_copy.derived.glob("steps/pre*/*/cells.h5ad")
    ):
        time.sleep(0.05)
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    assert compendium_copy.read_results() == results_before

    # RLIMIT_FSIZE makes writes fail, which simulates a full disk.
    file_size_limits = 200_000, 200_000
    assert compendium_copy.run_make(
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, file_size_limits)
    ).returncode
    assert compendium_copy.read_results() == results_before
    assert "train" not in compendium_copy.run_build()


def test_an_edit_of_the_study_file_during_make_reaches_the_book(compendium_copy):
    text = compendium_copy.study.read_text()
    compendium_copy.edit_study(lambda spec: spec.update(description="A passing thought."))
    process = compendium_copy.start_make()
    # This line marks the end of the last step that reads the study file.
    assert " s  my-own" in process.stdout.readline()
    compendium_copy.study.write_text(text)
    assert "An input changed during the build" in process.stdout.read()
    process.communicate()
    assert process.returncode == 0
    assert "A passing thought" not in (compendium_copy.book / "index.html").read_text()


def test_inputs_are_tracked_through_links_and_with_their_sidecar_files(tmp_path):
    for name in ("elsewhere/matrix.mtx", "run/outs/summary.csv", "run/aggregation.csv"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "run/outs/filtered").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere/cycle").symlink_to(tmp_path / "run/outs")
    names = [x.relative_to(tmp_path / "run").as_posix() for x in list_files(tmp_path / "run/outs")]
    assert names == ["aggregation.csv", "outs/filtered/matrix.mtx", "outs/summary.csv"]


def test_the_search_index_holds_no_markup_of_the_user(built_compendium):
    assert "<script>" not in (built_compendium.book / "searchindex.js").read_text()


def test_the_command_of_a_rule_reproduces_its_output_outside_make(compendium_copy):
    rule = (compendium_copy.derived / "rules.mk").read_text().partition("\nname_topics-topic:")[2]
    command = shlex.split(rule.splitlines()[2])
    assert command[0] == "papermill"
    subprocess.run(
        [sys.executable, "-m", *command], cwd=compendium_copy.root / "notebooks", check=True
    )
    rerun_path = compendium_copy.derived / "steps/name_topics-topic/train-topic/topics.csv"
    assert (
        rerun_path.read_text() == (compendium_copy.derived / "train-topic/topics.csv").read_text()
    )
