import ast
import json
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYER_ORDER = [
    "errors",
    "constants",
    "progress",
    "columns",
    "parallel",
    "io",
    "pp",
    "genesets",
    "simulate",
    "datasets",
    "lda",
    "consensus",
    "model",
    "tl",
    "pl",
    "report",
    "pipeline",
]


@pytest.mark.parametrize("layer", LAYER_ORDER[4:])
def test_no_layer_imports_a_higher_layer(layer):
    paths = (ROOT / "topyfic_lib" / layer).glob("*.py")
    nodes = (node for path in paths for node in ast.walk(ast.parse(path.read_text())))
    imports = [n for n in nodes if isinstance(n, ast.ImportFrom) and n.level == 2]
    imported_modules = {(n.module or n.names[0].name).partition(".")[0] for n in imports}
    assert imported_modules <= set(LAYER_ORDER[: LAYER_ORDER.index(layer)])


@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda p: p.stem)
def test_notebooks_have_one_parameters_cell_and_no_outputs(path):
    cells = json.loads(path.read_text())["cells"]
    assert sum("parameters" in cell["metadata"].get("tags", []) for cell in cells) == 1
    assert not any(cell.get("outputs") for cell in cells)


def test_the_reference_pages_are_current(tmp_path):
    subprocess.run([sys.executable, ROOT / "scripts" / "write_reference.py", tmp_path], check=True)
    generated_pages = {page.name: page.read_text() for page in tmp_path.iterdir()}
    assert len(generated_pages) == 2
    study_file_lines = generated_pages["3-study-file.md"].splitlines()
    assert all(line.endswith("|") for line in study_file_lines if line.startswith("|"))
    assert not any(line.startswith(">>>") for line in study_file_lines)
    assert generated_pages == {
        name: (ROOT / "book" / "manual" / name).read_text() for name in generated_pages
    }


@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda p: p.stem)
def test_notebook_cells_are_short(path):
    cells = [cell for cell in json.loads(path.read_text())["cells"] if cell["cell_type"] == "code"]
    assert max(len("".join(cell["source"]).splitlines()) for cell in cells) <= 30
