"""A user's compendium, before and after `make`."""

import os
import re
import shutil
import subprocess
from typing import NamedTuple

import nbformat
import numpy as np
import pandas as pd
import papermill
import pytest
import yaml

import topyfic_lib as tf
from topyfic_lib.pipeline.cli import main

UNSAFE_NAME = "=a $(b) '/\" <script>window.ran=1</script>"


class Compendium(NamedTuple):
    root: object
    study: object
    name: str = UNSAFE_NAME

    @property
    def derived(self):
        return self.root / "data" / "derived" / self.study.stem

    @property
    def book(self):
        return self.root / "book" / "_build" / self.study.stem / "html"

    def start_make(self, *args, **options):
        parent_make_variables = "STUDY", "PYTHON", "MAKEFLAGS", "MAKELEVEL"
        env = {k: v for k, v in os.environ.items() if k not in parent_make_variables}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(["make", *args], cwd=self.root, env=env, **pipes, **options)

    def run_make(self, *args, **options):
        process = self.start_make(*args, **options)
        outputs = process.communicate()
        return subprocess.CompletedProcess(args, process.returncode, *outputs)

    def run_build(self, *args):
        """Run `make`, assert that it succeeds, and return the kinds of the executed steps."""
        process = self.run_make(*args)
        assert process.returncode == 0, process.stderr
        return set(re.findall(r" s  ([^\s-]+)", process.stdout))

    def read_results(self):
        """Return the content of every stored result."""
        paths = [*self.derived.glob("*/*.*"), *self.root.glob("figures/*/*"), *self.book.glob("*")]
        return {path: path.read_bytes() for path in paths if path.is_file()}

    def find_notebook(self, kind):
        return next(self.root.glob(f"notebooks/*_{kind}.ipynb"))

    def edit_notebook(self, kind, old, new):
        notebook = nbformat.read(self.find_notebook(kind), 4)
        cell = next(cell for cell in notebook.cells if old in cell.source)
        cell.source = cell.source.replace(old, new, 1)
        nbformat.write(notebook, self.find_notebook(kind))

    def run_notebook(self, kind, **parameters):
        path = self.find_notebook(kind)
        papermill.execute_notebook(path, None, parameters, cwd=path.parent, progress_bar=False)

    def edit_study(self, modify_spec):
        spec = yaml.safe_load(self.study.read_text())
        modify_spec(spec)
        self.study.write_text(yaml.safe_dump(spec, sort_keys=False))


def create_compendium(directory):
    adata, truth = tf.simulate.planted_programs(n_cells=480, n_genes=900, n_types=3, rare=0.2)
    adata.obs["sample"] = [f"0{i % 6}" for i in range(480)]
    adata.obs["cell_type"] = truth.iloc[:, :3].idxmax(axis=1).replace("rare", UNSAFE_NAME)
    adata.write_h5ad(directory / "my counts.h5ad")
    sample_sheet = pd.DataFrame(
        {"sample": range(6), "group": np.repeat(["control", UNSAFE_NAME], 3)}
    )
    sample_sheet.to_csv(directory / "sheet.csv", index=False)
    root = directory / "my $tudy"
    inputs = [
        "--counts",
        str(directory / "my counts.h5ad"),
        "--samples",
        str(directory / "sheet.csv"),
    ]
    assert main(["init", str(root), *inputs]) == 0
    return Compendium(root, next((root / "data" / "studies").glob("*.yml")))


@pytest.fixture
def fresh_compendium(tmp_path):
    return create_compendium(tmp_path)


@pytest.fixture(scope="session")
def built_compendium(tmp_path_factory):
    """A compendium with special characters in its names and a custom notebook, after `make`."""
    compendium = create_compendium(tmp_path_factory.mktemp("user"))

    def configure_study(spec):
        spec["title"] = UNSAFE_NAME
        spec["datasets"] = {UNSAFE_NAME: spec["datasets"]["data"]}
        spec["models"] = {
            "topic": {
                "k": 4,
                "n_runs": 10,
                "names": {UNSAFE_NAME: {"trait": {"cell_type": UNSAFE_NAME}}},
            }
        }
        spec["comparisons"]["topic"]["tests"] = [{"condition": "group"}]

    compendium.edit_study(configure_study)
    cells = [nbformat.v4.new_markdown_cell("# My own"), nbformat.v4.new_code_cell("print(6 * 7)")]
    nbformat.write(
        nbformat.v4.new_notebook(cells=cells), compendium.root / "notebooks" / "20_my own.ipynb"
    )
    process = compendium.run_make()
    assert process.returncode == 0, process.stderr
    return compendium


@pytest.fixture
def compendium_copy(built_compendium, tmp_path):
    """A copy of `built_compendium` in another directory, which a test may modify."""
    root = shutil.copytree(built_compendium.root, tmp_path / "moved")
    return Compendium(root, root / built_compendium.study.relative_to(built_compendium.root))
