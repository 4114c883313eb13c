"""Every public name has a complete docstring, and its examples run."""

import doctest
import inspect
import re
import shutil
import warnings
from functools import cached_property

import anndata
import matplotlib.pyplot as plt
import pytest
from anndata import AnnData
from pydantic import BaseModel

import topyfic_lib as tf

MODULES = ("", "pp", "tl", "pl", "genesets", "datasets", "simulate")
# Users get these classes from a function, so their docstrings list attributes and no parameters.
RESULT_CLASSES = {"TopicModel", "pp.Cleaned"}


def iterate_members(name, cls):
    """Yield the public methods and properties that a class itself defines."""
    for attribute, member in vars(cls).items():
        if attribute.startswith("_"):
            continue
        if isinstance(member, property | cached_property):
            yield f"{name}.{attribute}", member
        elif inspect.isfunction(member) or isinstance(member, classmethod | staticmethod):
            yield f"{name}.{attribute}", getattr(cls, attribute)


def iterate_library_names():
    for prefix in MODULES:
        module = getattr(tf, prefix) if prefix else tf
        for attribute in module.__all__:
            name = f"{prefix}.{attribute}".lstrip(".")
            item = getattr(module, attribute)
            if not inspect.ismodule(item):
                yield name, item
            if inspect.isclass(item):
                yield from iterate_members(name, item)


def iterate_pipeline_names():
    for attribute in tf.pipeline.__all__:
        item = getattr(tf.pipeline, attribute)
        if inspect.isroutine(item) or inspect.isclass(item):
            yield f"pipeline.{attribute}", item
    yield from iterate_members("pipeline.Chapter", tf.pipeline.Chapter)


PUBLIC_OBJECTS = dict(iterate_library_names()) | dict(iterate_pipeline_names())


def get_docstring(item):
    """Return the item's own docstring, and never one that it inherits."""
    return inspect.cleandoc(item.__doc__ or "")


def parse_sections(text):
    parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", text, flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def parse_documented_parameters(section):
    headings = re.findall(r"^(\S.*)\n +\S", section, flags=re.MULTILINE)
    return [name for heading in headings for name in heading.split(", ")]


def get_signature_parameters(item):
    prefixes = {inspect.Parameter.VAR_POSITIONAL: "*", inspect.Parameter.VAR_KEYWORD: "**"}
    parameters = inspect.signature(item).parameters.values()
    return [prefixes.get(p.kind, "") + p.name for p in parameters if p.name != "self"]


@pytest.mark.parametrize("name", PUBLIC_OBJECTS)
def test_docstring_has_all_required_sections(name):
    item = PUBLIC_OBJECTS[name]
    text = get_docstring(item)
    summary = text.partition("\n\n")[0]
    sections = parse_sections(text)
    assert summary.endswith(".") and "\n" not in summary, "The summary must be one line."
    if isinstance(item, property | cached_property):
        return
    is_class = inspect.isclass(item)
    if not (name in RESULT_CLASSES or (is_class and issubclass(item, BaseModel | Exception))):
        documented_parameters = parse_documented_parameters(sections.get("Parameters", ""))
        assert sorted(documented_parameters) == sorted(get_signature_parameters(item))
    if not is_class and inspect.signature(item).return_annotation not in (None, "None"):
        assert re.match(r"\S.*[^.]\n +\S", sections.get("Returns", "")), (
            "Returns must give the type, and then an indented description."
        )
    if ":meta private:" not in text:
        assert ">>> " in sections.get("Examples", ""), "An example is missing."


@pytest.fixture(scope="module")
def example_namespace():
    """Sorted microglia of eight mice. Scrublet needs 100 cells in each sample."""
    samples = tf.simulate.brain_samples(n_nuclei=32, n_cells=1000, n_genes=1000, depth=1500)
    adata = anndata.concat(x for x in samples if x.obs["sample"].iloc[0].endswith("_Sorted"))
    adata = adata[adata.obs["kind"] != "empty"].copy()
    adata.obs_names_make_unique()
    design = adata.obs["sample"].str.extract(
        r"(?P<mouse>BL6_(?P<genotype>WT|5xFAD)_(?P<sex>[FM])\d)"
    )
    adata.obs = adata.obs[["sample", "cell_type"]].join([design, tf.pp.cell_metrics(adata)])
    model = tf.fit(adata, progress=False)
    return {"tf": tf, "adata": adata, "model": model, "participation": model.transform(adata)}


@pytest.mark.parametrize(
    "name", [name for name in PUBLIC_OBJECTS if ">>> " in get_docstring(PUBLIC_OBJECTS[name])]
)
@pytest.mark.xdist_group("built")
def test_docstring_example_passes_doctest(name, example_namespace, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    namespace = example_namespace | {
        key: example_namespace[key].copy() for key in ("adata", "participation")
    }
    if name.startswith("pipeline."):
        root = shutil.copytree(
            request.getfixturevalue("built_compendium").root, tmp_path / "compendium"
        )
        monkeypatch.chdir(root / "notebooks")
        monkeypatch.setattr(warnings, "showwarning", warnings.showwarning)  # a Chapter replaces it
        monkeypatch.setattr("topyfic_lib.report.chapter.display", lambda _: None)
        namespace["datasets"] = {"data": "data.h5ad"}
        tf.pipeline.write_cells(
            AnnData(namespace["adata"].X, namespace["adata"].obs.assign(dataset="data")),
            "data.h5ad",
        )
        namespace["pipeline"] = tf.pipeline
        namespace["chapter"] = tf.pipeline.Chapter("mine", out="out")
    example = doctest.DocTestParser().get_doctest(
        get_docstring(PUBLIC_OBJECTS[name]), namespace, name, None, 0
    )
    doctest_output = []
    try:
        result = doctest.DocTestRunner(verbose=False).run(example, out=doctest_output.append)
    finally:
        plt.close("all")
    assert not result.failed, "".join(doctest_output)
